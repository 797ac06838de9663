package candidate

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/state"
)

// hasConflictMarkers reports whether a file still has a line that opens or closes a conflict.
func hasConflictMarkers(snap *state.Snapshot, file evidence.Path) bool {
	repo, path := file.Split()
	if state := snap.Manifests[repo].State(path); state == "" || isLink(state) {
		return false
	}
	f, err := os.Open(filepath.Join(snap.Dirs[repo], string(path)))
	if err != nil {
		return true
	}
	defer func() { _ = f.Close() }()
	lines := bufio.NewReader(f)
	for start := true; ; {
		line, more, err := lines.ReadLine()
		if err != nil {
			return false
		}
		if start && (strings.HasPrefix(string(line), "<<<<<<< ") || strings.HasPrefix(string(line), ">>>>>>> ")) {
			return true
		}
		start = !more
	}
}
