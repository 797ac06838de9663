package evidence

import (
	"slices"
	"strings"
	"testing"
)

// FuzzManifestPaths wants a manifest of any two names back unchanged, and no name that leaves the tree.
func FuzzManifestPaths(f *testing.F) {
	for _, name := range []string{"b", "a/b", "é\n\\x41\xff", "../b", "/b", "b/.git/c", "b\nfile:" + emptyHash + " c"} {
		f.Add("a", name)
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		m := Manifest{{Path: Path(first), kind: kindFile}, {Path: Path(second), kind: kindLink}}
		got, err := ParseManifest(m.Encode())
		if (err == nil) != (m.check() == nil) {
			t.Fatalf("parsing gives %v, and checking %v", err, m.check())
		} else if err != nil {
			return
		}
		if !slices.Equal(got, m) || m.Digest() != Digest(m.Encode()) {
			t.Fatalf("%q is read as %q", m.Paths(), got.Paths())
		}
		for part := range strings.SplitSeq(first+"/"+second, "/") {
			if part == "" || part == "." || part == ".." || part == ".git" || strings.HasPrefix(second, first+"/") {
				t.Fatalf("accepted %q", m.Paths())
			}
		}
	})
}
