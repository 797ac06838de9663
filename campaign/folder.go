package campaign

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/runagent/runagent/evidence"
)

// Folder is where a contract's candidate, scratch checkout and agent sessions are kept:
// under $XDG_STATE_HOME, outside every repository.
func (c *Campaign) Folder(s *State) (string, error) {
	if s.folder != "" {
		return s.folder, nil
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
	return filepath.Join(root, name, s.ID+"-"+s.first[:6]), nil
}

// StateDir is the folder beneath which every campaign of this user keeps its candidates.
func StateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "runagent"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "runagent"), err
}
