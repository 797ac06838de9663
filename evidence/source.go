package evidence

import (
	"cmp"
	"fmt"
	"slices"
)

// Source describes the bytes of several repositories at one moment, as changes to their
// baselines. Its methods spell a file as "REPO/PATH".
type Source struct {
	// Version is that of the stored format.
	Version int `json:"version"`
	// Repos is sorted by name.
	Repos []Tree `json:"repos"`
}

// Tree is one repository of a [Source].
type Tree struct {
	Name string `json:"name"`
	// Digest is that of the manifest: Base, less Exclude, with Changes applied, and with Pins.
	Digest string `json:"digest"`
	// Exclude holds globs, as [Match] reads them.
	Exclude []string `json:"exclude,omitempty"`
	// Base is the digest of the baseline's manifest. Empty means no files.
	Base string `json:"base,omitempty"`
	// Changes is sorted by path.
	Changes []Change `json:"changes,omitempty"`
	// Pins are those of all the submodules, whether or not they differ from the baseline's. It is nil
	// if the tree has no sign of one, or was bound by a release that left pins out. It is empty and
	// not nil if there is such a sign, as a .gitmodules file, and yet no pin to bind.
	Pins []Pin `json:"pins,omitzero"`
}

// Binding is the BLAKE3 digest of this text, with names and globs quoted as in Go:
//
//	runagent-binding 1
//	repo "NAME" MANIFEST-DIGEST     for each repository, by name
//	exclude "GLOB"                  for each of its exclusions, sorted
func (s Source) Binding() string {
	text := []byte("runagent-binding 1\n")
	for _, t := range s.Repos {
		text = fmt.Appendf(text, "repo %q %s\n", t.Name, t.Digest)
		for _, glob := range slices.Sorted(slices.Values(t.Exclude)) {
			text = fmt.Appendf(text, "exclude %q\n", glob)
		}
	}
	return Digest(text)
}

// Tree returns the named repository, or the zero Tree.
func (s Source) Tree(name string) Tree {
	if i := slices.IndexFunc(s.Repos, func(t Tree) bool { return t.Name == name }); i >= 0 {
		return s.Repos[i]
	}
	return Tree{}
}

// Changed lists the files that differ from the baseline.
func (s Source) Changed() []Path {
	var files []Path
	for _, t := range s.Repos {
		for _, c := range t.Changes {
			files = append(files, c.Path.In(t.Name))
		}
	}
	return files
}

// Change returns a file's [Entry.State], which is "" once it is deleted, if it differs from the baseline.
func (s Source) Change(file Path) (state string, changed bool) {
	repo, path := file.Split()
	changes := s.Tree(repo).Changes
	i, ok := slices.BinarySearchFunc(changes, path, func(c Change, p Path) int { return cmp.Compare(c.Path, p) })
	if !ok {
		return "", false
	}
	return changes[i].State, true
}

// Manifest rebuilds the tree's manifest from its base, and proves it and the pins against the digest.
func (t Tree) Manifest(base Manifest) (Manifest, error) {
	m, err := base.Without(t.Exclude).Apply(t.Changes)
	if err == nil {
		err = checkPins(t.Pins)
	}
	if err == nil && m.DigestWithPins(t.Pins) != t.Digest {
		err = fmt.Errorf("the changes recorded for %s do not give its hash", t.Name)
	}
	return m, err
}
