package landed

import (
	"context"
	"strings"

	"github.com/runagent/runagent/internal/git"
)

// holds reports whether a version of a file, given as a mode and an object id, has a change. It does
// if it is the changed file itself, or if it has every line that the change brought into the text
// and none that the change took out. That outlasts a squash, an amended commit and a rebase.
func (h history) holds(ctx context.Context, version string, change git.FileChange) (bool, error) {
	if version == change.After || version == change.Before || version == "" || change.After == "" {
		return version == change.After, nil
	}
	var texts [3]map[string]bool
	for i, file := range []string{change.Before, change.After, version} {
		var err error
		if texts[i], err = h.linesOf(ctx, file); err != nil || texts[i] == nil {
			return false, err
		}
	}
	before, after, now := texts[0], texts[1], texts[2]
	telling := false // A change that only moves or repeats lines cannot be told by them.
	for _, side := range []map[string]bool{before, after} {
		for line := range side {
			if before[line] == after[line] {
				continue
			} else if now[line] != after[line] {
				return false, nil
			}
			telling = true
		}
	}
	return telling, nil
}

// largestText bounds the files that are compared by their lines.
const largestText = 4 << 20

// linesOf returns the set of a version's lines, or nil if it is no text.
func (h history) linesOf(ctx context.Context, version string) (map[string]bool, error) {
	mode, id, exists := strings.Cut(version, " ")
	if lines, known := h.lines[version]; known || exists && !strings.HasPrefix(mode, "100") {
		return lines, nil
	}
	lines := map[string]bool{}
	if exists {
		text, small, err := h.repo.SmallBlob(ctx, id, largestText)
		if err != nil {
			return nil, err
		}
		if !small || strings.ContainsRune(text, 0) {
			text, lines = "", nil
		}
		for line := range strings.Lines(text) {
			lines[strings.TrimRight(line, "\r\n")] = true
		}
	}
	h.lines[version] = lines
	return lines, nil
}
