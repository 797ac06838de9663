package git

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

func (s scene) registrations() int {
	return strings.Count(s.git("worktree", "list", "--porcelain"), "\nHEAD ") - 1
}

func (s scene) relinks(want bool) {
	s.t.Helper()
	if changed, err := s.Relink(func(string) {}); changed != want || err != nil {
		s.t.Fatalf("Relink: %v, %v", changed, err)
	}
}

func TestWorktreeAfterACrash(t *testing.T) {
	isolateGit(t)
	s, ctx := newScene(t), t.Context()
	base := s.commit("a", "1")
	unmounted := emptyScene(t)
	s.git("worktree", "add", "-q", "--detach", unmounted.Dir)
	unmounted.rm(".")
	s.tripwires()

	w := s.worktree(base)
	if _, err := s.AddWorktree(ctx, w.Dir, base); err == nil {
		t.Fatal("checked out over a full folder")
	}
	w.relinks(false)
	// git was killed while it wrote the registration.
	scene{Repo{Dir: w.GitDir}, t}.put("locked", "initializing", "commondir", "")
	w.rm(".")
	_, err := s.AddWorktree(ctx, w.Dir, base)
	s.ok(err)
	w.wantFiles(s.files())
	s.ok(s.RemoveWorktree(ctx, w.Dir))
	s.ok(s.RemoveWorktree(ctx, w.Dir))
	if _, err := os.Stat(w.Dir); err == nil || s.registrations() != 1 {
		t.Errorf("after removal: %v, %d registrations", err, s.registrations())
	}
	if s.RemoveWorktree(ctx, s.Dir) == nil || s.RemoveWorktree(ctx, filepath.Dir(s.Dir)) == nil {
		t.Error("removed the repository")
	}
}

func TestFailedWorktreeLeavesNothing(t *testing.T) {
	isolateGit(t)
	s, dir := newScene(t), filepath.Join(t.TempDir(), "new")
	base := s.commit(".gitattributes", "a filter=broken\n", "a", "1")
	s.git("config", "filter.broken.smudge", "false")
	s.git("config", "filter.broken.required", "true")
	_, err := s.AddWorktree(t.Context(), dir, base)
	if _, statErr := os.Stat(dir); err == nil || statErr == nil || s.registrations() != 0 {
		t.Errorf("%v, %v, %d registrations", err, statErr, s.registrations())
	}
}

