package yardstick

import (
	"fmt"
	"strings"
	"testing"

	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/testreport"
)

// run reads words: +a passed, -a failed, ?a failed for an undefined name, ~a was skipped, !p is broken,
// *p crashed, ^a has subtests that passed.
// "none" is no report, and "exitN", "timeout" and "setup" say how it ended. A failure exits 1.
func run(words string) *Run {
	r := &Run{Report: &testreport.Report{Tests: map[string]testreport.Outcome{}}}
	for word := range strings.FieldsSeq(words) {
		switch name := word[1:]; {
		case word == "none":
			r.Report = nil
		case strings.HasPrefix(word, "exit"):
			r.Result.Exit = int(word[4] - '0')
		case word == "timeout":
			r.Result.TimedOut = true
		case word == "setup":
			return &Run{SetupFailed: true, Result: state.Evidence{Exit: 1}}
		case word[0] == '+':
			r.Report.Tests[name] = testreport.Passed
		case word[0] == '~':
			r.Report.Tests[name] = testreport.Skipped
		case word[0] == '^':
			r.Report.Parents = append(r.Report.Parents, name)
		case word[0] == '*':
			r.Report.Crashed = append(r.Report.Crashed, name)
			fallthrough
		case word[0] == '!':
			r.Report.Broken = append(r.Report.Broken, name)
			r.Result.Exit = 1
		default:
			r.Report.Tests[name] = testreport.Failed
			r.Result.Exit = 1
			if word[0] == '?' {
				r.Report.Undefined = append(r.Report.Undefined, name)
			}
		}
	}
	if r.Result.Tests = (&state.TestResults{Problem: "none"}); r.Report != nil {
		r.Result.Tests = Summarize(r.Report)
	}
	return r
}

