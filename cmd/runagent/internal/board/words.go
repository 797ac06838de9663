package board

import (
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/core/edits"
	"github.com/runagent/runagent/internal/lazy"
)

// words are a piece of a line. Changed marks one that the line's other version does not have.
type words struct {
	Text    string
	Changed bool
}

var word = lazy.Regexp(`[\pL\pN_]+|\s+|.`)

// pairLines pairs the removed lines of a block with the added ones that follow.
func pairLines(lines []line) {
	removed := slices.IndexFunc(lines, func(l line) bool { return l.Sign == "+" })
	for i := range max(removed, 0) {
		lines[i].At = lines[min(removed+i, len(lines)-1)].At
		if removed+i < len(lines) {
			markWords(&lines[i], &lines[removed+i])
		}
	}
}

// markWords marks where two versions of a line differ.
func markWords(old, now *line) {
	if len(old.Parts[0].Text)+len(now.Parts[0].Text) > lineBytes {
		return
	}
	before, after := word().FindAllString(old.Parts[0].Text, -1), word().FindAllString(now.Parts[0].Text, -1)
	var gone, come []edits.Span
	for _, hunk := range edits.Compare(before, after) {
		gone, come = append(gone, hunk.Old), append(come, hunk.New)
	}
	oldParts, kept := cutAt(before, gone)
	newParts, _ := cutAt(after, come)
	if 4*kept >= min(len(old.Parts[0].Text), len(now.Parts[0].Text)) { // Or they are two lines that have little to do with each other.
		old.Parts, now.Parts = oldParts, newParts
	}
}

// cutAt joins a line's words into parts, and counts the bytes that are unchanged and not blank.
func cutAt(all []string, changed []edits.Span) (parts []words, kept int) {
	add := func(some []string, isChanged bool) {
		text := strings.Join(some, "")
		if text != "" {
			parts = append(parts, words{text, isChanged})
		}
		if !isChanged {
			kept += len(strings.TrimSpace(text))
		}
	}
	at := 0
	for _, span := range changed {
		add(all[at:span.Start], false)
		add(all[span.Start:span.End], true)
		at = span.End
	}
	add(all[at:], false)
	return parts, kept
}
