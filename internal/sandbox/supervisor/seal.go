package supervisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"
)

// BecomeInside never returns if this process is the supervisor inside a seal. That one calls prepare before it
// starts the command, and so is the only one that waits for the initialisers of whatever prepare imports.
func BecomeInside(prepare func() error) {
	if mode() != Inside {
		return
	}
	become(func(stop <-chan os.Signal, path string, args []string) Report {
		if err := errors.Join(withdraw(), prepare()); err != nil {
			return Report{Fault: "enter the sandbox: " + err.Error()}
		}
		return superviseUnconfined(stop, path, args)
	})
}

// superviseSealed runs bubblewrap, and returns the report of the supervisor inside. A stop is
// passed on to that one, because a signal to bubblewrap would kill the command with no grace.
func superviseSealed(stop <-chan os.Signal, bwrap string, args []string) Report {
	line, theirs, err := NewLifeline()
	if err != nil {
		return Report{Fault: err.Error()}
	}
	ShedCapabilities()
	pid, failure := startCommand(bwrap, args, theirs.Stop.Fd(), theirs.Report.Fd())
	if theirs.Close(); failure.Fault != "" {
		return Report{Fault: "start bubblewrap: " + failure.Fault}
	}
	overdue := make(chan os.Signal)
	go func() {
		<-stop
		_ = line.Stop.Close()
		time.Sleep(2 * grace)
		close(overdue)
	}()
	r := attend(pid, overdue)
	if r.Fault == "" && json.NewDecoder(line.Report).Decode(&r) != nil && r.Exit < 128 {
		r.Fault = fmt.Sprintf("bubblewrap ended with exit code %d, and the log has its reason", r.Exit)
	}
	return r
}
