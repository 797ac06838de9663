package agent

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/internal/skills"
)

// codex runs the Codex CLI.
//
// Its home is new for each run, so that no run configures the next, and only its sessions are kept.
// Its own sandbox is off: under Landlock its commands fail unseen, and elsewhere it cuts the shell
// off from our socket and leaves empty folders in the worktree.
type codex struct{}

var codexSwitches = []string{
	"exec", "--json", "--strict-config", "--skip-git-repo-check", "--ignore-rules", "--sandbox=danger-full-access",
}

func (codex) program(s Spec) ([]string, string) {
	return executable(s, "codex"), installCodex
}

func (c codex) describe(ctx context.Context, s Spec, d *description) error {
	config, err := newCodexConfig(s)
	if err != nil {
		return err
	}
	if err := checkCodexModel(s, config); err != nil {
		return err
	}
	d.Settings, d.Switches = config, codexSwitches
	if d.Version, err = cliVersion(ctx, c, s); err != nil {
		return err
	}
	if _, err := findCodexAccess(s, config); err != nil {
		return err
	}
	return c.tryConfig(ctx, s)
}

// tryConfig starts Codex with no prompt, which it misses only after accepting its configuration.
func (c codex) tryConfig(ctx context.Context, s Spec) error {
	temp, err := os.MkdirTemp("", "runagent-codex-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(temp) }()
	s.Dir, s.Temp, s.MCP, s.RolePrompt, s.Tools = temp, temp, nil, "", Tools{}
	env := environ(s)
	own, err := writeCodexHome(s, env, nil)
	if err != nil {
		return err
	}
	program, _ := c.program(s)
	exit, complaint, err := query(ctx, time.Minute, sandbox.Command{
		Args: slices.Concat(program, codexSwitches, []string{"-"}), Dir: temp, Label: s.Label,
		Env: slices.Concat(env, own), Stdin: strings.NewReader(""),
	})
	if err != nil || exit == 0 || strings.Contains(complaint, "No prompt provided") {
		return err
	}
	secrets, err := secretsOf(s)
	if err != nil {
		return err
	}
	complaint = strings.ReplaceAll(complaint, codexHome(s)+"/", "")
	return misconfigured("Codex rejects the role's settings (exit %d): %s", exit, secrets.clean(complaint))
}

func (codex) prepare(s Spec, env []string) (invocation, error) {
	config, err := newCodexConfig(s)
	if err != nil {
		return invocation{}, err
	}
	if err := checkFolders(s); err != nil {
		return invocation{}, err
	}
	access, _ := findCodexAccess(s, config) // Describe refuses a role with none, and so would Codex.
	// The prompt goes on stdin, which has no limit on its length.
	in := invocation{args: slices.Concat(codexSwitches, []string{"--model=" + s.Model}), dir: s.Dir, stdin: s.Prompt}
	in.credential = access.credential(config)
	sessions := filepath.Join(s.State, "codex-sessions")
	if s.Resume != "" {
		if !hasCodexSession(sessions, s.Resume) {
			return in, cannotResume("Codex's session %s is no longer in %s", s.Resume, s.State)
		}
		in.args = append(in.args, "resume", s.Resume)
	}
	if in.args = append(in.args, "-"); s.Terminal != nil {
		in.openCodex(s, sessions)
	}
	if in.env, err = writeCodexHome(s, env, access.variables(env)); err != nil {
		return in, err
	}
	if err := os.MkdirAll(sessions, 0o700); err != nil {
		return in, err
	}
	if err := os.Symlink(sessions, filepath.Join(codexHome(s), "sessions")); err != nil {
		return in, err
	}
	if access.login != "" {
		err = lendCodexLogin(access.login, codexHome(s), &in)
	}
	return in, err
}

// openCodex turns an invocation into one for a terminal.
func (in *invocation) openCodex(s Spec, sessions string) {
	in.args = []string{"--strict-config", "--no-daemon", "--sandbox=danger-full-access", "--model=" + s.Model}
	if s.Resume != "" {
		in.args = slices.Concat([]string{"resume"}, in.args, []string{s.Resume})
	}
	earlier, _ := fs.Glob(os.DirFS(sessions), codexTranscripts)
	in.session = func() string {
		now, _ := fs.Glob(os.DirFS(sessions), codexTranscripts)
		if newest := slices.DeleteFunc(now, func(file string) bool { return slices.Contains(earlier, file) }); len(newest) > 0 {
			name := strings.TrimSuffix(slices.Max(newest), ".jsonl")
			if id := name[max(len(name)-len(uuid.Nil.String()), 0):]; hasCodexSession(sessions, id) {
				return id
			}
		}
		return s.Resume
	}
}

// codexTranscripts matches the files of sessions, whose names hold the time and end in the id.
const codexTranscripts = "*/*/*/rollout-*.jsonl"

func codexHome(s Spec) string { return filepath.Join(s.Temp, "codex", "home") }

// writeCodexHome makes the folders and the configuration of one run. It returns the variables
// that are meant for Codex alone, extra among them.
func writeCodexHome(s Spec, env, extra []string) ([]string, error) {
	home := codexHome(s)
	// Codex makes no apply_patch command when its home lies beneath its TMPDIR.
	temp := filepath.Join(filepath.Dir(home), "tmp")
	if err := errors.Join(os.RemoveAll(filepath.Dir(home)), os.MkdirAll(home, 0o700), os.MkdirAll(temp, 0o700)); err != nil {
		return nil, err
	}
	own := slices.Concat(homeVariables(home), []string{"CODEX_HOME=" + home, "TMPDIR=" + temp}, headerVariables(s), extra)
	if err := errors.Join(
		writeServerScripts(s, env, own),
		skills.Write(filepath.Join(home, "skills"), s.Tools.Skills),
		writeCodexSubagents(filepath.Join(home, "agents"), s.Tools.Subagents),
	); err != nil {
		return nil, err
	}
	data, err := renderCodexConfig(s, env, own)
	if err != nil {
		return nil, err
	}
	return own, os.WriteFile(filepath.Join(home, "config.toml"), data, 0o600)
}

// hasCodexSession insists on a UUID: Codex takes other text for a name, and starts a new thread
// when none has it.
func hasCodexSession(sessions, id string) bool {
	if parsed, err := uuid.Parse(id); err != nil || parsed.String() != id {
		return false
	}
	found, _ := fs.Glob(os.DirFS(sessions), "*/*/*/rollout-*"+id+"*")
	return len(found) > 0
}
