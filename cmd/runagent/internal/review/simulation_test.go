package review

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/runagent/runagent/internal/forge"
)

// The three ways in which a process comes to review.
func forced(p *process) { p.review(true) }
func synced(p *process) { _, _ = p.e.Sync(context.Background(), 1) }

func hearing(event forge.Event) func(*process) {
	return func(p *process) {
		switch news, _ := p.e.hear(context.Background(), event); {
		case news && event.Pull.Ref == ref:
			p.review(false)
		case news:
			if t, _ := p.e.begin(context.Background(), twinRef, request{}); t != nil {
				_, _ = p.e.finish(context.Background(), t)
			}
		}
	}
}

// review also checks what must hold as soon as a review returns, with no help from a later sync.
func (p *process) review(force bool) {
	t, _ := p.e.begin(context.Background(), ref, request{force: force})
	if t == nil {
		return
	}
	r, _ := p.e.finish(context.Background(), t)
	if p.dead || p.faulted || p.w.login == "" {
		return
	}
	for _, a := range p.w.standing() {
		switch known := p.w.state.approval(a.ID); {
		case known != nil && !known.void && known.Review != r.ID && p.w.state.last().ID != r.ID: // A newer review answers for it.
		case a.by == p && r.Result != Approved:
			p.w.breaks("%s is %s, and left its own approval standing", r.ID, r.Result)
		case a.step < p.began && (a.head != r.Head || a.base != r.Base):
			p.w.breaks("%s is %s, and left an approval of another head or base standing", r.ID, r.Result)
		case a.by == p && r.Approval == a.ID && (p.after == nil || p.after.Head != r.Head):
			p.w.breaks("%s is approved, and did not read the head after posting", r.ID)
		}
	}
}

// schedule is one seeded history of changes, deliveries, faults and crashes.
type schedule struct {
	*world
	random    *rand.Rand
	events    []forge.Event
	processes []*process
	crashes   int
}

func (s *schedule) chance(percent int) bool { return s.random.IntN(100) < percent }

func (s *schedule) edit(p *forge.Pull) {
	switch n := s.random.IntN(20); {
	case n < 8:
		p.Head = commit(1 + s.random.IntN(4)) // Few, so that a force-push often comes back to one.
	case n < 12:
		p.Base = []string{"main", "release"}[s.random.IntN(2)]
	case n < 16 && p.Labels == nil:
		p.Labels = []string{trigger}
	case n < 14:
		p.Labels = nil
	case n < 17:
		p.Draft = !p.Draft && s.chance(50)
	case n < 19:
		p.Open = !p.Open || s.chance(50)
	}
}

func (s *schedule) deliver(event forge.Event) {
	if !s.chance(25) { // The others are lost.
		s.events = append(s.events, event)
	}
}

// review has someone approve the head, or dismisses the last approval by anyone but us.
func (s *schedule) review() forge.Event {
	if last := s.reviews[len(s.reviews)-1]; last.Author.Login != "gate" && s.chance(50) {
		last.State = forge.Dismissed
	} else {
		s.endorse([]string{"owner", "owner", "dev", "outsider"}[s.random.IntN(4)])
	}
	return s.change(func(*forge.Pull) {})
}

// setTwin opens a second pull request with the same head, or closes it.
func (w *world) setTwin(open bool) forge.Event {
	w.twin = forge.Pull{Ref: twinRef, Author: w.pull.Author, Open: open, Head: w.pull.Head, Base: "release", Updated: w.now.Truncate(time.Second)}
	w.changes++
	return forge.Event{Delivery: fmt.Sprint(w.changes), Pull: new(w.twin)}
}

