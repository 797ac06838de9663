package campaign

import (
	"context"
	"errors"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Note is what the author of a checkpoint supplies.
type Note struct {
	Summary, Next string
	Artifacts     []string
	// Dir is the author's working folder, the last place where an artifact is looked for.
	Dir        string
	Integrated bool
	// OnNote, if set, is told of files that cannot land, so that a run can still mend them.
	OnNote func(string)
}

// Checkpoint records a note with the binding of the source as it is now. A person's checkpoint
// also answers for that source, the inputs and the artifacts, and is a handoff.
func (c *Campaign) Checkpoint(ctx context.Context, by Caller, id string, note Note) (*Checkpoint, error) {
	var found schema.Findings
	found.Take(by.May(roles.Checkpoint))
	found.Take(checkText("--summary", note.Summary, "checkpoint"))
	found.Take(checkText("--next", "."+note.Next, "checkpoint"))
	if err := found.Err(); err != nil {
		return nil, err
	}
	if by.Run == "" {
		custody, err := c.Take(ctx, id)
		if err != nil {
			return nil, err
		}
		defer custody.Release()
	}
	s, snap, ref, err := c.look(ctx, by, id, note.Integrated)
	if err != nil {
		return nil, err
	}
	onContract := id != ""
	record := state.CheckpointRecord{Checkpoint: Checkpoint{
		By: by, Summary: note.Summary, Next: note.Next, Source: ref, Integrated: snap.Integrated && onContract,
	}}
	for _, path := range note.Artifacts {
		file, err := candidate.Cite(ctx, c.site, s, snap, note.Dir, path)
		found.Take(err)
		record.Artifacts = append(record.Artifacts, file)
	}
	if found.Err() == nil && state.Leads(by) {
		found.Take(c.answerFor(ctx, s, snap, &record))
	}
	if err := found.Err(); err != nil {
		return nil, err
	}
	if note.OnNote != nil && onContract {
		refusal, _ := errors.AsType[schema.Refusal](candidate.Unlandable(ctx, c.site, s, snap)) // A fault is left for the gate to meet.
		if !snap.Integrated {
			protected, _ := state.RefuseProtected(c.Config, s, snap.Source.Changed(), "")
			refusal = append(refusal, protected...)
		}
		for _, reason := range refusal {
			note.OnNote(strings.Join(reason.Paths, ", ") + ": " + reason.Message)
		}
	}
	return &record.Checkpoint, c.site.Update(ctx, id, func(now *State) (state.Record, error) {
		if by.Run == "" && now.Digest != s.Digest {
			return nil, schema.Refuse(now.Busy())
		}
		return record, state.AdmitCall(now, by)
	})
}

// answerFor adds to a person's checkpoint the identity and the inputs that they answer for.
func (c *Campaign) answerFor(ctx context.Context, s *State, snap *Snapshot, record *state.CheckpointRecord) (err error) {
	identity := s.Identity
	if !snap.Integrated {
		if identity, err = candidate.Adopt(c.site, s, record.By, record.Source, snap, true); err != nil {
			return err
		}
	}
	kept, err := candidate.Reread(ctx, c.site, s, identity.Artifacts, func(evidence.File) bool { return true })
	if err != nil {
		return err
	}
	identity.Artifacts = candidate.Latest(kept, record.Artifacts)
	record.Identity = &identity
	record.Inputs, err = candidate.ReadInputs(ctx, c.site, s.Contract)
	return err
}

// look reads and stores the source that a call is about. For a run, the run says which that is.
func (c *Campaign) look(ctx context.Context, by Caller, id string, integrated bool) (s *State, snap *Snapshot, ref SourceRef, err error) {
	if s, err = c.State(id); err != nil {
		return nil, nil, ref, err
	}
	if err := state.AdmitCall(s, by); err != nil {
		return nil, nil, ref, err
	}
	if run := s.Run(by.Run); run != nil {
		switch state.ModeOf(run.RunStart) {
		case state.Judging:
			return s, &Snapshot{}, ref, nil
		case state.NoContract:
			if snap, err = candidate.Observe(ctx, c.site, s, true); err != nil {
				return nil, nil, ref, err
			}
			return s, snap, SourceRef{Binding: snap.Binding}, nil
		}
		integrated = run.Integrated
	}
	if snap, err = candidate.Observe(ctx, c.site, s, integrated); err != nil {
		return nil, nil, ref, err
	}
	ref, err = c.Keep(snap)
	return s, snap, ref, err
}
