// Package shortcut makes the calls that every run makes, `checkpoint` and `verdict`, from its init. With its few
// imports that is before the large libraries are initialised, which is most of the cost of a start.
//
// It takes only the plainest spelling of each, and prints only a plain yes. For all else the program starts as usual.
package shortcut

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/runagent/runagent/internal/socket/wire"
)

// request and reply are the parts of call.Request and call.Reply that these two commands use.
type request struct {
	Op      string `json:"op"`
	Text    string `json:"text"`
	Next    string `json:"next"`
	Verdict string `json:"verdict"`
	// Dir is where the paths of Findings may start from.
	Findings []string `json:"findings"`
	Dir      string   `json:"dir"`
}

type reply struct {
	OK                  bool
	Notes               []string
	Checkpoint, Verdict struct{ Source struct{ Binding string } }
}

// outcome is what became of a call.
type outcome struct {
	response []byte
	err      error
}

// pending is the outcome of a call that init made, and has left to the command line to explain.
var pending atomic.Pointer[outcome]

func init() {
	if !wire.Inside() {
		return
	}
	req, plain := parse(os.Args[1:])
	if info, err := os.Stdout.Stat(); !plain || err != nil || info.Mode()&fs.ModeCharDevice != 0 && !isNull(info) {
		return // A terminal gets colours.
	}
	data, _ := json.Marshal(req) // It holds only strings.
	response, err := wire.Call(context.Background(), data)
	if line := yes(req, response); err == nil && line != "" {
		if _, err := os.Stdout.WriteString(line); err == nil {
			os.Exit(0)
		}
	}
	pending.Store(&outcome{response, err})
}

func isNull(info fs.FileInfo) bool {
	null, err := os.Stat(os.DevNull)
	return err == nil && os.SameFile(info, null)
}

// Call is [wire.Call], except that it does not repeat the call that this process's command line has already made.
func Call(ctx context.Context, request []byte) ([]byte, error) {
	if made := pending.Swap(nil); made != nil {
		return made.response, made.err
	}
	return wire.Call(ctx, request)
}

// parse reads `checkpoint --summary TEXT [--next TEXT]` and `verdict JUDGEMENT --reason TEXT [--finding FINDING]...`.
func parse(args []string) (req request, plain bool) {
	text := func(i int, flag string) bool { return args[i] == flag && !strings.HasPrefix(args[i+1], "-") }
	switch n := len(args); {
	case n >= 4 && n%2 == 0 && args[0] == "verdict" && text(2, "--reason"):
		req = request{Op: args[0], Verdict: args[1], Text: args[3]}
		for i := 4; i < n; i += 2 {
			if !text(i, "--finding") {
				return req, false
			}
			req.Findings = append(req.Findings, args[i+1])
		}
		req.Dir, _ = os.Getwd() // Without one, paths are still found from the top of a repository.
		return req, slices.Contains([]string{"approve", "reject", "escalate"}, args[1])
	case n == 5 && text(3, "--next"):
		req.Next = args[4]
	case n != 3:
		return req, false
	}
	req.Op = args[0]
	req.Text = args[2]
	return req, req.Op == "checkpoint" && text(1, "--summary")
}

// yes returns the line that confirms a request, or "" if there is more to say.
func yes(req request, response []byte) string {
	var r reply
	switch {
	case json.Unmarshal(response, &r) != nil || !r.OK || len(r.Notes) > 0:
		return ""
	case r.Checkpoint.Source.Binding != "":
		return fmt.Sprintf("checkpoint recorded at binding %.12s\n", r.Checkpoint.Source.Binding)
	case r.Verdict.Source.Binding != "":
		return fmt.Sprintf("verdict %s recorded for binding %.12s\n", req.Verdict, r.Verdict.Source.Binding)
	}
	return ""
}
