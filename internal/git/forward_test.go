package git

import (
	"errors"
	"os"
	"os/exec"
	"testing"
)

func TestOverlapStopsFastForward(t *testing.T) {
	isolateGit(t)
	template := newScene(t)
	from, to, paths := template.everyChange()
	template.git("reset", "-q", "--hard", from)
	for _, c := range []struct {
		name, path string
		change     func(s scene)
	}{
		{"unstaged", "new\nline", func(s scene) { s.put("new\nline", "mine") }},
		{"staged only", "run", func(s scene) { s.put("run", "mine"); s.git("add", "run"); s.put("run", "plain") }},
		{"deleted", "run", func(s scene) { s.rm("run") }},
		{"deletion staged", "run", func(s scene) { s.git("rm", "-q", "run") }},
		{"mode", "run", func(s scene) { s.ok(os.Chmod(s.at("run"), 0o755)) }},
		{"link target", "link", func(s scene) { s.put("link", "->mine") }},
		{"link made a file", "link", func(s scene) { s.put("link", "same") }},
		{"assume-unchanged", "run", func(s scene) { s.git("update-index", "--assume-unchanged", "run"); s.put("run", "mine") }},
		{"skip-worktree", "run", func(s scene) { s.git("update-index", "--skip-worktree", "run"); s.put("run", "mine") }},
		{"same size and time", "run", func(s scene) {
			s.git("config", "core.trustctime", "false")
			s.git("status")
			info, _ := os.Stat(s.at("run"))
			s.ok(errors.Join(os.WriteFile(s.at("run"), []byte("PLAIN"), 0o644), os.Chtimes(s.at("run"), info.ModTime(), info.ModTime())))
		}},
		{"ignored", "new.log", func(s scene) { s.put("new.log", "mine") }},
		{"ignored, in a folder that becomes a file", "folder/b/x.log", func(s scene) { s.put("folder/b/x.log", "mine") }},
		{"untracked folder where a file comes", "new.log/x", func(s scene) { s.put("new.log/x", "mine") }},
		{"nested repository", "new.log", func(s scene) { s.git("init", "-q", "--template=", "new.log") }},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := emptyScene(t)
			s.ok(exec.Command("cp", "-RP", template.Dir+"/.", s.Dir).Run())
			c.change(s)
			want := s.files()
			own, err := s.Overlap(t.Context(), paths)
			s.ok(err)
			s.samePaths(own, c.path)
			refusal, ok := errors.AsType[*OverlapError](s.FastForward(t.Context(), "main", from, to))
			if !ok {
				t.Fatal("not refused for the overlap")
			}
			s.samePaths(refusal.Paths, c.path)
			s.wantFiles(want)
			s.same(s.git("rev-parse", "main"), from)
		})
	}
}

func TestOverlapAboveAPath(t *testing.T) {
	isolateGit(t)
	s := newScene(t)
	s.commit("tracked", "1", "dir/a", "1")
	s.put("file", "mine", "link", "->dir", "dir/beside", "mine")
	own, err := s.Overlap(t.Context(), []string{"file/a/b", "link/a", "tracked/a", "dir/a"})
	s.ok(err)
	s.samePaths(own, "file", "link")
}

func TestCleanCheckoutsDoNotOverlap(t *testing.T) {
	inBothFormats(t, func(t *testing.T, s scene) {
		paths := append([]string{"far/a", "crlf"}, oddNames...)
		for _, path := range paths {
			s.put(path, "1\n")
		}
		s.commit("crlf", "1\r\n")
		s.git("config", "core.autocrlf", "true")
		s.git("config", "core.fileMode", "false")
		s.rm(paths...)
		s.git("checkout", ".")
		s.git("sparse-checkout", "set", "--sparse-index", "d ir")
		s.ok(os.Chmod(s.at("crlf"), 0o755))
		s.same(s.files()["-dash"]+s.files()["far/a"], "1\r\n")
		own, err := s.Overlap(t.Context(), paths)
		s.ok(err)
		s.samePaths(own)
	})
}

func TestFastForwardKeepsOtherWork(t *testing.T) {
	inBothFormats(t, func(t *testing.T, s scene) {
		from, to, _ := s.everyChange()
		want := s.files()
		s.git("reset", "-q", "--hard", from)
		s.put("same", "staged")
		s.git("add", "same")
		s.put("same", "unstaged", "untracked", "x", "mine.log", "x", "run", "plain")
		want["same"], want["untracked"], want["mine.log"] = "unstaged", "x", "x"
		for key, value := range map[string]string{"merge.autoStash": "true", "merge.ff": "false", "merge.verifySignatures": "true", "pull.twohead": "ours", "branch.main.mergeOptions": "--squash"} {
			s.git("config", key, value)
		}
		s.tripwires()
		for range 2 {
			s.ok(s.FastForward(t.Context(), "main", from, to))
			s.wantFiles(want)
			s.same(s.git("rev-parse", "main"), to)
			s.same(s.git("status", "--porcelain"), "MM same\n?? untracked")
		}
	})
}

func TestFastForwardFinishesAfterTheFilesMoved(t *testing.T) {
	isolateGit(t)
	s := newScene(t)
	from, to, _ := s.everyChange()
	s.git("reset", "-q", "--soft", from)
	s.ok(s.FastForward(t.Context(), "main", from, to))
	s.same(s.git("rev-parse", "main")+s.git("status", "--porcelain"), to)
}

func TestFastForwardElsewhere(t *testing.T) {
	isolateGit(t)
	s, linked, ctx := newScene(t), emptyScene(t), t.Context()
	first, second, third := s.commit("a", "1"), s.commit("a", "2"), s.commit("a", "3")
	s.git("branch", "free", first)
	s.git("worktree", "add", "-q", "-b", "a=b", linked.Dir, first)
	for branch, want := range map[string]string{"main": s.Dir, "a=b": linked.Dir, "free": ""} {
		tree, found, err := linked.CheckedOut(ctx, branch)
		if tree.Dir != want || found != (want != "") || err != nil {
			t.Errorf("%s is checked out in %q: %v, %v", branch, tree.Dir, found, err)
		}
	}
	for _, branch := range []string{"free", "a=b"} {
		if err := s.FastForward(ctx, branch, second, third); !errors.Is(err, ErrMoved) {
			t.Errorf("from the wrong commit: %v", err)
		}
		s.ok(s.FastForward(ctx, branch, first, second))
		if s.FastForward(ctx, branch, second, first) == nil {
			t.Error("went backwards")
		}
		s.same(s.git("rev-parse", branch), second)
	}
	s.same(s.files()["a"]+linked.files()["a"], "32")

	linked.git("-c", "sequence.editor=echo break >", "rebase", "-qi", first)
	if s.FastForward(ctx, "a=b", second, third) == nil {
		t.Error("moved a branch that is being rebased")
	}
}
