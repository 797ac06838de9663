package supervisor

import (
	"encoding/json"
	"errors"
	"os"
	"runtime"
	"syscall"
)

// A confined command begins as this binary once more, under this name and with the program's path
// and argv as arguments. Were it a thread of the supervisor that entered the sandbox, the command
// could signal and trace the supervisor through that thread.
const entryName = "runagent-confine"

// The descriptors of that process: the ruleset, and a pipe for the reason why it failed.
const entryRulesetFD, entryFailureFD = 3, 4

func init() {
	if len(os.Args) < 3 || os.Args[0] != entryName {
		return
	}
	_ = json.NewEncoder(os.NewFile(entryFailureFD, "failure")).Encode(enter(os.Args[1], os.Args[2:]))
	syscall.Exit(1)
}

// enter becomes the confined program, and returns only if it cannot.
func enter(path string, args []string) Report {
	runtime.LockOSThread()
	syscall.CloseOnExec(entryRulesetFD)
	syscall.CloseOnExec(entryFailureFD)
	if err := restrictThread(entryRulesetFD); err != nil {
		return Report{Fault: "enter the sandbox: " + err.Error()}
	}
	return notStarted(syscall.Exec(path, args, os.Environ()))
}

func notStarted(err error) Report {
	r := Report{Fault: err.Error()}
	errors.As(err, &r.Errno)
	return r
}

func superviseConfined(stop <-chan os.Signal, path string, args []string) Report {
	syscall.CloseOnExec(rulesetFD)
	pid, failure := startConfined(path, args)
	if failure.Fault != "" {
		return failure
	}
	return attend(pid, stop)
}

// startConfined is startCommand under the supervisor's ruleset.
func startConfined(path string, args []string) (pid int, failure Report) {
	self, err := Executable()
	if err != nil {
		return 0, Report{Fault: err.Error()}
	}
	r, w, err := os.Pipe()
	if err != nil {
		return 0, Report{Fault: err.Error()}
	}
	defer func() { _ = r.Close() }()
	pid, failure = startCommand(self, append([]string{entryName, path}, args...), rulesetFD, w.Fd())
	_ = w.Close()
	if failure.Fault == "" && json.NewDecoder(r).Decode(&failure) == nil {
		_, _ = syscall.Wait4(pid, nil, 0, nil)
	}
	return pid, failure
}
