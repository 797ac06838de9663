package promotion

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

// scratch is a copy of one snapshot in which commands run.
type scratch struct {
	c    *campaign.Campaign
	s    *campaign.State
	snap *campaign.Snapshot
	dirs map[string]string
	in   campaign.Confinement
}

// newScratch brings the kept scratch checkout back to exactly the bound files, then prepares it.
func newScratch(ctx context.Context, c *campaign.Campaign, s *campaign.State, snap *campaign.Snapshot, in campaign.Confinement) (*scratch, error) {
	root, err := c.ScratchDir(s)
	if err != nil {
		return nil, err
	}
	place := &scratch{c: c, s: s, snap: snap, dirs: map[string]string{}, in: in}
	prepared := false
	for name, m := range snap.Manifests {
		place.dirs[name] = filepath.Join(root, name)
		place.in = place.in.Writing(place.dirs[name])
		prepared = prepared || c.Config.Repos[name].Prepared()
		if err := evidence.Mirror(ctx, snap.Dirs[name], place.dirs[name], m); err != nil {
			return nil, err
		}
	}
	if err := place.sweep(root); err != nil {
		return nil, err
	}
	if err := place.linkInputs(); err != nil || !prepared {
		return place, err
	}
	if err := c.Setup(ctx, s, place.dirs); err != nil {
		return nil, err
	}
	changed, err := place.changed(ctx)
	if err == nil && len(changed) > 0 {
		err = schema.Refuse(campaign.About(schema.Because(schema.CheckFailed, campaign.Command("runagent", "diff", s.ID),
			"setup changed bound files in the scratch checkout, so no check would be about them: bring them up to date in the candidate, or list them under `exclude`"), changed))
	}
	return place, err
}

// sweep removes what an earlier command left beside the checkouts.
func (p *scratch) sweep(root string) error {
	entries, err := os.ReadDir(root)
	for _, entry := range entries {
		if p.dirs[entry.Name()] == "" {
			err = errors.Join(err, disk.RemoveAll(filepath.Join(root, entry.Name())))
		}
	}
	return err
}

// linkInputs lets commands find, at its usual path, an input that is not a bound file.
func (p *scratch) linkInputs() error {
	home := p.dirs[p.c.HomeRepo()]
	if home == "" || len(p.s.Inputs) == 0 {
		return nil
	}
	root, err := os.OpenRoot(home)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for _, input := range p.s.Inputs {
		path := string(input.Path)
		if _, err := root.Lstat(path); err == nil || root.MkdirAll(filepath.Dir(path), 0o755) != nil {
			continue // Bound files hold that place.
		}
		if err := root.Symlink(p.c.FilePath(p.s, input), path); err != nil {
			return err
		}
	}
	return nil
}

// run fills in the result of one criterion.
func (p *scratch) run(ctx context.Context, criterion campaign.Criterion, e *campaign.Evidence) error {
	dir := p.dirs[cmp.Or(criterion.Repo, p.s.Contract.StartRepo(slices.Sorted(maps.Keys(p.dirs))))]
	if dir == "" {
		return schema.Refuse(schema.Because(schema.BaselineMoved, campaign.Command("runagent", "rebase", p.s.ID),
			"the candidate has no worktree for criterion %s yet", criterion.ID))
	}
	log, err := p.c.CreateLog(p.s.NextLog())
	if err != nil {
		return err
	}
	e.Exit, e.TimedOut, err = p.c.Shell(ctx, p.in, dir, criterion.Run, log)
	if err := errors.Join(err, log.Close()); err != nil {
		return err
	}
	e.Altered, err = p.changed(ctx)
	return err
}

// changed lists the bound files that are no longer as the snapshot has them.
func (p *scratch) changed(ctx context.Context) (files []evidence.Path, err error) {
	for _, tree := range p.snap.Source.Repos {
		want := p.snap.Manifests[tree.Name]
		now, err := evidence.Hash(ctx, p.dirs[tree.Name], want.Paths())
		if err != nil {
			return nil, err
		}
		for _, change := range want.Changes(now) {
			files = append(files, change.Path.In(tree.Name))
		}
	}
	return files, nil
}
