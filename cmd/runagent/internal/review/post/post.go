// Package post makes other people's text safe to store and to post as Markdown.
package post

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/runagent/runagent/internal/lazy"
)

// The limits, in bytes before escaping. With them a post stays within GitHub's 65,536 characters.
const (
	maxLine  = 300
	maxBlock = 6000
)

func clip(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.Map(func(r rune) rune {
		if r != '\n' && unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			return ' '
		}
		return r
	}, strings.ToValidUTF8(text, ""))
}

// Line keeps the start of a text's first line. Scrub first: a secret that is cut is not found.
func Line(text string) string {
	first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return strings.TrimSpace(clip(first, maxLine))
}

// A space of no width breaks up what a forge would link to or notify, and shows the same.
var inert = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "[", `\[`, "]", `\]`, "~", `\~`, "$", `\$`, "&", "&amp;", "<", "&lt;", ">", "&gt;",
	"@", "@\u200b", "#", "#\u200b", "://", ":\u200b//", "www.", "www\u200b.",
)

// shortReference matches the references that have no "#": Gitea's !7 and GitHub's GH-7. After a word
// such as "fixes" in a title or a description, they would close what they name.
var shortReference = lazy.Regexp(`(?i)(!|\bGH-)(\d)`)

func unreferenced(text string) string { return shortReference().ReplaceAllString(text, "$1\u200b$2") }

// Span is a [Line] in which no image, link, markup or mention works.
func Span(text string) string { return inert.Replace(unreferenced(Line(text))) }

// Title is a short [Line] that mentions nobody and closes nothing. A title is not Markdown.
func Title(text string) string {
	return strings.NewReplacer("@", "@\u200b", "#", "#\u200b", "://", ":\u200b//").Replace(unreferenced(clip(Line(text), 120)))
}

// Block is a quotation of many lines, as inert as a [Span].
func Block(text string) string {
	return "> " + strings.ReplaceAll(inert.Replace(unreferenced(clip(strings.TrimSpace(text), maxBlock))), "\n", "\n> ")
}

// credentials match by shape. The first group stays.
var credentials = sync.OnceValue(func() []*regexp.Regexp {
	return []*regexp.Regexp{
		regexp.MustCompile(`(?s)()-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END [A-Z ]*-----|$)`),
		regexp.MustCompile(`()(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|\bsk-|\b[sr]k_live_|\bnpm_|\bAIza)[\w.-]{16,}`),
		regexp.MustCompile(`()\b(?:AKIA|ASIA)[0-9A-Z]{16}\b`),
		regexp.MustCompile(`()\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*`),
		regexp.MustCompile(`(hooks\.slack\.com/)[\w/]+`),
		regexp.MustCompile(`(://)[^/\s:@]*:[^/\s@]+@`),
		regexp.MustCompile(`(?i)(\b(?:bearer|basic|token) +)[\w.+/=-]{24,}`),
		regexp.MustCompile(`(?i)((?:token|secret|password|api[_-]?key)\w*["']? *[:=] *["']?)[\w.+/=-]{16,}`),
	}
})

// Scrubber returns a function that masks these secrets, and whatever has the shape of a credential.
func Scrubber(secrets ...string) func(string) string {
	const mask = "[redacted]"
	secrets = slices.DeleteFunc(slices.Clone(secrets), func(s string) bool { return len(s) < 6 })
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return func(text string) string {
		for _, secret := range secrets {
			text = strings.ReplaceAll(text, secret, mask)
		}
		for _, shape := range credentials() {
			text = shape.ReplaceAllString(text, "${1}"+mask)
		}
		return text
	}
}
