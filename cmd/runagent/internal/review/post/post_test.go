package post

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
)

var live = regexp.MustCompile(`<(?:a|img|script|details|!--)\b|class="language-|@\w`)

func FuzzNothingRendersLive(f *testing.F) {
	for _, seed := range []string{
		"![x](https://example.invalid/?secret)", "![x][r]\n\n[r]: https://example.invalid/a.png", `\![x](//example.invalid)`, "<img src=x>", "<details>",
		"&#64;owner and @acme/team", "https://example.invalid www.example.invalid", "```mermaid\ngraph\n```", "~~~math\nx\n~~~", "a\r<!-- runagent:approval -->", "a\xff@\xffb",
	} {
		f.Add(seed)
	}
	markdown := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
	f.Fuzz(func(t *testing.T, text string) {
		var page bytes.Buffer
		if err := markdown.Convert([]byte(Block(text)+"\n\n- "+Span(text)), &page); err != nil {
			t.Fatal(err)
		}
		if found := live.Find(page.Bytes()); found != nil {
			t.Errorf("%q renders %s in %s", text, found, &page)
		}
	})
}

func TestLineIsOneAndShort(t *testing.T) {
	if got := Line("\n first\x1b[2J\nsecond"); got != "first [2J" {
		t.Errorf("got %q", got)
	}
	if got := Line(strings.Repeat("é", 400) + "x"); got != strings.Repeat("é", 150)+"…" {
		t.Errorf("got %q", got)
	}
}

func TestScrubber(t *testing.T) {
	scrub := Scrubber("", "known-secret", "known-secret-longer")
	for text, want := range map[string]string{
		"a known-secret-longer b":                                     "a [redacted] b",
		"ghs_12345_eyJhbGciOi.eyJzdWIi-x_y.c2ln-_x, and":              "[redacted], and",
		"sk-ant-made-up-0123456789":                                   "[redacted]",
		"https://user:made-up@example.invalid/x":                      "https://[redacted]example.invalid/x",
		"Authorization: token " + strings.Repeat("a", 40):             "Authorization: token [redacted]",
		`API_KEY="madeup0123456789abc"`:                               `API_KEY="[redacted]"`,
		"-----BEGIN RSA PRIVATE KEY-----\nmade up, and cut off":       "[redacted]",
		"the task-runner-of-the-engine at " + strings.Repeat("a", 40): "the task-runner-of-the-engine at " + strings.Repeat("a", 40),
	} {
		if got := scrub(text); got != want {
			t.Errorf("%q gave %q", text, got)
		}
	}
}
