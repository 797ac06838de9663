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

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/state"
)

//go:embed page/*.html page/*.css page/*.js page/highlight/highlight.min.js
var files embed.FS

// All of these are made on first use, so that no other command pays for them.
var (
	style  = sync.OnceValue(func() string { return joined("board.css", "detail.css", "diff.css") })
	script = sync.OnceValue(func() string {
		return joined("highlight/highlight.min.js", "morph.js", "drafts.js", "diff.js", "comments.js", "panel.js", "act.js", "board.js")
	})
	// ownCode lets the page use its own one script and one style sheet.
	ownCode = sync.OnceValue(func() string {
		return "script-src 'sha256-" + digest(script()) + "'; style-src 'sha256-" + digest(style()) + "'"
	})
	templates = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("").Funcs(template.FuncMap{
			"clip": clip, "dollars": dollars, "stamp": stamp, "command": campaign.Command, "count": counted,
			"baselineOutcome": state.BaselineOutcome, "pullState": pullState, "toRepair": state.ToRepair, "directions": state.Directions,
			"short": func(digest string) string { return digest[:min(len(digest), 12)] },
			// Where an id must be cut, its end stays.
			"idStart": func(id string) string { return id[:max(len(id)-8, 0)] },
			"idEnd":   func(id string) string { return id[max(len(id)-8, 0):] },
		}).ParseFS(files, "page/*.html"))
	})
)

func joined(names ...string) string {
	var all strings.Builder
	for _, name := range names {
		text, _ := files.ReadFile("page/" + name) // They are embedded.
		all.Write(text)
		all.WriteString("\n")
	}
	return all.String()
}

// policy lets the page run its own code, and connect to what is given.
func policy(connect string) string {
	return "default-src 'none'; " + ownCode() + "; img-src data:; base-uri 'none'; form-action 'none'; connect-src " + connect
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
	return part{name, digest(name + "\n" + out.String()), template.HTML(out.String())}, nil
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

// page is the whole document. A report has Details, by contract; a live page asks for them.
type page struct {
	*snapshot
	Sections, Details []part
	Live              bool
}

// Style is the page's one style sheet.
func (page) Style() template.CSS { return template.CSS(style()) }

// Script is the page's one script.
func (page) Script() template.JS { return template.JS(script()) }

// Policy lets a live page ask its board, and a report nobody.
func (p page) Policy() string {
	if p.Live {
		return policy("'self'")
	}
	return policy("'none'")
}

// counted gives a number with its noun, as in "1 line" and "9,000 lines".
func counted(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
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
