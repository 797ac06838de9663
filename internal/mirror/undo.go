package mirror

import (
	"context"
	"errors"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/diff"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// Undoes reports whether head's diff from the merge base later has anything that its diff from the
// merge base earlier has not. That is so where head takes back something of the commits between the
// two. A file that both diffs change differently, and that cannot be compared as text, counts as that.
func (m *Mirror) Undoes(ctx context.Context, earlier, later, head string) (bool, error) {
	before, beforeErr := m.changesByPath(ctx, earlier, head)
	now, nowErr := m.changesByPath(ctx, later, head)
	if err := errors.Join(beforeErr, nowErr); err != nil {
		return false, err
	}
	for path, change := range now {
		if before[path] == nil {
			return true, nil
		} else if within, err := isWithin(ctx, change, before[path]); !within {
			return true, err
		}
	}
	return false, nil
}

func (m *Mirror) changesByPath(ctx context.Context, from, to string) (map[string]*object.Change, error) {
	older, fromErr := m.commit(from)
	newer, toErr := m.commit(to)
	if err := errors.Join(fromErr, toErr); err != nil {
		return nil, err
	}
	all, err := changes(ctx, older, newer)
	byPath := map[string]*object.Change{}
	for _, c := range all {
		byPath[names(c)[0]] = c
	}
	return byPath, err
}

// isWithin reports whether whole does all that part does. Both lead to the same file.
func isWithin(ctx context.Context, part, whole *object.Change) (bool, error) {
	from, to := part.From.TreeEntry, part.To.TreeEntry
	if from == whole.From.TreeEntry {
		return true, nil
	} else if from.Mode != to.Mode && from.Mode != whole.From.TreeEntry.Mode {
		return false, nil
	}
	wanted, partErr := editsOf(ctx, part)
	made, wholeErr := editsOf(ctx, whole)
	if wanted == nil || made == nil {
		return false, errors.Join(partErr, wholeErr)
	}
	for line, count := range wanted {
		if count > made[line] {
			return false, nil
		}
	}
	return true, nil
}

// edit is a line that is added or removed.
type edit struct {
	operation diff.Operation
	line      string
}

// editsOf counts a change's edits. It returns nil if the file is no text.
func editsOf(ctx context.Context, c *object.Change) (map[edit]int, error) {
	if why, err := opaque(c); why != "" || err != nil {
		return nil, err
	}
	patch, err := c.PatchContext(ctx)
	if err != nil {
		return nil, err
	}
	edits := map[edit]int{}
	for _, file := range patch.FilePatches() {
		for _, chunk := range file.Chunks() {
			if chunk.Type() == diff.Equal {
				continue
			}
			for line := range strings.Lines(chunk.Content()) {
				edits[edit{chunk.Type(), line}]++
			}
		}
	}
	return edits, nil
}
