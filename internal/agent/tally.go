package agent

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/gateway"
)

const (
	maxText    = 4 << 10 // bytes of an event's text
	maxEntries = 20      // of Result.Errors and Result.Denied
)

// tally builds a Result and passes events on. Every text goes through it, and so is redacted and cut.
type tally struct {
	Result
	earlier    Usage  // see Spec.Earlier
	credential string // see invocation.credential
	secrets    redactor
	on         func(Event)

	stop    func() // ends the agent
	stopped bool   // it did not end by itself
	gaveUp  bool   // it was stopped for its provider's trouble
	hearsay bool   // its error is known only from its chat, which the model may have written
	fault   error
	// usedTool says that a tool has run since the gateway last saw an answer to the agent's own conversation.
	usedTool bool
	// turnOver is when an ACP agent ended its turn.
	turnOver time.Time
	// addresses puts the provider's address in place of the gateway's; may be nil.
	addresses *strings.Replacer

	// partialCost says that the cost which the agent states lacks that of its subagents, so that an estimate is better.
	partialCost bool
	// costStated says that the CLI's result has given the cost, so that its journal is no longer heeded.
	costStated bool

	cached int64 // those of Tokens.Input that came from the cache
}

func (t *tally) say(kind, text string) {
	if t.on != nil {
		t.on(Event{Kind: kind, Text: t.secrets.clean(text), CostUSD: t.CostUSD})
	}
}

// session notes the session's id. The first one stands.
func (t *tally) session(id string) {
	if t.SessionID != "" || strings.TrimSpace(id) == "" {
		return
	}
	t.SessionID = t.secrets.clean(id)
	t.say(KindSession, id)
}

func (t *tally) model(name string) {
	if name != "" {
		t.Model = new(t.secrets.clean(name))
	}
}

func (t *tally) fail(message string) {
	if t.addresses != nil {
		message = t.addresses.Replace(message)
	}
	t.note(&t.Errors, KindError, cmp.Or(message, "an error event with no message"))
}

// rejected is fail for a 401.
func (t *tally) rejected(message string) {
	t.Unauthorized = true
	t.fail("the provider rejected " + cmp.Or(t.credential, "the role's key or login") + ": " + cmp.Or(message, "401"))
}

func (t *tally) deny(call string) { t.note(&t.Denied, KindDenied, call) }

func (t *tally) note(list *[]string, kind, text string) {
	if len(*list) < maxEntries {
		*list = append(*list, t.secrets.clean(text))
	}
	t.say(kind, text)
}

// cost sets the total so far, as the agent states it. One that no record could hold is left out.
func (t *tally) cost(total float64) {
	if total >= 0 && !math.IsInf(total, 0) && !t.partialCost {
		t.CostUSD, t.CostEstimated = &total, false
		t.say(KindCost, fmt.Sprintf("$%.4f", total))
	}
}

// limit notes a rate limit, and when it ends.
func (t *tally) limit(until *time.Time) { t.troubled(gateway.RateLimited, until) }

func (t *tally) addTokens(input, output int64) {
	if input <= 0 && output <= 0 {
		return
	}
	if t.Tokens == nil {
		t.Tokens = new(Tokens)
	}
	t.Tokens.Input += min(max(input, 0), math.MaxInt64-t.Tokens.Input)
	t.Tokens.Output += min(max(output, 0), math.MaxInt64-t.Tokens.Output)
}

// abort stops the agent for a fault of ours.
func (t *tally) abort(err error) {
	if t.fault == nil {
		t.fault = err
	}
	t.stop()
}
