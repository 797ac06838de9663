package campaign

import (
	"time"
)

// Event is something that an agent did.
type Event struct {
	// Kind is start, session, text, tool, denied, error, trouble, cost, estimate, step, quiet or log. The set may grow.
	Kind string `json:"kind"`
	// Text is the agent's own, and may hold any character.
	Text string `json:"text,omitempty"`
	// CostUSD is the total so far, where it is known.
	CostUSD *float64 `json:"cost_usd,omitempty"`
}

// Report is what an agent's output and exit code say of its run, before anything is judged.
// What they do not state is nil.
type Report struct {
	Exit int `json:"exit"`
	// Succeeded says that the runner gave its proof of success.
	Succeeded bool `json:"succeeded"`
	// Errors are the first errors, and Denied the first tool calls that a rule or the kernel denied.
	Errors    []string `json:"errors,omitempty"`
	Denied    []string `json:"denied,omitempty"`
	SessionID string   `json:"session_id,omitempty"`
	Model     *string  `json:"model,omitempty"`
	CostUSD   *float64 `json:"cost_usd,omitempty"`
	Tokens    *Tokens  `json:"tokens,omitempty"`
	// RateLimited and Unauthorized are the provider's answers, and RetryAt the time that it named.
	RateLimited  bool       `json:"rate_limited,omitempty"`
	Unauthorized bool       `json:"unauthorized,omitempty"`
	RetryAt      *time.Time `json:"retry_at,omitempty"`
	// Unavailable says that the provider was overloaded or had a fault of its own, and Exhausted that
	// the account's credit, quota or spend cap is used up.
	Unavailable bool `json:"unavailable,omitempty"`
	Exhausted   bool `json:"exhausted,omitempty"`
	// Unreachable goes with Unavailable if nothing answered at the provider's address.
	Unreachable bool `json:"unreachable,omitempty"`
	// CostEstimated says that CostUSD was not stated, and comes from the configuration's `prices`.
	CostEstimated bool `json:"cost_estimated,omitempty"`
	// OverBudget says that the CLI stopped itself at the run's budget.
	OverBudget bool `json:"over_budget,omitempty"`
	// Reminded says that the agent was asked once more, for a checkpoint that it had forgotten.
	Reminded bool `json:"reminded,omitempty"`
	// GivenBack says that a cluster's machine ended the job through no fault of the work: it was shut
	// down or revoked, or lacks a check's program. That spends no attempt.
	GivenBack bool `json:"given_back,omitempty"`
}
