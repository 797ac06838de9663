package state

import (
	"cmp"
	"time"

	"github.com/runagent/runagent/schema"
)

// queueing is how a contract stands in the queue of approved work that drive lands.
type queueing struct {
	// joined is when it last became ready, or went to the back.
	joined time.Time
	// requeued is why it went to the back, until the work or its baseline changes.
	requeued *schema.Reason
	// turn is when drive began its repair or its new review. It is zero again once a person acts.
	turn time.Time
}

func (r RequeuedRecord) apply(s *State, at time.Time) {
	s.queue = queueing{joined: at, requeued: &r.Reason}
}

// Requeued reports whether the contract could not land when it was last tried, and waits for its turn.
func Requeued(s *State) bool { return s.queue.requeued != nil }

// HasTurn reports whether drive is taking the contract through a repair or a new review, during
// which nothing may land before it. step is its next one.
func HasTurn(s *State, step *Step) bool {
	return !s.queue.turn.IsZero() && (step.Automatic || len(s.Live()) > 0)
}

// InQueue reports whether an open contract with this next step has a place in the queue.
func InQueue(s *State, step *Step) bool {
	return HasTurn(s, step) || step.Action == ToPromote && step.Automatic
}

// CompareInQueue orders the queue: what is half landed, then the one whose turn began last, since
// it stands on the newest tip, and then by the time of joining.
func CompareInQueue(a, b *State) int {
	whole := func(s *State) int {
		if s.Landing != nil {
			return 0
		}
		return 1
	}
	return cmp.Or(cmp.Compare(whole(a), whole(b)), b.queue.turn.Compare(a.queue.turn), a.queue.joined.Compare(b.queue.joined))
}
