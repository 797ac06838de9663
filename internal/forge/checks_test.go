package forge_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"code.gitea.io/sdk/gitea"

	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/forge/forgetest"
)

func (s *scene) checks(commit string) []forge.Check {
	s.t.Helper()
	checks, err := s.gate.Checks(s.ctx, s.repo, commit)
	s.ok(err)
	return checks
}

func (s *scene) protection(login, branch string) forge.Protection {
	s.t.Helper()
	p, err := s.as(login).Protection(s.ctx, s.repo, branch)
	s.ok(err)
	return p
}

func TestForgeStatuses(t *testing.T) {
	conform(t, func(s *scene) {
		s.same("checks at first", len(s.checks(s.head)), 0)
		s.SetStatus(s.repo, s.head, "rabbit", "ci/test", forge.CheckPending, "Started")
		started := s.checks(s.head)[0]
		s.SetStatus(s.repo, s.head, "rabbit", "ci/test", forge.CheckFailed, "2 tests failed")
		ours := forge.Check{Name: forge.ReviewStatus, State: forge.CheckPassed, Description: "Fine 🎉\n" + strings.Repeat("ü", 200), URL: "https://example.invalid/1"}
		s.ok(s.gate.SetStatus(s.ctx, s.repo, s.head, ours))
		cut := "Fine " + strings.Repeat("ü", 132) + "..."
		state, description := s.Status(s.repo, s.head, forge.ReviewStatus)
		s.same("our status", []any{state, description}, []any{forge.CheckPassed, cut})

		s.capPages(nil)
		checks := s.checks(s.head)
		s.same("the newest of each name", checks, []forge.Check{
			{ID: checks[0].ID, Name: "ci/test", Description: "2 tests failed", State: forge.CheckFailed, Author: forge.User{Login: "rabbit"}, Commit: s.head},
			{ID: checks[1].ID, Name: ours.Name, Description: cut, URL: ours.URL, State: ours.State, Author: forge.User{Login: "gate"}, Commit: s.head},
		})
		s.Traffic().Intercept(nil)
		s.same("a later report has the same id", checks[0].ID == started.ID, false)
		s.Traffic().Requests()
		log, err := s.gate.CheckLog(s.ctx, s.repo, checks[1])
		s.same("a status's log, error and requests", []any{log, err, len(s.Traffic().Requests())}, []any{"", nil, 0})

		err = s.as("outsider").SetStatus(s.ctx, s.repo, s.head, ours)
		s.same("a reader is forbidden", errors.Is(err, forge.ErrForbidden), true)
		s.fails("a status on a branch", s.gate.SetStatus(s.ctx, s.repo, "topic", ours), "not a commit id")
		s.fails("a status with no state", s.gate.SetStatus(s.ctx, s.repo, s.head, forge.Check{Name: "x"}), "needs a name and a state")
	})
}

func TestForgeProtectedMerge(t *testing.T) {
	conform(t, func(s *scene) {
		open := s.protection("builder", "main")
		s.same("known, and required, with no rule", []bool{open.Known, open.Requires("ci")}, []bool{true, false})
		s.Protect(s.repo, "main", forgetest.Rule{Approvals: 1, Checks: []string{forge.ReviewStatus}, UpToDate: true})
		want := forge.Protection{Known: true, RequiredChecks: []string{forge.ReviewStatus}, Patterns: s.Kind() == forge.Gitea, UpToDate: true}
		s.same("as an admin reads it", s.protection("gate", "main"), want)
		want.UpToDate, want.AdminOnly = false, true
		s.same("as a writer reads it", s.protection("builder", "main"), want)

		before := s.Commit(s.repo, "main", "", map[string]string{"b.txt": "1\n"})
		s.Commit(s.repo, "main", "", map[string]string{"a.txt": "conflict\n"})
		s.same("merged despite a conflict", s.TryMerge(s.ref, true), false)
		s.Rewind(s.repo, "main", before)
		s.SetStatus(s.repo, s.head, "gate", forge.ReviewStatus, forge.CheckPassed, "")
		s.UpdateBranch(s.ref)
		head := s.Head(s.ref)
		s.same("the head is new, and the forge's", []bool{head != s.head, s.pull(s.ref).Head == head}, []bool{true, true})
		s.Review(s.ref, "owner", forge.Approved, "Yes.")
		s.same("merged on an older head's status", s.TryMerge(s.ref, true), false)
		s.same("the merge commit while it is open", s.pull(s.ref).MergeCommit, "")
		s.SetStatus(s.repo, head, "gate", forge.ReviewStatus, forge.CheckPassed, "")
		s.same("merged with all that it needs", s.TryMerge(s.ref, true), true)

		// A new pull request from the merge commit holds nothing but its own change.
		merge := s.pull(s.ref).MergeCommit
		s.same("the merge commit is a new one", len(merge) == 40 && merge != head && merge != before, true)
		next := s.Commit(s.repo, "next", merge, map[string]string{"a.txt": "2\n"})
		ref := s.Open(s.repo, "dev", "next", "main", "Next", "")
		s.SetStatus(s.repo, next, "gate", forge.ReviewStatus, forge.CheckPassed, "")
		s.same("merged with no approval", s.TryMerge(ref, false), false)
		s.Review(ref, "owner", forge.Approved, "Yes.")
		s.same("merged as up to date", s.TryMerge(ref, false), true)
	})
}

