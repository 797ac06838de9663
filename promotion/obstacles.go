package promotion

import (
	"context"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/schema"
)

// overlap refuses to land over the user's own uncommitted or ignored files.
func (p *promoter) overlap(ctx context.Context, l campaign.Landing) error {
	checkout, err := checkoutOf(ctx, p.c, l.Repo)
	if err != nil {
		return err
	}
	holder, ok, err := checkout.CheckedOut(ctx, l.Branch)
	if err != nil || !ok {
		return err
	}
	var inTheWay []string
	if l.From != l.To {
		inTheWay, err = holder.Obstacles(ctx, l.From, l.To)
	} else {
		inTheWay, err = holder.Overlap(ctx, evidence.Strings(p.snap.ChangedPaths(l.Repo)))
	}
	if err != nil || len(inTheWay) == 0 {
		return err
	}
	var files []evidence.Path
	for _, path := range inTheWay {
		files = append(files, evidence.Path(path).In(l.Repo))
	}
	stash := campaign.Command(append([]string{"git", "-C", holder.Dir, "--literal-pathspecs", "stash", "push", "--all", "--"}, inTheWay...)...)
	return schema.Refuse(campaign.About(schema.Because(schema.Conflict, stash,
		"your own uncommitted or ignored files in %s are in the way: move or stash them, and promote or drive again; `git stash pop` brings them back", holder.Dir), files))
}
