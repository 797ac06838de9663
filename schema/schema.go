// Package schema holds the published JSON Schemas, the one reader of the files
// that people write, and the reason codes of every refusal.
package schema

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

const (
	suffix = ".schema.json"
	// base lets one embedded schema refer to another by its file name.
	base = "runagent:///"
)

//go:embed *.schema.json
var files embed.FS

var compiled sync.Map // name to *jsonschema.Schema

// Names returns the names of the published schemas, sorted by file name.
func Names() []string {
	names, _ := fs.Glob(files, "*"+suffix) // Only a malformed pattern fails.
	for i := range names {
		names[i] = strings.TrimSuffix(names[i], suffix)
	}
	return names
}

// JSON returns the text of a published schema. An unknown name is refused.
func JSON(name string) ([]byte, error) {
	data, err := files.ReadFile(name + suffix)
	if err == nil {
		return data, nil
	}
	next := Nearest(name, Names())
	if next == "" {
		next = "campaign"
	}
	return nil, Refuse(Because(InvalidInput, "runagent schema "+next,
		"there is no schema %s; the schemas are %s", quote(name), strings.Join(Names(), ", ")))
}

// Validate checks one JSON value against the named schema, and refuses it as
// [Read] would, except that its size is not limited.
func Validate(name string, data []byte) error {
	d := &Document{name: name, file: name}
	err := d.check(parseJSON(string(data)))
	if refusal, ok := errors.AsType[Refusal](err); ok {
		for i := range refusal {
			refusal[i] = refusal[i].About()
		}
	}
	return err
}

func compile(name string) (*jsonschema.Schema, error) {
	if s, ok := compiled.Load(name); ok {
		return s.(*jsonschema.Schema), nil
	}
	if _, err := JSON(name); err != nil {
		return nil, err
	}
	c := jsonschema.NewCompiler()
	c.AssertFormat = true
	// The default loader would follow a reference to any file on the machine.
	c.LoadURL = func(url string) (io.ReadCloser, error) { return files.Open(strings.TrimPrefix(url, base)) }
	s, err := c.Compile(base + name + suffix)
	if err != nil {
		return nil, fmt.Errorf("compile schema %s: %w", name, err)
	}
	compiled.Store(name, s)
	return s, nil
}
