package roles

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/runagent/runagent/schema"
)

// campaignDir writes files, relative to a new campaign folder. "-> x" makes a symlink.
func campaignDir(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "home", "campaign")
	for name, text := range files {
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			err = errors.Join(err, os.Symlink(target, path))
		} else {
			err = errors.Join(err, os.WriteFile(path, []byte(text), 0o644))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestDefaultPrompts(t *testing.T) {
	seen := map[string]bool{"": true}
	for _, kind := range Kinds() {
		text, files, err := Instructions("nowhere", "", kind)
		if err != nil || len(files) != 0 || seen[text] || text != DefaultPrompt(kind) {
			t.Errorf("%s: got %q, %v, %v", kind, text, files, err)
		}
		seen[text] = true
	}
}

func TestIncludesNest(t *testing.T) {
	dir := campaignDir(t, map[string]string{
		"roles/w.md": "\uFEFFa {file:roles/b c.md} {file: link.md }\r\n", "roles/b c.md": "b{file:link.md}",
		"link.md": "-> ../NOTES.md", "../NOTES.md": "é",
	})
	text, files, err := Instructions(dir+"/", "roles/w.md", Worker)
	if text != "a bé é\n" || !slices.Equal(files, []string{dir + "/roles/w.md", dir + "/roles/b c.md", dir + "/link.md"}) {
		t.Errorf("got %q, %v, %v", text, files, err)
	}
}

func TestBadIncludes(t *testing.T) {
	dir := campaignDir(t, map[string]string{
		"../../outside.md": "x", "../.git/config": "x", "../.env": "x", "runtime/record": "x", "roles/x.md": "x",
		"out.md": "-> ../../outside.md", "env.md": "-> ../.env", "records": "-> runtime", "loop": "-> loop",
		"key.md": "-----BEGIN OPENSSH PRIVATE KEY-----\n", "cycle.md": "\n{file:./w.md}", "self.md": "-> w.md",
		"big.md": strings.Repeat("x", maxInstructions+1), "half.md": strings.Repeat("x", maxInstructions/2),
		"empty.md": "", "many.md": strings.Repeat("{file:empty.md}", 300), "bomb.md": strings.Repeat("{file:many.md}", 300),
		"latin.md": "caf\xe9",
	})
	if err := syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o644); err != nil {
		t.Fatal(err)
	}
	cases := map[string]string{
		"missing.md": `w.md:3: the include "missing.md" does not exist`, "roles/x.md/y": "does not exist",
		"cycle.md": `cycle.md:2: the include "./w.md" includes itself`, "self.md": "includes itself",
		filepath.Join(dir, "roles/x.md"): "absolute path", "latin.md": "latin.md:1: this line is not valid UTF-8",
		"big.md": "limit of 1 MiB", "half.md}{file:half.md": "limit of 1 MiB", "bomb.md": "limit of 1 MiB",
	}
	for _, name := range []string{"../../outside.md", "out.md", "../.git/config", "../.env", "env.md", "runtime/record", "records/record", "key.md", "pipe", "loop", "roles", ""} {
		cases[name] = `w.md:3: the include "` + name + `" is not allowed (it`
	}
	for name, want := range cases {
		if err := os.WriteFile(filepath.Join(dir, "w.md"), []byte("one\n{file:empty.md}\n{file:"+name+"}"), 0o644); err != nil {
			t.Fatal(err)
		}
		text, _, err := Instructions(dir, "w.md", Worker)
		if r := schema.Reasons(err); text != "" || len(r) != 1 || r[0].Code != schema.InvalidInput || !strings.Contains(r[0].Message, want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
	for _, file := range []string{"missing.md", "../.env"} {
		if _, _, err := Instructions(dir, file, Worker); err == nil || !strings.Contains(err.Error(), `the prompt "`+file) {
			t.Errorf("%s: got %v", file, err)
		}
	}
}
