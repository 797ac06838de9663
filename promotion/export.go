package promotion

import (
	"context"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/pool"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/git"
)

// workDir is an empty folder for checkouts of the result, which is the caller's alone until release.
// It needs no custody of the contract.
func workDir(c *campaign.Campaign, s *campaign.State) (dir string, release func(), err error) {
	return pool.WorkDir(site.Of(c), s)
}

// exportBeside is [export] for a result of the snapshot. If that is known to have just the snapshot's
// files, nothing is checked out, and the folder that it returns is the snapshot's.
func exportBeside(ctx context.Context, c *campaign.Campaign, snap *campaign.Snapshot,
	repo, tree, dir string) (string, evidence.Manifest, error) {
	checkout, err := checkoutOf(ctx, c, repo)
	if err != nil {
		return "", nil, err
	}
	if known := pool.Shared(site.Of(c), repo).Open(ctx, checkout, tree); known != nil {
		defer known.Close()
		m, err := known.Manifest(ctx)
		if err == nil && slices.Equal(m.Without(c.Config.Exclude[repo]), snap.Manifests[repo]) {
			return snap.Dirs[repo], m, nil
		}
		if m, err = known.CheckOut(ctx, dir); err == nil {
			return dir, m, nil
		}
	}
	m, err := exportAfresh(ctx, checkout, tree, dir)
	return dir, m, err
}

// export fills dir as a fresh checkout of a tree would, and returns what `runagent manifest` would find there.
func export(ctx context.Context, c *campaign.Campaign, repo, tree, dir string) (evidence.Manifest, error) {
	checkout, err := checkoutOf(ctx, c, repo)
	if err != nil {
		return nil, err
	}
	if known := pool.Shared(site.Of(c), repo).Open(ctx, checkout, tree); known != nil {
		defer known.Close()
		if m, err := known.CheckOut(ctx, dir); err == nil {
			return m, nil
		}
	}
	return exportAfresh(ctx, checkout, tree, dir)
}

func exportAfresh(ctx context.Context, checkout git.Repo, tree, dir string) (evidence.Manifest, error) {
	names, err := checkout.Export(ctx, tree, dir)
	if err != nil {
		return nil, err
	}
	m, err := evidence.Hash(ctx, dir, evidence.Paths(names))
	return m.Without([]string{"campaign/runtime"}), err
}
