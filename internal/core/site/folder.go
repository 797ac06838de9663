package site

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/state"
)

// Folder is where a contract's candidate, scratch checkout and agent sessions are kept:
// under $XDG_STATE_HOME, outside every repository.
func (c *Site) Folder(s *state.State) (string, error) {
	if state.Folder(s) != "" {
		return state.Folder(s), nil
	}
	root, err := StateDir()
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("%s-%s", filepath.Base(c.Home), evidence.Digest([]byte(c.Home))[:8])
	if s.ID == "" {
		return filepath.Join(root, name, "_campaign"), nil
	}
	// The first record's hash keeps a new campaign at the same path out of an old one's work.
	return filepath.Join(root, name, s.ID+"-"+s.First()[:6]), nil
}

// StateDir is the folder beneath which every campaign of this user keeps its candidates.
func StateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "runagent"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "runagent"), err
}

// ScratchDir is the folder that holds a contract's scratch checkouts, side by side.
func (c *Site) ScratchDir(s *state.State) (string, error) {
	folder, err := c.Folder(s)
	return filepath.Join(folder, "scratch"), err
}
