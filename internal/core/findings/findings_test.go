package findings

import (
	"strings"
	"testing"

	"github.com/runagent/runagent/internal/core/edits"
	"github.com/runagent/runagent/internal/core/state"
)

func TestParse(t *testing.T) {
	for typed, want := range map[string]string{
		"a.go:3:See b.go:4: it, too":      "a.go:3: See b.go:4: it, too",
		" a b:c.go:3: Two\nlines. \r\n":   "a b:c.go:3: Two\nlines.",
		`"a:1:b.go":3:Say "x":4: y`:       `a:1:b.go:3: Say "x":4: y`,
		"a.go:Wrong":                      "is not PATH:LINE:TEXT",
		":3:Wrong":                        "is not PATH:LINE:TEXT",
		"a.go:3-5:Wrong":                  "is not PATH:LINE:TEXT",
		"a.go:0:Wrong":                    "lines count from 1",
		"a.go:99999999999999999999:Wrong": "has no line 99999999999999999999",
		"a.go:3: ":                        "needs some text",
		"a.go:3:" + strings.Repeat("x", maxTextBytes+1): "at most 2000 bytes",
	} {
		all, err := Parse([]string{typed, typed})
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && (len(all) != 1 || all[0].String() != want) {
			t.Errorf("Parse(%.40q) = %v, %v; want %q", typed, all, err, want)
		}
	}
	if _, err := Parse(make([]string, mostFindings+1)); err == nil || !strings.Contains(err.Error(), "at most 50 findings") {
		t.Errorf("too many findings: %v", err)
	}
}

// Each letter is a line, and the finding is about X.
func TestWhatBecameOfALine(t *testing.T) {
	for _, tt := range []struct {
		then, now string
		fate      Fate
		line      int
	}{
		{"abcdXefgh", "abcdXefgh", Unchanged, 5},
		{"abcdXefgh", "1bcdXefg2", Unchanged, 5},
		{"abcdXefgh", "12abcdXefgh", Moved, 7},
		{"bcdXefghijklmnopq", "hijklmnopqbcdXefg", Moved, 14},
		{"abcdXefgh", "abcd1Xefgh", ChangedNear, 6},
		{"abcdXefgh", "0abcd1efgh", Changed, 6},
		{"abcdXefgh", "abc1234fgh", Changed, 4},
		{"abcdXefgh", "abcdefgh", Removed, 5},
		{"abcdX", "abcd", Removed, 4},
		{"aXbcdXe", "a1bcdXe", Changed, 2}, // Its twin is not taken for it.
		{"aXb", "", Removed, 1},
	} {
		f := Followed{Finding: state.Finding{File: "app/f", Line: strings.Index(tt.then, "X") + 1}}
		f.compare(strings.Split(tt.then, ""), "app/f", strings.Split(tt.now, ""))
		if f.Fate != tt.fate || f.Now.Line != tt.line {
			t.Errorf("from %s to %s: got\n%s\nwant %q at line %d", tt.then, tt.now, f, tt.fate, tt.line)
		}
	}
}

func TestALineIsFollowedIntoARenamedFile(t *testing.T) {
	lines := []string{"package a", "func Round() {}"}
	f := Followed{Finding: state.Finding{File: "app/a.go", Line: 2, Text: "Empty.\nThe file is gone."}}
	f.followGone(lines, func() []edits.File { return []edits.File{{Path: "app/b.go", Added: true, After: lines}} })
	want := "app/a.go:2: Empty.\n        The file is gone.\n" + string(Moved) + ".\nNow, at app/b.go:2:\n     1 | package a\n>    2 | func Round() {}"
	if got := f.String(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
