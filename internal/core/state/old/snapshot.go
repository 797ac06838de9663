package old

import (
	"maps"
	"path/filepath"

	"github.com/runagent/runagent/evidence"
)

// WithBaselines returns a copy of s whose baselines can be changed.
func WithBaselines(s *State) *State {
	next := *s
	next.Baselines = maps.Clone(s.Baselines)
	return &next
}

// ChangedPaths lists the files of one repository in which the snapshot differs from the baseline.
func (snap *Snapshot) ChangedPaths(repo string) (paths []evidence.Path) {
	for _, change := range snap.Source.Tree(repo).Changes {
		paths = append(paths, change.Path)
	}
	return paths
}

// Snapshot is a source that was just read from disk, byte by byte.
type Snapshot struct {
	Subject
	Source evidence.Source
	// Dirs and Manifests are keyed by repository.
	Dirs      map[string]string
	Manifests map[string]evidence.Manifest
}

// Worktrees returns the candidate's folders by repository. It is empty before the first launch.
func (s *State) Worktrees() map[string]string {
	dirs := map[string]string{}
	for name := range s.Baselines {
		dirs[name] = filepath.Join(s.folder, "candidate", name)
	}
	return dirs
}
