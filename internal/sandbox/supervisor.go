package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

// A supervisor's arguments are this name, the label, the mode, the program's path and its argv.
const supervisorName = "runagent-supervisor"

// The modes of a supervisor. A confined one has rulesetFD. A sealed one runs bubblewrap, which runs one inside.
const confined, unconfined, sealed, inside = "confined", "unconfined", "sealed", "inside"

const stopFD, reportFD, rulesetFD = 3, 4, 5

func init() {
	if len(os.Args) < 5 || filepath.Base(os.Args[0]) != supervisorName {
		return
	}
	syscall.CloseOnExec(stopFD)
	syscall.CloseOnExec(reportFD)
	r := supervise(os.Args[2], os.Args[3], os.Args[4:])
	_ = json.NewEncoder(os.NewFile(reportFD, "report")).Encode(r) // The caller may be dead.
	syscall.Exit(0)                                               // The exit hooks of instrumented builds would print and sleep.
}

// report is a supervisor's last word.
type report struct {
	Exit  int
	Errno syscall.Errno // why the program did not start
	Fault string
}

func (r report) err(program string) error {
	switch {
	case r.Errno == syscall.ENOENT:
		return &exec.Error{Name: program, Err: fmt.Errorf("its interpreter: %w", exec.ErrNotFound)}
	case r.Errno != 0:
		return &exec.Error{Name: program, Err: r.Errno}
	case r.Fault != "":
		return fmt.Errorf("supervise %s: %s", program, r.Fault)
	}
	return nil
}

func supervise(mode, path string, args []string) report {
	stop := stopRequests()
	if err := adoptOrphans(); err != nil {
		return report{Fault: "adopt orphans: " + err.Error()}
	}
	var pid int
	var failure report
	switch mode {
	case sealed:
		return superviseSealed(stop, path, args)
	case inside:
		if err := errors.Join(withdraw(), relay()); err != nil {
			return report{Fault: "enter the sandbox: " + err.Error()}
		}
		fallthrough
	case unconfined:
		pid, failure = startCommand(path, args)
	default:
		syscall.CloseOnExec(rulesetFD)
		pid, failure = startConfined(path, args)
	}
	if failure.Fault != "" {
		return failure
	}
	return attend(pid, stop)
}

// attend waits for a command or for a stop, and then ends every process.
func attend(pid int, stop <-chan os.Signal) report {
	exited, gone := make(chan struct{}), make(chan struct{})
	var exit int
	go reap(pid, &exit, exited, gone)
	select {
	case <-exited:
	case <-stop:
	}
	if err := endAll(pid, gone); err != nil {
		return report{Fault: err.Error()}
	}
	<-exited
	return report{Exit: exit}
}

// stopRequests yields when the caller closes its pipe or dies, and when we are asked to end.
func stopRequests() <-chan os.Signal {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(stopFD, "stop"))
		stop <- syscall.SIGHUP
	}()
	return stop
}

// startCommand gives the command a process group of its own, so that `kill 0` spares us.
func startCommand(path string, args []string, files ...uintptr) (pid int, failure report) {
	pid, err := syscall.ForkExec(path, args, &syscall.ProcAttr{
		Env:   os.Environ(),
		Files: append([]uintptr{0, 1, 2}, files...),
		Sys:   commandAttributes(),
	})
	if err != nil {
		return 0, notStarted(err)
	}
	return pid, report{}
}

// reap collects every child, adopted ones too. It closes exited once the command's exit code is
// stored, and gone once no process is left: first, if the command was the last.
func reap(command int, exit *int, exited, gone chan<- struct{}) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if errors.Is(err, syscall.ECHILD) {
			break
		}
		if pid != command {
			continue
		}
		*exit = status.ExitStatus()
		if status.Signaled() {
			*exit = 128 + int(status.Signal())
		}
		if _, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); errors.Is(err, syscall.ECHILD) && !groupRemains(command) {
			defer close(exited)
			break
		}
		close(exited)
	}
	for groupRemains(command) {
		time.Sleep(poll)
	}
	close(gone)
}

// endAll repeats its SIGKILL, because a process can fork between the listing and the signal.
func endAll(command int, gone <-chan struct{}) error {
	select {
	case <-gone:
		return nil // Listing the machine's processes is the dearest part of a short command.
	default:
	}
	signalAll(command, syscall.SIGTERM, syscall.SIGCONT)
	wait, deadline := grace, time.Now().Add(patience)
	for time.Now().Before(deadline) {
		select {
		case <-gone:
			return nil
		case <-time.After(wait):
			signalAll(command, syscall.SIGKILL)
			wait = poll
		}
	}
	return errors.New("some of its processes survive SIGKILL")
}

// signalAll signals the command's group at one stroke, and each descendant outside that group.
func signalAll(command int, signals ...syscall.Signal) {
	all, _ := processes() // Without a list we still reach the group, and endAll reports survivors.
	below := descendants(all, map[int]bool{os.Getpid(): true})
	for _, sig := range signals {
		_ = syscall.Kill(-command, sig)
		for _, p := range below {
			if p.group != command {
				_ = syscall.Kill(p.pid, sig)
			}
		}
	}
}
