package rebase

import (
	"context"
	"fmt"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// stack is the work as a commit, with the commit of the target branch that it stands on, and the
// conflicts that the merges so far have left in it.
type stack struct {
	repo       git.Repo
	base, work string
	conflicts  []string
}

// merge brings into the work what changed between two commits.
func (k *stack) merge(ctx context.Context, from, to string) error {
	if from == to {
		return nil
	}
	tree, conflicts, err := k.repo.Merge(ctx, from, k.work, to)
	if err == nil {
		k.conflicts = slices.Concat(k.conflicts, conflicts)
		k.work, err = k.repo.CommitTree(ctx, tree, "Work with "+to, k.base)
	}
	return err
}

// takeUp plans the rebase of work whose pull request has a head that someone else pushed. It fills in
// merge, which has the work and the target's tip. drive keeps the work where that head left the target,
// so that the very commit can be proved, unless it could not be merged from there.
func (j *job) takeUp(ctx context.Context, s *state.State, name string, pushed state.Published, merge *state.Merge) (conflicts []string, err error) {
	checkout, err := j.site.Checkout(ctx, name)
	if err != nil {
		return nil, err
	}
	if pushed.Base == "" {
		return nil, schema.Refuse(schema.Because(schema.BaselineMoved, "runagent review sync",
			"the commit %.12s that someone pushed for %s has not been fetched, or shares no history with %s", pushed.Head, name, merge.Branch))
	}
	if err := j.requireInScope(ctx, s, checkout.Repo, name, pushed); err != nil {
		return nil, err
	}
	work, err := j.withPushed(ctx, s, stack{repo: checkout.Repo, base: s.Baselines[name].Commit, work: merge.Work}, name, pushed)
	if err != nil {
		return nil, fmt.Errorf("merge %.12s into the work in %s: %w", pushed.Head, name, err)
	}
	onTip := work
	if err := onTip.merge(ctx, work.base, merge.Tip); err != nil {
		return nil, fmt.Errorf("merge the work in %s onto %s: %w", name, merge.Branch, err)
	}
	onTip.base = merge.Tip
	onBranch, err := checkout.IsAncestor(ctx, work.base, merge.Tip)
	if err != nil {
		return nil, err
	}
	if !j.by.Automatic || !onBranch || len(onTip.conflicts) > len(work.conflicts) {
		work = onTip
	}
	merge.Tip = work.base
	merge.Pushed = pushed.Head
	merge.PushedOn = pushed.Base
	included, _ := state.Included(s, name)
	if merge.PushedBy, err = checkout.Authors(ctx, pushed.Head, pushed.Base, included.Head); err != nil {
		return nil, err
	}
	merge.Tree, err = checkout.TreeOf(ctx, work.work)
	return work.conflicts, err
}

// withPushed adds to the work what the pushed head changes of the last one that the work includes.
func (j *job) withPushed(ctx context.Context, s *state.State, work stack, name string, pushed state.Published) (stack, error) {
	included, _ := state.Included(s, name)
	offered, _ := s.Offer.Part(name)
	if included.Head == offered.Head && j.work.Binding == s.Offer.Promotion.Reviewed.Binding && s.Offered() {
		return stack{repo: work.repo, base: pushed.Base, work: pushed.Head}, nil // Nothing was done here since.
	}
	newer, err := work.repo.IsAncestor(ctx, included.Base, work.base)
	if err != nil {
		return work, err
	}
	if !newer || pushed.Base != included.Base {
		// The head brings changes of the target with it, so the work first goes to where those begin.
		if err := work.merge(ctx, work.base, included.Base); err != nil {
			return work, err
		}
		work.base = pushed.Base
	}
	err = work.merge(ctx, included.Head, pushed.Head)
	return work, err
}

// requireInScope leaves to a person a commit that the contract does not cover. A worker would be told to undo it.
func (j *job) requireInScope(ctx context.Context, s *state.State, repo git.Repo, name string, pushed state.Published) error {
	paths, err := repo.ChangedPaths(ctx, pushed.Base, pushed.Head)
	if err != nil {
		return err
	}
	var outside, barred []evidence.Path
	protected := map[state.Protection][]evidence.Path{}
	everything := state.Contract{Write: map[string][]string{name: {"**"}}}
	amend := []string{"runagent", "contract", "amend", s.ID}
	for _, path := range evidence.Paths(paths) {
		file := path.In(name)
		switch protection := state.ProtectionOf(*j.site.Config, s, file); {
		case evidence.Match(j.site.Config.Exclude[name], path) || !state.InScope(*j.site.Config, everything, file):
			barred = append(barred, file)
		case protection == state.ProtectedByCampaign || protection == state.ProtectedByContract:
			protected[protection] = append(protected[protection], file)
		case protection == state.ProtectedAsInput || !state.InScope(*j.site.Config, s.Contract, file):
			outside = append(outside, file)
		}
	}
	pull, _ := s.Offer.Part(name)
	if len(barred) > 0 { // The next offer would delete them.
		return schema.Refuse(remedy.About(schema.Because(schema.ScopeViolation, remedy.Command("runagent", "rebase", s.ID),
			"someone pushed %.12s to %s, which changes files that no contract can land, as `exclude` lists them or they are "+
				"the campaign's own: take the change off that branch first", pushed.Head, pull.Name), barred))
	}
	for _, protection := range []state.Protection{state.ProtectedByCampaign, state.ProtectedByContract} {
		if files := protected[protection]; len(files) > 0 {
			return schema.Refuse(remedy.About(schema.Because(schema.ScopeViolation, remedy.Command("runagent", "rebase", s.ID),
				"someone pushed %.12s to %s: take its change to these files off that branch first, as they %s",
				pushed.Head, pull.Name, protection.Explain()), files))
		}
	}
	if len(outside) == 0 {
		return nil
	}
	for _, file := range remedy.Brief(outside) {
		amend = append(amend, "--add-write", string(file))
	}
	return schema.Refuse(remedy.About(schema.Because(schema.ScopeViolation, remedy.Command(amend...),
		"someone pushed %.12s to %s, which changes files outside the contract's scope: add them to it, or take the change off that branch. "+
			"An input is protected until the scope names its exact path",
		pushed.Head, pull.Name), outside))
}
