package main

import (
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"
)

const cleanWorked = `runagent contract submit ../fix.yaml; runagent contract accept fix
	runagent launch --role worker --contract fix; runagent check fix; runagent contract cancel fix`

// cancelledFolder works on the fixture's contract, cancels it, and returns its state folder.
func (l *lead) cancelledFolder() string {
	l.Sh(cleanWorked)
	return filepath.Dir(filepath.Dir(l.Run("status", "fix").Get("contract.worktrees.engine").String()))
}

func TestCleanReportsTheSpace(t *testing.T) {
	t.Parallel()
	l := newLead(t)
	folder := l.cancelledFolder()
	l.Sh(`head -c 3000000 /dev/urandom > "$1/scratch/big"; ln "$1/scratch/big" "$1/scratch/twin"
		head -c 5000000 /dev/urandom > ../cached; ln ../cached "$1/scratch/cached"; sync "$1/scratch/big" ../cached`, folder)
	kib, err := strconv.ParseInt(l.Sh(`du -sk "$1" | cut -f1`, folder), 10, 64)
	l.Check(err)
	// The file that is linked from outside frees nothing. The margin is for the registrations.
	want := kib*1024 - 5000000
	predicted := l.Run("clean", "--dry-run").Get("bytes").Int()
	if got := l.Run("clean").Get("bytes").Int(); got != predicted || got < want-200000 || got > want+200000 {
		t.Errorf("freed %d bytes after predicting %d; want about %d", got, predicted, want)
	}
}

// Go's module cache is read-only, which stops everybody but root.
func TestCleanRemovesReadOnlyFolders(t *testing.T) {
	t.Parallel()
	l := newLead(t)
	folder := l.cancelledFolder()
	l.Sh(`cd "$1"; for d in roles/worker/mod scratch/engine/mod candidate/research/out; do
		mkdir -p $d/pkg; echo x > $d/pkg/go.mod; chmod -R a-w $d; done`, folder)
	cmd := l.Command("runagent", "clean", "--json")
	if os.Geteuid() == 0 {
		l.Sh(`cp "$1" ../runagent; chown -R 65534:65534 ..; chmod a+x ../..`, cmd.Path)
		cmd.Path = filepath.Join(l.Work, "runagent")
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	if out, err := cmd.CombinedOutput(); err != nil || !gjson.GetBytes(out, "ok").Bool() {
		t.Fatalf("%v: %s", err, out)
	}
	if _, err := os.Lstat(folder); !os.IsNotExist(err) {
		t.Errorf("%s is still there: %v", folder, err)
	}
}
