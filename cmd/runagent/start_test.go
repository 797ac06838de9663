package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/internal/sandbox/supervisor"
	"github.com/runagent/runagent/internal/socket"
)

const (
	recordedCheckpoint = `{"ok":true,"checkpoint":{"source":{"binding":"0123456789abcdef"}}`
	recordedVerdict    = `{"ok":true,"verdict":{"verdict":"reject","source":{"binding":"0123456789abcdef"}}}`
)

// inRun prepares a command whose launcher gives one reply to all calls. heard yields the calls.
func (l *lead) inRun(reply string, args ...string) (cmd *exec.Cmd, heard chan call.Request) {
	l.Helper()
	heard = make(chan call.Request, 2)
	server, err := socket.Listen(func(_ context.Context, data []byte) []byte {
		var req call.Request
		if err := json.Unmarshal(data, &req); err != nil {
			l.Error(err)
		}
		req.Dir = "" // It only serves to find artifacts.
		heard <- req
		return []byte(reply)
	})
	l.Check(err)
	l.Cleanup(func() { _ = server.Close() })
	cmd = l.Command("runagent", args...)
	cmd.Env = append(cmd.Env, server.Env()...)
	return cmd, heard
}

// supervising prepares a supervisor of `true`, with the two pipes that it expects.
func (l *lead) supervising() *exec.Cmd {
	l.Helper()
	program, err := exec.LookPath("true")
	l.Check(err)
	ours, theirs, err := supervisor.NewLifeline()
	l.Check(err)
	l.Cleanup(ours.Close)
	l.Cleanup(theirs.Close)
	cmd := l.Command("runagent", "label", supervisor.Unconfined, program, "true")
	cmd.Args[0] = supervisor.Name
	cmd.ExtraFiles = []*os.File{theirs.Stop, theirs.Report}
	return cmd
}

// One careless import would put these behind the initialisers that they are meant to be spared.
func TestFrequentStartsEndBeforeTheLargeLibraries(t *testing.T) {
	t.Parallel()
	l := newLead(t)
	initialised := func(cmd *exec.Cmd) (large []string) {
		cmd.Env = append(cmd.Env, "GODEBUG=inittrace=1")
		trace, err := cmd.CombinedOutput()
		l.Check(err)
		for _, library := range []string{"go.temporal.io/api/enums/v1", "github.com/santhosh-tekuri/jsonschema/v5", "regexp", "net"} {
			if strings.Contains(string(trace), "init "+library+" @") {
				large = append(large, library)
			}
		}
		return large
	}
	if large := initialised(l.Command("runagent", "--version")); len(large) != 4 {
		t.Fatalf("a whole start initialises only %v", large)
	}
	checkpoint, _ := l.inRun(recordedCheckpoint+"}", "checkpoint", "--summary", "Done.")
	verdict, _ := l.inRun(recordedVerdict, "verdict", "reject", "--reason", "Wrong.")
	for _, cmd := range []*exec.Cmd{l.supervising(), checkpoint, verdict} {
		if large := initialised(cmd); large != nil {
			t.Errorf("%v initialises %v", cmd.Args, large)
		}
	}
}

// With --json=false, a call goes the long way.
func TestAShortcutAsksAndPrintsAsTheCommandLineDoes(t *testing.T) {
	t.Parallel()
	l := newLead(t)
	for _, c := range []struct{ args, reply string }{
		{"checkpoint --summary Done.", recordedCheckpoint + "}"},
		{"checkpoint --summary Done. --next Test.", recordedCheckpoint + `,"notes":["Mind this."]}`},
		{"checkpoint --summary Done.", `{"ok":false,"reasons":[{"code":"not-authorized","message":"no","next":"runagent status"}]}`},
		{"checkpoint --summary Done.", `malformed`},
		{"verdict reject --reason Wrong.", recordedVerdict},
		{"verdict reject --reason Wrong. --finding a.go:1:One,two --finding b.go:2:Three", recordedVerdict},
		{"verdict reject --reason Wrong.", `{"ok":true,"verdict":{"verdict":"reject"}}`},
	} {
		var results []string
		for _, extra := range []string{"", " --json=false"} {
			cmd, heard := l.inRun(c.reply, strings.Fields(c.args+extra)...)
			out, err := cmd.CombinedOutput()
			if len(heard) != 1 {
				t.Fatalf("%s%s made %d calls: %s", c.args, extra, len(heard), out)
			}
			results = append(results, fmt.Sprintf("%+v\n%s%v", <-heard, out, err))
		}
		if len(slices.Compact(results)) != 1 {
			t.Errorf("%s:\n%s", c.args, strings.Join(results, "\nand the long way:\n"))
		}
	}
}

// BenchmarkStart gives the median CPU time, user and system, of each kind of start.
func BenchmarkStart(b *testing.B) {
	for name, prepare := range map[string]func(l *lead) *exec.Cmd{
		"git":        func(l *lead) *exec.Cmd { return l.Command("git", "--version") },
		"whole":      func(l *lead) *exec.Cmd { return l.Command("runagent", "--version") },
		"supervisor": (*lead).supervising,
		"checkpoint": func(l *lead) *exec.Cmd {
			cmd, _ := l.inRun(recordedCheckpoint+"}", "checkpoint", "--summary", "Done.")
			return cmd
		},
	} {
		b.Run(name, func(b *testing.B) {
			l := newLead(b)
			var times []float64
			for b.Loop() {
				cmd := prepare(l)
				l.Check(cmd.Run())
				times = append(times, cpuOf(cmd).Seconds()*1000)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(times), "cpu-ms")
		})
	}
}
