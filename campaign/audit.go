package campaign

import (
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/runagent/runagent/internal/ledger"
	"github.com/runagent/runagent/schema"
)

// Logs returns the digest of every log that the records cite, by log id.
func (s *State) Logs() map[string]string {
	logs := map[string]string{}
	for _, run := range s.Runs {
		if run.LogDigest != "" {
			logs[run.ID] = run.LogDigest
		}
	}
	for _, e := range s.Evidence {
		logs[e.Log] = e.LogDigest
	}
	return logs
}

// Audit recomputes everything that a contract's records cite: prompts, configurations, the
// manifests and bindings of every source, and logs. Reading the state has checked the chain.
func (c *Campaign) Audit(s *State) error {
	var found schema.Findings
	seen := map[string]bool{"": true}
	first := func(digest string) bool {
		was := seen[digest]
		seen[digest] = true
		return !was
	}
	for _, run := range s.Runs {
		for _, digest := range []string{run.PromptDigest, run.RolePromptDigest, run.ConfigDigest} {
			if first(digest) {
				_, err := c.Object(digest)
				found.Take(err)
			}
		}
	}
	for _, ref := range s.sources {
		if first(ref.Object) {
			found.Take(c.auditSource(ref))
		}
	}
	for id, want := range s.Logs() {
		got, err := c.logDigest(id)
		if errors.Is(err, fs.ErrNotExist) || err == nil && got != want {
			err = c.corrupt(&ledger.CorruptError{File: c.LogFile(id), Problem: "the log is missing, or is not the one that was recorded"})
		}
		found.Take(err)
	}
	return found.Err()
}

func (c *Campaign) auditSource(ref SourceRef) error {
	src, err := c.Source(ref)
	if err != nil {
		return err
	}
	for _, tree := range src.Repos {
		base, err := c.Base(tree.Base)
		if err != nil {
			return err
		}
		if _, err := tree.Manifest(base); err != nil {
			return c.badObject(ref.Object, err)
		}
	}
	return nil
}

// AuditIndex refuses if a contract's records were removed whole, or replaced by another campaign's.
// firsts holds [State.First] for each contract that is present, and "" for a damaged one.
func (c *Campaign) AuditIndex(firsts map[string]string) error {
	records, err := c.store.Read("index")
	if err != nil {
		return c.corrupt(err)
	}
	var found schema.Findings
	for i, r := range records {
		var note indexed
		if err := json.Unmarshal(r.Data, &note); err != nil || r.Type != "indexed" {
			return c.corrupt(&ledger.CorruptError{File: c.store.File("index"), Line: i + 1, Problem: "the record is unknown to this version of runagent"})
		}
		if first, ok := firsts[note.Contract]; !ok && !c.exists(note.Contract) || first != "" && first != note.First {
			found.Take(c.corrupt(&ledger.CorruptError{File: c.store.File(stream(note.Contract)), Problem: "the records of " + note.Contract + " are missing, or are not the ones submitted here"}))
		}
	}
	return found.Err()
}

// First is the hash of the contract's first record.
func (s *State) First() string { return s.first }
