package cli

import (
	"context"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/board"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/internal/core/confine"
	"github.com/runagent/runagent/schema"
)

type boardResult struct {
	call.Answer
	File string `json:"file"`
}

func (a *app) boardCommand() *cobra.Command {
	var address, file string
	var acts bool
	cmd := &cobra.Command{
		Use: "board", Short: "Show the campaign as a live web page, and with --actions decide there", Args: cobra.NoArgs,
		Long: "Show the campaign as a live web page: what needs a person, the dependency graph, runs and spend,\n" +
			"and each contract's gate, diff and logs. It serves until Ctrl-C; --json prints the URL at once.\n\n" +
			"It is read-only unless you give --actions. The URL then ends in a secret, and whoever has that acts as you.",
		Example: "  runagent board\n  runagent board --actions\n  runagent board --listen 127.0.0.1:0 --json\n  runagent board --output ../report.html",
	}
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		c, err := a.open()
		if err != nil {
			return err
		}
		if !cmd.Flags().Changed("output") {
			return a.serveBoard(ctx, c, address, acts)
		}
		if err := board.Write(ctx, c, file); err != nil {
			return err
		}
		a.result = &boardResult{File: file}
		a.out.line("wrote %s; it holds diffs and logs, so read it before you pass it on", file)
		return nil
	})
	cmd.Flags().BoolVar(&acts, "actions", false, "add buttons that act as you: start, accept, tell, approve, reject, promote and more")
	cmd.Flags().StringVar(&address, "listen", board.DefaultAddress, "serve on `ADDR`, as HOST:PORT; the port 0 picks a free one")
	cmd.Flags().StringVarP(&file, "output", "o", "", "write one static report to `FILE` instead; an earlier report there is replaced")
	cmd.MarkFlagsMutuallyExclusive("listen", "output")
	cmd.MarkFlagsMutuallyExclusive("actions", "output")
	return cmd
}

func (a *app) serveBoard(ctx context.Context, c *campaign.Campaign, address string, acts bool) (err error) {
	var actions *board.Actions
	if acts {
		if actions, err = a.boardActions(ctx, c); err != nil {
			return err
		}
	}
	listener, err := board.Listen(ctx, address)
	if err != nil {
		return err
	}
	if listener.Exposed {
		may := "read every diff and log"
		if acts {
			may += ", and act as you"
		}
		a.err.line("%s other machines can reach this board, and it is not encrypted. Whoever has or overhears the URL, which holds a secret,\n"+
			"can %s. A tunnel to the default address is safer: ssh -L 7433:%s HOST", yellow.of("warning:"), may, board.DefaultAddress)
	}
	return listener.Serve(ctx, c, actions, func() {
		if !acts {
			a.announce("The board is at %s (Ctrl-C ends it)", listener.URL)
			return
		}
		a.announce("The board is at %s\nWhoever has this URL acts as you. Paste it into your browser: a link that is clicked becomes an argument,\n"+
			"which runs can read. Ctrl-C ends the board, and stops the runs that it has started.", listener.ActingURL(actions))
	})
}

// boardActions refuses where the secret would be printed into a file or a service's journal, which a run could read.
func (a *app) boardActions(ctx context.Context, c *campaign.Campaign) (*board.Actions, error) {
	by, err := c.Person(ctx)
	if err != nil {
		return nil, err
	}
	out, err := os.Stdout.Stat()
	if err != nil {
		return nil, err
	} else if out.Mode().IsRegular() || out.Mode().Type() == fs.ModeSocket && os.Getenv("JOURNAL_STREAM") != "" {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent board --actions",
			"--actions prints a secret, and the output goes to a file or a journal, where a run could read it: start it in a terminal"))
	}
	sandboxes := []string{c.Config.Sandbox}
	for _, role := range c.Config.Roles {
		sandboxes = append(sandboxes, role.Sandbox)
	}
	if slices.Contains(sandboxes, confine.NoSandbox) {
		a.warn("a run with `sandbox: none` has all your rights, so it can take the board's secret from your browser")
	}
	c.Progress = nil
	return board.NewActions(c, by), nil
}
