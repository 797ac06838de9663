package promotion

import (
	"context"
	"fmt"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/schema"
)

// Claim is one thing that a verification set out to prove.
type Claim struct {
	Text string `json:"text"`
	OK   bool   `json:"ok"`
	// Note marks a statement of what was not proved. It is no finding.
	Note bool `json:"note,omitempty"`
}

// report pairs each claim with the reasons against it.
type report struct {
	schema.Findings
	claims []Claim
}

func (r *report) claim(err error, format string, args ...any) {
	r.claims = append(r.claims, Claim{Text: fmt.Sprintf(format, args...), OK: err == nil})
	r.Take(err)
}

func (r *report) note(format string, args ...any) {
	r.claims = append(r.claims, Claim{Text: fmt.Sprintf(format, args...), OK: true, Note: true})
}

// Verify recomputes one contract's chain, bindings, inputs, artifacts and logs, and wants passing
// evidence for the source as it is now. It runs nothing, writes nothing, and asks for no verdict
// and no fresh handoff.
func Verify(ctx context.Context, c *campaign.Campaign, req Request) ([]Claim, error) {
	s, err := c.State(req.Contract)
	if err != nil {
		return nil, err
	}
	var r report
	r.claim(nil, "the chain of %d records is intact", s.Records)
	r.claim(c.Audit(s), "every prompt, configuration, manifest and log is the one recorded")
	if s.Promotion != nil {
		r.claim(landedCommits(ctx, c, s), "the promoted commits exist")
		r.claim(schema.Refuse(s.LackOfEvidence(campaign.Subject{Binding: s.Promotion.Landed.Binding})...), "every command criterion passed on the tree that landed")
		// Inputs may move on after a promotion, and the candidate may be cleaned away.
		s.Inputs, s.Identity.Artifacts = nil, slices.DeleteFunc(s.Identity.Artifacts, func(f evidence.File) bool { return f.Repo != "" })
		r.claim(c.FilesChanged(ctx, s, campaign.Subject{}), "the artifacts in the home repository are unchanged")
		return r.claims, r.Err()
	}
	if s.Closed() {
		status, err := c.StatusOf(ctx, s)
		if err != nil {
			return nil, err
		}
		if len(status.Worktrees) < len(s.Baselines) {
			r.note("the source is not compared: %s is %s, and its candidate is gone", s.ID, s.Stage())
			return r.claims, r.Err()
		}
	}
	snap, err := current(ctx, c, s, req.Integrated || req.By.Run == "" && s.Recorded().Integrated)
	if snap == nil {
		r.Take(err)
		return r.claims, r.Err()
	}
	r.claim(err, "the source has its recorded binding (%.12s)", snap.Binding)
	r.claim(c.FilesChanged(ctx, s, snap.Subject), "the inputs (%d) and artifacts (%d) are unchanged", len(s.Inputs), len(s.Identity.Artifacts))
	lacking := s.LackOfEvidence(snap.Subject)
	if snap.Integrated && lacking != nil {
		lacking = append(disagreement(s, c.Config, snap.Subject), lacking...)
	}
	r.claim(schema.Refuse(lacking...), "every command criterion (%d) passed on these bytes", len(s.Contract.Commands()))
	return r.claims, r.Err()
}

// current reads the source, and refuses if no record has its binding.
func current(ctx context.Context, c *campaign.Campaign, s *campaign.State, integrated bool) (*campaign.Snapshot, error) {
	snap, err := c.Observe(ctx, s, integrated)
	if err != nil {
		return nil, err
	}
	last, ok := s.LastSource(integrated)
	for _, run := range s.Live() {
		if k := s.LastCheckpoint(run.ID); k != nil {
			last = k.Source
		}
	}
	if !ok || s.Handoff(snap.Subject) != nil {
		return snap, nil
	}
	return snap, candidate.SourceChanged(site.Of(c), s, last, snap)
}

func landedCommits(ctx context.Context, c *campaign.Campaign, s *campaign.State) error {
	var found schema.Findings
	for _, l := range s.Promotion.Repos {
		checkout, err := checkoutOf(ctx, c, l.Repo)
		found.Take(err)
		if err == nil && !checkout.HasCommit(ctx, l.To) {
			found.Add(schema.Because(schema.SourceChanged, campaign.Command("git", "-C", checkout.Dir, "reflog", l.Branch),
				"the promoted commit %.12s is no longer in %s", l.To, l.Repo))
		}
	}
	return found.Err()
}

// VerifyCampaign recomputes every chain and all that it cites, and compares each open contract's
// source, inputs and artifacts with its records. Work that is merely unfinished is no finding.
func VerifyCampaign(ctx context.Context, c *campaign.Campaign) ([]Claim, error) {
	ids, err := c.Contracts()
	if err != nil {
		return nil, err
	}
	var chains, cited, sources schema.Findings
	firsts, records, open := map[string]string{}, 0, 0
	for _, id := range append(ids, "") {
		s, err := c.State(id)
		if err != nil {
			if schema.Reasons(err)[0].Code != schema.InvalidInput { // A submission that died left nothing.
				chains.Take(err)
			}
			continue
		}
		firsts[id], records = s.First(), records+s.Records
		cited.Take(c.Audit(s))
		if s.Pinned() && len(s.WhileAccepted()) == 0 && len(s.Live()) == 0 && s.Landing == nil {
			open++
			_, err := current(ctx, c, s, s.Recorded().Integrated)
			sources.Take(err)
			sources.Take(c.FilesChanged(ctx, s, s.Recorded()))
		}
	}
	var r report
	r.claim(chains.Err(), "the chains of %d contracts and %d records are intact", len(ids), records)
	r.claim(c.AuditIndex(firsts), "no contract was removed, replaced or brought in")
	r.claim(cited.Err(), "every prompt, configuration, manifest and log is the one recorded")
	r.claim(sources.Err(), "the source, inputs and artifacts of %d open contracts are as recorded", open)
	return r.claims, r.Err()
}
