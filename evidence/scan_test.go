package evidence

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/runagent/runagent/internal/unprivileged"
	"github.com/runagent/runagent/schema"
)

const (
	addSubmodule = `git init -q ../lib; (cd ../lib; echo s >s; commit); git submodule -q add ../lib sub; commit; `
	addNested    = `git init -q nest; (cd nest; echo n >n; commit); `
)

// wantChecksums has b3sum verify the manifest's regular files.
func wantChecksums(t *testing.T, dir string, m Manifest) {
	t.Helper()
	if _, err := exec.LookPath("b3sum"); err != nil {
		t.Skip("b3sum is not installed")
	}
	var list bytes.Buffer
	must(t, m.WriteChecksums(&list))
	files := len(slices.DeleteFunc(slices.Clone(m), func(e Entry) bool { return e.kind == kindLink }))
	cmd := exec.Command("b3sum", "--check")
	cmd.Dir, cmd.Stdin = dir, &list
	if out, err := cmd.CombinedOutput(); err != nil || bytes.Count(out, []byte(": OK\n")) != files {
		t.Fatalf("b3sum did not confirm %d files: %v\n%s", files, err, out)
	}
}

func TestScanAgreesWithGitAndB3sum(t *testing.T) {
	const base = ".gitignore a d/b "
	for _, c := range []struct{ name, script, dir, want string }{
		{"plain", `echo u >u; echo i >i.log; echo t >t.log; git add -f t.log; chmod +x a; mkdir empty; mkfifo pipe`, "repo", base + "u t.log"},
		{"deleted", `rm a`, "repo", ".gitignore d/b"},
		{"unborn", `git init -q ../x; cd ../x; echo 1 >staged; git add staged; echo 2 >new`, "x", "new staged"},
		{"linked worktree", `git worktree add -q ../x; echo u >../x/u`, "x", base + "u"},
		{"sparse", `git clone -q . ../x; git -C ../x sparse-checkout set --sparse-index none`, "x", ".gitignore a"},
		{"shallow", `echo 2 >a; commit; git clone -q --depth 1 "file://$PWD" ../x`, "x", base},
		{"sha256", `git init -q --object-format=sha256 ../x; cd ../x; echo a >a; commit; echo u >u`, "x", "a u"},
		{"autocrlf", `git clone -q -c core.autocrlf=true . ../x; test $(wc -c <../x/a) = 3`, "x", base},
		{"split index", `git update-index --split-index; echo u >u; git add u`, "repo", base + "u"},
		{"mid-merge", `git checkout -qb x; echo x >a; commit; git checkout -q main; echo y >a; commit; ! git merge x`, "repo", base},
		{"symlinks", `ln -s l2 l1; ln -s l1 l2; ln -s . self; commit; ln -s gone dangling; ln -s d folder`, "repo", base + "l1 l2 self dangling folder"},
		{"folder swapped for a symlink", `mv d ../d; ln -s ../d d`, "repo", ".gitignore a d"},
		{"file swapped for a folder", `rm a; mkdir a; echo x >a/x; echo i >a/i.log`, "repo", ".gitignore a/x d/b"},
		{"file swapped for a repository", `rm a; git init -q a; echo x >a/x`, "repo", ".gitignore a/x d/b"},
		{"file and its parent swapped", `rm -r d; git init -q d; mkdir d/b; echo x >d/b/x`, "repo", ".gitignore a d/b/x"},
		{"submodule", addSubmodule + `echo u >sub/u`, "repo", base + ".gitmodules sub/s sub/u"},
		{"submodule not checked out", addSubmodule + `git worktree add -q ../x`, "x", base + ".gitmodules"},
		{"nested", addNested + `git init -q nest/deep; echo x >nest/deep/x; echo i >nest/i; echo i >nest/.git/info/exclude`, "repo", base + "nest/n nest/deep/x"},
		{"control records", `mkdir -p campaign/runtime d/campaign/runtime; touch campaign/runtime/r campaign/runtime2 d/campaign/runtime/r; commit; touch campaign/runtime/u`,
			"repo", base + "campaign/runtime2 d/campaign/runtime/r"},
	} {
		t.Run(c.name, func(t *testing.T) {
			repo := newRepo(t)
			shell(t, repo, c.script)
			dir := filepath.Join(repo, "..", c.dir)
			m := mustScan(t, dir, ScanOptions{})
			wantPaths(t, m.Paths(), c.want)
			for _, entry := range m {
				if want := stateOnDisk(t, filepath.Join(dir, string(entry.Path))); entry.State() != want {
					t.Errorf("%s is %s, want %s", entry.Path, entry.State(), want)
				}
			}
			wantChecksums(t, dir, m)
		})
	}
}