// act does one thing in the world outside the processes.
func (s *schedule) act() {
	switch n := s.random.IntN(25); {
	case n < 6:
		s.deliver(s.change(s.edit))
	case n == 19:
		s.baseTip = 1 + s.random.IntN(5) // Forward, or rewound, with no delivery.
	case n == 20:
		s.policy, s.strict = s.policy+1, s.chance(30)
	case n == 21: // Close, perhaps push, and reopen.
		s.deliver(s.change(func(p *forge.Pull) { p.Open = false }))
		s.change(func(p *forge.Pull) { p.Head = commit(1 + s.random.IntN(4)) })
		s.deliver(s.change(func(p *forge.Pull) { p.Open = true }))
	case n == 22 && s.pull.Open:
		s.deliver(s.review())
	case n == 23:
		s.deliver(s.setTwin(s.chance(70)))
	case n < 13 && len(s.events) > 0:
		i := s.random.IntN(len(s.events)) // In any order, and some twice.
		s.processes = append(s.processes, s.spawn(hearing(s.events[i])))
		if !s.chance(20) {
			s.events = slices.Delete(s.events, i, i+1)
		}
	case n < 15:
		s.processes = append(s.processes, s.spawn(synced))
	case n < 17:
		s.processes = append(s.processes, s.spawn(forced))
	case n < 19 && len(s.late) > 0:
		s.late[0]()
		s.late = s.late[1:]
	}
}

// play runs a schedule to its end. A process dies before the step crashAt, if that is above 0.
func play(seed uint64, crashAt int) *schedule {
	s := &schedule{world: newWorld(), random: rand.New(rand.NewPCG(seed, 6))}
	s.gitea = s.chance(50)
	faults, crashes, busy := []int{0, 3, 15}[s.random.IntN(3)], s.random.IntN(2), []int{2, 5, 20}[s.random.IntN(3)]
	s.fault = func(op string) fault {
		if s.chance(faults) || op == "approve" && s.chance(2*faults) {
			return fault(1 + s.random.IntN(3))
		}
		return none
	}
	s.verdict = func() Result {
		return []Result{Approved, Approved, Approved, Approved, Approved, Refused, Escalated, Wait, Error}[s.random.IntN(9)]
	}
	for _, login := range []string{"other[bot]", "gate2"} {
		s.add(login, forge.Approved, marker{commit(9), "main", baseCommit(forkPoint)}.String())
	}
	s.processes = append(s.processes, s.spawn(forced))
	for acts, i := 16, 0; acts > 0 || len(s.processes) > 0; {
		if acts > 0 && (len(s.processes) == 0 || s.chance(busy)) {
			acts--
			s.act()
			continue
		}
		if i >= len(s.processes) || s.chance(15) { // Staying with one lets another stall for long.
			i = s.random.IntN(len(s.processes))
		}
		if s.steps+1 == crashAt || crashes > 0 && s.random.IntN(150) == 0 {
			s.processes[i].kill()
			s.crashes, crashAt = s.crashes+1, 0
		}
		if !s.processes[i].step() {
			s.processes = slices.Delete(s.processes, i, i+1)
		}
	}
	return s
}

