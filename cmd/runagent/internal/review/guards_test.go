package review

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runagent/runagent/internal/forge"
)

// These are the schedules that show one guard each, where a later sync would hide its lack.

type scene struct {
	*testing.T
	*world
}

func stage(t *testing.T) scene {
	s := scene{t, newWorld()}
	t.Cleanup(func() {
		if len(s.broken) > 0 {
			t.Error(s.broken)
		}
	})
	return s
}

// expect names the result of each review so far, and the ids of our standing approvals.
func (s scene) expect(results string, ids ...int64) {
	s.Helper()
	var got []string
	var standing []int64
	for _, r := range s.state.reviews {
		got = append(got, string(r.Result))
	}
	for _, a := range s.standing() {
		standing = append(standing, a.ID)
	}
	if strings.Join(got, " ") != results || !slices.Equal(standing, ids) {
		s.Fatalf("the results are %v and the approvals %v, not %s and %v", got, standing, results, ids)
	}
}

func (s scene) failing(ops ...string) {
	s.fault = func(op string) fault {
		if slices.Contains(ops, op) {
			return dropped
		}
		return none
	}
}

func (s scene) judging(result Result) { s.verdict = func() Result { return result } }

func (s scene) push(n int) forge.Event {
	s.now = s.now.Add(time.Second)
	return s.change(func(p *forge.Pull) { p.Head = commit(n) })
}

// paused starts a review, and stops it just before a step.
func (s scene) paused(op string, n int) *process {
	s.Helper()
	p := s.spawn(forced)
	if !p.until(op, n) {
		s.Fatalf("the review ended before its step %s", op)
	}
	return p
}

// elsewhere posts an approval as another runagent with our login would.
func (s scene) elsewhere(head, base string) {
	a := s.add("gate", forge.Approved, marker{head, base, baseCommit(forkPoint)}.String())
	a.head, a.base, a.mergeBase = head, base, forkPoint
}

func TestReviewFirstDismissesEveryApproval(t *testing.T) {
	s := stage(t)
	s.spawn(forced).run()
	s.elsewhere(commit(1), "main")
	s.add("gate", forge.Approved, "by hand, with no marker")
	p := s.paused("judge", 1)
	s.expect("approved running")
	p.run()
	s.expect("approved approved", 4)
}

func TestLedgersApprovalsAreDismissedThoughTheListFails(t *testing.T) {
	s := stage(t)
	s.spawn(forced).run()
	s.failing("reviews")
	s.spawn(forced).run()
	s.expect("approved error")
}

func TestReviewStopsIfItCannotDismiss(t *testing.T) {
	s := stage(t)
	s.spawn(forced).run()
	s.failing("dismiss")
	if s.spawn(forced).until("judge", 1) {
		t.Fatal("it went on to the judge")
	}
	s.expect("approved error", 1)
	s.failing()
	s.judging(Refused)
	s.spawn(synced).run()
	s.expect("approved error refused")
}

func TestEverySkipDismissesOtherHeads(t *testing.T) {
	for name, skip := range map[string]func(*forge.Pull){
		"label":      func(p *forge.Pull) { p.Labels = nil },
		"draft":      func(p *forge.Pull) { p.Draft = true },
		"permission": func(p *forge.Pull) { p.Author.Login = "outsider" },
		"repository": func(p *forge.Pull) { p.Repo = "acme/other" },
	} {
		t.Run(name, func(t *testing.T) {
			s := stage(t)
			s.spawn(forced).run()
			s.change(skip)
			s.elsewhere(commit(7), "main")
			s.spawn(forced).run()
			s.expect("approved skipped", 1)
			s.push(2)
			s.spawn(forced).run()
			if s.expect("approved skipped skipped"); s.state.last().DecidedBy != name {
				t.Errorf("%s decided", s.state.last().DecidedBy)
			}
		})
	}
}

