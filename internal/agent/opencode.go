package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/internal/skills"
)

// openCode runs the OpenCode CLI.
//
// OpenCode runs the plugins of the project that it starts in, whatever it is told. So it starts in
// an empty repository and reaches the worktrees as external directories. Its home is new for each
// run, database included: runs that share one can die at start-up.
type openCode struct{}

// openCodeAgent is the agent that we define. OpenCode answers an unknown name with its default
// agent, so the name is never the user's to mistype.
const openCodeAgent = "runagent"

// openCodeSwitches leave on the plugins that are compiled in, which serve subscription logins.
// With the fetch off, models come from the catalogue that is compiled in too.
var openCodeSwitches = []string{
	"OPENCODE_DISABLE_AUTOUPDATE=1",
	"OPENCODE_DISABLE_CLAUDE_CODE=1",
	"OPENCODE_DISABLE_EXTERNAL_SKILLS=1",
	"OPENCODE_DISABLE_LSP_DOWNLOAD=1",
	"OPENCODE_DISABLE_MODELS_FETCH=1",
	"OPENCODE_DISABLE_PROJECT_CONFIG=1",
	"OPENCODE_DISABLE_SHARE=1",
	// These would be merged over our configuration, were they passed on.
	"OPENCODE_AUTH_CONTENT=",
	"OPENCODE_CONFIG_CONTENT=",
	"OPENCODE_CONFIG_DIR=",
	"OPENCODE_PERMISSION=",
	// It would otherwise install packages into its configuration folder at each start.
	"npm_config_offline=true",
}

func (openCode) program(s Spec) ([]string, string) {
	return executable(s, "opencode"), installOpenCode
}

func (o openCode) describe(ctx context.Context, s Spec, d *description) error {
	config, err := newOpenCodeConfig(s)
	if err != nil {
		return err
	}
	reach, edit := []rule{{"<granted folders>", allow}}, []rule(nil)
	if d.Writes {
		edit = []rule{{"<writable folders>", allow}}
	}
	if d.Permissions, err = json.Marshal(config.permissions(reach, edit)); err != nil {
		return err
	}
	d.Settings, d.Switches = config.top, openCodeSwitches
	if d.Version, err = cliVersion(ctx, o, s); err != nil {
		return err
	}
	return checkOpenCodeAccess(s, config)
}

func (o openCode) prepare(s Spec, env []string) (invocation, error) {
	config, err := newOpenCodeConfig(s)
	if err != nil {
		return invocation{}, err
	}
	if err := checkFolders(s); err != nil {
		return invocation{}, err
	}
	// Edit rules are relative to the real path of the folder that OpenCode starts in.
	temp, err := filepath.EvalSymlinks(s.Temp)
	if err != nil {
		return invocation{}, err
	}
	home, start := openCodeHome(s), filepath.Join(temp, "opencode-start")
	file, shell := filepath.Join(home, "runagent.json"), filepath.Join(home, "bin", shellName(env))
	in := invocation{
		// The prompt goes on stdin, as OpenCode adds quotes to one in argv. Without a title it
		// sends the prompt a second time, uncounted, to get one.
		args:  []string{"--pure", "run", "--format", "json", "--agent", openCodeAgent, "--model=" + s.Model, "--title", "runagent", "--dir", start},
		dir:   start,
		stdin: s.Prompt,
		env: slices.Concat(openCodeSwitches, homeVariables(home), headerVariables(s), []string{
			"OPENCODE_CONFIG=" + file, "OPENCODE_DB=opencode.db", "SHELL=" + shell,
		}),
		stateless: true,
		journal:   openCodeJournal(s),
	}
	if s.Terminal != nil {
		in.args = []string{"--pure", "--agent", openCodeAgent, "--model=" + s.Model, start}
		in.session = func() string { return cmp.Or(o.lastSession(s, in), s.Resume) }
	}
	if s.Resume != "" {
		in.args = append(in.args, "--session="+s.Resume)
	}
	login := findOpenCodeLogin(s, config)
	in.credential = openCodeCredential(s, config, login)
	o.surround(s, &in, login)
	if err := os.MkdirAll(openCodeData(s), 0o700); err != nil {
		return in, err
	}
	if err := makeNeutral(start); err != nil {
		return in, err
	}
	if err := errors.Join(
		writeOpenCodeShell(shell, env, in.env),
		writeServerScripts(s, env, in.env),
		skills.Write(filepath.Join(home, ".config", "opencode", "skills"), s.Tools.Skills),
	); err != nil {
		return in, err
	}
	data, err := config.render(s, start, shell)
	if err != nil {
		return in, err
	}
	return in, os.WriteFile(file, data, 0o600)
}

