package promotion

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/schema"
)

// runThere is runHere on another machine. Whether a command passed is decided here, from what that reports.
// Checks that a machine gives back start over on the next.
func (checks *checker) runThere(ctx context.Context) error {
	for {
		seat, err := checks.c.Cluster.Place(ctx, campaign.Job{Campaign: checks.c, State: checks.s, Source: checks.snap})
		if err != nil {
			return err
		}
		if givenBack, err := checks.runOn(ctx, seat); !givenBack || ctx.Err() != nil {
			return err
		}
		_ = os.Remove(checks.c.LogFile(checks.s.NextLog())) // No record cites what had come of it.
		checks.results = checks.results[:0]
		checks.failures = schema.Findings{}
	}
}

func (checks *checker) runOn(ctx context.Context, seat campaign.Seat) (givenBack bool, err error) {
	defer seat.Leave()
	log := &nextLog{checks: checks}
	due := checks.s.Contract.Commands()
	defer func() { _ = log.close() }()
	checks.announce(due[0])
	report, err := seat.Work(ctx, campaign.Task{}, campaign.Link{Log: log, OnResult: func(e campaign.Evidence) error {
		if len(due) == 0 || due[0].ID != e.Criterion {
			return fmt.Errorf("the machine %s reported on %q out of turn", seat.Host().Machine, e.Criterion)
		}
		_, err := log.Write(nil) // Even an empty log is a file.
		if err := errors.Join(err, log.close()); err != nil {
			return err
		}
		result := campaign.Evidence{
			Criterion: e.Criterion, Exit: e.Exit, TimedOut: e.TimedOut, Altered: e.Altered,
			Reached: e.Reached, ReachedCandidate: e.ReachedCandidate, Sandbox: e.Sandbox, Machine: seat.Host().Machine,
		}
		if due = due[1:]; len(due) > 0 {
			checks.announce(due[0])
		}
		return checks.finish(ctx, result)
	}})
	if reasons := schema.Reasons(err); err != nil && reasons[0].Code == schema.Abandoned {
		err = errors.New(reasons[0].Message) // A check costs nothing, so this is a fault, which drive tries again.
	} else if err == nil && len(due) > 0 {
		err = fmt.Errorf("the machine %s ended without a result for %s", seat.Host().Machine, due[0].ID)
	}
	return report.GivenBack, err
}

// nextLog writes the log of the criterion whose result is still to come.
type nextLog struct {
	checks *checker
	file   *os.File
}

func (l *nextLog) Write(p []byte) (n int, err error) {
	if l.file == nil {
		if l.file, err = l.checks.c.CreateLog(l.checks.s.NextLog()); err != nil {
			return 0, err
		}
	}
	return l.file.Write(p)
}

func (l *nextLog) close() (err error) {
	if l.file != nil {
		err = l.file.Close()
		l.file = nil
	}
	return err
}

// HostChecks refuses unless a job's checks could run on this machine, and returns the function
// that runs them. The job is about a stand-in campaign, and nothing is recorded.
func HostChecks(ctx context.Context, job campaign.Job) (func(context.Context, campaign.Link) error, error) {
	checks := &checker{c: job.Campaign, s: job.State, snap: job.Source, hosted: true}
	in, err := checkSandbox(ctx, checks.c, checks.s)
	return func(ctx context.Context, link campaign.Link) error {
		checks.record = func(e campaign.Evidence) error {
			checks.s.Evidence = append(checks.s.Evidence, e)
			log, err := os.Open(checks.c.LogFile(e.Log))
			if err != nil {
				return err
			}
			_, err = io.Copy(link.Log, log)
			return errors.Join(err, log.Close(), link.OnResult(e))
		}
		return checks.runHere(ctx, in)
	}, err
}
