package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// parseJSON exists because the YAML parser rejects some JSON, such as surrogate pairs.
func parseJSON(text string) (*node, error) {
	if strings.TrimSpace(text) == "" {
		return nil, errEmpty
	}
	if !utf8.ValidString(text) {
		return nil, problem{1, "this is not valid UTF-8; save it as UTF-8"}
	}
	err := json.Unmarshal([]byte(text), new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := lineAt(text, max(0, int(syntax.Offset)-1))
		return nil, problem{line, fmt.Sprintf("this is not valid JSON (%v); check the quotes, commas and brackets: "+
			"JSON has one value, no comments and no trailing commas", err)}
	}
	p := jsonParser{dec: json.NewDecoder(strings.NewReader(text)), text: text, line: 1}
	p.dec.UseNumber()
	return p.value(0)
}

type jsonParser struct {
	dec    *json.Decoder
	text   string
	offset int64 // where the last token ended
	line   int   // of the last token
}

func (p *jsonParser) token() (json.Token, error) {
	token, err := p.dec.Token()
	end := p.dec.InputOffset()
	p.line += strings.Count(p.text[p.offset:end], "\n")
	p.offset = end
	return token, err
}

func (p *jsonParser) value(depth int) (*node, error) {
	token, err := p.token()
	if err != nil {
		return nil, err
	}
	switch v := token.(type) {
	case json.Number:
		return number(p.line, string(v))
	case string:
		return textNode(p.line, v)
	case json.Delim:
		if depth >= maxDepth {
			return nil, tooDeep(p.line)
		}
		n := &node{line: p.line}
		if v == '{' {
			n.value, err = p.mapping(depth + 1)
		} else {
			n.value, err = p.list(depth + 1)
		}
		if err == nil {
			_, err = p.token() // the closing bracket
		}
		return n, err
	}
	return &node{p.line, token}, nil
}

func (p *jsonParser) mapping(depth int) (*mapping, error) {
	m := newMapping()
	for p.dec.More() {
		key, err := p.value(depth)
		if err != nil {
			return nil, err
		}
		value, err := p.value(depth)
		if err != nil {
			return nil, err
		}
		m.add(key.value.(string), key.line, value)
	}
	return m, nil
}

func (p *jsonParser) list(depth int) ([]*node, error) {
	var items []*node
	for p.dec.More() {
		item, err := p.value(depth)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}
