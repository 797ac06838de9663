package board

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/state"
)

var (
	//go:embed page/*.html
	files embed.FS
	//go:embed page/board.css
	style string
	//go:embed page/board.js
	script string
)

// templates are parsed on first use, so that no other command pays for them.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"clip": clip, "dollars": dollars, "stamp": stamp, "command": campaign.Command,
		"baselineOutcome": state.BaselineOutcome,
		"short":           func(digest string) string { return digest[:min(len(digest), 12)] },
	}).ParseFS(files, "page/*.html"))
})

// policy lets the page use its own one script and one style sheet, and connect to what is given.
func policy(connect string) string {
	return "default-src 'none'; script-src 'sha256-" + digest(script) + "'; style-src 'sha256-" + digest(style) +
		"'; img-src data:; base-uri 'none'; form-action 'none'; connect-src " + connect
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.StdEncoding.EncodeToString(sum[:])
}

// part is a piece of the page, which an open page replaces when its digest changes.
type part struct {
	Name   string        `json:"name"`
	Digest string        `json:"digest"`
	HTML   template.HTML `json:"html"`
}

// render is the only way by which a campaign's text reaches the page. The template escapes
// markup, and then control characters and bidirectional overrides are spelled out.
func render(name string, view any) (part, error) {
	var raw, out strings.Builder
	if err := templates().ExecuteTemplate(&raw, name+".html", view); err != nil {
		return part{}, err
	}
	out.Grow(raw.Len())
	for _, r := range raw.String() {
		if r == '\n' || r == '\t' || !unicode.IsControl(r) && (r < unicode.MaxASCII || !unicode.Is(unicode.Bidi_Control, r)) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return part{name, digest(out.String()), template.HTML(out.String())}, nil
}

func renderSections(s *snapshot) ([]part, error) {
	var parts []part
	for _, section := range sections {
		p, err := render(section.name, section.view(s))
		if err != nil {
			return nil, err
		}
		parts = append(parts, p)
	}
	return parts, nil
}

// renderPage gives the whole document. A report has details, by contract; a live page asks for them.
func renderPage(s *snapshot, sections []part, details []part, live bool) (string, error) {
	page := struct {
		*snapshot
		Sections, Details []part
		Live              bool
		Policy            string
		Style             template.CSS
		Script            template.JS
	}{s, sections, details, live, policy("'none'"), template.CSS(style), template.JS(script)}
	if live {
		page.Policy = policy("'self'")
	}
	whole, err := render("page", page)
	return string(whole.HTML), err
}

func clip(limit int, text string) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

func dollars(usd float64) string { return campaign.Spend{USD: usd}.String() }

func stamp(t time.Time) string { return t.Local().Format("Jan 2 15:04:05") }

// percent is at most 100, and 0 of nothing.
func percent(part, whole float64) float64 {
	if whole <= 0 {
		return 0
	}
	return math.Round(min(part/whole, 1)*1e4) / 100
}
