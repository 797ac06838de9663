// Package cluster does a coordinator's runs and checks on joined machines, through Temporal.
//
// Temporal gives the queue, the heartbeats and the cancellation, and sees only ids. All else goes
// over the coordinator's own endpoint. A job is one attempt: its workflow never retries, since the
// ledger counts and caps the attempts, each of which is a paid run.
//
// coordinator.go, endpoint.go and seat.go are the near side, and machine.go, visit.go and relay.go the far side.
package cluster

import (
	"context"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// The names are in saved histories, and so are for good.
const (
	jobWorkflow = "runagent.job"
	jobActivity = "runagent.visit"
)

// heartbeatTimeout is how long a machine may be silent before it counts as lost.
const heartbeatTimeout = 15 * time.Second

// ticket is all that Temporal is told of a job.
type ticket struct {
	Job string `json:"job"`
	// Coordinator names one of the invitation's endpoints, and Queue the machines' task queue.
	Coordinator string `json:"coordinator"`
	Queue       string `json:"queue"`
}

// job must stay deterministic. Give any change to the commands that it issues a new version here,
// and a saved history in testdata.
func job(ctx workflow.Context, t ticket) error {
	workflow.GetVersion(ctx, "job", 1, 1)
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue: t.Queue,
		// The coordinator keeps a run's own time limits, and cancels.
		StartToCloseTimeout: 365 * 24 * time.Hour,
		HeartbeatTimeout:    heartbeatTimeout,
		WaitForCancellation: true,
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	return workflow.ExecuteActivity(ctx, jobActivity, t).Get(ctx, nil)
}

func registerWorkflows(r interface {
	RegisterWorkflowWithOptions(any, workflow.RegisterOptions)
}) {
	r.RegisterWorkflowWithOptions(job, workflow.RegisterOptions{Name: jobWorkflow})
}

func registerActivities(r interface {
	RegisterActivityWithOptions(any, activity.RegisterOptions)
}, visit func(context.Context, ticket) error) {
	r.RegisterActivityWithOptions(visit, activity.RegisterOptions{Name: jobActivity})
}
