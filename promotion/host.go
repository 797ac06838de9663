package promotion

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/core/yardstick"
)

// HostChecks refuses unless a job's checks could run on this machine, and returns the function
// that runs them. The job is about a stand-in campaign, and nothing is recorded.
func HostChecks(ctx context.Context, job campaign.Job) (func(context.Context, campaign.Link) error, error) {
	out := &sender{job: job}
	r := &runner{
		c: job.Campaign, s: job.State, snap: job.Source, criteria: job.State.Contract.Commands(), hosted: true, blamesWork: !job.Source.Integrated,
		note: func(string) {}, onStart: func(campaign.Criterion) {}, nextLog: out.nextLog,
	}
	var err error
	r.in, err = checkSandbox(ctx, r.c, r.s)
	return func(ctx context.Context, link campaign.Link) error {
		out.link = link
		r.onResult = func(_ campaign.Criterion, run yardstick.Run) error {
			if err := r.c.InputsChanged(ctx, r.s, r.snap.Subject); err != nil {
				return err
			}
			return out.sendResult(run)
		}
		defer out.followLog(ctx)()
		return r.runHere(ctx)
	}, err
}

// sender gives the coordinator each command's log as that grows, and then its report and its result.
type sender struct {
	job  campaign.Job
	link campaign.Link

	// mu guards the count of results, and that of the bytes sent of the next one's log.
	mu      sync.Mutex
	results int
	sent    int64
}

// nextLog may be called without mu by the goroutine that sends the results.
func (s *sender) nextLog() string { return state.Serial(s.job.State.ID, "c", s.results+1) }

// followLog sends what the log gains each second, until stop is called.
func (s *sender) followLog(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var following sync.WaitGroup
	following.Go(func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
			s.mu.Lock()
			_ = s.sendLog() // There may be none yet. A fault that lasts comes again with the result.
			s.mu.Unlock()
		}
	})
	return func() { cancel(); following.Wait() }
}

// sendLog sends what is new. A log is only ever added to.
func (s *sender) sendLog() error {
	log, err := os.Open(s.job.Campaign.LogFile(s.nextLog()))
	if err != nil {
		return err
	}
	var n int64
	if _, err = log.Seek(s.sent, io.SeekStart); err == nil {
		n, err = io.Copy(s.link.Log, log)
	}
	s.sent += n
	return errors.Join(err, log.Close())
}

func (s *sender) sendResult(run yardstick.Run) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.sendLog(); err != nil {
		return err
	}
	s.results, s.sent = s.results+1, 0
	if run.Report != nil && s.link.OnTests != nil {
		report, err := json.Marshal(run.Report)
		if err != nil {
			return err
		}
		if err := s.link.OnTests(report); err != nil {
			return err
		}
	}
	run.Result.Altered = remedy.Brief(run.Result.Altered)
	return s.link.OnResult(run.Result)
}