func TestCompare(t *testing.T) {
	added := Change{Tests: []string{"app/tests/new"}}
	altered := Change{Tests: []string{"app/tests/old"}, AltersTests: true}
	allowed := Change{Tests: altered.Tests, AltersTests: true, EditsTests: true}
	configured := Change{Configuration: []string{"app/package.json"}}
	for _, c := range []struct {
		name                       string
		baseline, work, again, old string
		change                     Change
		// want is the code or "pass", and then what the result must say, or with ! must not.
		want string
	}{
		{"a fix", "+a -b", "+a +b", "", "", Change{}, `pass|Fixed:{Count:1 First:[b]}`},
		{"a new test", "+a", "+a +b", "", "+a", added, `pass|Added:{Count:1 First:[b]}`},
		{"skipped before and now", "+a ~b", "+a ~b", "", "", Change{}, "pass"},
		{"skipped now", "+a -b", "+a ~b", "+a -b", "", Change{}, `tests-weakened|"b"|!"a"`},
		{"absent now, with as many tests", "+a -b", "+a +c", "+a -b", "", Change{}, `tests-weakened|"b"`},
		{"failed under exit 0", "+a -b", "+a -b exit0", "", "", Change{}, `check-failed|"b"|Inherited:true`},
		{"no report now", "+a", "none", "", "", Change{}, `tests-weakened|"a"`},
		{"no report, even with edits_tests", "+a", "none", "", "", allowed, "check-failed|no usable report|Inherited:false"},
		{"no report ever", "none", "none", "", "", Change{}, "check-failed|on the baseline or on the work"},
		{"no test passes", "~a", "~a", "", "", Change{}, "check-failed|no test that passed"},

		{"a name that varies", "+a +t1", "+a +t3", "+a +t2", "", Change{}, "pass|Varying:{Count:1 First:[t1]}"},
		{"it varies under the old tests too", "+a +t1", "+a +t3", "+a +t2", "+a +t4", added, "pass"},
		{"a second run with no report", "+a +b", "+a", "none", "", Change{}, `tests-weakened|"b"`},
		{"a second run cut short", "+a +b", "+a", "+a !p", "", Change{}, `tests-weakened|"b"`},
		{"a second run that stops at a failure", "+a +b", "+a", "-a", "", Change{}, `tests-weakened|"b"`},

		{"a weakened test", "+a -b", "+a +b", "", "+a -b", altered, `tests-weakened|"b"|app/tests/old|edits_tests`},
		{"a new file rewrites outcomes", "-a", "+a", "", "-a", added, "tests-weakened"},
		{"old tests that skip", "+a -b", "+a +b", "+a -b", "+a ~b", altered, `tests-weakened|"b"`},
		{"a change of behaviour", "+a +b +c", "+a +b", "+a +b +c", "+a -b -c", allowed, "pass|Dropped:{Count:1 First:[c]}|First:[b c]"},
		{"a rename", "+a +b", "+a +b", "", "+a !p", altered, "pass|Unbuilt:true"},
		{"the old tests crash", "+a +b", "+a +b", "", "+a *p", altered, `tests-weakened|"p"`},
		{"a fix lets a test reach its subtests", "-a", "^a +a::b", "", "", Change{}, "pass"},
		{"a rename in Python", "+a +b", "+a +b", "", "+a ?b", altered, "pass|Unbuilt:true"},
		{"a rename that stops the compiler", "+a", "+a", "", "none exit1", altered, "pass|Unbuilt:true"},
		{"a rename, and a test gone", "+a +b", "+a", "+a +b", "!p", altered, `tests-weakened|"b"`},
		{"a rename, and a failure", "+a -b", "+a +b", "", "!p -b", altered, "tests-weakened"},
		{"the name was never supplied", "+a ?b", "+a +b", "", "+a ?b", altered, "tests-weakened"},
		{"they never built", "+a !p", "+a +b", "", "+a !p", altered, "tests-weakened"},
		{"old tests that hang", "+a", "+a", "", "none timeout", altered, "tests-weakened"},

		{"a mended build", "none exit1", "+a", "", "", Change{}, "pass|no usable report there|Doubt:}"},
		{"it loses a test", "none exit1", "+a", "", "+a +b", altered, `tests-weakened|"b"`},
		{"its old tests still give no report", "none exit1", "+a", "", "none exit1", altered, "tests-weakened"},
		{"it changes configuration", "none exit1", "+a", "", "", configured, "pass|which can switch tests off"},
		{"they run only with a new file", "none exit1", "+a", "", "none exit1", added, "pass|only with the files"},
		{"setup failed before", "setup", "+a", "", "", Change{}, "pass|Doubt:the baseline"},
		{"the first tests", "none exit1", "+a", "", "", Change{Tests: added.Tests, Configuration: configured.Configuration, NoOldTests: true}, "pass|Doubt:}"},
		{"it names a new file, and changes an old one", "none exit1", "+a", "", "", Change{Tests: altered.Tests, AltersTests: true, NoOldTests: true},
			"pass|no usable report there|Doubt:}"},
		{"it picks a new test in an old file", "exit4", "+b", "", "exit4", altered, "pass|before any test ran|Doubt:}"},
		{"it filters for a new test", "exit5", "+b", "", "exit5", added, "pass|Doubt:}"},
		{"the runner itself fails on the old tests", "exit3", "+b", "", "exit3", altered, "tests-weakened"},
		{"setup fails with the old tests", "+a", "+a", "", "setup", altered, "pass|Unbuilt:true|Doubt:`setup` failed"},
		{"the same, with edits_tests", "+a", "+a", "", "setup", allowed, "pass|Doubt:}"},

		{"an old failure", "+a -b", "+a -b +c", "", "", Change{}, "check-failed|Inherited:true"},
		{"an old failure and a new one", "+a -b", "-a -b", "", "", Change{}, "check-failed|Inherited:false"},
		{"an old failure and a dropped test", "+a -b", "-b", "+a -b", "", Change{}, "check-failed|Inherited:false"},
		{"an old failure and a broken build", "+a -b", "+a -b !p", "", "", Change{}, "check-failed|Inherited:false"},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := Facts{Work: *run(c.work), Baseline: *run(c.baseline), Change: c.change}
			if f.NeedsOldTests() != (c.old != "") {
				t.Fatalf("NeedsOldTests is %v", f.NeedsOldTests())
			} else if c.old != "" {
				f.Old = run(c.old)
			}
			if f.NeedsSecondRun() != (c.again != "") {
				t.Fatalf("NeedsSecondRun is %v", f.NeedsSecondRun())
			} else if c.again != "" {
				f.Again = run(c.again)
			}
			e, comparison := f.Work.Result, Compare(f)
			e.Comparison = &comparison
			code, said := "pass", fmt.Sprintf("%+v %+v", comparison, comparison.OldTests)
			if !state.Passes(e) {
				code, said = string(e.Failure().Code), e.Failure().Message+" "+said
			}
			want := strings.Split(c.want, "|")
			if code != want[0] {
				t.Errorf("got %s, want %s: %s", code, want[0], said)
			}
			for _, text := range want[1:] {
				if unwanted, not := strings.CutPrefix(text, "!"); strings.Contains(said, unwanted) == not {
					t.Errorf("want %q in: %s", text, said)
				}
			}
		})
	}
}
