package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

func (a *app) showCommand() *cobra.Command {
	var t target
	return t.argument(&cobra.Command{
		Use: "show ID", Short: "Print a contract as a file that amend takes", Example: "  runagent contract show fix-rounding > fix-rounding.yaml",
		RunE: a.run(func(ctx context.Context, _ []string) error {
			reply, err := a.call(ctx, t.request(call.Show))
			if err != nil {
				return err
			}
			text, err := contractFile(reply)
			a.out.write(text)
			return err
		}),
	})
}

// contractFile writes a contract as YAML that is inert, and reads back as the same contract.
func contractFile(shown *call.Reply) (string, error) {
	data, err := json.Marshal(shown.Terms) // That has the keys and their order.
	if err != nil {
		return "", err
	}
	var escaped bytes.Buffer // YAML takes some controls only as escapes.
	if _, err := (inertJSON{&escaped}).Write(data); err != nil {
		return "", err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(escaped.Bytes(), &document); err != nil {
		return "", err
	}
	restyle(&document)
	if budget := shown.Contract.BudgetUSD; budget != shown.Terms.BudgetUSD {
		document.HeadComment = fmt.Sprintf("`runagent contract budget` has set its budget to %g, which holds until budget_usd changes here.", budget)
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err = errors.Join(encoder.Encode(&document), encoder.Close())
	return inert(text.String()), err
}

// restyle turns JSON's look into YAML's. A text keeps its double quotes where only an escape can spell it.
func restyle(node *yaml.Node) {
	needsEscape := func(r rune) bool { return r != '\n' && (control(r) || !unicode.IsGraphic(r)) }
	if !strings.ContainsFunc(node.Value, needsEscape) && strings.TrimLeft(node.Value, " \n") == node.Value {
		node.Style = 0
	}
	for _, inner := range node.Content {
		restyle(inner)
	}
}

func (a *app) editCommand() *cobra.Command {
	var t target
	return t.argument(&cobra.Command{
		Use: "edit ID", Short: "Open a contract in your editor, and amend it with what you save", Example: "  runagent contract edit fix-rounding",
		RunE: a.run(func(ctx context.Context, _ []string) error { return a.editContract(ctx, t.contract) }),
	})
}

// editContract keeps the edited file whenever it has not become the contract.
func (a *app) editContract(ctx context.Context, id string) error {
	c, _, err := a.openAsPerson(ctx)
	if err != nil {
		return err
	}
	before, err := a.call(ctx, call.Request{Op: call.Show, Contract: id})
	if err != nil {
		return err
	}
	id = before.Contract.ID
	s, err := c.State(id)
	if err != nil {
		return err
	}
	if err := schema.Refuse(slices.Concat(state.RequireOpen(s), state.RequireIdle(s, campaign.Caller{}))...); err != nil {
		return err
	}
	editor := git.Repo{Dir: c.Home}.Editor(ctx)
	if editor == "" {
		return schema.Refuse(schema.Because(schema.InvalidInput, campaign.Command("runagent", "contract", "show", id),
			"no editor is set: set EDITOR, or save the contract as a file and amend with that"))
	}
	text, err := contractFile(before)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "runagent-contract-")
	if err != nil {
		return err
	}
	file := filepath.Join(dir, id+".yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		return err
	}
	cmd := exec.Command("/bin/sh", "-c", editor+` "$@"`, editor, file)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = a.stdin, os.Stderr, os.Stderr
	if a.out.terminal {
		cmd.Stdout = os.Stdout
	}
	failed := cmd.Run()
	_, edited, err := a.readContract(file)
	switch {
	case failed != nil:
		err = schema.Refuse(schema.Because(schema.InvalidInput, "", "the editor %q failed (%v), so %s stays as it is", editor, failed, id))
	case err != nil:
	case string(edited) == text:
		a.out.line("%s is unchanged", bold.of("%s", id))
	default:
		err = a.amendEdited(context.WithoutCancel(ctx), c, before.Contract, file, edited)
	}
	if err == nil {
		return os.RemoveAll(dir)
	}
	again := editor + " " + campaign.Command(file) + " && " + campaign.Command("runagent", "contract", "amend", file)
	reasons := schema.Reasons(err)
	for i := range reasons {
		if reasons[i].Code == schema.InvalidInput {
			reasons[i].Next = again
		}
	}
	a.warn("your edit is kept in " + file)
	return schema.Refuse(reasons...)
}

// amendEdited refuses an edit that would change another contract, or undo someone's amendment unseen.
func (a *app) amendEdited(ctx context.Context, c *campaign.Campaign, before *campaign.Status, file string, edited []byte) error {
	contract, err := c.ReadContract(ctx, file, bytes.NewReader(edited))
	if err != nil {
		return err
	}
	if contract.ID != before.ID {
		return schema.Refuse(schema.Because(schema.InvalidInput, "", "the id of a contract cannot change: set it back to %s", before.ID).About(file))
	}
	if now, err := c.State(before.ID); err != nil {
		return err
	} else if now.Digest != before.Digest {
		return schema.Refuse(schema.Because(schema.ConfigChanged, campaign.Command("runagent", "contract", "show", before.ID),
			"%s was amended while you edited it: bring that into your file, and amend with it", before.ID).About(file))
	}
	reply, err := a.call(ctx, call.Request{Op: call.Amend, File: file, Body: edited})
	if a.printNotes(reply.Notes); err == nil {
		a.printAmended(reply.Contract)
	}
	return err
}
