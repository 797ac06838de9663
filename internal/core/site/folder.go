package site

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
)

// Folder is where this campaign keeps a contract's candidate, scratch checkout and agent sessions:
// under $XDG_STATE_HOME, outside every repository. It is never a folder that another campaign uses,
// even if the records name that one: see [Site.OtherOwner].
func (c *Site) Folder(s *state.State) (string, error) {
	if state.Folder(s) != "" && c.OtherOwner(s) == "" {
		return state.Folder(s), nil
	}
	root, err := StateDir()
	if err != nil {
		return "", fmt.Errorf("find the folder for candidates: %w", err)
	}
	name := fmt.Sprintf("%s-%s", filepath.Base(c.Home), evidence.Digest([]byte(c.Home))[:8])
	if s.ID == "" {
		return filepath.Join(root, name, "_campaign"), nil
	}
	// The first record's hash keeps a new campaign at the same path out of an old one's work.
	usual := filepath.Join(root, name, s.ID+"-"+s.First()[:6])
	folder := usual
	for n := 2; c.otherOwnerOf(folder, s) != ""; n++ { // A campaign that was moved away from here keeps its folder.
		folder = fmt.Sprintf("%s-%d", usual, n)
	}
	return folder, nil
}

// OtherOwner returns the home repository of the campaign that owns the candidate which s names, or
// "" if this one does. After a campaign is copied, the records of both name the same candidate.
func (c *Site) OtherOwner(s *state.State) string {
	if state.Folder(s) == "" {
		return ""
	}
	return c.otherOwnerOf(state.Folder(s), s)
}

// otherOwnerOf follows the folder's pointer. If that leads to no records of this contract, the
// campaign was moved and not copied. Records that cannot be read may be this contract's.
func (c *Site) otherOwnerOf(folder string, s *state.State) string {
	pointer, ok := readPointer(folder)
	if !ok || pointer.Home == c.Home {
		return ""
	}
	other := New(pointer.Home)
	theirs, err := os.Stat(other.Store.Dir)
	if ours, _ := os.Stat(c.Store.Dir); disk.Gone(other.Store.Dir) || err == nil && os.SameFile(ours, theirs) {
		return ""
	}
	if twin, err := other.Fold(s.ID); err == nil && twin.First() != s.First() {
		return ""
	}
	return pointer.Home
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
