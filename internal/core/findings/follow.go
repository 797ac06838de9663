package findings

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/edits"
	"github.com/runagent/runagent/internal/core/state"
)

// mostFollowed bounds the findings that are followed at once, and around the lines shown on each side of one.
const (
	mostFollowed = 2 * mostFindings
	around       = 3
)

// Fate is what became of a finding's line, as a sentence.
type Fate string

// The fates.
const (
	Unchanged    Fate = "These lines are unchanged"
	Moved        Fate = "These lines have moved, and are otherwise unchanged"
	ChangedNear  Fate = "The line is unchanged, but lines near it have changed"
	Changed      Fate = "The line has changed"
	Removed      Fate = "The line was removed"
	FileGone     Fate = "The file is gone"
	StillDeleted Fate = "The file is still deleted"
	Restored     Fate = "The file is back"
	Unknown      Fate = "The file cannot be compared with the one that was reviewed"
)

// Excerpt is some lines of a file, numbered, with a mark on those that matter.
type Excerpt struct {
	File evidence.Path
	// Line is the number of the first that is marked, or of the one that follows a gap.
	Line  int
	Lines []string
}

// Followed is a finding with what became of its line. Then is empty if Now shows the same, and Now if there is no code.
type Followed struct {
	state.Finding
	Verdict   state.Verdict
	Fate      Fate
	Then, Now Excerpt
}

// Follow looks for the findings of some verdicts in the work as it is now. It gives the newest verdict's first,
// and counts the older ones that it leaves out.
func Follow(ctx context.Context, work edits.Work, verdicts []state.Verdict) (all []Followed, leftOut int) {
	changed := sync.OnceValue(func() []edits.File {
		files, _ := work.Changed(ctx) // Without them, a file that has a new name is only gone.
		return files
	})
	for _, verdict := range slices.Backward(verdicts) {
		for _, finding := range verdict.Findings {
			if len(all) == mostFollowed {
				leftOut++
				continue
			}
			f := Followed{Finding: finding, Verdict: verdict}
			f.follow(work, changed)
			all = append(all, f)
		}
	}
	return all, leftOut
}

func (f *Followed) follow(work edits.Work, changed func() []edits.File) {
	var then []string
	known := false
	if f.Content != "" {
		stored, err := work.Site.Object(f.Content) // The finding's words still count without it.
		then = edits.Lines(string(stored))
		known = err == nil
	}
	content, err := work.Now(f.File)
	switch now := edits.Lines(content); {
	case !work.Has(f.File):
		f.followGone(then, changed)
	case !known || err != nil:
		f.Fate = Unknown
		f.Now = excerpt(f.File, now, one(f.Line-1))
	default:
		f.compare(then, f.File, now)
		if f.Deleted {
			f.Fate = Restored
		}
	}
}

// followGone looks for the line in the files that the work adds, as after a rename.
func (f *Followed) followGone(then []string, changed func() []edits.File) {
	const tooShortToTell = 10
	f.Fate = FileGone
	f.Then = excerpt(f.File, then, one(f.Line-1))
	if f.Deleted {
		f.Fate = StillDeleted
		return
	}
	if f.Line > len(then) || len(strings.TrimSpace(then[f.Line-1])) < tooShortToTell {
		return
	}
	holders := slices.DeleteFunc(slices.Clone(changed()), func(file edits.File) bool {
		return !file.Added || onlyPlace(file.After, then[f.Line-1]) < 0
	})
	if len(holders) == 1 {
		f.compare(then, holders[0].Path, holders[0].After)
	}
}

// compare finds the line of then in now, which is the content of file.
func (f *Followed) compare(then []string, file evidence.Path, now []string) {
	i := f.Line - 1
	span, same := trace(then, now, i)
	f.Then = excerpt(f.File, then, one(i))
	f.Now = excerpt(file, now, span)
	switch {
	case len(then)+len(now) == 0:
		f.Fate = Unchanged
	case !same && span.Len() == 0:
		f.Fate = Removed
	case !same:
		f.Fate = Changed
	case !slices.Equal(near(then, i), near(now, span.Start)):
		f.Fate = ChangedNear
	case span.Start == i && file == f.File:
		f.Fate = Unchanged
	default:
		f.Fate = Moved
	}
	if f.Fate == Unchanged || f.Fate == Moved {
		f.Then = Excerpt{}
	}
}

// trace returns where line i of then is in now, if it is the same there, or else the lines that took its place.
func trace(then, now []string, i int) (span edits.Span, same bool) {
	if i >= len(then) { // An empty file has a line 1 to point at.
		return edits.Span{End: len(now)}, false
	}
	shift := 0
	for _, hunk := range edits.Compare(then, now) {
		if i < hunk.Old.Start {
			break
		}
		if i >= hunk.Old.End {
			shift = hunk.New.End - hunk.Old.End
			continue
		}
		if at := onlyPlace(now, then[i]); at >= 0 && onlyPlace(then, then[i]) >= 0 {
			return one(at), now[at] == then[i]
		}
		if hunk.Old.Len() == hunk.New.Len() {
			at := hunk.New.Start + i - hunk.Old.Start
			return one(at), now[at] == then[i]
		}
		return hunk.New, false
	}
	return one(i + shift), true
}

// onlyPlace returns the index of the one line with this text, however indented, or -1.
func onlyPlace(lines []string, text string) int {
	matches := func(line string) bool { return strings.TrimSpace(line) == strings.TrimSpace(text) }
	at := slices.IndexFunc(lines, matches)
	if at < 0 || slices.ContainsFunc(lines[at+1:], matches) {
		return -1
	}
	return at
}

func one(i int) edits.Span { return edits.Span{Start: i, End: i + 1} }

func near(lines []string, i int) []string { return lines[max(0, i-around):min(len(lines), i+around+1)] }

func excerpt(file evidence.Path, lines []string, marked edits.Span) Excerpt {
	const mostMarked = 12
	e := Excerpt{File: file, Line: max(1, min(marked.Start+1, len(lines)))}
	for i := max(0, marked.Start-around); i < min(len(lines), marked.End+around, marked.Start+mostMarked); i++ {
		mark := ' '
		if marked.Start <= i && i < marked.End {
			mark = '>'
		}
		e.Lines = append(e.Lines, fmt.Sprintf("%c %4d | %s", mark, i+1, edits.Excerpt(lines[i], 0)))
	}
	return e
}

// Title says whose finding it is.
func (f Followed) Title() string {
	return fmt.Sprintf("from the %s by %s", noun[f.Verdict.Verdict], f.Verdict.By)
}

var noun = map[state.Judgement]string{state.Approve: "approval", state.Reject: "rejection", state.Escalate: "escalation"}

// String gives the finding, its fate and the code. The reviewer's further lines are set in, so that none passes for its fate.
func (f Followed) String() string {
	text := strings.ReplaceAll(f.Text, "\n", "\n        ")
	lines := []string{fmt.Sprintf("%s:%d: %s", edits.Name(f.File), f.Line, text), string(f.Fate) + "."}
	if len(f.Then.Lines) > 0 {
		lines = append(append(lines, "Before:"), f.Then.Lines...)
	}
	if len(f.Now.Lines) > 0 {
		lines = append(append(lines, fmt.Sprintf("Now, at %s:%d:", edits.Name(f.Now.File), f.Now.Line)), f.Now.Lines...)
	}
	return strings.Join(lines, "\n")
}