func TestRetargetDismissesTheSameHead(t *testing.T) {
	s := stage(t)
	s.spawn(forced).run()
	s.spawn(hearing(s.change(func(p *forge.Pull) { p.Base, p.Labels = "release", nil }))).run()
	s.expect("approved skipped")
}

func TestPushIsRetractedThoughThePullRequestCannotBeRead(t *testing.T) {
	s := stage(t)
	s.spawn(forced).run()
	s.failing("pull")
	s.spawn(hearing(s.push(2))).run()
	s.expect("approved")
}

func TestSkipKeepsOneApprovalOfThisHeadFromElsewhere(t *testing.T) {
	s := stage(t)
	s.pull.Labels = nil
	s.elsewhere(commit(1), "release")
	s.elsewhere(commit(1), "main")
	s.elsewhere(commit(1), "main")
	s.spawn(forced).run()
	s.expect("skipped", 2)
	s.push(2)
	s.spawn(synced).run()
	s.expect("skipped skipped")
}

func TestWithoutLoginOnlyTheLedgerCounts(t *testing.T) {
	s := stage(t)
	s.login = ""
	s.elsewhere(commit(1), "main")
	s.add("", forge.Approved, marker{commit(1), "main", baseCommit(forkPoint)}.String())
	s.spawn(forced).run()
	s.expect("approved", 1, 3)
	s.judging(Refused)
	s.spawn(forced).run()
	s.expect("approved refused", 1)
}

func TestApprovalIsAdoptedByItsMarker(t *testing.T) {
	s := stage(t)
	p := s.paused("judge", 1)
	s.elsewhere(commit(1), "release")
	s.elsewhere(commit(2), "main") // The forge lists it with the present head as its commit.
	s.elsewhere(commit(1), "main")
	p.run()
	s.expect("approved", 3)
}

func TestPushAtAnyStepLeavesNoApproval(t *testing.T) {
	for _, op := range []string{"judge", "approve", "approve answered"} {
		s := stage(t)
		p := s.paused(op, 1)
		s.push(2)
		p.run()
		if s.expect("superseded"); op == "judge" && len(s.reviews) > 0 {
			t.Error("it posted")
		}
	}
}

func TestHeadIsReadJustBeforePosting(t *testing.T) {
	s := stage(t)
	p := s.paused("reviews", 2)
	s.push(2)
	if p.run(); len(s.reviews) > 0 {
		t.Error("it posted")
	}
}

func TestRefusalOfAnOldHeadIsNotPosted(t *testing.T) {
	for _, op := range []string{"judge", "comments"} {
		s := stage(t)
		s.judging(Refused)
		p := s.paused(op, 1)
		s.push(2)
		if p.run(); len(s.comments) > 0 || s.pull.Labels == nil {
			t.Errorf("after a push before %s, the comments are %v and the labels %v", op, s.comments, s.pull.Labels)
		}
	}
}

func TestApprovalIsSavedTheMomentItIsPosted(t *testing.T) {
	s := stage(t)
	s.login = "" // So no list can find it.
	p := s.paused("approve answered", 1)
	p.until("pull", 1)
	p.kill()
	s.judging(Refused)
	s.spawn(synced).run()
	s.expect("error refused")
}

func TestReviewThatLosesItsFinalSaveDismissesItsApproval(t *testing.T) {
	s := stage(t)
	p := s.paused("approve answered", 1)
	p.until("ledger", 4) // It has saved the id, and found the head and itself unchanged.
	s.spawn(func(p *process) { _, _ = p.e.hear(context.Background(), s.push(2)) }).run()
	p.run()
	s.expect("superseded")
}

func TestRefusalSweepsAgain(t *testing.T) {
	s := stage(t)
	s.judging(Refused)
	p := s.paused("judge", 1)
	s.elsewhere(commit(1), "main")
	p.run()
	s.expect("refused")
}

