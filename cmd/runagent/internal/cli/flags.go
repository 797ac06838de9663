package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// requiredText adds the flag that carries a command's text.
func requiredText(cmd *cobra.Command, text *string, name, usage string) *cobra.Command {
	cmd.Flags().StringVar(text, name, "", usage)
	cobra.CheckErr(cmd.MarkFlagRequired(name))
	return cmd
}

// jobsFlag adds --jobs, and refuses a number that is out of range as bad usage.
func jobsFlag(cmd *cobra.Command, jobs *int, preset int, usage string) *cobra.Command {
	const most = 1024
	cmd.Flags().IntVar(jobs, "jobs", preset, usage)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *jobs < 1 || *jobs > most {
			return fmt.Errorf("--jobs takes a number from 1 to %d", most)
		}
		return nil
	}
	return cmd
}

// target is the contract that a command is about: its argument, or --contract.
type target struct {
	contract   string
	integrated bool
}

func (t *target) flag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&t.contract, "contract", "", "the contract's `ID`; in a run or a candidate, its own by default")
	return cmd
}

// argument lets the contract be the command's one optional argument too.
func (t *target) argument(cmd *cobra.Command) *cobra.Command {
	cmd.Args = cobra.MatchAll(cobra.MaximumNArgs(1), func(_ *cobra.Command, args []string) error {
		if len(args) == 1 && t.contract != "" && t.contract != args[0] {
			return errors.New("the argument and --contract name different contracts")
		}
		t.contract = cmp.Or(append(args, t.contract)...)
		return nil
	})
	return t.flag(cmd)
}

func (t *target) integratedFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&t.integrated, "integrated", false, "work on the canonical checkouts, merged by hand, instead of the candidate")
	return cmd
}

func (t *target) request(op call.Op) call.Request {
	return call.Request{Op: op, Contract: t.contract, Integrated: t.integrated}
}

// required returns the named contract, or the one whose candidate holds the working folder.
func (t *target) required(c *campaign.Campaign) (string, error) {
	if id := cmp.Or(t.contract, c.Here); id != "" {
		return id, nil
	}
	return "", schema.Refuse(schema.Because(schema.InvalidInput, "runagent status", "name the contract: give its ID"))
}

// runOrContract reads an argument that names a run or a check or, if there is none of that name, a contract.
type runOrContract struct{ forced bool }

func (n *runOrContract) flag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&n.forced, "contract", false, "take the name for a contract's, even if a run has it too")
	return cmd
}

// contract returns the contract that the name stands for, or nil if it is to be taken for a run's.
func (n *runOrContract) contract(c *campaign.Campaign, name string) (*campaign.State, error) {
	if name == "" {
		return nil, nil
	}
	if n.forced {
		return c.State(name)
	}
	if owner, err := c.State(campaign.ContractOf(name)); err == nil && (owner.Run(name) != nil || owner.Logs()[name] != "") {
		return nil, nil
	} else if !state.ValidID(name) || !site.Of(c).Exists(name) {
		return nil, nil // The search for a run will say that there is none.
	}
	return c.State(name)
}
