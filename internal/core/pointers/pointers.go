// Package pointers finds what a careful reviewer would look at first. It goes by patterns, so it
// refuses nothing, and honest work has pointers too.
package pointers

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/edits"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/project"
)

// Result is all that is pointed at in one source.
type Result struct {
	// Lines has the most telling first. LinesLeftOut counts the others, by file.
	Lines        []Line
	LinesLeftOut []Count
	Checks       []Check
	Groups       []Group
}

// Line points at a line of the work. For one that was removed, Number is where it would be now.
type Line struct {
	// File is REPO/PATH.
	File      evidence.Path
	Number    int
	Text, Why string

	rule *rule
}

func (l Line) String() string {
	return fmt.Sprintf("%s:%d: %s: %s", edits.Name(l.File), l.Number, l.Why, l.Text)
}

// Count is a number of lines in a file.
type Count struct {
	File  evidence.Path
	Lines int
}

// Check sets one criterion's result beside the baseline's.
type Check struct {
	Criterion   string
	Ran, Passed bool
	Remarks     []state.Remark
}

// Group is the changed files of one kind. LeftOut counts those that are not listed.
type Group struct {
	Kind    Kind
	Files   []File
	LeftOut int
}

// File is a changed file, and How says in a few words what happened to it.
type File struct {
	Path evidence.Path
	How  string
}

// Find reads the work, and points at its lines, its files and its checks.
func Find(ctx context.Context, work edits.Work) (Result, error) {
	files, err := work.Changed(ctx)
	if err != nil {
		return Result{}, err
	}
	s, cfg := work.State, work.Site.Config
	src := source{
		tests: func(repo string) []string {
			return project.TestGlobs(cfg.Tests, repo)
		},
		paths: func(repo string) []evidence.Path { return work.Snap.Manifests[repo].Paths() },
		read: func(file evidence.Path) []string {
			content, _ := work.Now(file) // A file that cannot be read leads to no further pointer.
			return edits.Lines(content)
		},
	}
	for _, criterion := range s.Contract.Commands() {
		criterion.Repo = cmp.Or(criterion.Repo, s.Contract.StartRepo(slices.Sorted(maps.Keys(work.Snap.Dirs))))
		src.criteria = append(src.criteria, criterion)
	}
	result := src.point(files)
	for _, check := range state.Evaluate(state.Facts{State: s, Config: *cfg, Disk: work.Snap}).Checks {
		result.Checks = append(result.Checks, Check{check.Criterion.ID, check.Result != nil, check.Passed, state.Remarks(s, check.Result)})
	}
	return result, nil
}

// Section is one part of a result, in words. Its title is runagent's, and its lines quote the work.
type Section struct {
	Title string   `json:"title"`
	Lines []string `json:"lines"`
}

// Sections words a result. It gives none if there is nothing to point at.
func (r Result) Sections() (sections []Section) {
	add := func(title string, lines []string) {
		if len(lines) > 0 {
			sections = append(sections, Section{title, lines})
		}
	}
	add("Lines", r.wordLines())
	add("Checks, before and after", r.wordChecks())
	for _, group := range r.Groups {
		var lines []string
		for _, file := range group.Files {
			lines = append(lines, fmt.Sprintf("%s: %s", edits.Name(file.Path), file.How))
		}
		if group.LeftOut > 0 {
			lines = append(lines, fmt.Sprintf("(%d more are not shown.)", group.LeftOut))
		}
		add(string(group.Kind), lines)
	}
	return sections
}

func (r Result) wordLines() (lines []string) {
	for _, line := range r.Lines {
		lines = append(lines, line.String())
	}
	const mostNamed = 10
	total := 0
	var where []string
	for i, count := range r.LinesLeftOut {
		total += count.Lines
		if i < mostNamed {
			where = append(where, fmt.Sprintf("%d in %s", count.Lines, edits.Name(count.File)))
		} else if i == mostNamed {
			where = append(where, "and others")
		}
	}
	if total > 0 {
		lines = append(lines, fmt.Sprintf("(%d more are not shown: %s.)", total, strings.Join(where, ", ")))
	}
	return lines
}

func (r Result) wordChecks() (lines []string) {
	for _, check := range r.Checks {
		if !check.Ran {
			lines = append(lines, check.Criterion+": it has not run on these files")
		} else if !check.Passed {
			lines = append(lines, check.Criterion+": it does not pass")
		}
		for _, remark := range check.Remarks {
			lines = append(lines, check.Criterion+": "+remark.Text)
		}
	}
	return lines
}