func TestScanReadsOddNamesAndSizes(t *testing.T) {
	dir := newRepo(t)
	random := rand.NewChaCha8([32]byte{1})
	write := func(name string, size int) {
		content := make([]byte, size)
		_, _ = random.Read(content)
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o644))
	}
	for _, name := range []string{"new\nline", `back\slash`, `\x41`, `"quote`, " space ", "tab\t", "-", "--help", "*", ":(top)", "é世", strings.Repeat("n", 255)} {
		write(name, 9)
	}
	shell(t, dir, "commit")
	for _, size := range []int{0, 1, 1024, 1025, 8192, 128<<10 - 1, 128 << 10, 128<<10 + 1, 1 << 20} {
		write("size\n"+strconv.Itoa(size), size)
	}
	checkable := mustScan(t, dir, ScanOptions{})
	_ = os.WriteFile(filepath.Join(dir, "latin\xe9"), []byte("x"), 0o644) // macOS refuses the name.
	m := mustScan(t, dir, ScanOptions{})
	listed := strings.Split(strings.TrimSuffix(shell(t, dir, "git ls-files -zco --exclude-standard"), "\x00"), "\x00")
	if !slices.Equal(m.Paths(), under("", listed)) {
		t.Fatalf("paths are %q, and git lists %q", m.Paths(), listed)
	}
	mirror := t.TempDir()
	must(t, Mirror(t.Context(), dir, mirror, m))
	wantExactly(t, mirror, m)
	wantChecksums(t, dir, checkable)
}

func TestScanSeesHiddenChanges(t *testing.T) {
	for _, c := range []struct{ name, before, change, want string }{
		{"assume-unchanged", `git update-index --assume-unchanged a`, `echo x >a`, "a"},
		{"skip-worktree", `git update-index --skip-worktree a`, `echo x >a`, "a"},
		{"clean filter", `git config filter.f.clean 'touch ran; echo a'; echo 'a filter=f' >.git/info/attributes`, `echo x >a`, "a"},
		{"fsmonitor", `git config core.fsmonitor 'touch ran; printf "token\0"; :'`, `echo x >a`, "a"},
		{"same size and time", `git config core.trustctime false; cp -p a ../a`, `echo x >a; touch -r ../a a`, "a"},
		{"line endings", `git config core.autocrlf true`, `printf 'a\r\n' >a; git add a`, "a"},
		{"core.worktree", `git clone -q . ../clean; git config core.worktree "$PWD/../clean"`, `echo x >a; echo x >new`, "a new"},
		{"core.ignoreCase", `git config core.ignoreCase true`, `echo x >X.LOG`, "X.LOG"},
		{"core.fileMode", `git config core.fileMode false`, `chmod +x a`, "a"},
		{"new ignore rule", ``, `echo new >>.gitignore; echo x >new`, ".gitignore"},
		{"unstaged and ignored", ``, `git rm -q --cached a; echo a >.git/info/exclude; echo x >a`, "a"},
		{"file to symlink with the same bytes", `printf d >a`, `rm a; ln -s d a`, "a"},
		{"link target", `ln -s a l`, `rm l; ln -s ./a l`, "l"},
		{"submodule", addSubmodule + `git config submodule.sub.ignore all`, `echo x >sub/s; echo x >sub/new`, "sub/new sub/s"},
		{"submodule not checked out", addSubmodule + `git submodule -q deinit sub`, `echo x >sub/new; echo i >sub/i.log`, "sub/new"},
		{"nested repository", addNested, `echo x >nest/n`, "nest/n"},
		// What git ignores is unbound, by whichever rule.
		{"ignored", ``, `echo x >x.log; mkdir d/.git; echo x >d/.git/x`, ""},
		{"info/exclude", ``, `echo new >.git/info/exclude; echo x >new`, ""},
		{"core.excludesFile", ``, `echo new >../ignore; git config core.excludesFile "$PWD/../ignore"; echo x >new`, ""},
		{"self-ignoring folder", ``, `mkdir cache; echo '*' >cache/.gitignore; echo x >cache/x`, ""},
		{"staging and committing", addNested + `echo x >a; echo u >u; rm d/b`, `commit`, ""},
		{"emptying the index", addSubmodule, `rm .git/index`, ""},
		{"group permissions", ``, `chmod g+wx a; touch a`, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := newRepo(t)
			shell(t, dir, c.before)
			before := mustScan(t, dir, ScanOptions{})
			shell(t, dir, c.change)
			for _, o := range []ScanOptions{{}, {Baseline: before}} {
				after := mustScan(t, dir, o)
				wantPaths(t, changedPaths(before, after), c.want)
				if same := after.Digest() == before.Digest(); same != (c.want == "") || after.State("ran") != "" {
					t.Fatalf("digest unchanged: %v; paths: %q", same, after.Paths())
				}
			}
		})
	}
}

func TestScanIgnoresPlaceAndEnvironment(t *testing.T) {
	dir := newRepo(t)
	shell(t, dir, addSubmodule+`echo t >t.log; git add -f t.log`)
	before := mustScan(t, dir, ScanOptions{})
	must(t, os.Rename(dir, dir+" moved"))
	must(t, os.Symlink(dir+" moved", dir+"-link"))
	t.Setenv("GIT_INDEX_FILE", filepath.Join(t.TempDir(), "index"))
	wantPaths(t, changedPaths(before, mustScan(t, dir+"-link", ScanOptions{})), "")
}

