package review

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/runagent/runagent/internal/forge"
)

// shows wants the statuses of the first heads, with "-" for none.
func (s scene) shows(want string) {
	s.Helper()
	var got []string
	for i := range strings.Fields(want) {
		state, set := s.statuses[commit(i+1)]
		if !set {
			state = "-"
		}
		got = append(got, string(state))
	}
	if strings.Join(got, " ") != want {
		s.Fatalf("the statuses are %v, not %s", got, want)
	}
}

func (s scene) sync() (err error) {
	s.spawn(func(p *process) { _, err = p.e.Sync(context.Background(), 1) }).run()
	return err
}

func (s scene) faulting(op string, f fault) {
	s.fault = func(asked string) fault { return map[bool]fault{true: f}[asked == op] }
}

func TestEachResultHasItsStatus(t *testing.T) {
	for result, want := range map[Result]string{Approved: "passed", Refused: "failed", Escalated: "failed", Wait: "pending", Error: "pending"} {
		s := stage(t)
		s.spawn(forced).run()
		s.judging(result)
		p := s.paused("judge", 1)
		s.shows("pending")
		p.run()
		s.shows(want)
	}
}

func TestStatusStaysWithTheHeadThatWasJudged(t *testing.T) {
	s := stage(t)
	s.gitea = true
	s.spawn(forced).run()
	s.spawn(hearing(s.change(func(p *forge.Pull) { p.Open = false }))).run()
	s.shows("pending")
	s.push(2)
	s.judging(Refused)
	s.spawn(hearing(s.change(func(p *forge.Pull) { p.Open = true }))).run()
	s.shows("pending failed")
}

func TestMergeKeepsTheStatus(t *testing.T) {
	s := stage(t)
	s.spawn(forced).run()
	s.spawn(hearing(s.change(func(p *forge.Pull) { p.Open, p.Merged = false, true }))).run()
	s.shows("passed")
}

func TestSharedHeadSucceedsOnlyForAll(t *testing.T) {
	s := stage(t)
	s.setTwin(true) // Its delivery is lost, so only the forge's list tells.
	s.spawn(forced).run()
	s.expect("approved", 1)
	s.shows("pending")
	s.spawn(hearing(s.setTwin(false))).run()
	s.shows("passed")
	s.spawn(hearing(s.setTwin(true))).run()
	s.shows("pending")
}

func TestFailedStatusIsPending(t *testing.T) {
	s := stage(t)
	s.failing("status")
	if s.sync() == nil {
		t.Error("the sync reported no failure")
	}
	s.expect("approved", 1)
	s.failing()
	s.spawn(synced).run()
	s.expect("approved", 1)
	s.shows("passed")
}

func TestLateSuccessIsOverwritten(t *testing.T) {
	s := stage(t)
	p := s.paused("judge", 1)
	s.faulting("status", deferred)
	p.run()
	s.failing()
	s.judging(Refused)
	s.spawn(hearing(s.push(2))).run()
	s.late[0]()
	s.shows("passed failed")
	s.spawn(synced).run()
	s.shows("pending failed")
}

func TestSuccessThatCrossesItsWithdrawalIsOverwritten(t *testing.T) {
	s := stage(t)
	p := s.paused("status", 2)
	s.judging(Refused)
	s.spawn(forced).run()
	p.run()
	s.shows("failed")
}

func TestTokenThatMayNotWriteStatusesStillReviews(t *testing.T) {
	s := stage(t)
	s.faulting("status", forbidden)
	err := s.sync()
	records := len(s.records)
	if err = errors.Join(err, s.sync()); err != nil || len(s.records) != records {
		t.Errorf("a second sync added %d records: %v", len(s.records)-records, err)
	}
	s.expect("approved", 1)
	s.failing()
	s.spawn(synced).run()
	s.shows("passed")

	s.faulting("status", forbidden)
	if s.push(2); s.sync() == nil {
		t.Error("a success could not be withdrawn, and the sync reported no failure")
	}
}

