package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/core/versions"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// StartRun reserves a run. Under the lock, admit sees the state as it is then, and may refuse.
// The run counts as alive until release is called or this process dies.
func (c *Campaign) StartRun(ctx context.Context, id string, start *RunStart, admit func(*State) error) (release func(), err error) {
	var lock *disk.Lock
	release = func() {
		if lock != nil {
			lock.Release()
		}
	}
	err = c.site.Update(ctx, id, func(s *State) (state.Record, error) {
		if id != "" && len(s.Live()) > 0 {
			return nil, schema.Refuse(s.Busy())
		}
		if err := admit(s); err != nil {
			return nil, err
		}
		start.ID = state.Serial(id, "r", len(s.Runs)+1)
		c.site.ForgetReports(start.ID) // Records that were restored can give an id a second time.
		lock, err = disk.Acquire(ctx, c.site.RunLock(start.ID))
		return *start, err
	})
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// Aftermath is what a run left behind, found after all its processes ended.
type Aftermath struct {
	// Binding is "" if the source could not be read.
	Binding string
	// Checkpoint is the last one that this run made, or nil.
	Checkpoint *Checkpoint
	// SinceCheckpoint lists the files that changed after it.
	SinceCheckpoint []evidence.Path
	// Reasons are the ways in which the run overstepped its authority.
	Reasons []schema.Reason
}

// EndRun reads what a run left, asks judge for the outcome, and records both. The work is kept
// whatever the outcome, and an outcome once recorded is never replaced. If judge says that the run is
// still [Running], nothing is recorded.
func (c *Campaign) EndRun(ctx context.Context, id, runID string, judge func(Aftermath) RunResult) (*Run, error) {
	s, err := c.State(id)
	if err != nil {
		return nil, err
	}
	s = candidate.Unfolded(c.site, s)
	seen, err := c.inspect(ctx, s, s.Run(runID))
	if refusal, ok := errors.AsType[schema.Refusal](err); ok {
		seen = &inspection{Aftermath: Aftermath{Reasons: refusal}}
	} else if err != nil {
		return nil, fmt.Errorf("read what run %s left: %w", runID, err)
	}
	return c.recordEnd(ctx, s, runID, seen, judge)
}

// inspection is an aftermath, with what the run's last record needs of the candidate.
type inspection struct {
	Aftermath
	// snap is nil unless the candidate was read.
	snap       *Snapshot
	rewritten  []evidence.Path
	violations []Mark
}

func (c *Campaign) recordEnd(ctx context.Context, s *State, runID string, seen *inspection, judge func(Aftermath) RunResult) (run *Run, err error) {
	run = s.Run(runID)
	seen.Checkpoint = s.LastCheckpoint(runID)
	seen.Reasons = bounded(seen.Reasons)
	record := state.RunEndedRecord{Run: runID, RunResult: judge(seen.Aftermath)}
	if record.Outcome == Running {
		return run, nil
	}
	c.site.AddReportedCost(runID, &record.RunResult)
	record.Binding = seen.Binding
	record.Changed = seen.Binding != run.From.Binding && run.From.Object != ""
	if record.LogDigest, err = c.SealLog(runID); err != nil {
		return nil, fmt.Errorf("close the log of run %s: %w", runID, err)
	}
	if seen.snap != nil && run.Scope == roles.Write {
		record.Identity, err = c.identityAfter(ctx, s, run, seen, record.Outcome == Complete)
	} else if seen.snap != nil {
		record.Violations, err = candidate.FoldMarks(c.site, seen.violations, seen.snap.Source)
	}
	if err != nil {
		return nil, fmt.Errorf("record what run %s left: %w", runID, err)
	}
	err = c.site.Update(ctx, s.ID, func(s *State) (state.Record, error) {
		if run = s.Run(runID); run.Outcome != Running {
			return nil, site.ErrUnchanged
		}
		return record, nil
	})
	_ = os.Remove(c.stopFile(runID))
	if err == nil {
		c.site.ForgetReports(runID)
	}
	return run, err
}

// bounded cuts reasons down to what a record holds with ease: a source can give one for each of its files.
func bounded(reasons []schema.Reason) (kept []schema.Reason) {
	const maxReasons = 20
	for _, reason := range reasons[:min(len(reasons), maxReasons)] {
		reason.Message = fmt.Sprintf("%.8000s", reason.Message)
		kept = append(kept, About(reason, evidence.Paths(reason.Paths)))
	}
	if more := len(reasons) - maxReasons; more > 0 {
		kept[maxReasons-1].Message += fmt.Sprintf(" (and %d more reasons)", more)
	}
	return kept
}

func (c *Campaign) inspect(ctx context.Context, s *State, run *Run) (*inspection, error) {
	mode := state.ModeOf(run.RunStart)
	if mode == state.Judging {
		return &inspection{}, nil // It saw a throwaway copy of a commit.
	}
	if err := candidate.Relink(ctx, c.site, s); err != nil {
		return nil, err
	}
	snap, err := candidate.Observe(ctx, c.site, s, mode != state.OnCandidate)
	if err != nil {
		return nil, err
	}
	seen := &inspection{Aftermath: Aftermath{Binding: snap.Binding}}
	if run.From.Object == "" {
		return seen, nil // Confined, and without a contract: whatever changed, a person changed.
	}
	changed, err := candidate.Differences(c.site, run.From, snap)
	if err != nil {
		return nil, err
	}
	if last := s.LastCheckpoint(run.ID); last != nil && last.Source.Object != "" {
		if seen.SinceCheckpoint, err = candidate.Differences(c.site, last.Source, snap); err != nil {
			return nil, err
		}
	}
	if mode != state.OnCandidate {
		seen.Reasons = overstepped(run, changed, "git status")
		return seen, nil
	}
	seen.snap = snap
	return seen, c.inspectCandidate(ctx, s, run, changed, seen)
}

// inspectCandidate sorts the files that a run changed by its authority, and looks at the worktrees' HEADs.
func (c *Campaign) inspectCandidate(ctx context.Context, s *State, run *Run, changed []evidence.Path, seen *inspection) error {
	before, err := c.Source(run.From)
	if err != nil {
		return err
	}
	var forbidden []evidence.Path
	for _, file := range changed {
		if run.Scope == roles.Write && state.MayWrite(c.Config, s, run.Kind, file) {
			seen.rewritten = append(seen.rewritten, file)
		} else if _, differs := seen.snap.Source.Change(file); differs {
			forbidden = append(forbidden, file)
		}
	}
	seen.violations = state.FileMarks(forbidden, run.Caller(), before, seen.snap.Source)
	next := s.WorkCommand(c.Config) // The worker is told what to restore.
	if run.Scope != roles.Write {
		next = Command("runagent", "diff", s.ID)
	}
	if run.Scope == roles.Write { // Any other run may change nothing, protected or not.
		seen.Reasons, forbidden = state.RefuseProtected(c.Config, s, forbidden, next)
	}
	seen.Reasons = append(seen.Reasons, overstepped(run, forbidden, next)...)
	err = candidate.HeadsMoved(ctx, c.site, s, false)
	if moved, ok := errors.AsType[schema.Refusal](err); ok {
		for _, reason := range moved {
			reason.Code = schema.ScopeViolation
			reason.Message = "a run may not commit or switch: " + reason.Message
			seen.Reasons = append(seen.Reasons, reason)
		}
		err = nil
	}
	if err != nil || run.Scope != roles.Write {
		return err
	}
	// A fault here must not leave the run without an outcome. The gate meets it again.
	if refusal, ok := errors.AsType[schema.Refusal](candidate.Unlandable(ctx, c.site, s, seen.snap)); ok {
		seen.Reasons = append(seen.Reasons, refusal...)
	}
	return nil
}

// overstepped words the changes that a run had no authority for, if there are any.
func overstepped(run *Run, files []evidence.Path, next string) []schema.Reason {
	if len(files) == 0 {
		return nil
	}
	return []schema.Reason{About(schema.Because(schema.ScopeViolation, next,
		"these files changed during run %s, which had no authority to change them; they must be restored or deleted", run.ID), files)}
}

func (c *Campaign) identityAfter(ctx context.Context, s *State, run *Run, seen *inspection, complete bool) (*Identity, error) {
	ref, err := c.Keep(seen.snap)
	if err != nil {
		return nil, err
	}
	versions.Keep(c.site, s, seen.snap)
	id := candidate.Advance(s.Identity, ref, seen.snap, seen.rewritten, complete)
	// The lead may have widened the scope since, to allow what was then a violation.
	id.Violations = slices.DeleteFunc(id.Violations, func(mark Mark) bool {
		return complete && mark.Files == 0 && mark.By.Kind == run.Kind && state.MayWrite(c.Config, s, run.Kind, mark.File)
	})
	id.Violations = append(id.Violations, seen.violations...)
	if id, err = candidate.Folded(c.site, id, seen.snap.Source); err != nil {
		return nil, err
	}
	for _, checkpoint := range s.Checkpoints {
		if checkpoint.By.Run == run.ID {
			id.Artifacts = candidate.Latest(id.Artifacts, checkpoint.Artifacts)
		}
	}
	// The run answers for the candidate only: a change to an artifact elsewhere must still show.
	id.Artifacts, err = candidate.Reread(ctx, c.site, s, id.Artifacts, func(f evidence.File) bool { return f.Repo != "" })
	return &id, err
}

func (c *Campaign) findRun(id string) (*Run, error) {
	s, err := c.State(state.ContractOf(id))
	if err != nil {
		return nil, err
	}
	if run := s.Run(id); run != nil {
		return run, nil
	}
	return nil, c.unknownRun(id)
}

func (c *Campaign) unknownRun(id string) error {
	return schema.Refuse(schema.Because(schema.InvalidInput, c.statusCommand(cmp.Or(state.ContractOf(id), id)), "there is no run %q: status lists the contracts and their runs", id))
}

// statusCommand shows the contract if it exists, and otherwise the campaign.
func (c *Campaign) statusCommand(id string) string {
	if state.ValidID(id) && c.site.Exists(id) {
		return Command("runagent", "status", id)
	}
	return "runagent status"
}
