package schema

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

var (
	errEmpty = problem{1, "the file is empty; write the keys that its schema lists"}

	decimal   = regexp.MustCompile(`^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$`)
	yamlError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line ([0-9]+): )?(.*)$`)
)

// slips are what pasted text brings along. The parser gives them no line, or blames something else.
var slips = []struct {
	pattern *regexp.Regexp
	fix     string
}{
	{regexp.MustCompile(`[^\P{Cc}\t\n\r\x{85}]`), "is a control character; remove it"},
	{regexp.MustCompile("\\A\\s*```"), "starts a Markdown fence; remove the fence's first and last lines"},
	{regexp.MustCompile(`\A\s*/[/*]`), "starts no comment; YAML has # for that, and JSON has none"},
}

// oddSpace finds a no-break space or its like where YAML wants a plain one: in an indent, or after a key or a dash.
var oddSpace = regexp.MustCompile(`(?m)^ *(?:-|(?:- +)?[\w.-]+:)?[^\P{Zs} ]`)

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

// oddSpaces may be meant, inside a text, so they are only named in a file that is refused.
func oddSpaces(text string) (problems []problem) {
	if at := oddSpace.FindStringIndex(text); at != nil {
		r, _ := utf8.DecodeLastRuneInString(text[:at[1]])
		problems = append(problems, problem{lineAt(text, at[0]), fmt.Sprintf("%U looks like a space, but is none to YAML; type plain spaces in its place", r)})
	}
	return problems
}

func parseYAML(text string) (*node, error) {
	for _, slip := range slips {
		if at := slip.pattern.FindStringIndex(text); at != nil {
			return nil, problem{lineAt(text, at[1]), fmt.Sprintf("%q %s", strings.TrimLeft(text[at[0]:at[1]], " \t\r\n"), slip.fix)}
		}
	}
	dec := yaml.NewDecoder(strings.NewReader(text))
	var root *yaml.Node
	for {
		var doc yaml.Node
		err := dec.Decode(&doc)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errEmpty
		case errors.Is(err, io.EOF):
			return (&converter{lines: yamlLines(text)}).value(root, 0)
		case err != nil:
			return nil, yamlProblem(err)
		case doc.Content[0].ShortTag() == "!!null" && doc.Content[0].Value == "":
			// A stray "---" starts a document with nothing in it.
		case root != nil:
			return nil, problem{doc.Line, "a second YAML document starts here; keep one in each file"}
		default:
			root = doc.Content[0]
		}
	}
}

// yamlProblem takes the line from the message, the only place where the parser gives it.
func yamlProblem(err error) problem {
	parts := yamlError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	return problem{max(line, 1), fmt.Sprintf("this is not valid YAML or JSON (%.200s); from this line on, indent with spaces, "+
		"close brackets and quotes, and quote text that starts with * or holds \": \"", parts[2])}
}

// A converter expands aliases within a budget, so that a small file stays small.
type converter struct {
	lines     [][]rune
	aliasLine int // of the outermost alias being expanded, or 0
	repeated  int // bytes expanded so far
}

func (c *converter) spend(y *yaml.Node) error {
	const overhead = 16 // Even an empty value costs memory.
	if c.aliasLine == 0 {
		return nil
	}
	if c.repeated += len(y.Value) + overhead; c.repeated > maxSize {
		return problem{c.aliasLine, "aliases repeat more than the limit of 1 MiB; use fewer of them"}
	}
	return nil
}

func (c *converter) value(y *yaml.Node, depth int) (*node, error) {
	if err := c.spend(y); err != nil {
		return nil, err
	}
	if err := c.dropped(y); err != nil {
		return nil, err
	}
	switch {
	case y.Kind == yaml.ScalarNode:
		return scalar(y)
	case y.Kind == yaml.AliasNode:
		if c.aliasLine == 0 {
			c.aliasLine = y.Line
			defer func() { c.aliasLine = 0 }()
		}
		return c.value(y.Alias, depth)
	case depth >= maxDepth:
		return nil, tooDeep(y.Line)
	case y.Kind == yaml.MappingNode:
		return c.mapping(y, depth+1)
	}
	items := make([]*node, len(y.Content))
	for i, child := range y.Content {
		item, err := c.value(child, depth+1)
		if err != nil {
			return nil, err
		}
		items[i] = item
	}
	return &node{y.Line, items}, nil
}

func (c *converter) mapping(y *yaml.Node, depth int) (*node, error) {
	m, merges := newMapping(), newMapping()
	for i := 0; i < len(y.Content); i += 2 {
		key := y.Content[i]
		if key.Kind != yaml.ScalarNode || strings.Contains(key.Value, "\x00") {
			return nil, problem{key.Line, "a key must be plain text; put it in quotes"}
		}
		if err := c.spend(key); err != nil {
			return nil, err
		}
		value, err := c.value(y.Content[i+1], depth)
		if err != nil {
			return nil, err
		}
		if key.ShortTag() == "!!merge" {
			merges.add("<<", key.Line, value)
		} else {
			m.add(key.Value, key.Line, value)
		}
	}
	m.repeated = append(m.repeated, merges.repeated...)
	if from := merges.values["<<"]; from != nil {
		return &node{y.Line, m}, merge(m, from)
	}
	return &node{y.Line, m}, nil
}

// merge gives m the keys that it lacks from a mapping, or from a list of them.
func merge(m *mapping, from *node) error {
	sources, ok := from.value.([]*node)
	if !ok {
		sources = []*node{from}
	}
	for _, source := range sources {
		other, ok := source.value.(*mapping)
		if !ok {
			return problem{from.line, `"<<" merges mappings only; give it an alias of one`}
		}
		m.repeated = append(m.repeated, other.repeated...)
		for _, key := range other.keys {
			if value := other.values[key]; m.values[key] == nil {
				m.add(key, value.line, value)
			}
		}
	}
	return nil
}

func scalar(y *yaml.Node) (*node, error) {
	tag := y.ShortTag()
	switch {
	case y.Style == 0 && decimal.MatchString(y.Value): // The parser takes a huge number for text.
		return number(y.Line, y.Value)
	case tag == "!!str", tag == "!!timestamp", tag == "!!merge":
		return textNode(y.Line, y.Value)
	case tag == "!!null":
		return &node{y.Line, nil}, nil
	case tag == "!!bool", tag == "!!int", tag == "!!float":
		var value any
		if y.Decode(&value) != nil {
			break
		}
		if tag == "!!bool" {
			return &node{y.Line, value}, nil
		}
		return number(y.Line, fmt.Sprint(value))
	}
	return nil, problem{y.Line, fmt.Sprintf("the YAML tag %s cannot be used here; remove it, or quote text that starts with !", quote(tag))}
}
