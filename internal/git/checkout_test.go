package git

import (
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestLayExportAndRestoreAgreeWithGit(t *testing.T) {
	inBothFormats(t, func(t *testing.T, s scene) {
		ctx := t.Context()
		from, to, paths := s.everyChange()
		after := s.files()
		s.git("checkout", "-q", from)
		before := s.files()
		s.git("config", "core.fileMode", "false")
		s.git("sparse-checkout", "set", "--sparse-index", "gone")
		sparse, index := s.files(), s.git("ls-files", "-t", "--stage")

		out, listed := s.export(to)
		out.wantFiles(after)
		s.samePaths(listed, slices.Collect(maps.Keys(after))...)
		if _, err := s.Export(ctx, to, out.Dir); err == nil {
			t.Error("exported into a full folder")
		}
		out.rm("same")
		tree, err := s.Lay(ctx, from, out.Dir, paths)
		s.ok(err)
		s.same(tree, s.git("rev-parse", to+"^{tree}"))

		w := s.worktree(from)
		w.wantFiles(before)
		for _, step := range []string{to, to, from, from} {
			s.ok(w.Restore(ctx, step, paths))
			w.wantFiles(map[string]map[string]string{from: before, to: after}[step])
			w.same(w.git("diff", "--cached", "--name-only"), "")
		}
		s.ok(w.Detach(ctx, to))
		w.wantFiles(before)
		w.same(w.git("rev-parse", "HEAD")+w.git("diff", "--cached", "--name-only"), to)

		s.wantFiles(sparse)
		s.same(s.git("ls-files", "-t", "--stage"), index)
	})
}

func TestDetachMovesNoBranch(t *testing.T) {
	isolateGit(t)
	s := newScene(t)
	first, second := s.commit("a", "1"), s.commit("a", "2")
	s.ok(s.Detach(t.Context(), first))
	s.same(s.git("rev-parse", "main", "HEAD"), second+"\n"+first)
	s.same(s.git("status", "--porcelain"), " M a")
}

func TestLineEndingsAndAttributes(t *testing.T) {
	isolateGit(t)
	s, ctx := newScene(t), t.Context()
	base := s.commit("a.txt", "1\n", "raw/.gitattributes", "* -text\n", "raw/b", "1\n", ".gitattributes", "*.lf eol=lf\n", "c.lf", "1\n")
	s.git("config", "core.autocrlf", "true")
	out, _ := s.export(base)
	w := s.worktree(base)
	out.wantFiles(w.files())
	s.same(w.files()["a.txt"]+w.files()["raw/b"], "1\r\n1\n")

	from := emptyScene(t)
	from.put("a.txt", "2\r\n", "raw/b", "2\r\n")
	tree, err := s.Lay(ctx, base, from.Dir, []string{"a.txt", "raw/b"})
	s.ok(err)
	s.same(s.git("show", tree+":a.txt", tree+":raw/b"), "2\n2\r")
	tree, err = s.Lay(ctx, base, from.Dir, []string{"raw/b", "raw/.gitattributes", ".gitattributes"})
	s.ok(err)
	s.same(s.git("show", tree+":raw/b"), "2")

	w.put(".gitattributes", "*.lf eol=crlf\n", "c.lf", "edited")
	s.ok(w.Restore(ctx, base, []string{"c.lf", ".gitattributes"}))
	s.same(w.files()["c.lf"], "1\n")
}

func TestLFS(t *testing.T) {
	isolateGit(t, "git-lfs")
	s, ctx := newScene(t), t.Context()
	s.git("lfs", "install", "--local", "--skip-repo")
	base := s.commit(".gitattributes", "*.bin filter=lfs -text\n", "a.bin", "first")
	w := s.worktree(base)
	w.wantFiles(s.files())
	from := emptyScene(t)
	from.put("a.bin", "second")
	tree, err := w.Lay(ctx, base, from.Dir, []string{"a.bin"})
	s.ok(err)
	if blob := s.git("cat-file", "blob", tree+":a.bin"); !strings.Contains(blob, "oid sha256:") {
		t.Fatalf("not a pointer: %q", blob)
	}
	next, err := s.CommitTree(ctx, tree, "next", base)
	s.ok(err)
	out, _ := s.export(next)
	s.same(out.files()["a.bin"], "second")
	s.ok(w.Restore(ctx, tree, []string{"a.bin"}))
	s.ok(s.FastForward(ctx, "main", base, next))
	w.wantFiles(out.files())
	s.wantFiles(out.files())
}

func TestPartialClone(t *testing.T) {
	isolateGit(t)
	origin, s := newScene(t), emptyScene(t)
	base := origin.commit("top", "1", "far/a", "2", "far/b", "3")
	origin.git("config", "uploadpack.allowFilter", "true")
	s.git("clone", "-q", "--filter=blob:none", "--sparse", "file://"+origin.Dir, ".")
	from := emptyScene(t)
	from.put("far/a", "new")
	tree, err := s.Lay(t.Context(), base, from.Dir, []string{"far/a"})
	s.ok(err)
	s.worktree(base).wantFiles(origin.files())
	s.same(tree, origin.git("rev-parse", origin.commit("far/a", "new")+"^{tree}"))
}

func TestPathsThatGitCannotTrack(t *testing.T) {
	isolateGit(t)
	s, from := newScene(t), emptyScene(t)
	base := s.commit("a", "1")
	from.put("git~1", "x")
	s.ok(syscall.Mkfifo(from.at("fifo"), 0o644))
	for _, path := range []string{"", "../x", "/x", ".git/config", "a/.GIT/x", "a\x00b", "git~1", "fifo"} {
		if _, err := s.Lay(t.Context(), base, from.Dir, []string{path}); err == nil {
			t.Errorf("laid %q", path)
		}
	}
	if s.Restore(t.Context(), base, []string{".git/config"}) == nil {
		t.Error("restored a path in .git")
	}
}

func TestRestoreFollowsNoSymlink(t *testing.T) {
	isolateGit(t)
	s, outside := newScene(t), emptyScene(t)
	base := s.commit("dir/a", "1", "file", "1", "other", "1")
	outside.put("a", "theirs", "b", "theirs")
	s.ok(os.Mkdir(outside.at("empty"), 0o755))
	want := outside.files()
	s.put("dir", "->"+outside.Dir, "file", "->"+outside.at("a"), "link", "->"+outside.Dir, "other", "edited")
	s.ok(s.Restore(t.Context(), base, []string{"dir/a", "dir/b", "file", "link/b", "link/empty/x"}))
	outside.wantFiles(want)
	s.wantFiles(map[string]string{"dir/a": "1", "file": "1", "link": "->" + outside.Dir, "other": "edited"})
}
