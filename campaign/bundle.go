package campaign

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/ledger"
	"github.com/runagent/runagent/schema"
)

// Bundle is a contract folded from a signed file, with no campaign. Its records form a whole
// chain; [Bundle.Audit] checks what they cite. It is not safe for concurrent use.
type Bundle struct {
	State *State
	// Signer is the fingerprint of the key that [OpenBundle] found to have signed it.
	Signer string
	// Home names the repository that holds the inputs, or is "" if the campaign does not list it.
	Home string
	// LargeLogs lists the logs of checks that it has only the hash of.
	LargeLogs []string
	// Unrecorded is the binding that the source had at the export, if that is not [Bundle.Subject]'s.
	Unrecorded string

	file   string
	packed *evidence.Bundle
	bases  map[string]evidence.Manifest
}

// OpenBundle checks a bundle's signature against the public key in keyFile, and folds its records
// as a campaign folds its own. It writes nothing.
func OpenBundle(ctx context.Context, file, keyFile string) (*Bundle, error) {
	packed, signer, err := evidence.OpenBundle(ctx, file, keyFile)
	if err != nil {
		return nil, err
	}
	b, err := unpack(file, packed)
	if err == nil {
		b.Signer = signer
	}
	return b, err
}

func unpack(file string, packed *evidence.Bundle) (*Bundle, error) {
	b := &Bundle{Home: packed.Home, LargeLogs: packed.LargeLogs, Unrecorded: packed.Unrecorded, file: file, packed: packed}
	b.bases = map[string]evidence.Manifest{}
	records, err := ledger.Parse(site.Stream(packed.Contract), []byte(packed.Records))
	if err == nil {
		b.State, err = state.Fold(packed.Contract, file, records)
	}
	if damage, ok := errors.AsType[*ledger.CorruptError](err); ok {
		return nil, b.damaged("line %d of its records: %s", damage.Line, damage.Problem)
	} else if err != nil {
		return nil, err
	}
	if !state.ValidID(packed.Contract) || len(records) == 0 || records[0].Type != "submitted" {
		return nil, b.damaged("its records do not start with the submission of a contract")
	}
	if packed.Env != nil {
		state.SetEnv(b.State, *packed.Env)
	}
	site.CompareBaselines(archiveObjects{b}, b.State)
	site.ReadChanges(archiveObjects{b}, b.State)
	return b, nil
}

func (b *Bundle) damaged(format string, args ...any) error {
	return schema.Refuse(schema.Because(schema.LedgerCorrupt, "runagent verify-evidence --help",
		"%s: %s. Ask its author to export it again", b.file, fmt.Sprintf(format, args...)).About(b.file))
}

// Audit recomputes what [Campaign.Audit] does, but for the logs that the bundle does not hold. It
// also wants the Statement's subjects, which other programs read, to be what the records say.
func (b *Bundle) Audit() error {
	var found schema.Findings
	found.Take(audit(b, b.State))
	auditLog := func(id, digest string) {
		log, held := b.packed.Logs[id]
		if held && evidence.Digest(log) != digest || held == slices.Contains(b.LargeLogs, id) {
			found.Take(b.damaged("the log %s is missing, or is not the one that was recorded", id))
		}
	}
	for _, e := range b.State.Evidence {
		auditLog(e.Log, e.LogDigest)
	}
	for _, r := range b.State.BaselineResults {
		auditLog(r.Log, r.LogDigest)
	}
	subjects, err := b.subjects()
	if err == nil && !reflect.DeepEqual(subjects, b.packed.Subjects) {
		err = b.damaged("its subjects are not those that its records give")
	}
	found.Take(err)
	return found.Err()
}

// Subject names the bytes that the bundle is about: those that landed, or else those last
// recorded. It is the zero value for a contract that has no source yet.
func (b *Bundle) Subject() SourceRef {
	if p := b.State.Promotion; p != nil {
		return p.Landed
	}
	ref, _ := b.State.LastSource(b.State.Recorded().Integrated)
	return ref
}

// Trees returns the repositories of [Bundle.Subject].
func (b *Bundle) Trees() ([]evidence.Tree, error) {
	if b.Subject() == (SourceRef{}) && b.State.Promotion == nil {
		return nil, nil
	}
	src, err := b.source(b.Subject())
	return src.Repos, err
}

// Manifest rebuilds the manifest of one of [Bundle.Trees].
func (b *Bundle) Manifest(tree evidence.Tree) (evidence.Manifest, error) {
	base, err := b.base(tree.Base)
	if err != nil {
		return nil, err
	}
	m, err := tree.Manifest(base)
	if err != nil {
		return nil, b.badObject(b.Subject().Object, err)
	}
	return m, nil
}

func (b *Bundle) subjects() ([]evidence.Subject, error) {
	s := b.State
	subjects := []evidence.Subject{{Name: site.Stream(s.ID), Digest: map[string]string{"blake3": s.Digest}}}
	trees, err := b.Trees()
	for _, tree := range trees {
		digests := map[string]string{"runagentManifest": tree.Digest}
		// An integrated promotion may be of bytes that no commit holds.
		if p := s.Promotion; p != nil && !p.Integrated {
			for _, l := range p.Repos {
				if l.Repo == tree.Name && len(l.To) == 40 { // The in-toto library takes no longer id.
					digests["gitCommit"] = state.LandedCommit(l)
				}
			}
		}
		subjects = append(subjects, evidence.Subject{Name: tree.Name, Digest: digests})
	}
	return subjects, err
}

func (b *Bundle) object(digest string) ([]byte, error) {
	data, ok := b.packed.Objects[digest]
	if !ok || evidence.Digest(data) != digest {
		return nil, b.badObject(digest, errors.New("it is missing, or does not match its hash"))
	}
	return data, nil
}

func (b *Bundle) source(ref SourceRef) (src evidence.Source, err error) {
	data, err := b.object(ref.Object)
	if err == nil && (json.Unmarshal(data, &src) != nil || src.Version != 1 || src.Binding() != ref.Binding) {
		return evidence.Source{}, b.badObject(ref.Object, fmt.Errorf("it is not a source of version 1 with the binding %s", ref.Binding))
	}
	return src, err
}

func (b *Bundle) base(digest string) (evidence.Manifest, error) {
	if m, ok := b.bases[digest]; ok || digest == "" {
		return m, nil
	}
	data, err := b.object(digest)
	if err != nil {
		return nil, err
	}
	m, err := evidence.ParseManifest(data)
	if err != nil {
		return nil, b.badObject(digest, err)
	}
	b.bases[digest] = m
	return m, nil
}

func (b *Bundle) badObject(digest string, err error) error {
	return b.damaged("the object %.64s: %v", digest, err)
}

func (b *Bundle) badRecords(_, problem string) error { return b.damaged("%s", problem) }
