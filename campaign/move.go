package campaign

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// moveWorktree touches only the paths that the tip changed: first as the tip has them, which
// gives the new baseline's manifest, then as merged. The rest of the work keeps its exact bytes.
// It notes the new baseline in s, and returns the paths that it wrote.
func (c *Campaign) moveWorktree(ctx context.Context, s *State, name string, m merge) ([]string, error) {
	repo, err := c.worktree(ctx, s, name)
	if err != nil {
		if repo, err = c.recoverWorktree(ctx, s, name, m.Work); err != nil {
			return nil, err
		}
	}
	baseline := s.Baselines[name]
	paths, err := m.paths(ctx, repo, baseline.Commit)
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
	if baseline.Manifest, err = c.movedBase(ctx, repo, baseline.Manifest, paths.moved); err != nil {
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
func (c *Campaign) unboundInTheWay(ctx context.Context, s *State, snap *Snapshot, name, tip string) error {
	repo, err := c.worktree(ctx, s, name)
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
	made, err := c.setupFiles(s.Baselines[name])
	if err != nil {
		return err
	}
	present, err := evidence.Hash(ctx, repo.Dir, evidence.Paths(moved))
	var found schema.Findings
	found.Take(err)
	for _, file := range present {
		if snap.Manifests[name].State(file.Path) == "" && base.State(file.Path) != file.State() && made.State(file.Path) != file.State() {
			path := filepath.Join(repo.Dir, string(file.Path))
			found.Add(schema.Because(schema.Conflict, Command("mv", "-n", path, filepath.Join(s.folder, filepath.Base(path)+".kept")),
				"the tip would overwrite this ignored or excluded file of the candidate: move it away, and rebase again").About(string(file.Path.In(name))))
		}
	}
	return found.Err()
}

// recoverWorktree brings back, from the saved work, a worktree that was lost during a rebase.
func (c *Campaign) recoverWorktree(ctx context.Context, s *State, name, work string) (git.Repo, error) {
	checkout, err := c.checkout(ctx, name)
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

func (m merge) paths(ctx context.Context, repo git.Repo, baseline string) (p mergePaths, err error) {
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
	displaced := overlaps(p.moved)
	for _, path := range p.worked {
		if displaced(evidence.Path(path)) {
			touched = append(touched, path)
		}
	}
	slices.Sort(touched)
	return slices.Compact(touched)
}

// movedBase stores a baseline's manifest with the moved paths as the worktree has them now.
func (c *Campaign) movedBase(ctx context.Context, repo git.Repo, digest string, moved []string) (string, error) {
	base, err := c.Base(digest)
	if err != nil {
		return "", err
	}
	now, err := evidence.Scan(ctx, repo.Dir, evidence.ScanOptions{GitDir: repo.GitDir})
	if err != nil {
		return "", err
	}
	fromTip := overlaps(moved)
	changes := slices.DeleteFunc(base.Changes(now), func(change evidence.Change) bool { return !fromTip(change.Path) })
	if base, err = base.Apply(changes); err != nil {
		return "", err
	}
	return c.keepBase(base)
}
