package cluster

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/blake3"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/machines"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/agent"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

// seat is the coordinator's side of one attempt. Each channel is closed once, after the fields beside it are set.
type seat struct {
	*shipment
	co   *coordinator
	id   string
	job  campaign.Job
	temp string

	taken chan struct{}
	ready ready
	begun chan struct{}
	task  campaign.Task
	link  campaign.Link
	ended chan struct{}
	end   end
	// over says that nothing more will come from the machine.
	over   chan struct{}
	cause  error
	giveUp sync.Once

	// holder is the machine that has asked for the job, and silence counts the seconds since it last did.
	holder  atomic.Pointer[machines.Credential]
	silence atomic.Int32

	// life ends when the attempt is fenced off. Whatever acts for it holds fence for reading.
	life        context.Context
	kill        context.CancelFunc
	fence       sync.RWMutex
	take, leave sync.Once
	// stopping goes back with each sign of life, and each report.
	stopping atomic.Bool

	// mu keeps reports in single file, and guards what they change.
	mu      sync.Mutex
	seq     int
	source  map[string]evidence.Manifest
	log     *blake3.Hasher
	session string
	// fault is why a report was refused, which ends the attempt.
	fault error
}

func newSeat(co *coordinator, id string, job campaign.Job, sh *shipment, temp string) *seat {
	s := &seat{
		shipment: sh, co: co, id: id, job: job, temp: temp, source: maps.Clone(job.Source.Manifests), log: blake3.New(),
		taken: make(chan struct{}), begun: make(chan struct{}), ended: make(chan struct{}), over: make(chan struct{}),
	}
	s.life, s.kill = context.WithCancel(context.Background())
	return s
}

func closed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// finish closes over. The first cause stands.
func (s *seat) finish(cause error) {
	s.giveUp.Do(func() {
		s.cause = cause
		close(s.over)
	})
}

// The causes that are no fault of the job or of the machine, and so cost nothing.
var (
	errTurnedAway = errors.New("it may not take this job")
	errLeft       = errors.New(cutByShutdown)
	errRevoked    = errors.New("it was revoked")
)

func blameless(cause error) bool {
	return errors.Is(cause, errTurnedAway) || errors.Is(cause, errLeft) || errors.Is(cause, errRevoked)
}

func (s *seat) isTaken() bool { return closed(s.taken) }

func (s *seat) store() store { return store(filepath.Join(s.temp, "blobs")) }

func (s *seat) Host() campaign.Host { return s.ready.Host }

func (s *seat) Translate(text string) string { return s.paths(true).Replace(text) }

// paths swaps the folders of the two machines, the longest first.
func (s *seat) paths(outward bool) *strings.Replacer {
	var pairs [][]string
	for key, here := range s.folders {
		if there := s.ready.Folders[key]; there != "" && outward {
			pairs = append(pairs, []string{here, there})
		} else if there != "" {
			pairs = append(pairs, []string{there, here})
		}
	}
	slices.SortFunc(pairs, func(a, b []string) int { return cmp.Compare(len(b[0]), len(a[0])) })
	return strings.NewReplacer(slices.Concat(pairs...)...)
}

// refusal says which machine the reasons come from.
func (s *seat) refusal(reasons []schema.Reason) error {
	reasons = slices.Clone(reasons)
	for i := range reasons {
		if reasons[i].Code == schema.InvalidInput {
			reasons[i].Message += " (mend that there, and drive again)"
		}
		reasons[i].Message = "on the machine " + s.ready.Host.Machine + ": " + reasons[i].Message
	}
	return schema.Refuse(reasons...)
}

// stopPatience is how long a machine that was asked to stop may take to hand in its work.
const stopPatience = 2 * maxSilence

func (s *seat) Work(ctx context.Context, task campaign.Task, link campaign.Link) (result campaign.Report, err error) {
	s.task, s.link = task, link
	close(s.begun)
	cause := errors.New("it did not stop in time")
	select {
	case <-s.ended:
	case <-s.over:
	case <-ctx.Done():
		s.stopping.Store(true)
		s.co.cancel(s.id) // An older machine hears it only so.
		select {
		case <-s.ended:
		case <-s.over:
		case <-time.After(stopPatience):
		}
	}
	if closed(s.over) {
		cause = s.cause
	}
	s.Leave()
	result = s.end.Result
	result.SessionID = cmp.Or(result.SessionID, s.session)
	result.GivenBack = false // That is not the machine's to say.
	switch {
	case s.fault != nil:
		return result, s.refusal(schema.Reasons(s.fault))
	case closed(s.ended) && (s.end.Cut == "" || ctx.Err() != nil):
		err = s.refusal(s.end.Reasons)
		result.GivenBack = s.co.noteLack(s, err)
		return result, err
	case closed(s.ended) && s.end.Cut == cutByShutdown:
		cause = errLeft
	case closed(s.ended):
		cause = errors.New(s.end.Cut)
	}
	how := "was lost"
	if result.GivenBack = blameless(cause); result.GivenBack {
		how = "left"
	}
	return result, schema.Refuse(schema.Because(schema.Abandoned, task.Run.Again(),
		"the machine %s %s: %v; what it had handed in is kept", s.ready.Host.Machine, how, cause))
}

