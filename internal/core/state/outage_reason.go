package state

import (
	"cmp"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/lazy"
	"github.com/runagent/runagent/schema"
)

// Reason says what the provider did and, if that has stopped the role, what a person is to mend.
func (o Outage) Reason() schema.Reason {
	run := o.Last
	logs := remedy.Command("runagent", "logs", run.ID)
	if !StopsRole(run) {
		return schema.Because(schema.AgentError, logs, aboutRole+"%s %s, and waits until %s",
			run.Role, o.whyParked(), o.Until.Local().Format(time.DateTime))
	}
	cause, said, cure := "its key or login is refused", firstError(run), "Mend that"
	switch rejected := keyRejected().FindStringSubmatch(said); {
	case run.Exhausted:
		cause, cure = "its account's credit, quota or spend cap is used up", "Top the account up or raise its limit"
		said = usedUp().ReplaceAllString(said, "$1")
	case run.Unreachable:
		cause, said = "nothing has ever answered at "+cmp.Or(SilentAddress(run), "its provider's address"), ""
		cure = "Correct the address or start that server"
	case rejected != nil:
		cause, said = rejected[1], rejected[2]
	}
	if said != "" {
		cause += " (" + said + ")"
	}
	return schema.Because(schema.AgentError, logs, aboutRole+"%s is stopped, as %s. No attempt is spent. %s", run.Role, cause, cure)
}

// whyParked doubts an address once a second try has found nothing there.
func (o Outage) whyParked() string {
	run := o.Last
	switch address := SilentAddress(run); {
	case !run.Unavailable:
		return "met a rate limit"
	case address == "" || run.Started.Before(o.First.Ended):
		return "found its provider unavailable"
	default:
		again := "runagent drive"
		if ContractOf(run.ID) == "" {
			again = run.Again()
		}
		return "still gets no answer at " + address + " (if that address is wrong, correct it and start `" + again + "` again)"
	}
}

// These read a run's errors as the packages launch and agent word them.
var (
	noAnswer    = lazy.Regexp(`\(nothing answers at (\S+): `)
	usedUp      = lazy.Regexp(`(?s)^the account's credit[^(]*\((.*)\)(?:; the run was stopped.*)?$`)
	keyRejected = lazy.Regexp(`(?s)^(the provider rejected .*?): (.*)`)
)

// SilentAddress returns the provider's address if a run ended because nothing answers there, or else "".
func SilentAddress(run *Run) string {
	for _, reason := range run.Reasons {
		if found := noAnswer().FindStringSubmatch(reason.Message); found != nil && run.Unavailable {
			return found[1]
		}
	}
	return ""
}

// firstError returns a run's first error without the words that introduce it, or "".
func firstError(run *Run) string {
	for _, reason := range run.Reasons {
		if reason.Code == schema.AgentError {
			return strings.TrimPrefix(reason.Message, "the agent reported an error: ")
		}
	}
	return ""
}
