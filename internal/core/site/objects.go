package site

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/ledger"
)

// KeepBase stores a manifest for [Site.Base], with any pins for [Site.BasePins], and returns its digest.
func (c *Site) KeepBase(m evidence.Manifest, pins ...evidence.Pin) (string, error) {
	digest, err := c.Put(m.EncodeWithPins(pins))
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.rememberBase(digest, m)
	}
	return digest, err
}

// Keep stores a snapshot's changes, so that a record can cite them.
func (c *Site) Keep(snap *state.Snapshot) (state.SourceRef, error) {
	data, err := json.Marshal(snap.Source)
	if err != nil {
		return state.SourceRef{}, err
	}
	object, err := c.Put(data)
	return state.SourceRef{Binding: snap.Binding, Object: object}, err
}

// Base returns a stored manifest's files. The digest "" gives none.
func (c *Site) Base(digest string) (evidence.Manifest, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m, ok := c.bases[digest]; ok || digest == "" {
		return m, nil
	}
	data, err := c.Object(digest)
	if err != nil {
		return nil, err
	}
	m, err := evidence.ParseManifest(data)
	if err != nil {
		return nil, c.BadObject(digest, err)
	}
	c.rememberBase(digest, m)
	return m, nil
}

// BasePins returns the pins of a stored manifest that [Site.Base] has returned.
func (c *Site) BasePins(digest string) ([]evidence.Pin, error) {
	if digest == "" || c.isVersion1(digest) {
		return nil, nil
	}
	data, err := c.Object(digest)
	if err != nil {
		return nil, err
	}
	pins, err := evidence.ParsePins(data)
	if err != nil {
		return nil, c.BadObject(digest, err)
	}
	return pins, nil
}

// isVersion1 reads a stored manifest's first line, so that a tree without pins is not read twice.
func (c *Site) isVersion1(digest string) bool {
	file, err := os.Open(c.Runtime("objects", digest[:2], digest))
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	want := evidence.Manifest{}.Encode()
	first := make([]byte, len(want))
	_, err = io.ReadFull(file, first)
	return err == nil && bytes.Equal(first, want)
}

// rememberBase keeps the baselines in use, and never all that a walk or a drive meets.
// The caller holds c.mu.
func (c *Site) rememberBase(digest string, m evidence.Manifest) {
	const roomForFiles = 20_000
	files := len(m)
	for _, kept := range c.bases {
		files += len(kept) + 1
	}
	if files > roomForFiles && len(c.bases) >= 2*len(c.Config.Repos) {
		clear(c.bases)
	}
	c.bases[digest] = m
}

// Source returns a stored source, proved against its binding.
func (c *Site) Source(ref state.SourceRef) (src evidence.Source, err error) {
	data, err := c.Object(ref.Object)
	if err != nil {
		return src, err
	}
	if err := json.Unmarshal(data, &src); err != nil || src.Version != 1 || src.Binding() != ref.Binding {
		return src, c.BadObject(ref.Object, fmt.Errorf("it is not a source of version 1 with the binding %s", ref.Binding))
	}
	return src, nil
}

// BadObject refuses a stored object as damaged.
func (c *Site) BadObject(digest string, err error) error {
	return c.Corrupt(&ledger.CorruptError{File: c.Runtime("objects", digest[:2], digest), Problem: err.Error()})
}

// Put stores data under its digest, which it returns.
func (c *Site) Put(data []byte) (string, error) {
	if err := c.Store.Prepare(); err != nil {
		return "", err
	}
	return c.Store.Put(data)
}

// Object returns stored data, such as a run's prompt or configuration, proved against its digest.
func (c *Site) Object(digest string) ([]byte, error) {
	data, err := c.Store.Get(digest)
	return data, c.Corrupt(err)
}