func TestWhoseApprovalMakesTheStatusSucceed(t *testing.T) {
	for login, want := range map[string]string{"owner": "passed", "dev": "failed", "outsider": "failed", "gate": "failed", "owner[bot]": "failed"} {
		s := stage(t)
		s.judging(Refused)
		s.spawn(forced).run()
		s.now = s.now.Add(2 * calm)
		s.spawn(synced).run()
		s.endorse(login)
		s.spawn(synced).run()
		s.shows(want)
	}
}

func TestEndorsementEnds(t *testing.T) {
	for name, end := range map[string]func(scene, *posted){
		"dismissed":    func(_ scene, r *posted) { r.State = forge.Dismissed },
		"deleted":      func(s scene, _ *posted) { s.reviews = nil },
		"changed mind": func(s scene, _ *posted) { s.add("owner", forge.ChangesRequested, "No.") },
		"retargeted":   func(s scene, _ *posted) { s.change(func(p *forge.Pull) { p.Base = "release" }) },
		"rewound":      func(s scene, _ *posted) { s.baseTip-- },
		"moved":        func(s scene, r *posted) { r.Commit = s.push(2).Pull.Head },
	} {
		t.Run(name, func(t *testing.T) {
			s := stage(t)
			s.pull.Labels = nil
			r := s.endorse("owner")
			s.spawn(synced).run()
			s.shows("passed")
			end(s, r)
			s.spawn(synced).run()
			if s.shows("pending"); s.statuses[commit(2)] == forge.CheckPassed {
				t.Error("the new head succeeds")
			}
		})
	}
}

func TestEndorsementFromBeforeARetargetDoesNotCount(t *testing.T) {
	s := stage(t)
	s.pull.Labels = nil
	s.spawn(synced).run()
	s.endorse("owner")
	s.spawn(hearing(s.change(func(p *forge.Pull) { p.Base = "release" }))).run()
	s.shows("pending")
}

func TestBaseThatMoves(t *testing.T) {
	s := stage(t)
	s.spawn(forced).run()
	for _, s.baseTip = range []int{forkPoint + 2, forkPoint + 1, forkPoint} {
		s.spawn(synced).run()
		s.expect("approved", 1)
	}
	s.baseTip--
	s.judging(Refused)
	s.spawn(synced).run()
	s.expect("approved refused")
	s.shows("failed")
}

func TestChangeWhileTheJudgeWorksPostsNoApproval(t *testing.T) {
	for want, change := range map[string]func(scene){
		"wait by base":      func(s scene) { s.baseTip-- },
		"refused by paths":  func(s scene) { s.policy, s.strict = 1, true },
		"refused by checks": func(s scene) { s.checks = []forge.Check{{Name: "ci", State: forge.CheckFailed}} },
	} {
		s := stage(t)
		p := s.paused("judge", 1)
		change(s)
		p.run()
		if r := s.state.last(); string(r.Result)+" by "+r.DecidedBy != want || len(s.reviews) > 0 {
			t.Errorf("want %s, and got %s by %s with %d approvals", want, r.Result, r.DecidedBy, len(s.reviews))
		}
	}
}

func TestApprovalOfAnotherMergeBaseIsNotAdopted(t *testing.T) {
	s := stage(t)
	s.baseTip--
	p := s.paused("judge", 1)
	s.elsewhere(commit(1), "main")
	p.run()
	s.expect("approved", 2)
}

func TestMarkerOfTheReleaseIsRead(t *testing.T) {
	if got := markerOf("<!-- runagent:approval v1 head=ab base=6d61696e -->\n<!-- merge-base=cd -->"); got != (marker{"ab", "main", ""}) {
		t.Errorf("it reads as %#v", got)
	}
}

func TestForgesOwnDismissalLeadsToANewReview(t *testing.T) {
	s := stage(t)
	s.spawn(forced).run()
	s.reviews[0].State, s.reviews[0].stale = forge.Dismissed, true
	s.failing("events")
	s.spawn(synced).run()
	s.shows("pending")
	s.failing()
	s.spawn(synced).run()
	s.expect("approved approved", 2)
}

