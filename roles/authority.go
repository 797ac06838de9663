// Package roles says what each kind of role may do, and words that authority
// into the prompt of a run.
package roles

import "slices"

// Kind is the authority that a role has. An unknown kind may do nothing.
type Kind string

// The kinds of role.
const (
	Lead      Kind = "lead"
	Architect Kind = "architect"
	Resolver  Kind = "resolver"
	Worker    Kind = "worker"
	Reviewer  Kind = "reviewer"
	Pilot     Kind = "pilot"
)

// Action is something that a run asks runagent to do.
type Action string

// The actions.
const (
	Submit     Action = "submit"     // propose a contract
	Accept     Action = "accept"     // accept a proposed contract
	Amend      Action = "amend"      // change a contract
	Cancel     Action = "cancel"     // cancel a contract; for a person only, so no kind has it
	Resolve    Action = "resolve"    // decide a surprise
	Judge      Action = "judge"      // give a verdict
	Checkpoint Action = "checkpoint" // leave a checkpoint
	Check      Action = "check"      // run the criteria's commands
	Raise      Action = "raise"      // raise a surprise
	Read       Action = "read"       // status, diff, verify-evidence and validate
)

// Scope is what one run may do to the source.
type Scope string

// The scopes.
const (
	Write      Scope = "write"       // change what the contract allows
	ReadDecide Scope = "read-decide" // change nothing
)

type authority struct {
	source, architecture bool // what it writes
	startsBlocked        bool
	startsAlone          bool // with no contract
	actions              []Action
}

var everyKind = []Action{Checkpoint, Check, Raise, Read}

var table = map[Kind]authority{
	Lead:      {source: true, architecture: true, startsBlocked: true, startsAlone: true, actions: []Action{Submit, Accept, Amend, Resolve}},
	Architect: {source: true, architecture: true, startsBlocked: true, startsAlone: true, actions: []Action{Submit, Resolve, Judge}},
	Resolver:  {startsBlocked: true, actions: []Action{Resolve}},
	Worker:    {source: true},
	Reviewer:  {actions: []Action{Judge}},
	Pilot:     {startsAlone: true, actions: []Action{Submit}},
}

// Kinds returns every kind of role.
func Kinds() []Kind { return []Kind{Lead, Architect, Resolver, Worker, Reviewer, Pilot} }

// May reports whether a run of this kind may take the action.
func (k Kind) May(a Action) bool {
	row, known := table[k]
	return known && (slices.Contains(everyKind, a) || slices.Contains(row.actions, a))
}

// Scope returns this kind's scope on a contract, and whether it may start there.
// The scope is [ReadDecide] when it may not.
func (k Kind) Scope(blocked bool) (Scope, bool) {
	row, known := table[k]
	switch {
	case blocked:
		return ReadDecide, row.startsBlocked
	case row.source:
		return Write, true
	}
	return ReadDecide, known
}

// WritesArchitecture reports whether this kind may write the campaign's architecture paths.
func (k Kind) WritesArchitecture() bool { return table[k].architecture }

// NeedsContract reports whether this kind starts only on a contract.
func (k Kind) NeedsContract() bool { return !table[k].startsAlone }
