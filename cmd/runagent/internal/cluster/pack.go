package cluster

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"io"
)

// maxValue bounds the JSON of a pack.
const maxValue = 256 << 20

// pack writes a tar archive of one JSON value and then blobs, each named by its hash.
func pack(w io.Writer, value any, blobs map[string]blob) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(w)
	add := func(name string, b blob) error {
		return b.read(func(size int64, content io.Reader) error {
			if err := archive.WriteHeader(&tar.Header{Name: name, Size: size}); err != nil {
				return err
			}
			_, err := io.Copy(archive, content)
			return err
		})
	}
	if err := add("value.json", blob{data: data}); err != nil {
		return err
	}
	for hash, b := range blobs {
		if err := add(hash, b); err != nil {
			return err
		}
	}
	return archive.Close()
}

// unpack undoes pack, and proves each blob against its name.
func unpack(r io.Reader, value any, into store) error {
	archive := tar.NewReader(r)
	if _, err := archive.Next(); err != nil {
		return err
	} else if err := json.NewDecoder(io.LimitReader(archive, maxValue)).Decode(value); err != nil {
		return err
	}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		} else if into == "" {
			return errors.New("this takes no blobs")
		} else if err := into.put(header.Name, archive); err != nil {
			return err
		}
	}
}
