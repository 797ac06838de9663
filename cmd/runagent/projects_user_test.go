package main

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/runagent/runagent/internal/mockmodel"
)

// nobody is the user and group that a test becomes if it starts as root.
const nobody = 65534

// newUserOf makes the project's repository and runs `runagent init` there, offline and not as root.
// It returns nil in the process that only waits for its offline twin. prepare, if given, sets up
// the user's home. Each of asRoot runs while root's files can still be read.
func newUserOf(t *testing.T, p ordinaryProject, prepare func(*newUser), asRoot ...func(testing.TB)) *newUser {
	t.Helper()
	program := mockmodel.CLI(t, p.cli.runner)
	if !mockmodel.Offline(t) {
		return nil
	}
	archive, err := txtar.ParseFile("testdata/projects/" + p.name + ".txtar")
	if err != nil {
		t.Fatal(err)
	}
	for _, read := range asRoot {
		read(t)
	}
	u := &newUser{unprivilegedLead(t, program), p}
	u.Env = append(u.Env, "PATH="+u.Bin+":"+pathWith(t, append(p.programs, "git")))
	u.Env = append(u.Env, "ANTHROPIC_API_KEY="+madeUpKey)
	u.useModel(mockmodel.Start(t, finalAnswer))
	for _, file := range archive.Files {
		u.Write("app/"+file.Name, string(file.Data))
	}
	if prepare != nil {
		prepare(u)
	}
	u.Sh(string(archive.Comment))

	u.Run("init", "--runner", p.cli.runner, "--model", p.model, "--env", "ANTHROPIC_API_KEY,ANTHROPIC_BASE_URL")
	u.Sh("git add campaign; git commit -qm 'chore: start a campaign'")
	if lines, _ := strconv.Atoi(u.Sh("git grep -h '' -- campaign | wc -l")); lines == 0 || lines > 40 {
		t.Errorf("init wrote %d lines", lines)
	}
	return u
}

// unprivilegedLead returns a lead in the folder app, with runagent and the agent CLI in Bin.
// If the process is root's it becomes nobody's for good, so it must serve this test alone.
func unprivilegedLead(t *testing.T, cli string) *lead {
	t.Helper()
	work, err := os.MkdirTemp("", "runagent-user-") // The folder above t.TempDir is closed to others.
	l := leadIn(t, work)
	l.Check(err)
	t.Cleanup(func() { _ = os.RemoveAll(work) })
	work, err = filepath.EvalSymlinks(work)
	l.Check(err)
	l = leadIn(t, work)
	l.Dir = filepath.Join(work, "app")
	l.Bin = filepath.Join(work, "bin")
	l.Check(os.Mkdir(l.Bin, 0o755))
	for _, program := range []string{filepath.Join(binDir, "runagent"), cli} {
		l.Check(linkOrCopy(program, filepath.Join(l.Bin, filepath.Base(program))))
	}
	if os.Geteuid() == 0 {
		l.Check(os.Chown(work, nobody, nobody))
		l.Check(os.Chown(l.Bin, nobody, nobody))
		l.Check(syscall.Setgroups(nil))
		l.Check(syscall.Setgid(nobody))
		l.Check(syscall.Setuid(nobody))
	} else if home, err := os.UserHomeDir(); err == nil {
		l.Env = append(l.Env, "RUSTUP_HOME="+cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(home, ".rustup")))
	}
	l.Check(writeHome(work))
	return l
}

// linkOrCopy makes a program reachable that may lie beneath root's home.
func linkOrCopy(from, to string) error {
	from, err := filepath.EvalSymlinks(from)
	if err != nil {
		return err
	}
	if info, err := os.Stat(from); err == nil && info.Mode()&0o005 == 0o005 && os.Link(from, to) == nil {
		return nil
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o755)
}

// pathWith returns a PATH on which this user finds the programs, or skips the test. The system's come first.
func pathWith(t testing.TB, programs []string) string {
	t.Helper()
	path := []string{"/usr/bin", "/bin"}
	searched := slices.Concat(path, filepath.SplitList(os.Getenv("PATH")))
	for _, program := range programs {
		at := slices.IndexFunc(searched, func(dir string) bool {
			_, err := exec.LookPath(filepath.Join(dir, program))
			return err == nil
		})
		if at < 0 {
			t.Skipf("needs a %s on PATH that user %d may run", program, os.Geteuid())
		}
		if !slices.Contains(path, searched[at]) {
			path = append(path, searched[at])
		}
	}
	return strings.Join(path, ":")
}

// activate does what a venv's activate script does.
func (u *newUser) activate(venv string) {
	u.Env = append(u.Env, "VIRTUAL_ENV="+venv, "PATH="+venv+"/bin:"+u.Sh(`echo "$PATH"`))
}
