package git

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestRefsAreReadAsGitReadsThem(t *testing.T) {
	inBothFormats(t, func(t *testing.T, s scene) {
		s.commit("a", "1")
		for _, step := range [][]string{
			{"status"}, {"pack-refs", "--all"}, {"commit", "--allow-empty", "-m", "loose over packed"},
			{"switch", "-c", "deep/er"}, {"commit", "--allow-empty", "-m", "elsewhere"},
			{"symbolic-ref", "refs/heads/alias", "refs/heads/main"}, {"symbolic-ref", "HEAD", "refs/heads/alias"},
			{"switch", "--detach", "deep/er"},
		} {
			s.git(step...)
			head, headErr := s.Head(t.Context())
			branch, branchErr := s.Branch(t.Context())
			tip, tipErr := s.Tip(t.Context(), "main")
			s.ok(errors.Join(headErr, branchErr, tipErr))
			s.same(head, s.git("rev-parse", "HEAD"))
			s.same(branch, s.git("branch", "--show-current"))
			s.same(tip, s.git("rev-parse", "main"))
		}
	})
}

func TestOnlyAnswersAboutIDsAreKept(t *testing.T) {
	isolateGit(t)
	s := newScene(t)
	base := s.commit("a", "1")
	var want []string
	for _, name := range []string{"b", "c"} {
		want = append(want, name)
		for _, to := range []string{s.commit(name, "1"), "HEAD"} {
			got, err := s.ChangedPaths(t.Context(), base, to)
			s.ok(err)
			s.samePaths(got, want...)
		}
	}
}

func TestGitAcceptsOurRegistrations(t *testing.T) {
	inBothFormats(t, func(t *testing.T, s scene) {
		base := s.commit("a", "1")
		for _, name := range []string{"same", "same", "same", "odd name..lock"} {
			w := scene{Repo{Dir: filepath.Join(emptyScene(t).Dir, name)}, t}
			for range 2 { // The second replaces the registration of a deleted folder.
				s.ok(os.RemoveAll(w.Dir))
				_, err := s.AddWorktree(t.Context(), w.Dir, base)
				s.ok(err)
			}
			s.same(w.git("status", "--porcelain"), "")
			own := w.commit("a", w.Dir)
			s.git("gc", "-q", "--prune=now")
			s.git("worktree", "prune")
			s.same(w.git("rev-parse", "HEAD^{commit}"), own)
		}
		s.git("fsck", "--strict")
		if n := s.registrations(); n != 4 {
			t.Errorf("%d registrations", n)
		}
	})
}

func TestOurOwnCommitsAreKnownWithoutGit(t *testing.T) {
	isolateGit(t)
	s, ctx := newScene(t), t.Context()
	base := s.commit("a", "1")
	plain := s.git("rev-parse", "HEAD^{tree}")
	s.git("update-index", "--add", "--cacheinfo", modeGitlink+","+base+",sub")
	trees := map[string][]string{plain: nil, s.git("write-tree"): {"sub"}}
	var bare string
	for tree, links := range trees {
		_, err := s.treeEntries(ctx, tree)
		s.ok(err)
		id, err := s.CommitTree(ctx, tree, "x", base)
		s.ok(err)
		got, err := s.Submodules(ctx, id)
		s.ok(err)
		s.samePaths(got, links...)
		if backward, err := s.IsAncestor(ctx, id, base); backward || err != nil {
			t.Errorf("backward: %v, %v", backward, err)
		}
		if tree == plain {
			bare = id
		}
	}
	blob := s.git("rev-parse", bare+":a")
	t.Setenv("PATH", "")
	entries, listErr := s.treeEntries(ctx, bare)
	forward, err := s.IsAncestor(ctx, base, bare)
	s.ok(errors.Join(listErr, err))
	if !forward || len(entries) != 1 || entries["a"].id != blob {
		t.Errorf("descends: %v, and holds %v", forward, entries)
	}
}
