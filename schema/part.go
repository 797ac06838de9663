package schema

import "bytes"

// ReadPart is [Read] for JSON that a program made, and that is in no file. It may leave out the keys
// that the schema requires at its top.
func ReadPart(name string, data []byte, into any) (*Document, error) {
	d := &Document{name: name, partial: true}
	root, err := d.parse(bytes.NewReader(data))
	return d.decode(root, err, into)
}
