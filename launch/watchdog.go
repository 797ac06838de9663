package launch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/agent"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// quietNotice is how often the lead is told that a run lives though it prints nothing.
const quietNotice = 30 * time.Second

// budgetPoll is how often a run looks at what the others have spent, beside whenever its own cost grows.
const budgetPoll = 500 * time.Millisecond

// watchdog ends a run that passes one of its limits, or that someone stops.
type watchdog struct {
	l *launcher
	// ctx ends when the run must, with a refusal as its cause.
	ctx    context.Context
	cancel context.CancelCauseFunc
	timers sync.WaitGroup

	began time.Time
	// last is the time of the latest output, counted from began; calls are those in flight.
	last  atomic.Int64
	calls atomic.Int32

	// mu keeps events in single file, and guards the counts.
	mu    sync.Mutex
	steps int
	// errors counts the error events from before any stop.
	errors int
	// overdrawn is set once the cost has passed the run's allowance, or all runs' the campaign's budget.
	overdrawn bool
	// cost is the last that was reported, and estimated says that it comes from the configuration's prices.
	cost      *float64
	estimated bool
	// trouble is the provider's, as last reported.
	trouble string

	// asked is set if a person stopped the run, and redirected if a direction did. They may be read after finish.
	asked, redirected bool
	// recordsSize is that of the contract's records when they were last looked at for directions.
	recordsSize int64
}

// watch starts a watchdog. With that of an earlier turn, the time and the steps count on from there.
func (l *launcher) watch(ctx context.Context, earlier *watchdog) *watchdog {
	w := &watchdog{l: l, began: time.Now()}
	if earlier != nil {
		w.began, w.steps, w.overdrawn = earlier.began, earlier.steps, earlier.overdrawn
		w.cost, w.estimated, w.trouble = earlier.cost, earlier.estimated, earlier.trouble
		w.heard()
	}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	w.timers.Go(w.keepTime)
	return w
}

func (w *watchdog) stop(code schema.Code, format string, args ...any) {
	w.cancel(schema.Refuse(schema.Because(code, w.l.again(), format+"; the work so far is kept", args...)))
}

func (w *watchdog) heard() { w.last.Store(int64(time.Since(w.began))) }

// calling marks a call to the launcher, such as a long check, as no silence of the agent's.
func (w *watchdog) calling() (done func()) {
	w.calls.Add(1)
	return func() {
		w.heard()
		w.calls.Add(-1)
	}
}

func (w *watchdog) keepTime() {
	role, noticed := w.l.role, time.Now()
	deadline, poll := time.After(time.Duration(role.Timeout)-time.Since(w.began)), time.Tick(100*time.Millisecond)
	budget := time.Tick(budgetPoll)
	if w.l.Terminal != nil {
		deadline, budget = nil, nil
	}
	for {
		select {
		case <-w.ctx.Done():
			return
		case <-deadline:
			w.stop(schema.Timeout, "the run reached the role's timeout of %s", role.Timeout)
		case <-budget:
			w.heedOthers()
		case <-poll:
		}
		silent := time.Since(w.began) - time.Duration(w.last.Load())
		switch {
		case w.l.c.StopAsked(w.l.start.ID):
			w.asked = true
			w.stop(schema.AgentUnfinished, "the run was stopped")
		case w.l.Terminal != nil: // A person takes their time.
		case w.ctx.Err() == nil && w.newDirection():
			w.redirected = true
			w.stop(schema.AgentUnfinished, "the run was stopped, so that the worker hears a new direction")
		case silent > time.Duration(role.MaxSilence) && w.calls.Load() == 0:
			w.stop(schema.Timeout, "the agent printed nothing for the role's max_silence of %s", role.MaxSilence)
		case silent > quietNotice && time.Since(noticed) > quietNotice:
			noticed = time.Now()
			w.event(campaign.Event{Kind: "quiet", Text: fmt.Sprintf("nothing printed for %s", silent.Round(time.Second))})
		}
	}
}

// newDirection reports whether the run is a worker's, whose prompt lacks something that it has been told.
func (w *watchdog) newDirection() bool {
	l := w.l
	size := l.c.Size(l.Contract)
	if l.start.Scope != roles.Write || size == w.recordsSize {
		return false
	}
	s, err := l.c.State(l.Contract)
	if err != nil { // Ending the run reports damage.
		return false
	}
	w.recordsSize = size
	return len(state.Directions(s)) > l.start.Directions
}

