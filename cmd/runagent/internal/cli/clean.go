package cli

import (
	"context"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/schema"
)

type cleanResult struct {
	call.Answer
	DryRun    bool                `json:"dry_run"`
	Bytes     int64               `json:"bytes"`
	Contracts []campaign.Cleaning `json:"contracts"`
}

func (a *app) cleanCommand() *cobra.Command {
	var t target
	var dryRun bool
	var cmd *cobra.Command
	cmd = t.argument(&cobra.Command{
		Use: "clean [ID]", Short: "Free the worktrees and scratch checkouts of promoted and cancelled contracts",
		Long: "Free the worktrees, scratch checkouts and agent sessions of promoted and cancelled contracts.\n\n" +
			"Work that has not landed is first saved in refs/runagent/cleaned/ID. If it cannot be saved, nothing\n" +
			"of that contract is removed. Files that git ignores are not saved, unless they are artifacts.\n" +
			"Records and logs stay, and open contracts are never touched.",
		Example: "  runagent clean --dry-run\n  runagent clean\n  runagent clean fix-rounding",
		RunE: a.run(func(ctx context.Context, args []string) error {
			// An unset variable in a script must not turn one contract into all of them.
			if t.contract == "" && (len(args) > 0 || cmd.Flags().Changed("contract")) {
				return schema.Refuse(schema.Because(schema.InvalidInput, "runagent clean --help", "the ID is empty: name a contract, or leave it out to clean all"))
			}
			person, err := a.person(ctx)
			if err != nil {
				return err
			}
			result := &cleanResult{DryRun: dryRun}
			result.Contracts, err = person.Clean(ctx, t.contract, dryRun)
			for _, done := range result.Contracts {
				result.Bytes += done.Bytes
			}
			a.result, a.judging = result, len(result.Contracts) > 0
			a.printCleaned(result, err == nil)
			return err
		}),
	})
	cmd.Flags().Lookup("contract").Usage = "the contract's `ID`; every promoted and cancelled one by default"
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say what would be saved and freed, and change nothing")
	return cmd
}

func (a *app) printCleaned(result *cleanResult, ok bool) {
	freed, keeps := "freed", "kept"
	if result.DryRun {
		freed, keeps = "would free", "would keep"
	}
	for _, done := range result.Contracts {
		if len(done.Removed) == 0 {
			a.out.line("%s (%s): nothing removed", bold.of("%s", done.Contract), done.State)
		} else {
			a.out.line("%s (%s): %s %s", bold.of("%s", done.Contract), done.State, freed, humanize.IBytes(uint64(done.Bytes)))
		}
		for _, saved := range done.Saved {
			if saved.Commit == "" {
				a.out.line("  %s: would save work that did not land in %s", saved.Repo, saved.Ref)
				continue
			}
			a.out.line("  %s: work that did not land is saved in %s", saved.Repo, yellow.of("%s", saved.Ref))
			a.out.line("    %s %s", dim.of("restore:"), saved.Restore)
		}
		a.printNotes(done.Notes)
		for _, path := range done.Kept {
			a.out.line("  %s %s", keeps, path)
		}
	}
	if n := len(result.Contracts); n > 1 {
		a.out.line("%s %s in all", freed, bold.of("%s", humanize.IBytes(uint64(result.Bytes))))
	} else if n == 0 && ok {
		a.out.line("There is nothing to clean.")
	}
}
