package launch

import (
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/lazy"
	"github.com/runagent/runagent/schema"
)

// ending holds the facts about a run whose processes are gone.
type ending struct {
	run    campaign.RunStart
	result campaign.Report
	// stopped says why runagent ended the run, if it did; drift how the role changed meanwhile.
	stopped, drift []schema.Reason
	// asked says that a person stopped it, and interrupted that the launcher or its machine is ending.
	asked, interrupted bool
	// redirected says that it was stopped for a new direction.
	redirected bool
}

// judge calls a run complete only when nothing speaks against it and everything is proved.
func (e ending) judge(after campaign.Aftermath) campaign.RunResult {
	r := e.result
	out := campaign.RunResult{
		ObservedModel: r.Model, CostUSD: r.CostUSD, Tokens: r.Tokens,
		RateLimited: r.RateLimited, RetryAt: r.RetryAt, Denied: r.Denied,
		Unavailable: r.Unavailable, Unreachable: r.Unreachable, Exhausted: r.Exhausted, CostEstimated: r.CostEstimated,
		Unauthorized: r.Unauthorized, Stopped: e.asked, Interrupted: e.interrupted, Redirected: e.redirected,
	}
	if r.Reminded {
		out.ReminderDigest = digest(reminder)
	}
	if r.SessionID != "" {
		out.SessionID = &r.SessionID
	}
	if r.Reminded && e.unsaved(after) != nil { // The work itself ended well, whatever became of the reminder.
		e.result = campaign.Report{Succeeded: true, SessionID: r.SessionID}
	}
	failures := slices.Concat(after.Reasons, e.drift, e.errors())
	out.Reasons = slices.Concat(e.stopped, failures, e.unproved(), e.unsaved(after))
	switch {
	case len(failures) > 0:
		out.Outcome = campaign.Failed
	case len(out.Reasons) > 0:
		out.Outcome = campaign.Incomplete
	default:
		out.Outcome = campaign.Complete
	}
	return out
}

func (e ending) logs() string { return campaign.Command("runagent", "logs", e.run.ID) }

// errors are the agent's own, whatever its exit code.
func (e ending) errors() (reasons []schema.Reason) {
	for _, message := range e.result.Errors {
		reasons = append(reasons, schema.Because(schema.AgentError, e.logs(), "%s", introduced(message)))
	}
	if reasons == nil && e.stopped == nil && e.run.Runner == "command" && !e.run.Interactive && e.result.Exit > 0 && e.result.Exit < 128 {
		reasons = append(reasons, schema.Because(schema.AgentError, e.logs(), "the agent exited with code %d", e.result.Exit))
	}
	return reasons
}

var (
	// ownSentence matches the errors that runagent words itself, which name whom they are about.
	ownSentence = lazy.Regexp(`^the (?:provider|account|agent)\b`)
	errorLabel  = lazy.Regexp(`^(?:API )?Error: `)
)

// introduced says whose error a message is, and says so once.
func introduced(message string) string {
	if ownSentence().MatchString(message) {
		return message
	}
	return "the agent reported an error: " + errorLabel().ReplaceAllString(message, "")
}

func (e ending) unproved() []schema.Reason {
	var why schema.Reason
	switch r := e.result; {
	case e.stopped != nil || e.errors() != nil || e.run.Interactive: // A person says when they are done.
		return nil
	case r.Exit != 0:
		why = schema.Because(schema.AgentUnfinished, e.logs(), "the agent exited with code %d", r.Exit)
	case !r.Succeeded:
		why = schema.Because(schema.AgentUnfinished, e.logs(), "the agent exited without its runner's success event")
	case r.SessionID == "":
		why = schema.Because(schema.AgentUnfinished, e.logs(), "the agent never named its session")
	default:
		return nil
	}
	return []schema.Reason{why}
}

// unsaved wants a checkpoint from this run, about the source as the run left it.
func (e ending) unsaved(after campaign.Aftermath) []schema.Reason {
	switch {
	case state.ModeOf(e.run) == state.Judging: // No later run takes up its work.
	case e.run.Interactive && after.Checkpoint == nil && after.Binding == e.run.From.Binding: // It was only a look.
	case after.Checkpoint == nil:
		return []schema.Reason{schema.Because(schema.NoCheckpoint, e.run.Again(), "run %s made no checkpoint", e.run.ID)}
	case after.Checkpoint.Source.Binding != after.Binding && e.run.From.Object != "":
		return []schema.Reason{campaign.About(schema.Because(schema.NoCheckpoint, e.run.Again(),
			"the source changed after the last checkpoint of run %s", e.run.ID), after.SinceCheckpoint)}
	}
	return nil
}