func TestConcurrentWorktrees(t *testing.T) {
	isolateGit(t)
	s := newScene(t)
	base := s.commit("a", "1")
	var group sync.WaitGroup
	for range 8 {
		w := emptyScene(t)
		group.Go(func() {
			name, err := s.AddWorktree(t.Context(), w.Dir, base)
			if err != nil || !Worktree(s.at(".git"), name, w.Dir).registered() || w.files()["a"] != "1" {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
	group.Wait()
	if n := s.registrations(); n != 8 {
		t.Errorf("%d registrations", n)
	}
}

func TestRelink(t *testing.T) {
	isolateGit(t)
	s := newScene(t)
	base := s.commit("a", "1")
	w := s.worktree(base)
	for _, damage := range []func(){
		func() { w.rm(".git") },
		func() { w.put(".git", "gitdir: "+s.at(".git")+"\n") },
		func() { w.put(".git", "->"+s.at(".git")) },
		func() { w.rm(".git"); w.put(".git/precious", "work") },
	} {
		damage()
		w.relinks(true)
		w.relinks(false)
		w.same(w.git("rev-parse", "--absolute-git-dir"), w.GitDir)
		w.wantFiles(s.files())
	}
	if aside, _ := filepath.Glob(w.Dir + ".git-aside-*/.git/precious"); len(aside) != 1 {
		t.Error("the folder that replaced .git was lost")
	}
	scene{Repo{Dir: filepath.Dir(w.Dir)}, t}.put("tree", "->"+s.Dir)
	if _, err := w.Relink(func(string) {}); err == nil {
		t.Error("followed a symlink to the main working tree")
	}
	s.ok(s.RemoveWorktree(t.Context(), w.Dir))
	s.same(s.git("rev-parse", "HEAD")+s.files()["a"], base+"1")
}

// nestedScene has a submodule lib, which has a submodule deep, and an unfilled submodule.
func nestedScene(t *testing.T) (s scene, base string) {
	isolateGit(t)
	s, lib, deep := newScene(t), newScene(t), newScene(t)
	deep.commit("d", "1")
	lib.git("submodule", "add", "-q", deep.Dir, "deep")
	id := lib.commit("l", "1")
	s.git("submodule", "add", "-q", lib.Dir, "vendor/lib")
	s.git("-C", "vendor/lib", "submodule", "update", "-q", "--init")
	s.git("update-index", "--add", "--cacheinfo", "160000,"+id+",unfilled")
	s.ok(os.Mkdir(s.at("unfilled"), 0o755))
	lib.rm(".")
	deep.rm(".")
	return s, s.commit("top", "1")
}

func TestSubmodulesAreFilledMovedAndRemoved(t *testing.T) {
	s, base := nestedScene(t)
	ctx, want := t.Context(), s.files()
	links, err := s.Submodules(ctx, base)
	s.ok(err)
	s.samePaths(links, "unfilled", "vendor/lib")
	w := s.worktree(base)
	w.wantFiles(want)
	w.relinks(false)
	w.same(w.git("status", "--porcelain"), "")
	out, paths := w.export(base)
	out.wantFiles(want)
	s.samePaths(paths, slices.DeleteFunc(slices.Collect(maps.Keys(want)), func(p string) bool { return p == "unfilled/" })...)

	moved, w2 := emptyScene(t), emptyScene(t)
	s.ok(errors.Join(os.Remove(moved.Dir), os.Remove(w2.Dir), os.Rename(s.Dir, moved.Dir), os.Rename(w.Dir, w2.Dir)))
	w2.Repo = Worktree(moved.at(".git"), filepath.Base(w.GitDir), w2.Dir)
	w2.relinks(true)
	w2.same(w2.git("status", "--porcelain"), "")
	s.ok(moved.RemoveWorktree(ctx, w2.Dir))
	for _, path := range []string{".", "vendor/lib", "vendor/lib/deep"} {
		if n := (scene{Repo{Dir: moved.at(path)}, t}).registrations(); n != 0 {
			t.Errorf("%s keeps %d registrations", path, n)
		}
	}
	moved.wantFiles(want)
}

func TestSubmodulesFollowTheirCommit(t *testing.T) {
	s, base := nestedScene(t)
	ctx, before := t.Context(), s.files()
	w := s.worktree(base)
	lib := scene{Repo{Dir: s.at("vendor/lib")}, t}
	scene{Repo{Dir: lib.at("deep")}, t}.commit("d", "2")
	lib.commit("l", "2")
	next := s.commit()

	s.ok(w.Restore(ctx, next, []string{"vendor/lib", "unfilled"}))
	w.wantFiles(s.files())
	tree, err := s.Lay(ctx, base, w.Dir, []string{"vendor/lib", "unfilled"})
	s.ok(err)
	s.same(tree, s.git("rev-parse", next+"^{tree}"))
	if _, err := s.Lay(ctx, base, w.Dir, []string{"vendor/lib/l"}); err == nil {
		t.Error("laid a file inside a submodule")
	}
	w.put("vendor/lib/l", "edited", "vendor/lib/deep/new", "x", "unfilled/new", "x")
	s.ok(w.Restore(ctx, next, []string{"vendor/lib/l", "vendor/lib/deep/new", "unfilled/new"}))
	w.wantFiles(s.files())
	s.ok(w.Restore(ctx, base, []string{"vendor/lib"}))
	w.wantFiles(before)

	s.git("reset", "-q", base)
	s.ok(s.FastForward(ctx, "main", base, next))
	s.same(s.git("status", "--porcelain"), "")
	own, err := s.Overlap(ctx, []string{"vendor", "unfilled"})
	s.ok(err)
	s.samePaths(own, "vendor/lib")

	s.git("update-index", "--cacheinfo", "160000,"+strings.Repeat("1", 40)+",vendor/lib")
	s.git("commit", "-qm", "a commit that was never fetched")
	if _, err := s.AddWorktree(ctx, emptyScene(t).Dir, "HEAD"); !errors.Is(err, ErrNoCommit) {
		t.Errorf("a missing submodule commit: %v", err)
	}
	s.git("update-index", "--force-remove", "vendor/lib")
	s.ok(w.Restore(ctx, s.git("write-tree"), []string{"vendor/lib"}))
	if _, err := os.Stat(w.at("vendor")); err == nil || lib.registrations() != 0 {
		t.Error("a deleted submodule is still there")
	}
}
