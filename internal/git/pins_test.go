package git

import (
	"maps"
	"os"
	"testing"
)

func skipNone(string) bool { return false }

func TestPinsInEveryKindOfIndex(t *testing.T) {
	inBothFormats(t, func(t *testing.T, s scene) {
		commit := s.commit("a", "a", "b/c", "c")
		for _, kind := range [][]string{{"--index-version=2"}, {"--index-version=4"}, {"--split-index"}} {
			s.git("update-index", "--add", "--cacheinfo", "160000,"+commit+",b/a\tlib")
			s.git(append([]string{"update-index"}, kind...)...)
			pins, err := s.Pins(t.Context(), skipNone)
			if s.ok(err); !maps.Equal(pins, map[string]Pin{"b/a\tlib": {Staged: commit}}) {
				t.Errorf("with %v the pins are %v", kind, pins)
			}
		}
	})
}

func TestPinsStartsNoGitWithoutSubmodules(t *testing.T) {
	inBothFormats(t, func(t *testing.T, s scene) {
		linked := s.worktree(s.commit("a", "a", "as long as a gitlink's mode", string(make([]byte, 0o160000))))
		t.Setenv("PATH", os.DevNull)
		for _, repo := range []Repo{s.Repo, linked.Repo, {Dir: linked.Dir}} {
			if pins, err := repo.Pins(t.Context(), skipNone); err != nil || len(pins) > 0 {
				t.Errorf("%+v has the pins %v: %v", repo, pins, err)
			}
		}
	})
}

func TestRepin(t *testing.T) {
	inBothFormats(t, func(t *testing.T, s scene) {
		old := s.commit("plain/file", "x")
		s.git("update-index", "--add", "--cacheinfo", "160000,"+old+",moved", "--cacheinfo", "160000,"+old+",removed")
		s.git("commit", "-qm", "Submodules")
		next := s.git("rev-parse", "HEAD")
		s.ok(s.Repin(t.Context(), emptyScene(t).Repo, map[string]string{"moved": next, "removed": "", "added": old, "plain": old}))

		pins, err := s.CommittedPins(t.Context(), "HEAD")
		if s.ok(err); !maps.Equal(pins, map[string]string{"moved": next, "added": old}) {
			t.Errorf("HEAD has the pins %v", pins)
		}
		s.same(s.git("log", "-1", "--format=%P %s"), old+" Submodules")
		s.same(s.git("status", "--short"), "")
	})
}
