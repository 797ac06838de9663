package ledger

import (
	"encoding/json"
	"fmt"
	"reflect"
	"time"
)

// Journal reads and writes streams whose records hold Go values. It maps each record type's stored
// name to its Go type, which must implement the interface Entry.
type Journal[Entry any] map[string]reflect.Type

// Decode returns a pointer to the value that record holds. An unknown type is an error, because
// skipping what a newer version wrote could skip a refusal.
func (j Journal[Entry]) Decode(record Record) (Entry, error) {
	var none Entry
	goType, known := j[record.Type]
	if !known {
		return none, fmt.Errorf("the record type %q is unknown to this version of runagent", record.Type)
	}
	entry := reflect.New(goType).Interface().(Entry)
	if err := json.Unmarshal(record.Data, entry); err != nil {
		return none, fmt.Errorf("decode a record of type %q: %w", record.Type, err)
	}
	return entry, nil
}

// Replay passes the records of a whole stream to apply, in order. It stops at the first that it
// cannot decode, with a *CorruptError that names file.
func (j Journal[Entry]) Replay(file string, records []Record, apply func(Record, Entry)) error {
	for i, record := range records {
		entry, err := j.Decode(record)
		if err != nil {
			return &CorruptError{File: file, Line: i + 1, Problem: err.Error()}
		}
		apply(record, entry)
	}
	return nil
}

// Read replays a stream of store. A stream that does not exist has no records.
func (j Journal[Entry]) Read(store Store, stream string, apply func(Record, Entry)) error {
	records, err := store.Read(stream)
	if err != nil {
		return err
	}
	return j.Replay(store.File(stream), records, apply)
}

// Append adds entry, a value and not a pointer, to a stream of store, and passes it to apply once
// it is durable. The caller holds a lock that excludes the stream's other writers.
func (j Journal[Entry]) Append(store Store, stream string, entry Entry, apply func(Record, Entry)) error {
	for name, goType := range j {
		if goType != reflect.TypeOf(entry) {
			continue
		}
		record, err := store.Append(stream, time.Now(), name, entry)
		if err == nil {
			apply(record, entry)
		}
		return err
	}
	return fmt.Errorf("append to %s: %T is not a record type", stream, entry)
}
