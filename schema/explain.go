package schema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

// A rule is the part of a schema that a value broke.
type rule struct {
	Description string
	// ErrorMessage says in words what a pattern, a length or a condition asks for.
	// Editors show it too.
	ErrorMessage string
	// WriteOnly marks a value that may be a secret, and so is never repeated.
	WriteOnly  bool
	Type       json.RawMessage
	Const      json.RawMessage
	Enum       []any
	Required   []string
	Properties map[string]json.RawMessage
}

// explain puts each leaf of the validator's tree of causes into plain words.
func explain(root *node, failure *jsonschema.ValidationError) (problems []problem) {
	rules := map[string]rule{}
	var walk func(*jsonschema.ValidationError)
	walk = func(e *jsonschema.ValidationError) {
		for _, cause := range e.Causes {
			walk(cause)
		}
		if len(e.Causes) > 0 {
			return
		}
		at := strings.LastIndex(e.AbsoluteKeywordLocation, "/")
		location, keyword := e.AbsoluteKeywordLocation[:at], e.AbsoluteKeywordLocation[at+1:]
		if _, ok := rules[location]; !ok {
			rules[location] = ruleAt(location)
		}
		path := splitPointer(e.InstanceLocation)
		r, where, n := rules[location], label(root, path), root.find(path)
		if strings.Contains(e.KeywordLocation, "/propertyNames/") { // The key is at fault, not its value.
			problems = append(problems, problem{n.line, where + " is not a usable name; " + cmp.Or(r.ErrorMessage, "rename it")})
			return
		}
		problems = append(problems, r.explain(keyword, where, n, e.Message)...)
	}
	walk(failure)
	return problems
}

// ruleAt returns what it can find of a rule; the rest only makes a message less helpful.
func ruleAt(location string) (r rule) {
	file, pointer, _ := strings.Cut(strings.TrimPrefix(location, base), "#")
	data, _ := files.ReadFile(file)
	if root, err := parseJSON(string(data)); err == nil {
		data, _ = root.find(splitPointer(pointer)).appendJSON(nil)
		_ = json.Unmarshal(data, &r)
	}
	return r
}

func (r rule) explain(keyword, where string, n *node, fallback string) []problem {
	m, isMapping := n.value.(*mapping)
	switch {
	case isMapping && keyword == "additionalProperties":
		return r.unknownKeys(where, m)
	case isMapping && keyword == "required":
		return r.missingKeys(where, n.line, m)
	}
	return []problem{{n.line, where + " " + r.complaint(keyword, where, n, fallback)}}
}

func (r rule) unknownKeys(where string, m *mapping) (problems []problem) {
	known := slices.DeleteFunc(slices.Sorted(maps.Keys(r.Properties)), func(key string) bool { return key == "$schema" })
	for _, key := range m.keys {
		if r.Properties[key] == nil {
			problems = append(problems, problem{m.values[key].line,
				fmt.Sprintf("unknown key %s in %s; %s", quote(key), where, suggest(key, known))})
		}
	}
	return problems
}

func (r rule) missingKeys(where string, line int, m *mapping) (problems []problem) {
	for _, key := range r.Required {
		if m.values[key] == nil {
			var property rule
			_ = json.Unmarshal(r.Properties[key], &property) // The description is optional.
			problems = append(problems, problem{line,
				strings.TrimSpace(fmt.Sprintf("%s lacks the key %q; add it. %s", where, key, property.Description))})
		}
	}
	return problems
}

func (r rule) complaint(keyword, where string, n *node, fallback string) string {
	switch {
	case r.WriteOnly:
		return "is not valid; " + r.ErrorMessage
	case keyword == "const" && n.value == string(r.Const):
		return fmt.Sprintf("is %s; remove the quotes", show(n))
	case where == "version" && keyword == "const":
		return fmt.Sprintf("is %s, which this runagent does not know; write version %s, or upgrade runagent", show(n), r.Const)
	case keyword == "const":
		return fmt.Sprintf("is %s; write %s", show(n), r.Const)
	case keyword == "enum":
		known := make([]string, len(r.Enum))
		for i, value := range r.Enum {
			known[i] = fmt.Sprint(value)
		}
		word, _ := n.value.(string)
		return fmt.Sprintf("cannot be %s; %s", show(n), suggest(word, known))
	case keyword == "type":
		return r.wrongType(n)
	case r.ErrorMessage != "":
		return fmt.Sprintf("cannot be %s; %s", show(n), r.ErrorMessage)
	case keyword == "minItems", keyword == "minProperties":
		return "has too few entries; add one"
	case keyword == "uniqueItems":
		return "lists the same entry twice; keep one"
	case keyword == "pattern", keyword == "format", keyword == "minLength":
		return strings.TrimSpace(fmt.Sprintf("cannot be %s; correct it. %s", show(n), r.Description))
	}
	return fmt.Sprintf("cannot be %s: %s", show(n), fallback)
}

var typeWords = strings.NewReplacer(`"string"`, "text", `"array"`, "a list such as [a, b]", `"object"`, "a mapping such as {key: value}",
	`"integer"`, "a whole number", `"number"`, "a number", `"boolean"`, "true or false", `"null"`, "null", ",", " or ", "[", "", "]", "")

func (r rule) wrongType(n *node) string {
	text := fmt.Sprintf("must be %s, but is %s", typeWords.Replace(string(r.Type)), show(n))
	if string(r.Type) == `"string"` {
		switch n.value.(type) {
		case bool, []*node, *mapping: // as the commands true, [ -f x ] and { x; } are read
			return text + "; put it in quotes"
		case json.Number:
			text += "; put it in quotes"
		}
	}
	if r.ErrorMessage != "" {
		text += "; " + r.ErrorMessage
	}
	return text
}

func suggest(word string, known []string) string {
	if near := Nearest(word, known); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return "use one of " + strings.Join(known, ", ")
}

func show(n *node) string {
	switch v := n.value.(type) {
	case nil:
		return "empty"
	case string:
		return quote(v)
	case []*node:
		if len(v) == 0 {
			return "an empty list"
		}
		return "a list"
	case *mapping:
		if len(v.keys) == 0 {
			return "an empty mapping"
		}
		return "a mapping"
	}
	return fmt.Sprint(n.value)
}

// quote keeps a user's text short, on one line, and free of terminal escapes.
func quote(text string) string {
	if short := fmt.Sprintf("%.80s", text); short != text {
		text = short + "…"
	}
	return strconv.Quote(text)
}

var plainKey = regexp.MustCompile(`^[\w$-]+$`)

// label names a path as people would, such as criteria[0].id.
func label(n *node, path []string) string {
	name := ""
	for _, step := range path {
		_, inList := n.value.([]*node)
		switch {
		case inList:
			name += "[" + step + "]"
		case len(step) <= 80 && plainKey.MatchString(step):
			name += "." + step
		default:
			name += "." + quote(step)
		}
		n = n.find([]string{step})
	}
	if name == "" {
		return "the file"
	}
	return strings.TrimPrefix(name, ".")
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

func splitPointer(pointer string) []string {
	steps := strings.Split(pointer, "/")[1:]
	for i, step := range steps {
		if plain, err := url.PathUnescape(step); err == nil {
			steps[i] = pointerEscapes.Replace(plain)
		}
	}
	return steps
}
