package roles

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxNotes     = 20
	maxPaths     = 50
	maxNoteBytes = 8000
)

var backticks = regexp.MustCompile("`+")

// fence sets text apart. The fence is longer than any inside it, and every line
// is indented, so that none can end the fence or pass for a heading.
func fence(text string) string {
	width := 3
	for _, run := range backticks.FindAllString(text, -1) {
		width = max(width, len(run)+1)
	}
	mark := strings.Repeat("`", width)
	text = visible(strings.TrimRight(strings.ReplaceAll(text, "\r\n", "\n"), "\n"))
	return mark + "\n    " + strings.ReplaceAll(text, "\n", "\n    ") + "\n" + mark
}

// visible spells out the characters that could start a line, reorder one or drive a terminal.
func visible(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// inline keeps a name or a path on its line, by quoting it when it needs that.
func inline(text string) string {
	if quoted := strconv.Quote(text); quoted[1:len(quoted)-1] != text || strings.Contains(text, "`") {
		return quoted
	}
	return text
}

func globs(list []string) string {
	quoted := make([]string, len(list))
	for i, glob := range list {
		quoted[i] = strconv.Quote(glob)
	}
	return strings.Join(quoted, ", ")
}

func paths(list []string) string {
	var lines []string
	for _, path := range list[:min(len(list), maxPaths)] {
		lines = append(lines, inline(path))
	}
	text := fence(strings.Join(lines, "\n"))
	if more := len(list) - maxPaths; more > 0 {
		text += fmt.Sprintf("\n(%d more are not shown.)", more)
	}
	return text
}

func notes(list []Note) string {
	var parts []string
	if more := len(list) - maxNotes; more > 0 {
		parts, list = []string{fmt.Sprintf("(%d earlier ones are not shown.)", more)}, list[more:]
	}
	for _, n := range list {
		parts = append(parts, note(n))
	}
	return strings.Join(parts, "\n\n")
}

func note(n Note) string {
	return fmt.Sprintf("%.200q:\n%s", n.Title, fence(shorten(n.Text)))
}

// shorten keeps both ends, because a summary leads with its point and a log ends with it.
func shorten(text string) string {
	if len(text) <= maxNoteBytes {
		return text
	}
	head, tail := maxNoteBytes/2, len(text)-maxNoteBytes/2
	for head > 0 && !utf8.RuneStart(text[head]) {
		head--
	}
	for tail < len(text) && !utf8.RuneStart(text[tail]) {
		tail++
	}
	return fmt.Sprintf("%s\n(%d bytes are not shown.)\n%s", text[:head], tail-head, text[tail:])
}
