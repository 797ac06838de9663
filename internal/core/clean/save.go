package clean

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// SavedWork is a commit of one worktree as it was when a clean removed it.
type SavedWork struct {
	Repo string `json:"repo"`
	Ref  string `json:"ref"`
	// Commit is empty for work that a dry run would save.
	Commit string `json:"commit,omitempty"`
	// Restore is a command that checks the work out in a new folder.
	Restore string `json:"restore"`
}

// work is what one worktree holds beyond its baseline.
type work struct {
	// paths are the files that differ from the baseline, landed or not.
	paths []evidence.Path
	head  string
	// What would be lost with the worktree: files, commits that no ref leads to, or staged versions.
	files, commits, staged bool
}

// saveRemains saves the work that has not landed, and returns every ref that holds some. It saves
// none unless it sees a way to save all.
func saveRemains(ctx context.Context, c *site.Site, s *state.State, worktrees []*oldWorktree, dryRun bool) ([]SavedWork, error) {
	var found schema.Findings
	works := map[string]work{}
	for _, w := range worktrees {
		var err error
		works[w.name], err = survey(ctx, c, s, w, dryRun)
		found.Take(err)
	}
	saved := []SavedWork{}
	if err := found.Err(); err != nil {
		return saved, err
	}
	for _, name := range s.RepoNames() {
		if _, listed := c.Config.Repos[name]; !listed {
			continue
		}
		checkout, err := c.Checkout(ctx, name)
		if err != nil {
			return saved, err
		}
		refs, free, err := candidate.CleanedRefs(ctx, checkout, s)
		if err != nil {
			return saved, err
		}
		if held := works[name]; held.files || held.commits || held.staged {
			ref := git.Ref{Name: free}
			if !dryRun {
				w := worktrees[slices.IndexFunc(worktrees, func(w *oldWorktree) bool { return w.name == name })]
				if ref, err = saveWork(ctx, checkout, s, w, held, refs, free); err != nil {
					return saved, err
				}
				if err := setAsideAltered(ctx, c, checkout, w, held, ref.Tree); err != nil {
					return saved, err
				}
			}
			if !slices.Contains(refs, ref) {
				refs = append(refs, ref)
			}
		}
		for _, ref := range refs {
			dir := disk.UnusedPath(checkout.Dir + "-" + filepath.Base(ref.Name))
			restore := remedy.Command("git", "-C", checkout.Dir, "worktree", "add", "--detach", dir, ref.Name)
			saved = append(saved, SavedWork{Repo: name, Ref: ref.Name, Commit: ref.Commit, Restore: restore})
		}
	}
	return saved, nil
}

// saveWork commits the worktree's files on top of its HEAD, unless an earlier ref has just that.
// It never moves a ref. The files are read in place: a copy needs room that the disk may lack.
func saveWork(ctx context.Context, checkout site.Checkout, s *state.State, w *oldWorktree, held work, earlier []git.Ref, name string) (ref git.Ref, err error) {
	baseline := s.Baselines[w.name].Commit
	parents := []string{cmp.Or(held.head, baseline)}
	ref = git.Ref{Name: name, Tree: parents[0] + "^{tree}"}
	if held.staged {
		if ref.Tree, err = w.Folderless().IndexTree(ctx); err != nil {
			return ref, err
		}
		staged, err := checkout.CommitTree(ctx, ref.Tree, "Staged on "+s.ID, parents...)
		if err != nil {
			return ref, err
		}
		parents = append(parents, staged)
	}
	if w.present {
		ref.Tree, err = checkout.Lay(ctx, baseline, w.Dir, evidence.Strings(held.paths))
		if refused, ok := errors.AsType[*git.UnstorableError](err); ok {
			var files []string
			for _, path := range refused.Paths {
				files = append(files, filepath.Join(w.Dir, path))
			}
			return ref, candidate.Unstorable(err, w.name, moveAsideCommand(s, files...))
		} else if err != nil {
			return ref, err
		}
	}
	same := slices.IndexFunc(earlier, func(old git.Ref) bool { return old.Tree == ref.Tree })
	if same >= 0 && !held.commits && !held.staged {
		return earlier[same], nil
	}
	if ref.Commit, err = checkout.CommitTree(ctx, ref.Tree, candidate.CleanedSubject(s), parents...); err != nil {
		return ref, err
	}
	return ref, checkout.MoveRef(ctx, ref.Name, "", ref.Commit)
}

// setAsideAltered keeps the files that a filter or `ident` has changed on their way into the saved tree.
func setAsideAltered(ctx context.Context, c *site.Site, checkout site.Checkout, w *oldWorktree, held work, tree string) error {
	altered, err := checkout.StoredOtherwise(ctx, tree, w.Dir, evidence.Strings(held.paths))
	if err != nil {
		return fmt.Errorf("compare the saved files of %s: %w", w.name, err)
	}
	return c.Guard.SetAsideUnsaved(w.Dir, altered, nil, "files of "+w.name+" that git stores as other content")
}

