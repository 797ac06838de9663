package git

import (
	"strings"
	"testing"
)

func TestDistorted(t *testing.T) {
	isolateGit(t, "git-lfs")
	s := newScene(t)
	s.git("lfs", "install", "--local", "--skip-repo")
	s.git("config", "filter.strip.clean", "sed /guard/d")
	s.git("config", "filter.script.clean", "sh ./strip.sh")
	base := s.commit(
		".gitattributes", "*.id ident\n*.out filter=strip\n*.own filter=script\n",
		"big/.gitattributes", "*.bin filter=lfs -text\n", "big/a.bin", "large",
		"old.id", "$Id$\n", "plain.txt", "guard\n", "plain.dat", "small",
	)
	hash := strings.Repeat("a1", 20)
	for _, test := range []struct {
		name    string
		put     []string
		deleted string
		moved   string
		want    []string
	}{
		{name: "the project's own rules", put: []string{"old.id", "$Id: " + hash + " $\nmore\n", "a.out", "guard\n", "big/a.bin", "new"}},
		{name: "rules that give the files back", put: []string{
			"d/.gitattributes", "* text=auto eol=crlf\n*.bin filter=lfs -text\n*.c ident\n*.u working-tree-encoding=UTF-16LE -text\n",
			"d/a.txt", "one\ntwo\r\n", "d/a.bin", "\x00\r\n", "d/a.c", "$Id$\n", "d/a.u", "a\x00",
		}},
		{name: "LFS for a file that stays as it is", put: []string{".gitattributes", "*.dat filter=lfs\n"}},
		{name: "text within the project's ident", put: []string{"old.id", "a='$Id: '; guard; b='$'\n"}, want: []string{"old.id"}},
		{name: "a new filter", put: []string{"d/.gitattributes", "*.sh filter=strip\n", "d/a.sh", "guard\n", "d/b.sh", "ok\n"}, want: []string{"d/a.sh"}},
		{name: "a file moved under a filter", put: []string{"a.out", "guard\n"}, deleted: "plain.txt", moved: "a.out", want: []string{"a.out"}},
		{name: "a rewritten filter", put: []string{"strip.sh", "sed /guard/d\n", "a.own", "guard\n"}, want: []string{"a.own"}},
		{name: "a binary file called text", put: []string{"d/.gitattributes", "* text\n", "d/a.png", "\x00\r\n"}, want: []string{"d/a.png"}},
		{name: "LFS taken from a stored file", deleted: "big/.gitattributes", want: []string{"big/a.bin"}},
		{name: "an encoding for a stored file", put: []string{".gitattributes", "*.txt working-tree-encoding=UTF-16\n"}, want: []string{"plain.txt"}},
		{name: "a rule that a checkout does not read", put: []string{
			"d/.gitattributes", "#\x00\n*.sh working-tree-encoding=UTF-16LE\n", "d/a.sh", "guard\n",
		}, want: []string{"d/a.sh"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			from := emptyScene(t)
			from.put(test.put...)
			laid := Laid{Base: base, Trusted: base, From: from.Dir, Paths: strings.Fields(test.deleted), Moved: map[string]bool{test.moved: true}}
			for i := 0; i < len(test.put); i += 2 {
				laid.Paths = append(laid.Paths, test.put[i])
			}
			repo, err := s.Borrow(s.at(".git"), t.TempDir())
			from.ok(err)
			laid.Tree, err = repo.Lay(t.Context(), base, laid.From, laid.Paths)
			from.ok(err)
			got, err := repo.Distorted(t.Context(), laid)
			from.ok(err)
			from.samePaths(got, test.want...)
		})
	}
}
