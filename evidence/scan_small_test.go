package evidence

import (
	"path/filepath"
	"slices"
	"testing"
)

// With GitDir and a small baseline, git may be left out. The result must be the one that git gives.
func TestScanWithoutGitMissesNothing(t *testing.T) {
	for _, change := range []string{
		"true", "echo x > d/e/f", "rm -r d", "echo x > d/e/new", "echo x > d.txt", "mkdir d/g; echo x > d/g/f", "echo x > d/x.o",
		"echo x > d/x.o; git add -f d/x.o", "rm a; mkdir a; echo x > a/f", "rm -r d; ln -s a d", "git init -q d; echo x > d/x.o",
	} {
		dir := newRepo(t)
		shell(t, dir, "mkdir -p d/e; echo a > a; echo f > d/e/f; echo '*.o' > .gitignore; git add -A; git commit -qm start")
		base := mustScan(t, dir, ScanOptions{})
		shell(t, dir, change)
		got, want := mustScan(t, dir, ScanOptions{GitDir: filepath.Join(dir, ".git"), Baseline: base}), mustScan(t, dir, ScanOptions{Baseline: base})
		if !slices.Equal(got, want) {
			t.Errorf("after %s: %q, want %q", change, got.Paths(), want.Paths())
		}
	}
}
