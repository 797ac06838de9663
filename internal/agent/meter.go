package agent

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/gateway"
)

// grace lets a CLI end by itself, or turn to another model, before it is stopped for its provider's trouble.
const grace = 2 * time.Second

// meter adds to a run's tally what the agent does not say: the answers that the gateway saw, if
// there is one, and the cost of the tokens. The output's lock guards it.
type meter struct {
	spec Spec // as the role has it
	out  *output
	busy func() bool // a model call is in flight
	// provider is the host behind the gateway, if there is just one.
	provider string

	seen  tally    // only its tokens
	model string   // that gave the longest answer, so not that of a side request
	most  int64    // the tokens of that answer
	usd   *float64 // of the answers that have a price

	last     gateway.Answer
	since    time.Time // when the answers in trouble began
	hopeless time.Time // when waiting for their end became so
	ended    bool
	reached  bool // a call has found something at the provider's address

	// final is the answer on which the agent's work stands or falls, and finalAt when it came.
	final   gateway.Answer
	finalAt time.Time
	// conversed says that a call has offered tools, which marks the others as asides.
	conversed bool
}

// priceOf returns the price of the first of the models that has one. Either name may lack the provider.
func priceOf(prices map[string]Price, models ...string) (Price, bool) {
	for _, model := range models {
		for name, more := model, model != ""; more; _, name, more = strings.Cut(name, "/") {
			if price, ok := prices[name]; ok {
				return price, true
			}
		}
		for _, name := range slices.Sorted(maps.Keys(prices)) {
			if strings.HasSuffix(name, "/"+model) {
				return prices[name], true
			}
		}
	}
	return Price{}, false
}

// cost prices tokens as the model that answered, or else as the role's. It is nil if neither has a price.
func (m *meter) cost(model string, input, cached, output int64) *float64 {
	names := []string{model, m.spec.Model}
	if strings.HasSuffix(m.spec.Model, "/"+model) { // The role's name for it says whose price it is.
		names = names[1:]
	}
	p, ok := priceOf(m.spec.Prices, names...)
	if !ok || input+output == 0 {
		return nil
	}
	cached = min(max(cached, 0), input)
	return new((float64(input-cached)*p.Input + float64(cached)**cmp.Or(p.CachedInput, &p.Input) + float64(output)*p.Output) / 1e6)
}

// estimate brings the cost up to date unless the agent states one, and reports whether it changed.
func (m *meter) estimate(t *tally) bool {
	if len(m.spec.Prices) == 0 || t.CostUSD != nil && !t.CostEstimated {
		return false
	}
	usd := m.usd
	if usd == nil && t.Tokens != nil {
		usd = m.cost(*cmp.Or(t.Model, new("")), t.Tokens.Input, t.cached, t.Tokens.Output)
	}
	if usd == nil || t.CostUSD != nil && *usd == *t.CostUSD {
		return false
	}
	t.CostUSD, t.CostEstimated = usd, true
	return true
}

func (m *meter) announce(t *tally) {
	if m.estimate(t) {
		t.say(KindEstimate, fmt.Sprintf("about $%.4f", *t.CostUSD))
	}
}

// event passes an event on, after the cost of the tokens that the agent has counted before it.
func (m *meter) event(e Event) {
	if t := m.out.tally; t != nil && !m.ended {
		m.announce(t)
		e.CostUSD = t.CostUSD
	}
	if m.spec.OnEvent != nil {
		m.spec.OnEvent(e)
	}
}

// locked calls f between the run's start and its end. A person at a terminal sees for themselves.
func (m *meter) locked(f func(*tally)) {
	m.out.mu.Lock()
	defer m.out.mu.Unlock()
	if m.out.tally != nil && !m.ended && m.spec.Terminal == nil {
		f(m.out.tally)
	}
}

func (m *meter) answered(a gateway.Answer) {
	m.locked(func(t *tally) {
		m.seen.addTokens(a.Input, a.Output)
		if size := a.Input + a.Output; a.Model != "" && size >= m.most {
			m.model, m.most = a.Model, size
		}
		if usd := m.cost(a.Model, a.Input, a.Cached, a.Output); usd != nil {
			m.usd = new(*cmp.Or(m.usd, new(0.0)) + *usd)
		}
		m.announce(t)
		if m.noteFinal(t, a); a.Status != 0 {
			m.reached = m.reached || !a.Unreachable
			m.weigh(t, a, time.Now())
		}
	})
}

func failed(a gateway.Answer) bool {
	return a.Problem != "" || a.Cut || a.Status >= http.StatusBadRequest
}

