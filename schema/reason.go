package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Code is the stable name of a cause. The set may grow; an unknown code means no.
type Code string

// The reason codes. docs/reasons.md gives each one's meaning and way out.
const (
	InvalidInput        Code = "invalid-input"
	NotAuthorized       Code = "not-authorized"
	NotAccepted         Code = "not-accepted"
	DependencyPending   Code = "dependency-pending"
	Blocked             Code = "blocked"
	RunActive           Code = "run-active"
	BaselineMoved       Code = "baseline-moved"
	SourceChanged       Code = "source-changed"
	ArtifactChanged     Code = "artifact-changed"
	ArtifactForbidden   Code = "artifact-forbidden"
	ConfigChanged       Code = "config-changed"
	ScopeViolation      Code = "scope-violation"
	AgentError          Code = "agent-error"
	AgentUnfinished     Code = "agent-unfinished"
	NoCheckpoint        Code = "no-checkpoint"
	Timeout             Code = "timeout"
	Abandoned           Code = "abandoned"
	HandoffStale        Code = "handoff-stale"
	EvidenceMissing     Code = "evidence-missing"
	CheckFailed         Code = "check-failed"
	TestsWeakened       Code = "tests-weakened"
	ProvesNothing       Code = "proves-nothing"
	NoChange            Code = "no-change"
	VerdictMissing      Code = "verdict-missing"
	VerdictRejected     Code = "verdict-rejected"
	NotIndependent      Code = "not-independent"
	BindingsDisagree    Code = "bindings-disagree"
	Conflict            Code = "conflict"
	LedgerCorrupt       Code = "ledger-corrupt"
	SignatureInvalid    Code = "signature-invalid"
	BudgetSpent         Code = "budget-spent"
	ManualStartRequired Code = "manual-start-required"
	ReviewRefused       Code = "review-refused"
	ReviewFailed        Code = "review-failed"
	ClusterFailed       Code = "cluster-failed"
	SigningFailed       Code = "signing-failed"
	// Fault is a failure of the machine, such as a full disk, and not a decision.
	Fault Code = "fault"
)

// Reason is one cause of a refusal, with the files concerned and a command that leads on.
type Reason struct {
	Code    Code     `json:"code"`
	Message string   `json:"message"`
	Paths   []string `json:"paths"`
	Next    string   `json:"next"`
	// Remedy is what Next does, where a program may want to act on it. Never compare Next itself.
	Remedy Remedy `json:"remedy,omitempty"`
}

// Remedy is the kind of a way out. docs/reasons.md lists them, and the set may grow.
type Remedy string

// Because returns a reason with a formatted message and no paths.
func Because(code Code, next, format string, args ...any) Reason {
	return Reason{Code: code, Message: fmt.Sprintf(format, args...), Paths: []string{}, Next: next}
}

// About returns r with the files that it concerns.
func (r Reason) About(paths ...string) Reason {
	r.Paths = append([]string{}, paths...)
	return r
}

// Refusal is the error for a decided "no". It holds every reason, not just the first.
// Any other error is a fault of the machine.
type Refusal []Reason

func (r Refusal) Error() string {
	lines := make([]string, len(r))
	for i, reason := range r {
		lines[i] = fmt.Sprintf("%s: %s", reason.Code, reason.Message)
	}
	return strings.Join(lines, "\n")
}

// Refuse returns the reasons as a [Refusal], or nil when there are none.
func Refuse(reasons ...Reason) error {
	if len(reasons) == 0 {
		return nil
	}
	return Refusal(reasons)
}

// Reasons returns a refusal's reasons, one [Fault] for any other error, and none for nil.
func Reasons(err error) []Reason {
	if err == nil {
		return []Reason{}
	}
	if refusal, ok := errors.AsType[Refusal](err); ok {
		return refusal
	}
	next := "runagent status"
	if fault, ok := errors.AsType[mendable](err); ok {
		next = cmp.Or(fault.Next(), next)
	}
	return []Reason{Because(Fault, next, "%v", err)}
}

// mendable is a fault that may know a command which leads out of it.
type mendable interface {
	error
	Next() string
}

// Findings gathers refusals, so that all are reported. A fault outranks them.
// The zero value is ready to use.
type Findings struct {
	reasons []Reason
	fault   error
}

// Add notes reasons, leaving out repeats.
func (f *Findings) Add(reasons ...Reason) {
	for _, r := range reasons {
		same := func(o Reason) bool {
			return o.Code == r.Code && o.Message == r.Message && slices.Equal(o.Paths, r.Paths)
		}
		if !slices.ContainsFunc(f.reasons, same) {
			f.reasons = append(f.reasons, r)
		}
	}
}

// Take notes a refusal's reasons or a fault. It ignores nil.
func (f *Findings) Take(err error) {
	if refusal, ok := errors.AsType[Refusal](err); ok {
		f.Add(refusal...)
	} else if f.fault == nil {
		f.fault = err
	}
}

// Err returns the first fault, else a [Refusal] with every reason, else nil.
func (f *Findings) Err() error {
	if f.fault != nil {
		return f.fault
	}
	return Refuse(f.reasons...)
}
