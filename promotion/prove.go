package promotion

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/pool"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/excerpt"
	"github.com/runagent/runagent/internal/project"
	"github.com/runagent/runagent/internal/testreport"
	"github.com/runagent/runagent/schema"
)

var (
	namesTests = regexp.MustCompile(`test|spec|jest|mocha|\b[tn]ox\b`)
	readsFiles = regexp.MustCompile(`^[!\s]*(?:grep|rg|test|\[|cmp|diff|jq)\s`)
)

// runsTests reports whether a command is meant to exercise the code, and not to look at other files.
func runsTests(command string) bool {
	return namesTests.MatchString(command) && !readsFiles.MatchString(command)
}

// ProveChecks shows that the standing criteria look at the checkout in which they run: each must
// pass on the tips of the target branches, and fail once the source there is spoiled. It reports on
// each as it goes, calls no model and records nothing.
func ProveChecks(ctx context.Context, c *campaign.Campaign, report func(Claim)) error {
	p := &trial{c: c, report: report, s: &campaign.State{Branches: map[string]string{}, Contract: campaign.Contract{
		ID: "doctor", Goal: "Try the standing criteria.", Criteria: c.Config.Criteria,
	}}}
	criteria := p.s.Contract.Commands()
	if len(criteria) == 0 {
		return schema.Refuse(schema.Because(schema.EvidenceMissing, c.Config.EditCommand(),
			"no standing criterion has a command, so there is nothing to prove: add one, as in `criteria: [{id: tests, text: The tests pass., run: make test}]`"))
	}
	release, err := c.HoldScratch(ctx, p.s)
	if err != nil {
		return err
	}
	defer release()
	scratchDir, err := c.ScratchDir(p.s)
	if err != nil {
		return err
	}
	defer func() {
		pool.GiveAll(ctx, site.Of(c), p.s, scratchDir)
		_ = disk.RemoveAll(scratchDir)
	}()
	work, releaseWork, err := workDir(c, p.s)
	if err != nil {
		return err
	}
	defer releaseWork()
	if err := p.checkOutTips(ctx, work); err != nil {
		return err
	}
	if criteria, err = p.passOnBaseline(ctx, criteria); err == nil && len(criteria) > 0 {
		err = p.failWhenSpoiled(ctx, criteria)
	}
	return cmp.Or(err, p.Err())
}

// trial is one run of [ProveChecks]. s stands for a contract that has the standing criteria.
type trial struct {
	schema.Findings
	c      *campaign.Campaign
	s      *campaign.State
	report func(Claim)
	// work is the folder with the checkouts of the tips, which the maps describe by repository.
	work      string
	dirs      map[string]string
	manifests map[string]evidence.Manifest
	origins   map[string]origin
}

func (p *trial) checkOutTips(ctx context.Context, work string) error {
	p.work = work
	p.dirs = map[string]string{}
	p.manifests = map[string]evidence.Manifest{}
	p.origins = map[string]origin{}
	for _, name := range p.c.Config.RepoNames() {
		branch, tip, err := p.c.Target(ctx, p.s, name)
		if err != nil {
			return err
		}
		p.s.Branches[name] = branch
		p.dirs[name] = filepath.Join(work, name)
		p.origins[name] = origin{commit: tip}
		m, err := export(ctx, p.c, name, tip, p.dirs[name])
		if err != nil {
			return err
		}
		p.manifests[name] = m.Without(p.c.Config.Exclude[name])
	}
	return nil
}

// try runs the criteria on the checkouts as they are now. Each log is named after the stage.
// prepare is called once they are set up, with the refusal if that failed, and may stop the trial.
func (p *trial) try(ctx context.Context, stage string, criteria []campaign.Criterion, prepare func(*scratch, schema.Refusal) error) (results []campaign.Evidence, err error) {
	place := &scratch{c: p.c, s: p.s, origins: p.origins, note: func(text string) { p.report(Claim{Text: text, OK: true, Note: true}) }}
	if place.snap, err = candidate.Describe(site.Of(p.c), p.s, p.dirs, p.manifests); err != nil {
		return nil, err
	}
	if place.in, err = checkSandbox(ctx, p.c, p.s); err != nil {
		return nil, err
	}
	for len(results) < len(criteria) && err == nil {
		err = place.use(ctx, func(ctx context.Context, setup schema.Refusal) error {
			if err := prepare(place, setup); err != nil {
				return err
			}
			for _, criterion := range criteria[len(results):] {
				logID := "_campaign." + criterion.ID + "." + stage
				run, err := place.run(ctx, criterion, logID)
				if results = append(results, run.Result); err != nil || len(run.Result.Altered) > 0 {
					return err
				}
			}
			return nil
		})
	}
	return results, err
}

