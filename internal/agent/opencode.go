package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/runagent/runagent/internal/sandbox"
)

// openCode runs the OpenCode CLI.
//
// OpenCode runs the plugins of the project that it starts in, whatever it is told. So it starts in
// an empty repository and reaches the worktrees as external directories. Its home is new for each
// run, and only its database is kept, one for each session: runs that share one can die at start-up.
type openCode struct{}

// openCodeAgent is the agent that we define. OpenCode answers an unknown name with its default
// agent, so the name is never the user's to mistype.
const openCodeAgent = "runagent"

var openCodeSwitches = []string{
	"OPENCODE_DISABLE_AUTOUPDATE=1",
	"OPENCODE_DISABLE_CLAUDE_CODE=1",
	"OPENCODE_DISABLE_DEFAULT_PLUGINS=1",
	"OPENCODE_DISABLE_EXTERNAL_SKILLS=1",
	"OPENCODE_DISABLE_LSP_DOWNLOAD=1",
	"OPENCODE_DISABLE_MODELS_FETCH=1",
	"OPENCODE_DISABLE_PROJECT_CONFIG=1",
	"OPENCODE_DISABLE_SHARE=1",
	// These would be merged over our configuration, were they passed on.
	"OPENCODE_CONFIG_CONTENT=",
	"OPENCODE_CONFIG_DIR=",
	"OPENCODE_PERMISSION=",
	// It would otherwise install packages into its configuration folder at each start.
	"npm_config_offline=true",
}

func (openCode) program(s Spec) ([]string, string) {
	const install = "npm install --global opencode-ai@1.18.33"
	if len(s.Command) > 0 {
		return s.Command, install
	}
	return []string{"opencode"}, install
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
	d.Version, err = cliVersion(ctx, o, s)
	return err
}

func (openCode) prepare(s Spec, env []string) (invocation, error) {
	config, err := newOpenCodeConfig(s)
	if err != nil {
		return invocation{}, err
	}
	if !filepath.IsAbs(s.State) || !filepath.IsAbs(s.Temp) {
		return invocation{}, fmt.Errorf("OpenCode needs absolute state and temporary folders, not %q and %q", s.State, s.Temp)
	}
	session, err := openCodeSession(s)
	if err != nil {
		return invocation{}, err
	}
	home, start := filepath.Join(s.Temp, "opencode-home"), filepath.Join(session, "start")
	file, shell := filepath.Join(home, "runagent.json"), filepath.Join(home, "bin", shellName(env))
	in := invocation{
		// The prompt goes on stdin, as OpenCode adds quotes to one in argv. Without a title it
		// sends the prompt a second time, uncounted, to get one.
		args:  []string{"--pure", "run", "--format", "json", "--agent", openCodeAgent, "--model=" + s.Model, "--title", "runagent", "--dir", start},
		dir:   start,
		stdin: s.Prompt,
		env: slices.Concat(openCodeSwitches, homeVariables(home), []string{
			"XDG_DATA_HOME=" + filepath.Join(session, "data"), "OPENCODE_CONFIG=" + file, "SHELL=" + shell,
		}),
	}
	if s.Resume != "" {
		in.args = append(in.args, "--session="+s.Resume)
	} else {
		in.onSession = func(id string) error { return os.Symlink(filepath.Base(session), sessionLink(s, id)) }
	}
	if err := makeNeutral(start); err != nil {
		return in, err
	}
	if err := writeShell(shell, env, in.env); err != nil {
		return in, err
	}
	data, err := config.render(s, start, shell)
	if err != nil {
		return in, err
	}
	return in, os.WriteFile(file, data, 0o600)
}

// openCodeSession returns the real path of the folder that a session keeps.
func openCodeSession(s Spec) (string, error) {
	if s.Resume != "" {
		dir, err := filepath.EvalSymlinks(sessionLink(s, s.Resume))
		if err != nil {
			return "", &SetupError{
				Problem: fmt.Sprintf("OpenCode's session %s is no longer in %s: launch without --resume", s.Resume, s.State),
				Fix:     "runagent launch --help",
			}
		}
		// The link lies where the agent can write, and we are about to clear a folder beneath it.
		if state, err := filepath.EvalSymlinks(s.State); err != nil || filepath.Dir(dir) != state {
			return "", fmt.Errorf("session %s leads outside %s", s.Resume, s.State)
		}
		return dir, nil
	}
	if err := os.MkdirAll(s.State, 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(s.State, "opencode-")
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// sessionLink names a session's folder by its id, which is known only once the run is under way.
func sessionLink(s Spec, id string) string {
	return filepath.Join(s.State, "session-"+url.PathEscape(id))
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

// writeShell writes the shell that the agent's commands run in. It undoes the variables that are
// meant for the CLI alone, so that toolchains find the user's real home and npm its registry.
func writeShell(path string, env, undo []string) error {
	shell, err := sandbox.LookPath(filepath.Base(path), "", env)
	if err != nil {
		shell = "/bin/sh"
	}
	script := "#!/bin/sh\n"
	for _, variable := range undo {
		name, _, _ := strings.Cut(variable, "=")
		if value, ok := sandbox.Getenv(env, name); ok && !strings.HasPrefix(name, "OPENCODE_") {
			script += shellquote.Join("export", name+"="+value) + "\n"
		} else {
			script += "unset " + name + "\n"
		}
	}
	script += shellquote.Join("exec", shell) + ` "$@"` + "\n"
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(script), 0o700)
}
