package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

// acpRunner runs any agent that speaks version 1 of the Agent Client Protocol.
//
// Most of them run what a file in their working folder tells them to. So the agent starts in an empty
// repository that it cannot write, and has a new home in each run: see acpPlace.
type acpRunner struct{}

// acpAgent is what one agent needs beyond the protocol.
type acpAgent struct {
	// name is its program's, and pkg and version those of the npm package that was tested.
	name, pkg, version string
	// model is one to begin with. Any one of keys signs the agent in, and variables choose its provider.
	model           string
	keys, variables []string
	// check refuses a spec that cannot work; may be nil.
	check func(s Spec) error
	seal  func(w *swap) error
	// needs is a variable without which the first of its keys is of no use, or "".
	needs string
	// configure writes its settings, and returns its arguments and variables; may be nil.
	configure func(s Spec, at acpPlace, own settings) (args, env []string, err error)
	// sessions match the files that hold its sessions, from its home.
	sessions []string
	// advice ends each prompt.
	advice string
	// forgets starts a line by which it takes a turn back out of a session. Such lines are not kept.
	forgets string
	// ownServers says that configure has named the MCP servers, as the agent ignores those of the protocol.
	ownServers bool
	// expands says that it reads $NAME in a server's variables and headers, unless a backslash comes first.
	expands bool
	layout  Layout
	// errorPrefix starts the piece of chat in which it reports an error.
	errorPrefix string
}

// acpAgents are those that are recognised from a role's command. Each has a file of its own.
var acpAgents = []*acpAgent{&gemini, &qwen, &copilot}

// findACPAgent recognises a program by its name, or by its package as in `npx PACKAGE`.
func findACPAgent(words []string) *acpAgent {
	for _, a := range acpAgents {
		namesPackage := func(word string) bool { return word == a.pkg || strings.HasPrefix(word, a.pkg+"@") }
		if len(words) > 0 && filepath.Base(words[0]) == a.name || slices.ContainsFunc(words, namesPackage) {
			return a
		}
	}
	return &acpAgent{seal: command{}.seal}
}

func (a *acpAgent) known() bool { return a.name != "" }

func (acpRunner) program(s Spec) ([]string, string) {
	if a := findACPAgent(s.Command); a.known() {
		return s.Command, "npm install --global " + a.pkg + "@" + a.version
	}
	return s.Command, ""
}

// agent returns the spec's agent, once the spec suits it.
func (acpRunner) agent(s Spec) (*acpAgent, error) {
	if len(s.Command) == 0 || s.Command[0] == "" {
		return nil, misconfigured("runner acp needs the command that starts the agent, such as command: [gemini] or [goose, acp]")
	}
	a := findACPAgent(s.Command)
	if !a.known() {
		return a, a.readSessions(s.Settings)
	}
	if firstSet(environ(s), a.keys) == "" {
		return nil, cmp.Or(unexported(s, a.keys...), misconfigured(
			"%s runs in a home of its own, where it has no login: export %s, and list it in the role's env",
			a.name, strings.Join(a.keys, " or ")))
	}
	if a.check != nil {
		return a, a.check(s)
	}
	return a, nil
}

// readSessions takes the only setting of an agent that we do not know: where it keeps its sessions.
func (a *acpAgent) readSessions(raw json.RawMessage) error {
	var own struct {
		Sessions []string `json:"sessions"`
	}
	d := json.NewDecoder(strings.NewReader(cmp.Or(string(raw), "{}")))
	d.DisallowUnknownFields()
	if err := d.Decode(&own); err != nil {
		return misconfigured("the only setting of this agent is `sessions`, a list of folders in its home (%v): "+
			"configure it through its command and env", err)
	}
	for _, folder := range own.Sessions {
		if !filepath.IsLocal(folder) || filepath.Clean(folder) == "." || strings.HasPrefix(folder, "~") {
			return misconfigured("settings.sessions has %q: name a folder from the agent's home, such as .agent/sessions", folder)
		}
		a.sessions = append(a.sessions, filepath.Clean(folder)+"/**")
	}
	return nil
}

func (r acpRunner) describe(ctx context.Context, s Spec, d *description) (err error) {
	if len(s.Command) > 0 {
		err = findProgram(s, s.Command[0])
	}
	if _, install := r.program(s); install != "" && errors.Is(err, exec.ErrNotFound) {
		return &SetupError{Problem: "runner acp cannot find " + s.Command[0], Fix: install}
	} else if err != nil {
		return err
	}
	a, err := r.agent(s)
	if err == nil && a.known() {
		d.Version, err = cliVersion(ctx, r, s)
	}
	return err
}

func (acpRunner) seal(w *swap) error { return findACPAgent(w.Command).seal(w) }

func (r acpRunner) prepare(s Spec, env []string) (in invocation, err error) {
	if s.Terminal != nil {
		return in, &SetupError{Problem: "runner acp has no screen for a person: open a shell in its place", Fix: "runagent open --help"}
	}
	a, err := r.agent(s)
	if err != nil {
		return in, err
	}
	at, err := makeACPPlace(s)
	if err != nil {
		return in, err
	}
	in = invocation{dir: at.start, env: homeVariables(at.home), stateless: true, readOnly: []string{at.start}}
	if a.known() {
		in.credential = keyIn(firstSet(env, a.keys))
		own, err := parseSettings(s.Settings)
		if err != nil {
			return in, err
		}
		args, more, err := a.configure(s, at, own)
		if err = cmp.Or(err, at.writeTools(a.layout.Home, s.Tools)); err != nil {
			return in, err
		}
		if in.args, in.env = args, append(in.env, more...); !slices.Contains(s.Command, "--acp") {
			in.args = append([]string{"--acp"}, args...)
		}
	}
	shell, err := at.writeShell(env, homeVariables(at.home))
	in.env = append(in.env, shell...)
	err = cmp.Or(err, writeServerScripts(s, env, in.env))
	in.before = func(context.Context) error {
		if s.Resume == "" {
			return nil
		}
		return copySessions(at.kept, at.home, a)
	}
	in.after = func(string) error { return copySessions(at.home, at.kept, a) }
	in.dialog = func(out *output) dialog { return newACPClient(s, a, at.start, out) }
	return in, err
}

// resolve starts the agent as for a run, and ends it once it has opened a session.
func (acpRunner) resolve(ctx context.Context, s Spec) error {
	var why []string
	var lastWords string
	s.Resume, s.Tools, s.handshake = "", Tools{}, true
	s.OnEvent = func(e Event) {
		switch e.Kind {
		case KindError, KindAbandoned:
			why = append(why, e.Text)
		case KindLog:
			lastWords = "; it last printed: " + e.Text
		}
	}
	result, err := Run(ctx, s)
	if err = cmp.Or(err, ctx.Err()); err != nil || result.SessionID != "" && why == nil {
		return err
	}
	return misconfigured("%s opened no session: %s%s", shellquote.Join(s.Command[0]), strings.Join(why, "; "), lastWords)
}

func (acpRunner) decoder(t *tally) decoder { return &acpStream{tally: t} }
