package candidate

import (
	"context"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/pins"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// Observe reads the candidate or, when integrated, the canonical checkouts. It writes nothing.
func Observe(ctx context.Context, c *site.Site, s *state.State, integrated bool) (*state.Snapshot, error) {
	names := s.RepoNames()
	if integrated {
		names = c.Config.RepoNames()
	} else if !s.Pinned() {
		return nil, schema.Refuse(schema.Because(schema.EvidenceMissing, s.WorkCommand(*c.Config),
			"%s has no candidate yet: the first launch or rebase makes it", s.ID))
	}
	dirs, manifests := map[string]string{}, map[string]evidence.Manifest{}
	bound := map[string][]evidence.Pin{}
	for _, name := range names {
		checkout, err := c.Checkout(ctx, name)
		repo := checkout.Repo
		if err == nil && !integrated {
			repo, err = Worktree(ctx, c, s, name)
		}
		if err != nil {
			return nil, err
		}
		base, err := c.Base(s.Baselines[name].Manifest)
		if err != nil {
			return nil, err
		}
		dirs[name] = repo.Dir
		manifests[name], err = evidence.Scan(ctx, repo.Dir, evidence.ScanOptions{GitDir: repo.GitDir, Baseline: base, Exclude: c.Config.Exclude[name]})
		if err != nil {
			return nil, err
		}
		if !integrated {
			if manifests[name], err = withoutSetupFiles(c, s, name, manifests[name]); err != nil {
				return nil, err
			}
		}
		if bound[name], err = observePins(ctx, c, s, name, repo, manifests[name]); err != nil {
			return nil, err
		}
	}
	snap, err := describe(c, s, dirs, manifests, bound)
	if err == nil {
		snap.Integrated = integrated
	}
	return snap, err
}

// Describe binds manifests that have their exclusions applied, and relates them to the baseline,
// whose pins it takes for theirs.
func Describe(c *site.Site, s *state.State, dirs map[string]string, manifests map[string]evidence.Manifest) (*state.Snapshot, error) {
	bound := map[string][]evidence.Pin{}
	for name, files := range manifests {
		stored, err := c.BasePins(s.Baselines[name].Manifest)
		if err != nil {
			return nil, err
		}
		bound[name] = pins.Bound(stored, files, c.Config.Exclude[name])
	}
	return describe(c, s, dirs, manifests, bound)
}

// DescribeOnTips is [Describe] for work that was laid over these commits, and so has their pins.
func DescribeOnTips(ctx context.Context, c *site.Site, s *state.State, dirs map[string]string,
	manifests map[string]evidence.Manifest, tips map[string]string) (_ *state.Snapshot, err error) {
	bound := map[string][]evidence.Pin{}
	for name, files := range manifests {
		if bound[name], err = committedPins(ctx, c, s, name, tips[name], files); err != nil {
			return nil, err
		}
	}
	return describe(c, s, dirs, manifests, bound)
}

func describe(c *site.Site, s *state.State, dirs map[string]string, manifests map[string]evidence.Manifest,
	bound map[string][]evidence.Pin) (*state.Snapshot, error) {
	snap := &state.Snapshot{Source: evidence.Source{Version: 1}, Dirs: dirs, Manifests: manifests}
	for _, name := range c.Config.RepoNames() {
		m, ok := manifests[name]
		if !ok {
			continue
		}
		tree := evidence.Tree{
			Name: name, Digest: m.DigestWithPins(bound[name]), Exclude: c.Config.Exclude[name],
			Base: s.Baselines[name].Manifest, Pins: bound[name],
		}
		base, err := c.Base(tree.Base)
		if err != nil {
			return nil, err
		}
		tree.Changes = base.Without(tree.Exclude).Changes(m)
		snap.Source.Repos = append(snap.Source.Repos, tree)
	}
	snap.Binding = snap.Source.Binding()
	return snap, nil
}

// Differences lists the files and pins, as REPO/PATH, in which a snapshot differs from a stored source.
func Differences(c *site.Site, from state.SourceRef, to *state.Snapshot) ([]evidence.Path, error) {
	if from.Binding == to.Binding {
		return nil, nil
	}
	src, err := c.Source(from)
	if err != nil {
		return nil, err
	}
	var files []evidence.Path
	for _, now := range to.Source.Repos {
		then := src.Tree(now.Name)
		if then.Digest == now.Digest || then.Name == "" {
			continue
		}
		base, err := c.Base(then.Base)
		if err != nil {
			return nil, err
		}
		m, err := then.Manifest(base)
		if err != nil {
			return nil, c.BadObject(from.Object, err)
		}
		paths := pins.Changed(pins.Without(then.Pins, now.Exclude), pins.Without(now.Pins, then.Exclude))
		for _, change := range m.Without(now.Exclude).Changes(to.Manifests[now.Name].Without(then.Exclude)) {
			paths = append(paths, change.Path)
		}
		slices.Sort(paths)
		for _, path := range slices.Compact(paths) {
			files = append(files, path.In(now.Name))
		}
	}
	return files, nil
}

// SourceChanged refuses a snapshot that is not the given source, and names the files.
func SourceChanged(c *site.Site, s *state.State, from state.SourceRef, to *state.Snapshot) error {
	if from.Binding == to.Binding {
		return nil
	}
	files, err := Differences(c, from, to)
	if err != nil {
		return err
	}
	what := "these files are not as last recorded: undo the edits, or make them yours with a checkpoint"
	if len(files) == 0 {
		what = "`repos` or `exclude` is not as last recorded: undo that, or answer for it with a checkpoint"
	}
	return schema.Refuse(remedy.About(schema.Because(schema.SourceChanged, s.CheckpointCommand(to.Subject), "%s", what), files))
}
