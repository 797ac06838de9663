package promotion

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/yardstick"
	"github.com/runagent/runagent/internal/testreport"
	"github.com/runagent/runagent/schema"
)

// runThere is runHere on another machine. Whether a command passed is decided here, from what that reports.
// Checks that a machine gives back start over on the next.
func (r *runner) runThere(ctx context.Context) error {
	s := *r.s
	s.Contract.Criteria = r.criteria
	for {
		seat, err := r.c.Cluster.Place(ctx, campaign.Job{Campaign: r.c, State: &s, Source: r.snap})
		if err != nil {
			return err
		}
		if givenBack, err := r.runOn(ctx, seat); !givenBack || ctx.Err() != nil {
			return err
		}
		_ = os.Remove(r.c.LogFile(r.nextLog())) // No record cites what had come of it.
		if r.onRestart != nil {
			r.onRestart()
		}
	}
}

func (r *runner) runOn(ctx context.Context, seat campaign.Seat) (givenBack bool, err error) {
	defer seat.Leave()
	log := &nextLog{runner: r}
	due := r.criteria
	defer func() { _ = log.close() }()
	r.onStart(due[0])
	var tests *testreport.Report
	onTests := func(report []byte) error { return json.Unmarshal(report, &tests) }
	report, err := seat.Work(ctx, campaign.Task{}, campaign.Link{Log: log, OnTests: onTests, OnResult: func(e campaign.Evidence) error {
		if len(due) == 0 || due[0].ID != e.Criterion {
			return fmt.Errorf("the machine %s reported on %q out of turn", seat.Host().Machine, e.Criterion)
		}
		_, err := log.Write(nil) // Even an empty log is a file.
		if err := errors.Join(err, log.close()); err != nil {
			return err
		}
		run := yardstick.Run{Report: tests, Result: campaign.Evidence{
			Criterion: e.Criterion, Exit: e.Exit, TimedOut: e.TimedOut, Altered: e.Altered, Log: r.nextLog(),
			Reached: e.Reached, ReachedCandidate: e.ReachedCandidate, Sandbox: e.Sandbox, Machine: seat.Host().Machine,
		}}
		switch {
		case due[0].Report == "":
		case tests != nil:
			run.Result.Tests = yardstick.Summarize(tests)
		case e.Tests != nil && e.Tests.Problem != "":
			run.Result.Tests = &campaign.TestResults{Problem: e.Tests.Problem}
		default:
			run.Result.Tests = &campaign.TestResults{Problem: "the machine sent none"}
		}
		tests = nil
		if err := r.onResult(due[0], run); err != nil {
			return err
		}
		if due = due[1:]; len(due) > 0 {
			r.onStart(due[0])
		}
		return nil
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
	runner *runner
	file   *os.File
}

func (l *nextLog) Write(p []byte) (n int, err error) {
	if l.file == nil {
		if l.file, err = l.runner.c.CreateLog(l.runner.nextLog()); err != nil {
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
