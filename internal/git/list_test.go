package git

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// repoToList runs a script in a new repository, with a HOME and PATH of its own.
func repoToList(t *testing.T, script string) Repo {
	t.Helper()
	program, err := exec.LookPath("git")
	if err != nil {
		t.Skip("git is not installed")
	}
	t.Setenv("PATH", filepath.Dir(program)+":/usr/bin:/bin")
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", os.Getenv("HOME"))
	cmd := exec.Command("sh", "-ec", "git init -q; git config user.name Test; git config user.email test@example.invalid; "+script)
	cmd.Dir = t.TempDir()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s%v", out, err)
	}
	return Repo{Dir: cmd.Dir}
}

func TestListFilesAndFolder(t *testing.T) {
	repo := repoToList(t, `mkdir d skip; touch a d/b d/c skip/x; git add d/b; git init -q nest`)
	all, err := repo.ListFiles(t.Context(), "/skip/")
	if slices.Sort(all.Paths); err != nil || !slices.Equal(all.Paths, []string{"a", "d/b", "d/c", "nest"}) {
		t.Errorf("files are %q: %v", all.Paths, err)
	}
	if folder, err := repo.ListFolder(t.Context(), "d"); err != nil || !slices.Equal(folder.Paths, []string{"d/b", "d/c"}) {
		t.Errorf("d holds %q: %v", folder.Paths, err)
	}
}

func TestListHeadTellsUnbornFromDamaged(t *testing.T) {
	const commit = `touch a; git add a; git commit -qm a; `
	if paths, err := repoToList(t, commit+`git rm -q a`).ListHead(t.Context()); err != nil || !slices.Equal(paths, []string{"a"}) {
		t.Errorf("HEAD holds %q: %v", paths, err)
	}
	if paths, err := repoToList(t, `touch a`).ListHead(t.Context()); err != nil || len(paths) != 0 {
		t.Errorf("an unborn HEAD holds %q: %v", paths, err)
	}
	if _, err := repoToList(t, commit+`rm -rf .git/objects/??`).ListHead(t.Context()); err == nil {
		t.Error("listed a HEAD whose commit is missing")
	}
}

func TestPathsSurviveAnySplitOfTheOutput(t *testing.T) {
	const printed = "a\x00d/b\nc\x00nest/\x00"
	for size := 1; size <= len(printed); size++ {
		var w pathWriter
		for piece := range slices.Chunk([]byte(printed), size) {
			_, _ = w.Write(piece)
		}
		if got := w.paths(); !slices.Equal(got, []string{"a", "d/b\nc", "nest"}) {
			t.Errorf("pieces of %d bytes give %q", size, got)
		}
	}
}
