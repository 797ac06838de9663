package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/term"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/schema"
)

// printer writes text for people. Every string that it formats is made inert, since almost
// any of them may come from an agent.
type printer struct {
	w        io.Writer
	terminal bool
	colour   bool
	// quiet drops text, because stdout is kept for JSON.
	quiet  bool
	failed error
}

func newPrinter(f *os.File) *printer {
	terminal := term.IsTerminal(int(f.Fd()))
	return &printer{w: f, terminal: terminal, colour: terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// style is an SGR parameter.
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

// styled is text that [printer.line] colours after making it inert.
type styled struct {
	style style
	text  string
}

func (s style) of(format string, args ...any) styled { return styled{s, fmt.Sprintf(format, args...)} }

func control(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// inert spells out control characters and bidirectional overrides. Tabs and line ends stay.
func inert(text string) string {
	var out strings.Builder
	for i, r := range text {
		if r == '\n' || r == '\t' || strings.HasPrefix(text[i:], "\r\n") || !control(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// line prints one line. Further lines inside an argument are set off, so that they cannot
// pose as runagent's own.
func (p *printer) line(format string, args ...any) {
	for i, arg := range args {
		s, ok := arg.(styled)
		if _, number := arg.(int); number {
			continue
		} else if !ok {
			s = styled{plain, fmt.Sprint(arg)}
		}
		args[i] = p.paint(s.style, strings.ReplaceAll(inert(strings.TrimRight(s.text, "\r\n")), "\n", "\n    | "))
	}
	p.write(fmt.Sprintf(format, args...) + "\n")
}

// paint colours a text that is inert.
func (p *printer) paint(s style, text string) string {
	if !p.colour || s == plain {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// block prints a text of many lines, such as a diff or a prompt.
func (p *printer) block(text string) { p.write(inert(text)) }

func (p *printer) write(text string) {
	if !p.quiet && p.failed == nil {
		_, p.failed = io.WriteString(p.w, text)
	}
}

func (p *printer) json(value any) {
	encoder := json.NewEncoder(inertJSON{p.w})
	encoder.SetEscapeHTML(false)
	p.failed = encoder.Encode(value)
}

// inertJSON escapes the controls that JSON allows and a terminal obeys. They can occur only in strings.
// It takes whole values, and copies nothing, since a long campaign's status is tens of megabytes.
type inertJSON struct{ w io.Writer }

func (j inertJSON) Write(text []byte) (int, error) {
	for rest := text; ; {
		i := bytes.IndexFunc(rest, func(r rune) bool { return r != '\n' && control(r) })
		if i < 0 {
			_, err := j.w.Write(rest)
			return len(text), err
		}
		r, size := utf8.DecodeRune(rest[i:])
		if _, err := j.w.Write(rest[:i]); err != nil {
			return 0, err
		}
		if _, err := fmt.Fprintf(j.w, `\u%04x`, r); err != nil {
			return 0, err
		}
		rest = rest[i+size:]
	}
}

// shownPaths bounds the files listed under one reason; --json has more.
const shownPaths = 20

func (p *printer) reasons(reasons []schema.Reason) {
	for i, r := range reasons {
		p.line("%s: %s", red.of("%s", r.Code), r.Message)
		p.paths(r)
		if i+1 == len(reasons) || reasons[i+1].Next != r.Next {
			p.line("  %s %s", dim.of("next:"), r.Next)
		}
	}
}

func (p *printer) paths(r schema.Reason) {
	for i, path := range r.Paths {
		if i == shownPaths {
			p.line("    and %d more", len(r.Paths)-i)
			break
		}
		if !strings.HasPrefix(r.Message, path+":") {
			p.line("    %s", path)
		}
	}
}

func (p *printer) next(command string) { p.line("%s %s", dim.of("next:"), command) }

func cost(usd *float64) string {
	if usd == nil {
		return "cost unknown"
	}
	return "$" + strconv.FormatFloat(*usd, 'f', 4, 64)
}

// runCost marks an estimate as one.
func runCost(run *campaign.Run) string {
	if run.CostEstimated {
		return cost(run.CostUSD) + " (estimated)"
	}
	return cost(run.CostUSD)
}

func short(digest string) string { return digest[:min(len(digest), 12)] }

// counted is a number with its noun, as in "1 run" and "2 runs".
func counted(n int, noun string) string { return english.Plural(n, noun, "") }

// headline is the start of a text, on one line.
func headline(text string) string {
	words := []rune(strings.Join(strings.Fields(text), " "))
	if len(words) > 72 {
		return string(words[:71]) + "…"
	}
	return string(words)
}
