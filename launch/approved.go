package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/roles"
)

// mostCompared bounds the files whose differences a reviewer is shown.
const mostCompared = 200

// approvedBefore tells a reviewer of the last approval, if the files or their baseline have changed since, and how.
func (l *launcher) approvedBefore(ctx context.Context) ([]roles.Note, error) {
	var approval *campaign.Verdict
	for i, verdict := range l.s.Verdicts {
		if verdict.Verdict == campaign.Approve && !verdict.Integrated {
			approval = &l.s.Verdicts[i]
		}
	}
	if l.role.Kind != roles.Reviewer || l.s.Pull != nil || approval == nil {
		return nil, nil
	}
	approved, err := l.c.Source(approval.Source)
	if err != nil {
		return nil, err
	}
	differing, err := candidate.Differences(site.Of(l.c), approval.Source, l.snap)
	if err != nil {
		return nil, err
	}
	moved, err := l.movedSince(approved)
	if err != nil || len(differing)+len(moved) == 0 {
		return nil, err
	}
	// What the target branch changed in other files is no part of the work.
	othersFile := func(file evidence.Path) bool {
		_, then := approved.Change(file)
		_, now := l.snap.Source.Change(file)
		return !then && !now
	}
	differing = slices.DeleteFunc(differing, othersFile)
	moved = slices.DeleteFunc(moved, othersFile)
	notes := []roles.Note{
		{Title: "approved by " + approval.By.String(), Text: approval.Reason},
		{Title: "the files that the approved work changed", Text: namesOrNone(approved.Changed())},
		{Title: "the files of the work that differ from the approved ones now", Text: namesOrNone(differing)},
		{Title: "the files of the work that the target branch has changed since; see that those changes are kept", Text: namesOrNone(moved)},
	}
	compared := slices.Compact(slices.Sorted(slices.Values(slices.Concat(differing, moved))))
	saved := state.SavedWork(l.s, approval.Source.Binding)
	for _, repo := range slices.Sorted(maps.Keys(saved)) {
		patches, err := l.patchesSince(ctx, repo, saved[repo].Work, compared)
		if err != nil {
			return nil, fmt.Errorf("compare %s with what was approved: %w", repo, err)
		}
		notes = append(notes, patches...)
	}
	return notes, nil
}

// movedSince lists the files in which the baseline differs from the one that a source stood on.
func (l *launcher) movedSince(source evidence.Source) (files []evidence.Path, err error) {
	for _, tree := range source.Repos {
		then, thenErr := l.c.Base(tree.Base)
		now, nowErr := l.c.Base(l.s.Baselines[tree.Name].Manifest)
		if err := errors.Join(thenErr, nowErr); err != nil {
			return nil, err
		}
		for _, change := range then.Changes(now) {
			files = append(files, change.Path.In(tree.Name))
		}
	}
	return files, nil
}

func namesOrNone(files []evidence.Path) string {
	if len(files) == 0 {
		return "(none)"
	}
	return strings.Join(listed(files), "\n")
}

// patchesSince shows, for those of the files that are in one repository, the change that was approved,
// the target's, and how the files differ from the approved ones now.
// approved is the commit in which a rebase saved it.
func (l *launcher) patchesSince(ctx context.Context, repo, approved string, files []evidence.Path) (notes []roles.Note, err error) {
	var paths []string
	for _, file := range files {
		if in, path := file.Split(); in == repo && len(paths) < mostCompared {
			paths = append(paths, string(path))
		}
	}
	if len(paths) == 0 {
		return nil, nil
	}
	c, baseline := site.Of(l.c), l.s.Baselines[repo].Commit
	checkout, err := c.Checkout(ctx, repo)
	if err != nil || !checkout.HasCommit(ctx, approved) {
		return nil, err
	}
	borrowed, remove, err := checkout.Throwaway()
	if err != nil {
		return nil, err
	}
	defer remove()
	changed, err := candidate.OutsideSubmodules(ctx, c, repo, baseline, l.snap.ChangedPaths(repo))
	if err != nil {
		return nil, err
	}
	now, err := candidate.LayIn(ctx, borrowed, l.snap, repo, baseline, changed)
	if _, unstorable := errors.AsType[*git.UnstorableError](err); unstorable { // The briefing names those files.
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for _, patch := range []struct{ title, from, to string }{
		{"the approved change to those files of " + repo + ", on its own baseline", approved + "^", approved},
		{"what the target branch has changed in them since", approved + "^", baseline},
		{"from the approved files to the present ones", approved, now},
	} {
		var text strings.Builder
		if err := borrowed.Diff(ctx, patch.from, patch.to, &text, repo, paths...); err != nil {
			return nil, err
		}
		notes = append(notes, roles.Note{Title: patch.title, Text: cmp.Or(text.String(), "(no difference)")})
	}
	return notes, nil
}
