package campaign

import (
	"context"
	"slices"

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
	return nil, gone, nil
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
				"%s depends on %s, which was cancelled: amend its depends_on", s.ID, id))
		case promotion == nil:
			found.Add(schema.Because(schema.DependencyPending, Command("runagent", "status", id), "%s depends on %s, which is not promoted yet", s.ID, id))
		case promotion.Integrated:
			for _, l := range promotion.Repos {
				found.Take(c.uncommitted(ctx, id, l))
			}
		}
	}
	return found.Err()
}

// uncommitted refuses until some commit on the branch holds what an integrated promotion approved.
func (c *Campaign) uncommitted(ctx context.Context, id string, l Landing) error {
	checkout, err := c.Checkout(ctx, l.Repo)
	if err != nil {
		return err
	}
	tip, err := checkout.Tip(ctx, l.Branch)
	if err != nil {
		return err
	}
	if on, err := checkout.IsAncestor(ctx, l.To, tip); err != nil {
		return err
	} else if !on {
		return schema.Refuse(schema.Because(schema.DependencyPending, Command("git", "-C", checkout.Dir, "log", "--oneline", l.Branch+".."+l.To),
			"%s was promoted on commit %.12s of %s, which is not on %s yet: merge it", id, l.To, l.Repo, l.Branch))
	}
	if len(l.Uncommitted) == 0 {
		return nil
	}
	commits, err := checkout.Commits(ctx, l.To, tip)
	if err != nil {
		return err
	}
	paths := evidence.Strings(l.Uncommitted)
	for _, commit := range commits {
		differing, err := checkout.ChangedPaths(ctx, commit, l.Tree)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(differing, func(p string) bool { return slices.Contains(paths, p) }) {
			return nil
		}
	}
	var files []evidence.Path
	for _, path := range l.Uncommitted {
		files = append(files, path.In(l.Repo))
	}
	next := Command(append([]string{"git", "-C", checkout.Dir, "add", "-A", "--"}, paths...)...) +
		" && " + Command("git", "-C", checkout.Dir, "commit", "-m", id)
	return schema.Refuse(About(schema.Because(schema.DependencyPending, next,
		"%s was promoted as integrated, and these bytes are not committed on %s yet", id, l.Branch), files))
}
