package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/cmd/runagent/internal/board"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
)

type boardResult struct {
	call.Answer
	File string `json:"file"`
}

func (a *app) boardCommand() *cobra.Command {
	var address, file string
	cmd := &cobra.Command{
		Use: "board", Short: "Show the campaign as a live, read-only web page", Args: cobra.NoArgs,
		Long: "Show the campaign as a live, read-only web page: what needs a person, the dependency graph, runs and\n" +
			"spend, and each contract's gate, diff and logs. It serves until Ctrl-C; --json prints the URL at once.",
		Example: "  runagent board\n  runagent board --listen 127.0.0.1:0 --json\n  runagent board --output ../report.html",
	}
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		c, err := a.open()
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("output") {
			if err := board.Write(ctx, c, file); err != nil {
				return err
			}
			a.result = &boardResult{File: file}
			a.out.line("wrote %s; it holds diffs and logs, so read it before you pass it on", file)
			return nil
		}
		listener, err := board.Listen(ctx, address)
		if err != nil {
			return err
		}
		if listener.Exposed {
			a.err.line("%s other machines can reach this board, and it is not encrypted. Whoever has the URL, which holds a secret,\n"+
				"can read every diff and log. A tunnel to the default address is safer: ssh -L 7433:%s HOST", yellow.of("warning:"), board.DefaultAddress)
		}
		a.announce("The board is at %s (Ctrl-C ends it)", listener.URL)
		return listener.Serve(ctx, c)
	})
	cmd.Flags().StringVar(&address, "listen", board.DefaultAddress, "serve on `ADDR`, as HOST:PORT; the port 0 picks a free one")
	cmd.Flags().StringVarP(&file, "output", "o", "", "write one static report to `FILE` instead; an earlier report there is replaced")
	cmd.MarkFlagsMutuallyExclusive("listen", "output")
	return cmd
}
