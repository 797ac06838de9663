package schema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
)

const maxDepth = 64

// A node is a value from either syntax, with its line.
type node struct {
	line int // of its key, when it has one
	// value is nil, a bool, a json.Number, a string, a []*node or a *mapping.
	value any
}

// A mapping keeps its keys in the file's order.
type mapping struct {
	keys     []string
	values   map[string]*node
	repeated []problem
}

func newMapping() *mapping { return &mapping{values: map[string]*node{}} }

func (m *mapping) add(key string, line int, n *node) {
	if first, ok := m.values[key]; ok {
		m.repeated = append(m.repeated, problem{line,
			fmt.Sprintf("duplicate key %s, first given on line %d; keep one", quote(key), first.line)})
		return
	}
	n.line = line
	m.keys = append(m.keys, key)
	m.values[key] = n
}

func tooDeep(line int) problem {
	return problem{line, fmt.Sprintf("values are nested more than %d levels deep; flatten them", maxDepth)}
}

// number bounds a decimal number, because the validator does exact arithmetic
// and would hang or panic on one such as 1e99999999.
func number(line int, text string) (*node, error) {
	if i, err := strconv.ParseInt(text, 10, 64); err == nil {
		return &node{line, json.Number(strconv.FormatInt(i, 10))}, nil
	}
	f, err := strconv.ParseFloat(text, 64)
	mantissa, _, _ := strings.Cut(strings.ToLower(text), "e")
	underflow := f == 0 && strings.ContainsAny(mantissa, "123456789")
	if err != nil || underflow || math.IsNaN(f) || math.Abs(f) >= math.MaxInt64 {
		return nil, problem{line, fmt.Sprintf("the number %s is out of range; use an ordinary one, or put it in quotes if it is text", quote(text))}
	}
	return &node{line, json.Number(strconv.FormatFloat(f, 'f', -1, 64))}, nil
}

// textNode refuses the one character that no path, argument or variable can hold.
func textNode(line int, text string) (*node, error) {
	if strings.Contains(text, "\x00") {
		return nil, problem{line, "text holds an escaped zero byte; remove it"}
	}
	return &node{line, text}, nil
}

// find returns the node at a path, or else its nearest ancestor.
func (n *node) find(path []string) *node {
	for _, step := range path {
		child := n.child(step)
		if child == nil {
			break
		}
		n = child
	}
	return n
}

func (n *node) child(step string) *node {
	switch v := n.value.(type) {
	case *mapping:
		return v.values[step]
	case []*node:
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(v) {
			return v[i]
		}
	}
	return nil
}

// count includes n itself.
func (n *node) count() int {
	total := 1
	switch v := n.value.(type) {
	case *mapping:
		for _, child := range v.values {
			total += child.count()
		}
	case []*node:
		for _, child := range v {
			total += child.count()
		}
	}
	return total
}

func (n *node) duplicates() (problems []problem) {
	switch v := n.value.(type) {
	case *mapping:
		problems = append(problems, v.repeated...)
		for _, child := range v.values {
			problems = append(problems, child.duplicates()...)
		}
	case []*node:
		for _, child := range v {
			problems = append(problems, child.duplicates()...)
		}
	}
	return problems
}

// plain returns the value in the form that the validator takes.
func (n *node) plain() any {
	switch v := n.value.(type) {
	case *mapping:
		m := make(map[string]any, len(v.keys))
		for key, child := range v.values {
			m[key] = child.plain()
		}
		return m
	case []*node:
		list := make([]any, len(v))
		for i, child := range v {
			list[i] = child.plain()
		}
		return list
	}
	return n.value
}

// appendJSON appends the value as compact JSON, in the file's order.
func (n *node) appendJSON(out []byte) (_ []byte, err error) {
	switch v := n.value.(type) {
	case *mapping:
		out = append(out, '{')
		for _, key := range v.keys {
			if out, err = appendScalar(out, key); err != nil {
				return nil, err
			}
			if out, err = v.values[key].appendJSON(append(out, ':')); err != nil {
				return nil, err
			}
			out = append(out, ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), '}'), nil
	case []*node:
		out = append(out, '[')
		for _, child := range v {
			if out, err = child.appendJSON(out); err != nil {
				return nil, err
			}
			out = append(out, ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']'), nil
	}
	return appendScalar(out, n.value)
}

func appendScalar(out []byte, value any) ([]byte, error) {
	buf := bytes.NewBuffer(out)
	enc := json.NewEncoder(buf)
	enc.SetEscapeHTML(false)
	err := enc.Encode(value)
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), err
}
