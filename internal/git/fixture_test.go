package git

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// oddNames are file names that break quoting, globbing, option parsing or UTF-8.
var oddNames = []string{" space ", "new\nline", `q"uo\te`, "-dash", ":(glob)*", "tab\there", "d ir/é"}

// scene is a throwaway repository, in a test with a home of its own.
type scene struct {
	Repo
	t *testing.T
}

// isolateGit gives the test its own HOME, identity, and a PATH with only git, the named programs
// and the system's tools.
func isolateGit(t *testing.T, programs ...string) {
	t.Helper()
	var path []string
	for _, program := range append(programs, "git") {
		found, err := exec.LookPath(program)
		if err != nil {
			t.Skip(program, "is not installed")
		}
		path = append(path, filepath.Dir(found))
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "GIT_") || name == "EMAIL" || name == "XDG_CONFIG_HOME" {
			t.Setenv(name, "")
			_ = os.Unsetenv(name)
		}
	}
	home := t.TempDir()
	t.Setenv("PATH", strings.Join(append(path, "/usr/bin", "/bin"), ":"))
	t.Setenv("HOME", home)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	scene{Repo{Dir: home}, t}.put(".gitconfig", "[user]\nname=Test\nemail=test@example.com\n[protocol \"file\"]\nallow=always\n")
}

// emptyScene is a folder that is no repository yet.
func emptyScene(t *testing.T) scene {
	dir, err := realPath(t.TempDir())
	s := scene{Repo{Dir: filepath.Join(dir, "tree")}, t}
	s.ok(err)
	s.ok(os.Mkdir(s.Dir, 0o755))
	return s
}

func newScene(t *testing.T, flags ...string) scene {
	s := emptyScene(t)
	s.git(append([]string{"init", "-q", "--template=", "-b", "main"}, flags...)...)
	return s
}

// inBothFormats runs a test on a SHA-1 and on a SHA-256 repository.
func inBothFormats(t *testing.T, test func(*testing.T, scene)) {
	isolateGit(t)
	for _, format := range []string{"sha1", "sha256"} {
		t.Run(format, func(t *testing.T) { test(t, newScene(t, "--object-format="+format)) })
	}
}

func (s scene) ok(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s scene) at(path string) string { return filepath.Join(s.Dir, path) }

func (s scene) git(args ...string) string {
	s.t.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir = s.Dir
	out, err := output(cmd, nil)
	s.ok(err)
	return strings.TrimSuffix(out, "\n")
}

// put writes pairs of path and content. "->x" is a symlink, and "#!" begins an executable.
func (s scene) put(pairs ...string) {
	s.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		file, mode := s.at(pair[0]), fs.FileMode(0o644)
		s.ok(os.MkdirAll(filepath.Dir(file), 0o755))
		s.ok(os.RemoveAll(file))
		if target, ok := strings.CutPrefix(pair[1], "->"); ok {
			s.ok(os.Symlink(target, file))
			continue
		}
		if strings.HasPrefix(pair[1], "#!") {
			mode = 0o755
		}
		s.ok(os.WriteFile(file, []byte(pair[1]), mode))
	}
}

func (s scene) rm(paths ...string) {
	for _, path := range paths {
		s.ok(os.RemoveAll(s.at(path)))
	}
}

func (s scene) commit(pairs ...string) string {
	s.t.Helper()
	s.put(pairs...)
	s.git("add", "-Af")
	s.git("commit", "-qm", "change", "--allow-empty")
	return s.git("rev-parse", "HEAD")
}

// files reads the folder back in put's notation. Empty folders end in a slash; .git is left out.
func (s scene) files() map[string]string {
	s.t.Helper()
	files := map[string]string{}
	s.ok(filepath.WalkDir(s.Dir, func(file string, entry fs.DirEntry, err error) error {
		path := strings.TrimPrefix(file, s.Dir+"/")
		if err != nil || file == s.Dir || entry.Name() == ".git" && !entry.IsDir() {
			return err
		}
		if entry.Name() == ".git" {
			return fs.SkipDir
		}
		if target, err := os.Readlink(file); err == nil {
			files[path] = "->" + target
		} else if data, err := os.ReadFile(file); err == nil {
			files[path] = string(data)
			if info, _ := entry.Info(); (info.Mode()&0o100 != 0) != strings.HasPrefix(files[path], "#!") {
				files[path] += " (wrong mode)"
			}
		} else if inside, _ := os.ReadDir(file); len(inside) == 0 {
			files[path+"/"] = ""
		}
		return nil
	}))
	return files
}

func (s scene) wantFiles(want map[string]string) {
	s.t.Helper()
	if got := s.files(); !maps.Equal(got, want) {
		s.t.Fatalf("files\n got %q\nwant %q", got, want)
	}
}

func (s scene) same(got, want string) {
	s.t.Helper()
	if got != want {
		s.t.Fatalf("got %q, want %q", got, want)
	}
}

func (s scene) samePaths(got []string, want ...string) {
	s.t.Helper()
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		s.t.Fatalf("got %q, want %q", got, want)
	}
}

// worktree adds a linked worktree in a new folder.
func (s scene) worktree(commit string) scene {
	s.t.Helper()
	w := emptyScene(s.t)
	name, err := s.AddWorktree(s.t.Context(), w.Dir, commit)
	s.ok(err)
	w.Repo = Worktree(s.at(".git"), name, w.Dir)
	return w
}

// export returns a new folder with a commit's files.
func (s scene) export(commit string) (scene, []string) {
	s.t.Helper()
	out := emptyScene(s.t)
	paths, err := s.Export(s.t.Context(), commit, out.Dir)
	s.ok(err)
	return out, paths
}

// everyChange makes two commits that differ in every way that paths can, and leaves the second checked out.
func (s scene) everyChange() (from, to string, paths []string) {
	for _, name := range oddNames {
		s.put(name, "old")
	}
	from = s.commit("same", "same", "gone/deep/file", "x", "file", "x", "folder/a", "x", "folder/b/c", "x",
		"link", "->same", "was-link", "->folder", "to-link/a", "x", "run", "plain", "plain", "#!", ".gitignore", "*.log\n")
	s.rm("gone", "file", "was-link")
	for _, name := range oddNames {
		s.put(name, "new")
	}
	to = s.commit("file/a", "y", "folder", "y", "link", "->nowhere", "was-link/a", "y", "to-link", "->file", "run", "#!", "plain", "plain", "new.log", "y")
	paths, err := s.ChangedPaths(s.t.Context(), from, to)
	s.ok(err)
	s.samePaths(paths, slices.Concat(oddNames, []string{"gone/deep/file", "file", "file/a", "folder", "folder/a", "folder/b/c",
		"link", "was-link", "was-link/a", "to-link", "to-link/a", "run", "plain", "new.log"})...)
	return from, to, paths
}

// tripwires installs hooks, and fails the test at its end if one ran.
func (s scene) tripwires() {
	ran := filepath.Join(s.t.TempDir(), "ran")
	for _, hook := range []string{"post-checkout", "post-merge", "reference-transaction"} {
		s.put(".git/hooks/"+hook, "#!/bin/sh\necho "+hook+" >>'"+ran+"'\n")
	}
	s.t.Cleanup(func() {
		if hooks, err := os.ReadFile(ran); err == nil {
			s.t.Errorf("hooks ran: %s", hooks)
		}
	})
}
