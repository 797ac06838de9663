package evidence

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/blake3"
)

// kind is what a path holds. Only the first three appear in a manifest.
type kind uint8

const (
	kindFile kind = iota + 1
	kindExec
	kindLink
	kindFolder
	kindAbsent kind = 0
)

var kindPrefixes = [...]string{kindFile: "file:", kindExec: "exec:", kindLink: "link:"}

// stateLength is the length of a kind's prefix and a hash in hex.
const stateLength = 5 + 64

// Entry is one file of a [Manifest]. Entries are equal when path, kind and content are.
type Entry struct {
	Path Path
	kind kind
	sum  [32]byte
}

// State returns "file:HEX", "exec:HEX" for a file that its owner may execute, or "link:HEX".
// HEX is the BLAKE3 hash of the content, or of a symlink's target text.
func (e Entry) State() string {
	return string(e.appendState(make([]byte, 0, stateLength)))
}

func (e Entry) appendState(b []byte) []byte {
	return hex.AppendEncode(append(b, kindPrefixes[e.kind]...), e.sum[:])
}

// Manifest lists the files of one tree, sorted by the bytes of their paths.
// No method changes its receiver.
type Manifest []Entry

// Digest returns the BLAKE3-256 hash of data in lowercase hex, as b3sum prints it.
func Digest(data []byte) string {
	sum := blake3.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// State returns the [Entry.State] of p, or "" when p is absent.
func (m Manifest) State(p Path) string {
	if i, found := m.search(p); found {
		return m[i].State()
	}
	return ""
}

func (m Manifest) search(p Path) (int, bool) {
	return slices.BinarySearchFunc(m, p, func(e Entry, p Path) int { return cmp.Compare(e.Path, p) })
}

// Paths returns every path, in order.
func (m Manifest) Paths() []Path {
	paths := make([]Path, len(m))
	for i := range m {
		paths[i] = m[i].Path
	}
	return paths
}

// Without returns the entries that the globs do not [Match].
func (m Manifest) Without(globs []string) Manifest {
	return slices.DeleteFunc(slices.Clone(m), func(e Entry) bool { return Match(globs, e.Path) })
}

// Change gives a path's new [Entry.State], which is "" when the path was deleted.
type Change struct {
	Path  Path   `json:"path"`
	State string `json:"state"`
}

// Changes returns what turns m into to, sorted by path. The result is never nil.
func (m Manifest) Changes(to Manifest) []Change {
	changes := []Change{}
	for len(m) > 0 || len(to) > 0 {
		switch {
		case len(to) == 0 || len(m) > 0 && m[0].Path < to[0].Path:
			changes, m = append(changes, Change{Path: m[0].Path}), m[1:]
		case len(m) == 0 || to[0].Path < m[0].Path:
			changes, to = append(changes, Change{to[0].Path, to[0].State()}), to[1:]
		default:
			if m[0] != to[0] {
				changes = append(changes, Change{to[0].Path, to[0].State()})
			}
			m, to = m[1:], to[1:]
		}
	}
	return changes
}

// Apply returns m with the changes made. It fails unless they are sorted as [Manifest.Changes]
// sorts them, delete only what m has, and leave a manifest that a tree could have.
func (m Manifest) Apply(changes []Change) (Manifest, error) {
	result := make(Manifest, 0, len(m)+len(changes))
	for n, change := range changes {
		if n > 0 && change.Path <= changes[n-1].Path {
			return nil, fmt.Errorf("the change to %q is out of order", change.Path)
		}
		i, found := m.search(change.Path)
		result, m = append(result, m[:i]...), m[i:]
		if found {
			m = m[1:]
		}
		if change.State == "" {
			if !found {
				return nil, fmt.Errorf("a change deletes %q, which is not in the manifest", change.Path)
			}
			continue
		}
		entry := Entry{Path: change.Path}
		if !entry.parseState(change.State) {
			return nil, fmt.Errorf("the change to %q has the malformed state %q", change.Path, change.State)
		}
		result = append(result, entry)
	}
	result = append(result, m...)
	if err := result.check(); err != nil {
		return nil, err
	}
	return result, nil
}

// check returns why no tree could have this manifest.
func (m Manifest) check() error {
	var prefixes []Path // The earlier paths that the current one starts with, longest last.
	for i := range m {
		p := m[i].Path
		if !p.valid() || m[i].kind == kindAbsent {
			return fmt.Errorf("a manifest cannot hold the path %q", p)
		}
		if i > 0 && p <= m[i-1].Path {
			return fmt.Errorf("the path %q is repeated or out of order", p)
		}
		for len(prefixes) > 0 && !strings.HasPrefix(string(p), string(prefixes[len(prefixes)-1])) {
			prefixes = prefixes[:len(prefixes)-1]
		}
		if n := len(prefixes); n > 0 && p.within(prefixes[n-1]) {
			return fmt.Errorf("the path %q lies beneath the file %q", p, prefixes[n-1])
		}
		prefixes = append(prefixes, p)
	}
	return nil
}
