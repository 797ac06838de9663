package review

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/probe"
	"github.com/runagent/runagent/cmd/runagent/internal/review/policy"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/launch"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

func briefing(s subject, m material, rules []policy.Rule, dir string) roles.PullBriefing {
	pull := s.facts.Pull
	b := roles.PullBriefing{
		Dir: dir, Head: pull.Head, Base: pull.Base, Author: pull.Author.Login, Title: pull.Title, Body: pull.Body, Patch: m.diff.Patch,
		Guidance: m.policy.Guidance, Instructions: m.instructions, Comments: s.comments, Contract: s.facts.Contract, Provenance: s.provenance,
		Fork: s.fork, LineComments: s.lineComments,
	}
	for _, rule := range rules {
		b.Gates = append(b.Gates, rule.Name+": "+rule.Reason)
	}
	for _, change := range m.diff.Changes {
		for _, file := range change.Paths {
			if owners := policy.Owners(s.kind, m.codeowners, file); len(owners) > 0 {
				b.Owners = append(b.Owners, file+": "+strings.Join(owners, " "))
			}
		}
	}
	for _, r := range s.facts.Reviews {
		if r.State != forge.Commented || strings.TrimSpace(r.Body) != "" {
			b.Reviews = append(b.Reviews, roles.Note{Title: fmt.Sprintf("%s by %s (%s)", r.State, r.Author.Login, age(r.Commit, pull.Head)), Text: r.Body})
		}
	}
	for _, r := range s.facts.Reactions {
		b.Comments = append(b.Comments, roles.Note{Title: "reaction by " + r.Author.Login, Text: r.Content})
	}
	return b
}

// judge launches the role, and adds its verdict to the rules' outcome.
func (a *assessor) judge(ctx context.Context, id string, b roles.PullBriefing, o Outcome) Outcome {
	c, err := a.Campaign.Reopen() // A server outlives edits to its role.
	if err != nil {
		return a.failed(ctx, o, err)
	}
	for _, word := range c.Config.Roles[c.Config.Judge()].Command {
		// The judge starts among the change's files, where `sh judge.sh` would run the author's.
		if info, err := os.Stat(filepath.Join(b.Dir, word)); err == nil && !info.IsDir() && filepath.IsLocal(word) {
			return a.failed(ctx, o, fmt.Errorf("%q in the judge's command is also a file of the change under review: give an absolute path", word))
		}
	}
	if a.By.Automatic {
		pull := strings.TrimSuffix(id, path.Ext(id)) + "."
		done, turnedAway, err := probe.Admit(ctx, c, c.Config.Judge(), func(run *campaign.Run) bool { return strings.HasPrefix(run.Review, pull) })
		if err != nil {
			return a.failed(ctx, o, err)
		} else if turnedAway != nil {
			a.onJudge(id, outage(turnedAway, nil))
			return o.with(policy.Rule{Name: "judge", Waits: true, Reason: providersTrouble(turnedAway)}, Wait)
		}
		defer done()
	}
	// Only a person's own command may judge unsealed, and only where the configuration says so.
	sealed := a.By.Automatic || cmp.Or(c.Config.Roles[c.Config.Judge()].Sandbox, c.Config.Sandbox) == ""
	run, err := launch.Run(ctx, c, launch.Request{
		By: a.By, Role: c.Config.Judge(), Review: &launch.Review{ID: id, Briefing: b, Sealed: sealed}, Serve: a.Serve(c), OnEvent: a.OnEvent,
	})
	if ctx.Err() == nil && (run == nil || !run.Interrupted) {
		a.onJudge(id, outage(run, err))
	}
	if run == nil {
		return a.failed(ctx, o, err)
	}
	o.Run = run.ID
	s, err := c.State("")
	if err != nil {
		return a.failed(ctx, o, err)
	}
	result, reason := ruling(run, slices.DeleteFunc(s.Verdicts, func(v campaign.Verdict) bool { return v.By.Run != run.ID }))
	if result == Error {
		o = a.failed(ctx, o, fmt.Errorf("the judge did not complete: %s", reason))
		o.Interrupted = o.Interrupted || run.Interrupted // Its machine may have been shut down.
		reason = o.Reason
	}
	return o.with(policy.Rule{Name: "judge", Passed: result == Approved, Waits: result == Wait, Reason: a.scrub(reason)}, result)
}

// ruling reads a run's verdicts. An objection counts even from a run that failed, and a later
// approval does not take it back.
func ruling(run *campaign.Run, verdicts []campaign.Verdict) (Result, string) {
	for _, v := range slices.Backward(verdicts) {
		switch v.Verdict {
		case campaign.Reject:
			return Refused, v.Reason
		case campaign.Escalate:
			return Escalated, v.Reason
		}
	}
	switch {
	case run.Outcome == campaign.Complete && len(verdicts) > 0:
		return Approved, verdicts[len(verdicts)-1].Reason
	case run.Outcome == campaign.Complete:
		return Escalated, "the judge gave no verdict that could be read, so a person must review this"
	case providersTrouble(run) != "":
		return Wait, providersTrouble(run)
	case brokeDown(run):
		return Error, run.Reasons[0].Message
	}
	return Escalated, "the judge's answer does not count, so a person must review this: " + run.Reasons[0].Message
}

// providersTrouble words what a review waits out, or returns "". The words are posted, so they have none of the provider's.
func providersTrouble(run *campaign.Run) string {
	switch {
	case run.Exhausted:
		return "the judge's credit, quota or spend cap is used up, until a person tops its account up"
	case run.Unavailable:
		return "the judge's provider is unavailable"
	case run.RateLimited:
		return "the judge's provider has a rate limit"
	}
	return ""
}

// brokeDown reports whether a run that is not complete ended for a cause that another try may not meet.
func brokeDown(run *campaign.Run) bool {
	cutOff := func(r schema.Reason) bool { return r.Code == schema.Timeout || r.Code == schema.Abandoned }
	return run.Outcome == campaign.Failed || run.Interrupted || slices.ContainsFunc(run.Reasons, cutOff)
}

// outage returns why the judge could not be asked, or could not answer. err is that of its launch.
func outage(run *campaign.Run, err error) error {
	switch {
	case run == nil:
		return err
	case run.Outcome != campaign.Complete && (providersTrouble(run) != "" || brokeDown(run)):
		return schema.Refuse(run.Reasons...)
	}
	return nil
}
