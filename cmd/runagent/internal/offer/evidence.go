package offer

import (
	"context"
	"errors"
	"fmt"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/internal/core/attest"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/statement"
	"github.com/runagent/runagent/internal/git"
)

// PushEvidence joins and pushes the evidence branch of each repository in which a merged offer has been
// attested since the last push. With none, it asks nothing of the forge.
func PushEvidence(ctx context.Context, c *campaign.Campaign) error {
	due := attest.Unpushed(site.Of(c))
	if len(due) == 0 || !c.Config.Attest {
		return nil
	}
	failures := map[string]error{}
	var all error
	for _, s := range due {
		var failure error
		for _, l := range s.Promotion.Repos {
			if _, tried := failures[l.Repo]; !tried && l.From != l.To {
				_, failures[l.Repo] = ShareEvidence(ctx, c, l.Repo)
				all = errors.Join(all, failures[l.Repo])
			}
			failure = errors.Join(failure, failures[l.Repo])
		}
		if failure == nil {
			all = errors.Join(all, attest.Pushed(site.Of(c), s.ID))
		}
	}
	return all
}

// ShareEvidence joins one repository's evidence branch with the forge's, and pushes it as the builder or,
// where that token is not at hand, as the approver. It reports whether the forge lacked anything.
func ShareEvidence(ctx context.Context, c *campaign.Campaign, repo string) (pushed bool, err error) {
	a, err := account.Builder(c)
	if approver, other := account.Gate(c); err != nil && other == nil {
		a = approver
	} else if err != nil {
		return false, err
	}
	at, err := placeOf(ctx, c, a, repo)
	if err != nil {
		return false, a.Failed(err)
	}
	if pushed, err = attest.Share(ctx, site.Of(c), repo, git.Peer{Remote: at.remote}); err != nil {
		return false, a.Failed(fmt.Errorf("the branch %s of %s is not up to date, and `runagent attest --push` tries again: %w", statement.Branch, at.name, err))
	}
	return pushed, nil
}
