package cli

import (
	"context"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/cluster"
)

func (a *app) clusterCommand() *cobra.Command {
	return parent(&cobra.Command{
		Use: "cluster", Short: "Do runs and checks on more machines, through Temporal",
		Long: "Do runs and checks on more machines, through Temporal. In campaign/campaign.yaml:\n\n" +
			"  cluster: {address: temporal.example.com:7233, namespace: default, listen: 0.0.0.0:7435}\n\n" +
			"`drive` and `review serve` then hand their runs and checks to the machines that have joined.",
		Example: "  runagent cluster invite\n  runagent cluster join --jobs 8",
	}, a.inviteCommand(), a.joinCommand(), a.machinesCommand())
}

type inviteResult struct {
	call.Answer
	Invitation string `json:"invitation"`
}

func (a *app) inviteCommand() *cobra.Command {
	var renew bool
	cmd := &cobra.Command{
		Use: "invite", Short: "Print the command that makes a machine join this campaign", Args: cobra.NoArgs,
		Long: "Print the command that makes a machine join this campaign.\n\n" +
			"It holds a secret: whoever has it can read the source of jobs, and report their results.",
		Example: "  runagent cluster invite",
		RunE: a.run(func(ctx context.Context, _ []string) error {
			c, _, err := a.openAsPerson(ctx)
			if err != nil {
				return err
			}
			text, err := cluster.Invite(ctx, c, renew)
			if err == nil {
				a.result = &inviteResult{Invitation: text}
				a.out.line("%s", cluster.JoinCommand(text))
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&renew, "new", false, "make a new secret; earlier invitations stop working once drive and review serve are restarted")
	return cmd
}

func (a *app) joinCommand() *cobra.Command {
	o := cluster.JoinOptions{Log: slog.New(slog.NewJSONHandler(os.Stderr, nil))}
	var address string
	cmd := &cobra.Command{
		Use: "join", Short: "Make this machine a place to do a campaign's runs and checks", Args: cobra.NoArgs,
		Long: "Make this machine a place to do a campaign's runs and checks, until Ctrl-C. It logs JSON lines on stderr.\n\n" +
			"It needs " + cluster.InvitationVariable + ", from `runagent cluster invite` on the coordinator, and the roles' programs and keys.\n" +
			"It needs no campaign folder, and runs whatever that campaign's configuration says.",
		Example: "  runagent cluster join --jobs 8 --name builder-1",
		RunE: a.run(func(ctx context.Context, _ []string) error {
			if err := personOnly(); err != nil {
				return err
			}
			o.Version = version()
			if address != "" {
				listener, err := listen(address, "runagent cluster join --help")
				if err != nil {
					return err
				}
				defer func() { _ = listener.Close() }()
				o.Listener = listener
			}
			return cluster.Join(ctx, o)
		}),
	}
	cmd.Flags().StringVar(&o.Name, "name", "", "this machine's `NAME` in the records; by default the host's")
	cmd.Flags().StringVar(&o.Address, "address", "", "reach Temporal at `HOST:PORT`, and not at the invitation's address")
	cmd.Flags().StringVar(&o.CertFile, "cert-file", "", "a client certificate for Temporal, as a PEM `FILE`")
	cmd.Flags().StringVar(&o.KeyFile, "key-file", "", "its private key, as a PEM `FILE`")
	cmd.Flags().StringVar(&o.InvitationFile, "invitation-file", "", "read the invitation from `FILE`, and not from the variable")
	cmd.Flags().StringVar(&o.APIKeyFile, "api-key-file", "", "read Temporal's API key from `FILE`")
	cmd.Flags().StringVar(&address, "listen", "", listenHelp+"; it then waits for a Temporal that is down")
	cmd.MarkFlagsRequiredTogether("cert-file", "key-file")
	return jobsFlag(cmd, &o.Jobs, 4, "do at most `N` runs at a time, and as many checks")
}
