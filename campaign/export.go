package campaign

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/guard"
	"github.com/runagent/runagent/internal/core/keys"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
)

// maxBundledLog is the size past which the log of a check goes by hash alone.
const maxBundledLog = 8 << 20

// Export signs a contract's records and what they cite, and writes that bundle to file in one
// step. It refuses if any of them is damaged, or if file holds anything but a bundle. One whose
// records this campaign lacks is set aside. It records nothing.
func (c *Campaign) Export(ctx context.Context, id, file string) (*Bundle, error) {
	elsewhere := remedy.Command("runagent", "export", id, "--output", disk.UnusedPath(id+".bundle.json"))
	output := guard.Output{Name: "bundle", Recognize: isBundle, Next: elsewhere}
	keyDir, _ := keys.Dir() // Signing reports that there is none.
	if err := output.Admit(file, c.Home, keyDir); err != nil {
		return nil, err
	} else if !output.MayReplace(file) {
		return nil, output.Refuse(file, "that file is not an earlier bundle, and would be lost; choose another name")
	}
	b, data, err := c.signBundle(ctx, id, file)
	if err != nil {
		return nil, err
	}
	if output.Recognize = c.hasRecordsOf; !output.MayReplace(file) {
		if err := c.site.Guard.SetAside(file, "the bundle "+file+", whose records this campaign lacks,"); err != nil {
			return nil, err
		}
	}
	return b, disk.WriteFile(file, data)
}

// SignBundle returns the bytes that [Campaign.Export] would write. For a promoted contract and one key, they stay the same.
func (c *Campaign) SignBundle(ctx context.Context, id string) ([]byte, error) {
	_, data, err := c.signBundle(ctx, id, "the bundle of "+id)
	return data, err
}

// signBundle names the bundle as file in its messages.
func (c *Campaign) signBundle(ctx context.Context, id, file string) (*Bundle, []byte, error) {
	s, err := c.State(id)
	if err != nil {
		return nil, nil, err
	}
	if err := remedy.All(c.Audit(s), c.auditIndexed(s)); err != nil {
		return nil, nil, err
	}
	packed, err := c.pack(s)
	if err != nil {
		return nil, nil, err
	}
	if s.Promotion == nil && (s.Pinned() || s.Recorded().Integrated) {
		// A source that cannot be read leaves the records to speak alone, as it does in a verification.
		if now, err := c.Observe(ctx, s, s.Recorded().Integrated); err == nil && now.Binding != s.Recorded().Binding {
			packed.Unrecorded = now.Binding
		}
	}
	// What is signed is what a verifier will fold, even if a file changed since the audit.
	b, err := unpack(file, packed)
	if err != nil {
		return nil, nil, err
	}
	if packed.Subjects, err = b.subjects(); err != nil {
		return nil, nil, err
	}
	if err := b.Audit(); err != nil {
		return nil, nil, err
	}
	key, err := keys.SigningKey(c.Home)
	if err != nil {
		return nil, nil, err
	}
	data, err := packed.Sign(ctx, key)
	return b, data, err
}

// unsignedBundle is what a file says of itself, whoever signed it.
type unsignedBundle struct {
	PredicateType string
	Predicate     struct{ Contract, Records string }
}

// readUnsigned reports whether content is a bundle of any version.
func readUnsigned(content []byte) (b unsignedBundle, ok bool) {
	var envelope struct{ Payload []byte }
	ok = json.Unmarshal(content, &envelope) == nil && json.Unmarshal(envelope.Payload, &b) == nil
	return b, ok && strings.Contains(b.PredicateType, "/runagent/bundle/")
}

func isBundle(content []byte) bool {
	_, ok := readUnsigned(content)
	return ok
}

// hasRecordsOf reports whether content is a bundle that this campaign could export again, or has gone on from.
func (c *Campaign) hasRecordsOf(content []byte) bool {
	b, ok := readUnsigned(content)
	if !ok || !state.ValidID(b.Predicate.Contract) {
		return false
	}
	records, err := os.ReadFile(c.site.Store.File(site.Stream(b.Predicate.Contract)))
	return err == nil && bytes.HasPrefix(records, []byte(b.Predicate.Records))
}

func (c *Campaign) pack(s *State) (*evidence.Bundle, error) {
	data, err := os.ReadFile(c.site.Store.File(site.Stream(s.ID)))
	if err != nil {
		return nil, fmt.Errorf("read the records of %s: %w", s.ID, err)
	}
	end := 0 // A live run may have added records since s was read.
	for range s.Records {
		end += bytes.IndexByte(data[end:], '\n') + 1
	}
	b := &evidence.Bundle{
		Contract: s.ID, Home: c.HomeRepo(), Records: string(data[:end]),
		Objects: map[string]evidence.Content{}, Logs: map[string]evidence.Content{},
	}
	env := append([]string{}, slices.Sorted(slices.Values(c.Config.Env))...)
	if !s.Closed() && slices.ContainsFunc(s.Evidence, func(e Evidence) bool { return !slices.Equal(e.Env, env) }) {
		b.Env = &env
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
	for _, id := range slices.Sorted(maps.Keys(state.CheckLogs(s))) {
		info, err := os.Stat(c.LogFile(id))
		if err != nil {
			return fmt.Errorf("pack the log %s: %w", id, err)
		}
		if info.Size() > maxBundledLog {
			b.LargeLogs = append(b.LargeLogs, id)
		} else if b.Logs[id], err = os.ReadFile(c.LogFile(id)); err != nil {
			return fmt.Errorf("pack the log %s: %w", id, err)
		}
	}
	return nil
}