// Leave waits for what the attempt has in flight, and lets nothing more of it in.
func (s *seat) Leave() {
	s.leave.Do(func() {
		s.co.seats.Delete(s.id)
		s.kill()
		s.fence.Lock()
		defer s.fence.Unlock()
		if !closed(s.ended) && !s.stopping.Load() {
			s.co.cancel(s.id)
		}
		_ = disk.RemoveAll(s.temp)
	})
}

var errOver = errors.New("the job is over")

// act runs fn unless the attempt is fenced off, here or in the ledger.
func (s *seat) act(fn func() error) error {
	s.fence.RLock()
	defer s.fence.RUnlock()
	if s.life.Err() != nil || !closed(s.begun) {
		return errOver
	}
	return fn()
}

// live asks the ledger whether this attempt's run is still the one that counts.
func (s *seat) live() error {
	now, err := s.job.Campaign.State(s.job.State.ID)
	if err != nil {
		return err
	}
	if run := now.Run(s.task.Run.ID); run == nil || run.Job != s.id || run.Outcome != campaign.Running {
		return errOver
	}
	return nil
}

// accept takes a report once. unread is why its blobs could not be taken, if so.
func (s *seat) accept(r report, unread error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if unread == nil && r.Seq <= s.seq {
		return nil
	} else if closed(s.ended) {
		return errOver
	}
	if s.fault = unread; unread == nil {
		s.fault = s.apply(r)
	}
	if s.seq = r.Seq; r.End != nil && s.fault == nil {
		s.end = *r.End
	}
	if r.End != nil || s.fault != nil {
		close(s.ended)
	}
	return s.fault
}

func (s *seat) apply(r report) (err error) {
	if r.Seq != s.seq+1 {
		return fmt.Errorf("report %d came after report %d", r.Seq, s.seq)
	}
	isRun := s.job.Role != ""
	if r.Heard && isRun {
		s.link.OnOutput()
	}
	for _, f := range r.Frames {
		switch {
		case f.Event != nil && isRun:
			if s.link.OnEvent(*f.Event); f.Event.Kind == agent.KindSession {
				s.session = f.Event.Text
			}
		case f.Tests != nil && !isRun:
			err = s.link.OnTests(f.Tests)
		case f.Result != nil && !isRun:
			err = s.link.OnResult(*f.Result)
		default:
			_, _ = s.log.Write(f.Log)
			_, err = s.link.Log.Write(f.Log)
		}
		if err != nil {
			return err
		}
	}
	if r.End != nil && r.End.Log != hex.EncodeToString(s.log.Sum(nil)) {
		return altered("the log")
	} else if r.Source == nil || !isRun {
		return nil
	} else if err := s.live(); err != nil {
		return err
	}
	return s.update(*r.Source)
}

// update proves the changes against the binding before it makes any. Whether they were allowed is
// for the launcher, which reads the candidate itself.
func (s *seat) update(d delta) (err error) {
	next := map[string]evidence.Manifest{}
	for _, tree := range s.Source.Repos {
		if next[tree.Name], err = s.source[tree.Name].Apply(d.Changes[tree.Name]); err != nil {
			return err
		} else if _, err := (evidence.Manifest{}).Apply(d.Artifacts[tree.Name]); err != nil {
			return err
		}
	}
	if s.bindingOf(next) != d.Binding {
		return altered("the source that came back")
	}
	for name := range next {
		changes := d.Changes[name]
		if err := s.makeRoom(name, changes); err != nil {
			return err
		}
		if slices.Contains(s.task.Writes, name) {
			changes = slices.Concat(changes, d.Artifacts[name])
		}
		if len(changes) == 0 {
			continue
		} else if err := s.store().lay(s.job.Source.Dirs[name], changes); err != nil {
			return err
		}
	}
	s.source = next
	return nil
}

// makeRoom sets aside the ignored files that changes would overwrite, which the machine never saw.
func (s *seat) makeRoom(repo string, changes []evidence.Change) error {
	var paths []string
	for _, change := range changes {
		if s.source[repo].State(change.Path) == "" {
			paths = append(paths, string(change.Path))
		}
	}
	if paths == nil {
		return nil
	}
	bound := evidence.Strings(s.source[repo].Paths())
	return site.Of(s.job.Campaign).Guard.SetAsideUnsaved(s.job.Source.Dirs[repo], paths, bound, "ignored files in the way of a machine's work")
}
