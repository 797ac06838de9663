package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/kballard/go-shellquote"

	"github.com/runagent/runagent/internal/sandbox"
)

// claudeCode runs the Claude Code CLI.
//
// Its home is new for each run, so that neither the user's files nor what an earlier run left
// there configure it. Only the transcript is kept, in a folder for each session.
type claudeCode struct{}

var claudeFlags = []string{
	"--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json",
	"--permission-mode=dontAsk", "--setting-sources=", "--strict-mcp-config", "--disable-slash-commands",
	// A resumed session would otherwise keep the role prompt that it began with.
	"--system-prompt-snapshot=off",
}

var claudeSwitches = []string{
	"CLAUDE_CODE_DISABLE_AUTO_MEMORY=1",
	"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1",
	"CLAUDE_CODE_DISABLE_CLAUDE_MDS=1",
	"CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS=1",
	"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
	"CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT=0", // A check can be silent for long.
	"DISABLE_AUTOUPDATER=1",
	"ENABLE_CLAUDEAI_MCP_SERVERS=false",
	"ENABLE_TOOL_SEARCH=false",
	// These would override our rules or load further code, were they passed on.
	"CLAUDE_CODE_PLUGIN_SEED_DIR=",
	"CLAUDE_CODE_SAFE_MODE=",
	"CLAUDE_CODE_SHELL_PREFIX=",
	"CLAUDE_CODE_SIMPLE=",
	"CLAUDE_CODE_SUBPROCESS_ENV_SCRUB=",
	"CLAUDE_ENV_FILE=",
}

func (claudeCode) program(s Spec) ([]string, string) {
	return executable(s, "claude"), installClaude
}

func (c claudeCode) describe(ctx context.Context, s Spec, d *description) error {
	config, err := newClaudeConfig(s)
	if err != nil {
		return err
	}
	rules := config.permissions(s.Tools)
	if d.Writes {
		rules.Allow = append(rules.Allow, "Edit(<writable folders>)")
	}
	rules.Folders = []string{"<granted folders>"}
	if d.Permissions, err = json.Marshal(rules); err != nil {
		return err
	}
	d.Switches = slices.Concat(claudeFlagsFor(s.Tools), []string{claudeTools(d.Writes, s.Tools)}, claudeSwitches)
	if d.Version, err = cliVersion(ctx, c, s); err != nil {
		return err
	}
	env := config.beneath(environ(s))
	if _, err := claudeBash(env); err != nil {
		return err
	}
	if err := checkClaudeModel(s.Model, env); err != nil {
		return err
	}
	return claudeCanSignIn(s, env)
}

func (c claudeCode) prepare(s Spec, env []string) (invocation, error) {
	config, err := newClaudeConfig(s)
	if err != nil {
		return invocation{}, err
	}
	if err := checkFolders(s); err != nil {
		return invocation{}, err
	}
	session, sessionFlag, err := claudeSession(s)
	if err != nil {
		return invocation{}, err
	}
	env = config.beneath(env)
	home := filepath.Join(s.Temp, "claude-home")
	dir, shell := filepath.Join(home, ".claude"), filepath.Join(home, "bash")
	ours := slices.Concat(claudeHome(home, dir), headerVariables(s), []string{"CLAUDE_CODE_TMPDIR=" + s.Temp, "CLAUDE_CODE_SHELL=" + shell})
	in := invocation{
		args: slices.Concat(claudeFlagsFor(s.Tools), []string{
			"--model=" + s.Model, sessionFlag, claudeTools(len(s.Write) > 0, s.Tools),
			"--append-system-prompt-file=" + filepath.Join(home, "role.md"),
			"--settings=" + filepath.Join(home, "settings.json"), "--mcp-config=" + filepath.Join(home, "mcp.json"),
		}),
		env: slices.Concat(env, ours),
		dir: s.Dir, stdin: claudeMessage(s.Prompt), credential: claudeCredential(env),
	}
	if s.BudgetUSD > 0 { // The cap counts this run alone, also in a resumed session.
		in.args = append(in.args, "--max-budget-usd="+strconv.FormatFloat(s.BudgetUSD, 'f', -1, 64))
		in.journal = claudeJournal(filepath.Join(s.State, session), s.BudgetUSD)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return in, err
	}
	if s.Terminal != nil {
		if err := in.openClaude(s, env, dir, session); err != nil {
			return in, err
		}
	}
	if err := errors.Join(
		os.Symlink(filepath.Join(s.State, session), filepath.Join(dir, "projects")),
		os.WriteFile(filepath.Join(home, "role.md"), []byte(s.RolePrompt), 0o600),
		writeClaudeJSON(filepath.Join(home, "settings.json"), config.render(s)),
		writeClaudeJSON(filepath.Join(home, "mcp.json"), claudeServers(s, shell)),
		writeClaudeShell(shell, env, ours),
		writeServerScripts(s, env, ours),
		in.addClaudePlugin(s, home),
	); err != nil {
		return in, err
	}
	loan, err := lendClaudeLogin(c, s, env, dir)
	in.after = func(string) error { return newRedactor(loan.end()).scrub(filepath.Join(s.State, session)) }
	return in, err
}

// claudeHome returns the variables that give the CLI an empty home, and the folder of its login.
func claudeHome(home, login string) []string {
	return slices.Concat(claudeSwitches, homeVariables(home), []string{
		"CLAUDE_CONFIG_DIR=" + filepath.Join(home, ".claude"), "CLAUDE_SECURESTORAGE_CONFIG_DIR=" + login,
	})
}

// claudeMessage marks the prompt as composed by a program. The CLI would otherwise answer one
// that starts with a slash by itself, and send along any file that it names as @path.
func claudeMessage(prompt string) string {
	return fmt.Sprintf(`{"type":"user","client_composed":true,"message":{"role":"user","content":"%s"}}`+"\n", jsonForm(prompt, false))
}

// claudeSession returns the name of the session's folder in s.State, and the flag that selects it.
func claudeSession(s Spec) (folder, flag string, err error) {
	if s.Resume == "" {
		id := uuid.NewString()
		return "claude-" + id, "--session-id=" + id, os.MkdirAll(filepath.Join(s.State, "claude-"+id), 0o700)
	}
	folder = "claude-" + s.Resume
	if info, err := os.Lstat(filepath.Join(s.State, folder)); err != nil || !info.IsDir() || uuid.Validate(s.Resume) != nil {
		return "", "", cannotResume("Claude Code's session %s is no longer in %s", s.Resume, s.State)
	}
	return folder, "--resume=" + s.Resume, nil
}

func writeClaudeJSON(path string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

func claudeBash(env []string) (string, error) {
	bash, err := sandbox.LookPath("bash", "", env)
	if err != nil {
		return "", &SetupError{Problem: "Claude Code runs commands with bash, which is not on PATH", Fix: "sudo apt-get install bash"}
	}
	return bash, nil
}

// writeClaudeShell writes the shell that the agent's commands run in. It drops the CLI's key and
// undoes the variables that are meant for the CLI alone, so that toolchains find the real home.
// The CLI asks for a login shell, but the user's profile might export the key again.
func writeClaudeShell(path string, env, undo []string) error {
	bash, err := claudeBash(env)
	if err != nil {
		return err
	}
	script := "#!/bin/sh\nunset " + strings.Join(claudeKeys, " ") + "\n" + undoVariables(env, undo, "CLAUDE_")
	script += shellquote.Join("exec", bash, "--noprofile", "--norc") + ` "$@"` + "\n"
	return os.WriteFile(path, []byte(script), 0o700)
}
