package promotion

import (
	"context"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/pool"
	"github.com/runagent/runagent/internal/core/site"
)

// workDir is an empty folder for checkouts of the result, which is the caller's alone until release.
// It needs no custody of the contract.
func workDir(c *campaign.Campaign, s *campaign.State) (dir string, release func(), err error) {
	return pool.WorkDir(site.Of(c), s)
}

// export checks a tree out afresh, and returns what `runagent manifest` would find there.
func export(ctx context.Context, c *campaign.Campaign, repo, tree, dir string) (evidence.Manifest, error) {
	checkout, err := checkoutOf(ctx, c, repo)
	if err != nil {
		return nil, err
	}
	names, err := checkout.Export(ctx, tree, dir)
	if err != nil {
		return nil, err
	}
	m, err := evidence.Hash(ctx, dir, evidence.Paths(names))
	return m.Without([]string{"campaign/runtime"}), err
}