func (w *watchdog) event(e campaign.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case e.Kind == agent.KindError && w.ctx.Err() == nil:
		w.errors++
	case e.Kind == agent.KindAbandoned:
		w.stop(schema.AgentUnfinished, "%s", e.Text)
	case e.Kind == agent.KindStep:
		if w.steps++; w.steps > w.l.role.MaxSteps {
			w.stop(schema.AgentUnfinished, "the run passed the role's max_steps of %d", w.l.role.MaxSteps)
		}
	}
	w.reportTrouble(e)
	// A run whose very last word passes its allowance has been paid for, and keeps its outcome.
	// An estimate is not its word, though, and its next request may follow with no other event.
	overdrawn := w.overdrawn
	w.report(e)
	w.overdrawn = w.overdrawn || passed(e.CostUSD, w.l.start.AllowanceUSD)
	goesOn := overdrawn && (e.Kind == agent.KindStep || e.CostUSD != nil) || w.overdrawn && e.Kind == agent.KindEstimate
	if passed(e.CostUSD, w.l.role.BudgetUSD) || goesOn && passed(w.cost, w.l.start.AllowanceUSD) {
		w.overBudget()
	} else if goesOn {
		w.stopForAll()
	}
	w.l.emit(e)
}

// report lets other runs see this one's cost, and keeps it should the launcher die.
func (w *watchdog) report(e campaign.Event) {
	estimated := e.Kind == agent.KindEstimate || w.estimated && e.Kind != agent.KindCost
	if e.CostUSD == nil || w.cost != nil && *w.cost == *e.CostUSD && w.estimated == estimated {
		return
	}
	w.cost, w.estimated = new(*e.CostUSD), estimated
	if err := site.Of(w.l.c).ReportCost(w.l.start.ID, *w.cost, estimated); err != nil {
		w.l.emit(campaign.Event{Kind: agent.KindLog, Text: "other runs cannot see this one's cost: " + err.Error()})
	}
	w.overdrawn = w.overdrawn || w.overspent()
}

// reportTrouble lets `status` see that the provider is failing, until the model answers again.
func (w *watchdog) reportTrouble(e campaign.Event) {
	trouble := w.trouble
	switch e.Kind {
	case agent.KindTrouble:
		trouble = e.Text
	case agent.KindStep, agent.KindTool:
		trouble = ""
	}
	// If it cannot be written, the next event tries again.
	if trouble != w.trouble && site.Of(w.l.c).ReportTrouble(w.l.start.ID, trouble) == nil {
		w.trouble = trouble
	}
}

// overspent reports whether all runs together have passed the campaign's budget.
func (w *watchdog) overspent() bool {
	if w.l.start.AllowanceUSD == 0 {
		return false
	}
	at := site.Of(w.l.c)                    // It remembers the runs that it has read.
	passed, _ := at.Overspent(w.l.c.Config) // The run's own allowance still binds, and the next launch reports damage.
	if !passed {
		return false
	}
	if now, err := w.l.c.Reopen(); err == nil { // The budget may have been raised since the launch.
		passed, _ = at.Overspent(now.Config)
	}
	return passed
}

// heedOthers stops a run before its next request, when others have spent what was left.
func (w *watchdog) heedOthers() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.overdrawn && w.overspent() {
		w.stopForAll()
	}
}

func (w *watchdog) stopForAll() {
	w.stop(schema.BudgetSpent, "the runs together passed the campaign's budget_usd of $%g", w.l.c.Config.BudgetUSD)
}

func passed(cost *float64, limit float64) bool { return cost != nil && limit > 0 && *cost > limit }

func (w *watchdog) overBudget() {
	if limit := w.l.budget(); limit != w.l.role.BudgetUSD {
		w.stop(schema.BudgetSpent, "the run passed the $%g that was left of the contract's or the campaign's budget_usd", limit)
	} else {
		w.stop(schema.BudgetSpent, "the run passed its budget_usd of $%g", limit)
	}
}

// finish ends the watch, and says why the run was stopped, if it was.
func (w *watchdog) finish(result campaign.Report) []schema.Reason {
	if result.OverBudget {
		w.overBudget()
	}
	cause := context.Cause(w.ctx)
	w.cancel(nil)
	w.timers.Wait()
	if refusal, ok := errors.AsType[schema.Refusal](cause); ok || cause == nil {
		return refusal
	}
	return []schema.Reason{schema.Because(schema.AgentUnfinished, w.l.again(), "the run was interrupted; the work so far is kept")}
}
