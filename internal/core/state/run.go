package state

import (
	"path/filepath"
	"strconv"
	"strings"

	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/socket"
)

// Caller is the run as the author of a call.
func (r RunStart) Caller() Caller { return Caller{Run: r.ID, Role: r.Role, Kind: r.Kind} }

// TempDir is the run's own temporary folder.
func (r RunStart) TempDir() string { return filepath.Join(socket.Root(), "run-"+r.Tag) }

// activity says what a live run is doing.
func (r RunStart) activity() string {
	if r.Interactive {
		return r.By.Person + " has it open, as " + r.Caller().String()
	}
	return r.Caller().String() + " is working"
}

// Trace is what it takes to show one run's changes, beside the source that it began from.
type Trace struct {
	Baselines map[string]Baseline
	// Left is the source at its end. Only a write-scope run records that.
	Left SourceRef
}

// TraceOf returns the trace of the run with this id.
func TraceOf(s *State, run string) Trace { return s.traces[run] }

// Mode is what a run is about.
type Mode int

// The modes.
const (
	// OnCandidate is work on a contract's candidate, or a review of it. That includes a review contract's.
	OnCandidate Mode = iota
	// Integrated is the review of a contract's work as it was merged by hand into the canonical checkouts.
	Integrated
	// NoContract is a look at the canonical checkouts.
	NoContract
	// Judging is a verdict on a throwaway copy of a proposed change, with no contract.
	Judging
)

// ModeOf returns the mode of a run that has its id.
func ModeOf(run RunStart) Mode {
	switch {
	case run.Review != "":
		return Judging
	case ContractOf(run.ID) == "":
		return NoContract
	case run.Integrated:
		return Integrated
	}
	return OnCandidate
}

// Again is the command that launches the same role on the same contract.
func (r RunStart) Again() string { return LaunchCommand(r, ContractOf(r.ID)) }

// LaunchCommand is [RunStart.Again] for a run that may have no id yet.
func LaunchCommand(run RunStart, contract string) string {
	if repo, rest, isPull := strings.Cut(run.Review, "#"); isPull {
		number, _, _ := strings.Cut(rest, ".")
		return remedy.Command("runagent", "review", "pr", repo+"#"+number)
	} else if run.Review != "" {
		return "runagent review local"
	}
	if run.Issue != nil {
		return FromIssueCommand(run.Issue.Name)
	}
	if run.Interactive {
		return remedy.Command("runagent", "open", contract, "--role", run.Role)
	}
	words := []string{"launch", "--role", run.Role}
	if contract != "" {
		words = append(words, "--contract", contract)
	}
	return Subject{Integrated: run.Integrated}.Command(words...)
}

// Serial makes the id of a contract's nth run ("r"), surprise ("s"), check log ("c") or baseline log ("b").
func Serial(contract, letter string, n int) string {
	if contract == "" {
		return letter + strconv.Itoa(n)
	}
	return contract + "." + letter + strconv.Itoa(n)
}

// ContractOf returns the contract that a run, surprise or log id belongs to, or "".
func ContractOf(id string) string { return id[:max(strings.LastIndex(id, "."), 0)] }
