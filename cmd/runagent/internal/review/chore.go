package review

import (
	"context"
	"sync"
	"time"
)

// Chore is further work that a server does at each sync, and soon after a delivery.
// Each has a goroutine of its own, so none holds up a retraction.
type Chore struct {
	Name string
	Do   func(context.Context) error
	// Then, if set, is slow work that follows Do. The next Do does not wait for it.
	Then func(context.Context) error
}

func (s *Server) repeat(ctx context.Context, chore Chore, wake <-chan struct{}, every time.Duration) {
	do := func(work func(context.Context) error) {
		if work == nil || ctx.Err() != nil {
			return
		}
		if err := work(ctx); err != nil && ctx.Err() == nil {
			s.e.warn(chore.Name+" failed", err)
		}
	}
	done := make(chan struct{}, 1)
	var following sync.WaitGroup
	following.Go(func() {
		for range done {
			do(chore.Then)
		}
	})
	for ctx.Err() == nil {
		do(chore.Do)
		nudge(done)
		select {
		case <-ctx.Done():
		case <-wake:
			pause(ctx, settle) // A burst costs one pass.
		case <-time.After(every):
		}
	}
	close(done)
	following.Wait()
}

// pause ends early with ctx.
func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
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
