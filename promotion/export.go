package promotion

import (
	"context"
	"slices"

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

// export fills dir as a fresh checkout of a tree would, and returns what `runagent manifest` would find there.
func export(ctx context.Context, c *campaign.Campaign, repo, tree, dir string) (evidence.Manifest, error) {
	_, m, err := exportBeside(ctx, c, nil, repo, tree, dir)
	return m, err
}

// exportBeside is [export], and returns the folder that has the files. If the tree is known to have just
// those of snap, which may be nil, nothing is checked out and that folder is the snapshot's.
func exportBeside(ctx context.Context, c *campaign.Campaign, snap *campaign.Snapshot,
	repo, tree, dir string) (string, evidence.Manifest, error) {
	checkout, err := checkoutOf(ctx, c, repo)
	if err != nil {
		return "", nil, err
	}
	if known := pool.Shared(site.Of(c), repo).Open(ctx, checkout, tree); known != nil {
		defer known.Close()
		if snap != nil {
			if m, err := known.Manifest(ctx); err == nil && slices.Equal(m.Without(c.Config.Exclude[repo]), snap.Manifests[repo]) {
				return snap.Dirs[repo], m, nil
			}
		}
		if m, err := known.CheckOut(ctx, dir); err == nil {
			return dir, m, nil
		}
	}
	names, err := checkout.Export(ctx, tree, dir)
	if err != nil {
		return "", nil, err
	}
	m, err := evidence.Hash(ctx, dir, evidence.Paths(names))
	return dir, m.Without([]string{"campaign/runtime"}), err
}
