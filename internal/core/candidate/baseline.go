package candidate

import (
	"context"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/git"
)

// scanBaseline reads a worktree that git has just checked out.
func scanBaseline(ctx context.Context, repo git.Repo) (evidence.Manifest, error) {
	return evidence.Scan(ctx, repo.Dir, evidence.ScanOptions{GitDir: repo.GitDir})
}

// MovedBase stores a baseline's manifest with the moved paths as the worktree has them now.
func MovedBase(ctx context.Context, c *site.Site, repo git.Repo, digest string, moved []string) (string, error) {
	base, err := c.Base(digest)
	if err != nil {
		return "", err
	}
	now, err := scanBaseline(ctx, repo)
	if err != nil {
		return "", err
	}
	fromTip := Overlaps(moved)
	changes := slices.DeleteFunc(base.Changes(now), func(change evidence.Change) bool { return !fromTip(change.Path) })
	if base, err = base.Apply(changes); err != nil {
		return "", err
	}
	return c.KeepBase(base)
}