// passOnBaseline returns the criteria that pass, and refuses the others.
func (p *trial) passOnBaseline(ctx context.Context, criteria []campaign.Criterion) (passing []campaign.Criterion, err error) {
	results, err := p.try(ctx, "baseline", criteria, func(_ *scratch, setup schema.Refusal) error { return schema.Refuse(setup...) })
	if err != nil {
		return nil, err
	}
	for i, e := range results {
		p.sayHowTestsCount(criteria[i], e)
		if state.Passes(e) {
			passing = append(passing, criteria[i])
			continue
		}
		p.report(Claim{Text: e.Criterion + " does not pass on the baseline"})
		reason := e.Failure()
		reason.Message = fmt.Sprintf("on the target branch as it is committed, %s:\n%s", reason.Message, excerpt.Of(p.c.LogTail(e.Log, logWindow)))
		next := campaign.Command("cat", p.c.LogFile(e.Log))
		if namesNoTest(e) {
			next = p.c.Config.EditCommand()
			reason.Message = fmt.Sprintf("%s\nIt would refuse all work. If there are tests, %s. Until there is one, take `report` off the criterion",
				reason.Message, reportAdvice[testreport.Format(criteria[i].Report)])
		}
		p.Add(remedy.Run(next).For(reason))
	}
	return passing, nil
}

// reportAdvice says what a command must do to yield each kind of report.
var reportAdvice = map[testreport.Format]string{
	testreport.Go:    "run `go test` with -json, and leave its output as it is",
	testreport.Cargo: "run `cargo test` without -q, and leave its output as it is",
	testreport.JUnit: "have the command write JUnit XML to $" + testreport.Variable,
}

// namesNoTest reports whether a command succeeded, but left no report or one in which no test ran.
func namesNoTest(e campaign.Evidence) bool {
	t := e.Tests
	return t != nil && e.Exit == 0 && !e.TimedOut && t.Passed+t.Failed.Count+t.Broken.Count == 0
}

// sayHowTestsCount tells what a criterion's report holds on the baseline, or that its tests have none.
func (p *trial) sayHowTestsCount(criterion campaign.Criterion, e campaign.Evidence) {
	switch t := e.Tests; {
	case criterion.Report == "" && runsTests(criterion.Run):
		p.report(Claim{OK: true, Note: true,
			Text: criterion.ID + " has no `report`, so only its exit code counts, and a skipped or deleted test goes unnoticed"})
	case t == nil:
	case t.Problem != "":
		p.report(Claim{Text: fmt.Sprintf("%s leaves no usable %s report: %s", criterion.ID, criterion.Report, t.Problem)})
	default:
		p.report(Claim{OK: !namesNoTest(e), Text: fmt.Sprintf("%s leaves a %s report that can be read (tests: %d passed, %d failed, %d skipped)",
			criterion.ID, criterion.Report, t.Passed, t.Failed.Count, t.Skipped)})
	}
}

// failWhenSpoiled spoils the code first, so that a test cannot fail merely for want of its data.
// A criterion that survives that, and runs no tests, may be about other files, which go next.
func (p *trial) failWhenSpoiled(ctx context.Context, criteria []campaign.Criterion) error {
	total := 0
	for _, stage := range []string{"code", "other-files"} {
		count, err := p.spoil(ctx, func(path string) bool { return project.IsCode(path) == (stage == "code") })
		if err != nil {
			return err
		} else if total += count; count == 0 || len(criteria) == 0 {
			continue
		}
		outcomes, err := p.trySpoiled(ctx, stage, criteria)
		if err != nil {
			return err
		}
		var undecided []campaign.Criterion
		for i, criterion := range criteria {
			switch {
			case outcomes[i] == setupFailed:
				p.report(Claim{OK: true, Note: true, Text: criterion.ID + " is not proved: `setup` fails on spoiled source, and with the source spoiled after `setup`, " +
					"it passes. That is right only if it tests what `setup` builds or installs from the checkout"})
			case outcomes[i] == fails && total > count:
				p.report(Claim{OK: true, Note: true, Text: criterion.ID + " passes on the baseline, and fails once other files are spoiled, but not with the code alone: it tests no code"})
			case outcomes[i] == fails:
				p.report(Claim{OK: true, Text: fmt.Sprintf("%s passes on the baseline, and fails with the source spoiled (files: %d)", criterion.ID, total)})
			case stage == "code" && runsTests(criterion.Run):
				p.blind(criterion, total)
			default:
				undecided = append(undecided, criterion)
			}
		}
		criteria = undecided
	}
	for _, criterion := range criteria {
		p.blind(criterion, total)
	}
	return nil
}

// blind refuses a criterion that no spoiled file made fail.
func (p *trial) blind(criterion campaign.Criterion, spoiled int) {
	p.report(Claim{Text: fmt.Sprintf("%s passes with the source spoiled too (files: %d)", criterion.ID, spoiled)})
	if spoiled == 0 {
		p.Add(schema.Because(schema.CheckFailed, p.c.Config.EditCommand(),
			"criterion %s cannot be proved, as every file is a test or configuration: commit some source, or correct `tests`", criterion.ID))
		return
	}
	p.Add(schema.Because(schema.CheckFailed, p.c.Config.EditCommand(),
		"criterion %s (%s) passes on the baseline and on a copy whose source is spoiled, so it is not looking at the checkout, and would pass broken work. "+
			"It may test a package that is installed elsewhere, as in site-packages: have `setup` install the project from the checkout, and the command use that install. "+
			"If the files that it is about were left whole as tests, correct `tests`", criterion.ID, criterion.Run))
}
