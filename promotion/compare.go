package promotion

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/core/yardstick"
	"github.com/runagent/runagent/internal/project"
	"github.com/runagent/runagent/internal/testreport"
)

// purpose is why a result is compared with the baseline's.
type purpose int

const (
	notCompared purpose = iota
	// forTheResult: whether the criterion passes depends on it.
	forTheResult
	// forBlame: a standing criterion failed, which may not be the work's doing.
	forBlame
	// forTheReviewer: one of the contract's own passed, and may have done so before.
	forTheReviewer
)

// measurement is one criterion's result on the work, and the runs that it is compared with.
type measurement struct {
	criterion campaign.Criterion
	purpose   purpose
	yardstick.Facts
	// withNewTests is the run for `fails_before`, or nil.
	withNewTests *yardstick.Run
}

func usesBaseline(criterion campaign.Criterion) bool {
	return criterion.Report != "" || criterion.FailsBefore
}

// purposeOf says why a result on the work would need the baseline's.
func (checks *checker) purposeOf(criterion campaign.Criterion, run yardstick.Run) purpose {
	s, e := checks.s, run.Result
	writes := state.WritesAny(s.Contract, checks.c.Config.RepoNames())
	onCandidate := checks.origins == nil && !checks.snap.Integrated
	standing := state.IsStanding(checks.c.Config, criterion)
	switch {
	case s.Pull != nil || !writes && !checks.snap.Integrated: // The files are the baseline's.
		return notCompared
	case run.Succeeded() && (criterion.Report != "" || checks.mustFailBefore(criterion)):
		return forTheResult
	case run.Succeeded() && onCandidate && !standing && slices.ContainsFunc(s.Contract.Criteria, usesBaseline):
		return forTheReviewer
	case !run.Succeeded() && onCandidate && standing && !run.SetupFailed && e.Missing == "" && e.Reached == "" && len(e.Altered) == 0:
		return forBlame
	}
	return notCompared
}

// mustFailBefore is false where the work has been through that, and the baseline may now hold it:
// on the tree that lands, and after a merge of earlier work on the contract.
func (checks *checker) mustFailBefore(criterion campaign.Criterion) bool {
	return criterion.FailsBefore && checks.origins == nil && len(state.TakenUp(checks.s)) == 0
}

// worthComparing picks the pending results for which a run on the baseline could change anything.
func (checks *checker) worthComparing() []*measurement {
	all := slices.Clone(checks.results)
	for _, m := range checks.pending {
		all = append(all, m.Work.Result)
	}
	ownPassed, ownFailed, anyFailed := false, false, false
	for _, criterion := range checks.s.Contract.Commands() {
		failed := slices.ContainsFunc(all, func(e campaign.Evidence) bool { return e.Criterion == criterion.ID && !state.Passes(e) })
		own := !state.IsStanding(checks.c.Config, criterion)
		anyFailed = anyFailed || failed
		ownFailed = ownFailed || own && failed
		ownPassed = ownPassed || own && !failed
	}
	return slices.DeleteFunc(slices.Clone(checks.pending), func(m *measurement) bool {
		return m.purpose == notCompared || m.purpose == forBlame && (ownFailed || !ownPassed) || m.purpose == forTheReviewer && anyFailed
	})
}

