package mcp

import (
	"maps"
	"slices"

	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/roles"
)

// tool is named after the command that it stands for.
type tool struct {
	name, description string
	// needs is the authority without which the tool is not listed.
	needs roles.Action
	// actions are the subcommands, where there are any. The first is the default.
	actions  []call.Op
	takes    map[string]property
	required []string
}

// property is the little of JSON Schema that every model provider accepts.
type property struct {
	Type        string              `json:"type"`
	Description string              `json:"description,omitempty"`
	Enum        []string            `json:"enum,omitempty"`
	Items       *property           `json:"items,omitempty"`
	Properties  map[string]property `json:"properties,omitempty"`
	Required    []string            `json:"required,omitempty"`
	Open        bool                `json:"additionalProperties,omitempty"`
}

func text(description string) property { return property{Type: "string", Description: description} }

func (t tool) schema() property {
	all := map[string]property{"contract": text("The contract's id. In a run on a contract, leave it out.")}
	if call.Op(t.name) == call.Plan {
		clear(all)
	}
	maps.Copy(all, t.takes)
	if t.actions != nil {
		action := text("The default is " + string(t.actions[0]) + ".")
		for _, op := range t.actions {
			action.Enum = append(action.Enum, string(op))
		}
		all["action"] = action
	}
	return property{Type: "object", Properties: all, Required: t.required}
}

const contractHelp = `The whole contract, for submit, validate and amend. Example: {"id": "fix-rounding", "goal": "Round halves to even.", ` +
	`"write": {"REPO": ["src/**"]}, "depends_on": [], "inputs": [], ` +
	`"criteria": [{"id": "halves", "text": "2.5 rounds to 2.", "repo": "REPO", "run": "go test ./round"}, {"id": "clear", "text": "A reviewer judges this one."}]}. ` +
	`id, goal and write are required, and criteria unless the campaign has standing ones, which are added. write maps a repository's name to the globs that the work may change.`

// tools returns those that a kind may use, each with only the actions that it may take.
func tools(kind roles.Kind) []tool {
	allowed := func(ops ...call.Op) []call.Op {
		needs := map[call.Op]roles.Action{
			call.Submit: roles.Submit, call.Validate: roles.Read, call.Amend: roles.Amend, call.Accept: roles.Accept,
			call.Raise: roles.Raise, call.Resolve: roles.Resolve,
		}
		return slices.DeleteFunc(ops, func(op call.Op) bool { return !kind.May(needs[op]) })
	}
	surprise := tool{
		name: "surprise", needs: roles.Raise, actions: allowed(call.Raise, call.Resolve),
		description: "Report a finding that contradicts the contract. That blocks the contract until someone decides.",
		takes:       map[string]property{"summary": text("For raise: what you found, and what must be decided.")},
	}
	if kind.May(roles.Resolve) {
		surprise.description += " Or resolve one."
		surprise.takes["surprise"], surprise.takes["decision"] = text("For resolve: the surprise's id."), text("For resolve: what is decided.")
	}
	return slices.DeleteFunc([]tool{
		{
			name: "checkpoint", needs: roles.Checkpoint, required: []string{"summary"},
			description: "Leave a note for the next run, bound to the source as it is now. A run is complete only if it does this after its last edit.",
			takes: map[string]property{
				"summary": text("What was done."), "next": text("What the next run should do."),
				"artifacts": {Type: "array", Description: "Files to cite by hash.", Items: &property{Type: "string"}},
			},
		},
		surprise,
		{
			name: "verdict", needs: roles.Judge, required: []string{"verdict", "reason"},
			description: "Judge the source as it is now against the contract.",
			takes: map[string]property{
				"verdict": {Type: "string", Enum: []string{"approve", "reject", "escalate"}},
				"reason":  text("Why. After a rejection the worker reads this."),
				"findings": {
					Type: "array", Items: &property{Type: "string"},
					Description: `What you have to say about single lines, each as PATH:LINE:TEXT, such as "REPO/src/round.go:12:This rounds up." ` +
						"The worker gets each beside its code.",
				},
			},
		},
		{
			name: "contract", needs: roles.Submit, actions: allowed(call.Submit, call.Validate, call.Amend, call.Accept),
			description: "Propose a bounded piece of work for the lead to accept, or check one without recording it.",
			takes: map[string]property{
				"contract": {Type: "object", Description: contractHelp, Open: true},
				"id":       text("For accept: the contract's id."),
			},
		},
		{name: "check", needs: roles.Check, description: "Have runagent run the criteria's commands on the bound files, and record the evidence."},
		{name: "verify-evidence", needs: roles.Read, description: "Recompute the records, bindings, inputs, artifacts and logs. Runs nothing."},
		{
			name: "diff", needs: roles.Read, description: "Show how the candidate differs from its baseline, new files included.",
			takes: map[string]property{"pointers": {Type: "boolean", Description: "Show what a reviewer should look at first, in place of the patch."}},
		},
		{
			name: "status", needs: roles.Read,
			description: "Show a contract's state, worktrees, surprises and runs. Without one: what has landed, what runs, what needs a person, and the cost.",
			takes:       map[string]property{"since": text("Without a contract: leave out what was over before this time, such as 12h, yesterday or a date.")},
		},
	}, func(t tool) bool { return !kind.May(t.needs) })
}

// leadsTools returns those that only a person's own client gets.
func leadsTools(kind roles.Kind) []tool {
	return slices.DeleteFunc([]tool{
		{
			name: "plan", needs: roles.Submit,
			description: "Have the campaign's pilot propose contracts for a text, which can take minutes. Nothing starts until the user " +
				"runs `runagent contract accept --all` and `runagent drive`.",
			takes: map[string]property{
				"text":   text("What the user wants done."),
				"answer": text("In place of text: what to change in the last plan."),
			},
		},
		{
			name: "tell", needs: roles.Submit, required: []string{"contract", "text"},
			description: "Give a contract's worker a direction. A live run gets it within seconds, and nothing lands until a worker has heard it.",
			takes:       map[string]property{"contract": text("The contract's id."), "text": text("The direction.")},
		},
	}, func(t tool) bool { return !kind.May(t.needs) })
}
