package launch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/roles"
)

// mostCompared bounds the files whose differences a reviewer is shown.
const mostCompared = 200

// approvedBefore tells a reviewer of the last approval of other files, and what differs from those.
func (l *launcher) approvedBefore(ctx context.Context) ([]roles.Note, error) {
	var approval *campaign.Verdict
	for i, verdict := range l.s.Verdicts {
		if verdict.Verdict == campaign.Approve && !verdict.Integrated {
			approval = &l.s.Verdicts[i]
		}
	}
	if l.role.Kind != roles.Reviewer || l.s.Pull != nil || approval == nil || approval.Source.Binding == l.snap.Binding {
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
	// What the target branch changed in other files is no part of the work.
	differing = slices.DeleteFunc(differing, func(file evidence.Path) bool {
		_, then := approved.Change(file)
		_, now := l.snap.Source.Change(file)
		return !then && !now
	})
	notes := []roles.Note{
		{Title: "approved by " + approval.By.String(), Text: approval.Reason},
		{Title: "the files that the approved work changed", Text: namesOrNone(approved.Changed())},
		{Title: "the files of the work that differ from the approved ones now", Text: namesOrNone(differing)},
	}
	saved := state.SavedWork(l.s, approval.Source.Binding)
	for _, repo := range slices.Sorted(maps.Keys(saved)) {
		patches, err := l.patchesSince(ctx, repo, saved[repo].Work, differing)
		if err != nil {
			return nil, fmt.Errorf("compare %s with what was approved: %w", repo, err)
		}
		notes = append(notes, patches...)
	}
	return notes, nil
}

func namesOrNone(files []evidence.Path) string {
	if len(files) == 0 {
		return "(none)"
	}
	return strings.Join(listed(files), "\n")
}

// patchesSince shows, for those of the files that are in one repository, the change that was
// approved, and how the files differ from that now. approved is the commit in which a rebase saved it.
func (l *launcher) patchesSince(ctx context.Context, repo, approved string, files []evidence.Path) ([]roles.Note, error) {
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
	store, err := os.MkdirTemp("", "runagent-store-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = disk.RemoveAll(store) }()
	borrowed, err := checkout.Borrow(checkout.CommonDir, store)
	if err != nil {
		return nil, err
	}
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
	var then, since strings.Builder
	err = errors.Join(borrowed.Diff(ctx, approved+"^", approved, &then, repo, paths...), borrowed.Diff(ctx, approved, now, &since, repo, paths...))
	return []roles.Note{
		{Title: "the approved change to those files of " + repo + ", on its own baseline", Text: then.String()},
		{Title: "from the approved files of " + repo + " to the present ones, the target branch's changes included", Text: since.String()},
	}, err
}
