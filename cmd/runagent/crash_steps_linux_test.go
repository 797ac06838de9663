//go:build amd64 || arm64

package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The steps of a command are intercepted from outside. The test binary starts itself as a wrapper,
// which installs a seccomp filter, hands its listener to the test, and becomes runagent. From then
// on each of stepCalls, on any thread, waits for the test's answer.
const wrapperName = "runagent-intercepted"

var stepCalls = map[int32]string{
	unix.SYS_WRITE: "write", unix.SYS_PWRITE64: "pwrite", unix.SYS_WRITEV: "writev", unix.SYS_COPY_FILE_RANGE: "copy",
	unix.SYS_RENAMEAT: "rename", unix.SYS_RENAMEAT2: "rename", unix.SYS_FSYNC: "sync", unix.SYS_MKDIRAT: "mkdir",
}

// gitWrapper turns the start of git into a write that the filter sees.
const gitWrapper = `#!/bin/sh
echo 2>/dev/null >"$0.step" || { echo 'fatal: write error: No space left on device' >&2; exit 128; }
exec '%s' "$@"
`

func init() {
	if os.Args[0] == wrapperName {
		fmt.Fprintln(os.Stderr, becomeIntercepted(os.Args[1:]))
		os.Exit(125)
	}
}

func becomeIntercepted(args []string) error {
	runtime.LockOSThread()
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}}
	for call := range stepCalls {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: uint32(call), Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	// Were the wait interruptible, a signal would restart the call, and it would count twice.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return fmt.Errorf("seccomp: %w", errno)
	}
	if err := errors.Join(unix.Sendmsg(3, []byte{0}, unix.UnixRights(int(listener)), nil, 0), unix.Close(3)); err != nil {
		return err
	}
	return unix.Exec(args[0], args, os.Environ())
}

// notification and response are the kernel's seccomp_notif and seccomp_notif_resp.
type notification struct {
	id            uint64
	thread, flags uint32
	call          int32
	arch          uint32
	address       uint64
	args          [6]uint64
}

type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// A mishap is what happens at the chosen step.
type mishap string

const (
	killed    mishap = "killed"
	fullOnce  mishap = "full-once"  // only this step fails
	staysFull mishap = "stays-full" // so does each later step, except git's
)

// interception is one command, of which step number at, counted from 1, meets the mishap.
type interception struct {
	mishap mishap
	at     int

	pid            int
	steps          []string
	exit           int // -1 after a kill
	stdout, stderr bytes.Buffer
}

// intercept returns once runagent and every process that it started have ended.
func (l *lead) intercept(in *interception, args ...string) {
	l.Helper()
	self, err := os.Executable()
	l.Check(err)
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	l.Check(err)
	defer func() { _ = unix.Close(pair[0]) }()
	theirs := os.NewFile(uintptr(pair[1]), "wrapper")
	cmd := l.Command("runagent", append(args, "--json")...)
	cmd.Path, cmd.Args = self, append([]string{wrapperName}, cmd.Args...)
	cmd.Env = append(cmd.Environ(), "PATH="+filepath.Join(l.Work, "bin")+":"+strings.TrimPrefix(cleanEnv(l.Work)[0], "PATH="))
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = &in.stdout, &in.stderr, []*os.File{theirs}
	l.Check(errors.Join(cmd.Start(), theirs.Close()))
	in.pid = cmd.Process.Pid
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // Its exit code is read below.
		close(ended)
	}()
	listener, err := receiveListener(pair[0])
	if err != nil {
		<-ended
		if strings.HasPrefix(in.stderr.String(), "seccomp:") {
			l.Skipf("this needs seccomp user notification as in Linux 5.19: %s", &in.stderr)
		}
		l.Fatalf("%v: %s", err, &in.stderr)
	}
	err = in.serve(listener, cmd.Process)
	_, _ = cmd.Process.Kill(), unix.Close(listener)
	<-ended
	l.Check(err)
	in.exit = cmd.ProcessState.ExitCode()
}

