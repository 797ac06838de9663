package promotion

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// gate recomputes everything that a promotion rests on, and gives every reason against it.
// Nothing overrides it. The snapshot is nil if the source could not be read.
func gate(ctx context.Context, c *campaign.Campaign, s *campaign.State, integrated bool) (*campaign.Snapshot, error) {
	if reasons := append(s.WhileAccepted(), s.NeverLands()...); reasons != nil {
		return nil, schema.Refuse(reasons...)
	}
	var found schema.Findings
	found.Add(s.WhileBlocked()...)
	if len(s.Live()) > 0 {
		found.Add(s.Busy())
	}
	found.Take(c.DependenciesPending(ctx, s))
	snap, err := c.Observe(ctx, s, integrated)
	if err != nil {
		found.Take(err)
		return nil, found.Err()
	}
	// An earlier state that was handed off may be restored: only unknown bytes are a change.
	if last, ok := s.LastSource(integrated); ok && s.Handoff(snap.Subject) == nil {
		found.Take(candidate.SourceChanged(site.Of(c), s, last, snap))
	}
	if !integrated {
		found.Take(candidate.HeadsMoved(ctx, site.Of(c), s, true))
		found.Take(state.Conflicted(c.Config, s))
		found.Take(state.OutOfScope(c.Config, s, snap.Source))
	}
	found.Take(candidate.Unlandable(ctx, site.Of(c), s, snap))
	found.Take(c.FilesChanged(ctx, s, snap.Subject))
	found.Take(c.Audit(s))
	found.Add(unproved(s, c.Config, snap.Subject, time.Now())...)
	return snap, found.Err()
}

// unproved decides, from the ledger alone, what the subject still lacks.
func unproved(s *campaign.State, cfg campaign.Config, of campaign.Subject, now time.Time) []schema.Reason {
	reasons := slices.Concat(s.LackOfEvidence(of), s.LackOfApproval(cfg, of), s.LackOfHandoff(of, cfg.HandoffMaxAge, now))
	if of.Integrated && len(reasons) > 0 {
		return append(disagreement(s, cfg, of), reasons...)
	}
	return reasons
}

// disagreement names the parts of the integrated proof that are about other bytes.
func disagreement(s *campaign.State, cfg campaign.Config, of campaign.Subject) []schema.Reason {
	var parts []string
	next := ""
	note := func(what, binding, fix string) {
		if binding != of.Binding {
			parts = append(parts, fmt.Sprintf("%s is about %.12s", what, binding))
			next = cmp.Or(next, fix)
		}
	}
	if last, ok := s.LastSource(true); ok && s.Handoff(of) == nil {
		note("the handoff", last.Binding, s.CheckpointCommand(of))
	}
	for _, criterion := range s.Contract.Commands() {
		for _, e := range slices.Backward(s.Evidence) {
			if e.Criterion == criterion.ID && e.Integrated && s.Result(criterion.ID, of.Binding) == nil {
				note("the evidence for "+criterion.ID, e.Source.Binding, of.Command("check", s.ID))
				break
			}
		}
	}
	if n := len(s.Verdicts); n > 0 && s.Verdicts[n-1].Integrated {
		if lacking := s.LackOfApproval(cfg, of); len(lacking) > 0 {
			note("the verdict", s.Verdicts[n-1].Source.Binding, lacking[0].Next)
		}
	}
	if parts == nil {
		return nil
	}
	return []schema.Reason{schema.Because(schema.BindingsDisagree, next,
		"the canonical checkouts have the binding %.12s, but %s", of.Binding, strings.Join(parts, ", and "))}
}
