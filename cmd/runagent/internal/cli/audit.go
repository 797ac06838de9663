package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/internal/core/audit"
	"github.com/runagent/runagent/internal/core/statement"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

type auditResult struct {
	call.Answer
	*audit.Report
}

// auditFlags name files, as they were typed.
type auditFlags struct {
	keys, signers []string
	path          string
	strict        bool
}

func (a *app) auditCommand() *cobra.Command {
	var flags auditFlags
	cmd := &cobra.Command{
		Use: "audit [RANGE] --key FILE...", Short: "Tell, in any clone, which commits were checked and reviewed", Args: oneRange,
		Long: "Give each commit of RANGE, along first parents, one proof from the branch " + statement.Branch + ":\n\n" +
			"  tree    exactly this step was checked and approved\n" +
			"  change  this very change was, but on another base, or it was merged by lines\n" +
			"  person  it has no statement, but the git signature of someone in --signers\n" +
			"  none    anything else\n\n" +
			"RANGE is A..B, or a revision from which to go back to the first commit; the default is HEAD. Exit 0 means no none.\n" +
			"It needs no campaign and no network, and writes nothing. It trusts only --key and --signers.",
		Example: "  runagent audit v1.0..main --key lead.pem --key ~/keys/colleague.pub\n  runagent audit --path src/round.go --key lead.pem",
		RunE: a.run(func(ctx context.Context, args []string) error {
			req, notes, err := flags.request(ctx)
			if err != nil {
				return err
			}
			if len(args) > 0 {
				if req.Range = args[0]; req.Range == "" { // An unset variable must not choose the range.
					return schema.Refuse(schema.Because(schema.InvalidInput, auditHelp, "the range is empty: write A..B, or leave it out"))
				}
			}
			report, err := audit.Run(ctx, req)
			if report != nil {
				report.Notes = append(notes, report.Notes...)
				a.result = &auditResult{Report: report}
				a.printAudit(report)
			}
			return err
		}),
	}
	cmd.Flags().StringArrayVar(&flags.keys, "key", nil, "trust statements by the public keys in `FILE`, from runagent key or SSH; may be repeated")
	cmd.Flags().StringArrayVar(&flags.signers, "signers", nil, "trust git signatures by the people in this allowed-signers `FILE`; may be repeated")
	cmd.Flags().BoolVar(&flags.strict, "strict", false, "take the proof change for no")
	cmd.Flags().StringVar(&flags.path, "path", "", "tell what stands behind each range of lines of this `FILE`, and audit only those commits")
	return cmd
}

const auditHelp = "runagent audit --help"

func oneRange(_ *cobra.Command, args []string) error {
	if len(args) > 1 {
		return fmt.Errorf("there is one range, so %q is one word too many. If it is a second key, give it a --key of its own", args[len(args)-1])
	}
	return nil
}

// request finds the repository and reads the files. It refuses with all that is wrong.
func (f auditFlags) request(ctx context.Context) (req audit.Request, notes []string, err error) {
	var found schema.Findings
	invalid := func(format string, args ...any) schema.Reason {
		return schema.Because(schema.InvalidInput, auditHelp, format, args...)
	}
	if len(f.keys)+len(f.signers) == 0 {
		found.Add(invalid("say whom to trust: --key FILE, with the output of `runagent key` from each person who lands work"))
	}
	req.Strict = f.strict
	if req.Repo, _, err = git.Find(ctx, "."); errors.Is(err, git.ErrNoRepo) {
		if req.Repo.Dir = disk.Physical("."); !req.Repo.IsBare(ctx) {
			found.Add(invalid("this folder is in no git repository: run the audit in a clone"))
		}
	} else if err != nil {
		return req, nil, err
	}
	read := func(file string, use func(text string) error) {
		text, err := statement.ReadText(disk.ExpandHome(file))
		if err == nil {
			err = use(text)
		}
		if err != nil {
			found.Add(invalid("%s: %s", file, strings.TrimPrefix(schema.Reasons(err)[0].Message, file+":")).About(file))
		} else if inside, ok := fromTop(req.Repo, file); ok && req.Repo.Tracks(ctx, inside) {
			notes = append(notes, file+" is a file of this repository, so whoever can commit here decides whom you trust")
		}
	}
	for _, file := range f.keys {
		read(file, func(text string) error {
			keys, err := statement.ParseKeys(text)
			req.Keys = append(req.Keys, keys...)
			return err
		})
	}
	for _, file := range f.signers {
		read(file, func(text string) error { return req.Signers.Add(text, time.Now()) })
	}
	if f.path != "" {
		var inside bool
		if req.Path, inside = fromTop(req.Repo, f.path); !inside {
			found.Add(invalid("--path %q is not in this repository", f.path).About(f.path))
		}
	}
	return req, notes, found.Err()
}

// fromTop spells a path from the top of a repository, and reports whether it lies inside.
func fromTop(repo git.Repo, file string) (string, bool) {
	file = filepath.Clean(disk.ExpandHome(file))
	path, err := filepath.Rel(repo.Dir, filepath.Join(disk.Physical(filepath.Dir(file)), filepath.Base(file)))
	return path, err == nil && filepath.IsLocal(path)
}

var proofStyles = map[audit.Proof]style{audit.Tree: green, audit.Change: yellow, audit.Person: plain, audit.None: red}

func (a *app) printAudit(report *audit.Report) {
	counts := map[audit.Proof]int{}
	for _, c := range report.Commits {
		if counts[c.Proof]++; report.Lines == nil {
			a.out.line("%s %s %s", short(c.Commit), proofStyles[c.Proof].of("%-6s", c.Proof), c.Subject)
			a.printLandings("                    ", c.Landings, c.Person)
		}
		if c.Proof == audit.Change && report.Lines == nil {
			a.out.line("                    %s", dim.of("%s", c.Reason))
		}
	}
	a.printLines(report.Lines)
	a.out.line("commits: %d (%d tree, %d change, %d person, %d none)",
		len(report.Commits), counts[audit.Tree], counts[audit.Change], counts[audit.Person], counts[audit.None])
	a.printNotes(report.Notes)
}

// printLines gives one row to neighbours that are older than the range, which in an old file are nearly all.
func (a *app) printLines(all []audit.Lines) {
	first := 1
	for i, lines := range all {
		if lines.Proof == "" && i+1 < len(all) && all[i+1].Proof == "" {
			continue
		}
		numbers := fmt.Sprintf("%-11s", fmt.Sprintf("%d-%d", first, lines.Last))
		first = lines.Last + 1
		if lines.Proof == "" {
			a.out.line("%s older than the range", numbers)
			continue
		}
		a.out.line("%s %s %s", numbers, short(lines.Commit), proofStyles[lines.Proof].of("%s", lines.Proof))
		a.printLandings("            ", lines.Landings, lines.Person)
	}
}

func (a *app) printLandings(indent string, landings []audit.Landing, person string) {
	names := func(actors []statement.Actor) string {
		var texts []string
		for _, actor := range actors {
			texts = append(texts, actor.String())
		}
		return cmp.Or(strings.Join(texts, ", "), "nobody on record")
	}
	for _, l := range landings {
		a.out.line("%s%s", indent, dim.of("%s, by %s; approved by %s", l.Contract, names(l.Workers), names(l.Reviewers)))
	}
	if person != "" {
		a.out.line("%s%s", indent, dim.of("signed by %s", person))
	}
}