// settle ends the faults, reopens the pull request unannounced, syncs once and tests the invariant.
func (s *schedule) settle() {
	for _, land := range s.late {
		land()
	}
	s.fault = func(string) fault { return none }
	s.verdict = func() Result { return []Result{Approved, Approved, Refused}[s.random.IntN(3)] }
	s.change(func(p *forge.Pull) { p.Open = true })
	s.now = s.now.Add(2 * inFlight)
	s.spawn(synced).run()

	var last *Review // The last that came to a judgement.
	for _, r := range s.state.reviews {
		if r.Result == Approved || r.Result == Refused || r.Result == Escalated {
			last = r
		}
	}
	switch standing := s.standing(); {
	case len(standing) > 1:
		s.breaks("%d approvals stand", len(standing))
	case len(standing) == 0 && s.state.last().Result == Approved:
		s.breaks("the last review is approved, and no approval stands")
	case len(standing) == 0:
	case standing[0].head != s.pull.Head || standing[0].base != s.pull.Base:
		s.breaks("an approval stands over a head or base that it did not review")
	case last == nil || last.Result != Approved:
		s.breaks("an approval stands over a later refusal")
	case standing[0].mergeBase > s.baseTip:
		s.breaks("an approval stands though the base was rewound past its merge base")
	case s.strict:
		s.breaks("an approval stands that the policy forbids")
	}
	s.checkStatuses()
	if s.staleHead != "" { // Until the next push or delivery, only a standing approval makes a sync look closer.
		return
	}
	if r := s.state.last(); r.Head != s.pull.Head || r.Base != s.pull.Base || r.Result == Running || r.Result == Superseded {
		s.breaks("the pull request as it is now has no result")
	}
	s.now = s.now.Add(2 * inFlight)
	s.spawn(synced).run()
	s.checkStatuses()
	s.requests = 0
	most := 1
	if s.state.hasApproval() { // The branches, the reviews, each endorser's permission, and on Gitea the pull request.
		most += 2 + len(s.state.currentEndorsements()) + map[bool]int{true: 1}[s.gitea]
	}
	if s.spawn(synced).run(); s.requests > most {
		s.breaks("a quiet sync made %d requests", s.requests)
	}
}

// checkStatuses wants success on the approved head, unless the twin shares it, and on no other commit.
func (s *schedule) checkStatuses() {
	head := s.pull.Head
	shared := s.twin.Open && s.twin.Head == head
	endorsed := slices.ContainsFunc(s.reviews, func(r *posted) bool {
		return r.Author.Login == "owner" && r.State == forge.Approved && r.head == head && r.base == s.pull.Base
	})
	for commit, state := range s.statuses {
		if state == forge.CheckPassed && (commit != head || shared || len(s.standing()) == 0 && !endorsed) {
			s.breaks("the status of %s succeeds with no approval, or for a pull request that has none", commit)
		}
	}
	if (len(s.standing()) > 0 || s.state.endorsed() != nil) && !shared && s.statuses[head] != forge.CheckPassed {
		s.breaks("the head is approved, and its status is %q", s.statuses[head])
	}
	if s.statuses[head] == "" && s.staleHead == "" {
		s.breaks("the head has no status")
	}
}

// TestNoApprovalStandsOverWhatItDidNotReview plays schedules, and the first few again with a crash at each of their steps.
func TestNoApprovalStandsOverWhatItDidNotReview(t *testing.T) {
	var schedules, crashed uint64 = 500, 2
	if os.Getenv("CI") != "" {
		schedules, crashed = 10_000, 25
	}
	counts := map[string]int{}
	try := func(seed uint64, crashAt int) (steps int) {
		s := play(seed, crashAt)
		steps = s.steps
		counts["schedules"]++
		counts["steps"] += steps
		counts["crashes"] += s.crashes
		for _, r := range s.state.reviews {
			counts[string(r.Result)]++
		}
		for _, record := range s.records {
			counts[fmt.Sprintf("%T", record)]++
		}
		if s.settle(); len(s.broken) > 0 {
			for _, record := range s.records {
				t.Logf("%T%+v", record, record)
			}
			t.Fatalf("seed %d, crash at %d: %q", seed, crashAt, s.broken)
		}
		return steps
	}
	for seed := range schedules {
		for steps := try(seed, 0); seed < crashed && steps > 0; steps-- {
			try(seed, steps)
		}
	}
	t.Log(counts)
	for _, record := range []entry{endorsed{}, rechecked{}, voided{}, released{}} {
		if n := counts[fmt.Sprintf("%T", record)]; n < int(schedules/20) {
			t.Errorf("only %d records were %T, so the schedules prove little", n, record)
		}
	}
	for _, result := range []Result{Approved, Refused, Escalated, Wait, Skipped, Superseded, Error} {
		if counts[string(result)] < int(schedules/20) {
			t.Errorf("only %d reviews were %s, so the schedules prove little", counts[string(result)], result)
		}
	}
}
