package mirror

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runagent/runagent/internal/git"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// origin makes a repository with real git, and returns a mirror that has its branches main and work.
func origin(t *testing.T, script string) (m *Mirror, from git.Remote, base, head string) {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	cmd := exec.Command("sh", "-ec", `git init -qb main; git config user.name Dev; git config user.email dev@example.invalid
		save() { git add -A; git commit -qm "$1"; }`+"\n"+script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	m, err := Open(t.Context(), filepath.Join(t.TempDir(), "mirror"))
	check(t, err)
	t.Cleanup(m.Close)
	from = git.Remote{URL: dir}
	base, err = m.Tip(t.Context(), from, "refs/heads/main")
	check(t, err)
	head, err = m.Tip(t.Context(), from, "refs/heads/work")
	check(t, err)
	return m, from, base, head
}

func TestDiffIsFromTheSharedCommit(t *testing.T) {
	m, _, base, head := origin(t, `seq 100 > old; echo a > edit; echo a > mode; save start
		git switch -qc work; mv old new; echo 101 >> new; printf b > edit; chmod +x mode; printf '\0' > blob; seq 200000 > large; : > empty
		echo '* -diff' > .gitattributes; git add -A; git update-index --add --cacheinfo "160000,$(git rev-parse HEAD),module"; git commit -qm work
		git switch -q main; echo later > theirs; save later`)
	d, err := m.Diff(t.Context(), base, head)
	check(t, err)
	got := fmt.Sprint(d.Changes)
	for _, want := range []string{"{[old new] 1 }", "{[edit] 2 }", "{[mode] 0 }", "{[blob] 0 binary}", "{[large] 0 larger than 1 MiB}", "{[module] 0 a submodule}", "{[empty] 0 }"} {
		if !strings.Contains(got, want) {
			t.Errorf("%s lacks %s", got, want)
		}
	}
	if len(d.Changes) != 8 || d.Overlaps || !strings.Contains(d.Patch, "+101") || !strings.Contains(d.Patch, "new mode 100755") {
		t.Errorf("got %+v", d)
	}
}

func TestFileAgainstFolderOverlaps(t *testing.T) {
	m, _, base, head := origin(t, `echo a > a; save start; git switch -qc work; mkdir x; echo y > x/y; save work; git switch -q main; echo x > x; save later`)
	if d, err := m.Diff(t.Context(), base, head); err != nil || !d.Overlaps {
		t.Errorf("got %+v, %v", d, err)
	}
}

func TestUndoes(t *testing.T) {
	for _, c := range []struct {
		landed, rest string
		want         bool
	}{
		{"echo x > b", "echo y > c", false},
		{"echo 0 >> a", "sed -i 1d a", false},
		{"echo x > b", "echo y >> b", false},
		{"printf '\\0' > b", "echo y > c", false},
		{"echo x > b", "rm b; echo y > c", true},
		{"echo x >> a", "sed -i s/x/y/ a", true},
		{"sed -i 5d a", "seq 11 > a", true},
		{"sed -i '1d; 5a 1' a", "seq 11 > a", true},
		{"chmod +x a", "chmod -x a; echo x >> a", true},
		{"printf '\\0' > b", "printf '\\0\\0' > b", true},
	} {
		m, from, base, head := origin(t, "seq 10 > a; save start; git branch start; "+c.landed+"; save landed; git switch -qc work; "+c.rest+"; save rest")
		start, err := m.Tip(t.Context(), from, "refs/heads/start")
		check(t, err)
		if got, err := m.Undoes(t.Context(), start, base, head); got != c.want || err != nil {
			t.Errorf("after %q, %q gives %v, %v", c.landed, c.rest, got, err)
		}
	}
}

func TestFetchWantsTheExactCommit(t *testing.T) {
	m, from, _, _ := origin(t, `echo a > a; save start; git branch work`)
	if err := m.Fetch(t.Context(), from, strings.Repeat("a", 40), "refs/heads/work"); err == nil || !strings.Contains(err.Error(), "does not lead to it") {
		t.Errorf("got %v", err)
	}
}

func TestExportMakesNothingLive(t *testing.T) {
	m, _, _, head := origin(t, `mkdir bin; echo run > bin/run; chmod +x bin/run; ln -s /etc link; save start; git branch work`)
	dir := filepath.Join(t.TempDir(), "tree")
	check(t, m.Export(t.Context(), head, dir))
	for name, want := range map[string]string{"bin/run": "run\n", "link": "/etc"} {
		info, err := os.Lstat(filepath.Join(dir, name))
		check(t, err)
		if content, _ := os.ReadFile(filepath.Join(dir, name)); string(content) != want || info.Mode()&^0o666 != 0 {
			t.Errorf("%s has the mode %s and %q", name, info.Mode(), content)
		}
	}
	if _, _, err := m.File(head, "missing", "link"); err == nil {
		t.Error("a link was read as a file")
	}
}

func TestFileInALinkedFolderIsNotMissing(t *testing.T) {
	m, _, _, head := origin(t, `mkdir real; echo a > real/policy; ln -s real link; echo a > plain; save start
		git update-index --add --cacheinfo "160000,$(git rev-parse HEAD),module"; git commit -qm module; git branch work`)
	for file, refused := range map[string]bool{"link/policy": true, "module/policy": true, "real/other": false, "plain/policy": false, "other": false} {
		if name, _, err := m.File(head, file); name != "" || (err != nil) != refused {
			t.Errorf("%s: got %q, %v", file, name, err)
		}
	}
}

func TestMirrorCutOffInAFetchStartsAfresh(t *testing.T) {
	m, from, base, _ := origin(t, `echo a > a; save start; git branch work`)
	check(t, os.WriteFile(m.fetching(), nil, 0o644))
	refs, _ := filepath.Glob(filepath.Join(m.dir, "refs/mirror/*"))
	check(t, os.WriteFile(refs[0], nil, 0o644))
	m.Close()
	m, err := Open(t.Context(), m.dir)
	check(t, err)
	defer m.Close()
	if tip, err := m.Tip(t.Context(), from, "refs/heads/main"); tip != base {
		t.Errorf("got %s, %v", tip, err)
	}
}
