package candidate

import (
	"context"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/pins"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/git"
)

// scanBaseline reads a worktree that git has just checked out.
func scanBaseline(ctx context.Context, repo git.Repo) (evidence.Manifest, error) {
	return evidence.Scan(ctx, repo.Dir, evidence.ScanOptions{GitDir: repo.GitDir})
}

// keepBaseline stores a baseline's files with the pins of the worktree's HEAD, and returns their digest.
func keepBaseline(ctx context.Context, c *site.Site, repo git.Repo, files evidence.Manifest) (string, error) {
	found, err := pins.Read(ctx, repo, nil)
	if err != nil {
		return "", err
	} else if len(found) == 0 {
		return c.KeepBase(files)
	}
	committed, err := pins.Committed(ctx, repo, "HEAD")
	if err != nil {
		return "", err
	}
	return c.KeepBase(files, committed...)
}

// MovedBase stores a baseline's manifest with the moved paths as the worktree has them now.
func MovedBase(ctx context.Context, c *site.Site, repo git.Repo, digest string, moved []string) (string, error) {
	if len(moved) == 0 { // A manifest that was stored without its pins stays so, and keeps its binding.
		return digest, nil
	}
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
	return keepBaseline(ctx, c, repo, base)
}
