package promotion

import (
	"context"
	"errors"
	"maps"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/core/yardstick"
	"github.com/runagent/runagent/schema"
)

// baseline runs criteria on the variants of the work that a checker compares it with.
type baseline struct {
	checks *checker
	in     campaign.Confinement
	shelf  yardstick.Shelf
	*undoing
}

func (b *baseline) key(snap *campaign.Snapshot, criterion campaign.Criterion) string {
	return yardstick.Key(b.c.Config, b.checks.s, snap.Binding, repoOf(b.checks.s, snap, criterion), criterion)
}

// run is [baseline.runEach], but criteria that are on the same terms share one run.
func (b *baseline) run(ctx context.Context, v *variant, criteria []campaign.Criterion, onResult func(campaign.Criterion, yardstick.Run) error) error {
	var distinct []campaign.Criterion
	byKey := map[string][]campaign.Criterion{}
	for _, criterion := range criteria {
		key := b.key(v.snap, criterion)
		if byKey[key] == nil {
			distinct = append(distinct, criterion)
		}
		byKey[key] = append(byKey[key], criterion)
	}
	return b.runEach(ctx, v, distinct, func(ran campaign.Criterion, run yardstick.Run) error {
		for _, criterion := range byKey[b.key(v.snap, ran)] {
			run.Result.Criterion = criterion.ID
			if err := onResult(criterion, run); err != nil {
				return err
			}
		}
		return nil
	})
}

// runEach runs criteria on a variant. Each log is overwritten by the next, so onResult must keep what it needs.
// A setup that fails is the result of every criterion that is left: the work may be what mends it.
func (b *baseline) runEach(ctx context.Context, v *variant, criteria []campaign.Criterion, onResult func(campaign.Criterion, yardstick.Run) error) error {
	if len(criteria) == 0 {
		return nil
	}
	if err := b.write(ctx, v); err != nil {
		return err
	}
	req, left := b.checks.req, criteria
	r := &runner{
		c: b.c, s: b.checks.s, snap: v.snap, origins: v.origins, criteria: criteria, in: b.in,
		note: req.note, nextLog: b.passingLog,
		onResult: func(criterion campaign.Criterion, run yardstick.Run) error {
			left = left[1:]
			return onResult(criterion, run)
		},
		onStart: func(criterion campaign.Criterion) {
			if req.OnCompare != nil {
				req.OnCompare(criterion, v.where)
			}
		},
	}
	r.onRestart = func() { left = criteria }
	err := r.run(ctx)
	refusal, refused := errors.AsType[schema.Refusal](err)
	if !refused || refusal[0].Code != schema.CheckFailed {
		return err
	}
	for _, criterion := range left {
		run, err := notRun(b.c, b.passingLog(), criterion, refusal[0])
		if err != nil {
			return err
		}
		if err := onResult(criterion, run); err != nil {
			return err
		}
	}
	return nil
}

// passingLog names the log of the command that runs on a variant.
func (b *baseline) passingLog() string { return state.ComparedLog(b.checks.s.ID) }

// shelved describes the runs that one call of [baseline.results] is about.
type shelved struct {
	*variant
	// second asks for a second run on the same terms.
	second bool
	// withNewTests is for the records.
	withNewTests bool
}

// results returns each criterion's result on a variant that has the baseline's source, by id. It runs those
// that the shelf lacks, and records with the contract those that it has not recorded yet.
func (b *baseline) results(ctx context.Context, of shelved, criteria []campaign.Criterion) (map[string]yardstick.Run, error) {
	keys, runs := map[string]string{}, map[string]yardstick.Run{}
	for _, criterion := range criteria {
		if keys[criterion.ID] = b.key(of.snap, criterion); of.second {
			keys[criterion.ID] = yardstick.SecondKey(keys[criterion.ID])
		}
	}
	release, err := b.shelf.Lock(ctx, slices.Collect(maps.Values(keys)))
	if err != nil {
		return nil, err
	}
	defer release()
	record := func(criterion campaign.Criterion, run yardstick.Run) (err error) {
		runs[criterion.ID], err = b.record(ctx, of, criterion, keys[criterion.ID], run)
		return err
	}
	var due []campaign.Criterion
	for _, criterion := range criteria {
		if kept := b.shelf.Get(keys[criterion.ID]); kept == nil {
			due = append(due, criterion)
		} else if err := record(criterion, *kept); err != nil {
			return nil, err
		}
	}
	err = b.run(ctx, of.variant, due, func(criterion campaign.Criterion, run yardstick.Run) error {
		if err := record(criterion, run); err != nil {
			return err
		}
		return b.shelf.Put(keys[criterion.ID], runs[criterion.ID])
	})
	return runs, err
}

// record gives the contract its own record of a run and its own copy of the log, unless it has them.
// It returns the run with that log.
func (b *baseline) record(ctx context.Context, of shelved, criterion campaign.Criterion, key string, run yardstick.Run) (_ yardstick.Run, err error) {
	s, e := b.checks.s, &run.Result
	if e.LogDigest, err = site.Of(b.c).LogDigest(e.Log); err != nil {
		return run, err
	}
	e.Altered = remedy.Brief(e.Altered)
	result := campaign.BaselineResult{
		Criterion: criterion.ID, Key: key, Commits: b.commits(), WithNewTests: of.withNewTests,
		Passed: state.Passes(*e), Exit: e.Exit, TimedOut: e.TimedOut, SetupFailed: run.SetupFailed, Tests: e.Tests, LogDigest: e.LogDigest,
	}
	for _, earlier := range s.BaselineResults {
		if result.By, result.Log, result.Time = earlier.By, earlier.Log, earlier.Time; reflect.DeepEqual(result, earlier) {
			e.Log = earlier.Log
			return run, nil
		}
	}
	result.By, result.Log, result.Time = b.checks.req.By, state.NextBaselineLog(s), time.Time{}
	if err := b.copyLog(e.Log, result.Log); err != nil {
		return run, err
	}
	e.Log = result.Log
	err = site.Of(b.c).Update(ctx, s.ID, func(now *campaign.State) (state.Record, error) {
		return result, schema.Refuse(state.RequireOpen(now)...)
	})
	if err != nil {
		_ = os.Remove(b.c.LogFile(result.Log)) // One that stays is set aside by the next check.
		return run, err
	}
	s.BaselineResults = append(s.BaselineResults, result)
	return run, nil
}

func (b *baseline) copyLog(from, to string) error {
	log, err := b.c.CreateLog(to)
	if err != nil {
		return err
	}
	if err := errors.Join(log.Close(), appendLog(b.c, to, "", from)); err != nil {
		return err
	}
	_, err = b.c.SealLog(to)
	return err
}

// keepForLater shelves a result that passed. Once these files have landed, they are the next contract's baseline.
func (b *baseline) keepForLater(m *measurement, recorded campaign.Evidence) error {
	if b == nil || m.purpose != forTheResult || !recorded.Passed || m.Work.Report == nil || m.Old != nil && !m.Old.Succeeded() {
		return nil
	}
	run := m.Work
	run.Result = recorded
	run.Result.Comparison = nil
	return b.shelf.Put(b.key(b.snap, m.criterion), run)
}
