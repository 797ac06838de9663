package queue

import (
	"context"
	"errors"
	"maps"
	"testing"
	"testing/synctest"
)

func TestForecasts(t *testing.T) {
	engine, docs := Branch{"engine", "main"}, Branch{"docs", "main"}
	for name, c := range map[string]struct {
		then     func(ctx context.Context, first, second *Place)
		outdated bool
	}{
		"those ahead land":        {func(_ context.Context, first, second *Place) { first.Leave(true); second.Leave(true) }, false},
		"one says the same again": {func(ctx context.Context, first, _ *Place) { first.Expect(ctx, Tips{engine: "a", docs: "d"}) }, false},
		"the first does not land": {func(_ context.Context, first, _ *Place) { first.Leave(false) }, true},
		"the first builds anew":   {func(ctx context.Context, first, _ *Place) { first.Expect(ctx, Tips{engine: "other"}) }, true},
		"the second drops out":    {func(ctx context.Context, _, second *Place) { second.Expect(ctx, Tips{}) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			var q Queue
			first, second, third := q.Join(), q.Join(), q.Join()
			if _, tips, err := first.Forecast(ctx); tips != nil || err != nil {
				t.Fatalf("the first got the forecast %v, %v", tips, err)
			}
			first.Expect(ctx, Tips{engine: "a", docs: "d"})
			second.Expect(ctx, Tips{engine: "b"})
			valid, tips, err := third.Forecast(ctx)
			if err != nil || !maps.Equal(tips, Tips{engine: "b", docs: "d"}) {
				t.Fatalf("the third got the forecast %v, %v", tips, err)
			}
			c.then(ctx, first, second)
			if got := errors.Is(context.Cause(valid), ErrOutdated); got != c.outdated {
				t.Errorf("outdated is %v", got)
			}
		})
	}
}

// What a place built on an outdated forecast must not become the forecast of those behind it.
func TestOutdatedPlaceIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, main := t.Context(), Branch{"engine", "main"}
		var q Queue
		first, second, third := q.Join(), q.Join(), q.Join()
		first.Expect(ctx, Tips{main: "a"})
		valid, _, _ := second.Forecast(ctx)
		first.Leave(false)
		second.Expect(valid, Tips{main: "on a"})
		if err := second.AwaitTurn(valid); !errors.Is(err, ErrOutdated) {
			t.Errorf("the turn came on an outdated forecast: %v", err)
		}
		var tips Tips
		go func() { _, tips, _ = third.Forecast(ctx) }()
		synctest.Wait()
		second.Expect(ctx, Tips{main: "alone"})
		if synctest.Wait(); tips[main] != "alone" {
			t.Errorf("the third builds on %v", tips)
		}
	})
}