// survey finds a worktree's work, and refuses if a commit cannot hold all of it.
func survey(ctx context.Context, c *site.Site, s *state.State, w *oldWorktree, dryRun bool) (held work, err error) {
	switch {
	case w.present && (!w.registered || !disk.IsFolder(w.Dir)):
		return held, schema.Refuse(schema.Because(schema.BaselineMoved, moveAsideCommand(s, w.Dir),
			"%s is kept: git no longer knows this as a worktree of %s, so its work cannot be saved; move it aside",
			s.ID, w.name).About(w.Dir))
	case !w.present && (w.trashed || !w.registered):
		return held, nil
	case w.present && !dryRun:
		if err := c.Guard.Relink(w.Repo); err != nil {
			return held, err
		}
	}
	checkout, err := c.Checkout(ctx, w.name)
	if err != nil {
		return held, err
	}
	subs, err := w.FilledSubmodules(ctx, s.Baselines[w.name].Commit)
	if err != nil {
		return held, err
	}
	repo := w.Folderless()
	var changes []evidence.Change
	if w.present {
		repo = w.Repo
		if changes, err = allChanges(ctx, c, s, w, subs, dryRun); err != nil {
			return held, err
		}
		if held.files, err = unlanded(ctx, c, s, w.name, changes); err != nil {
			return held, err
		}
	}
	if held.paths, err = savable(ctx, s, w, subs, changes); err != nil {
		return held, err
	}
	if held.head, err = repo.Head(ctx); err != nil && !errors.Is(err, git.ErrNoCommit) {
		return held, err
	}
	if held.head != "" && held.head != s.Baselines[w.name].Commit {
		reachable, err := checkout.Reachable(ctx, held.head, site.KeptRefs+"*")
		if held.commits = !reachable; err != nil {
			return held, err
		}
	}
	held.staged, err = repo.StagedOnly(ctx)
	return held, err
}

var globSyntax = regexp.MustCompile(`[][*?{}\\]`)

// allChanges compares a worktree with its baseline. Unlike a binding it takes in excluded files, any
// of setup's that was changed, and ignored ones that a record cites as artifacts.
func allChanges(ctx context.Context, c *site.Site, s *state.State, w *oldWorktree, subs []git.Submodule, dryRun bool) ([]evidence.Change, error) {
	base, err := c.Base(s.Baselines[w.name].Manifest)
	if err != nil {
		return nil, err
	}
	// A dry run does not relink, so git cannot look into the submodules of a repository that was moved.
	var unseen []string
	for _, sub := range subs {
		if dryRun && !sub.Linked() {
			unseen = append(unseen, globSyntax.ReplaceAllString(strings.TrimPrefix(sub.Dir, w.Dir+"/"), `\$0`)+"/**")
		}
	}
	now, err := evidence.Scan(ctx, w.Dir, evidence.ScanOptions{GitDir: w.GitDir, Baseline: base, Exclude: unseen})
	if err != nil {
		return nil, err
	}
	made, err := candidate.SetupFiles(c, s.Baselines[w.name])
	if err != nil {
		return nil, err
	}
	now = slices.DeleteFunc(now, func(e evidence.Entry) bool { return made.State(e.Path) == e.State() })
	files := slices.Clone(s.Identity.Artifacts)
	for _, checkpoint := range s.Checkpoints {
		files = append(files, checkpoint.Artifacts...)
	}
	var cited []evidence.Path
	for _, file := range files {
		if file.Repo != w.name {
			continue
		}
		cited = append(cited, file.Path)
		// Behind a symlink, the bytes that were cited are those of its target.
		target, err := filepath.Rel(disk.Physical(w.Dir), disk.Physical(candidate.FilePath(c, s, file)))
		if err == nil && target != "." && filepath.IsLocal(target) {
			cited = append(cited, evidence.Path(target))
		}
	}
	cited = slices.DeleteFunc(cited, func(path evidence.Path) bool { return now.State(path) != "" })
	ignored, err := evidence.Hash(ctx, w.Dir, cited)
	return append(base.Without(unseen).Changes(now), evidence.Manifest{}.Changes(ignored)...), err
}

// unlanded reports whether a repository's changes are more, or other, than its target branch got.
func unlanded(ctx context.Context, c *site.Site, s *state.State, name string, changes []evidence.Change) (bool, error) {
	promotion := s.Promotion
	if promotion == nil || len(changes) == 0 {
		return len(changes) > 0, nil
	}
	i := slices.IndexFunc(promotion.Repos, func(landing state.Landing) bool { return landing.Repo == name })
	if i < 0 {
		return true, nil
	}
	landing := promotion.Repos[i]
	reviewed, err := c.Source(promotion.Reviewed)
	if err != nil {
		return false, err
	}
	for _, change := range changes {
		if approved, changed := reviewed.Change(change.Path.In(name)); !changed || approved != change.State {
			return true, nil
		}
		// An integrated promotion vouches only for what was committed, and for no stray file.
		if promotion.Integrated &&
			(slices.Contains(landing.Uncommitted, change.Path) || !evidence.Match(s.Contract.Write[name], change.Path)) {
			return true, nil
		}
	}
	if !promotion.Integrated && len(changes) != len(reviewed.Tree(name).Changes) {
		return true, nil
	}
	checkout, err := c.Checkout(ctx, name)
	if err != nil || !checkout.HasCommit(ctx, state.LandedCommit(landing)) {
		return true, err
	}
	// The branch may have been reset since. runagent's own refs prove nothing, except that work
	// which was merged on the forge has no other until it is pulled.
	ownRefs := "refs/runagent/*"
	if promotion.ByPull {
		ownRefs = site.KeptRefs + "*"
	}
	reachable, err := checkout.Reachable(ctx, state.LandedCommit(landing), ownRefs)
	return !reachable, err
}
