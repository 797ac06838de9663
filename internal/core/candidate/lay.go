package candidate

import (
	"context"
	"fmt"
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

// Lay returns the tree that lands: a commit's, with the given files as the snapshot has them. It
// refuses files that git will not store. Of a candidate it also refuses those that the attributes
// which the commit has gained since the baseline would keep from landing as they were reviewed.
func Lay(ctx context.Context, c *site.Site, s *state.State, snap *state.Snapshot, repo, commit string, paths []evidence.Path) (tree string, err error) {
	checkout, err := c.Checkout(ctx, repo)
	if err != nil {
		return "", err
	}
	var distorted []evidence.Path
	if snap.Integrated || commit == s.Baselines[repo].Commit { // Unlandable has tested the baseline's.
		tree, err = LayIn(ctx, checkout.Repo, snap, repo, commit, paths)
	} else {
		tree, distorted, err = layFaithfully(ctx, c, checkout.Repo, s, snap, repo, commit, paths)
	}
	if len(distorted) > 0 {
		return "", schema.Refuse(remedy.About(remedy.Rebase(s.ID).Because(schema.Conflict,
			"with the attributes that the target branch of %s has now, these files would not land as they were reviewed", repo), distorted))
	}
	return tree, Unstorable(err, repo, remedy.Command("git", "-C", snap.Dirs[repo], "status"))
}

// LayIn returns a commit's tree with the given files as the snapshot has them, in the given
// repository, and git's own error for files that it will not store.
func LayIn(ctx context.Context, in git.Repo, snap *state.Snapshot, repo, commit string, paths []evidence.Path) (tree string, err error) {
	err = withLaid(ctx, in, snap, repo, commit, paths, func(laid git.Laid) error {
		tree = laid.Tree
		return nil
	})
	return tree, err
}

// layFaithfully is [LayIn], and also lists, as REPO/PATH, the files of [git.Repo.Distorted].
func layFaithfully(ctx context.Context, c *site.Site, in git.Repo, s *state.State, snap *state.Snapshot,
	repo, commit string, paths []evidence.Path,
) (tree string, distorted []evidence.Path, err error) {
	base, err := c.Base(s.Baselines[repo].Manifest)
	if err != nil {
		return "", nil, err
	}
	err = withLaid(ctx, in, snap, repo, commit, paths, func(laid git.Laid) error {
		tree = laid.Tree
		laid.Trusted = s.Baselines[repo].Commit
		laid.Moved = movedFiles(base, snap.Source.Tree(repo).Changes)
		names, err := in.Distorted(ctx, laid)
		if err != nil {
			return fmt.Errorf("check the stored files of %s out again: %w", repo, err)
		}
		for _, name := range names {
			distorted = append(distorted, evidence.Path(name).In(repo))
		}
		return nil
	})
	return tree, distorted, err
}

// movedFiles finds the changed files that have the content or the name of a deleted one.
func movedFiles(base evidence.Manifest, changes []evidence.Change) map[string]bool {
	contents := map[string]bool{}
	names := map[string]bool{}
	for _, change := range changes {
		if change.State == "" {
			contents[base.State(change.Path)] = true
			names[filepath.Base(string(change.Path))] = true
		}
	}
	moved := map[string]bool{}
	for _, change := range changes {
		if file := string(change.Path); contents[change.State] || names[filepath.Base(file)] {
			moved[file] = true
		}
	}
	return moved
}

// withLaid lays a private copy of the files over a commit, and calls use while the copy is there.
// The copy is proved against the manifest, so that no later edit can slip in.
func withLaid(ctx context.Context, in git.Repo, snap *state.Snapshot, repo, commit string, paths []evidence.Path, use func(git.Laid) error) error {
	temp, err := os.MkdirTemp("", "runagent-lay-")
	if err != nil {
		return fmt.Errorf("copy the changes to %s: %w", repo, err)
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
		return fmt.Errorf("copy the changes to %s: %w", repo, err)
	}
	laid := git.Laid{Base: commit, From: temp, Paths: evidence.Strings(paths)}
	if err := in.Furnish(ctx, commit, temp, laid.Paths); err != nil {
		return fmt.Errorf("check out the files that the filters of %s may use: %w", repo, err)
	}
	if laid.Tree, err = in.Lay(ctx, commit, temp, laid.Paths); err != nil {
		return err
	}
	return use(laid)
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
	exact := map[string]bool{}
	folders := map[string]bool{}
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
