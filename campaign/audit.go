package campaign

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/linemerge"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/ledger"
	"github.com/runagent/runagent/schema"
)

// archive holds what records cite: a campaign's folder, or a bundle. It proves whatever it returns
// against the digest that was asked for.
type archive interface {
	object(digest string) ([]byte, error)
	source(ref SourceRef) (evidence.Source, error)
	base(digest string) (evidence.Manifest, error)
	badObject(digest string, err error) error
	badRecords(id, problem string) error
}

func (c *Campaign) object(digest string) ([]byte, error) { return c.Object(digest) }

func (c *Campaign) source(ref SourceRef) (evidence.Source, error) { return c.Source(ref) }

func (c *Campaign) base(digest string) (evidence.Manifest, error) { return c.Base(digest) }

func (c *Campaign) badObject(digest string, err error) error { return c.site.BadObject(digest, err) }

func (c *Campaign) badRecords(id, problem string) error {
	return c.site.Corrupt(&ledger.CorruptError{File: c.site.Store.File(site.Stream(id)), Problem: problem})
}

// Audit recomputes everything that a contract's records cite: its digest, prompts, configurations,
// the manifests and bindings of every source, merges by lines, and logs.
// Reading the state has checked the chain.
func (c *Campaign) Audit(s *State) error {
	var found schema.Findings
	found.Take(audit(c, s))
	logs := s.Logs()
	for _, id := range slices.Sorted(maps.Keys(logs)) {
		got, err := c.site.LogDigest(id)
		if errors.Is(err, fs.ErrNotExist) || err == nil && got != logs[id] {
			const problem = "the log is missing, or is not the one that was recorded"
			err = c.site.Corrupt(&ledger.CorruptError{File: c.LogFile(id), Problem: problem})
		}
		found.Take(err)
	}
	return c.site.CitedBy(site.Stream(s.ID), found.Err())
}

func audit(from archive, s *State) error {
	var found schema.Findings
	promotedAnother := s.Promotion != nil && s.Promotion.ContractDigest != s.Digest
	if s.ID != "" && (s.Contract.ID != s.ID || state.DigestOf(s.Contract) != s.Digest || promotedAnother) {
		found.Take(from.badRecords(s.ID, "the contract is not the one that its id and hash name"))
	}
	digests, sources := state.Cited(s)
	for _, digest := range digests {
		_, err := from.object(digest)
		found.Take(err)
	}
	for _, ref := range sources {
		found.Take(auditSource(from, ref))
	}
	if err := found.Err(); err != nil || s.Promotion == nil {
		return err
	}
	wrong, err := linemerge.Repeat(context.Background(), archiveObjects{from}, s.Promotion)
	if len(wrong) > 0 {
		return from.badRecords(s.ID, "merging "+state.SomeOf(wrong)+" again does not lead from the reviewed file to the one that landed")
	}
	return err
}

// archiveObjects lets other packages read an archive, whose own exported methods would be public.
type archiveObjects struct{ archive }

func (o archiveObjects) Object(digest string) ([]byte, error) { return o.object(digest) }

func (o archiveObjects) Source(ref SourceRef) (evidence.Source, error) { return o.source(ref) }

func (o archiveObjects) Base(digest string) (evidence.Manifest, error) { return o.base(digest) }

func auditSource(from archive, ref SourceRef) error {
	src, err := from.source(ref)
	if err != nil {
		return err
	}
	for _, tree := range src.Repos {
		base, err := from.base(tree.Base)
		if err != nil {
			return err
		}
		if _, err := tree.Manifest(base); err != nil {
			return from.badObject(ref.Object, err)
		}
	}
	return nil
}

// AuditIndex refuses if a contract's records were removed whole, or came from another campaign.
// firsts holds [State.First] for each contract that is present and sound.
func (c *Campaign) AuditIndex(firsts map[string]string) error {
	noted, err := c.site.Index()
	if err != nil {
		return err
	}
	var found schema.Findings
	for _, id := range slices.Sorted(maps.Keys(noted)) {
		if _, ok := firsts[id]; !ok && !c.site.Exists(id) && !c.site.IsSetAside(id) {
			found.Take(c.badRecords(id, "the records of "+id+" are missing"))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(firsts)) {
		if id != "" && firsts[id] != "" {
			found.Take(c.submittedHere(id, firsts[id], noted[id]))
		}
	}
	return found.Err()
}

// auditIndexed is [Campaign.AuditIndex] for one contract.
func (c *Campaign) auditIndexed(s *State) error {
	noted, err := c.site.Index()
	if err != nil {
		return err
	}
	return c.submittedHere(s.ID, s.First(), noted[s.ID])
}

func (c *Campaign) submittedHere(id, first string, noted []string) error {
	if slices.ContainsFunc(noted, func(hash string) bool { return hash != first }) {
		return c.badRecords(id, "the records of "+id+" are not the ones submitted here")
	}
	if noted != nil {
		return nil
	}
	// A submission that died before its note has one record, and is noted when it is repeated.
	if last, _, err := c.site.Store.Last(site.Stream(id)); err != nil || last.Seq == 1 {
		return c.site.Corrupt(err)
	}
	return c.site.ReindexFor(id, "the index does not list "+id+": its records were not submitted here, or the index was replaced")
}
