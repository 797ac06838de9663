package pool

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/git"
)

// fixture is a campaign on one repository that is just large enough for a pool.
type fixture struct {
	*testing.T
	c     *site.Site
	s     *state.State
	repo  git.Repo
	files evidence.Manifest
}

func newFixture(t *testing.T) *fixture {
	fewestFiles = 12
	home := disk.Physical(t.TempDir())
	for name, value := range map[string]string{"HOME": home, "XDG_STATE_HOME": "", "XDG_CONFIG_HOME": "", "GIT_CONFIG_NOSYSTEM": "1"} {
		t.Setenv(name, value)
	}
	f := &fixture{T: t, repo: git.Repo{Dir: filepath.Join(home, "repo")}}
	f.sh(home, fmt.Sprintf(`git config --global user.name Lead; git config --global user.email lead@example.invalid
		git init -q repo; cd repo; mkdir campaign many a b c d
		echo '{version: 1, repos: {repo: .}, roles: {worker: {kind: worker, runner: command, command: [sh]}}}' > campaign/campaign.yaml
		for i in $(seq %d); do echo $i > many/$i; done
		for d in a b c d; do echo $d > $d/file; done
		echo '$Id$' > id.txt; echo true > run; chmod +x run; ln -s run link; echo '*.bat eol=crlf' > .gitattributes
		git add -A; git commit -qm start`, fewestFiles))
	var err error
	f.c, _, err = site.Open(f.repo.Dir)
	f.check(err)
	f.files, err = evidence.Scan(t.Context(), f.repo.Dir, evidence.ScanOptions{})
	f.check(err)
	digest, err := f.c.KeepBase(f.files)
	f.check(err)
	f.s = &state.State{Baselines: map[string]state.Baseline{"repo": {Manifest: digest}}}
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) sh(dir, script string) string {
	f.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (f *fixture) pool() Pool { return Of(f.c, f.s, "repo") }

// mirror makes a checkout, from the pool if that has one.
func (f *fixture) mirror(p Pool) string {
	dir := filepath.Join(f.TempDir(), "checkout")
	f.check(p.Mirror(f.Context(), f.repo.Dir, dir, f.files))
	return dir
}

func (f *fixture) spares() []string {
	found, err := filepath.Glob(f.pool().dir + "/[0-9]*")
	f.check(err)
	return found
}

// describe returns, by path, all that can be seen of the files and folders but for their times.
func (f *fixture) describe(dir string) map[string]string {
	found := map[string]string{}
	f.check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		var stat unix.Stat_t
		f.check(err)
		f.check(unix.Lstat(path, &stat))
		target, _ := os.Readlink(path)
		var content []byte
		if entry.Type().IsRegular() {
			content, _ = os.ReadFile(path)
		}
		attributes, _ := unix.Llistxattr(path, nil)
		found[path[len(dir):]] = fmt.Sprintf("%o %d %q %q %d", stat.Mode, stat.Nlink, target, content, attributes)
		return nil
	}))
	return found
}

func (f *fixture) same(got, want map[string]string) {
	f.Helper()
	for _, path := range slices.Concat(slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(want))) {
		if got[path] != want[path] {
			f.Errorf("%s is %s, and in a fresh checkout %s", path, got[path], want[path])
		}
	}
}

// hold returns a test for whether a path is still the file that is there now. It keeps that
// file open, so that its number is not given to another.
func (f *fixture) hold(path string) func(string) bool {
	file, err := os.Open(path)
	f.check(err)
	f.Cleanup(func() { _ = file.Close() })
	return func(other string) bool {
		then, _ := file.Stat()
		now, err := os.Stat(other)
		return err == nil && os.SameFile(then, now)
	}
}

func TestNothingOfAUsedCheckoutShows(t *testing.T) {
	f := newFixture(t)
	used := f.mirror(Pool{})
	fresh := f.describe(used)
	f.sh(used, `echo 9 > many/1; chmod 600 many/2; chmod +x many/3; chmod -x run; ln many/4 ../second-name
		rm many/5 many/6 many/7; mkdir many/5; mkfifo many/6; ln -s 8 many/7; ln -sf id.txt link
		touch -d 2001-01-01 many/8 many; touch -d 2099-01-01 many/9
		mkdir -p empty node_modules/x .git many/.git; echo secret > node_modules/x/y; chmod 0 node_modules
		chmod 700 a; mv b ../b; ln -s ../b b; rm -r d; chmod g+s .`)
	f.check(unix.Setxattr(used+"/many/10", "user.note", []byte("secret"), 0))
	f.check(unix.Setxattr(used+"/c", "user.note", []byte("secret"), 0))
	f.pool().Give(t.Context(), used)
	spare := f.spares()[0]
	if !disk.Gone(spare+"/node_modules") || !disk.Gone(spare+"/.git") {
		t.Error("the pool keeps files that are not the baseline's")
	}
	unchanged := f.hold(spare + "/many/8")
	began := time.Now().Add(-time.Second)
	dir := f.mirror(f.pool())
	f.same(f.describe(dir), fresh)
	if !unchanged(dir + "/many/8") {
		t.Error("a file that had not changed was written again")
	}
	for _, name := range []string{"many", "many/1", "many/8", "many/9"} {
		if info, _ := os.Stat(filepath.Join(dir, name)); info.ModTime().Before(began) || info.ModTime().After(time.Now()) {
			t.Errorf("%s has the time %v", name, info.ModTime())
		}
	}
}

