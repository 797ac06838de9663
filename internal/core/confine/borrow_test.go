package confine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyDownloadedPackagesAreLent(t *testing.T) {
	for name, lock := range map[string]string{
		"version 3": `{"packages": {"": {"dependencies": {"a": "^1"}}, "a": {"resolved": "https://host/a", LENT}, "b": {"resolved": "file:b.tgz", OWN}}}`,
		"version 1": `{"dependencies": {"b": {"version": "file:b.tgz", OWN, "dependencies": {"a": {"version": "1.0.0", LENT}}}}}`,
	} {
		integrity := func(letter string) string { return `"integrity": "sha512-` + strings.Repeat(letter, 85) + `A=="` }
		dir, text := t.TempDir(), strings.NewReplacer("LENT", integrity("A"), "OWN", integrity("B")).Replace(lock)
		if err := os.WriteFile(filepath.Join(dir, "package-lock.json"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := lockedPackages(dir); len(got) != 1 || !strings.Contains(got[0], "/00/00/") {
			t.Errorf("%s: these are lent: %q", name, got)
		}
	}
}
