package call

import (
	"strings"
	"testing"
	"time"
)

func TestSlug(t *testing.T) {
	for text, want := range map[string]string{
		"Fix the rounding of halves":        "fix-the-rounding-of-halves",
		"one two three four five six seven": "one-two-three-four-five-six",
		"Don't round Café's prices":         "dont-round-cafes-prices",
		"../../$(rm -rf) `x`.r1":            "rm-rf-x-r1",
		strings.Repeat("a", 50) + " b":      strings.Repeat("a", 40),
		"四捨五入":                              "",
	} {
		if got := slug(text, 40); got != want {
			t.Errorf("slug(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestParseSince(t *testing.T) {
	now := time.Date(2030, 3, 10, 8, 30, 0, 0, time.FixedZone("", 2*60*60))
	for text, want := range map[string]string{
		"12h": "2030-03-09 20:30", "3d": "2030-03-07 08:30", "today": "2030-03-10 00:00", "yesterday": "2030-03-09 00:00",
		"07:00": "2030-03-10 07:00", "18:00": "2030-03-09 18:00", "2030-03-01": "2030-03-01 00:00", "2030-03-01T10:00:00Z": "2030-03-01 12:00",
		"2030-03-11": "refused", "-1h": "refused", "12": "refused", "soon": "refused",
	} {
		got := "refused"
		if since, err := parseSince(text, now); err == nil {
			got = since.In(now.Location()).Format("2006-01-02 15:04")
		}
		if got != want {
			t.Errorf("--since %s is %s, want %s", text, got, want)
		}
	}
}
