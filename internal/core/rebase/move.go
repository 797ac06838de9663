package rebase

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// moveWorktree touches only the paths that the tip changed: first as the tip has them, which
// gives the new baseline's manifest, then as merged. The rest of the work keeps its exact bytes.
// It notes the new baseline in s, and returns the paths that it wrote.
func moveWorktree(ctx context.Context, c *site.Site, s *state.State, name string, m state.Merge) ([]string, error) {
	repo, err := candidate.Worktree(ctx, c, s, name)
	if err != nil {
		if repo, err = recoverWorktree(ctx, c, s, name, m.Work); err != nil {
			return nil, err
		}
	}
	baseline := s.Baselines[name]
	paths, err := paths(ctx, m, repo, baseline.Commit)
	if err != nil {
		return nil, err
	}
	touched := paths.touched()
	if err := repo.Restore(ctx, m.Tip, touched); err != nil {
		return nil, err
	}
	if err := repo.Detach(ctx, m.Tip); err != nil {
		return nil, err
	}
	if baseline.Manifest, err = candidate.MovedBase(ctx, c, repo, baseline.Manifest, paths.moved); err != nil {
		return nil, err
	}
	baseline.Branch, baseline.Commit = m.Branch, m.Tip
	s.Baselines[name] = baseline
	if err := repo.Restore(ctx, m.Tree, touched); err != nil {
		return nil, err
	}
	// A bound file must stay bound, though the index was reset and the tip may ignore it.
	return touched, repo.TrackIgnored(ctx, slices.Concat(paths.worked, paths.merged))
}

// unboundInTheWay refuses a rebase that would overwrite an ignored or excluded file of the
// candidate, which no commit of the work holds.
func unboundInTheWay(ctx context.Context, c *site.Site, s *state.State, snap *state.Snapshot, name, tip string) error {
	repo, err := candidate.Worktree(ctx, c, s, name)
	if err != nil {
		return err
	}
	base, err := c.Base(s.Baselines[name].Manifest)
	if err != nil {
		return err
	}
	moved, err := repo.ChangedPaths(ctx, s.Baselines[name].Commit, tip)
	if err != nil {
		return err
	}
	made, err := candidate.SetupFiles(c, s.Baselines[name])
	if err != nil {
		return err
	}
	present, err := evidence.Hash(ctx, repo.Dir, evidence.Paths(moved))
	var found schema.Findings
	found.Take(err)
	for _, file := range present {
		if snap.Manifests[name].State(file.Path) == "" && base.State(file.Path) != file.State() && made.State(file.Path) != file.State() {
			path := filepath.Join(repo.Dir, string(file.Path))
			found.Add(schema.Because(schema.Conflict, remedy.Command("mv", "-n", path, filepath.Join(state.Folder(s), filepath.Base(path)+".kept")),
				"the tip would overwrite this ignored or excluded file of the candidate: move it away, and rebase again").About(string(file.Path.In(name))))
		}
	}
	return found.Err()
}

// recoverWorktree brings back, from the saved work, a worktree that was lost during a rebase.
func recoverWorktree(ctx context.Context, c *site.Site, s *state.State, name, work string) (git.Repo, error) {
	checkout, err := c.Checkout(ctx, name)
	if err != nil {
		return git.Repo{}, err
	}
	dir, baseline := s.Worktrees()[name], s.Baselines[name]
	if err := setAside(dir); err != nil {
		return git.Repo{}, err
	}
	if baseline.Worktree, err = checkout.AddWorktree(ctx, dir, work); err != nil {
		return git.Repo{}, err
	}
	baseline.SetupDue = c.Config.Repos[name].Prepared()
	s.Baselines[name] = baseline
	return git.Worktree(checkout.CommonDir, baseline.Worktree, dir), nil
}

// mergePaths are the paths that each part of a merge changed.
type mergePaths struct {
	// moved and worked are relative to the baseline, and merged to the work.
	moved, worked, merged []string
}

func paths(ctx context.Context, m state.Merge, repo git.Repo, baseline string) (p mergePaths, err error) {
	if p.moved, err = repo.ChangedPaths(ctx, baseline, m.Tip); err != nil {
		return p, err
	}
	if p.worked, err = repo.ChangedPaths(ctx, baseline, m.Work); err != nil {
		return p, err
	}
	p.merged, err = repo.ChangedPaths(ctx, m.Work, m.Tree)
	return p, err
}

// touched lists the paths to rewrite. Work that lies above or beneath a moved path is displaced
// by it, and comes back with the merge.
func (p mergePaths) touched() []string {
	touched := slices.Concat(p.moved, p.merged)
	displaced := candidate.Overlaps(p.moved)
	for _, path := range p.worked {
		if displaced(evidence.Path(path)) {
			touched = append(touched, path)
		}
	}
	slices.Sort(touched)
	return slices.Compact(touched)
}
