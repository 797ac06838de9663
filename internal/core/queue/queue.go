// Package queue lets the promotions of one drive be prepared and checked at once, and land in order.
//
// Each promotion says which commits it expects to land, and those behind it build on them. That is
// only a guess, which saves time: whether a commit may land is decided by the gate, on the true tip.
package queue

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
)

var (
	// ErrOutdated is the cause with which a forecast's context ends once the forecast is wrong.
	ErrOutdated = errors.New("a contract ahead in the queue will not land as expected")
	// ErrAwaitsTurn marks a failure that was not recorded, because the work is to be tried again in its turn.
	ErrAwaitsTurn = errors.New("it cannot land before its turn")
)

// Branch is a target branch of one of the campaign's repositories.
type Branch struct{ Repo, Name string }

// Tips are the commits that branches are expected to reach. A branch that is left out stays as it is.
type Tips map[Branch]string

// Queue is safe for concurrent use. The zero value is empty.
type Queue struct {
	mu     sync.Mutex
	places []*Place
	// changed is closed at the next change, if anybody waits for one.
	changed chan struct{}
}

// Place is one promotion in a queue. Its fields are guarded by the queue's lock.
type Place struct {
	queue *Queue
	// expected is what it will land, or nil while that is unknown.
	expected Tips
	// outdate ends the context of its forecast, if it has one.
	outdate context.CancelCauseFunc
}

// Join takes the last place.
func (q *Queue) Join() *Place {
	q.mu.Lock()
	defer q.mu.Unlock()
	place := &Place{queue: q}
	q.places = append(q.places, place)
	return place
}

type placeKey struct{}

// With returns a context in which a promotion has this place.
func With(ctx context.Context, place *Place) context.Context {
	return context.WithValue(ctx, placeKey{}, place)
}

// PlaceIn returns the place that [With] gave, or nil for a promotion that is in no queue.
func PlaceIn(ctx context.Context) *Place {
	place, _ := ctx.Value(placeKey{}).(*Place)
	return place
}

// Forecast waits until all those ahead know what they will land, and returns the tips that follow,
// with a context that ends with [ErrOutdated] when those change. tips is nil if none is ahead.
func (p *Place) Forecast(ctx context.Context) (valid context.Context, tips Tips, err error) {
	err = p.await(ctx, func(ahead []*Place) bool {
		if slices.ContainsFunc(ahead, func(other *Place) bool { return other.expected == nil }) {
			return false
		}
		if len(ahead) > 0 {
			tips = Tips{}
			valid, p.outdate = context.WithCancelCause(ctx)
		}
		for _, other := range ahead {
			maps.Copy(tips, other.expected)
		}
		return true
	})
	return valid, tips, err
}

// AwaitTurn waits until all those ahead have left. If ctx is a forecast's, they did as it said.
func (p *Place) AwaitTurn(ctx context.Context) error {
	return p.await(ctx, func(ahead []*Place) bool { return len(ahead) == 0 })
}

// await calls ready under the lock, with the places ahead, until it is true or ctx has ended.
func (p *Place) await(ctx context.Context, ready func(ahead []*Place) bool) error {
	q := p.queue
	for {
		q.mu.Lock()
		if err := context.Cause(ctx); err != nil || ready(q.places[:slices.Index(q.places, p)]) {
			q.mu.Unlock()
			return err
		}
		if q.changed == nil {
			q.changed = make(chan struct{})
		}
		changed := q.changed
		q.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// Expect says what this place will land; empty tips mean nothing. If it had said otherwise, those
// behind it start over. It does nothing on a nil place, or once ctx has ended.
func (p *Place) Expect(ctx context.Context, tips Tips) {
	if p == nil {
		return
	}
	p.queue.mu.Lock()
	defer p.queue.mu.Unlock()
	if ctx.Err() == nil {
		p.expect(tips)
	}
}

func (p *Place) expect(tips Tips) {
	q := p.queue
	if p.expected != nil && !maps.Equal(p.expected, tips) {
		for _, behind := range q.places[slices.Index(q.places, p)+1:] {
			behind.expected = nil
			if behind.outdate != nil {
				behind.outdate(ErrOutdated)
			}
		}
	}
	p.expected = tips
	if q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
}

// Leave gives the place up. landed says whether it did as it expected.
func (p *Place) Leave(landed bool) {
	q := p.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if landed {
		p.expect(p.expected)
	} else {
		p.expect(Tips{})
	}
	if p.outdate != nil {
		p.outdate(nil)
	}
	q.places = slices.DeleteFunc(q.places, func(other *Place) bool { return other == p })
}
