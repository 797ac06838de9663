package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/review/policy"
	"github.com/runagent/runagent/internal/forge"
)

// world is one pull request, its forge and its ledger, in memory. Processes run the real engine
// on it one step at a time, where a step is one request, one use of the ledger, or the judge.
type world struct {
	// gitea dismisses an author's earlier approval on a new one, and nothing on a closed pull request.
	// Its list goes on showing staleHead after a push to a closed one.
	staleHead string
	gitea     bool
	login     string
	now       time.Time
	pull      forge.Pull
	reviews   []*posted
	comments  []forge.Comment
	// twin is a second pull request, if it has a number. It is never for review.
	twin forge.Pull
	// baseTip counts the commits of each base. A head was made on the commit forkPoint, and policy is the default branch's tip.
	baseTip, policy int
	// strict says that the policy refuses every change.
	strict   bool
	statuses map[string]forge.CheckState
	checks   []forge.Check
	// late are requests that the forge will still carry out, though their sender gave up.
	late              []func()
	requests, changes int

	// state is the pull request's, and streams has those of the twin and of the commits.
	state   *state
	streams map[forge.Ref]*state
	records []entry
	live    map[string]*process

	// fault and verdict decide what a request and a judge do next.
	fault   func(op string) fault
	verdict func() Result
	steps   int
	// broken lists what no engine may do.
	broken []string
}

// posted is a review on the forge, with the truth about it.
type posted struct {
	forge.Review
	head, base string
	mergeBase  int
	// stale says that the forge itself dismissed it.
	stale bool
	by    *process
	step  int
}

type fault int

const (
	none      fault = iota
	dropped         // nothing happens
	unheard         // it happens, and the answer is lost
	deferred        // an approval or a status lands some time after its sender gave up
	forbidden       // the token may not
	limited         // it meets a rate limit
)

const (
	trigger   = "review"
	forkPoint = 3
)

var (
	ref     = forge.Ref{Repo: "acme/engine", Number: 1}
	twinRef = forge.Ref{Repo: ref.Repo, Number: 2}
	errDown = errors.New("the forge is down")
	errDead = errors.New("the process is dead")
)

func commit(n int) string { return fmt.Sprintf("%040x", n) }

func newWorld() *world {
	w := &world{login: "gate", now: time.Unix(1e9, 0), state: &state{}, live: map[string]*process{}}
	w.baseTip, w.streams, w.statuses = forkPoint, map[forge.Ref]*state{}, map[string]forge.CheckState{}
	w.fault, w.verdict = func(string) fault { return none }, func() Result { return Approved }
	w.pull = forge.Pull{Ref: ref, Author: forge.User{Login: "dev"}, Open: true, Labels: []string{trigger}, Head: commit(1), Base: "main", Updated: w.now}
	return w
}

func baseCommit(n int) string { return commit(1000 + n) }

func (w *world) mergeBase() int { return min(w.baseTip, forkPoint) }

func (w *world) tips() tips { return tips{baseCommit(w.baseTip), commit(2000 + w.policy)} }

// endorse approves the head as someone else, and returns the review.
func (w *world) endorse(login string) *posted {
	r := w.add(login, forge.Approved, "")
	r.Commit, r.head, r.base, r.mergeBase = w.pull.Head, w.pull.Head, w.pull.Base, w.mergeBase()
	w.change(func(*forge.Pull) {})
	return r
}

func (w *world) breaks(format string, args ...any) {
	w.broken = append(w.broken, fmt.Sprintf(format, args...))
}

// change edits the pull request, and returns the delivery about that.
func (w *world) change(edit func(*forge.Pull)) forge.Event {
	before := w.pull.Head
	if edit(&w.pull); w.pull.Head != before && w.pull.Open {
		w.staleHead = ""
	} else if w.pull.Head != before && w.gitea {
		w.staleHead = cmp.Or(w.staleHead, before)
	}
	w.pull.Updated = w.now.Truncate(time.Second)
	w.changes++
	return forge.Event{Delivery: fmt.Sprint(w.changes), Pull: new(w.pull)}
}

