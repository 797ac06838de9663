package call

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
)

// notesOn points out what a lead should know of a contract that is valid.
func notesOn(c *campaign.Campaign, contract campaign.Contract) []string {
	return slices.Concat(newPlaces(c.Config, contract), looserTerms(c.Config, contract), protectedPlaces(c, contract))
}

// unseenChanges points out the person's uncommitted files, since an agent that they start by hand would see those.
func unseenChanges(ctx context.Context, c *campaign.Campaign) (notes []string) {
	for _, name := range c.Config.RepoNames() {
		// What git cannot answer is left out: the work itself will meet that fault, and name it.
		repo := git.Repo{Dir: c.Config.Repos[name].Dir()}
		committed, _ := repo.FilesAt(ctx, "HEAD")
		edited, _ := repo.Overlap(ctx, committed)
		added, _ := repo.Untracked(ctx)
		var files []evidence.Path
		for _, file := range slices.Concat(edited, added) {
			if !strings.HasPrefix(filepath.Join(repo.Dir, file), c.Dir()+"/") {
				files = append(files, evidence.Path(file).In(name))
			}
		}
		if slices.Sort(files); files != nil {
			notes = append(notes, "the work starts from the last commit, without what you have not committed: "+state.SomeOf(files))
		}
	}
	return notes
}

// newPlaces points out the write globs that start in a place which does not exist. The work may be
// meant to create it, so that is no refusal; but a slip there would cost a run.
func newPlaces(cfg campaign.Config, k campaign.Contract) (notes []string) {
	for _, repo := range slices.Sorted(maps.Keys(k.Write)) {
		for _, glob := range k.Write[repo] {
			place := glob
			if strings.ContainsAny(glob, `*?[{\`) {
				place, _ = doublestar.SplitPattern(glob)
			}
			if _, err := os.Lstat(filepath.Join(cfg.Repos[repo].Dir(), place)); os.IsNotExist(err) {
				notes = append(notes, fmt.Sprintf("%s has no %s yet: if %q in %s is a slip, correct it", repo, place, glob, k.ID))
			}
		}
	}
	return notes
}

// replacedCriteria points out where a contract's own criterion takes the place of a standing one.
func replacedCriteria(cfg campaign.Config, k campaign.Contract) (notes []string) {
	for _, standing := range cfg.Criteria {
		at := slices.IndexFunc(k.Criteria, func(own campaign.Criterion) bool { return own.ID == standing.ID })
		if at < 0 {
			continue // It became a standing one after the contract was submitted.
		}
		own := k.Criteria[at]
		lost := ""
		if standing.Report != "" && own.Report == "" {
			lost = ", and without its `report` a skipped or deleted test goes unnoticed"
		}
		if own.Run != standing.Run || lost != "" {
			notes = append(notes, fmt.Sprintf("%s has its own criterion %s, so the standing one does not apply%s: rename it to have both",
				k.ID, standing.ID, lost))
		}
	}
	return notes
}

// looserTerms points out where a contract asks less than the campaign's others, as accepting it is the lead's word for that.
func looserTerms(cfg campaign.Config, k campaign.Contract) []string {
	notes := replacedCriteria(cfg, k)
	if k.EditsTests {
		notes = append(notes, k.ID+" has `edits_tests: true`, so its work may change or drop old tests, with only the reviewer to judge that")
	}
	return notes
}

// protectedPlaces points out the write globs under which no run could change anything.
func protectedPlaces(c *campaign.Campaign, contract campaign.Contract) (notes []string) {
	s := &campaign.State{Contract: contract}
	site.Of(c).TraceInputs(s)
	globs := 0
	for _, repo := range slices.Sorted(maps.Keys(contract.Write)) {
		protected := state.ProtectedIn(c.Config, s, repo)
		for _, glob := range contract.Write[repo] {
			globs++
			if slices.Contains(protected, glob) || evidence.Match(protected, anyFileOf(c.Config.Repos[repo].Dir(), glob)) {
				notes = append(notes, fmt.Sprintf("%q in %s is protected, so %s cannot change it, though `write` lists it", glob, repo, contract.ID))
			}
		}
	}
	if globs > 0 && len(notes) == globs {
		return []string{fmt.Sprintf("all that %s may write is protected, so a run that changes anything will fail: "+
			"correct its `write`, or the `protect` of the contract or the campaign", contract.ID)}
	}
	return notes
}

// wildcards stand in for a glob's with names that only another wildcard matches.
var wildcards = strings.NewReplacer("**", "\x00\x00/\x00\x00/\x00\x00", "*", "\x00\x00", "?", "\x00")

// anyFileOf makes up a path that a second glob covers only if it covers all that this one does in dir.
func anyFileOf(dir, glob string) evidence.Path {
	if info, err := os.Stat(filepath.Join(dir, glob)); strings.HasSuffix(glob, "/") || err == nil && info.IsDir() {
		glob += "/**"
	}
	return evidence.Path(wildcards.Replace(filepath.Clean(glob)))
}
