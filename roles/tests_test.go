package roles

import (
	"strings"
	"testing"
)

func TestWorkerIsToldHowTestsCount(t *testing.T) {
	const judge, mayEdit, failsBefore = "the old tests judge your code", "lets old tests change", "must fail on the baseline's source"
	for contract, want := range map[string]string{
		`{"criteria": [{"run": "true"}]}`:                          "",
		`{"edits_tests": true, "criteria": [{"run": "true"}]}`:     "",
		`{"criteria": [{"report": "go"}, {}]}`:                     judge,
		`{"edits_tests": true, "criteria": [{"report": "go"}]}`:    mayEdit,
		`{"criteria": [{"fails_before": true}]}`:                   failsBefore,
		`{"criteria": [{"fails_before": true}, {"report": "go"}]}`: judge + failsBefore,
	} {
		b := Briefing{Kind: Worker, Scope: Write, ContractID: "a", Contract: []byte(contract)}
		for _, text := range []string{judge, mayEdit, failsBefore} {
			if got := b.Render(); strings.Contains(got, text) != strings.Contains(want, text) {
				t.Errorf("%s: wrong about %q:\n%s", contract, text, got)
			}
		}
		b.Kind, b.Scope = Reviewer, ReadDecide
		if strings.Contains(b.Render(), "## How tests count") {
			t.Errorf("%s: a reviewer is told how to write tests", contract)
		}
	}
}