func (w *world) add(login string, state forge.State, body string) *posted {
	for _, r := range w.reviews {
		if w.gitea && r.Author.Login == login {
			r.State = forge.Dismissed
		}
	}
	r := &posted{Review: forge.Review{ID: int64(len(w.reviews) + 1), Author: forge.User{Login: login}, State: state, Body: body}, step: w.steps}
	w.reviews = append(w.reviews, r)
	return r
}

// standing lists our approvals.
func (w *world) standing() []*posted {
	return slices.DeleteFunc(slices.Clone(w.reviews), func(r *posted) bool { return r.State != forge.Approved || r.Author.Login != "gate" })
}

// process is one runagent. It is the engine's forge and its journal.
type process struct {
	forge.Forge
	w      *world
	e      *Engine
	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	// next is the step that it is about to take.
	next          string
	dead, faulted bool

	// began is the step at which its review started, and judged what that found.
	began  int
	judged struct {
		forge.Pull
		Result
		mergeBase int
	}
	// read is its last read of the pull request since the judge, and current says that the ledger had its review running after that.
	read    *forge.Pull
	current bool
	id      string
	// after is its first read since it posted.
	after *forge.Pull
}

func (w *world) spawn(work func(*process)) *process {
	p := &process{w: w}
	p.e = &Engine{
		settings:    campaign.Forge{Kind: map[bool]string{true: forge.Gitea}[w.gitea], Login: w.login, Repos: map[string]campaign.ForgeRepo{ref.Repo: {Mode: "label", Label: trigger}}},
		maxAttempts: 1000, forge: p, journal: journalOfProcess{p}, assess: p.assess, enabled: func() []enabled { return nil },
		scrub: func(s string) string { return s }, now: func() time.Time { return w.now }, log: slog.New(slog.DiscardHandler),
	}
	p.e.account.Scrub, p.e.branches, p.e.measure = p.e.scrub, p.branches, p.measure
	p.resume, _ = iter.Pull(func(yield func(struct{}) bool) {
		p.yield = yield
		work(p)
	})
	return p
}

// step lets the process take one, and reports whether it has more.
func (p *process) step() bool {
	_, more := p.resume()
	return more
}

// until runs it to just before the nth such step, and reports whether it came there.
func (p *process) until(op string, n int) bool {
	for p.step() {
		if p.next == op {
			if n--; n == 0 {
				return true
			}
		}
	}
	return false
}

func (p *process) run() { p.until("", 1) }

// kill frees its locks. The code that is left runs on, with no effect.
func (p *process) kill() {
	p.dead = true
	for id, holder := range p.w.live {
		if holder == p {
			delete(p.w.live, id)
		}
	}
	p.run()
}

func (p *process) wait(op string) error {
	if p.next = op; !p.dead {
		p.yield(struct{}{})
	}
	if p.dead {
		return errDead
	}
	p.w.steps++
	p.w.now = p.w.now.Add(50 * time.Millisecond)
	return nil
}

// request makes the answer take a step of its own, so that it can be stale when it arrives.
func (p *process) request(op string, effect func() error) (err error) {
	if err := p.wait(op); err != nil {
		return err
	}
	p.w.requests++
	switch f := p.w.fault(op); {
	case f == none:
		err = effect()
	case f == deferred && (op == "approve" || op == "status"):
		p.w.late, err = append(p.w.late, func() { _ = effect() }), errDown
	case f == unheard:
		_, err = effect(), errDown
	case f == forbidden:
		err = forge.ErrForbidden
	case f == limited:
		err = forge.ErrRateLimited
	default:
		err = errDown
	}
	p.faulted = p.faulted || err != nil
	return errors.Join(err, p.wait(op+" answered"))
}

func (p *process) Access(context.Context, string) (forge.Access, error) {
	return forge.Access{}, p.request("access", func() error { return nil })
}

func (p *process) CanWrite(_ context.Context, _, login string) (bool, error) {
	return login == "dev" || login == "owner", p.request("permission", func() error { return nil })
}

