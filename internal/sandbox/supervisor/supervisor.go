// Package supervisor is the process between runagent and a command, which sees to it that none of the
// command's processes outlive it. It is the importing binary, executed again.
//
// A supervisor does all its work in this package's init. Go initialises a package as soon as its imports are
// ready and no ready one sorts before it, so with few imports it runs before the large libraries, which are most
// of the cost of a start. An import such as net, os/exec, path/filepath or regexp would put it behind them.
package supervisor

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/signal"
	"path"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Name is a supervisor's argv[0]. Its arguments are the label, the mode, the program's path and its argv.
const Name = "runagent-supervisor"

// The modes of a supervisor. A confined one has rulesetFD. A sealed one runs bubblewrap, which runs one inside.
const (
	Confined   = "confined"
	Unconfined = "unconfined"
	Sealed     = "sealed"
	Inside     = "inside"
)

const stopFD, reportFD, rulesetFD = 3, 4, 5

const (
	// TagVariable marks a command's processes for [Sweep].
	TagVariable = "RUNAGENT_TAG"
	// Patience bounds the wait for what SIGKILL does not end, such as another user's process.
	Patience = 20 * time.Second
	// grace is the time between SIGTERM and SIGKILL.
	grace = 2 * time.Second
	poll  = 5 * time.Millisecond
)

func init() {
	switch mode() {
	case Confined:
		become(superviseConfined)
	case Unconfined:
		become(superviseUnconfined)
	case Sealed:
		become(superviseSealed)
	}
}

// mode returns "" unless this process is a supervisor.
func mode() string {
	if len(os.Args) < 5 || !isSupervisor(os.Args[0]) {
		return ""
	}
	return os.Args[2]
}

func isSupervisor(argv0 string) bool { return path.Base(argv0) == Name }

// become supervises the program that the arguments name, reports and exits.
func become(supervise func(stop <-chan os.Signal, path string, args []string) Report) {
	syscall.CloseOnExec(stopFD)
	syscall.CloseOnExec(reportFD)
	stop := stopRequests()
	var r Report
	if err := adoptOrphans(); err != nil {
		r.Fault = "adopt orphans: " + err.Error()
	} else {
		r = supervise(stop, os.Args[3], os.Args[4:])
	}
	_ = json.NewEncoder(os.NewFile(reportFD, "report")).Encode(r) // The caller may be dead.
	syscall.Exit(0)                                               // The exit hooks of instrumented builds would print and sleep.
}

// Report is a supervisor's last word.
type Report struct {
	Exit  int
	Errno syscall.Errno // why the program did not start
	Fault string
}

func superviseUnconfined(stop <-chan os.Signal, path string, args []string) Report {
	pid, failure := startCommand(path, args)
	if failure.Fault != "" {
		return failure
	}
	return attend(pid, stop)
}

// attend waits for a command or for a stop, and then ends every process.
func attend(pid int, stop <-chan os.Signal) Report {
	exited, gone := make(chan struct{}), make(chan struct{})
	var exit int
	go reap(pid, &exit, exited, gone)
	select {
	case <-exited:
	case <-stop:
	}
	if err := endAll(pid, gone); err != nil {
		return Report{Fault: err.Error()}
	}
	<-exited
	return Report{Exit: exit}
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
func startCommand(path string, args []string, files ...uintptr) (pid int, failure Report) {
	attributes := commandAttributes()
	if hasTerminal() {
		attributes.Setpgid, attributes.Setsid, attributes.Setctty = false, true, true
	}
	pid, err := syscall.ForkExec(path, args, &syscall.ProcAttr{
		Env:   os.Environ(),
		Files: append([]uintptr{0, 1, 2}, files...),
		Sys:   attributes,
	})
	if err != nil {
		return 0, notStarted(err)
	}
	return pid, Report{}
}

// hasTerminal reports whether the command is to control the terminal on stdin. Bubblewrap leaves that to the one inside.
func hasTerminal() bool {
	_, err := unix.IoctlGetWinsize(0, unix.TIOCGWINSZ)
	return err == nil && mode() != Sealed
}

// reap collects every child, adopted ones too. It closes exited once the command's exit code is
// stored, and gone once no process is left: first, if the command was the last.
func reap(command int, exit *int, exited, gone chan<- struct{}) {
	options := 0
	if hasTerminal() {
		options = syscall.WUNTRACED
	}
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, options, nil)
		if errors.Is(err, syscall.ECHILD) {
			break
		}
		if pid != command {
			continue
		}
		if status.Stopped() { // After Ctrl-Z, no shell is there to bring it back.
			_ = syscall.Kill(-command, syscall.SIGCONT)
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
	wait, deadline := grace, time.Now().Add(Patience)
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
