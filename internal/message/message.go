// Package message writes the message of the commit that lands a contract's work.
//
// A goal, a title and a summary are other people's text, an agent's among them. Each is put on one
// line, and never begins a line of the body in a form that git reads as a trailer.
package message

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/runagent/runagent/internal/lazy"
)

// Work is what a message tells of.
type Work struct {
	// Title and Summary may be empty.
	ID, Goal, Title, Summary string
	// Digest is the manifest digest of the commit's tree, and Reviewed the binding that was approved.
	Digest, Reviewed string
	// CloseNothing keeps the goal, the title and the summary from closing an issue on a forge.
	CloseNothing bool
	// Requested says that the id was made from the goal, so the default subject does without it.
	Requested bool
	// Reverts is the commit that this one undoes, or "".
	Reverts string

	// opening is the part of the goal from which a title is made.
	opening string
}

// maxSubject is the usual limit of a subject, and maxLine commitlint's for a line of the body.
const maxSubject, maxLine = 72, 100

var (
	placeholder = lazy.Regexp(`\{\s*\w+\s*\}`)
	// conventionalPrefix is the "type(scope)!: " of Conventional Commits.
	conventionalPrefix = lazy.Regexp(`^(?:build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(?:\([^()]*\))?!?: `)
	// readByGit matches the start of a trailer, a comment, or the patch that ends a message.
	readByGit = lazy.Regexp(`^(?:[\w-]+ ?:|BREAKING CHANGE:|---|#)`)
	trailer   = lazy.Regexp(`^[\w-]+: `)
	// paragraphEnd matches a blank line, or the start of a list.
	paragraphEnd = lazy.Regexp(`\n\s*(?:\n|[-*] )`)
)

// Check refuses a template with a placeholder that Write does not know.
func Check(template string) error {
	for _, found := range placeholder().FindAllString(template, -1) {
		if !slices.Contains([]string{"{id}", "{goal}", "{title}", "{summary}"}, found) {
			return fmt.Errorf("the message has the unknown placeholder %s: use {id}, {goal}, {title} or {summary}", found)
		}
	}
	return nil
}

// Write fills in a template, or the default for "", and adds the trailers.
func Write(template string, w Work) string {
	if w.opening = w.Goal; w.Requested { // People write a request as they do a commit's message.
		w.opening = paragraphEnd().Split(w.Goal, 2)[0]
	}
	for _, text := range []*string{&w.Goal, &w.opening, &w.Title, &w.Summary} {
		if *text = oneLine(*text); w.CloseNothing {
			*text = closeNothing(*text)
		}
	}
	if template == "" && w.Requested {
		template = requestTemplate(w)
	}
	if template == "" {
		return WithTrailers(byDefault(w), w)
	}
	subject, body, _ := strings.Cut(strings.TrimSpace(strings.ReplaceAll(template, "\r\n", "\n")), "\n")
	subject, w.Title = titled(subject, w)
	lines := []string{cmp.Or(strings.TrimSpace(w.fill(subject)), w.ID)}
	if strings.HasPrefix(lines[0], "Runagent-") {
		lines[0] = "> " + lines[0]
	}
	for line := range strings.SplitSeq(body, "\n") {
		filled := strings.TrimRight(w.fill(line), " \t")
		switch {
		case filled == "" && lines[len(lines)-1] == "":
			continue
		case filled != line && readByGit().MatchString(filled) && !readByGit().MatchString(line):
			filled = wrap("> " + filled)
		case filled != line && !trailer().MatchString(line):
			filled = wrap(filled)
		}
		lines = append(lines, filled)
	}
	if w.Reverts != "" { // In git's own words, which other programs know.
		rest := strings.TrimLeft(strings.Join(lines[1:], "\n"), "\n")
		lines = []string{lines[0], "", "This reverts commit " + w.Reverts + ".", "", rest}
	}
	return WithTrailers(strings.Join(lines, "\n"), w)
}

