package campaign

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/schema"
)

// ending reads how a contract ended from its last record alone: nothing follows a promotion or
// a cancellation.
func (c *Campaign) ending(id string) (promotion *Promotion, gone bool, err error) {
	last, ok, err := c.store.Last(stream(id))
	if err != nil || !ok {
		return nil, !ok, c.corrupt(err)
	}
	data, err := decode(last)
	if p, ok := data.(*promoted); ok && err == nil {
		return (*Promotion)(p), false, nil
	}
	_, gone = data.(*cancelled)
	return nil, gone || last.Type == "closed", nil
}

// unclosed reads the open contracts whose id has a prefix, and keeps those that are wanted.
// It goes on past one that is damaged.
func (c *Campaign) unclosed(prefix string, wanted func(*State) bool) (states []*State, err error) {
	var found schema.Findings
	ids, err := c.Contracts()
	found.Take(err)
	for _, id := range ids {
		if !strings.HasPrefix(id, prefix) {
			continue
		} else if promotion, gone, _ := c.ending(id); promotion != nil || gone {
			continue
		}
		s, err := c.State(id)
		if found.Take(err); err == nil && wanted(s) {
			states = append(states, s)
		}
	}
	return states, found.Err()
}

// DependenciesPending refuses until every dependency is promoted and its bytes are committed.
func (c *Campaign) DependenciesPending(ctx context.Context, s *State) error {
	var found schema.Findings
	for _, id := range s.Contract.DependsOn {
		promotion, gone, err := c.ending(id)
		switch {
		case err != nil:
			found.Take(err)
		case gone:
			found.Add(schema.Because(schema.DependencyPending, "runagent contract amend --help",
				"%s depends on %s, which was cancelled or closed: amend its depends_on", s.ID, id))
		case promotion == nil:
			found.Add(schema.Because(schema.DependencyPending, Command("runagent", "status", id), "%s depends on %s, which is not promoted yet", s.ID, id))
		case promotion.Integrated || promotion.ByPull:
			for _, l := range promotion.Repos {
				found.Take(c.uncommitted(ctx, id, l, promotion.ByPull))
			}
		}
	}
	return found.Err()
}

// uncommitted refuses until some commit on the branch holds what an integrated promotion, or one by pull request, approved.
func (c *Campaign) uncommitted(ctx context.Context, id string, l Landing, byPull bool) error {
	checkout, err := c.checkout(ctx, l.Repo)
	if err != nil {
		return err
	}
	tip, err := checkout.Tip(ctx, l.Branch)
	if err != nil {
		return err
	}
	// The commit that was promoted on may since have been amended, squashed or rebased.
	shared, err := checkout.MergeBase(ctx, l.To, tip)
	if err != nil {
		return err
	}
	if shared != "" {
		if done, err := checkout.held(ctx, shared, tip, cmp.Or(l.Tree, l.To)); done || err != nil {
			return err
		}
	}
	if byPull {
		next := pullCommand(checkout.Dir, l.Branch)
		return schema.Refuse(schema.Because(schema.DependencyPending, next, "%s was merged on the forge, and %s of %s does not have it yet: pull it", id, l.Branch, l.Repo))
	} else if shared != l.To {
		next := Command("git", "-C", checkout.Dir, "switch", l.Branch) + " && " + Command("git", "-C", checkout.Dir, "merge", "--no-edit", l.To)
		return schema.Refuse(schema.Because(schema.DependencyPending, next,
			"%s was promoted on commit %.12s of %s, which is not on %s yet: merge it", id, l.To, l.Repo, l.Branch))
	}
	var files []evidence.Path
	for _, path := range l.Uncommitted {
		files = append(files, path.In(l.Repo))
	}
	onPaths := func(words ...string) string {
		return Command(slices.Concat([]string{"git", "-C", checkout.Dir, "--literal-pathspecs"}, words, []string{"--"}, evidence.Strings(l.Uncommitted))...)
	}
	return schema.Refuse(About(schema.Because(schema.DependencyPending, onPaths("add", "-A")+" && "+onPaths("commit", "-m", id),
		"%s was promoted as integrated, and these bytes are not committed on %s yet: commit them as they were approved, or amend depends_on", id, l.Branch), files))
}

// held reports whether one commit after base, up to tip, has all that tree changes in base.
func (k checkout) held(ctx context.Context, base, tip, tree string) (bool, error) {
	paths, err := k.ChangedPaths(ctx, base, tree)
	if err != nil || len(paths) == 0 {
		return err == nil, err
	}
	commits, err := k.Commits(ctx, base, tip)
	if err != nil {
		return false, err
	}
	wanted := overlaps(paths)
	for _, commit := range commits {
		differing, err := k.ChangedPaths(ctx, commit, tree)
		if err != nil || !slices.ContainsFunc(evidence.Paths(differing), wanted) {
			return err == nil, err
		}
	}
	return false, nil
}
