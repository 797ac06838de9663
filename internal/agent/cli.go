package agent

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/runagent/runagent/internal/sandbox"
)

// executable returns the role's own command for a CLI, or else the CLI's name.
func executable(s Spec, name string) []string {
	if len(s.Command) > 0 {
		return s.Command
	}
	return []string{name}
}

func checkFolders(s Spec) error {
	if !filepath.IsAbs(s.State) || !filepath.IsAbs(s.Temp) {
		return fmt.Errorf("runner %s needs absolute state and temporary folders, not %q and %q", s.Runner, s.State, s.Temp)
	}
	return nil
}

// cannotResume is the SetupError for a session that is lost.
func cannotResume(format string, args ...any) error {
	return &SetupError{Problem: fmt.Sprintf(format, args...) + ": launch without --resume", Fix: "runagent launch --help"}
}

// homeVariables moves all that a CLI keeps in the user's home to another folder.
func homeVariables(home string) []string {
	return []string{
		"HOME=" + home,
		"XDG_CONFIG_HOME=" + filepath.Join(home, ".config"),
		"XDG_CACHE_HOME=" + filepath.Join(home, ".cache"),
		"XDG_DATA_HOME=" + filepath.Join(home, ".local", "share"),
		"XDG_STATE_HOME=" + filepath.Join(home, ".local", "state"),
	}
}

// undoVariables returns the shell commands that give the variables in undo the values that they
// have in env. Those whose names start with the CLI's own prefix are unset in any case.
func undoVariables(env, undo []string, prefix string) (script string) {
	for _, name := range variableNames(undo) {
		if value, ok := sandbox.Getenv(env, name); ok && !strings.HasPrefix(name, prefix) {
			script += shellquote.Join("export", name+"="+value) + "\n"
		} else {
			script += "unset " + name + "\n"
		}
	}
	return script
}

func variableNames(env []string) []string {
	names := make([]string, len(env))
	for i, variable := range env {
		names[i], _, _ = strings.Cut(variable, "=")
	}
	return names
}