func receiveListener(socket int) (int, error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := unix.Recvmsg(socket, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return 0, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:n])
	if len(messages) == 0 {
		return 0, cmp.Or(err, errors.New("the wrapper sent no listener"))
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return 0, err
	}
	return fds[0], nil
}

// serve answers calls until no process has the filter.
func (in *interception) serve(listener int, process *os.Process) error {
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); {
		poll := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(poll, 1000); err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		if poll[0].Revents&unix.POLLHUP != 0 {
			return nil
		}
		var n notification
		if poll[0].Revents&unix.POLLIN == 0 || !ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) {
			continue // Its caller was interrupted or has died.
		}
		answer := response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		if fails, err := in.decide(n, process); err != nil {
			return err
		} else if fails {
			answer = response{id: n.id, errno: -int32(unix.ENOSPC)}
		}
		ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer))
	}
	return fmt.Errorf("a process still runs after %q", in.steps)
}

func ioctl(fd int, request uintptr, arg unsafe.Pointer) bool {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(arg))
	return errno == 0
}

// decide counts a call if it is a step, and brings the mishap about. A git outlives the kill.
func (in *interception) decide(n notification, process *os.Process) (fails bool, err error) {
	step := in.describe(n)
	if step == "" {
		return false, nil
	}
	in.steps = append(in.steps, step)
	git := strings.HasPrefix(step, "git ")
	if len(in.steps) != in.at {
		return in.mishap == staysFull && len(in.steps) > in.at && !git, nil
	}
	if n.call == unix.SYS_WRITE && !git {
		if err := n.writeHalf(); err != nil {
			return false, err
		}
	}
	if in.mishap == killed {
		return !git, process.Kill()
	}
	return true, nil
}

// describe returns "" for a call that is no step: another program's, or one on a pipe or socket.
func (in *interception) describe(n notification) string {
	name, fd := stepCalls[n.call], n.args[0]
	_, err := os.Stat(fmt.Sprintf("/proc/%d/task/%d", in.pid, n.thread))
	own := err == nil
	switch {
	case own && (name == "rename" || name == "mkdir"):
		path, _ := n.memory(n.args[1], 512) // The read may run past the end of the mapping.
		path, _, _ = bytes.Cut(path, []byte{0})
		return name + " " + string(path)
	case name == "copy":
		fd = n.args[2]
	}
	file, _ := os.Readlink(n.proc(fmt.Sprint("fd/", fd)))
	switch {
	case strings.HasSuffix(file, "/bin/git.step"):
		line, _ := os.ReadFile(n.proc("cmdline"))
		args := strings.Split(string(line), "\x00")
		for args = args[min(2, len(args)):]; len(args) > 2 && strings.HasPrefix(args[0], "-"); args = args[1:] {
			if args[0] == "-c" {
				args = args[1:]
			}
		}
		return "git " + strings.Join(args, " ")
	case own && filepath.IsAbs(file) && !strings.HasPrefix(file, "/dev/null"):
		return name + " " + file
	}
	return ""
}

func (n notification) proc(name string) string { return fmt.Sprintf("/proc/%d/%s", n.thread, name) }

func (n notification) memory(address, size uint64) ([]byte, error) {
	f, err := os.Open(n.proc("mem"))
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err = f.ReadAt(data, int64(address))
	return data, errors.Join(err, f.Close())
}

// writeHalf tears a write, as a kill or a full disk may.
func (n notification) writeHalf() error {
	data, err := n.memory(n.args[1], n.args[2]/2)
	if err != nil {
		return err
	}
	f, err := os.OpenFile(n.proc(fmt.Sprint("fd/", n.args[0])), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}

// wrapGit writes the git that intercepted commands find first.
func (l *lead) wrapGit() {
	git, err := exec.LookPath("git")
	l.Check(err)
	// A shell writes it, because a fork in a parallel test could hold our own descriptor open.
	l.Sh(`mkdir ../bin; printf %s "$1" > ../bin/git; chmod +x ../bin/git`, fmt.Sprintf(gitWrapper, git))
}
