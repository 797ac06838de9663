package agent

import "time"

// The kinds of Event.
const (
	KindSession = "session"
	KindText    = "text"
	KindTool    = "tool"
	KindDenied  = "denied"
	KindError   = "error"
	KindCost    = "cost"
	// KindEstimate is KindCost for a total that comes from Spec.Prices.
	KindEstimate = "estimate"
	// KindTrouble says how a call to the provider has failed, which the agent may try again. With no text, one was served since.
	KindTrouble = "trouble"
	KindLog     = "log"
	KindStep    = "step" // one answer of the model; it has no text
)

// Event is something that the agent did. Text is redacted and cut to a few kilobytes, but it is
// the agent's own and may hold control characters.
type Event struct {
	Kind    string
	Text    string
	CostUSD *float64 // the total so far
}

// Tokens counts what the model read, cache included, and wrote, reasoning included.
type Tokens struct {
	Input  int64 `json:"input"`
	Output int64 `json:"output"`
}

// Result is what the stream and the exit code say of a run. What they do not state is nil.
type Result struct {
	Exit        int
	Succeeded   bool     // the runner's proof of success, with some model output for a CLI
	Errors      []string // the first error events; a CLI's empty stdout counts as one
	SessionID   string
	Model       *string
	CostUSD     *float64
	Tokens      *Tokens
	RetryAt     *time.Time
	RateLimited bool
	// Unavailable says that the provider was overloaded or had a fault of its own. RetryAt may go with it.
	Unavailable bool
	// Unreachable goes with Unavailable if no call of the run found anything at the provider's address.
	Unreachable bool
	// Exhausted says that the account's credit, quota or spend cap is used up.
	Exhausted bool
	// CostEstimated says that CostUSD comes from Spec.Prices.
	CostEstimated bool
	// Unauthorized says that the provider answered 401. Errors names the variable or login.
	Unauthorized bool
	OverBudget   bool     // the CLI stopped itself at Spec.BudgetUSD
	Denied       []string // the first tool calls that a rule or the kernel denied
}

// Usage is what runs have used. What is not known is nil.
type Usage struct {
	CostUSD *float64
	Tokens  *Tokens
}

// Price is what a million tokens cost, in US dollars. CachedInput is nil where it is no cheaper than Input.
type Price struct {
	Input       float64  `json:"input"`
	CachedInput *float64 `json:"cached_input,omitempty"`
	Output      float64  `json:"output"`
}
