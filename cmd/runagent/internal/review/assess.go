package review

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/runagent/runagent/cmd/runagent/internal/review/policy"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// assessor runs the rules and then the judge, for pull requests and local branches alike.
type assessor struct {
	Options
	journal journal
	scrub   func(string) string
}

// revision is a commit, a ref that leads to it, or both.
type revision struct{ commit, ref string }

// subject is a change to assess, and how to learn more about it.
type subject struct {
	id   string
	kind string
	// mirror names the copy of the repository, which is fetched from remote.
	mirror                 string
	remote                 git.Remote
	head, base, trusted    revision
	facts                  policy.Facts
	comments, lineComments []roles.Note
	// fork says where the head is, unless that is the repository itself.
	fork       string
	provenance []string
	// mergeable is asked only if the base has changed some of the same paths.
	mergeable func(ctx context.Context, base string) (forge.Mergeable, error)
	// confirm fails if a judge would no longer be of use.
	confirm func(context.Context) error
}

// assess never approves what a rule did not pass, since the judge is asked only after all have.
func (a *assessor) assess(ctx context.Context, s subject) Outcome {
	m, err := a.gather(ctx, s)
	if err == nil && m.diff.Overlaps {
		s.facts.Pull.Mergeable, err = s.mergeable(ctx, m.base)
	}
	if err != nil {
		return a.failed(ctx, because(Error, ""), err)
	}
	s.facts.Diff, s.facts.Instructing, s.facts.Now = m.diff, m.instructing, time.Now()
	o := Outcome{Policy: m.policyCommit, MergeBase: m.diff.MergeBase, Rules: m.policy.Rules(s.facts), tips: tips{m.base, m.policyCommit}}
	if m.malformed != nil {
		return o.with(a.malformed(ctx, m), Error)
	}
	if i := slices.IndexFunc(o.Rules, func(g policy.Rule) bool { return !g.Passed && !g.Waits }); i >= 0 {
		return o.with(o.Rules[i], Refused)
	} else if i := slices.IndexFunc(o.Rules, func(g policy.Rule) bool { return !g.Passed }); i >= 0 {
		return o.with(o.Rules[i], Wait)
	}
	dir, err := a.export(ctx, s)
	if dir != "" {
		defer func() { _ = disk.RemoveAll(dir) }()
	}
	if err == nil {
		err = s.confirm(ctx)
	}
	if err != nil {
		return a.failed(ctx, o, err)
	}
	return a.judge(ctx, s.id, briefing(s, m, o.Rules, dir), o)
}

// policyRule is the name under which a malformed policy decides.
const policyRule = "policy"

func (a *assessor) malformed(ctx context.Context, m material) policy.Rule {
	reason := "the policy on the default branch is malformed, so nothing is approved until it is mended: "
	return policy.Rule{Name: policyRule, Reason: reason + a.failed(ctx, Outcome{}, m.malformed).Reason, Paths: schema.Reasons(m.malformed)[0].Paths}
}

// failed takes any error for an interruption once ctx has ended.
func (a *assessor) failed(ctx context.Context, o Outcome, err error) Outcome {
	if ctx.Err() != nil {
		err = fmt.Errorf("the review was interrupted: %w", context.Canceled)
	}
	return o.failed(err, a.scrub)
}
