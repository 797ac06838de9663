package cluster

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/runagent/runagent/schema"
)

// visit is the activity. Its error has none of the job's text, since Temporal keeps it.
func (m *machine) visit(ctx context.Context, t ticket) error {
	work, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(m.life, stop)()
	beating, done := context.WithCancel(ctx)
	defer done()
	go m.beat(beating, stop)
	err := m.do(work, t)
	switch {
	case err == nil:
		m.results.WithLabelValues("handed_in").Inc()
		return nil
	case m.life.Err() != nil:
		return temporal.NewNonRetryableApplicationError(m.Name+" was shut down", leftFailure, nil)
	case errors.Is(err, errOver) || errors.Is(err, context.Canceled):
		m.results.WithLabelValues("not_wanted").Inc()
		return nil
	}
	m.results.WithLabelValues("failed").Inc()
	m.Log.Warn("the job failed", "job", t.Job, "error", err.Error())
	why := "see the log of the machine " + m.Name
	if errors.Is(err, errUnreachable) {
		why = m.Name + " cannot reach the coordinator at " + m.invitation.Endpoints[t.Coordinator] + ": check cluster.listen, cluster.host and any firewall"
	} else if schema.Reasons(err)[0].Code == schema.InvalidInput {
		pause(m.life, 10*time.Second) // A machine that lacks something always has room, and would draw every job.
	}
	return temporal.NewNonRetryableApplicationError(why, "failed", nil)
}

// beat sends an activity's heartbeats until ctx ends, and calls stop if Temporal has ended the job.
// It goes by the client, since the SDK's own heartbeat would end the job whenever Temporal is down.
func (m *machine) beat(ctx context.Context, stop func()) {
	info := activity.GetInfo(ctx)
	every := cmp.Or(info.HeartbeatTimeout, heartbeatTimeout) / heartbeatsPerTimeout
	for pause(ctx, every); ctx.Err() == nil; pause(ctx, every) {
		m.heartbeats.WithLabelValues().Inc()
		err := m.temporal.RecordActivityHeartbeat(ctx, info.TaskToken)
		if _, gone := errors.AsType[*serviceerror.NotFound](err); gone || temporal.IsCanceledError(err) {
			stop()
		}
	}
}

// whileAlive gives the coordinator a sign of life each second, until done is called. It calls stop
// when the answer says so, or that the job is over.
func (m *machine) whileAlive(up uplink, stop func()) (done func()) {
	ctx, done := context.WithCancel(context.Background())
	go func() {
		for pause(ctx, time.Second); ctx.Err() == nil; pause(ctx, time.Second) {
			var asked bool
			once, cancel := context.WithTimeout(ctx, maxSilence)
			err := up.once(once, "/alive", nil, nil, &asked)
			if cancel(); asked || errors.Is(err, errOver) || shutOut(err) {
				stop()
			}
		}
	}()
	return done
}

func kindOf(role string) string {
	if role == "" {
		return "check"
	}
	return "run"
}

// slots are a machine's places for one queue's jobs. While it is drained, it asks for no job.
type slots struct {
	worker.SlotSupplier
	drained *atomic.Bool
}

func (m *machine) tuner() (worker.WorkerTuner, error) {
	fixed, err := worker.NewFixedSizeTuner(worker.FixedSizeTunerOptions{NumActivitySlots: m.Jobs})
	if err != nil {
		return nil, err
	}
	return worker.NewCompositeTuner(worker.CompositeTunerOptions{
		ActivitySlotSupplier: slots{fixed.GetActivityTaskSlotSupplier(), &m.drained},
		WorkflowSlotSupplier: fixed.GetWorkflowTaskSlotSupplier(), LocalActivitySlotSupplier: fixed.GetLocalActivitySlotSupplier(),
		NexusSlotSupplier: fixed.GetNexusSlotSupplier(), SessionActivitySlotSupplier: fixed.GetSessionActivitySlotSupplier(),
	})
}

func (s slots) ReserveSlot(ctx context.Context, info worker.SlotReservationInfo) (*worker.SlotPermit, error) {
	permit, err := s.SlotSupplier.ReserveSlot(ctx, info)
	for err == nil && s.drained.Load() && ctx.Err() == nil { // ctx ends only with the worker.
		pause(ctx, 200*time.Millisecond)
	}
	return permit, err
}
