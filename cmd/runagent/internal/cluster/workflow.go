// Package cluster does a coordinator's runs and checks on joined machines, through Temporal.
//
// Temporal gives the queue, and sees only ids. All else goes over the coordinator's own endpoint,
// signs of life included. A job is one attempt: its workflow never retries, since the
// ledger counts and caps the attempts, each of which is a paid run.
//
// coordinator.go, place.go, presence.go, endpoint.go and seat.go are the near side, and machine.go,
// activity.go, visit.go and relay.go the far side.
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

const (
	// maxSilence is how long a machine may say nothing to the coordinator before it counts as lost.
	maxSilence = 15 * time.Second
	// heartbeatTimeout is Temporal's own limit, which clears up after a machine that no coordinator
	// watches. Temporal Cloud bills each heartbeat, so a job sends only heartbeatsPerTimeout in that time.
	heartbeatTimeout     = 5 * time.Minute
	heartbeatsPerTimeout = 5
)

// leftFailure is the type of the activity's error when its machine was shut down before the job began.
const leftFailure = "left"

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
