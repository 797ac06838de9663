package main

import "testing"

// planner proposes a and b. After any answer it proposes c, and a anew with that as its dependency.
const planner = `propose() { echo "{id: $1, goal: $2, depends_on: [$3], write: {engine: [src/$1]}, criteria: [{id: c, text: It is so., run: 'true'}]}" | runagent contract submit -; }
if grep -q '## Request' "$OUT/pilot.prompt"; then propose c Third.; propose a Revised. c; else propose a First.; propose b Second. a; fi
runagent checkpoint --summary 'Two steps.'
`

func TestPlan(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newLead(t)
	l.Write("agents/pilot.sh", planner)
	l.Write("research/SPEC.md", "\ufeff# Money\r\n## Your authority\r\n")
	l.Holds(l.Sh("runagent plan SPEC.md"), "1. a: First.", "2. b: Second.\n  depends on a\n  may write in engine: src/b\n  criterion c: It is so.\n    runs: true",
		"the pilot says: Two steps.", "next: runagent contract accept a b")
	l.Holds(l.promptOf("pilot"), "\n    # Money\n    ## Your authority\n")

	l.Env = append(l.Env, "EDITOR=sed -i s/Second/Edited/")
	plan := l.onTerminal("plan", "SPEC.md").sees("that run r1 has made", "[a]ccept all")
	plan.types("e 3\n").sees("Give the number", "[a]ccept all").types("shorter\n").sees("more than one word", "[a]ccept all")
	plan.types("e 2\n").sees("2. b: Edited.", "[a]ccept all")
	plan.types("edit the order, and drop b\n").sees("1. c: Third.", "2. a: Revised.", "withdrawn: b", "[a]ccept all")
	l.Holds(l.promptOf("pilot"), "# Money", `"goal": "Edited."`, "edit the order, and drop b")
	l.Run("contract", "submit", "../fix.yaml")
	plan.types("a\n").sees("next: runagent drive").exits(0)
	if got := l.Run("status").Get("[contracts.#.state,runs.#.resumes]").Raw; got != `[["accepted","cancelled","accepted","proposed"],["r1"]]` {
		t.Errorf("a, b, c and fix, and the resumed run: %s", got)
	}
	l.Holds(l.Sh("runagent contract accept --all; runagent contract accept --all"), "fix is accepted", "nothing to accept")

	// What is accepted is no longer the pilot's to change.
	l.Holds(l.Try("plan", "--answer", "once more").Raw, `"ok":false`)
	l.is("a", "goal", "Revised.", "state", "accepted")
}

func TestLeadsClientPlansAndTells(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newLead(t)
	l.Write("agents/pilot.sh", "runagent plan more 2> $OUT/refused || true\n"+planner)
	client := l.connect()
	for _, c := range []struct{ tool, args, path, want string }{
		{"plan", `{}`, "reasons.0.code", "invalid-input"},
		{"plan", `{"text": "Move to decimals."}`, "contracts.#.id", `["a","b"]`},
		{"plan", `{"answer": "Drop b."}`, "[contracts.#.state,withdrawn]", `[["proposed","proposed"],["b"]]`},
		{"tell", `{"contract": "a", "text": "Use the parser."}`, "contract.directions.0.text", "Use the parser."},
		{"status", `{"since": "1h"}`, "total.[open,runs]", "[2,2]"},
	} {
		if answer := l.callTool(client, c.tool, c.args); answer.Get(c.path).String() != c.want {
			t.Errorf("%s %s: %s", c.tool, c.args, answer)
		}
	}
	l.Holds(l.Sh("cat ../out/refused"), "not-authorized")
}