func openCodeHome(s Spec) string { return filepath.Join(s.Temp, "opencode-home") }
func openCodeData(s Spec) string {
	return filepath.Join(openCodeHome(s), ".local", "share", "opencode")
}

// surround brings the session and the login, which may be nil, into a run and out again.
func (o openCode) surround(s Spec, in *invocation, login *openCodeLogin) {
	if login != nil {
		in.secrets = []string{login.agreed.Key, login.agreed.Access, login.agreed.Refresh}
	}
	plain, endLogin := *in, func() error { return nil }
	in.before = func(ctx context.Context) error {
		if s.Resume != "" {
			if err := o.restoreSession(ctx, s, plain); err != nil {
				return err
			}
		}
		if login == nil {
			return nil
		}
		end, err := login.lend(ctx, openCodeData(s))
		if err == nil {
			endLogin = end
		}
		return err
	}
	in.after = func(session string) error {
		if session == "" {
			return endLogin()
		}
		return errors.Join(endLogin(), o.keepSession(s, plain, session))
	}
}

// ask runs one of OpenCode's other commands as it was set up for a run, but with no worktree to
// write, and hands over what it printed. A command that fails is a *SetupError.
func (o openCode) ask(ctx context.Context, s Spec, in invocation, read func(io.Reader) error, args ...string) error {
	secrets, err := secretsOf(s, in.secrets...)
	if err != nil {
		return err
	}
	stdout, err := os.CreateTemp(s.Temp, "answer-")
	if err != nil {
		return err
	}
	defer func() { _, _ = stdout.Close(), os.Remove(stdout.Name()) }()
	program, _ := o.program(s)
	s.Write = nil
	exit, complaint, err := query(ctx, 2*time.Minute, sandbox.Command{
		Args: slices.Concat(program, []string{"--pure"}, args), Dir: in.dir, Env: in.environ(s),
		Stdout: stdout, Label: s.Label, Tag: s.Tag, Policy: policy(s, in),
	})
	if err != nil {
		return err
	}
	if exit != 0 {
		return misconfigured("opencode %s failed (exit %d): %s", strings.Join(args, " "), exit,
			secrets.clean(strings.TrimSpace(colour().ReplaceAllString(complaint, ""))))
	}
	if _, err := stdout.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return read(stdout)
}

// makeNeutral makes an empty git repository, dropping what an earlier run left there. OpenCode
// looks for plugins and instructions up to the top of the repository, or else of the disk.
func makeNeutral(dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	for _, name := range []string{"objects", "refs"} {
		if err := os.MkdirAll(filepath.Join(dir, ".git", name), 0o700); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, ".git", "HEAD"), []byte("ref: refs/heads/main\n"), 0o600)
}

func shellName(env []string) string {
	if _, err := sandbox.LookPath("bash", "", env); err != nil {
		return "sh"
	}
	return "bash"
}

// writeOpenCodeShell writes the shell that the agent's commands run in. It undoes the variables that are
// meant for the CLI alone, so that toolchains find the user's real home and npm its registry.
func writeOpenCodeShell(path string, env, undo []string) error {
	shell, err := sandbox.LookPath(filepath.Base(path), "", env)
	if err != nil {
		shell = "/bin/sh"
	}
	script := "#!/bin/sh\n" + undoVariables(env, undo, "OPENCODE_")
	script += shellquote.Join("exec", shell) + ` "$@"` + "\n"
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(script), 0o700)
}
