package git

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestHooks(t *testing.T) {
	isolateGit(t)
	for _, c := range []struct {
		name, hooksPath string
		// Each file is executable, and "a>b" is a symlink.
		committed, installed []string
		// runs is the file that pre-commit starts, and defines the files that count as the hooks'.
		runs, copied, linked, defines, idle string
	}{
		{name: "none", installed: []string{".git/hooks/pre-commit.sample", ".git/hooks/pre-push"}},
		{name: "installed", installed: []string{".git/hooks/pre-commit", ".git/hooks/lib.sh"}, runs: "./.git/hooks/pre-commit", copied: ".git/hooks/lib.sh .git/hooks/pre-commit"},
		{name: "linked", committed: []string{"scripts/check"}, installed: []string{".git/hooks/pre-commit>../../scripts/check"}, runs: "./.git/hooks/pre-commit", linked: "../../scripts/check", defines: "scripts/check"},
		{name: "a linked folder", committed: []string{"tools/d/10"}, installed: []string{".git/hooks/pre-commit", ".git/hooks/pre-commit.d>../../tools/d"}, runs: "./.git/hooks/pre-commit", copied: ".git/hooks/pre-commit", linked: "../../tools/d", defines: "tools/d/10"},
		{name: "husky, untracked", hooksPath: ".husky/_", installed: []string{".husky/pre-commit"}, runs: ".husky/pre-commit", copied: ".husky/pre-commit"},
		{name: "tracked", hooksPath: "scripts", committed: []string{"scripts/pre-commit", "scripts/check"}, runs: "./scripts/pre-commit", defines: "scripts/pre-commit"},
		{name: "a folder of hooks", committed: []string{".githooks/pre-commit", ".githooks/lib.sh"}, runs: "./.githooks/pre-commit", defines: ".githooks/pre-commit .githooks/lib.sh"},
		{name: "husky", hooksPath: ".husky/_", committed: []string{".husky/pre-commit"}, installed: []string{".husky/_/pre-commit", ".husky/_/commit-msg", ".husky/_/prepare-commit-msg"}, runs: ".husky/pre-commit", defines: ".husky/pre-commit"},
		{name: "husky in a fresh clone", committed: []string{".husky/pre-commit"}, runs: ".husky/pre-commit", defines: ".husky/pre-commit"},
		{name: "turned off", hooksPath: "/dev/null", committed: []string{".husky/pre-commit"}},
		{name: "not installed", committed: []string{".pre-commit-config.yaml"}, defines: ".pre-commit-config.yaml", idle: "pre-commit install"},
		{name: "never run", installed: []string{".git/hooks/prepare-commit-msg"}, idle: "prepare-commit-msg"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newScene(t)
			for i, files := range [][]string{c.committed, c.installed} {
				for _, file := range files {
					name, target, isLink := strings.Cut(file, ">")
					s.put(name, "#!/bin/sh\n")
					if s.ok(os.Chmod(s.at(name), 0o755)); isLink {
						s.rm(name)
						s.ok(os.Symlink(target, s.at(name)))
					}
				}
				if i == 0 {
					s.commit("README", "text")
				}
			}
			if c.hooksPath != "" {
				s.git("config", "core.hooksPath", c.hooksPath)
			}
			hooks, err := s.Hooks(t.Context(), "HEAD")
			s.ok(err)
			var runs []string
			for _, hook := range hooks.Runnable {
				runs = append(runs, hook.Args[len(hook.Args)-1])
			}
			defines := slices.DeleteFunc(append(c.committed, "README"), func(file string) bool { return !hooks.Defines(file) })
			got := [...]string{
				strings.Join(runs, " "), strings.Join(slices.Sorted(maps.Keys(hooks.Installed)), " "),
				strings.Join(slices.Sorted(maps.Values(hooks.Linked)), " "), strings.Join(defines, " "),
			}
			if want := [...]string{c.runs, c.copied, c.linked, c.defines}; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			if idle := strings.Join(hooks.Idle, "\n"); !strings.Contains(idle, c.idle) || (idle == "") != (c.idle == "") {
				t.Errorf("idle: %q", idle)
			}
		})
	}
}
