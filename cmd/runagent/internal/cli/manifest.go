package cli

import (
	"bufio"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/pins"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

type manifestResult struct {
	call.Answer
	Digest string `json:"digest"`
	Files  int    `json:"files"`
	// Entries are given with --list.
	Entries []evidence.Change `json:"entries,omitempty"`
	// Pins and DigestWithPins, which is that of version 2, are given for a tree that has submodules.
	Pins           []evidence.Pin `json:"pins,omitempty"`
	DigestWithPins string         `json:"digest_with_pins,omitempty"`
}

func (a *app) manifestCommand() *cobra.Command {
	var list bool
	cmd := &cobra.Command{
		Use: "manifest [DIR]", Short: "Hash the actual bytes of a repository; needs no campaign", Args: cobra.MaximumNArgs(1),
		Long: "Hash the actual bytes of the repository that holds DIR: every file that is tracked, or untracked\n" +
			"and not ignored, submodules included. It needs no campaign, and applies no campaign's `exclude`.\n" +
			"The hash is of files alone; --json adds the submodules' pins, and a hash that covers them.",
		Example: "  runagent manifest\n  runagent manifest --list | b3sum --check",
		RunE: a.run(func(ctx context.Context, args []string) error {
			top, err := topOf(ctx, append(args, ".")[0])
			if err != nil {
				return err
			}
			m, err := evidence.Scan(ctx, top, evidence.ScanOptions{})
			if err != nil {
				return err
			}
			result := &manifestResult{Digest: m.Digest(), Files: len(m)}
			if a.json {
				if err := result.addPins(ctx, git.Repo{Dir: top}, m); err != nil {
					return err
				}
			}
			a.result = result
			switch {
			case list && a.json:
				result.Entries = evidence.Manifest{}.Changes(m)
			case list && a.out.terminal:
				var text strings.Builder
				err = m.WriteChecksums(&text)
				a.out.block(text.String())
			case list:
				w := bufio.NewWriter(a.out.w)
				err = errors.Join(m.WriteChecksums(w), w.Flush())
			default:
				a.out.line("%s  %d files", result.Digest, result.Files)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&list, "list", false, "print each regular file's hash, as b3sum --check reads them")
	return cmd
}

func (r *manifestResult) addPins(ctx context.Context, repo git.Repo, files evidence.Manifest) error {
	found, err := pins.Read(ctx, repo, nil)
	if err != nil || len(found) == 0 {
		return err
	}
	committed, _ := pins.Committed(ctx, repo, "HEAD") // Before the first commit there are none.
	r.Pins = pins.Bound(found.Pins(committed), files, nil)
	r.DigestWithPins = files.DigestWithPins(r.Pins)
	return nil
}

// topOf returns the top folder of the repository that holds dir.
func topOf(ctx context.Context, dir string) (string, error) {
	top, _, err := git.Find(ctx, dir)
	if errors.Is(err, git.ErrNoRepo) {
		err = schema.Refuse(schema.Because(schema.InvalidInput, campaign.Command("git", "init", dir), "%s is not in a git repository", dir).About(dir))
	}
	return top.Dir, err
}
