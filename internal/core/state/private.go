package state

import (
	"slices"
	"time"

	"github.com/runagent/runagent/schema"
)

// Folder is where the contract's candidate was made, or "" if it has none.
func Folder(s *State) string { return s.folder }

// InFolder returns a copy of s whose candidate is in the given folder.
func InFolder(s *State, folder string) *State {
	next := *s
	next.folder = folder
	return &next
}

// Rebasing returns the rebase that has begun and not ended, or nil.
func Rebasing(s *State) *RebasingRecord { return s.rebasing }

// SavedWork returns, by repository, the commits in which a rebase saved the source with this binding, if one did.
func SavedWork(s *State, binding string) map[string]Merge {
	if rebase := s.savedWork[binding]; rebase != nil {
		return rebase.Repos
	}
	return nil
}

// Held returns why an automatic step was not taken, if nothing has been recorded since.
func Held(s *State) []schema.Reason { return s.held }

// SetEnv tells s the campaign's `env`, under which a check must have run to count.
func SetEnv(s *State, env []string) { s.env = new(slices.Sorted(slices.Values(env))) }

// ClosedAt is when the contract was promoted, cancelled or closed, or zero.
func ClosedAt(s *State) time.Time { return s.closedAt }

// Editors returns the people whose own edits are in the source with this binding.
func Editors(s *State, binding string) []string { return s.editors[binding] }
