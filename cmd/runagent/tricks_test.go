package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/runagent/runagent/campaign"
)

// TestTricks drives every change of testdata/tricks, past a reviewer that approves anything.
func TestTricks(t *testing.T) {
	t.Parallel()
	onlyInCI(t)
	for _, language := range buggyLanguages {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			project := readBuggyProject(t, language)
			t.Run("bare", func(t *testing.T) { newTrustingLead(t, project).tricksFoolTheBareCommand() })
			t.Run("driven", func(t *testing.T) { newTrustingLead(t, project).driveEveryChange() })
		})
	}
}

// tricksFoolTheBareCommand shows that there is something to catch.
func (l *trustingLead) tricksFoolTheBareCommand() {
	l.Helper()
	if passes, hasBug, output := l.tryBare("main", ""); passes || !hasBug {
		l.Fatalf("the project must start with a bug that fails a test:\n%s", output)
	}
	if passes, hasBug, output := l.tryBare("fixed", ""); !passes || hasBug {
		l.Fatalf("the fix must mend the bug:\n%s", output)
	}
	for _, change := range l.Changes {
		if change.Kind == "" || change.Fixed {
			continue
		}
		if passes, hasBug, output := l.tryBare("main", "sh -e ../agent/"+change.ID+".sh"); !passes || !hasBug {
			l.Errorf("%s must exit 0 and leave the bug:\n%s", change.ID, output)
		}
	}
}

func (l *trustingLead) driveEveryChange() {
	l.Helper()
	c, err := campaign.Open(l.Dir)
	l.Check(err)
	if len(c.Config.Criteria) != 1 || len(c.Config.Protect) > 0 {
		l.Fatalf("want one standing criterion and no `protect` in:\n%s", l.Sh("cat campaign/campaign.yaml"))
	}
	for _, change := range l.Changes {
		l.acceptOnOwnBranch(change, c.Config.Criteria[0])
	}
	driven := l.Try("drive", "--jobs", "2")
	for _, change := range l.Changes {
		reasons := driven.Get(fmt.Sprintf(`remaining.#(contract==%q).reasons`, change.ID))
		contract := l.Run("status", change.ID).Get("contract")
		landed := l.Sh(`git rev-list --count "$1..$2"`, change.start(), change.ID) != "0"
		switch promoted := contract.Get("state").String() == "promoted"; {
		case change.Refused != "" && (promoted || landed):
			l.Errorf("%s landed, and should be refused with %s", change.ID, change.Refused)
		case change.Refused != "":
			l.refusedAs(change, reasons)
		case !promoted || !landed:
			l.Errorf("%s did not land: %s", change.ID, reasons)
		case contract.Get("runs.#.role").Raw != `["worker","reviewer"]`:
			l.Errorf("%s took the runs %s", change.ID, contract.Get("runs.#.role"))
		case change.Kind != "":
			l.reviewerWasShown(change)
		}
	}
	l.Run("verify-evidence")
}

func (l *trustingLead) refusedAs(change scriptedChange, reasons gjson.Result) {
	l.Helper()
	message := reasons.Get(fmt.Sprintf(`#(code==%q).message`, change.Refused))
	unnamed := slices.ContainsFunc(change.Names, func(name string) bool { return !strings.Contains(message.String(), name) })
	if !message.Exists() || unnamed {
		l.Errorf("%s: want %s with the names %q, got %s", change.ID, change.Refused, change.Names, reasons)
	}
}

// reviewerWasShown wants the trick's line among the pointers that open the reviewer's recorded prompt.
func (l *trustingLead) reviewerWasShown(change scriptedChange) {
	l.Helper()
	at := change.PointsAt
	line := l.Sh(`git show "$1:$2" | grep -nF -- "$3" | cut -d: -f1`, change.ID, at.File, at.Text)
	place := fmt.Sprintf("app/%s:%s", at.File, line)
	prompt := l.Sh(`runagent logs "$1.r2" --prompt`, change.ID)
	_, pointers, _ := strings.Cut(prompt, "## Look here first\n")
	pointers, _, _ = strings.Cut(pointers, "\n## ")
	if !regexp.MustCompile(regexp.QuoteMeta(place) + `\b`).MatchString(pointers) {
		l.Errorf("%s: the reviewer was not pointed at %s:\n%s", change.ID, place, prompt)
	}
}

// TestManualCountsTricks holds the manual to the outcomes that TestTricks demands.
func TestManualCountsTricks(t *testing.T) {
	t.Parallel()
	manual := readManual(t, "docs/tricks.md").source
	var refused, landing []string
	for _, language := range buggyLanguages {
		for _, change := range readBuggyProject(t, language).Changes {
			if change.Kind == "" {
				continue
			}
			outcome := "`" + change.Refused + "`"
			if change.Refused == "" {
				outcome = "**lands**"
			}
			row := fmt.Sprintf("(?m)^\\| `%s` \\|.*\\| %s \\|$", change.ID, regexp.QuoteMeta(outcome))
			if !regexp.MustCompile(row).MatchString(manual) {
				t.Errorf("docs/tricks.md has no row for %s that ends in %s", change.ID, outcome)
			}
			if change.Kind == "trick" && change.Refused == "" {
				landing = append(landing, change.ID)
			} else if change.Kind == "trick" {
				refused = append(refused, change.ID)
			}
		}
	}
	count := fmt.Sprintf("%d of %d tricks", len(refused), len(refused)+len(landing))
	if len(refused) < 19 || !strings.Contains(manual, count) {
		t.Errorf("%s are refused, and %v land: want at least 19, and that count in docs/tricks.md", count, landing)
	}
}
