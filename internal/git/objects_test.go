package git

import (
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
)

// onlyGit is the same repository, in a form that none of the shortcuts takes.
func (s scene) onlyGit() Repo { return Repo{Dir: s.Dir, GitDir: s.at(".git")} }

func (s scene) agree(got any, err error) func(want any, err error) {
	s.t.Helper()
	s.ok(err)
	return func(want any, err error) {
		s.t.Helper()
		if s.ok(err); !reflect.DeepEqual(got, want) {
			s.t.Fatalf("got %q, and git says %q", got, want)
		}
	}
}

func TestLooseObjectsReadAsGitReadsThem(t *testing.T) {
	isolateGit(t)
	s, ctx := newScene(t), t.Context()
	from, to, paths := s.everyChange()
	spans := []Span{{from, to}, {to, s.commit()}}
	s.agree(s.objects(0).entries(ctx, to))(s.onlyGit().treeEntries(ctx, to))
	s.agree(s.objects(0).spanChanges(ctx, spans))(s.onlyGit().SpanChanges(ctx, spans))
	s.agree(s.objects(0).fileIDs(ctx, to, paths))(s.onlyGit().FileIDs(ctx, to, paths))
	s.agree(s.ChangedPaths(ctx, to, from))(s.onlyGit().ChangedPaths(ctx, to, from))
	if !s.objects(0).leadsTo(spans[1].To, from) || s.objects(0).leadsTo(from, to) {
		t.Error("the ancestry is wrong")
	}

	s.git("replace", to, from)
	s.agree(s.SpanChanges(ctx, spans))(s.onlyGit().SpanChanges(ctx, spans))
	s.git("pack-refs", "--all")
	s.agree(s.SpanChanges(ctx, spans))(s.onlyGit().SpanChanges(ctx, spans))
	s.git("replace", "-d", to)
	s.rm(".git/objects/" + to[:2] + "/" + to[2:])
	s.agree(s.SpanChanges(ctx, spans))(map[string][]FileChange{}, nil)
}

func TestPlainFilesAreLaidAsGitLaysThem(t *testing.T) {
	isolateGit(t)
	s, ctx := newScene(t), t.Context()
	base := s.commit("a.b", "1", "a/b", "2", "a0", "3", "gone/deep/file", "4", "run", "5", "link", "->run", "kept/file", "6")
	work := emptyScene(t)
	work.put("a/b", "crlf\r\n", "a-/new", "", "run", "#!", "a/c/d", "new")
	paths := []string{"a-/new", "a/b", "a/c/d", "gone/deep/file", "never/there", "run"}
	for _, packed := range []bool{false, true} {
		if packed {
			s.git("gc", "-q", "--prune=now")
			clear(answers.said)
		}
		tree, err := s.objects(layAsks).lay(ctx, base, work.Dir, paths)
		if !systemFilesInEtc() { // This git's settings are not known, so it does all the laying.
			tree, err = s.Lay(ctx, base, work.Dir, paths)
		}
		s.ok(err)
		s.git("fsck", "--strict", "--no-dangling", tree)
		s.agree(tree, nil)(s.onlyGit().Lay(ctx, base, work.Dir, paths))
	}

	borrowed, err := s.Borrow(s.at(".git"), t.TempDir())
	s.ok(err)
	work.put("run", "changed")
	tree, err := borrowed.Lay(ctx, base, work.Dir, paths)
	s.ok(err)
	commit, err := borrowed.CommitTree(ctx, tree, "Work\n", base)
	s.ok(err)
	s.agree(borrowed.line(ctx, "log", "-1", "--format=%T %P %an %ce %s", commit))(tree+" "+base+" runagent runagent@localhost Work", nil)
	if s.HasCommit(ctx, commit) {
		t.Error("a borrower wrote to the repository")
	}
}

func TestWhatGitWouldConvertIsLeftToGit(t *testing.T) {
	isolateGit(t)
	ctx, home := t.Context(), scene{Repo{Dir: os.Getenv("HOME")}, t}
	const rule = "* text\n"
	cases := map[string]func(s, work scene){
		"in the tree":     func(s, _ scene) { s.commit("dir/.gitattributes", rule) },
		"in the folder":   func(_, work scene) { work.put(".gitattributes", rule) },
		"in info":         func(s, _ scene) { s.put(".git/info/attributes", rule) },
		"the user's":      func(_, _ scene) { home.put(".config/git/attributes", rule) },
		"autocrlf":        func(s, _ scene) { s.git("config", "core.autocrlf", "input") },
		"the user's, too": func(_, _ scene) { home.put(".config/git/config", "[core]\nautocrlf\n") },
		"a named file": func(s, _ scene) {
			s.put("rules", rule)
			s.git("config", "core.attributesFile", s.at("rules"))
		},
		"included": func(s, _ scene) {
			s.git("config", "include.path", "more")
			_, err := s.config(ctx)
			s.ok(err)
			s.put(".git/more", "[core]\nautocrlf = input\n")
		},
	}
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		s, work := newScene(t), emptyScene(t)
		s.commit("dir/other", "x")
		work.put("dir/file", "line\r\n")
		for _, want := range []string{"6", "5"} {
			tree, err := s.Lay(ctx, s.git("rev-parse", "HEAD"), work.Dir, []string{"dir/file"})
			if s.ok(err); s.git("cat-file", "-s", tree+":dir/file") != want {
				t.Errorf("%s: the stored file has not %s bytes", name, want)
			}
			cases[name](s, work)
		}
		s.ok(os.RemoveAll(filepath.Join(home.Dir, ".config")))
	}
}
