package campaign

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/keys"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

// maxBundledLog is the size past which the log of a check goes by hash alone.
const maxBundledLog = 8 << 20

// Export signs a contract's records and what they cite, and replaces file with that bundle in one
// step. It refuses if any of them is damaged. It reads no source and records nothing.
func (c *Campaign) Export(ctx context.Context, id, file string) (*Bundle, error) {
	if err := c.admitOutput(file); err != nil {
		return nil, err
	}
	s, err := c.State(id)
	if err != nil {
		return nil, err
	}
	if err := remedy.All(c.Audit(s), c.auditIndexed(s)); err != nil {
		return nil, err
	}
	packed, err := c.pack(s)
	if err != nil {
		return nil, err
	}
	// What is signed is what a verifier will fold, even if a file changed since the audit.
	b, err := unpack(file, packed)
	if err != nil {
		return nil, err
	}
	if packed.Subjects, err = b.subjects(); err != nil {
		return nil, err
	}
	if err := b.Audit(); err != nil {
		return nil, err
	}
	key, err := keys.SigningKey(c.Home)
	if err != nil {
		return nil, err
	}
	data, err := packed.Sign(ctx, key)
	if err != nil {
		return nil, err
	}
	return b, disk.WriteFile(file, data)
}

// admitOutput keeps a slip of the hand from replacing a record, the key or a device.
func (c *Campaign) admitOutput(file string) error {
	keys, keysErr := keys.Dir()
	info, err := os.Lstat(file)
	var why string
	switch {
	case file == "" || file == "-" || strings.HasSuffix(file, "/") || err == nil && !info.Mode().IsRegular():
		why = "it must name a regular file"
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		why = errors.Unwrap(err).Error()
	case disk.LiesIn(disk.Physical(file), disk.Physical(c.site.Runtime())):
		why = "it is among the control records"
	case keysErr == nil && disk.Physical(filepath.Dir(file)) == disk.Physical(keys):
		why = "it is in the signing key's folder"
	default:
		return nil
	}
	return schema.Refuse(schema.Because(schema.InvalidInput, "runagent export --help", "the bundle cannot be written to %q: %s", file, why).About(file))
}

func (c *Campaign) pack(s *State) (*evidence.Bundle, error) {
	data, err := os.ReadFile(c.site.Store.File(site.Stream(s.ID)))
	if err != nil {
		return nil, err
	}
	end := 0 // A live run may have added records since s was read.
	for range s.Records {
		end += bytes.IndexByte(data[end:], '\n') + 1
	}
	b := &evidence.Bundle{
		Contract: s.ID, Home: c.HomeRepo(), Records: string(data[:end]),
		Objects: map[string]evidence.Content{}, Logs: map[string]evidence.Content{},
	}
	digests, sources := state.Cited(s)
	for _, ref := range sources {
		src, err := c.Source(ref)
		if err != nil {
			return nil, err
		}
		digests = append(digests, ref.Object)
		for _, tree := range src.Repos {
			digests = append(digests, tree.Base)
		}
	}
	for _, digest := range digests {
		if _, have := b.Objects[digest]; !have && digest != "" {
			if b.Objects[digest], err = c.Object(digest); err != nil {
				return nil, err
			}
		}
	}
	return b, c.packLogs(s, b)
}

// packLogs leaves out the logs of runs, which may quote any file that an agent read.
func (c *Campaign) packLogs(s *State, b *evidence.Bundle) error {
	for _, e := range s.Evidence {
		info, err := os.Stat(c.LogFile(e.Log))
		if err != nil {
			return err
		}
		if info.Size() > maxBundledLog {
			b.LargeLogs = append(b.LargeLogs, e.Log)
		} else if b.Logs[e.Log], err = os.ReadFile(c.LogFile(e.Log)); err != nil {
			return err
		}
	}
	return nil
}
