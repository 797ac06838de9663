package promotion

import (
	"context"
	"fmt"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

const verifyHelp = "runagent verify-evidence --help"

// BundleRequest names a bundle, and what to check it against.
type BundleRequest struct {
	// File is the bundle, and Key the file with the signer's public key.
	File, Key string
	// Sources holds checkouts by repository. One that is left out is not checked.
	Sources map[string]string
	// Progress, if set, hears how far the hashing of an input or artifact has come.
	Progress func(path string, done, total int64)
	// OnProof, if set, is told which checks passed and which verdicts count.
	OnProof func(Proof)
}

// BundleSummary is what a sound bundle says of its contract.
type BundleSummary struct {
	Contract       campaign.Contract `json:"contract"`
	ContractDigest string            `json:"contract_digest"`
	State          campaign.Stage    `json:"state"`
	// Signer is the key's fingerprint.
	Signer string `json:"signer"`
	// Binding is that of the tree that landed, or else of the source last recorded.
	Binding string `json:"binding,omitempty"`
	// Passed says that every command criterion passed on it, and Approved that an independent
	// approval stands for it or, after a promotion, for the candidate. If the files had changed
	// since they were recorded, each must hold for the changed files too. Neither holds for
	// work whose merge is not proved, and Passed not if a check failed on the merged commit.
	Passed   bool `json:"passed"`
	Approved bool `json:"approved"`
	// SourceChecked says that every repository was given, and had those bytes.
	SourceChecked bool                `json:"source_checked"`
	Runs          []*campaign.Run     `json:"runs,omitempty"`
	Evidence      []campaign.Evidence `json:"evidence,omitempty"`
	Verdicts      []campaign.Verdict  `json:"verdicts,omitempty"`
	Promotion     *campaign.Promotion `json:"promotion,omitempty"`
	// BaselineResults are what the criteria gave on the baseline. None is about the work.
	BaselineResults []campaign.BaselineResult `json:"baseline_results,omitempty"`
	// Merges are those of the contract's pull requests.
	Merges []campaign.PullMerge `json:"merges,omitempty"`
}

// VerifyBundle checks a bundle's signature, recomputes its contents and compares the given
// checkouts with them. It needs no campaign and writes nothing. A promoted contract must have
// passing evidence and an independent approval; for any other, their lack is only noted.
// The summary is nil unless the bundle is signed and its contents agree.
func VerifyBundle(ctx context.Context, req BundleRequest) (*BundleSummary, []Claim, error) {
	b, err := campaign.OpenBundle(ctx, req.File, req.Key)
	if err != nil {
		return nil, nil, err
	}
	s := b.State
	var r report
	r.claim(nil, "the bundle is signed with the key %s", b.Signer)
	r.claim(nil, "the chain of %d records is intact", s.Records)
	r.claim(b.Audit(), "the contract %s (%.12s) and every prompt, configuration, manifest and check log in the bundle are the ones recorded", s.ID, s.Digest)
	if r.Err() != nil {
		return nil, r.claims, r.Err()
	}
	if len(b.LargeLogs) > 0 {
		r.note("the bundle has only the hash of these large check logs: %s", strings.Join(b.LargeLogs, ", "))
	}
	summary := &BundleSummary{
		Contract: s.Contract, ContractDigest: s.Digest, State: s.Stage(), Signer: b.Signer, Binding: b.Subject().Binding,
		Runs: s.Runs, Evidence: s.Evidence, Verdicts: s.Verdicts, Promotion: s.Promotion, Merges: state.Merges(s),
		BaselineResults: s.BaselineResults,
	}
	evaluation := state.Evaluate(state.Facts{State: s})
	summary.Passed = summary.Binding != "" && evaluation.Conditions[state.ChecksPassed].Met
	summary.Approved = summary.Binding != "" && evaluation.Conditions[state.IsApproved].Met
	what := "the source last recorded"
	if b.Unrecorded != "" && s.Promotion == nil {
		what = "the source as it was exported"
		r.note("the files had changed since they were last recorded (%.12s), and the bundle has only their binding (%.12s)", summary.Binding, b.Unrecorded)
		found := &state.Snapshot{Subject: state.Subject{Binding: b.Unrecorded, Integrated: evaluation.Subject.Integrated}}
		evaluation = state.Evaluate(state.Facts{State: s, Disk: found})
		summary.Passed = summary.Passed && evaluation.Conditions[state.ChecksPassed].Met
		summary.Approved = summary.Approved && evaluation.Conditions[state.IsApproved].Met
	}
	r.history(s)
	for _, finding := range r.pullMerges(s, campaign.Config{}) {
		r.note("%s", finding.Message)
		summary.Passed = false
		summary.Approved = summary.Approved && state.FailsWork(finding.Code)
	}
	r.proof(s, evaluation, req.OnProof)
	if s.Promotion != nil {
		r.promoted(s, evaluation)
	} else {
		r.unpromoted(s, evaluation, what)
	}
	summary.SourceChecked = r.sources(ctx, b, req)
	return summary, r.claims, r.Err()
}

// history says who ran what, under which prompt and configuration, on which bytes.
func (r *report) history(s *campaign.State) {
	for _, run := range s.Runs {
		agent, bytes := "runner "+run.Runner, fmt.Sprintf("%.12s", run.From.Binding)
		if run.ObservedModel != nil {
			agent += fmt.Sprintf(", model %.100q", *run.ObservedModel)
		}
		if run.Changed {
			bytes += fmt.Sprintf(" and left %.12s", run.Binding)
		}
		r.fact(run.Outcome == campaign.Complete, "run %s (%s): %s launched %s (%s, sandbox %s) under prompt %.12s and configuration %.12s, on binding %s",
			run.ID, run.Outcome, run.By, run.Role, agent, run.Sandbox, run.PromptDigest, run.ConfigDigest, bytes)
	}
	for _, direction := range state.Directions(s) {
		r.fact(direction.HeardIn != "", "direction %.12s: %s told the worker %.200q", direction.Digest, direction.By, direction.Text)
	}
	for _, e := range s.Evidence {
		result := "passed"
		if !e.Passed {
			result = "did not pass"
		}
		what := "criterion"
		if e.Hook {
			what = "hook"
		}
		r.fact(e.Passed, "check %s: %s ran %s %s (sandbox %s), which %s on binding %.12s", e.Log, e.By, what, e.Criterion, e.Sandbox, result, e.Source.Binding)
	}
	for _, before := range s.BaselineResults { // Notes, since an "ok" could be taken for the work's.
		r.note("baseline %s: criterion %s %s, which is no evidence about the work", before.Log, before.Criterion, state.BaselineOutcome(before))
	}
}

// fact states what the records say. Bad news is a note, so that it never stands beside "ok".
func (r *report) fact(good bool, format string, args ...any) {
	if good {
		r.claim(nil, format, args...)
	} else {
		r.note(format, args...)
	}
}

func (r *report) promoted(s *campaign.State, evaluation *state.Evaluation) {
	p := s.Promotion
	unchecked, unapproved := evaluation.Against(state.ChecksPassed), evaluation.Against(state.IsApproved)
	r.criteria(s, withoutCampaign(unchecked), landedTree(p), p.Landed.Binding)
	r.claim(withoutCampaign(unapproved), "an independent approval stands for the bytes that were reviewed (%.12s)", p.Reviewed.Binding)
	if required := state.RequiredApprovals(evaluation); len(required) > 0 && unapproved == nil {
		r.claim(nil, "each approval that was required stands: by %s", strings.Join(required, ", and by "))
	}
	if p.Reviewed.Binding != p.Landed.Binding {
		r.note("%s is the reviewed work committed over the target's tip; that whole tree was not reviewed", landedTree(p))
	}
	r.merges(p)
	if p.Integrated {
		r.claim(nil, "%s was promoted by %s as merged by hand", s.ID, p.By)
		r.note("what landed is the canonical checkouts as they stood, with any uncommitted files, which a clone may lack")
	} else {
		var commits []string
		for _, l := range p.Repos {
			commits = append(commits, fmt.Sprintf("%s %s at %.12s", l.Repo, l.Branch, state.LandedCommit(l)))
		}
		r.claim(nil, "%s was promoted by %s: %s", s.ID, p.By, strings.Join(commits, ", "))
	}
}

func (r *report) unpromoted(s *campaign.State, evaluation *state.Evaluation, what string) {
	r.note("%s is %s, and not promoted: the bundle does not show that this work passed the gate", s.ID, s.Stage())
	binding := evaluation.Checked
	if binding == "" {
		return
	}
	unchecked, unapproved := evaluation.Against(state.ChecksPassed), evaluation.Against(state.IsApproved)
	if unchecked == nil {
		r.criteria(s, nil, what, binding)
	}
	if unapproved == nil {
		r.claim(nil, "an independent approval stands for %s (%.12s)", what, binding)
	}
	for _, lack := range append(unchecked, unapproved...) {
		r.note("on %s (%.12s): %.300s", what, binding, strings.Join(strings.Fields(lack.Message), " "))
	}
}

func (r *report) criteria(s *campaign.State, err error, what, binding string) {
	if n := len(s.Contract.Commands()); n > 0 {
		r.claim(err, "every command criterion (%d) passed on %s (%.12s)", n, what, binding)
	} else {
		r.note("no criterion has a command, so nothing was run on %s (%.12s)", what, binding)
	}
}

// withoutCampaign refuses with the reasons, less their advice, which only the signer could follow.
func withoutCampaign(reasons []schema.Reason) error {
	for i := range reasons {
		reasons[i] = remedy.Run(verifyHelp).For(reasons[i])
	}
	return schema.Refuse(reasons...)
}
