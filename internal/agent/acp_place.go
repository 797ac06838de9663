package agent

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/kballard/go-shellquote"

	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/internal/skills"
)

// acpPlace is where an ACP agent lives for one run.
type acpPlace struct {
	// start is its working folder. Agents file their sessions under that path, so it is the same in each run.
	start string
	// home is the run's own. kept holds the sessions of earlier homes, and nothing else of them.
	home, kept string
}

func makeACPPlace(s Spec) (at acpPlace, err error) {
	if err := checkFolders(s); err != nil {
		return at, err
	}
	state := sandbox.Resolve(s.State)
	at = acpPlace{filepath.Join(state, "acp-start"), filepath.Join(s.Temp, "acp-home"), filepath.Join(state, "acp-sessions")}
	if err := errors.Join(makeNeutral(at.start), disk.RemoveAll(at.home)); err != nil {
		return at, err
	}
	// Agents load the first .env that they find on the way up from their folder.
	return at, errors.Join(os.WriteFile(filepath.Join(at.start, ".env"), nil, 0o600),
		os.MkdirAll(at.home, 0o700), os.MkdirAll(at.kept, 0o700))
}

// writeJSON writes a file in the home, and returns its path.
func (at acpPlace) writeJSON(name string, value any) (string, error) {
	path := filepath.Join(at.home, name)
	data, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	return path, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600))
}

// writeTools writes the run's skills and subagents beneath a folder of the home.
func (at acpPlace) writeTools(folder string, t Tools) error {
	dir := filepath.Join(at.home, folder)
	return errors.Join(skills.Write(filepath.Join(dir, "skills"), t.Skills), skills.Write(filepath.Join(dir, "agents"), t.Subagents))
}

// writeShell writes a bash that gives the agent's commands the user's real home back, where toolchains look for
// their files, and returns the variables that lead to it. It leaves a script alone, as one may start the agent.
func (at acpPlace) writeShell(env, undo []string) ([]string, error) {
	bash, err := sandbox.LookPath("bash", "", env)
	if err != nil {
		return nil, nil // There is none to stand in for.
	}
	bin := filepath.Join(at.home, ".runagent", "bin")
	path, _ := sandbox.Getenv(env, "PATH")
	shell := filepath.Join(bin, "bash")
	ours := []string{"PATH=" + bin + ":" + path, "SHELL=" + shell}
	restore := undoVariables(env, slices.Concat(undo, ours), "RUNAGENT_")
	script := "#!/bin/sh\ncase ${1:--} in -*)\n" + restore + "esac\n" + shellquote.Join("exec", bash) + ` "$@"` + "\n"
	return ours, errors.Join(os.MkdirAll(bin, 0o700), os.WriteFile(shell, []byte(script), 0o700))
}

// copySessions copies the regular files that hold sessions. The agent could write the folders, so no link leads out of them.
func copySessions(from, to string, a *acpAgent) error {
	source, err := openChild(from)
	if err != nil {
		return fmt.Errorf("copy the agent's sessions: %w", err)
	}
	defer func() { _ = source.Close() }()
	target, err := openChild(to)
	if err != nil {
		return fmt.Errorf("copy the agent's sessions: %w", err)
	}
	defer func() { _ = target.Close() }()
	copyFile := func(name string, entry fs.DirEntry) error {
		if !entry.Type().IsRegular() {
			return nil
		}
		f, err := openPlain(source, name, os.O_RDONLY)
		if err != nil {
			return err
		}
		defer func() { _ = f.Close() }()
		if err := target.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return err
		}
		return swapIn(target, name, func(w io.Writer) error { return copyWithout(w, f, a.forgets) })
	}
	for _, pattern := range a.sessions {
		if err := doublestar.GlobWalk(source.FS(), pattern, copyFile, doublestar.WithNoFollow()); err != nil {
			return fmt.Errorf("copy the agent's sessions to %s: %w", to, err)
		}
	}
	return nil
}

// copyWithout leaves out the short lines that start with prefix, if there is one.
func copyWithout(w io.Writer, from io.Reader, prefix string) error {
	for r, atStart := bufio.NewReader(from), true; ; {
		part, err := r.ReadSlice('\n')
		more := errors.Is(err, bufio.ErrBufferFull)
		if prefix == "" || !atStart || more || !bytes.HasPrefix(part, []byte(prefix)) {
			if _, err := w.Write(part); err != nil {
				return err
			}
		}
		if atStart = !more; errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !more {
			return err
		}
	}
}

// openChild opens a folder through its parent, in case a link has taken its place.
func openChild(dir string) (*os.Root, error) {
	parent, err := os.OpenRoot(filepath.Dir(dir))
	if err != nil {
		return nil, err
	}
	defer func() { _ = parent.Close() }()
	return parent.OpenRoot(filepath.Base(dir))
}
