package cli

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/schema"
)

type schemaResult struct {
	call.Answer
	Names  []string        `json:"names,omitempty"`
	Schema json.RawMessage `json:"schema,omitempty"`
}

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema [NAME]", Short: "Print the JSON Schema of a file or a record, or list them", Args: cobra.MaximumNArgs(1),
		ValidArgs: schema.Names(), Example: "  runagent schema contract",
		RunE: a.run(func(_ context.Context, args []string) error {
			if len(args) == 0 {
				a.result = &schemaResult{Names: schema.Names()}
				a.out.block(strings.Join(schema.Names(), "\n") + "\n")
				return nil
			}
			text, err := schema.JSON(args[0])
			a.result = &schemaResult{Schema: text}
			a.out.block(string(text))
			return err
		}),
	}
}
