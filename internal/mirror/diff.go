package mirror

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/diff"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// Change is one changed file.
type Change struct {
	// Paths has both names of a renamed file, the old one first.
	Paths []string
	// Lines counts those added and those removed.
	Lines int
	// Opaque says why the change cannot be shown as text, if it cannot.
	Opaque string
}

// Diff is what a head changes since it left its base.
type Diff struct {
	// MergeBase is the commit that the head is compared with.
	MergeBase string
	Changes   []Change
	Patch     string
	// Cut says that Patch passed maxPatch, where comparing stopped. All Paths are still listed.
	Cut bool
	// Overlaps says that the base has since changed one of the paths too. Otherwise there is no conflict.
	Overlaps bool
}

const maxPatch = 4 << 20

// Diff compares head with the last commit that it shares with base.
func (m *Mirror) Diff(ctx context.Context, base, head string) (*Diff, error) {
	tip, baseErr := m.commit(base)
	to, headErr := m.commit(head)
	if err := errors.Join(baseErr, headErr); err != nil {
		return nil, err
	}
	shared, err := to.MergeBase(tip)
	if err != nil {
		return nil, err
	} else if len(shared) == 0 {
		return nil, errors.New("the head and the base share no history")
	}
	ours, ourErr := changes(ctx, shared[0], to)
	theirs, theirErr := changes(ctx, shared[0], tip)
	if err := errors.Join(ourErr, theirErr); err != nil {
		return nil, err
	}
	d := &Diff{MergeBase: shared[0].Hash.String(), Overlaps: len(shared) > 1 || overlap(ours, theirs) || overlap(theirs, ours)}
	if ours, err = object.DetectRenames(ours, &object.DiffTreeOptions{DetectRenames: true, RenameScore: 60, RenameLimit: 100}); err != nil {
		return nil, err
	}
	var patch strings.Builder
	for _, c := range ours {
		change := Change{Paths: names(c)}
		if d.Cut = patch.Len() > maxPatch; !d.Cut {
			if err := compare(ctx, c, &change, &patch); err != nil {
				return nil, fmt.Errorf("compare %q: %w", change.Paths[0], err)
			}
		}
		d.Changes = append(d.Changes, change)
	}
	d.Patch = patch.String()
	return d, nil
}

func changes(ctx context.Context, from, to *object.Commit) (object.Changes, error) {
	a, fromErr := from.Tree()
	b, toErr := to.Tree()
	if err := errors.Join(fromErr, toErr); err != nil {
		return nil, err
	}
	return object.DiffTreeContext(ctx, a, b)
}

func names(c *object.Change) []string {
	return slices.Compact(slices.DeleteFunc([]string{c.From.Name, c.To.Name}, func(name string) bool { return name == "" }))
}

// overlap reports whether a path of a, or a folder above it, is a path of b.
func overlap(a, b object.Changes) bool {
	changed := map[string]bool{}
	for _, c := range b {
		changed[names(c)[0]] = true
	}
	return slices.ContainsFunc(a, func(c *object.Change) bool {
		name := names(c)[0]
		for !changed[name] && name != path.Dir(name) {
			name = path.Dir(name)
		}
		return changed[name]
	})
}

func compare(ctx context.Context, c *object.Change, change *Change, out *strings.Builder) (err error) {
	if change.Opaque, err = opaque(c); change.Opaque != "" || err != nil {
		return err
	}
	patch, err := c.PatchContext(ctx)
	if err != nil {
		return err
	}
	for _, file := range patch.FilePatches() {
		for _, chunk := range file.Chunks() {
			if chunk.Type() != diff.Equal {
				change.Lines += strings.Count(strings.TrimSuffix(chunk.Content(), "\n"), "\n") + 1
			}
		}
	}
	return patch.Encode(out)
}

func opaque(c *object.Change) (string, error) {
	for _, side := range []object.ChangeEntry{c.From, c.To} {
		if side.Name == "" {
			continue
		} else if side.TreeEntry.Mode == filemode.Submodule {
			return "a submodule", nil
		}
		file, err := side.Tree.TreeEntryFile(&side.TreeEntry)
		if err != nil {
			return "", err
		} else if file.Size > maxFile {
			return "larger than 1 MiB", nil
		} else if binary, err := file.IsBinary(); binary || err != nil {
			return "binary", err
		}
	}
	return "", nil
}
