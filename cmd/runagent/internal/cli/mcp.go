package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/mcp"
	"github.com/runagent/runagent/internal/socket"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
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
				if role != "" && role != os.Getenv("RUNAGENT_ROLE") {
					return schema.Refuse(schema.Because(schema.NotAuthorized, "runagent mcp", "a run keeps its own role"))
				}
				// The kind only chooses the tools to list: the launcher decides each call.
				return mcp.Serve(ctx, version(), roles.Kind(os.Getenv("RUNAGENT_KIND")), call.Send)
			}
			c, by, err := a.openAsPerson(ctx)
			if err != nil {
				return err
			}
			if by.Kind = roles.Pilot; role != "" {
				chosen, err := c.Role(role)
				if by.Role, by.Kind = role, chosen.Kind; err != nil {
					return err
				}
			}
			return mcp.Serve(ctx, version(), by.Kind, func(ctx context.Context, req call.Request) (*call.Reply, error) {
				now, err := campaign.Open(c.Home) // The server outlives edits to the configuration.
				if err != nil {
					return nil, err
				}
				return call.Session{Campaign: now, By: by}.Do(ctx, req), nil
			})
		}),
	}
	cmd.Flags().StringVar(&role, "role", "", "act with the authority of the role with this `NAME`")
	return cmd
}
