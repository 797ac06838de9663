package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/machines"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

// maxPlacings bounds how often a job may be turned down, or its machine vanish, before it has cost anything.
const maxPlacings = 4

// Place implements [campaign.Cluster]. A machine's no does not count while another, which has
// taken such a job before, has not had this one. Nor does it count that a machine was drained or shut down.
func (co *coordinator) Place(ctx context.Context, job campaign.Job) (campaign.Seat, error) {
	declined := map[string]bool{}
	delay := 100 * time.Millisecond
	for failures := 0; ; {
		s, err := co.newSeat(ctx, job)
		if err != nil {
			return nil, err
		} else if err = co.wait(ctx, s); err == nil {
			co.able.Store(job.Role, s.Host().Machine)
			return s, nil
		}
		s.Leave()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		} else if lack, everywhere := errors.AsType[lackedEverywhere](err); everywhere {
			return nil, lack.Refusal
		} else if blameless(err) { // The same machine may draw it again, and Temporal Cloud bills each try.
			pause(ctx, delay)
			delay = min(2*delay, 10*time.Second)
			continue
		}
		if s.isTaken() {
			declined[s.Host().Machine] = true
			if other, known := co.able.Load(job.Role); known && !declined[other.(string)] {
				co.note(schema.Reasons(err)[0].Message + "; its jobs wait for another")
				continue
			}
		}
		if failures++; failures == maxPlacings {
			return nil, err
		}
	}
}

func (co *coordinator) newSeat(ctx context.Context, job campaign.Job) (*seat, error) {
	temp, err := os.MkdirTemp("", "runagent-job-")
	if err != nil {
		return nil, err
	}
	sh, err := ship(ctx, job, temp)
	if err != nil {
		return nil, errors.Join(err, disk.RemoveAll(temp))
	}
	s := newSeat(co, "runagent-"+rand.Text(), job, sh, temp)
	co.seats.Store(s.id, s)
	co.leaving.Go(func() { s.finish(co.follow(s)) })
	co.leaving.Go(s.watch)
	return s, nil
}

// wait returns once a machine is ready, or with the reason why this attempt has none.
func (co *coordinator) wait(ctx context.Context, s *seat) error {
	tick := time.Tick(time.Second)
	for since, told := time.Now(), ""; ; {
		if err := co.requireAble(s.job); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.taken:
			return s.refusal(s.ready.Reasons)
		case <-s.over:
			if s.isTaken() && len(s.ready.Reasons) > 0 {
				return s.refusal(s.ready.Reasons)
			} else if blameless(s.cause) {
				return s.cause
			}
			return schema.Refuse(schema.Because(schema.ClusterFailed, "runagent drive", "no machine got as far as starting the job: %v", s.cause))
		case <-tick:
		}
		switch stall := co.stall(); {
		case s.holder.Load() != nil:
		case stall == nil && time.Since(since) > 10*time.Second:
			co.note("jobs are waiting for a machine with room: `runagent cluster invite` prints the command that adds one")
		case stall == nil || stall.Message == told:
		case co.OnStall != nil && s.job.State.ID != "":
			told = stall.Message
			co.OnStall(s.job.State.ID, *stall)
		default:
			co.note(machines.Note(*stall))
		}
	}
}

// claim reports whether a machine may act for the job, and takes that for a sign of life.
// The first that asks holds the job, unless it is drained or known to lack what the job needs.
func (s *seat) claim(who machines.Credential) bool {
	if s.holder.CompareAndSwap(nil, &who) && (s.co.stateOf(who) != machines.Joined || s.co.lacks.has(s.job, who.Name)) {
		s.finish(errTurnedAway)
	}
	if closed(s.over) || *s.holder.Load() != who {
		return false
	}
	s.silence.Store(0)
	return true
}

// watch gives the attempt up once its machine is silent or revoked. It counts ticks, and not time,
// so that a coordinator which was itself suspended blames no machine.
func (s *seat) watch() {
	const limit = int32(maxSilence / time.Second)
	drawn := int32(0) // the seconds since Temporal was seen to have given the job out
	for n := 1; !closed(s.over); n++ {
		if pause(s.life, time.Second); s.life.Err() != nil {
			return
		}
		switch holder := s.holder.Load(); {
		case holder == nil && (drawn > 0 || n%5 == 0 && s.isDrawn()):
			// A machine that cannot reach the coordinator says so itself after maxSilence, and in better words.
			if drawn++; drawn > limit+2 {
				s.finish(errors.New("a machine took it from Temporal, and never asked for it here"))
			}
		case holder == nil:
		case s.co.stateOf(*holder) == machines.Revoked:
			s.finish(errRevoked)
		case holder.Name != "" && s.silence.Add(1) > limit: // An older machine sends its heartbeats to Temporal alone.
			s.finish(fmt.Errorf("it gave no sign of life for %s", maxSilence))
		}
	}
}

// isDrawn asks Temporal whether a machine has taken the job from the queue.
func (s *seat) isDrawn() bool {
	ctx, cancel := context.WithTimeout(s.life, 5*time.Second)
	defer cancel()
	// No answer is a no.
	described, _ := s.co.temporal.WorkflowService().DescribeWorkflowExecution(ctx, &workflowservice.DescribeWorkflowExecutionRequest{
		Namespace: s.co.invitation.Temporal.Namespace, Execution: &common.WorkflowExecution{WorkflowId: s.id},
	})
	pending := described.GetPendingActivities()
	return len(pending) > 0 && pending[0].GetState() == enums.PENDING_ACTIVITY_STATE_STARTED
}

// follow starts a job's workflow and waits for its end. It outwaits a Temporal that is down.
func (co *coordinator) follow(s *seat) error {
	t := ticket{Job: s.id, Coordinator: co.Name, Queue: co.invitation.queue(runQueue)}
	if s.job.Role == "" {
		t.Queue = co.invitation.queue(checkQueue)
	}
	// Its last step is decided here, so it is followed a moment past the attempt's end.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(s.life, func() { time.AfterFunc(5*time.Second, cancel) })()
	var run client.WorkflowRun
	for ; ctx.Err() == nil && (run != nil || s.life.Err() == nil); time.Sleep(time.Second) {
		var err error
		if run == nil {
			// With the same id, a start whose answer was lost is found again.
			run, err = co.temporal.ExecuteWorkflow(s.life, client.StartWorkflowOptions{ID: s.id, TaskQueue: co.invitation.queue(co.Name)}, jobWorkflow, t)
		}
		if err == nil {
			err = run.Get(ctx, nil)
		}
		_, ended := errors.AsType[*temporal.WorkflowExecutionError](err)
		_, forgotten := errors.AsType[*serviceerror.NotFound](err)
		switch {
		case err == nil:
			return errors.New("the machine gave it up")
		case temporal.IsTimeoutError(err):
			return fmt.Errorf("it sent no heartbeat for %s", heartbeatTimeout)
		case temporal.IsCanceledError(err):
			return errors.New("its workflow was cancelled")
		case forgotten:
			return errors.New("its workflow is unknown to Temporal")
		case ended:
			if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok && failure.Type() == leftFailure {
				return errLeft
			} else if ok {
				return errors.New(failure.Message())
			}
			return errors.New("its workflow was ended")
		}
	}
	return context.Canceled
}

// cancel ends a job's workflow, which takes a job that no machine has drawn off the queue.
func (co *coordinator) cancel(id string) {
	co.leaving.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_ = co.temporal.CancelWorkflow(ctx, id, "") // If this fails, a machine that draws it hears that it is over.
	})
}
