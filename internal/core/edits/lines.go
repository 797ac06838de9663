package edits

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Lines splits a file's content. A byte-order mark and the kind of line ending make no difference.
func Lines(content string) (lines []string) {
	if decoded, _, err := transform.String(unicode.BOMOverride(transform.Nop), content); err == nil {
		content = decoded
	}
	for line := range strings.Lines(content) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines
}

// Span is the lines from the index Start up to, but not including, End.
type Span struct{ Start, End int }

// Len counts its lines.
func (s Span) Len() int { return s.End - s.Start }

// Hunk says that some old lines gave way to some new ones. One of the two may be empty.
type Hunk struct{ Old, New Span }

// Compare returns the differences between two versions of a file, in order.
func Compare(before, after []string) (hunks []Hunk) {
	joined := func(lines []string) []byte {
		return []byte(strings.Join(append(lines[:len(lines):len(lines)], ""), "\n"))
	}
	var at Hunk // It grows at its ends, until a line is the same in both.
	flush := func() {
		if at = at.trimmed(before, after); at.Old.Len()+at.New.Len() > 0 {
			hunks = append(hunks, at)
		}
	}
	_, patch, _ := strings.Cut(string(diff.Diff("old", joined(before), "new", joined(after))), "+++ new\n")
	old, now := 0, 0
	for line := range strings.Lines(patch) {
		switch line[0] {
		case '-':
			old++
			at.Old.End = old
			continue
		case '+':
			now++
			at.New.End = now
			continue
		case '@':
			var oldCount, newCount int
			_, _ = fmt.Sscanf(line, "@@ -%d,%d +%d,%d", &old, &oldCount, &now, &newCount)
			old -= min(oldCount, 1) // A range that has lines counts from 1.
			now -= min(newCount, 1)
		default:
			old++
			now++
		}
		flush()
		at = Hunk{Span{old, old}, Span{now, now}}
	}
	flush()
	return hunks
}

// trimmed leaves out equal lines at both ends, which the diff takes for changed if they are not unique.
func (h Hunk) trimmed(before, after []string) Hunk {
	for h.Old.Len() > 0 && h.New.Len() > 0 && before[h.Old.Start] == after[h.New.Start] {
		h.Old.Start++
		h.New.Start++
	}
	for h.Old.Len() > 0 && h.New.Len() > 0 && before[h.Old.End-1] == after[h.New.End-1] {
		h.Old.End--
		h.New.End--
	}
	return h
}

// Excerpt shortens a line for showing, and keeps the part around the byte at focus.
func Excerpt(line string, focus int) string {
	const width = 200
	if len(line) <= width {
		return strings.ToValidUTF8(line, "\uFFFD")
	}
	start := max(0, min(focus-width/4, len(line)-width))
	text := strings.ToValidUTF8(line[start:start+width], "")
	if start > 0 {
		text = "…" + text
	}
	if start+width < len(line) {
		text += "…"
	}
	return text
}

// Name spells a path so that it stays on its line.
func Name[S ~string](path S) string {
	if quoted := strconv.Quote(string(path)); quoted[1:len(quoted)-1] != string(path) {
		return quoted
	}
	return string(path)
}