func TestWhoMayUseThePool(t *testing.T) {
	f := newFixture(t)
	fork := *f.s
	fork.Pull = &state.Pull{Fork: true}
	dir := f.mirror(Pool{})
	if Of(f.c, &fork, "repo").Give(t.Context(), dir); f.spares() != nil {
		t.Fatal("a fork's checkout entered the pool")
	}
	open, err := os.Open(dir + "/a/file")
	f.check(err)
	if f.pool().Give(t.Context(), dir); f.spares() != nil {
		t.Fatal("a checkout that is still in use entered the pool")
	}
	f.check(open.Close())
	f.pool().Give(t.Context(), dir)
	if f.mirror(Of(f.c, &fork, "repo")); len(f.spares()) != 1 {
		t.Fatal("a fork took a checkout from the pool")
	}
}

func TestThePoolIsBoundedAndShared(t *testing.T) {
	f := newFixture(t)
	f.sh(f.repo.Dir, "mkdir -p "+f.pool().dir+"/2.busy/files/left-by-a-killed-process")
	dirs := make([]string, slots+1)
	var all sync.WaitGroup
	for round := range 2 {
		for i := range dirs {
			all.Go(func() { dirs[i] = f.mirror(f.pool()) })
		}
		all.Wait()
		for _, dir := range dirs {
			f.same(f.describe(dir+"/many"), f.describe(f.repo.Dir+"/many"))
			f.pool().Give(t.Context(), dir)
		}
		if spares := f.spares(); len(spares) != slots {
			t.Fatalf("after round %d the pool holds %v", round, spares)
		}
	}
}

// pin makes a worktree of HEAD as a first launch does, and returns it with the manifest that the pool gave it, if any.
func (f *fixture) pin() (git.Repo, evidence.Manifest) {
	ctx, filling := f.Context(), f.pool().Filling()
	worktree, commit := git.Repo{Dir: filepath.Join(disk.Physical(f.TempDir()), "worktree")}, f.sh(f.repo.Dir, "git rev-parse HEAD")
	_, err := f.repo.AddWorktreeFrom(ctx, worktree.Dir, commit, func(empty git.Repo) bool { return filling.Fill(ctx, f.repo, empty, commit) })
	f.check(err)
	files, err := evidence.Scan(ctx, worktree.Dir, evidence.ScanOptions{})
	f.check(err)
	if filling.Files != nil && !slices.Equal(filling.Files, files) {
		f.Errorf("the manifest is wrong about %v", filling.Files.Changes(files))
	}
	digest, err := f.c.KeepBase(files)
	f.check(err)
	filling.Remember(ctx, digest)
	return worktree, filling.Files
}

// Each step follows the one before, so the pool always knows the tree as it was just before the step.
func TestABaselineIsWhatAFreshCheckoutGives(t *testing.T) {
	f := newFixture(t)
	worktree, _ := f.pin()
	for _, step := range []struct {
		name, script string
		pooled       bool
	}{
		{"edits", "echo new > a/file; git rm -qr b c; echo b > b; echo x > new.bat; chmod +x id.txt; ln -sf b link; git add -A", true},
		{"attributes of the repository", "echo 'id.txt ident' > .git/info/attributes", false},
		{"attributes of the user", "mkdir -p ~/.config/git; echo 'many/1 eol=crlf' > ~/.config/git/attributes", false},
		{"attributes in the tree", "echo 'many/1 -text' >> .gitattributes; git add .gitattributes", false},
		{"attributes that git reports alike", "sed -i s/-text/text=unset/ .gitattributes; git add .gitattributes", false},
		{"a setting", "git config core.autocrlf true", false},
		{"nothing", "", true},
		{"a replaced blob", "git replace HEAD:many/2 HEAD:many/3", false},
		{"its return", "git replace -d $(git replace)", true},
		{"a submodule", "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub", false},
		{"a filter", "git rm -q --cached sub; git config filter.f.smudge 'cat ~/text'; echo 1 > ~/text; echo 'run filter=f' >> .git/info/attributes", false},
		{"the filter's answer", "echo 2 > ~/text", false},
	} {
		for _, older := range f.spares() {
			f.check(os.RemoveAll(older))
		}
		f.pool().Give(t.Context(), worktree.Dir)
		f.sh(f.repo.Dir, step.script+"\ngit commit -q --allow-empty -m step")
		var pooled evidence.Manifest
		if worktree, pooled = f.pin(); (pooled != nil) != step.pooled {
			t.Fatalf("after %s, the use of the pool is %v", step.name, pooled != nil)
		} else if pooled == nil {
			continue
		}
		fresh := filepath.Join(t.TempDir(), "fresh")
		_, err := f.repo.AddWorktree(t.Context(), fresh, f.sh(f.repo.Dir, "git rev-parse HEAD"))
		f.check(err)
		got, want := f.describe(worktree.Dir), f.describe(fresh)
		got["/.git"] = want["/.git"]
		f.same(got, want)
		if changed := f.sh(worktree.Dir, "git diff-index --name-only HEAD"); changed != "" {
			t.Errorf("after %s, git takes these for changed: %s", step.name, changed)
		}
	}
}

func TestEachHolderHasItsOwnWorkDir(t *testing.T) {
	f := newFixture(t)
	first, release, err := WorkDir(f.c, f.s)
	f.check(err)
	f.sh(first, "touch mine; mkdir -p ../7/left-by-a-killed-process")
	second, releaseSecond, err := WorkDir(f.c, f.s)
	f.check(err)
	releaseSecond()
	f.check(ReclaimWorkDirs(f.c, f.s))
	if left := f.sh(first, "ls . .."); second == first || !strings.Contains(left, "mine") || strings.Contains(left, "7") {
		t.Errorf("%s and %s were handed out, and this is left:\n%s", first, second, left)
	}
	if release(); !disk.Gone(filepath.Dir(first)) {
		t.Error("the folder outlasts its last holder")
	}
}
