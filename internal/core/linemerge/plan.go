package linemerge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/roles"
)

// roomForTexts bounds the bytes of all the texts that are merged in one repository, since a bundle carries them.
const roomForTexts = 16 << 20

// Work is one repository's approved change, and the tip that it is to land on.
type Work struct {
	Site     *site.Site
	State    *state.State
	Snapshot *state.Snapshot
	Repo     string
	Tip      string
	// Moved are the paths that the tip has changed since the baseline.
	Moved []string
}

// sides are the three trees of a merge, and what each side renamed, by the path at the baseline.
type sides struct {
	baseline, work, tip func(path string) git.Blob
	byWork, byTip       map[string]string
}

// newPaths lists where either side has moved a file to.
func (s sides) newPaths() []string {
	return slices.AppendSeq(slices.Collect(maps.Values(s.byWork)), maps.Values(s.byTip))
}

// planner makes one [Merge].
type planner struct {
	Work
	sides
	repo git.Repo
	// attributes has the baseline's `merge` attribute of each path that both sides changed, and of the new paths.
	attributes map[string]string
	room       int
	merge      *Merge
}

// Plan merges the files that both the work and the tip have changed. It returns, as REPO/PATH,
// those that do not merge cleanly. It adds nothing to the repository.
func Plan(ctx context.Context, work Work) (merge *Merge, conflicts []evidence.Path, err error) {
	checkout, err := work.Site.Checkout(ctx, work.Repo)
	if err != nil {
		return nil, nil, err
	}
	repo, remove, err := checkout.Throwaway()
	if err != nil {
		return nil, nil, err
	}
	defer remove()
	p := &planner{Work: work, repo: repo, room: roomForTexts, merge: &Merge{work: work, settled: map[evidence.Path]bool{}}}
	changed, moved := work.Snapshot.ChangedPaths(work.Repo), candidate.Overlaps(work.Moved)
	contested := slices.DeleteFunc(slices.Clone(changed), func(file evidence.Path) bool { return !moved(file) })
	err = p.readSides(ctx, changed)
	if _, unstorable := errors.AsType[*git.UnstorableError](err); unstorable { // The gate names those files itself.
		return nil, candidate.Overlapping(work.Repo, contested, work.Moved), nil
	} else if err != nil {
		return nil, nil, err
	}
	if p.attributes, err = checkout.MergeAttributes(ctx, p.baselineCommit(), append(evidence.Strings(contested), p.newPaths()...)); err != nil {
		return nil, nil, fmt.Errorf("read the attributes of the baseline: %w", err)
	}
	slices.Sort(p.Moved)
	for _, file := range contested {
		if clean, err := p.settle(ctx, string(file)); err != nil {
			return nil, nil, fmt.Errorf("merge %s: %w", file.In(work.Repo), err)
		} else if !clean {
			conflicts = append(conflicts, file.In(work.Repo))
		}
	}
	return p.merge, conflicts, nil
}

func (p *planner) baselineCommit() string { return p.State.Baselines[p.Repo].Commit }

func (p *planner) readSides(ctx context.Context, changed []evidence.Path) error {
	baseline := p.baselineCommit()
	own, err := candidate.OutsideSubmodules(ctx, p.Site, p.Repo, baseline, slices.Clone(changed))
	if err != nil {
		return err
	}
	work, err := candidate.LayIn(ctx, p.repo, p.Snapshot, p.Repo, baseline, own)
	if err != nil {
		return err
	}
	var errs [5]error
	p.baseline, errs[0] = p.repo.Blobs(ctx, baseline)
	p.work, errs[1] = p.repo.Blobs(ctx, work)
	p.tip, errs[2] = p.repo.Blobs(ctx, p.Tip)
	p.byWork, errs[3] = p.repo.Renames(ctx, baseline, work)
	p.byTip, errs[4] = p.repo.Renames(ctx, baseline, p.Tip)
	return errors.Join(errs[:]...)
}

// settle decides what lands for one path that the work has changed, and reports whether that is clean.
func (p *planner) settle(ctx context.Context, file string) (bool, error) {
	if _, same := slices.BinarySearch(p.Moved, file); !same {
		return false, nil // One side has a file where the other has a folder.
	}
	work, tip := p.work(file), p.tip(file)
	switch {
	case work == tip:
		p.merge.settled[evidence.Path(file)] = true
		return p.byWork[file] == p.byTip[file], nil
	case work.ID == "":
		renamed := p.byWork[file]
		if renamed == "" || candidate.Overlaps(p.Moved)(evidence.Path(renamed)) {
			return false, nil
		}
		return p.mergeFile(ctx, file, renamed, p.work(renamed), tip)
	}
	p.merge.settled[evidence.Path(file)] = true
	if tip.ID != "" {
		return p.mergeFile(ctx, file, file, work, tip)
	}
	renamed := evidence.Path(p.byTip[file])
	taken := candidate.Overlaps(evidence.Strings(p.Snapshot.ChangedPaths(p.Repo)))
	if renamed == "" || taken(renamed) || !state.MayWrite(*p.Site.Config, p.State, roles.Worker, renamed.In(p.Repo)) {
		return false, nil
	}
	if evidence.Match(state.Required(p.State).ManualApproval[p.Repo], renamed) { // The gate did not see a change of that path.
		return false, nil
	}
	return p.mergeFile(ctx, file, string(renamed), work, p.tip(string(renamed)))
}

// mergeFile merges the file that the baseline has at from, to land at to.
func (p *planner) mergeFile(ctx context.Context, from, to string, work, tip git.Blob) (clean bool, err error) {
	baseline := p.baseline(from)
	union := p.attributes[from] == "union" && p.attributes[to] == "union"
	addedByBoth := baseline.ID == "" && union && work.Mode == tip.Mode && !slices.Contains(p.newPaths(), from)
	neverByLines := func(file string) bool { return p.attributes[file] == "unset" || p.attributes[file] == "binary" }
	switch {
	case !work.IsFile() || !tip.IsFile() || !baseline.IsFile() && !addedByBoth:
		return false, nil
	case neverByLines(from) || neverByLines(to):
		return false, nil
	case strings.EqualFold(path.Base(to), ".gitattributes"): // It decides how other files land, and is tested only as reviewed.
		return false, nil
	}
	merged := mergedFile{MergedFile: state.MergedFile{Path: evidence.Path(to)}, mode: tip.Mode}
	if from != to {
		merged.RenamedFrom = evidence.Path(from)
	}
	if work.Mode != baseline.Mode {
		merged.mode = work.Mode
	}
	var errs [3]error
	merged.baseline, errs[0] = p.read(ctx, baseline)
	merged.reviewed, errs[1] = p.read(ctx, work)
	merged.tip, errs[2] = p.read(ctx, tip)
	if err := cmp.Or(errs[:]...); errors.Is(err, errNoRoom) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if merged.result, clean, err = merged.merge(ctx, false); err == nil && !clean && union {
		merged.Union = true
		merged.result, clean, err = merged.merge(ctx, true)
	}
	p.merge.files = append(p.merge.files, merged)
	return clean, err
}

var errNoRoom = errors.New("the texts are too large to merge")

func (p *planner) read(ctx context.Context, blob git.Blob) ([]byte, error) {
	if blob.ID == "" {
		return nil, nil
	}
	text, fits, err := p.repo.ReadBlob(ctx, blob.ID, p.room)
	if p.room -= len(text); err == nil && !fits {
		return nil, errNoRoom
	}
	return text, err
}
