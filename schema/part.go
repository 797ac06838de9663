package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

// ReadPart is [Read] for JSON that a program made, and that is in no file. It may leave out the keys
// that the schema requires at its top.
func ReadPart(name string, data []byte, into any) (*Document, error) {
	whole, err := compile(name)
	if err != nil {
		return nil, err
	}
	part := *whole
	part.Required = nil
	d := &Document{name: name}
	if d.root, err = d.parse(bytes.NewReader(data)); err != nil {
		return nil, d.check(nil, err)
	}
	err = part.Validate(d.root.plain())
	if failure, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return nil, d.refuse(explain(d.root, failure))
	} else if err != nil {
		return nil, fmt.Errorf("validate a part of a %s: %w", name, err)
	}
	if err := json.Unmarshal(data, into); err != nil { // A field's own decoder may be stricter than the schema.
		return nil, Refuse(d.Invalid(nil, "%v", err))
	}
	return d, nil
}
