package git

import (
	"path/filepath"
	"testing"
)

// The index is written by hand, so git itself must find it sound and the checkout clean.
func TestMakeScratchOfAShallowCloneWithASubmodule(t *testing.T) {
	inBothFormats(t, func(t *testing.T, origin scene) {
		sub := newScene(t, "--object-format="+origin.git("rev-parse", "--show-object-format"))
		sub.commit("inner", "text")
		origin.commit("old", "text")
		origin.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", sub.Dir, "filled")
		origin.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", sub.Dir, "empty")
		origin.commit("a/1234567", "one", "a.b", "two")
		s := emptyScene(t)
		s.git("clone", "-q", "--depth=1", "file://"+origin.Dir, ".")
		s.git("-c", "protocol.file.allow=always", "submodule", "update", "-q", "--init", "filled")

		parent, dir := s.git("rev-parse", "HEAD"), filepath.Join(t.TempDir(), "scratch")
		files, err := s.Export(t.Context(), parent, dir)
		s.ok(err)
		scratch := scene{Repo{Dir: dir}, t}
		scratch.rm("empty")
		scratch.put("a.b", "changed", "né w", "new")
		s.ok(s.MakeScratch(t.Context(), Scratch{
			Dir: dir, Files: append(files, "né w"), Changed: []string{"a.b", "né w"}, Parent: parent, Branch: "work", Target: "main", Message: "Work\n",
		}))
		scratch.git("fsck", "--strict")
		scratch.git("diff-index", "--quiet", "HEAD")
		got := [...]string{
			scratch.git("status", "--porcelain"), scratch.git("rev-list", "--count", "HEAD"), scratch.git("rev-parse", "main"),
			scratch.git("show", "HEAD:a.b"), scratch.git("-C", "filled", "ls-files"),
		}
		if want := [...]string{"", "2", parent, "changed", "inner"}; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