func TestScanKeepsBaselinePathsAfterTheyLeaveHead(t *testing.T) {
	dir := newRepo(t)
	baseline := mustScan(t, dir, ScanOptions{})
	shell(t, dir, `git rm -q --cached a; echo a >.git/info/exclude; commit`)
	wantPaths(t, mustScan(t, dir, ScanOptions{}).Paths(), ".gitignore d/b")
	wantPaths(t, mustScan(t, dir, ScanOptions{Baseline: baseline}).Paths(), ".gitignore a d/b")
}

func TestScanWithGitDirDistrustsDotGit(t *testing.T) {
	dir := newRepo(t)
	shell(t, dir, `mv .git ../real; git init -q; echo new >.git/info/exclude; echo x >new`)
	wantPaths(t, mustScan(t, dir, ScanOptions{GitDir: filepath.Join(dir, "../real")}).Paths(), ".gitignore a d/b new")
}

func TestScanExcludesAsWithoutDoes(t *testing.T) {
	dir := newRepo(t)
	shell(t, dir, `mkdir out; cd out; touch x; `+addNested)
	all := mustScan(t, dir, ScanOptions{})
	for glob, gone := range map[string]string{"out": "out/x out/nest/n", "out/*": "out/x", "**/n": "out/nest/n", "*/nest/": "out/nest/n", "?": "a"} {
		m := mustScan(t, dir, ScanOptions{Exclude: []string{glob}})
		wantPaths(t, changedPaths(all, m), gone)
		wantPaths(t, changedPaths(all.Without([]string{glob}), m), "")
	}
}

func TestScanRefusesWhatIsNoRepository(t *testing.T) {
	dir := newRepo(t)
	shell(t, dir, addSubmodule+`mkdir ../plain; echo 'gitdir: gone' >sub/.git`)
	for _, name := range []string{"../plain", "d", "a", "missing"} {
		_, err := Scan(t.Context(), filepath.Join(dir, name), ScanOptions{})
		wantRefusal(t, err, schema.InvalidInput, filepath.Join(dir, name))
	}
	_, err := Scan(t.Context(), dir, ScanOptions{})
	wantRefusal(t, err, schema.InvalidInput, filepath.Join(dir, "sub"))
}

func TestScanRefusesPipes(t *testing.T) {
	for _, name := range []string{"a", "d/.gitignore"} {
		dir := newRepo(t)
		shell(t, dir, "rm -f "+name+"; mkfifo "+name)
		_, err := Scan(t.Context(), dir, ScanOptions{})
		shell(t, "/", wantRefusal(t, err, schema.InvalidInput, name).Next)
		mustScan(t, dir, ScanOptions{})
	}
}

func TestScanRefusesWhatItCannotRead(t *testing.T) {
	if unprivileged.Delegated(t) {
		return
	}
	for name, script := range map[string]string{
		"a": `chmod 0 a`, "d": `chmod 200 d`, "new": `mkdir new; touch new/x; chmod 200 new`, "dark": `mkdir dark; touch dark/x; chmod 600 dark`,
	} {
		dir := newRepo(t)
		shell(t, dir, script)
		mustScan(t, dir, ScanOptions{Exclude: []string{name}})
		_, err := Scan(t.Context(), dir, ScanOptions{})
		shell(t, "/", wantRefusal(t, err, schema.InvalidInput, name).Next)
		mustScan(t, dir, ScanOptions{})
	}
}

func TestScanStopsWhenCancelled(t *testing.T) {
	dir := newRepo(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Scan(ctx, dir, ScanOptions{}); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func TestHash(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, `mkdir d; echo a >a; echo b >d/b; ln -s d link; mkfifo pipe`)
	m, err := Hash(t.Context(), dir, []Path{"link/b", "d/b", "d", "a/x", "a", "a", "gone/x", "link"})
	must(t, err)
	wantPaths(t, m.Paths(), "a d/b link")
	if got, want := m.State("d/b"), stateOnDisk(t, filepath.Join(dir, "d/b")); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for _, p := range []string{"../x", "/x", "d/../a", ".git/config", "a\x00b", "", "pipe"} {
		_, err := Hash(t.Context(), dir, []Path{Path(p)})
		wantRefusal(t, err, schema.InvalidInput, p)
	}
}

// In a tree this large, hashing begins while git is still listing HEAD.
func TestScanOfALargeHeadMissesNothing(t *testing.T) {
	repo := newRepo(t)
	shell(t, repo, `blob=$(git rev-parse HEAD:a); seq 10000 29999 | sed "s|.*|100644 $blob\tmany/&|" | git update-index --index-info
git commit -qm many; git rm -qr --cached many; echo many >.git/info/exclude; mkdir many; touch many/10000 many/20000 many/29999 many/ignored d/new`)
	wantPaths(t, mustScan(t, repo, ScanOptions{}).Paths(), ".gitignore a d/b d/new many/10000 many/20000 many/29999")
}