func TestForgeLineComments(t *testing.T) {
	conform(t, func(s *scene) {
		s.Review(s.ref, "rabbit", forge.Commented, "No line.")
		s.CommentOnLine(s.ref, "owner", "a.txt", 1, "Why <1>?")
		head := s.Commit(s.repo, "topic", "", map[string]string{"a.txt": "0\n2\n"})
		s.CommentOnLine(s.ref, "outsider", "a.txt", 2, "Or 3.")
		reviews := s.reviews()
		s.Traffic().Requests()
		got, err := s.gate.LineComments(s.ctx, s.ref)
		if err != nil || len(got) != 2 || len(s.Traffic().Requests()) > 3 {
			s.t.Fatalf("got %+v, %v, or made more than three requests", got, err)
		}
		s.same("the comments", got, []forge.LineComment{
			{ID: got[0].ID, Review: reviews[1].ID, Author: forge.User{Login: "owner"}, Path: "a.txt", Line: 1, Body: "Why <1>?", Commit: s.head},
			{ID: got[1].ID, Review: reviews[2].ID, Author: forge.User{Login: "outsider"}, Path: "a.txt", Line: 2, Body: "Or 3.", Commit: head},
		})
	})
}

func (s *scene) stale(review int64) bool {
	s.t.Helper()
	stale, err := s.gate.DismissedAsStale(s.ctx, s.ref, review)
	s.ok(err)
	return stale
}

func TestForgeStaleDismissal(t *testing.T) {
	conform(t, func(s *scene) {
		s.Protect(s.repo, "main", forgetest.Rule{Approvals: 1, DismissStale: true})
		byPerson := s.approve().ID
		s.Dismiss(s.ref, byPerson)
		byPush := s.approve().ID
		s.same("a standing approval is stale", s.stale(byPush), false)
		s.Commit(s.repo, "topic", "", map[string]string{"a.txt": "2\n"})
		s.await("the dismissal", func() bool { return s.stale(byPush) })
		s.same("standing after the push", len(s.Approvals(s.ref, "gate")), 0)
		s.same("a person's dismissal is stale", s.stale(byPerson), false)
	})
}

func TestForgeMay(t *testing.T) {
	conform(t, func(s *scene) {
		for right := forge.Push; right <= forge.WriteComments; right++ {
			got, err := s.as("builder").May(s.ctx, s.repo, right)
			s.same(fmt.Sprint("a writer's right ", right), []any{got, err}, []any{forge.Permission{}, nil})
		}
		lacking := map[string]forge.Right{"outsider": forge.Push}
		if s.Kind() == forge.Gitea {
			lacking["gate without write:repository"], lacking["gate without write:issue"] = forge.Push, forge.WriteComments
		}
		for login, right := range lacking {
			got, err := s.as(login).May(s.ctx, s.repo, right)
			_, scope, _ := strings.Cut(login, " without ")
			if err != nil || got.Lacks == "" || !strings.Contains(got.Lacks, scope) {
				s.t.Errorf("%s: got %+v, %v", login, got, err)
			}
		}
	})
}

// TestGiteaRequiredChecks holds our reading of states and patterns against what Gitea merges.
func TestGiteaRequiredChecks(t *testing.T) {
	t.Parallel()
	s := newScene(t, forgetest.Gitea(t))
	s.Protect(s.repo, "ma*", forgetest.Rule{Checks: []string{}, SignedCommits: true})
	all := s.protection("gate", "main")
	s.same("all checks, and signatures", []bool{all.Requires("any/thing"), all.Awaits("any/thing"), all.SignedCommits}, []bool{true, false, true})
	s.Protect(s.repo, "ma*", forgetest.Rule{Checks: []string{"ci*"}})
	rule := s.protection("builder", "main")
	s.same("a pattern", []bool{rule.Requires("ci/a (push)"), rule.Requires("lint")}, []bool{true, false})

	client, err := gitea.NewClient(s.URL(), gitea.SetToken(s.Token("dev")))
	s.ok(err)
	owner, name, _ := strings.Cut(s.repo, "/")
	for _, state := range []string{"error", "warning", "skipped"} {
		head := s.Commit(s.repo, state, "main", map[string]string{state: "1\n"})
		ref := s.Open(s.repo, "dev", state, "main", state, "")
		s.SetStatus(s.repo, head, "dev", "lint", forge.CheckFailed, "")
		_, _, err := client.CreateStatus(owner, name, head, gitea.CreateStatusOption{Context: "ci/a (push)", State: gitea.StatusState(state)})
		s.ok(err)
		s.same(state+" passes", s.checks(head)[0].State == forge.CheckPassed, s.TryMerge(ref, false))
	}
}

func TestGiteaJobLogs(t *testing.T) {
	t.Parallel()
	s := newScene(t, forgetest.Gitea(t))
	logs := map[string]string{"lint": "a.txt:1: too short", "test": "running\nFAIL TestRound"}
	head := forgetest.FailGiteaJobs(s.World, s.repo, "topic", logs)
	var checks []forge.Check
	s.await("two failed jobs", func() bool {
		checks = s.checks(head)
		return len(checks) == 2 && checks[0].State == forge.CheckFailed && checks[1].State == forge.CheckFailed
	})
	for i, job := range []string{"lint", "test"} {
		log, err := s.as("siteadmin").CheckLog(s.ctx, s.repo, checks[i])
		s.same(job, []any{checks[i].Name, checks[i].Author.Bot, log, err}, []any{"ci / " + job + " (push)", true, logs[job], nil})
	}
	log, err := s.gate.CheckLog(s.ctx, s.repo, checks[0])
	s.same("the log for an admin who is no owner", []any{log, err}, []any{"", nil})
}
