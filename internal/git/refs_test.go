package git

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestFind(t *testing.T) {
	isolateGit(t)
	outside := emptyScene(t)
	outside.git("init", "-q", "odd\nname")
	outside.git("init", "-q", "--bare", "bare")
	s := scene{Repo{Dir: outside.at("odd\nname")}, t}
	linked := s.worktree(s.commit("a/b/file", ""))
	outside.put("link", "->"+s.at("a/b"))
	t.Setenv("GIT_DIR", outside.at("bare"))
	for dir, want := range map[string]string{s.Dir: s.Dir, s.at("a/b"): s.Dir, outside.at("link"): s.Dir, linked.at("a"): linked.Dir} {
		top, commonDir, err := Find(t.Context(), dir)
		s.ok(err)
		s.same(top.Dir, want)
		s.same(commonDir, s.at(".git"))
	}
	for _, dir := range []string{outside.Dir, outside.at("bare"), s.at("missing"), s.at("a/b/file"), s.at(".git")} {
		if _, _, err := Find(t.Context(), dir); !errors.Is(err, ErrNoRepo) {
			t.Errorf("%s: %v", dir, err)
		}
	}
}

func TestRefs(t *testing.T) {
	inBothFormats(t, func(t *testing.T, s scene) {
		ctx := t.Context()
		if _, err := s.Head(ctx); !errors.Is(err, ErrNoCommit) {
			t.Errorf("unborn HEAD: %v", err)
		}
		first, second := s.commit(), s.commit()
		s.git("tag", "main", first)
		s.git("tag", "tag")
		s.git("branch", "topic/a", first)
		head, _ := s.Head(ctx)
		branch, _ := s.Branch(ctx)
		tip, _ := s.Tip(ctx, "main")
		s.same(head+branch+tip, second+"main"+second)
		for _, name := range []string{"missing", "tag", "main~1", "topic", "m*", ""} {
			if _, err := s.Tip(ctx, name); !errors.Is(err, ErrNoCommit) {
				t.Errorf("Tip(%q): %v", name, err)
			}
		}
		forward, _ := s.IsAncestor(ctx, first, second)
		backward, err := s.IsAncestor(ctx, second, first)
		s.ok(err)
		unknown := strings.Repeat("1", len(first))
		if _, err := s.IsAncestor(ctx, unknown, first); !forward || backward || err == nil {
			t.Errorf("IsAncestor: %v, %v, %v", forward, backward, err)
		}
		if !s.HasCommit(ctx, first) || s.HasCommit(ctx, unknown) || s.HasCommit(ctx, s.git("rev-parse", "HEAD^{tree}")) {
			t.Error("HasCommit is wrong")
		}
		for commit, want := range map[string]bool{first: true, unknown: false} {
			if on, err := s.OnBranch(ctx, commit, s.git("branch", "--show-current")); on != want || err != nil {
				t.Errorf("OnBranch(%s): %v, %v", commit, on, err)
			}
		}
		s.git("checkout", "-q", "--detach")
		branch, err = s.Branch(ctx)
		s.ok(err)
		s.same(branch, "")
	})
}

func TestIgnoredFilesCanBeAdded(t *testing.T) {
	isolateGit(t)
	s := newScene(t)
	s.commit(".gitignore", "*.log\nruntime/\n", "kept.log", "")
	files := []string{"a.log", ":(x).log", "-a.log", "a.txt", "other.log"}
	for _, name := range files {
		s.ok(os.WriteFile(s.Dir+"/"+name, nil, 0o644))
	}
	ignored, err := s.Ignored(t.Context(), append(files[:4:4], "kept.log", "missing.log"))
	s.ok(err)
	s.ok(s.IntendToAdd(t.Context(), ignored))
	s.same(s.git("ls-files"), "-a.log\n.gitignore\n:(x).log\na.log\nkept.log")
}

func TestCommitsAndIdentity(t *testing.T) {
	isolateGit(t)
	s, ctx := newScene(t), t.Context()
	base := s.commit("a", "1")
	tree := s.git("rev-parse", "HEAD^{tree}")
	person, err := s.Person(ctx)
	s.ok(err)
	s.same(person, "Test <test@example.com>")
	const message = "--amend $(x)\n\n# kept\n"
	id, err := s.CommitAsUser(ctx, UserCommit{Tree: tree, Parent: base, Message: message, Fallback: person})
	s.ok(err)
	s.same(s.git("log", "-1", "--format=%an %P %T %B", id), "Test "+base+" "+tree+" "+message)

	s.ok(os.Remove(os.Getenv("HOME") + "/.gitconfig"))
	_, err = s.Person(ctx)
	if !errors.Is(err, ErrNoIdentity) {
		t.Errorf("without an identity: %v", err)
	}
	id, err = s.SaveCommit(ctx, "refs/runagent/saved", tree, base, "x")
	s.ok(err)
	s.same(s.git("log", "-1", "--format=%H %an %cn", "refs/runagent/saved"), id+" runagent runagent")
	s.same(s.git("rev-parse", "HEAD"), base)
}

