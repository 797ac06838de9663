package promotion

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/disk"
)

// undoing makes variants of a snapshot, in which some of the work's changes are undone.
type undoing struct {
	c    *campaign.Campaign
	snap *campaign.Snapshot
	// origins have, for every repository, the commit that the work is a change to, and just the paths that differ from it.
	origins map[string]origin
	// before lists what those paths held at that commit. The files are in dir/before.
	before map[string]evidence.Manifest
	dir    string
}

// newUndoing reads the earlier version of every changed file into dir, which is empty. origins may be nil.
func newUndoing(ctx context.Context, c *campaign.Campaign, s *campaign.State, snap *campaign.Snapshot,
	origins map[string]origin, dir string) (*undoing, error) {
	u := &undoing{c: c, snap: snap, dir: dir, origins: map[string]origin{}, before: map[string]evidence.Manifest{}}
	for repo, files := range snap.Manifests {
		checkout, err := checkoutOf(ctx, c, repo)
		if err != nil {
			return nil, err
		}
		from, err := originOf(ctx, checkout, s, snap, origins, repo)
		if err != nil {
			return nil, err
		}
		if _, given := origins[repo]; !given && s.Baselines[repo].Commit == "" {
			// With no baseline the snapshot has every file as new, and knows of none that was deleted.
			committed, err := checkout.FilesAt(ctx, from.commit)
			if err != nil {
				return nil, fmt.Errorf("list the committed files of %s: %w", repo, err)
			}
			for _, path := range committed {
				if files.State(evidence.Path(path)) == "" {
					from.changed = append(from.changed, evidence.Path(path))
				}
			}
			slices.Sort(from.changed)
		}
		if len(from.changed) > 0 {
			folder := filepath.Join(dir, "before", repo)
			if err := os.MkdirAll(folder, 0o700); err != nil {
				return nil, err
			}
			if err := checkout.ExportFiles(ctx, from.commit, folder, evidence.Strings(from.changed)); err != nil {
				return nil, fmt.Errorf("check out the baseline's files of %s: %w", repo, err)
			}
			if u.before[repo], err = evidence.Hash(ctx, folder, from.changed); err != nil {
				return nil, err
			}
			u.before[repo] = u.before[repo].Without(c.Config.Exclude[repo])
		}
		from.changed = slices.DeleteFunc(slices.Clone(from.changed), func(path evidence.Path) bool {
			return u.before[repo].State(path) == files.State(path)
		})
		u.origins[repo] = from
	}
	return u, nil
}

// commits are those that the work is a change to, by repository.
func (u *undoing) commits() map[string]string {
	commits := map[string]string{}
	for repo, from := range u.origins {
		commits[repo] = from.commit
	}
	return commits
}

// variant is the work with some changes undone. Its files exist only after [undoing.write].
type variant struct {
	// where ends the sentence "it runs".
	where   string
	snap    *campaign.Snapshot
	origins map[string]origin
	// kept are the files that come from the work, and restored those from before it, in the repositories that differ from the work's.
	kept, restored map[string]evidence.Manifest
}

// variant describes the work with the changes to some paths undone.
func (u *undoing) variant(where string, undo func(repo string, path evidence.Path) bool) (*variant, error) {
	snap := &campaign.Snapshot{Subject: u.snap.Subject, Source: u.snap.Source, Dirs: maps.Clone(u.snap.Dirs), Manifests: maps.Clone(u.snap.Manifests)}
	snap.Source.Repos = slices.Clone(snap.Source.Repos)
	v := &variant{
		where: where, snap: snap, origins: maps.Clone(u.origins),
		kept: map[string]evidence.Manifest{}, restored: map[string]evidence.Manifest{},
	}
	for i, tree := range snap.Source.Repos {
		repo, undone := tree.Name, map[evidence.Path]bool{}
		for _, path := range u.origins[repo].changed {
			if undo(repo, path) {
				undone[path] = true
			}
		}
		if len(undone) == 0 {
			continue
		}
		v.restored[repo] = slices.DeleteFunc(slices.Clone(u.before[repo]), func(e evidence.Entry) bool { return !undone[e.Path] })
		inTheWay := candidate.Overlaps(evidence.Strings(v.restored[repo].Paths())) // The work may have put a file in a folder's place.
		v.kept[repo] = slices.DeleteFunc(slices.Clone(snap.Manifests[repo]), func(e evidence.Entry) bool { return undone[e.Path] || inTheWay(e.Path) })
		files, err := v.kept[repo].Apply(evidence.Manifest{}.Changes(v.restored[repo]))
		if err != nil {
			return nil, fmt.Errorf("undo changes in %s: %w", repo, err)
		}
		base, err := u.c.Base(tree.Base)
		if err != nil {
			return nil, err
		}
		snap.Source.Repos[i].Digest = files.DigestWithPins(tree.Pins)
		snap.Source.Repos[i].Changes = base.Without(tree.Exclude).Changes(files)
		snap.Manifests[repo] = files
		snap.Dirs[repo] = filepath.Join(u.dir, "variant", repo)
		from := v.origins[repo]
		from.changed = slices.DeleteFunc(slices.Clone(from.changed), func(path evidence.Path) bool { return undone[path] })
		v.origins[repo] = from
	}
	snap.Binding = snap.Source.Binding()
	return v, nil
}

// write makes a variant's files, in the place of the last one's.
func (u *undoing) write(ctx context.Context, v *variant) error {
	staged := filepath.Join(u.dir, "staged")
	for repo, restored := range v.restored {
		dir := v.snap.Dirs[repo]
		if err := evidence.Mirror(ctx, u.snap.Dirs[repo], dir, v.kept[repo]); err != nil {
			return err
		}
		if err := evidence.Mirror(ctx, filepath.Join(u.dir, "before", repo), staged, restored); err != nil {
			return err
		}
		for _, entry := range restored {
			to := filepath.Join(dir, string(entry.Path))
			if err := errors.Join(os.MkdirAll(filepath.Dir(to), 0o777), os.Rename(filepath.Join(staged, string(entry.Path)), to)); err != nil {
				return err
			}
		}
	}
	return disk.RemoveAll(staged)
}
