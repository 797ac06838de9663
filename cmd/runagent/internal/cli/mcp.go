package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/cmd/runagent/internal/mcp"
	"github.com/runagent/runagent/internal/socket"
)

func (a *app) mcpCommand() *cobra.Command {
	var role string
	cmd := &cobra.Command{
		Use: "mcp", Short: "Serve runagent's tools to an MCP client on stdin and stdout", Args: cobra.NoArgs,
		Long: "Serve runagent's tools to an MCP client on stdin and stdout.\n\n" +
			"Inside a run it has that run's authority. Elsewhere it has a pilot's, unless given --role.",
		Example: "  runagent mcp\n  claude mcp add runagent -- runagent mcp",
		RunE: a.run(func(ctx context.Context, _ []string) error {
			if socket.Inside() {
				return mcp.ServeRun(ctx, version(), role)
			}
			c, by, err := a.openAsPerson(ctx)
			if err != nil {
				return err
			}
			return mcp.ServePerson(ctx, version(), c, by, role)
		}),
	}
	cmd.Flags().StringVar(&role, "role", "", "act with the authority of the role with this `NAME`")
	return cmd
}
