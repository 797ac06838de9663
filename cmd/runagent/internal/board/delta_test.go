package board

import (
	"html/template"
	"regexp"
	"testing"
)

func TestLeaveOutSame(t *testing.T) {
	// In the table, [a] is an element with the key a, [a:x] one that holds x, and {a2} stands for two from a on.
	element, stub := regexp.MustCompile(`\[(\w):?(\w*)\]`), regexp.MustCompile(`\{(\w)(\d)\}`)
	markup := func(short string) template.HTML {
		short = element.ReplaceAllString(short, `<p data-key="$1">$2</p>`)
		return template.HTML(stub.ReplaceAllString(short, `<template data-same="$2" data-key="$1"></template>`))
	}
	for _, c := range []struct{ name, old, fresh, want string }{
		{"no change", "[a][b][c]", "[a][b][c]", "{a3}"},
		{"one changes", "[a][b][c][d]", "[a][b:x][c][d]", "{a1}[b:x]{c2}"},
		{"one comes", "[a][c]", "[a][b][c]", "{a1}[b]{c1}"},
		{"one goes", "[a][b][c]", "[a][c]", "{a1}{c1}"},
		{"one moves", "[a][b][c]", "[c][a][b]", "{c1}{a2}"},
		{"text was between them", "[a] [b]", "[a][b]", "{a1}{b1}"},
		{"text comes between them", "[a][b]", "[a] [b]", "{a1} {b1}"},
		{"a key is not unique", "[a][a][b]", "[a][a][b]", "[a][a]{b1}"},
		{"an attribute changes", "[a]", `<p data-key="a" class="x"></p>`, `<p data-key="a" class="x"></p>`},
		{"no key", "<p>x</p>", "<p>x</p>", "<p>x</p>"},
		{"within an element", "<div>[a][b]</div>", "<div>[a][b:x]</div>", "<div>{a1}[b:x]</div>"},
		{"into another element", "<div>[a]</div>", "<section>[a]</section>", "<section>[a]</section>"},
	} {
		var s sent
		s.remember([]part{{Name: "rows", Digest: "old", HTML: markup(c.old)}})
		got, err := s.shorten(part{Name: "rows", Digest: "fresh", HTML: markup(c.fresh)}, []string{"other", "old"})
		if err != nil || got.HTML != markup(c.want) {
			t.Errorf("%s: got %s, %v, want %s", c.name, got.HTML, err, markup(c.want))
		}
	}
}
