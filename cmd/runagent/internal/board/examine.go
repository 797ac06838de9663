package board

import (
	"context"
	"slices"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/changes"
	"github.com/runagent/runagent/internal/core/edits"
	"github.com/runagent/runagent/internal/core/findings"
	"github.com/runagent/runagent/internal/core/pointers"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/promotion"
	"github.com/runagent/runagent/schema"
)

// examination is the costly part of a contract's page, for which its source is read.
type examination struct {
	// ReadAt is when the reading began.
	ReadAt                     time.Time
	Gate                       []promotion.Condition
	GateProblems, DiffProblems []schema.Reason
	Pointers                   []pointerSection

	files changedFiles
	// snap is what the files were read from. It is nil if they come from commits, or could not be read.
	snap *campaign.Snapshot
	// revision is that of snap, or "".
	revision string
	findings []findings.Followed
}

// examine reads the diff first, so that an edit meanwhile fails the gate and cannot hide behind it.
func examine(ctx context.Context, c *campaign.Campaign, k *contract) *examination {
	e := &examination{ReadAt: time.Now()}
	if k.Damaged || k.Loose() {
		return e
	}
	integrated := k.State.Recorded().Integrated
	snap, err := comparer(ctx, c, k, &e.files).Work(ctx, integrated)
	if e.DiffProblems = schema.Reasons(err); err != nil {
		e.files = nil
	}
	if !k.Open() {
		return e
	}
	e.Gate, err = call.Session{Campaign: c}.Checklist(ctx, k.ID, integrated)
	e.GateProblems = schema.Reasons(err)
	if snap != nil {
		work := edits.Work{Site: site.Of(c), State: k.State, Snap: snap}
		e.findings, _ = findings.Follow(ctx, work, k.State.Verdicts) // The oldest of very many are still listed with their verdicts.
		e.Pointers = pointersTo(ctx, work)
		e.revision = state.Revision(k.State, snap.Subject)
		e.snap = &campaign.Snapshot{Subject: snap.Subject, Source: snap.Source, Dirs: snap.Dirs} // Its manifests are large.
	}
	return e
}

// comparer adds what it compares to files.
func comparer(ctx context.Context, c *campaign.Campaign, k *contract, files *changedFiles) changes.Comparer {
	return changes.Comparer{Site: site.Of(c), State: k.State, Visit: func(trees changes.Trees) error { return files.add(ctx, trees) }}
}

// pointerSection is a part of the pointers in a reviewer's briefing.
type pointerSection struct {
	Title string
	Lines []pointer
}

// pointer leads to a line of the diff if it has a file's Key.
type pointer struct {
	Text, Key string
	Line      int
}

func pointersTo(ctx context.Context, work edits.Work) (sections []pointerSection) {
	found, err := pointers.Find(ctx, work)
	if err != nil {
		return []pointerSection{{Title: "The pointers are unknown", Lines: []pointer{{Text: schema.Reasons(err)[0].Message}}}}
	}
	found.Checks = nil // The criteria show those.
	for _, section := range found.Sections() {
		shown := pointerSection{Title: section.Title}
		for _, text := range section.Lines {
			p := pointer{Text: text}
			if i := slices.IndexFunc(found.Lines, func(l pointers.Line) bool { return l.String() == text }); i >= 0 {
				p.Key, p.Line = keyOf(found.Lines[i].File), found.Lines[i].Number
			}
			shown.Lines = append(shown.Lines, p)
		}
		sections = append(sections, shown)
	}
	return sections
}

// since is what has changed from some earlier files to those that were examined.
type since struct {
	// Binding is that of the earlier files.
	Binding  string
	Problems []schema.Reason
	files    changedFiles
}

// compareWith takes an earlier revision's files from before, or if that is nil from the records.
func (e *examination) compareWith(ctx context.Context, c *campaign.Campaign, k *contract, revision string, before *evidence.Source) *since {
	s := &since{Binding: state.BindingIn(revision)}
	if before == nil {
		before = recordedSource(c, k.State, revision, e.snap.Integrated)
	}
	if before == nil {
		s.Problems = []schema.Reason{{Message: "The files that you saw were never recorded, and this board no longer has them. Read the whole diff."}}
		return s
	}
	apart, err := comparer(ctx, c, k, &s.files).Between(ctx, k.State.Baselines, *before, e.snap.Source)
	s.Problems = schema.Reasons(err)
	for _, file := range s.files {
		if slices.Contains(apart.Unkept, file.Path) {
			file.Notes = []string{"It has changed, but its earlier content was not kept: read it in the whole diff."}
		} else if slices.Contains(apart.Rebased, file.Path) {
			file.Notes = append(file.Notes, "The branch has changed this file since, so all that the work now does to it is shown.")
		}
	}
	return s
}

func recordedSource(c *campaign.Campaign, s *campaign.State, revision string, integrated bool) *evidence.Source {
	refs := []campaign.SourceRef{s.Identity.Source}
	for _, verdict := range s.Verdicts {
		refs = append(refs, verdict.Source)
	}
	for _, checkpoint := range s.Checkpoints {
		refs = append(refs, checkpoint.Source)
	}
	for _, run := range s.Runs {
		refs = append(refs, run.From)
	}
	for _, ref := range slices.DeleteFunc(refs, func(ref campaign.SourceRef) bool { return ref.Binding != state.BindingIn(revision) }) {
		if source, err := c.Source(ref); err == nil && state.RevisionOf(source, integrated) == revision {
			return &source
		}
	}
	return nil
}
