package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/internal/core/keys"
	"github.com/runagent/runagent/internal/core/statement"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

type keyResult struct {
	call.Answer
	Key string `json:"key,omitempty"`
}

func (a *app) keyCommand() *cobra.Command {
	var sshKey string
	cmd := &cobra.Command{
		Use: "key", Short: "Print the public key that verifies your statements and bundles, as PEM", Args: cobra.NoArgs,
		Long: "Print the public key that verifies your statements and bundles, as PEM. It needs no campaign.\n\n" +
			"The Ed25519 key is made on first use, as signing-key.pem in $XDG_CONFIG_HOME/runagent or\n" +
			"~/.config/runagent. That folder must be outside the campaign's repositories.",
		Example: "  runagent key > ../lead.pem",
	}
	cmd.RunE = a.run(func(ctx context.Context, _ []string) (err error) {
		if err := personOnly(); err != nil {
			return err
		}
		var key []byte
		if cmd.Flags().Changed("ssh-key") {
			key, err = publicOfSSH(sshKey)
		} else if key, err = campaign.PublicKey("."); err == nil {
			if file, _ := keys.SSHFile(ctx, "."); file != "" { // `doctor` reports a bad setting.
				a.err.line("%s this key verifies only your bundles, as %s names an SSH key for statements. For those, run `%s`",
					yellow.of("note:"), keys.SSHSetting, campaign.Command("runagent", "key", "--ssh-key", file))
			}
		}
		a.result = &keyResult{Key: string(key)}
		a.out.block(string(key))
		return err
	})
	cmd.Flags().StringVar(&sshKey, "ssh-key", "", "print instead the public half of the SSH key in `FILE`, if that signs your statements")
	return cmd
}

func publicOfSSH(file string) ([]byte, error) {
	signer, err := statement.SSHSigner(disk.ExpandHome(file))
	if err != nil {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent key --help", "%s: %s", file, schema.Reasons(err)[0].Message).About(file))
	}
	return signer.PEM()
}
