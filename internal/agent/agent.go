// Package agent runs a coding agent and reads what it prints.
//
// A runner knows one kind of program: how to configure and start it, and what its events mean.
// The rest is shared: the clean environment, supervision, the log, redaction and the limits.
package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/sandbox"
)

// Spec is one run of an agent.
type Spec struct {
	Runner   string
	Command  []string // the program of runner "command"; for a CLI it replaces the executable
	Model    string
	Settings json.RawMessage // the CLI's own configuration, which cannot loosen our rules; may be nil

	RolePrompt string // standing instructions
	Prompt     string // this run's task

	Dir   string   // where the run starts; OpenCode gets a neutral folder instead
	Read  []string // absolute folders that it may read
	Write []string // those that it may also write; a role with none still has a shell
	State string   // kept between this role's runs, for the CLI's sessions
	Temp  string   // this run's temporary folder

	PassEnv []string // the caller's variables to pass on; values of six bytes or more are redacted
	Env     []string // further NAME=value
	Bin     string   // a folder to put first on PATH

	MCP       []string // the command of our stdio MCP server, which needs Env; may be nil
	Tools     Tools    // the user's own, beside that server
	BudgetUSD float64  // for a CLI that can stop itself there; 0 is no limit
	// Prices, by model, turn tokens into a cost where the program states none.
	Prices map[string]Price

	// Policy confines the run; nil leaves it unconfined. Run adds Write, State, Temp and what the
	// CLI needs for its login to what may be written.
	Policy *sandbox.Policy
	// AllowDomains are the hosts that the run may reach if Policy is sealed.
	AllowDomains []string

	// Earlier is what the resumed session used before this run, for a CLI that reports session totals.
	Earlier    Usage
	Resume     string // a session id
	Label, Tag string // for sandbox.Command

	// Terminal, if set, starts the program for a person to use. Prompt then joins the standing instructions,
	// there are no events, and the Result has only the exit code and the session.
	Terminal *Terminal

	Log     io.Writer   // gets stdout and stderr in whole lines, redacted; may be nil
	OnEvent func(Event) // called live, from one goroutine at a time; may be nil
	// OnOutput is called on any output, even half a line, from one goroutine at a time; may be nil.
	OnOutput func()
	// HandedIn returns when the agent last gave a checkpoint, a verdict or a contract, or the zero time; may be nil.
	HandedIn func() time.Time

	// handshake ends a dialog before the model is called.
	handshake bool
}

// mcpServer is the name under which a CLI knows Spec.MCP.
const mcpServer = "runagent"

// FullPrompt returns all that the agent is told, as runner "command" gets it on stdin.
func (s Spec) FullPrompt() string { return s.RolePrompt + "\n\n" + s.Prompt }

// SetupError says that a run cannot start until a person changes something.
type SetupError struct {
	Problem string
	Fix     string // a shell command
	// InRole says that the role's configuration is to be changed. Fix then guesses where that file is.
	InRole bool
}

func (e *SetupError) Error() string { return e.Problem }

// misconfigured is a SetupError that is mended in the role's configuration.
func misconfigured(format string, args ...any) error {
	return &SetupError{Problem: fmt.Sprintf(format, args...), Fix: "${EDITOR:-vi} campaign/campaign.yaml", InRole: true}
}

// A runner is one kind of agent program.
type runner interface {
	// program returns the executable with its leading arguments, and the command that installs it.
	program(s Spec) (args []string, install string)
	// describe checks the spec, and adds what only this runner knows.
	describe(ctx context.Context, s Spec, d *description) error
	// seal gives the provider's key and address to the gateway, or refuses.
	seal(w *swap) error
	// prepare writes the files that the program needs. env is the environment due to the agent's shell.
	prepare(s Spec, env []string) (invocation, error)
	// decoder returns a reader for one run's output.
	decoder(t *tally) decoder
}

// A resolver is a runner whose CLI can say, without calling a model, what it makes of a spec.
type resolver interface {
	resolve(ctx context.Context, s Spec) error
}

var runners = map[string]runner{
	"acp": acpRunner{}, "claude": claudeCode{}, "codex": codex{}, "command": command{}, "opencode": openCode{},
}

func findRunner(name string) (runner, error) {
	r, ok := runners[name]
	if !ok {
		return nil, misconfigured("unknown runner %q: use one of %s", name, strings.Join(slices.Sorted(maps.Keys(runners)), ", "))
	}
	return r, nil
}

// invocation is how to start a program for one run.
type invocation struct {
	args  []string // follow those of runner.program
	env   []string // added to the clean environment
	dir   string
	stdin string
	// dialog, for a program that is talked to, takes the place of stdin and of the runner's decoder; may be nil.
	dialog func(*output) dialog
	// readOnly are further folders that it must see, and not write.
	readOnly []string

	before func(context.Context) error // called before the program starts; may be nil
	after  func(session string) error  // called once every process has ended, even if before failed; may be nil

	// journal is where the program notes what it does not print; may be nil.
	journal *journal

	// session, for a run with a terminal, returns the session that it leaves to resume, or ""; may be nil.
	session func() string

	secrets    []string // further values to redact, such as a login's tokens
	credential string   // names the key or login that the provider gets
	stateless  bool     // the program itself needs no State, and so may not write it
}

// A decoder turns one run's output into calls of a tally.
type decoder interface {
	// stdout reports whether the line was an event. Any other line is shown as log. A CLI's
	// unknown events count, and so are only in the log file.
	stdout(line []byte) bool
	stderr(line []byte)
	// end is called when the program has ended.
	end()
}
