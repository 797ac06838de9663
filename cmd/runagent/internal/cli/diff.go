package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/edits"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/promotion"
)

func (a *app) diffCommand() *cobra.Command {
	var t target
	var pointers, stat bool
	var run, colour string
	cmd := &cobra.Command{
		Use: "diff ID", Short: "Show how the candidate differs from its baseline, new files included",
		Long: "Show how the candidate differs from its baseline, new files included.\n\n" +
			"It shows renames, and takes the pager and the use of colour from git's configuration.",
		Example: "  runagent diff fix-rounding\n  runagent diff fix-rounding --stat\n  runagent diff --run fix-rounding.r3",
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case !slices.Contains([]string{"", "auto", "always", "never"}, colour):
				return errors.New("--color takes auto, always or never")
			case pointers && stat:
				return errors.New("--pointers and --stat each take the place of the patch: give one")
			case cmd.Flags().Changed("run") && run == "":
				return errors.New("--run takes the id of a run")
			}
			return nil
		},
		RunE: a.run(func(ctx context.Context, _ []string) error {
			req := t.request(call.Diff)
			req.Pointers, req.Run = pointers, run
			reply, err := a.call(ctx, req)
			if err != nil || a.json {
				return err
			}
			if pointers {
				a.printPointers(reply)
				return nil
			}
			a.page(ctx, colour, func(p *printer) {
				if stat {
					printStats(p, reply.Diff, len(reply.Diff.Stats))
					return
				}
				if printDiff(p, reply.Diff); p.terminal && len(reply.Diff.Files) > 0 && run == "" {
					p.line("%s", dim.of("Add --pointers for what a reviewer should look at first."))
				}
			})
			return nil
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&pointers, "pointers", false, "in place of the patch, show what to look at first, and what became of each finding")
	flags.BoolVar(&stat, "stat", false, "in place of the patch, count each file's changed lines")
	flags.StringVar(&run, "run", "", "show only what this `RUN` changed")
	flags.BoolVar(&a.noPager, "no-pager", false, "use no pager")
	flags.StringVar(&colour, "color", "", "use colour `WHEN`: auto, always or never")
	flags.Lookup("color").NoOptDefVal = "always"
	return t.integratedFlag(t.argument(cmd))
}

// page prints to stdout as `git diff` would: through the user's pager on a terminal, and in colour if they like that.
// colour is the value of --color. Inside a run, git's configuration takes no part.
func (a *app) page(ctx context.Context, colour string, show func(*printer)) {
	out, pager := *a.out, ""
	if a.opened != nil {
		home := git.Repo{Dir: a.opened.Home}
		if colour == "" {
			out.colour = home.ColoursDiff(ctx, a.out.colour)
		}
		if out.terminal && !a.noPager {
			pager = home.DiffPager(ctx)
		}
	}
	out.colour = colour == "always" || out.colour && colour != "never"
	if _, err := exec.LookPath("less"); pager == "" || pager == "less" && err != nil {
		show(&out)
		a.out.failed = out.failed
		return
	}
	var text bytes.Buffer
	out.w = &text
	show(&out)
	cmd := exec.Command("/bin/sh", "-c", pager) // Ctrl-C is the pager's to handle.
	cmd.Stdin, cmd.Stdout, cmd.Stderr = &text, os.Stdout, os.Stderr
	cmd.Env = append([]string{"LESS=FRX", "LV=-c"}, os.Environ()...) // The user's own values come later, and win.
	if err := cmd.Run(); err != nil && ctx.Err() == nil {
		a.warn(fmt.Sprintf("the pager %q failed (%v): --no-pager does without it", pager, err))
	}
}

func printDiff(p *printer, diff *promotion.Difference) {
	p.line("changed files: %d", len(diff.Files))
	for _, file := range diff.Files {
		p.line("  %s", file)
	}
	if !p.colour {
		p.block(diff.Patch)
		return
	}
	inHunk := false
	for line := range strings.Lines(inert(diff.Patch)) {
		inHunk = line[0] == '@' || inHunk && !strings.HasPrefix(line, "diff ")
		look := bold
		if inHunk {
			look = map[byte]style{'@': cyan, '+': green, '-': red}[line[0]]
		}
		p.write(p.paint(look, strings.TrimSuffix(line, "\n")) + "\n")
	}
}

// printStats counts the changed lines of at most that many files, and of all together.
func printStats(p *printer, diff *promotion.Difference, most int) {
	shown := diff.Stats[:min(len(diff.Stats), most)]
	names, width := make([]string, len(shown)), 0
	for i, stat := range shown {
		if names[i] = edits.Name(stat.File); stat.RenamedFrom != "" {
			names[i] = edits.Name(stat.RenamedFrom) + " => " + names[i]
		}
		width = min(max(width, utf8.RuneCountInString(names[i])), 60)
	}
	for i, stat := range shown {
		if name := plain.of("%-*s", width, names[i]); stat.Binary {
			p.line(" %s | binary", name)
		} else {
			p.line(" %s | %s %s", name, green.of("+%d", stat.Added), red.of("-%d", stat.Removed))
		}
	}
	if more := len(diff.Stats) - len(shown); more > 0 {
		p.line(" and %d more", more)
	}
	counts := map[evidence.Path]bool{}
	for _, stat := range diff.Stats {
		counts[stat.File], counts[stat.RenamedFrom] = true, true
	}
	uncounted := slices.DeleteFunc(slices.Clone(diff.Files), func(file evidence.Path) bool { return counts[file] })
	for _, file := range uncounted[:min(len(uncounted), shownPaths)] {
		p.line(" %s | changed, with no lines to show", plain.of("%-*s", width, edits.Name(file)))
	}
	added, removed := linesOf(diff.Stats)
	p.line(" %s changed, %s, %s", counted(len(diff.Stats)+len(uncounted), "file"), counted(added, "insertion")+"(+)", counted(removed, "deletion")+"(-)")
}

func linesOf(stats []promotion.FileStat) (added, removed int) {
	for _, stat := range stats {
		added, removed = added+stat.Added, removed+stat.Removed
	}
	return added, removed
}

func (a *app) printPointers(reply *call.Reply) {
	if len(reply.Pointers) == 0 {
		a.out.line("There is nothing to point at.")
	}
	for _, section := range reply.Pointers {
		a.out.line("%s", bold.of("%s:", section.Title))
		for _, line := range section.Lines {
			a.out.line("  %s", line)
		}
	}
}
