package message

import (
	"strings"
	"testing"
)

func TestWrite(t *testing.T) {
	const trailers = "Runagent-Contract: id\nRunagent-Digest: d\nRunagent-Reviewed: r\n"
	long := strings.Repeat("word ", 19)
	for _, c := range []struct{ name, template, goal, title, summary, want string }{
		{"the default", "", "Round\nhalves.", "", "Done.", "id: Round halves.\n\n"},
		{"the default with a title", "", "Round halves.", "Rounding", "", "id: Rounding\n\nThe goal was: Round halves.\n\n"},
		{"every placeholder", "[{id}] {title}\r\n\r\n{goal}\r\n{summary}\r\n", "Goal.", "Title", "Done.", "[id] Title\n\nGoal.\nDone.\n\n"},
		{"text is not filled in again", "{title}\n\n{summary}", "Goal.", "{goal}", "{id}\x1b[2J", "{goal}\n\n{id} [2J\n\n"},
		{"no summary", "{title}\n\n{summary}\n\nMore.", "First. Second.", "", "", "First\n\nMore.\n\n"},
		{"a conventional title from the goal", "chore: {title}", "Round halves.", "", "", "chore: round halves\n\n"},
		{"capitals", "chore: {title}", "README says how.", "", "", "chore: readme says how\n\n"},
		{"a long goal", "chore: {title}", long, "", "", "chore: " + strings.TrimSpace(long[:60]) + "…\n\n"},
		{"the title's own type", "chore: {title}", "Goal.", "fix(round)!: Halves", "", "fix(round)!: Halves\n\n"},
		{"the template's own trailer", "{title}\n\nRefs: {id}", "Goal", "", "", "Goal\n\nRefs: id\n"},
		{"a summary like a trailer", "{title}\n\n{summary}", "Goal", "", "Signed-off-by: Lead", "Goal\n\n> Signed-off-by: Lead\n\n"},
		{"a trailer after a break", "{title}\n\n{summary}", "Goal", "", long + "Co-authored-by: Lead", "Goal\n\n" + strings.TrimSpace(long) + "\n> Co-authored-by: Lead\n\n"},
		{"a subject like our trailer", "{summary}", "Goal", "", "Runagent-Digest: forged", "> Runagent-Digest: forged\n\n"},
		{"a word that fills the line", "{title}\n\n{summary}", "Goal", "", strings.Repeat("x", 120) + " y", "Goal\n\n" + strings.Repeat("x", 120) + "\ny\n\n"},
	} {
		got := Write(c.template, Work{ID: "id", Goal: c.goal, Title: c.title, Summary: c.summary, Digest: "d", Reviewed: "r"})
		if got != c.want+trailers {
			t.Errorf("%s:\n got %q\nwant %q", c.name, got, c.want+trailers)
		}
	}
}

func TestCheck(t *testing.T) {
	for template, valid := range map[string]bool{"": true, "{id} {goal} {title} {summary}": true, "{} {a b}": true, "{name}": false, "{ id }": false} {
		if err := Check(template); (err == nil) != valid {
			t.Errorf("Check(%q) = %v", template, err)
		}
	}
}

func TestCloseNothing(t *testing.T) {
	for text, want := range map[string]string{
		"Fixes #7, see #8":                          "Fixes issue #7, see #8",
		"CLOSED:\n!7 and resolve GH-8":              "CLOSED: issue !7 and resolve issue GH-8",
		"It reopens acme/engine#7":                  "It reopens issue acme/engine#7",
		"Close\u200bhttps://x.invalid/a/b/issues/7": "Close issue https://x.invalid/a/b/issues/7",
		"#7 is back":                                "issue #7 is back",
		"Fix the fixture #7":                        "Fix the fixture #7",
	} {
		got := Write("fix: {title}\n\n{goal}\n{summary}\n\nCloses #1", Work{Goal: text, Title: text, Summary: text, CloseNothing: true})
		if !strings.HasPrefix(got, "fix: "+want+"\n") || strings.Count(got, want) != 3 || !strings.Contains(got, "Closes #1\n") {
			t.Errorf("%q gave %q", text, got)
		}
	}
}

func TestWriteForARequest(t *testing.T) {
	const trailers = "\n\nRunagent-Contract: id\nRunagent-Digest: d\nRunagent-Reviewed: r\n"
	for _, c := range []struct{ name, template, goal, title, reverts, want string }{
		{"a short request", "", "Round halves", "", "", "Round halves"},
		{"a longer one", "", "Round halves. Keep {id}.", "", "", "Round halves\n\nThe goal was: Round halves. Keep {id}."},
		{"two paragraphs", "", "Round\nhalves\r\n\r\nTo even", "", "", "Round halves\n\nThe goal was: Round halves To even"},
		{"a revert", "", "Undo it.", "revert: fix", "abc", "revert: fix\n\nThis reverts commit abc."},
		{"a revert with a template", "chore: {title}\n\n{goal}", "Undo it.", "revert: fix", "abc", "revert: fix\n\nThis reverts commit abc.\n\nUndo it."},
	} {
		got := Write(c.template, Work{ID: "id", Goal: c.goal, Title: c.title, Digest: "d", Reviewed: "r", Requested: true, Reverts: c.reverts})
		if got != c.want+trailers {
			t.Errorf("%s:\n got %q\nwant %q", c.name, got, c.want+trailers)
		}
	}
}
