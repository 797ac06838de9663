package evidence

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/runagent/runagent/schema"
)

// isolate gives the test its own HOME and git identity, and a PATH of system folders and git's.
func isolate(t testing.TB) {
	t.Helper()
	program, err := exec.LookPath("git")
	if err != nil {
		t.Skip("git is not installed")
	}
	folders := filepath.Dir(program)
	if b3sum, err := exec.LookPath("b3sum"); err == nil {
		folders += ":" + filepath.Dir(b3sum)
	}
	home := t.TempDir()
	t.Setenv("PATH", folders+":/usr/bin:/bin")
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", home)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(home, "config"))
	must(t, os.WriteFile(filepath.Join(home, "config"), []byte(
		"[user]\nname=Test\nemail=test@example.invalid\n[init]\ndefaultBranch=main\n[protocol \"file\"]\nallow=always\n"), 0o600))
}

// sized returns full where CI is set, and quick elsewhere.
func sized(quick, full int) int {
	if os.Getenv("CI") != "" {
		return full
	}
	return quick
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shell runs a script in dir. In it, "commit" commits everything.
func shell(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", "commit() { git add -A; git commit -qm change; }\n"+script)
	cmd.Dir = dir
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s\n%s%s%v", script, out, stderr.String(), err)
	}
	return string(out)
}

// newRepo returns a repository with a, d/b and a .gitignore for *.log, alone in its parent folder.
func newRepo(t testing.TB) string {
	t.Helper()
	isolate(t)
	parent := t.TempDir()
	shell(t, parent, `git init -q repo; cd repo; mkdir d; echo a >a; echo b >d/b; echo '*.log' >.gitignore; commit`)
	return filepath.Join(parent, "repo")
}

func mustScan(t testing.TB, dir string, o ScanOptions) Manifest {
	t.Helper()
	m, err := Scan(t.Context(), dir, o)
	must(t, err)
	must(t, m.check())
	return m
}

func wantPaths(t *testing.T, got []Path, want string) {
	t.Helper()
	if !slices.Equal(got, under("", strings.Fields(want))) {
		t.Fatalf("paths are %q, want %s", got, want)
	}
}

func changedPaths(from, to Manifest) (paths []Path) {
	for _, change := range from.Changes(to) {
		paths = append(paths, change.Path)
	}
	return paths
}

// wantRefusal checks the code and the paths of all the reasons, and returns the first.
func wantRefusal(t *testing.T, err error, code schema.Code, paths ...string) schema.Reason {
	t.Helper()
	var named []string
	reasons := schema.Reasons(err)
	for _, reason := range reasons {
		if named = append(named, reason.Paths...); reason.Code != code || reason.Next == "" {
			t.Fatalf("got %+v, want %s with a next step", reason, code)
		}
	}
	if len(reasons) == 0 || !slices.Equal(named, paths) {
		t.Fatalf("got %v about %q, want %s about %q", err, named, code, paths)
	}
	return reasons[0]
}

// stateOnDisk works out a path's state with the standard library alone.
func stateOnDisk(t *testing.T, name string) string {
	t.Helper()
	info, err := os.Lstat(name)
	must(t, err)
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := os.Readlink(name)
		must(t, err)
		return "link:" + Digest([]byte(target))
	}
	if !info.Mode().IsRegular() {
		t.Fatalf("%s is a %v", name, info.Mode())
	}
	content, err := os.ReadFile(name)
	must(t, err)
	if info.Mode()&0o100 != 0 {
		return "exec:" + Digest(content)
	}
	return "file:" + Digest(content)
}

// wantExactly checks that dir holds m and nothing else, not even an empty folder.
func wantExactly(t *testing.T, dir string, m Manifest) {
	t.Helper()
	got, want := map[Path]string{}, map[Path]string{}
	for _, entry := range m {
		want[entry.Path] = entry.State()
		for folder := filepath.Dir(string(entry.Path)); folder != "."; folder = filepath.Dir(folder) {
			want[Path(folder)] = "folder"
		}
	}
	must(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if p, below := strings.CutPrefix(name, dir+"/"); below && entry.IsDir() {
			got[Path(p)] = "folder"
		} else if below {
			got[Path(p)] = stateOnDisk(t, name)
		}
		return err
	}))
	if !maps.Equal(got, want) {
		t.Fatalf("%s holds %q, want %q", dir, got, want)
	}
}