func TestFailedLastSweepIsPending(t *testing.T) {
	for _, op := range []string{"reviews", "dismiss"} {
		s := stage(t)
		s.judging(Refused)
		p := s.paused("judge", 1)
		s.elsewhere(commit(1), "main")
		s.failing(op)
		p.run()
		s.expect("refused", 1)
		s.failing()
		s.spawn(synced).run()
		s.expect("refused")
	}
}

func TestSweepSparesTheNewerReview(t *testing.T) {
	s := stage(t)
	old := s.paused("judge", 1)
	s.spawn(forced).run()
	old.run()
	s.expect("superseded approved", 1)
}

func TestLateApprovalOnGiteaIsMadeGood(t *testing.T) {
	s := stage(t)
	s.gitea = true
	old := s.paused("approve", 1)
	s.spawn(hearing(s.push(2))).run()
	old.run()
	s.expect("superseded approved")
	s.spawn(synced).run()
	s.expect("superseded approved approved", 3)
}

func TestDismissalByAPersonIsNotUndone(t *testing.T) {
	s := stage(t)
	s.spawn(forced).run()
	s.reviews[0].State = forge.Dismissed
	s.spawn(synced).run()
	s.spawn(synced).run()
	if s.expect("approved"); s.state.valid() != nil {
		t.Error("the ledger still has it standing")
	}
}

func TestRequestForChangesDuringTheJudgeRefuses(t *testing.T) {
	s := stage(t)
	p := s.paused("judge", 1)
	s.add("owner", forge.ChangesRequested, "No.")
	p.run()
	s.expect("refused")
}

func TestDeliverySupersedesAtOnce(t *testing.T) {
	s := stage(t)
	p := s.paused("judge", 1)
	hear := func(event forge.Event) {
		s.spawn(func(p *process) { _, _ = p.e.hear(context.Background(), event) }).run()
	}
	hear(s.change(func(p *forge.Pull) { p.Title = "Another title" }))
	s.expect("running")
	hear(s.push(2))
	s.expect("superseded")
	p.kill()
}

func TestOldAndRepeatedDeliveriesDoNothing(t *testing.T) {
	s := stage(t)
	older := s.change(func(p *forge.Pull) { p.Title, p.Labels = "Old", nil })
	s.change(func(p *forge.Pull) { p.Title, p.Labels = "New", []string{trigger} })
	newer := s.push(2)
	s.spawn(hearing(newer)).run()
	records, requests := len(s.records), s.requests
	s.spawn(hearing(older)).run()
	s.spawn(hearing(newer)).run()
	if s.expect("approved", 1); len(s.records) != records || s.requests != requests || s.state.seen.Title != "New" {
		t.Errorf("%d records, %d requests, the title %q", len(s.records)-records, s.requests-requests, s.state.seen.Title)
	}
	// Times have whole seconds, so an equal one is news.
	s.spawn(hearing(s.change(func(p *forge.Pull) { p.Head, s.now = commit(3), newer.Pull.Updated }))).run()
	s.expect("approved approved", 2)
}

func TestSlowReaderCannotUndoANewerReview(t *testing.T) {
	s := stage(t)
	slow := s.spawn(func(p *process) { p.review(false) })
	slow.until("pull answered", 1)
	s.spawn(hearing(s.push(2))).run()
	slow.run()
	s.expect("approved", 1)
}

func TestOneCommentAndTheLabel(t *testing.T) {
	s := stage(t)
	for _, step := range []struct {
		result   Result
		labelled bool
	}{{Wait, true}, {Error, true}, {Refused, false}, {Escalated, false}, {Approved, true}} {
		s.judging(step.result)
		s.change(func(p *forge.Pull) { p.Labels = []string{trigger} })
		s.spawn(synced).run()
		if len(s.comments) != 1 || !strings.Contains(s.comments[0].Body, headlines[step.result]) || (s.pull.Labels != nil) != step.labelled {
			t.Fatalf("after %s: the comments are %v, and the labels %v", step.result, s.comments, s.pull.Labels)
		}
	}
	s.expect("wait error refused escalated approved", 1)
}
