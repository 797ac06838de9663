package supervisor

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Executable names this very binary, even after an upgrade has replaced its file.
func Executable() (string, error) { return "/proc/self/exe", nil }

func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// withdraw keeps a sealed command from its supervisor's memory and pipes, and from the keys of the
// user's session. Where the kernel withholds keyrings from us, it does from the command too.
func withdraw() error {
	_, _ = unix.KeyctlInt(unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0, 0, 0)
	return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
}

// ShedCapabilities keeps the calling goroutine's children from inheriting capabilities, such as a
// service's for low ports. Bubblewrap refuses to start with any, and says so if this failed.
func ShedCapabilities() {
	runtime.LockOSThread()
	_ = unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)
}

func commandAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// groupRemains is asked when the supervisor has no child, and here that means no descendant.
func groupRemains(int) bool { return false }

func processes() ([]process, error) {
	entries, err := os.ReadDir("/proc")
	var all []process
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, err := inspect(pid); err == nil {
				all = append(all, p)
			}
		}
	}
	return all, err
}

// inspect reads the fields that follow the program's name, which may hold any character.
func inspect(pid int) (process, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return process{}, err
	}
	const state, parent, group, flags, threads, started = 0, 1, 2, 6, 17, 19
	const exitingFlag = 4 // PF_EXITING
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= started {
		return process{}, fmt.Errorf("process %d: short status", pid)
	}
	number := func(i int) int64 {
		n, _ := strconv.ParseInt(fields[i], 10, 64)
		return n
	}
	return process{
		identity: identity{pid, number(started)},
		parent:   int(number(parent)),
		group:    int(number(group)),
		zombie:   fields[state] == "Z" && number(threads) <= 1,
		exiting:  number(flags)&exitingFlag != 0,
	}, nil
}

func arguments(pid int) []string   { return procList(pid, "cmdline") }
func environment(pid int) []string { return procList(pid, "environ") }

// procList gives nothing of use for a process that has ended or is another user's.
func procList(pid int, name string) []string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return strings.Split(string(data), "\x00")
}
