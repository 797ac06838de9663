package candidate

import (
	"bufio"
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/state"
)

// conflictMarker matches a line that opens or closes a conflict. An attribute can ask git for longer
// markers, and for a checkout in UTF-16 or UTF-32, whose zero bytes are dropped before the match.
var conflictMarker = regexp.MustCompile(`^[^\x00-\x7f]{0,3}(<{7,}|>{7,}) `)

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
		if start && conflictMarker.Match(bytes.ReplaceAll(line, []byte{0}, nil)) {
			return true
		}
		start = !more
	}
}

// FollowConflicts adds to the conflicts those of the files that a rebase wrote which have markers,
// if a conflicted file is gone. The tip may have renamed it, and that resolves nothing.
func FollowConflicts(conflicts, written []evidence.Path, snap *state.Snapshot) []evidence.Path {
	gone := func(file evidence.Path) bool {
		repo, path := file.Split()
		return snap.Manifests[repo].State(path) == ""
	}
	if !slices.ContainsFunc(conflicts, gone) {
		return conflicts
	}
	marked := slices.DeleteFunc(slices.Clone(written), func(file evidence.Path) bool {
		return !hasConflictMarkers(snap, file)
	})
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(conflicts, marked))))
}