func (p *process) OpenPulls(context.Context, string) (pulls []forge.Pull, err error) {
	if err := p.request("pulls", func() error {
		if p.w.pull.Open {
			pulls = append(pulls, p.w.pull)
			pulls[0].Head = cmp.Or(p.w.staleHead, p.w.pull.Head)
		}
		if p.w.twin.Open {
			pulls = append(pulls, p.w.twin)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	return pulls, nil
}

func (p *process) Pull(_ context.Context, which forge.Ref) (pull forge.Pull, err error) {
	if which == twinRef {
		err = p.request("pull", func() error { pull = p.w.twin; return nil })
		return pull, err
	}
	if err = p.request("pull", func() error { pull = p.w.pull; return nil }); err == nil {
		p.read, p.current, p.after = &pull, false, cmp.Or(p.after, &pull)
	}
	return pull, err
}

func (p *process) RemoveLabel(context.Context, forge.Ref, string) error {
	return p.request("unlabel", func() error {
		p.w.change(func(pull *forge.Pull) { pull.Labels = nil })
		return nil
	})
}

func (p *process) Reviews(_ context.Context, which forge.Ref) (listed []forge.Review, err error) {
	if err := p.request("reviews", func() error {
		if which == twinRef {
			return nil
		}
		for _, r := range p.w.reviews {
			if r.Author.Login == "gate" {
				r.Commit = p.w.pull.Head // As GitHub may move it.
			}
			listed = append(listed, r.Review)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	return listed, nil
}

func (p *process) Approve(_ context.Context, _ forge.Ref, head, body string) (r forge.Review, err error) {
	judged := p.judged
	switch {
	case p.dead:
	case judged.Result != Approved || judged.Head != head:
		p.w.breaks("it approved what the judge did not")
	case p.read == nil || p.read.Head != head || p.read.Base != judged.Base:
		p.w.breaks("it approved without finding the head and base unchanged")
	case !p.current:
		p.w.breaks("it approved without finding, after that, that it was not superseded")
	}
	p.after = nil
	err = p.request("approve", func() error {
		if !p.w.pull.Open {
			return errDown
		}
		approval := p.w.add("gate", forge.Approved, body)
		approval.mergeBase = judged.mergeBase
		approval.head, approval.base, approval.by, r = head, judged.Base, p, approval.Review
		return nil
	})
	return r, err
}

func (p *process) Dismiss(_ context.Context, _ forge.Ref, id int64, _ string) error {
	return p.request("dismiss", func() error {
		if p.w.gitea && !p.w.pull.Open {
			return errDown
		}
		if r := p.w.reviews[id-1]; r.Author.Login != "gate" {
			p.w.breaks("it dismissed a review by %s", r.Author.Login)
		}
		p.w.reviews[id-1].State = forge.Dismissed
		return nil
	})
}

func (p *process) Comments(context.Context, forge.Ref) (listed []forge.Comment, err error) {
	err = p.request("comments", func() error { listed = slices.Clone(p.w.comments); return nil })
	return listed, err
}

func (p *process) Comment(_ context.Context, _ forge.Ref, id int64, body string) (int64, error) {
	err := p.request("comment", func() error {
		if id == 0 {
			id = int64(len(p.w.comments) + 1)
			p.w.comments = append(p.w.comments, forge.Comment{ID: id, Author: forge.User{Login: "gate"}})
		}
		p.w.comments[id-1].Body = body
		return nil
	})
	return id, err
}

func (p *process) assess(_ context.Context, t *task) Outcome {
	for _, r := range p.w.standing() {
		if !p.dead && p.w.login != "" && r.step < p.began && p.w.state.running(t.id) {
			p.w.breaks("%s went on while approval %d stood", t.id, r.ID)
		}
	}
	mergeBase, o := p.w.mergeBase(), because(Running, "the judge said so")
	o.MergeBase, o.tips = baseCommit(mergeBase), p.w.tips()
	if p.w.strict {
		return o.with(policy.Rule{Name: "paths"}, Refused)
	} else if len(p.w.checks) > 0 {
		return o.with(policy.Rule{Name: policy.ChecksRule}, Refused)
	}
	if err := p.wait("judge"); err != nil {
		return p.e.failure(err)
	}
	p.judged.Pull, p.judged.Result, p.judged.mergeBase, p.read = t.pull, p.w.verdict(), mergeBase, nil
	o.Result, o.Run = p.judged.Result, "judge"
	return o
}

func (p *process) branches(context.Context, string) (b branches, err error) {
	err = p.request("branches", func() error {
		now := p.w.tips()
		b = branches{map[string]string{"main": now.Base, "release": now.Base, "default": now.Policy}, "default"}
		return nil
	})
	return b, err
}

func (p *process) measure(_ context.Context, q question) (m measurement, err error) {
	err = p.request("fetch", func() error {
		m.tips, m.mergeBase = p.w.tips(), baseCommit(p.w.mergeBase())
		if q.mergeBase <= m.tips.Base {
			m.reviewed = q.mergeBase
		}
		if q.ours && p.w.strict {
			m.rule = &policy.Rule{Name: "paths"}
		}
		return nil
	})
	return m, err
}

func (p *process) SetStatus(_ context.Context, _, head string, status forge.Check) error {
	return p.request("status", func() error {
		approved := func(r *posted) bool { return r.head == head }
		if status.State == forge.CheckPassed && !slices.ContainsFunc(p.w.reviews, approved) {
			p.w.breaks("it made a head succeed that nobody has approved")
		}
		p.w.statuses[head] = status.State
		return nil
	})
}

func (p *process) Checks(context.Context, string, string) (checks []forge.Check, err error) {
	err = p.request("checks", func() error { checks = slices.Clone(p.w.checks); return nil })
	return checks, err
}

func (p *process) Protection(context.Context, string, string) (forge.Protection, error) {
	return forge.Protection{}, p.request("protection", func() error { return nil })
}

func (p *process) Outdated(context.Context, forge.Ref) (ids []int64, err error) {
	err = p.request("timeline", func() error {
		for _, r := range p.w.reviews {
			if r.base != p.w.pull.Base {
				ids = append(ids, r.ID)
			}
		}
		return nil
	})
	return ids, err
}

func (p *process) DismissedAsStale(_ context.Context, _ forge.Ref, id int64) (bool, error) {
	err := p.request("events", func() error { return nil })
	return err == nil && p.w.reviews[id-1].stale, err
}

type journalOfProcess struct{ *process }

func (s *state) clone() *state {
	c := *s
	c.reviews, c.approvals, c.deliveries, c.gone = nil, nil, slices.Clip(s.deliveries), slices.Clip(s.gone)
	for _, r := range s.reviews {
		c.reviews = append(c.reviews, new(*r))
	}
	for _, a := range s.approvals {
		c.approvals = append(c.approvals, new(*a))
	}
	c.endorsements, c.heads, c.unanswered = nil, maps.Clone(s.heads), slices.Clone(s.unanswered)
	for _, n := range s.endorsements {
		c.endorsements = append(c.endorsements, new(*n))
	}
	return &c
}

func (w *world) stream(which forge.Ref) *state {
	if which.Number == ref.Number {
		return w.state
	}
	return cmp.Or(w.streams[which], &state{})
}

func (j journalOfProcess) update(_ context.Context, which forge.Ref, decide func(*state) entry) (*state, error) {
	if err := j.wait("ledger"); err != nil {
		return nil, err
	}
	w, before := j.w, j.w.stream(which)
	if which.Number != ref.Number {
		if data := decide(before); data != nil {
			w.streams[which], w.records = before.clone(), append(w.records, data)
			data.apply(w.streams[which], w.now)
		}
		return w.stream(which), nil
	}
	if data := decide(before); data != nil {
		w.state, w.records = before.clone(), append(w.records, data)
		data.apply(w.state, w.now)
		if start, ok := data.(started); ok {
			j.began, j.id = w.steps, start.Review
		}
		for i, r := range before.reviews {
			if r.Result != Running && w.state.reviews[i].Result != r.Result {
				w.breaks("the result of %s was rewritten", r.ID)
			}
		}
	}
	j.current = w.state.running(j.id)
	return w.state, nil
}

func (j journalOfProcess) read(which forge.Ref) (*state, error) {
	err := j.wait("ledger")
	return j.w.stream(which), err
}

func (j journalOfProcess) refs() ([]forge.Ref, error) { return []forge.Ref{ref, twinRef}, nil }
func (j journalOfProcess) held(id string) bool        { return j.w.live[id] != nil }

func (j journalOfProcess) hold(id string) (func(), error) {
	j.w.live[id] = j.process
	return func() { delete(j.w.live, id) }, nil
}
