package review

import (
	"context"
	"time"
)

// Chore is further work that a server does at each sync, and soon after a delivery.
// Each has a goroutine of its own, so none holds up a retraction.
type Chore struct {
	Name string
	Do   func(context.Context) error
}

func (s *Server) repeat(ctx context.Context, chore Chore, wake <-chan struct{}, every time.Duration) {
	for ctx.Err() == nil {
		if err := chore.Do(ctx); err != nil && ctx.Err() == nil {
			s.e.warn(chore.Name+" failed", err)
		}
		select {
		case <-ctx.Done():
		case <-wake:
			time.Sleep(settle) // A burst costs one pass.
		case <-time.After(every):
		}
	}
}

// nudge never waits: one that is pending is enough.
func nudge(wakes ...chan struct{}) {
	for _, wake := range wakes {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
}
