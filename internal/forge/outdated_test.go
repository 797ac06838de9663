package forge_test

import (
	"testing"

	"github.com/runagent/runagent/internal/forge"
)

func TestForgeTellsWhichReviewsAreOutdated(t *testing.T) {
	conform(t, func(s *scene) {
		outdated := func() []int64 {
			ids, err := s.gate.Outdated(s.ctx, s.ref)
			s.ok(err)
			return ids
		}
		first := s.Review(s.ref, "owner", forge.Approved, "")
		s.same("at first", len(outdated()), 0)
		s.Commit(s.repo, "release", "main", map[string]string{"VERSION": "2\n"})
		s.Retarget(s.ref, "release")
		second := s.Review(s.ref, "rabbit", forge.Approved, "")
		s.same("after a change of base", outdated(), []int64{first})
		if s.Kind() == forge.GitHub {
			s.Commit(s.repo, "topic", "", map[string]string{"a.txt": "2\n"})
			third := s.Review(s.ref, "owner", forge.Approved, "")
			s.same("after a push", outdated(), []int64{first, second})
			s.Rewind(s.repo, "topic", s.head)
			s.same("after a force push", outdated(), []int64{first, second, third})
		}
	})
}
