package audit

import (
	"context"
	"fmt"
	"slices"

	"github.com/runagent/runagent/internal/git"
)

// A merge's first parent need not be where the branch stood. One whose first parent is an old commit, and whose
// second is the branch, takes the branch back with no forced push, and looks like a step that was proved.

// checkMerges takes the proof from each merge of a chain that drops a landing which it merges.
func (a *auditor) checkMerges(ctx context.Context, chain []git.Link, commits []*Commit) error {
	onChain := map[string]bool{}
	for _, link := range chain {
		onChain[link.Parent] = true
	}
	for i, link := range chain {
		c := commits[i]
		if len(link.Merged) == 0 || c.Proof == None {
			continue
		}
		p := c.proofs[0]
		if p.after.Commit == link.Commit || slices.Equal(link.Merged, []string{p.after.Commit}) && onChain[p.before.Commit] {
			continue // Its statement is about the merge itself, or about all that it merges.
		}
		dropped, err := a.droppedLandings(ctx, link)
		if err != nil {
			return fmt.Errorf("read what %.12s merges: %w", link.Commit, err)
		} else if len(dropped) > 0 {
			c.disprove("it merges landings, but does not keep what they made of these files", dropped)
		}
	}
	return nil
}

// droppedLandings returns the files that a merge does not have as the last landing that it brings in left them.
func (a *auditor) droppedLandings(ctx context.Context, merge git.Link) (dropped []string, err error) {
	brought, err := a.Repo.BroughtIn(ctx, merge)
	if err != nil {
		return nil, err
	}
	lastChangedBy := map[string]string{}
	var comparisons []git.Link
	for _, commit := range brought {
		p, known := a.shelf.byCommit[commit], len(lastChangedBy)
		if p == nil {
			continue
		}
		for _, change := range p.changes {
			if lastChangedBy[change.Path] == "" {
				lastChangedBy[change.Path] = commit
			}
		}
		if len(lastChangedBy) > known {
			comparisons = append(comparisons, git.Link{Commit: commit, Parent: merge.Commit})
		}
	}
	err = a.Repo.EachChange(ctx, comparisons, func(i int, differences []git.FileChange) {
		for _, difference := range differences {
			if lastChangedBy[difference.Path] == comparisons[i].Commit {
				dropped = append(dropped, difference.Path)
			}
		}
	})
	slices.Sort(dropped)
	return dropped, err
}

// checkStart handles a range whose start comes in through a merge, and not along first parents. That merge
// keeps its proof only if statements also lead to it from the start, in each file that the start's side changed.
func (a *auditor) checkStart(ctx context.Context, start string, chain []git.Link, commits []*Commit) error {
	if start == "" || len(chain) == 0 || chain[len(chain)-1].Parent == start {
		return nil
	}
	for i, link := range slices.Backward(chain) {
		if len(link.Merged) == 0 {
			continue
		}
		if brought, err := a.Repo.BroughtIn(ctx, link); err != nil {
			return fmt.Errorf("read what %.12s merges: %w", link.Commit, err)
		} else if !slices.Contains(brought, start) {
			continue
		} else if c := commits[i]; c.Proof == None || c.proofs[0].after.Commit == link.Commit {
			return nil
		}
		changed, err := a.changedSince(ctx, start, link.Parent)
		if err != nil {
			return fmt.Errorf("read the commits before the range: %w", err)
		}
		link.Parent = start
		fromStart, err := a.match(ctx, []git.Link{link}, changed)
		if err != nil {
			return err
		}
		if step := fromStart[0]; step.Reason == mayBeUsed {
			commits[i].disprove(mayBeUsed, nil)
		} else if len(step.Paths) > 0 {
			commits[i].disprove(fmt.Sprintf("it merges %.12s, where the range starts, and no statement leads from there to these files", start), nil)
			commits[i].Paths, commits[i].MorePaths = step.Paths, step.MorePaths
		}
		return nil
	}
	return nil
}

// changedSince returns each path that a commit or its first parents change, back to those that except can reach.
func (a *auditor) changedSince(ctx context.Context, commit, except string) (map[string]bool, error) {
	links, err := a.Repo.Chain(ctx, commit, except, 0)
	if err != nil {
		return nil, err
	}
	changed := map[string]bool{}
	return changed, a.Repo.EachChange(ctx, links, func(_ int, changes []git.FileChange) {
		for _, change := range changes {
			changed[change.Path] = true
		}
	})
}

func (c *Commit) disprove(reason string, paths []string) {
	*c = Commit{Commit: c.Commit, Proof: None, Reason: reason}
	c.setPaths(paths)
}
