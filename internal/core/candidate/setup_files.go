package candidate

import (
	"cmp"
	"context"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
)

// withoutSetupFiles is [state.Contract.WithoutSetupFiles] for the candidate. While `setup` is due,
// it may have been cut short or be run by the worker, so its files are its own whatever they hold.
func withoutSetupFiles(c *site.Site, s *state.State, name string, m evidence.Manifest) (evidence.Manifest, error) {
	made, err := SetupFiles(c, s.Baselines[name])
	if s.Baselines[name].SetupDue {
		return NotIn(m, made), err
	}
	return s.Contract.WithoutSetupFiles(name, m, made), err
}

// SetupFiles returns what `copy` and `setup` made in a worktree, less what its baseline has come to hold.
func SetupFiles(c *site.Site, baseline state.Baseline) (evidence.Manifest, error) {
	made, err := c.Base(baseline.SetupFiles)
	if err != nil || len(made) == 0 {
		return nil, err
	}
	base, err := c.Base(baseline.Manifest)
	return NotIn(made, base), err
}

// NotIn returns the entries of m whose paths other lacks.
func NotIn(m, other evidence.Manifest) evidence.Manifest {
	return slices.DeleteFunc(slices.Clone(m), func(e evidence.Entry) bool { return other.State(e.Path) != "" })
}

// AfterSetup compares a worktree with the bound files that it had before. It returns the new files,
// and the bound ones that are not as they were.
func AfterSetup(ctx context.Context, c *site.Site, name string, repo git.Repo, before evidence.Manifest) (made evidence.Manifest, altered []evidence.Path, err error) {
	options := evidence.ScanOptions{GitDir: repo.GitDir, Baseline: before, Exclude: c.Config.Exclude[name]}
	now, err := evidence.Scan(ctx, repo.Dir, options)
	if err != nil {
		return nil, nil, err
	}
	for _, change := range before.Changes(now) {
		if before.State(change.Path) != "" {
			altered = append(altered, change.Path)
		}
	}
	return NotIn(now, before), altered, nil
}

// KeepSetupFiles stores a manifest of the files, and returns its digest, or "" if there are none.
// Of two entries for one path, the first counts.
func KeepSetupFiles(c *site.Site, made evidence.Manifest) (string, error) {
	if len(made) == 0 {
		return "", nil
	}
	slices.SortStableFunc(made, func(a, b evidence.Entry) int { return cmp.Compare(a.Path, b.Path) })
	return c.KeepBase(slices.CompactFunc(made, func(a, b evidence.Entry) bool { return a.Path == b.Path }))
}
