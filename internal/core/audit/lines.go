package audit

import (
	"context"
	"fmt"
	"slices"

	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// Lines are neighbours in a file that one commit brought in.
type Lines struct {
	First  int    `json:"first"`
	Last   int    `json:"last"`
	Commit string `json:"commit"`
	// Proof is "" for lines that are older than the range.
	Proof    Proof  `json:"proof"`
	Contract string `json:"contract"`
	// Landings are those of the commit that changed this file.
	Landings []Landing `json:"landings,omitempty"`
	Person   string    `json:"person,omitempty"`
}

// blame adds the lines of the file as the tip has it, and leaves in the report only the commits behind them.
func (a *auditor) blame(ctx context.Context, tip string, report *Report) error {
	if ids, err := a.Repo.FileIDs(ctx, tip, []string{a.Path}); err != nil {
		return err
	} else if ids[a.Path] == "" {
		return schema.Refuse(schema.Because(schema.InvalidInput, "git ls-tree -r --name-only "+tip[:12], "%.12s has no file %q", tip, a.Path).About(a.Path))
	}
	origins, err := a.Repo.Blame(ctx, tip, a.Path)
	if err != nil {
		return fmt.Errorf("find the commits behind the lines of %s: %w", a.Path, err)
	}
	audited, behind := map[string]*Commit{}, map[string]bool{}
	for _, c := range report.Commits {
		audited[c.Commit] = c
	}
	report.Lines = []Lines{}
	for _, origin := range origins {
		if n := len(report.Lines); n > 0 && report.Lines[n-1].Commit == origin.Commit {
			report.Lines[n-1].Last = origin.Last
			continue
		}
		behind[origin.Commit] = true
		lines := Lines{First: origin.First, Last: origin.Last, Commit: origin.Commit}
		if c := audited[origin.Commit]; c != nil {
			lines.Proof = c.Proof
			lines.Person = c.Person
			for _, p := range c.proofs {
				if slices.ContainsFunc(p.changes, func(change git.FileChange) bool { return change.Path == origin.Path }) {
					lines.Landings = append(lines.Landings, p.Landing)
					lines.Contract = p.Contract
				}
			}
		}
		report.Lines = append(report.Lines, lines)
	}
	report.Commits = slices.DeleteFunc(report.Commits, func(c *Commit) bool { return !behind[c.Commit] })
	return nil
}
