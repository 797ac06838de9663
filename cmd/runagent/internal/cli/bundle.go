package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/core/statement"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/promotion"
	"github.com/runagent/runagent/schema"
)

type exportResult struct {
	call.Answer
	File    string         `json:"file"`
	State   campaign.Stage `json:"state"`
	Binding string         `json:"binding,omitempty"`
	Records int            `json:"records"`
	// Notes say what the bundle shows of merges that are not proved.
	Notes []string `json:"notes,omitempty"`
}

func (a *app) exportCommand() *cobra.Command {
	var t target
	var file, format string
	cmd := t.argument(&cobra.Command{
		Use: "export ID --output FILE", Short: "Write a contract's evidence as one signed bundle, which anyone can verify",
		Long: "Write a contract's records, prompts, configurations, manifests and check logs as one signed bundle,\n" +
			"of at most 256 MiB. Source files, inputs, artifacts and the logs of runs go by hash.\n" +
			"The contract need not be promoted: the bundle says how far it has come.\n\n" +
			"With --format sigstore, write instead the statement of a promoted contract, as `runagent attest` signs it,\n" +
			"in the form that `cosign verify-blob-attestation` reads.",
		Example: "  runagent export fix-rounding --output ../fix-rounding.json",
		RunE: a.run(func(ctx context.Context, _ []string) error {
			c, err := a.open()
			if err != nil {
				return err
			}
			id, err := t.required(c)
			if err != nil {
				return err
			}
			if format == "sigstore" {
				return a.exportForSigstore(ctx, c, id, file)
			} else if format != "bundle" {
				return schema.Refuse(schema.Because(schema.InvalidInput, "runagent export --help", "--format %q: write bundle or sigstore", format))
			}
			b, err := c.Export(ctx, id, file)
			if err != nil {
				return err
			}
			notes := state.MergeNotes(b.State)
			for _, finding := range state.MergeFindings(b.State, c.Config) {
				if !slices.Contains(notes, finding.Message) {
					notes = append(notes, finding.Message)
				}
			}
			a.result = &exportResult{File: file, State: b.State.Stage(), Binding: b.Subject().Binding, Records: b.State.Records, Notes: notes}
			a.out.line("signed %d records of %s, which is %s, into %s", b.State.Records, id, b.State.Stage(), file)
			a.printNotes(notes)
			a.out.next("runagent key | " + campaign.Command("runagent", "verify-evidence", "--bundle", file, "--key", "/dev/stdin"))
			return nil
		}),
	})
	cmd.Flags().StringVarP(&file, "output", "o", "", "the `FILE` to write; an earlier bundle there is replaced")
	cmd.Flags().StringVar(&format, "format", "bundle", "the `FORMAT` to write: bundle or sigstore")
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	return cmd
}

func (a *app) exportForSigstore(ctx context.Context, c *campaign.Campaign, id, file string) error {
	if err := call.Attester(c, "").Export(ctx, id, file); err != nil {
		return err
	}
	s, err := c.State(id)
	if err != nil {
		return err
	}
	a.result = &exportResult{File: file, State: s.Stage(), Binding: s.Promotion.Landed.Binding, Records: s.Records}
	a.out.line("signed the statement of %s into %s, with the predicate type %s", id, file, statement.PredicateType)
	return nil
}

// bundleFlags are those of verify-evidence that are about a bundle.
type bundleFlags struct {
	file, key string
	sources   []string
	cmd       *cobra.Command
}

func (b *bundleFlags) add(cmd *cobra.Command) *cobra.Command {
	b.cmd = cmd
	cmd.Flags().StringVar(&b.file, "bundle", "", "check this `FILE` from runagent export, and no campaign")
	cmd.Flags().StringVar(&b.key, "key", "", "the `FILE` with the signer's public key, from runagent key")
	cmd.Flags().StringArrayVar(&b.sources, "source", nil, "compare a checkout with the bundle, as `REPO=DIR`; may be repeated")
	return cmd
}

// given counts an empty value too, so that an unset variable cannot turn this into another check.
func (b *bundleFlags) given() bool {
	flags := b.cmd.Flags()
	return flags.Changed("bundle") || flags.Changed("key") || flags.Changed("source")
}

type bundleResult struct {
	call.Answer
	Claims []promotion.Claim        `json:"claims,omitempty"`
	Proof  *promotion.Proof         `json:"proof,omitempty"`
	Bundle *promotion.BundleSummary `json:"bundle,omitempty"`
}

func (a *app) verifyBundle(ctx context.Context, b bundleFlags, t target) error {
	usage := func(format string, args ...any) error {
		return schema.Refuse(schema.Because(schema.InvalidInput, "runagent verify-evidence --help", format, args...))
	}
	if b.file == "" || b.key == "" {
		return usage("a bundle is checked with both --bundle FILE and --key FILE")
	}
	if t != (target{}) {
		return usage("a bundle names its own contract and source: leave out the ID and --integrated")
	}
	dirs := map[string]string{}
	for _, source := range b.sources {
		repo, dir, _ := strings.Cut(source, "=")
		if repo == "" || dir == "" || dirs[repo] != "" {
			return usage("--source %q: give REPO=DIR, once for each repository", source)
		}
		dirs[repo] = disk.ExpandHome(dir)
	}
	result := &bundleResult{}
	a.result = result
	var err error
	result.Bundle, result.Claims, err = promotion.VerifyBundle(ctx, promotion.BundleRequest{
		File: disk.ExpandHome(b.file), Key: disk.ExpandHome(b.key), Sources: dirs,
		Progress: a.hashingProgress(), OnProof: func(proof promotion.Proof) { result.Proof = &proof },
	})
	a.printClaims(result.Claims)
	return err
}
