package candidate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// Unlandable refuses a snapshot with changes that no commit may hold: a symlink that leads outside
// the bound trees, a file that git refuses to store, or one that would not land as it is read here.
// It adds nothing to any repository.
func Unlandable(ctx context.Context, c *site.Site, s *state.State, snap *state.Snapshot) error {
	var found schema.Findings
	links := escapingLinks(c, snap)
	next := s.WorkCommand(*c.Config)
	if snap.Integrated { // The checkouts hold other people's changes too, and git has the last word on what a person commits.
		links = slices.DeleteFunc(links, func(file evidence.Path) bool { return !s.Pinned() || !state.InScope(*c.Config, s.Contract, file) })
		next = snap.Command("diff", s.ID)
	}
	if len(links) > 0 {
		found.Add(remedy.About(schema.Because(schema.ScopeViolation, next,
			"these symlinks lead outside the bound files, to bytes that nobody checks or reviews: "+
				"replace each with the file itself, or with a relative link to a file that git tracks"), links))
	}
	if !snap.Integrated {
		for _, tree := range snap.Source.Repos {
			found.Take(ChangedPins(ctx, c, s, snap, tree.Name))
			found.Take(tryStoring(ctx, c, s, snap, tree))
		}
	}
	return found.Err()
}

// tryStoring has git store one repository's changes in a throwaway folder. It spares git those
// outside the scope, which are refused anyway, and may be a whole node_modules.
func tryStoring(ctx context.Context, c *site.Site, s *state.State, snap *state.Snapshot, tree evidence.Tree) error {
	baseline := s.Baselines[tree.Name].Commit
	trial := baseline + tree.Digest + s.Digest
	if _, done := c.Storable.Load(trial); done || len(tree.Changes) == 0 {
		return nil
	}
	paths := slices.DeleteFunc(snap.ChangedPaths(tree.Name), func(path evidence.Path) bool {
		return !state.InScope(*c.Config, s.Contract, path.In(tree.Name))
	})
	paths, err := OutsideSubmodules(ctx, c, tree.Name, baseline, paths)
	if err != nil || len(paths) == 0 {
		return err
	}
	checkout, err := c.Checkout(ctx, tree.Name)
	if err != nil {
		return err
	}
	borrowed, remove, err := checkout.Throwaway()
	if err != nil {
		return fmt.Errorf("try to store the changes to %s: %w", tree.Name, err)
	}
	defer remove()
	next := s.WorkCommand(*c.Config)
	laid, distorted, err := layFaithfully(ctx, c, borrowed, s, snap, tree.Name, baseline, paths)
	if err != nil {
		return Unstorable(err, tree.Name, next)
	}
	if len(distorted) > 0 {
		return schema.Refuse(remedy.About(schema.Because(schema.ScopeViolation, next,
			"these files would not land as a reviewer reads them, because an attribute (ident, filter, text or working-tree-encoding) "+
				"has git change them: undo the change to .gitattributes, or make each file what a fresh checkout would give back; "+
				"under ident, write $Id$ with nothing inside"), distorted))
	}
	if err := refuseDisplaced(ctx, c, s, borrowed, tree.Name, laid); err != nil {
		return err
	}
	c.Storable.Store(trial, true)
	return nil
}

// refuseDisplaced refuses a tree in which the work has taken the place of an excluded file, as by
// turning its folder into a file. No binding shows that.
func refuseDisplaced(ctx context.Context, c *site.Site, s *state.State, in git.Repo, repo, tree string) error {
	excluded := c.Config.Exclude[repo]
	if len(excluded) == 0 {
		return nil
	}
	changed, err := in.ChangedPaths(ctx, s.Baselines[repo].Commit, tree)
	var files []evidence.Path
	for _, path := range evidence.Paths(changed) {
		if evidence.Match(excluded, path) {
			files = append(files, path.In(repo))
		}
	}
	if err != nil || len(files) == 0 {
		return err
	}
	return schema.Refuse(remedy.About(schema.Because(schema.ScopeViolation, s.WorkCommand(*c.Config),
		"the work takes the place of these files, which `exclude` keeps from any change: give it another name, or delete them yourself and rebase"), files))
}

// Unstorable turns git's refusal of some files into a reason. Any other error passes through.
func Unstorable(err error, repo, next string) error {
	refused, ok := errors.AsType[*git.UnstorableError](err)
	if !ok {
		return err
	}
	var files []evidence.Path
	for _, path := range refused.Paths {
		files = append(files, evidence.Path(path).In(repo))
	}
	return schema.Refuse(remedy.About(schema.Because(schema.ScopeViolation, next,
		"git refuses to store these files, so no commit can hold them: correct their line endings, encoding or name, or remove them. It says: %s", refused.Cause), files))
}

