package old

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

// Again is the command that launches the same role on the same contract.
func (r RunStart) Again() string {
	if pull, _, ok := strings.Cut(r.Review, "#"); ok {
		number, _, _ := strings.Cut(r.Review[len(pull):], ".")
		return remedy.Command("runagent", "review", "pr", pull+number)
	} else if r.Review != "" {
		return "runagent review local"
	}
	words := []string{"launch", "--role", r.Role}
	if contract := ContractOf(r.ID); contract != "" {
		words = append(words, "--contract", contract)
	}
	return Subject{Integrated: r.Integrated}.Command(words...)
}

// Serial makes the id of a contract's nth run ("r"), surprise ("s") or check log ("c").
func Serial(contract, letter string, n int) string {
	if contract == "" {
		return letter + strconv.Itoa(n)
	}
	return contract + "." + letter + strconv.Itoa(n)
}

// ContractOf returns the contract that a run, surprise or log id belongs to, or "".
func ContractOf(id string) string { return id[:max(strings.LastIndex(id, "."), 0)] }
