package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

// maxProblems keeps the refusal of the wrong file altogether from flooding a terminal.
const maxProblems = 200

// maxValues bounds the checks that callers make for each entry of a list.
const maxValues = 10000

// Document is a file that [Read] accepted. It remembers the line of each key.
type Document struct {
	name, file string
	root       *node
	// suspects are reported only beside another problem, which they may have caused.
	suspects []problem
	// partial lets it leave out the keys that the schema requires at its top.
	partial bool
}

// Read reads YAML or JSON from r, validates it against the named schema, and
// decodes it into into with encoding/json, keeping the file's order of keys.
// file names r in refusals, and must hold JSON if it ends in ".json". With "",
// for text that is in no file, refusals name neither file nor line.
//
// The encodings are those of [Text]. The limits are 1 MiB, 64 levels of nesting,
// 10,000 values, numbers within 64 bits, and 1 MiB of values repeated through YAML aliases.
// A bad file is a [Refusal] with one [InvalidInput] for each problem, by line;
// past 200 of them, the last reason counts the rest.
func Read(name, file string, r io.Reader, into any) (*Document, error) {
	d := &Document{name: name, file: file}
	root, err := d.parse(r)
	return d.decode(root, err, into)
}

// ReadOptional is [Read] for a file whose every key has a default: it may be empty, or hold only comments.
func ReadOptional(name, file string, r io.Reader, into any) (*Document, error) {
	d := &Document{name: name, file: file}
	root, err := d.parse(r)
	if errors.Is(err, errEmpty) {
		root, err = parseJSON("{}")
	}
	return d.decode(root, err, into)
}

func (d *Document) decode(root *node, parseErr error, into any) (*Document, error) {
	if parseErr == nil && root.count() > maxValues {
		parseErr = problem{1, fmt.Sprintf("the file has more than the limit of %d values; shorten its lists", maxValues)}
	}
	if err := d.check(root, parseErr); err != nil {
		return nil, err
	}
	data, err := d.root.appendJSON(nil)
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if _, ok := errors.AsType[*json.InvalidUnmarshalError](err); ok {
		return nil, fmt.Errorf("read %s: %w", d.file, err)
	}
	if err != nil { // A field's own decoder may be stricter than the schema.
		return nil, Refuse(d.Invalid(nil, "%v", err))
	}
	return d, nil
}

// Invalid returns a reason, in the form that [Read] gives, for a problem at a
// path of keys and decimal list indexes. A path that is not in the file gets the
// line of its nearest ancestor that is.
func (d *Document) Invalid(at []string, format string, args ...any) Reason {
	return d.reason(problem{d.root.find(at).line, fmt.Sprintf(format, args...)})
}

func (d *Document) reason(p problem) Reason {
	reason := p.reason(d.file, "runagent schema "+d.name)
	reason.Remedy = "edit"
	return reason
}

func (d *Document) parse(r io.Reader) (*node, error) {
	text, err := readText(r)
	if err != nil {
		return nil, err
	}
	if strings.EqualFold(filepath.Ext(d.file), ".json") || json.Valid([]byte(text)) {
		return parseJSON(text)
	}
	d.suspects = oddSpaces(text)
	return parseYAML(text)
}

// check takes a parser's results, and refuses unless they satisfy the schema.
func (d *Document) check(root *node, parseErr error) error {
	s, err := compile(d.name)
	if err != nil {
		return err
	}
	if d.partial {
		relaxed := *s
		relaxed.Required = nil
		s = &relaxed
	}
	if p, ok := errors.AsType[problem](parseErr); ok {
		return d.refuse([]problem{p})
	}
	if parseErr != nil {
		return fmt.Errorf("read %s: %w", d.file, parseErr)
	}
	d.root = root
	problems := root.duplicates()
	err = s.Validate(root.plain())
	if failure, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		problems = append(problems, explain(root, failure)...)
	} else if err != nil {
		return fmt.Errorf("validate %s: %w", d.file, err)
	}
	return d.refuse(problems)
}

// refuse returns nil for no problems.
func (d *Document) refuse(problems []problem) error {
	if len(problems) > 0 {
		problems = append(problems, d.suspects...)
	}
	slices.SortFunc(problems, func(a, b problem) int {
		return cmp.Or(cmp.Compare(a.line, b.line), cmp.Compare(a.text, b.text))
	})
	if problems = slices.Compact(problems); len(problems) > maxProblems {
		rest := problems[maxProblems:]
		problems = append(problems[:maxProblems], problem{rest[0].line,
			fmt.Sprintf("%d more from here on are not listed; fix the problems above first", len(rest))})
	}
	var reasons []Reason
	for _, p := range problems {
		reasons = append(reasons, d.reason(p))
	}
	return Refuse(reasons...)
}

// A problem is what is wrong on one line, with its fix.
type problem struct {
	line int
	text string
}

func (p problem) Error() string { return p.text }

func (p problem) reason(file, next string) Reason {
	if file == "" {
		return Because(InvalidInput, next, "%s", p.text)
	}
	return Because(InvalidInput, next, "%s:%d: %s", file, p.line, p.text).About(file)
}