// compare gives the pending results their comparisons. The baseline that it returns may be nil.
func (checks *checker) compare(ctx context.Context, in campaign.Confinement) (*baseline, error) {
	due := checks.worthComparing()
	if len(due) == 0 {
		return nil, nil
	}
	dir, release, err := workDir(checks.c, checks.s)
	if err != nil {
		return nil, err
	}
	defer release()
	b := &baseline{checks: checks, in: in, shelf: yardstick.Shelf{Site: site.Of(checks.c)}}
	if b.undoing, err = newUndoing(ctx, checks.c, checks.s, checks.snap, checks.origins, dir); err == nil {
		err = b.measure(ctx, due)
	}
	if err != nil && ctx.Err() == nil && !slices.ContainsFunc(due, func(m *measurement) bool { return m.purpose == forTheResult }) {
		checks.req.note(fmt.Sprintf("the results are not compared with the baseline's: %v", err))
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for _, m := range due {
		c := yardstick.Compare(m.Facts)
		if m.Baseline.Result.Log == "" { // Only `fails_before` was tried.
			c = campaign.Comparison{}
		}
		c.Commits = b.commits()
		c.Baseline = m.Baseline.Result.Log
		if before := m.withNewTests; before != nil {
			c.WithNewTests = before.Result.Log
			c.ProvesNothing = state.Passes(before.Result)
			if before.SetupFailed && c.Doubt == "" {
				c.Doubt = "`setup` failed on the baseline's source, so `fails_before` was not tried"
			}
		}
		m.Work.Result.Comparison = &c
	}
	return b, nil
}

// measure makes the runs that the results are compared with, each only for those that need it.
func (b *baseline) measure(ctx context.Context, due []*measurement) error {
	plain, err := b.variant("on the baseline", func(string, evidence.Path) bool { return true })
	if err != nil {
		return err
	}
	needsPlain := func(m *measurement) bool { return m.purpose != forTheResult || m.criterion.Report != "" }
	runs, err := b.results(ctx, shelved{variant: plain}, criteriaOf(due, needsPlain))
	if err != nil {
		return err
	}
	for _, m := range due {
		m.Baseline = runs[m.criterion.ID]
		m.Change = b.changeFor(plain, m.criterion)
	}
	if err := b.runOldTests(ctx, due); err != nil {
		return err
	}
	again := *plain
	again.where = "on the baseline again, to see which names vary"
	if runs, err = b.results(ctx, shelved{variant: &again, second: true}, criteriaOf(due, (*measurement).NeedsSecondRun)); err != nil {
		return err
	}
	for _, m := range due {
		if run, ran := runs[m.criterion.ID]; ran {
			m.Again = &run
		}
	}
	return b.runNewTests(ctx, due)
}

func criteriaOf(all []*measurement, wanted func(*measurement) bool) (criteria []campaign.Criterion) {
	for _, m := range all {
		if wanted(m) {
			criteria = append(criteria, m.criterion)
		}
	}
	return criteria
}

// runOldTests runs the work's source under the baseline's tests. A failure's output goes at the end of the work's own log.
func (b *baseline) runOldTests(ctx context.Context, due []*measurement) error {
	criteria := criteriaOf(due, (*measurement).NeedsOldTests)
	if len(criteria) == 0 {
		return nil
	}
	old, err := b.variant("with the baseline's tests", b.isTest)
	if err != nil {
		return err
	}
	return b.run(ctx, old, criteria, func(criterion campaign.Criterion, run yardstick.Run) error {
		m := due[slices.IndexFunc(due, func(m *measurement) bool { return m.criterion.ID == criterion.ID })]
		if m.Old = &run; run.Succeeded() {
			return nil
		}
		return appendLog(b.c, m.Work.Result.Log, "\nrunagent: the same command, with the tests as the baseline has them:\n", run.Result.Log)
	})
}

// runNewTests runs the criteria with `fails_before` on the baseline's source, with the work's tests.
func (b *baseline) runNewTests(ctx context.Context, due []*measurement) error {
	criteria := criteriaOf(due, func(m *measurement) bool { return m.purpose == forTheResult && b.checks.mustFailBefore(m.criterion) })
	if len(criteria) == 0 {
		return nil
	}
	laid, err := b.variant("on the baseline's source, with the work's tests", func(repo string, path evidence.Path) bool { return !b.isTest(repo, path) })
	if err != nil {
		return err
	}
	runs, err := b.results(ctx, shelved{variant: laid, withNewTests: true}, criteria)
	for _, m := range due {
		if run, ran := runs[m.criterion.ID]; ran {
			m.withNewTests = &run
		}
	}
	return err
}

func (b *baseline) isTest(repo string, path evidence.Path) bool {
	return evidence.Match(project.TestGlobs(b.c.Config.Tests, repo), path)
}

// changeFor sorts the work's changes by how they bear on a criterion. plain is the baseline.
func (b *baseline) changeFor(plain *variant, criterion campaign.Criterion) yardstick.Change {
	change := yardstick.Change{EditsTests: b.checks.s.Contract.EditsTests}
	if criterion.Report == "" {
		return change
	}
	home := repoOf(b.checks.s, b.snap, criterion)
	scripts := project.Scripts(criterion.Run, b.snap.Dirs[home])
	hadTests := false
	for _, tree := range b.snap.Source.Repos {
		repo := tree.Name
		for _, path := range b.origins[repo].changed {
			if b.isTest(repo, path) {
				change.Tests = append(change.Tests, string(path.In(repo)))
				change.AltersTests = change.AltersTests || b.before[repo].State(path) != ""
			} else if project.IsConfiguration(string(path)) || repo == home && slices.Contains(scripts, string(path)) {
				change.Configuration = append(change.Configuration, string(path.In(repo)))
			}
		}
		hadTests = hadTests || slices.ContainsFunc(plain.snap.Manifests[repo], func(e evidence.Entry) bool {
			return b.isTest(repo, e.Path) || criterion.Report == string(testreport.Cargo) && strings.HasSuffix(string(e.Path), ".rs")
		})
	}
	change.NoOldTests = !hadTests || namesNewTests(criterion.Run, plain.snap.Manifests[home], b.snap.Manifests[home], project.TestGlobs(b.c.Config.Tests, home))
	return change
}

// namesNewTests reports whether a command has, as a word, a test or a folder with one that only the work has.
func namesNewTests(command string, before, now evidence.Manifest, tests []string) bool {
	words := strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\n\"':=;&|()", r) })
	for i := 1; i < len(words); i++ {
		if words[i-1] == "--test" && slices.Contains(words, "cargo") { // It names a file by its stem.
			words[i] = "tests/" + words[i] + ".rs"
		}
	}
	return slices.ContainsFunc(words, func(word string) bool {
		name := path.Clean(strings.TrimSuffix(word, "..."))
		within := func(e evidence.Entry) bool {
			return string(e.Path) == name || strings.HasPrefix(string(e.Path), name+"/")
		}
		isNewTest := func(e evidence.Entry) bool { return within(e) && evidence.Match(tests, e.Path) }
		// A bare word, as in `npm test`, is no path.
		return strings.ContainsAny(word, "./") && !slices.ContainsFunc(before, within) && slices.ContainsFunc(now, isNewTest)
	})
}
