package project

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func folderWithScripts(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"Makefile": "deps:\n\t./inner.sh\n", "outer.sh": "set -e\n. ./inner.sh\n", "inner.sh": "cp pins.txt out/\n", "app.py": "", "notes.md": "README.md",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestInstallsFrom(t *testing.T) {
	dir := folderWithScripts(t)
	for _, c := range []struct {
		setup, file string
		want        bool
	}{
		{"npm ci", "package-lock.json", true},
		{"npm ci", "packages/a/package.json", true},
		{"npm ci", "src/a.js", false},
		{"npm ci", "../other/package.json", false},
		{"pip install -e .", "README.md", false},
		{"pip install -r requirements/dev.txt", "requirements/base.txt", true},
		{"pip install ../other", "../other/src/a.py", true},
		{"cd web && cat pins.txt", "web/pins.txt", true},
		{`cp "$PWD/pins.txt" out`, "pins.txt", true},
		{"protoc proto/*.proto", "proto/a.proto", true},
		{"cp -r vendor out", "vendor/a/b.c", true},
		{"sh outer.sh", "outer.sh", true},
		{"sh outer.sh", "pins.txt", true},
		{"make deps", "pins.txt", true},
		{"make deps", "Makefile", true},
		{"cat notes.md", "README.md", false},
	} {
		if got := InstallsFrom(c.setup, dir, []string{c.file}); got != c.want {
			t.Errorf("InstallsFrom(%q, %q) = %v", c.setup, c.file, got)
		}
	}
}

func TestScripts(t *testing.T) {
	dir := folderWithScripts(t)
	for command, want := range map[string][]string{
		"CI=true bash -e outer.sh":     {"outer.sh", "inner.sh"},
		"true && ./inner.sh":           {"inner.sh"},
		"python3 app.py":               {"app.py"},
		"python3 -m py_compile app.py": nil,
		"grep -q x app.py":             nil,
		"sh ../outside.sh":             nil,
	} {
		if got := Scripts(command, dir); !slices.Equal(got, want) {
			t.Errorf("Scripts(%q) = %q, want %q", command, got, want)
		}
	}
}