func TestMerge(t *testing.T) {
	inBothFormats(t, func(t *testing.T, s scene) {
		base := s.commit("both", "1\n2\n3\n4\n5\n", "cla\nsh", "base\n")
		ours := s.commit("both", "one\n2\n3\n4\n5\n", "cla\nsh", "mine\n")
		s.git("checkout", "-q", "--orphan", "rewritten")
		clean := s.commit("both", "1\n2\n3\n4\nfive\n", "cla\nsh", "base\n")
		clashing := s.commit("cla\nsh", "yours\n")
		refs := s.git("for-each-ref")
		t.Setenv("GIT_AUTHOR_NAME", "") // Merging needs no identity.

		tree, conflicts, err := s.Merge(t.Context(), base, ours, clean)
		s.ok(err)
		s.samePaths(conflicts)
		s.same(s.git("show", tree+":both", tree+":cla\nsh"), "one\n2\n3\n4\nfive\nmine")

		tree, conflicts, err = s.Merge(t.Context(), base, ours, clashing)
		s.ok(err)
		s.samePaths(conflicts, "cla\nsh")
		if text := s.git("show", tree+":cla\nsh"); !strings.Contains(text, "ours\nmine\n=======\nyours\n>>>>>>> ") || !strings.HasSuffix(text, "theirs") {
			t.Errorf("markers: %s", text)
		}
		if _, _, err := s.Merge(t.Context(), base, ours, "missing"); err == nil {
			t.Error("merged a missing commit")
		}
		s.same(s.git("for-each-ref"), refs)
		s.same(s.git("status", "--porcelain"), "")
	})
}

func TestDiff(t *testing.T) {
	isolateGit(t)
	s := newScene(t)
	from, to := s.commit("src/a", "old\n", ".gitattributes", "* diff=x\n"), s.commit("src/a", "new\n")
	for key, value := range map[string]string{"diff.x.textconv": "false", "diff.external": "false", "color.ui": "always", "diff.noprefix": "true"} {
		s.git("config", key, value)
	}
	var out strings.Builder
	s.ok(s.Diff(t.Context(), from, to, &out, "engine"))
	if !strings.HasSuffix(out.String(), "--- a/engine/src/a\n+++ b/engine/src/a\n@@ -1 +1 @@\n-old\n+new\n") {
		t.Error(out.String())
	}
}

func TestRemoteForWantsTheWholeOwner(t *testing.T) {
	isolateGit(t)
	s := newScene(t)
	s.git("remote", "add", "fork", "https://forge.invalid/not-acme/app.git")
	s.git("remote", "add", "origin", "git@forge.invalid:Acme/app.git")
	s.git("remote", "add", "web", "https://forge.invalid/acme/site/")
	for repo, want := range map[string]string{"acme/app": "origin", "not-acme/app": "fork", "acme/site": "web", "me/app": ""} {
		s.same(s.RemoteFor(t.Context(), repo), want)
	}
}

func TestDirtySeesNewFilesThatStatusIsToldToHide(t *testing.T) {
	isolateGit(t)
	s := newScene(t)
	s.commit("a", "1")
	s.git("config", "status.showUntrackedFiles", "no")
	for _, want := range []bool{false, true} {
		if dirty, err := s.Dirty(t.Context()); dirty != want || err != nil {
			t.Errorf("Dirty = %v, %v, want %v", dirty, err, want)
		}
		s.put("new", "")
	}
}

// Each side's command in a note must give exactly that side's tree.
func TestMergeNotes(t *testing.T) {
	isolateGit(t)
	for name, sides := range map[string][2]string{
		"binary":           {`printf '\0ours' > a; chmod +x a`, `printf '\0theirs' > a`},
		"modify or delete": {`echo ours >> a`, `rm a`},
		"mode":             {`echo same > "it's"; chmod +x "it's"`, `echo same > "it's"`},
		"symlinks":         {`ln -s ours ./-l`, `ln -s theirs ./-l`},
		"file or symlink":  {`echo ours >> a`, `rm a; ln -s theirs a`},
		"file or folder":   {`echo ours > b`, `mkdir b; echo theirs > b/c`},
		"folder or file":   {`mkdir b; echo ours > b/c`, `echo theirs > b`},
		"two renames":      {`mv a ours`, `mv a theirs`},
		"rename or delete": {`rm a`, `mv a theirs`},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			shell := func(script string) {
				s.git("-c", "alias.do=!set -e; "+script+"; git add -A; git commit -q --allow-empty -m step", "do")
			}
			base := s.commit("a", "base\n")
			var commits [2]string
			for i, script := range sides {
				shell("git checkout -q " + base + "; " + script)
				commits[i] = s.git("rev-parse", "HEAD")
			}
			tree, _, err := s.Merge(t.Context(), base, commits[0], commits[1])
			s.ok(err)
			for i, commit := range commits {
				shell(fmt.Sprintf(`git read-tree --reset -u %s; notes=$(git grep -l '^<<<<<<< '); `+
					`for note in $notes; do eval "$(grep '^  ' "./$note" | sed -n %dp)"; done`, tree, i+1))
				s.same(s.git("ls-tree", "-r", "HEAD"), s.git("ls-tree", "-r", commit))
			}
		})
	}
}