// escapingLinks lists the symlinks that the work has made lead outside the bound trees.
func escapingLinks(c *site.Site, snap *state.Snapshot) (links []evidence.Path) {
	changedLink := func(change evidence.Change) bool { return isLink(change.State) }
	if !slices.ContainsFunc(snap.Source.Repos, func(tree evidence.Tree) bool { return slices.ContainsFunc(tree.Changes, changedLink) }) {
		return nil
	}
	for _, tree := range snap.Source.Repos {
		for _, entry := range snap.Manifests[tree.Name] {
			if file := entry.Path.In(tree.Name); isLink(entry.State()) && escapes(c, snap, file) {
				links = append(links, file)
			}
		}
	}
	return links
}

func isLink(state string) bool { return strings.HasPrefix(state, "link:") }

// escapes follows a symlink, given as REPO/PATH, as the kernel would in a checkout of the snapshot.
// It reports whether that leaves the bound trees after passing a link that the work added or changed.
func escapes(c *site.Site, snap *state.Snapshot, file evidence.Path) bool {
	const mostLinks = 40
	repo, path := file.Split()
	var at []string // the folders from the top of repo
	rest := strings.Split(string(path), "/")
	byWork := false
	for followed := 0; len(rest) > 0 && followed < mostLinks; {
		part := rest[0]
		rest = rest[1:]
		switch {
		case part == "" || part == ".":
			continue
		case strings.EqualFold(part, ".git"):
			return byWork
		case part == ".." && len(at) > 0:
			at = at[:len(at)-1]
			continue
		case part == "..":
			if len(rest) == 0 || !areSiblings(c, snap, repo, rest[0]) {
				return byWork
			}
			repo = rest[0]
			rest = rest[1:]
			continue
		}
		path = evidence.Path(strings.Join(append(slices.Clone(at), part), "/"))
		if state := snap.Manifests[repo].State(path); state == "" && !holdsFiles(snap.Manifests[repo], path) {
			return byWork // It is ignored or missing here, so each checkout may have something else there.
		} else if !isLink(state) {
			at = append(at, part)
			continue
		}
		if _, changed := snap.Source.Change(path.In(repo)); changed {
			byWork = true
		}
		target, err := os.Readlink(filepath.Join(snap.Dirs[repo], string(path)))
		if err != nil || filepath.IsAbs(target) {
			return byWork
		}
		rest = append(strings.Split(target, "/"), rest...)
		followed++
	}
	return false
}

func holdsFiles(m evidence.Manifest, folder evidence.Path) bool {
	i, _ := slices.BinarySearchFunc(m, folder+"/", func(e evidence.Entry, p evidence.Path) int { return cmp.Compare(e.Path, p) })
	return i < len(m) && strings.HasPrefix(string(m[i].Path), string(folder)+"/")
}

// areSiblings reports whether ../other leads from one bound repository to another in the canonical
// checkouts too, as it does in a candidate.
func areSiblings(c *site.Site, snap *state.Snapshot, repo, other string) bool {
	return other != repo && snap.Dirs[other] != "" && filepath.Join(c.Config.Repos[repo].Dir(), "..", other) == c.Config.Repos[other].Dir()
}

// OutsideSubmodules returns those of the paths that a commit of the repository itself can hold.
func OutsideSubmodules(ctx context.Context, c *site.Site, repo, commit string, paths []evidence.Path) ([]evidence.Path, error) {
	inside, err := SubmoduleFiles(ctx, c, repo, commit, paths)
	if err != nil {
		return nil, fmt.Errorf("find the submodules of %s: %w", repo, err)
	}
	slices.Sort(inside)
	return slices.DeleteFunc(paths, func(path evidence.Path) bool {
		_, found := slices.BinarySearch(inside, path.In(repo))
		return found
	}), nil
}

// CannotStore refuses files of a person's own checkout that git will not store.
func CannotStore(refused *git.UnstorableError, snap *state.Snapshot, repo string) error {
	return schema.Refuse(schema.Because(schema.ScopeViolation, remedy.Command("git", "-C", snap.Dirs[repo], "status"),
		"no commit of %s can hold some files, so correct or remove them: %v", repo, refused).About(refused.Paths...))
}
