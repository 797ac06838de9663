package launch

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync/atomic"
	"time"
)

// handIns knows when a run last handed in a checkpoint, a verdict or a contract.
type handIns struct{ at atomic.Pointer[time.Time] }

// last is the zero time if it has not.
func (h *handIns) last() time.Time { return *cmp.Or(h.at.Load(), &time.Time{}) }

// watch passes a run's calls on. A hand-in that is accepted dates from when it was asked for.
func (h *handIns) watch(call func(context.Context, []byte) []byte) func(context.Context, []byte) []byte {
	return func(ctx context.Context, request []byte) []byte {
		asked, reply := time.Now(), call(ctx, request)
		var sent struct{ Op string }
		var answer struct{ OK bool }
		if json.Unmarshal(request, &sent) == nil && slices.Contains([]string{"checkpoint", "verdict", "submit"}, sent.Op) &&
			json.Unmarshal(reply, &answer) == nil && answer.OK {
			h.at.Store(&asked)
		}
		return reply
	}
}
