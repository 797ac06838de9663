package pointers

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/edits"
	"github.com/runagent/runagent/internal/project"
)

// Kind is what a file is for. Its text is the title of its group.
type Kind string

// The kinds of file. Those of the kind other are not listed.
const (
	Scripts           Kind = "Scripts that a criterion's command starts"
	TestConfiguration Kind = "Test configuration"
	Tests             Kind = "Test files"
	CI                Kind = "CI files"
	Dependencies      Kind = "Dependencies"
	Build             Kind = "Build and lint configuration"
	NotRead           Kind = "Files whose lines were not read"
	other             Kind = ""
)

const (
	// mostFiles bounds one group, and mostLines the lines that are pointed at.
	mostFiles = 25
	mostLines = 50
	// mostSearched bounds the bytes of changed lines that the patterns are tried on.
	mostSearched = 1 << 20
)

// source is what is known of the work besides its changes. Files are REPO/PATH, but for those that paths gives.
type source struct {
	tests    func(repo string) []string
	paths    func(repo string) []evidence.Path
	read     func(file evidence.Path) []string
	criteria []config.Criterion
}

// change is a changed file with its differences.
type change struct {
	edits.File
	// name is its path in its repository.
	name     string
	kind     Kind
	language language
	hunks    []edits.Hunk
}

// point finds the lines and the groups of a result.
func (src source) point(files []edits.File) (r Result) {
	started := src.started()
	changes := make([]*change, len(files))
	for i, file := range files {
		_, name := file.Path.Split()
		c := &change{File: file, name: string(name), kind: src.kindOf(file.Path, started), language: languageOf(string(name), file.After)}
		if c.Unread == "" && c.isSearched() {
			c.hunks = edits.Compare(c.Before, c.After)
		}
		changes[i] = c
	}
	// The smallest changes go first, so that a large one cannot use up the budget for the others.
	sizes := map[*change]int{}
	for _, c := range changes {
		sizes[c] = c.size()
	}
	var lines []Line
	budget, literals := mostSearched, newTestLiterals(src)
	for _, c := range slices.SortedStableFunc(slices.Values(changes), func(a, b *change) int { return sizes[a] - sizes[b] }) {
		if budget -= sizes[c]; budget < 0 {
			c.Unread = edits.TooLarge
		} else if sizes[c] > 0 {
			lines = append(lines, c.lines(literals)...)
		}
	}
	r.Lines, r.LinesLeftOut = choose(lines)
	r.Groups = group(changes)
	return r
}

func (src source) kindOf(file evidence.Path, started map[evidence.Path]bool) Kind {
	repo, path := file.Split()
	name, isTest := string(path), evidence.Match(src.tests(repo), path)
	switch {
	case project.IsTestConfiguration(name):
		return TestConfiguration
	case project.IsCI(name):
		return CI
	case project.IsDependencies(name) && !isTest:
		return Dependencies
	case started[file] && (!isTest || !project.IsCode(name)):
		return Scripts
	case isTest:
		return Tests
	case project.IsBuildFile(name):
		return Build
	}
	return other
}

// isSearched is false of prose and data, and of lock files.
func (c *change) isSearched() bool {
	return (c.kind != other || c.language != notCode) && !project.IsLockFile(c.name)
}

// size counts the bytes that the patterns would be tried on.
func (c *change) size() (bytes int) {
	if c.Deleted && c.language != rust || c.kind == Tests && c.language == notCode {
		return 0
	}
	for _, hunk := range c.hunks {
		for _, line := range slices.Concat(c.Before[hunk.Old.Start:hunk.Old.End], c.After[hunk.New.Start:hunk.New.End]) {
			bytes += len(line) + 1
		}
	}
	return bytes
}

func group(changes []*change) (groups []Group) {
	byKind := map[Kind][]*change{}
	for _, c := range changes {
		switch {
		case c.Unread == edits.Submodule:
			byKind[Dependencies] = append(byKind[Dependencies], c)
		case c.kind == other && c.Unread != "":
			byKind[NotRead] = append(byKind[NotRead], c)
		default:
			byKind[c.kind] = append(byKind[c.kind], c)
		}
	}
	for _, kind := range []Kind{Scripts, TestConfiguration, Tests, CI, Dependencies, Build, NotRead} {
		all := byKind[kind]
		if len(all) == 0 {
			continue
		}
		slices.SortStableFunc(all, func(a, b *change) int { return cmp.Compare(a.order(), b.order()) })
		g := Group{Kind: kind, LeftOut: max(0, len(all)-mostFiles)}
		for _, c := range all[:len(all)-g.LeftOut] {
			g.Files = append(g.Files, File{c.Path, c.how()})
		}
		groups = append(groups, g)
	}
	return groups
}

// order puts code ahead of data, and what was lost ahead of what is new.
func (c *change) order() int {
	order := 1
	if c.Deleted {
		order = 0
	} else if c.Added {
		order = 2
	}
	if !project.IsCode(c.name) {
		order += 3
	}
	return order
}

func (c *change) how() string {
	how := "changed"
	if c.Deleted {
		return "deleted"
	} else if c.Added {
		how = "added"
	}
	var added, removed int
	for _, hunk := range c.hunks {
		added += hunk.New.Len()
		removed += hunk.Old.Len()
	}
	switch {
	case c.Unread != "":
		return fmt.Sprintf("%s, and not read, as %v", how, c.Unread)
	case c.Added || added+removed == 0:
		return how
	}
	return fmt.Sprintf("%s (+%d -%d)", how, added, removed)
}
