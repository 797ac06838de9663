package agent

import (
	"fmt"
	"time"

	"github.com/runagent/runagent/internal/gateway"
)

// patience is how long a run may wait for its provider. One that would wait longer is stopped,
// so that its role can be parked.
const patience = time.Minute

// troubled notes the provider's trouble, and when it ends, in place of any earlier one. With none,
// it notes that the provider has answered since. A time that no record could hold is left out.
func (t *tally) troubled(trouble gateway.Trouble, until *time.Time) {
	if t.gaveUp { // What a CLI says as it is stopped changes nothing.
		return
	}
	t.RateLimited, t.Unavailable, t.Exhausted = trouble == gateway.RateLimited, trouble == gateway.Unavailable, trouble == gateway.Exhausted
	if t.RetryAt = nil; trouble == "" || until == nil {
		return
	}
	if _, err := until.MarshalJSON(); err == nil {
		t.RetryAt = until
	}
}

// recovered notes that the provider has answered since its last trouble.
func (t *tally) recovered() { t.troubled("", nil) }

// giveUp stops a run that is waiting in vain, for the trouble that was noted last.
func (t *tally) giveUp(problem string) {
	if t.gaveUp {
		return
	}
	t.gaveUp = true
	t.fail(t.troubleText(problem) + "; the run was stopped rather than left to wait")
	t.stop()
}

func (t *tally) troubleText(problem string) string {
	text := "the provider is unavailable"
	if t.RateLimited {
		text = "the provider's rate limit is reached"
	} else if t.Exhausted {
		text = "the account's credit, quota or spend cap is used up"
	}
	if t.RetryAt != nil {
		text += " until " + t.RetryAt.Format(time.RFC3339)
	}
	return fmt.Sprintf("%s (%s)", text, t.short(problem, maxReason))
}
