package site

import (
	"context"

	"github.com/runagent/runagent/internal/core/state"
)

// Expectation is a caller's own condition on a record that an operation is about to add. It may
// refuse, or return [ErrUnchanged].
type Expectation func(now *state.State, record state.Record) error

type expectationKey struct{ contract string }

// Expecting returns a context under which [Site.Update] puts each record for a contract to expect, under the lock.
func Expecting(ctx context.Context, contract string, expect Expectation) context.Context {
	return context.WithValue(ctx, expectationKey{contract}, expect)
}

// MeetsExpectation is what [Site.Update] asks. An operation with much to do before its record may ask about a draft of it.
func MeetsExpectation(ctx context.Context, now *state.State, record state.Record) error {
	if expect, ok := ctx.Value(expectationKey{now.ID}).(Expectation); ok {
		return expect(now, record)
	}
	return nil
}