func TestFailedJudgeIsTriedAgainWithGrowingPauses(t *testing.T) {
	s := stage(t)
	s.judging(Error)
	for _, step := range []struct {
		after   time.Duration
		reviews int
	}{{0, 1}, {0, 2}, {0, 2}, {firstPause, 3}, {firstPause, 3}, {firstPause, 4}, {3 * firstPause, 4}, {longestPause, 5}} {
		s.now = s.now.Add(step.after)
		p := s.spawn(synced)
		p.e.maxAttempts = 2
		if p.run(); len(s.state.reviews) != step.reviews {
			t.Fatalf("%d judges have run, not %d", len(s.state.reviews), step.reviews)
		}
	}
}

func TestSyncStopsAtARateLimit(t *testing.T) {
	s := stage(t)
	s.setTwin(true)
	s.spawn(synced).run()
	for _, op := range []string{"pulls", "branches"} {
		var asked []string
		s.fault = func(now string) fault {
			asked = append(asked, now)
			return map[bool]fault{true: limited}[now == op]
		}
		if err := s.sync(); !errors.Is(err, forge.ErrRateLimited) || asked[len(asked)-1] != op {
			t.Errorf("with a limit at %s it asked %v: %v", op, asked, err)
		}
	}
}

func TestWhoseForkIsJudgedByItself(t *testing.T) {
	for headRepo, want := range map[string]string{ref.Repo: "approved", "dev/engine": "approved", "outsider/engine": "skipped", "": "skipped"} {
		s := stage(t)
		s.pull.HeadRepo, s.pull.HeadBranch = headRepo, "work"
		s.spawn(forced).run()
		if got := s.state.last().Result; string(got) != want {
			t.Errorf("from %q it is %s", headRepo, got)
		}
	}
}

func TestPersonStartsOneHeadOfAFork(t *testing.T) {
	s := stage(t)
	s.pull.HeadRepo, s.pull.HeadBranch = "outsider/engine", "work"
	s.judging(Wait)
	p := s.spawn(func(p *process) { _, _ = p.e.Review(context.Background(), ref) })
	p.e.byPerson = true
	p.run()
	s.judging(Approved)
	s.spawn(synced).run()
	s.expect("wait approved", 1)
	s.spawn(hearing(s.push(2))).run()
	s.expect("wait approved skipped")
}

// Each return would otherwise give whoever owns the fork another try at the judge.
func TestPersonsStartEndsWhenTheHeadMoves(t *testing.T) {
	s := stage(t)
	s.pull.HeadRepo, s.pull.HeadBranch = "outsider/engine", "work"
	s.judging(Wait)
	byPerson := func(review func(*Engine, context.Context, forge.Ref) (*Review, error)) {
		p := s.spawn(func(p *process) { _, _ = review(p.e, context.Background(), ref) })
		p.e.byPerson = true
		p.run()
	}
	byPerson((*Engine).Review)
	byPerson((*Engine).ReviewAgain)
	s.push(2)
	byPerson((*Engine).ReviewAgain)
	s.spawn(hearing(s.push(1))).run()
	s.expect("wait wait skipped skipped")
}

func TestApprovalOfUnknownRightKeepsNoSuccess(t *testing.T) {
	s := stage(t)
	s.spawn(forced).run()
	s.endorse("outsider")
	s.reviews[0].State = forge.Dismissed
	s.failing("permission")
	s.spawn(synced).run()
	s.shows("pending")
}

func TestEndorsementFirstListedAfterARewindMustBeGivenAgain(t *testing.T) {
	s := stage(t)
	s.judging(Refused)
	s.spawn(forced).run()
	s.endorse("owner")
	s.baseTip--
	s.spawn(synced).run()
	s.shows("failed")
	s.endorse("owner")
	s.spawn(synced).run()
	s.shows("passed")
}
