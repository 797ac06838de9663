package watch

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/runagent/runagent/cmd/runagent/internal/review/post"
	"github.com/runagent/runagent/internal/forge"
)

var seventh = forge.Ref{Repo: "acme/engine", Number: 7}

func TestDependencies(t *testing.T) {
	for text, want := range map[string]string{
		"Depends on #3.":                                            "acme/engine#3",
		"**Depends on:** #3, #4 and Acme/Site#5":                    "acme/engine#3 acme/engine#4 acme/site#5",
		"blocked by:\n- [ ] #3\n- [x] #4\n\nSee #5.":                "acme/engine#3 acme/engine#4",
		"Depends on issue #3. It depends on #3":                     "acme/engine#3",
		"Depends on https://example.invalid/git/acme/site/issues/5": "acme/site#5",
		"Depends on #7, #0 and #12345678901":                        "",
		"It depends on the weather, as in #3":                       "",
		"Depends on #3abc":                                          "",
	} {
		if got := strings.Join(dependencies(seventh, text), " "); got != want {
			t.Errorf("%q depends on %q, not on %q", text, got, want)
		}
	}
}

func TestSnapshot(t *testing.T) {
	const secret = "a-made-up-secret"
	scrub := post.Scrubber(secret)
	clean := snapshot(forge.Issue{Ref: seventh, Title: " \x1b", Body: "\ufeffOne\r\n" + secret + "\r\n"}, scrub)
	if clean.Title != "Untitled" || clean.Text != "One\n[redacted]" {
		t.Errorf("got %+v", clean)
	}
	for _, atTheCut := range []string{secret, "ééééééé"} {
		huge := snapshot(forge.Issue{Ref: seventh, Body: strings.Repeat(".", maxIssueText-9) + atTheCut + strings.Repeat(".", 8<<20)}, scrub).Text
		if end := huge[maxIssueText-20:]; len(end) > 100 || !strings.Contains(end, "is cut here") || strings.Contains(end, "a-made") || !utf8.ValidString(end) {
			t.Errorf("a huge text ends in %.200q", end)
		}
	}
}

func TestLabelling(t *testing.T) {
	by := func(login string, second int64, label string) forge.IssueEvent {
		return forge.IssueEvent{Actor: forge.User{Login: login}, Time: time.Unix(second, 0), Labelled: label}
	}
	type events = []forge.IssueEvent
	for _, c := range []struct {
		name      string
		events    events
		login     string
		unchanged bool
	}{
		{"no event", nil, "", false},
		{"labelled last of all", events{by("dev", 99, "Agent")}, "dev", true},
		{"changed since", events{by("dev", 98, "agent")}, "dev", false},
		{"a comment by the labeller since", events{by("dev", 50, "agent"), by("dev", 100, "")}, "dev", true},
		{"a comment by the author since", events{by("dev", 50, "agent"), by("outsider", 100, "")}, "dev", false},
		{"put on again by a triager", events{by("dev", 50, "agent"), by("triager", 100, "agent")}, "triager", true},
		{"a writer put on another label", events{by("outsider", 50, "agent"), by("dev", 100, "bug")}, "outsider", false},
	} {
		if login, unchanged := labelling(forge.Issue{Updated: time.Unix(100, 0)}, c.events, "agent"); login != c.login || unchanged != c.unchanged {
			t.Errorf("%s: got %q, %t", c.name, login, unchanged)
		}
	}
}
