package candidate

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// Lay returns a git tree: a commit's, with the given files as the snapshot has them. They go
// through a private copy that is proved against the manifest, so no later edit can slip in.
// It refuses files that git will not store.
func Lay(ctx context.Context, c *site.Site, snap *state.Snapshot, repo, commit string, paths []evidence.Path) (tree string, err error) {
	checkout, err := c.Checkout(ctx, repo)
	if err != nil {
		return "", err
	}
	tree, err = LayIn(ctx, checkout.Repo, snap, repo, commit, paths)
	return tree, Unstorable(err, repo, remedy.Command("git", "-C", snap.Dirs[repo], "status"))
}

// LayIn is [Lay] in the given repository, with git's own error for files that it will not store.
func LayIn(ctx context.Context, in git.Repo, snap *state.Snapshot, repo, commit string, paths []evidence.Path) (tree string, err error) {
	temp, err := os.MkdirTemp("", "runagent-lay-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(temp) }()
	paths = slices.Sorted(slices.Values(paths))
	var wanted evidence.Manifest
	for _, entry := range snap.Manifests[repo] {
		if _, ok := slices.BinarySearch(paths, entry.Path); ok {
			wanted = append(wanted, entry)
		}
	}
	if err := evidence.Mirror(ctx, snap.Dirs[repo], temp, wanted); err != nil {
		return "", err
	}
	return in.Lay(ctx, commit, temp, evidence.Strings(paths))
}

// InSubmodules refuses changes beneath a submodule, which a commit of this repository cannot hold.
func InSubmodules(ctx context.Context, c *site.Site, s *state.State, snap *state.Snapshot, repo string) error {
	files, err := SubmoduleFiles(ctx, c, repo, s.Baselines[repo].Commit, snap.ChangedPaths(repo))
	if err != nil || len(files) == 0 {
		return err
	}
	stash := remedy.Command("git", "-C", snap.Dirs[repo], "submodule", "foreach", "--recursive", "git", "stash", "push", "--include-untracked")
	return schema.Refuse(remedy.About(schema.Because(schema.ScopeViolation, stash,
		"these changes lie inside a submodule and cannot land from here: stash or restore them, and list that repository under `repos` to work on it"), files))
}

// SubmoduleFiles returns, as REPO/PATH, those of the paths that lie in a submodule of a commit.
func SubmoduleFiles(ctx context.Context, c *site.Site, repo, commit string, paths []evidence.Path) ([]evidence.Path, error) {
	checkout, err := c.Checkout(ctx, repo)
	if err != nil || len(paths) == 0 {
		return nil, err
	}
	submodules, err := checkout.Submodules(ctx, commit)
	return Overlapping(repo, paths, submodules), err
}

// Overlapping returns, as REPO/PATH, the paths that are among others, or above or beneath one of them.
func Overlapping(repo string, paths []evidence.Path, others []string) (files []evidence.Path) {
	hit := Overlaps(others)
	for _, path := range paths {
		if hit(path) {
			files = append(files, path.In(repo))
		}
	}
	return files
}

// Overlaps returns a test for the paths that are among others, or above or beneath one of them.
func Overlaps(others []string) func(evidence.Path) bool {
	exact, folders := map[string]bool{}, map[string]bool{}
	for _, other := range others {
		exact[other] = true
		for dir := other; dir != "."; dir = filepath.Dir(dir) {
			folders[dir] = true
		}
	}
	return func(path evidence.Path) bool {
		hit := folders[string(path)]
		for dir := string(path); dir != "." && !hit; dir = filepath.Dir(dir) {
			hit = exact[dir]
		}
		return hit
	}
}
