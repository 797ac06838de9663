package promotion

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/landed"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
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
	audit := c.Audit(s)
	r.claim(audit, "every prompt, configuration, manifest and log is the one recorded")
	if audit == nil && s.Promotion != nil {
		r.merges(s.Promotion)
	}
	facts := newSurvey(c, s)
	switch {
	case s.Promotion != nil:
		r.stillLanded(ctx, c, s)
	case s.Closed() && slices.ContainsFunc(slices.Collect(maps.Values(s.Worktrees())), disk.Gone):
		r.note("the source is not compared: %s is %s, and its candidate is gone", s.ID, s.Stage())
	default:
		facts.readSource(ctx, req.Integrated || req.By.Run == "" && s.Recorded().Integrated)
	}
	evaluation, err := facts.evaluate()
	r.Take(err)
	against := func(name state.Name) error { return schema.Refuse(evaluation.Against(name)...) }
	switch {
	case s.Promotion != nil:
		r.claim(against(state.ChecksPassed), "every command criterion passed on %s%s", landedTree(s.Promotion), mergeCommits(s.Promotion))
	case facts.Disk == nil:
		r.Take(against(state.SourceRecorded))
	default:
		r.claim(against(state.SourceRecorded), "the source has its recorded binding (%.12s)", evaluation.Checked)
		r.claim(against(state.InputsUnchanged), "the inputs (%d) and artifacts (%d) are unchanged", len(s.Inputs), len(s.Identity.Artifacts))
		if against(state.ChecksPassed) != nil {
			r.Add(evaluation.Disagreement()...)
		}
		r.claim(against(state.ChecksPassed), "every command criterion (%d) passed on these bytes", len(evaluation.Checks))
	}
	if findings := r.pullMerges(s, c.Config); findings != nil {
		r.claim(schema.Refuse(findings...), "what was merged on the forge is proved")
	}
	r.proof(s, evaluation, req.OnProof)
	return r.claims, r.Err()
}

// merges names the files that were merged by lines. The audit has repeated each merge.
func (r *report) merges(p *campaign.Promotion) {
	for _, l := range p.Repos {
		for _, file := range l.Merged {
			how := "by lines"
			if file.Union {
				how = "as a union of added lines"
			}
			r.claim(nil, "merging the reviewed %q %s onto the tip's gives the file that landed", file.Path.In(l.Repo), how)
		}
		if len(l.Merged) > 0 {
			r.note("the merged files of %s (%d) were reviewed before that merge, and not after it", l.Repo, len(l.Merged))
		}
	}
}

// stillLanded compares a promoted contract with its branches, and with its artifacts.
func (r *report) stillLanded(ctx context.Context, c *campaign.Campaign, s *campaign.State) {
	r.claim(landedCommits(ctx, c, s), "the promoted commits exist")
	losses, err := landed.Losses(ctx, site.Of(c), map[string]*campaign.Promotion{s.ID: s.Promotion})
	r.Take(err)
	for _, loss := range losses[s.ID] {
		if loss.Removed {
			r.claim(schema.Refuse(loss.Reason), "the promoted work is still on its branch")
		} else {
			r.note("%s", loss.Message)
		}
	}
	// Inputs may move on after a promotion, and the candidate may be cleaned away.
	kept := *s
	kept.Inputs = nil
	kept.Identity.Artifacts = slices.DeleteFunc(slices.Clone(s.Identity.Artifacts), func(f evidence.File) bool { return f.Repo != "" })
	r.claim(c.FilesChanged(ctx, &kept, campaign.Subject{}), "the artifacts in the home repository are unchanged")
}

func landedCommits(ctx context.Context, c *campaign.Campaign, s *campaign.State) error {
	var found schema.Findings
	for _, l := range s.Promotion.Repos {
		checkout, err := checkoutOf(ctx, c, l.Repo)
		found.Take(err)
		if commit := state.LandedCommit(l); err == nil && !checkout.HasCommit(ctx, commit) {
			found.Add(schema.Because(schema.SourceChanged, campaign.Command("git", "-C", checkout.Dir, "reflog", l.Branch),
				"the promoted commit %.12s is no longer in %s", commit, l.Repo))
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
	promotions := map[string]*campaign.Promotion{}
	var unproved []schema.Reason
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
		unproved = append(unproved, state.MergeFindings(s, c.Config)...)
		if s.Pinned() && len(s.WhileAccepted()) == 0 && len(s.Live()) == 0 && s.Landing == nil {
			open++
			facts := newSurvey(c, s)
			facts.readSource(ctx, s.Recorded().Integrated)
			evaluation, err := facts.evaluate()
			sources.Take(err)
			sources.Add(slices.Concat(evaluation.Against(state.SourceRecorded), evaluation.Against(state.InputsUnchanged))...)
		} else if s.Promotion != nil {
			promotions[id] = s.Promotion
		}
	}
	var r report
	r.claim(chains.Err(), "the chains of %d contracts and %d records are intact", len(ids), records)
	whole := "no contract was removed, replaced or brought in"
	setAside := site.Of(c).SetAside()
	if len(setAside) > 0 {
		whole = "apart from what was set aside, " + whole
	}
	r.claim(c.AuditIndex(firsts), "%s", whole)
	for _, note := range setAside {
		r.note("%s", note)
	}
	r.claim(cited.Err(), "every prompt, configuration, manifest and log is the one recorded")
	r.claim(sources.Err(), "the source, inputs and artifacts of %d open contracts are as recorded", open)
	for _, reason := range unproved {
		r.note("%s", reason.Message)
	}
	losses, err := landed.Losses(ctx, site.Of(c), promotions)
	r.Take(err)
	for _, id := range ids {
		for _, loss := range losses[id] {
			r.note("%s", loss.Message)
		}
	}
	return r.claims, r.Err()
}
