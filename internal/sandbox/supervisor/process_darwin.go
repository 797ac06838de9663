package supervisor

import (
	"encoding/binary"
	"errors"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Executable names this binary.
func Executable() (string, error) { return os.Executable() }

// adoptOrphans has nothing to call: macOS gives every orphan to launchd.
func adoptOrphans() error { return nil }

// withdraw is never called: nothing is sealed on macOS.
func withdraw() error { return nil }

// ShedCapabilities has none to shed.
func ShedCapabilities() {}

func restrictThread(int) error { return errors.New("macOS has no Landlock") }

func commandAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func groupRemains(group int) bool { return syscall.Kill(-group, 0) == nil }

func processes() ([]process, error) {
	infos, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	all := make([]process, len(infos))
	for i := range infos {
		all[i] = fromKernel(&infos[i])
	}
	return all, err
}

func inspect(pid int) (process, error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return process{}, err
	}
	return fromKernel(info), nil
}

func fromKernel(info *unix.KinfoProc) process {
	const zombie = 5
	return process{
		identity: identity{int(info.Proc.P_pid), info.Proc.P_starttime.Nano()},
		parent:   int(info.Eproc.Ppid),
		group:    int(info.Eproc.Pgid),
		zombie:   info.Proc.P_stat == zombie,
	}
}

func arguments(pid int) []string {
	args, _ := startedWith(pid)
	return args
}

func environment(pid int) []string {
	_, env := startedWith(pid)
	return env
}

// startedWith reads the kernel's record: argc, the program's path, padding, argv, the environment.
func startedWith(pid int) (args, env []string) {
	data, err := unix.SysctlRaw("kern.procargs2", pid)
	if err != nil || len(data) < 4 {
		return nil, nil
	}
	_, rest, _ := strings.Cut(string(data[4:]), "\x00")
	all := strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
	argc := min(int(binary.NativeEndian.Uint32(data)), len(all))
	return all[:argc], all[argc:]
}
