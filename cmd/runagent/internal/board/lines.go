package board

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/core/findings"
)

// lineRange is the lines From to To of a file as it is now, both included.
type lineRange struct{ From, To int }

func (r lineRange) Len() int { return r.To - r.From + 1 }

// line is one line of a diff. Old and New are its numbers, or 0.
type line struct {
	Kind, Sign string
	Old, New   int
	// At is the line that a comment on it is about: for a removed line, the one in its place, or else the one before it.
	At       int
	Parts    []words
	Findings []findings.Followed
}

// block is some unchanged lines, some changed ones, or a gap where unchanged lines are left out.
type block struct {
	Changed bool
	Lines   []line
	Gap     *gap
}

type gap struct {
	lineRange
	// CanOpen says that a live page may ask for its lines. Near are those next to the lines that are shown, if there are many more.
	CanOpen bool
	Near    []lineRange
}

// moreLines is how many unchanged lines a page asks for at a time, on each side of a gap.
const moreLines = 20

// layout turns one file's hunks into blocks.
type layout struct {
	*diffFile
	// after are the file's lines as it is now, if known, and wanted those of them to show though they are unchanged.
	after  []string
	wanted []lineRange
	live   bool
	// old and now number the next line.
	old, now int
	// lineEnd is what ends every line, and so is no news. longest bounds a line.
	lineEnd string
	longest int
	// room is what the file may still take.
	room int
}

// layOut fills in the blocks, as far as room goes, and says what is left out.
func (f *diffFile) layOut(terms diffTerms, room int) {
	hunks := string(f.hunks)
	l := layout{diffFile: f, wanted: slices.Clone(terms.more[f.Key]), live: terms.live, old: 1, now: 1, lineEnd: "\n", longest: lineBytes, room: room}
	if slices.Contains(terms.whole, f.Key) {
		l.room, l.longest = math.MaxInt, math.MaxInt
	}
	if !f.New {
		l.after = slices.Collect(strings.Lines(f.content))
	}
	if endsInCRLF(hunks) {
		l.lineEnd = "\r\n"
	}
	for _, finding := range f.Findings {
		l.wanted = append(l.wanted, lineRange{finding.Now.Line - 3, finding.Now.Line + 3})
	}
	for text := range strings.Lines(hunks) {
		l.take(text)
	}
	f.CanGrow = terms.live && f.Unshown+f.Clipped > 0
	if f.Unshown += f.unread; f.Unshown == 0 && l.room >= 0 {
		l.skipTo(len(l.after)+1, true)
	}
	for _, b := range f.Blocks {
		if b.Changed {
			pairLines(b.Lines)
		}
	}
}

func endsInCRLF(hunks string) bool {
	for text := range strings.Lines(hunks) {
		if text[0] != '@' && text[0] != '\\' && !strings.HasSuffix(text, "\r\n") {
			return false
		}
	}
	return true
}

// take reads one line of git's.
func (l *layout) take(text string) {
	sign := text[:1]
	if l.room -= min(len(text), l.longest) + lineMarkup; l.room < 0 {
		if sign == "+" || sign == "-" {
			l.Unshown++
		}
		return
	}
	switch sign {
	case "@":
		fields := strings.Fields(text)
		old, now := firstLine(fields[1]), firstLine(fields[2])
		l.skipTo(now, false)
		l.old, l.now = old, now
	case "-":
		at := max(l.now-1, 1)
		if l.Deleted {
			at = l.old
		}
		l.add(line{Kind: "removed", Sign: sign, Old: l.old, At: at}, text[1:])
		l.old++
	case "+":
		l.add(line{Kind: "added", Sign: sign, New: l.now, At: l.now}, text[1:])
		l.now++
	case " ":
		l.addSame(text[1:])
	default: // The file has no newline at its end.
		last := &l.Blocks[len(l.Blocks)-1]
		of := &last.Lines[len(last.Lines)-1]
		of.Kind += " unended"
	}
}

// firstLine reads one side of a hunk's header, such as "-3,7". A side with no lines names the line before it.
func firstLine(side string) (first int) {
	length := 1
	_, _ = fmt.Sscanf(side[1:], "%d,%d", &first, &length) // A length of 1 is left out.
	return first + 1 - min(length, 1)
}

func (l *layout) addSame(text string) {
	l.add(line{Kind: "same", Old: l.old, New: l.now, At: l.now}, text)
	l.old++
	l.now++
}

func (l *layout) add(shown line, text string) {
	text = strings.TrimSuffix(text, l.lineEnd)
	if text = strings.TrimSuffix(text, "\n"); len(text) > l.longest {
		l.Clipped++
	}
	shown.Parts = []words{{Text: clip(l.longest, text)}}
	l.Findings = slices.DeleteFunc(l.Findings, func(f findings.Followed) bool {
		here := f.Now.File != "" && f.Now.Line == shown.New || l.Deleted && f.Deleted && f.Line == shown.Old
		if here {
			shown.Findings = append(shown.Findings, f)
		}
		return here
	})
	changed := shown.Sign != ""
	if n := len(l.Blocks); n == 0 || l.Blocks[n-1].Gap != nil || l.Blocks[n-1].Changed != changed {
		l.Blocks = append(l.Blocks, block{Changed: changed})
	}
	last := &l.Blocks[len(l.Blocks)-1]
	last.Lines = append(last.Lines, shown)
}

// skipTo passes the unchanged lines before the one with this number, and shows those that are wanted.
func (l *layout) skipTo(number int, atEnd bool) {
	isWanted := func(n int) bool {
		return n <= len(l.after) && slices.ContainsFunc(l.wanted, func(r lineRange) bool { return r.From <= n && n <= r.To })
	}
	for l.now < number {
		if isWanted(l.now) {
			l.addSame(l.after[l.now-1])
			continue
		}
		g := &gap{lineRange: lineRange{l.now, l.now}}
		for g.To+1 < number && !isWanted(g.To+1) {
			g.To++
		}
		g.CanOpen = l.live && g.To <= len(l.after)
		if g.Len() > 2*moreLines && g.From > 1 {
			g.Near = append(g.Near, lineRange{g.From, g.From + moreLines - 1})
		}
		if g.Len() > 2*moreLines && (!atEnd || g.To+1 < number) {
			g.Near = append(g.Near, lineRange{g.To - moreLines + 1, g.To})
		}
		l.Blocks = append(l.Blocks, block{Gap: g})
		l.old += g.Len()
		l.now += g.Len()
	}
}