// requestTemplate has the goal in the body only if the subject does not say it all.
func requestTemplate(w Work) string {
	if _, title := titled("{title}", w); title == w.Goal || w.Reverts != "" {
		return "{title}"
	}
	return "{title}\n\nThe goal was: {goal}"
}

// WithTrailers returns a message that ends in runagent's trailers, and has each of them once.
// They join the trailers that the message already ends in.
func WithTrailers(text string, w Work) string {
	own := []string{"Runagent-Contract: " + w.ID, "Runagent-Digest: " + w.Digest, "Runagent-Reviewed: " + w.Reviewed}
	lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
		return slices.ContainsFunc(own, func(t string) bool { return strings.HasPrefix(line, trailer().FindString(t)) })
	})
	text = strings.TrimRight(strings.Join(lines, "\n"), " \n")
	last := strings.LastIndex(text, "\n\n")
	if last < 0 || slices.ContainsFunc(strings.Split(text[last+2:], "\n"), func(line string) bool { return !trailer().MatchString(line) }) {
		text += "\n"
	}
	return text + "\n" + strings.Join(own, "\n") + "\n"
}

// Printable returns a message that a program has edited, less what could move a cursor.
func Printable(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) || r == '\n' || r == '\t' {
			return r
		}
		return -1
	}, text))
}

func byDefault(w Work) string {
	subject := w.ID + ": " + cmp.Or(w.Title, w.Goal)
	if runes := []rune(subject); len(runes) > maxSubject {
		subject = string(runes[:maxSubject-1]) + "…"
	} else if w.Title == "" {
		return subject
	}
	return subject + "\n\nThe goal was: " + w.Goal
}

func (w Work) fill(template string) string {
	return strings.NewReplacer("{id}", w.ID, "{goal}", w.Goal, "{title}", w.Title, "{summary}", w.Summary).Replace(template)
}

// titled returns the subject's template and the title to put in it. Under Conventional Commits, a
// title's own type replaces the template's, and one that is made from the goal follows their style.
func titled(subject string, w Work) (template, title string) {
	title = w.Title
	if title == "" {
		title, _, _ = strings.Cut(w.opening, ". ")
	}
	prefix := conventionalPrefix().FindString(subject)
	if own := conventionalPrefix().FindString(title); own != "" && prefix != "" && strings.Contains(subject, "{title}") {
		subject = own + strings.TrimPrefix(subject, prefix)
		title = strings.TrimPrefix(title, own)
	}
	if w.Title != "" {
		return subject, title
	}
	room := maxSubject - utf8.RuneCountInString(w.fill(subject))
	if title = shorten(title, max(room, maxSubject/2)); prefix != "" {
		title = lowerStart(strings.TrimRight(title, "."))
	}
	return subject, title
}

// shorten cuts a text to at most that many characters, between words if it can.
func shorten(text string, limit int) string {
	runes := []rune(text)
	if len(runes) <= limit {
		return text
	}
	text = string(runes[:limit-1])
	if space := strings.LastIndexByte(text, ' '); space > 0 {
		text = text[:space]
	}
	return text + "…"
}

// lowerStart puts the first letter in lower case, or the first word if that is all capitals.
func lowerStart(text string) string {
	start, _, _ := strings.Cut(text, " ")
	if start != strings.ToUpper(start) {
		_, size := utf8.DecodeRuneInString(text)
		start = text[:size]
	}
	return strings.ToLower(start) + text[len(start):]
}

func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) || unicode.IsSpace(r) }), " ")
}

// wrap breaks a long line between words, and quotes a new line that git would not take for prose.
func wrap(line string) string {
	var lines []string
	for len(line) > maxLine {
		end := strings.LastIndexByte(line[:maxLine+1], ' ')
		if end <= len("> ") { // One word fills the line.
			rest := strings.IndexByte(line[maxLine:], ' ')
			if rest < 0 {
				break
			}
			end = maxLine + rest
		}
		lines = append(lines, line[:end])
		if line = line[end+1:]; readByGit().MatchString(line) {
			line = "> " + line
		}
	}
	return strings.Join(append(lines, line), "\n")
}