// noteFinal passes over an aside, such as for a title, unless it fails while the model has yet to
// see a tool's result: a summary that fails ends the turn too.
func (m *meter) noteFinal(t *tally, a gateway.Answer) {
	if over := t.turnOver; !over.IsZero() && (a.Began.After(over) || a.Cut && a.Left) {
		return // It is work in the background, which ends with the agent.
	}
	if !a.Aside {
		m.conversed, t.usedTool = true, false
	}
	if !a.Aside || !m.conversed || failed(a) && t.usedTool {
		m.final, m.finalAt = a, time.Now()
	}
}

// weigh stops the run once its provider's trouble outlasts our patience, or is said to.
func (m *meter) weigh(t *tally, a gateway.Answer, now time.Time) {
	if a.Trouble == "" || m.last.Trouble == "" {
		m.since, m.hopeless = now, time.Time{}
	}
	before := m.last
	if m.last = a; a.Trouble != "" {
		t.troubled(a.Trouble, a.RetryAt)
		t.say(KindTrouble, t.short(m.problem(), maxReason))
	} else if before.Trouble != "" {
		t.recovered()
		t.say(KindTrouble, "")
	}
	long := now.Sub(m.since) > patience || a.RetryAt != nil && a.RetryAt.Sub(m.since) > patience
	switch {
	case a.Trouble == "" || a.Trouble != gateway.Exhausted && !long:
	case m.hopeless.IsZero():
		m.hopeless = now
		errors := len(t.Errors)
		time.AfterFunc(grace, func() {
			m.locked(func(t *tally) {
				// With a call in flight, its answer decides. A CLI that has reported the error is ending.
				if m.hopeless.Equal(now) && !m.busy() && len(t.Errors) == errors {
					m.giveUp(t)
				}
			})
		})
	case now.Sub(m.hopeless) >= grace:
		m.giveUp(t)
	}
}

func (m *meter) problem() string {
	switch {
	case m.last.Unreachable:
		steps := strings.Split(m.last.Problem, ": ") // Those before the last repeat the address.
		return fmt.Sprintf("nothing answers at %s: %s", cmp.Or(m.provider, "its address"), steps[len(steps)-1])
	case m.last.Cut:
		return "the answer was cut short"
	}
	return fmt.Sprintf("status %d: %s", m.last.Status, m.last.Problem)
}

func (m *meter) giveUp(t *tally) {
	t.troubled(m.last.Trouble, m.last.RetryAt)
	t.giveUp(m.problem())
}

// end completes the result, once the agent and the gateway have ended.
func (m *meter) end() {
	m.locked(func(t *tally) {
		m.ended = true
		m.estimate(t)
		if seen := m.seen.Tokens; seen != nil && (t.Tokens == nil || seen.Input > t.Tokens.Input) {
			t.Tokens = seen
		}
		if t.Model == nil || m.spec.Runner == "acp" { // Most such agents name the model that they asked for.
			t.model(m.model)
		}
		// Some of those agents end their turn as if all were well, whatever became of their last call.
		silent := m.spec.Runner == "acp" && !t.stopped
		if silent && t.Succeeded && !m.finalAt.IsZero() {
			if m.last = m.final; m.spec.HandedIn != nil && m.spec.HandedIn().After(m.finalAt) {
				m.last = gateway.Answer{}
			}
			t.recovered()
		}
		m.blame(t)
		switch {
		case silent && m.last.Status == http.StatusUnauthorized && !t.Unauthorized:
			t.rejected(m.last.Problem)
		case t.Unreachable && !t.gaveUp: // The CLI's own words say only that the gateway gave a 502.
			t.fail(t.troubleText(m.problem()))
			t.Errors = slices.Concat(t.Errors[len(t.Errors)-1:], t.Errors[:len(t.Errors)-1])
		case !silent || len(t.Errors) > 0:
		case m.last.Trouble != "":
			t.fail(t.troubleText(m.problem()))
		case failed(m.last):
			t.fail("the agent ended its turn on a model call that failed (" + t.short(m.problem(), maxReason) + ")")
		}
	})
}

// blame notes what the last answer says of the provider.
func (m *meter) blame(t *tally) {
	if trouble := m.last.Trouble; trouble != "" {
		if t.Exhausted { // A CLI may know that from headers of its maker's own.
			trouble = gateway.Exhausted
		}
		t.troubled(trouble, cmp.Or(m.last.RetryAt, t.RetryAt))
	} else if t.hearsay && m.last.Status != 0 { // The run fails, but the gateway knows whether the provider is to blame.
		t.recovered()
		t.Unauthorized = t.Unauthorized && m.last.Status == http.StatusUnauthorized
	}
	t.Unreachable = t.Unavailable && m.last.Unreachable && !m.reached
}
