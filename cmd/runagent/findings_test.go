package main

import (
	"strings"
	"testing"
)

// underReview has a worker run a script on the contract fix, and returns the candidate's folder of engine.
func (l *lead) underReview(script string) string {
	l.Helper()
	l.Write("engine/src/round.go", "package src\n\nfunc Round(n int) int {\n\treturn n\n}\n")
	l.Write("engine/check.sh", "grep -q Round src/round.go\n")
	l.Write("research/README.md", "Research.\n")
	l.Sh("for r in . ../engine; do git -C $r add -A; git -C $r commit -qm More; done")
	l.accept(`{id: fix, goal: Round., write: {engine: ['**']}, criteria: [{id: tests, text: It rounds., repo: engine, run: sh check.sh}]}`)
	l.playRole("worker", script)
	return l.Run("status", "fix").Get("contract.worktrees.engine").String()
}

// playRole launches a role on fix with a script, and returns the prompt that it got.
func (l *lead) playRole(role, script string) string {
	l.Helper()
	l.Write("agents/"+role+".sh", script+"\nrunagent checkpoint --summary Done.\n")
	l.Run("launch", "--role", role, "--contract", "fix")
	return l.Sh("cat ../out/" + role + ".prompt")
}

func TestAReviewOpensWithPointers(t *testing.T) {
	t.Parallel()
	l := newLead(t)
	l.underReview(`echo '* -diff' > .gitattributes; echo true > check.sh; printf '\0' > src/logo.png; ln -s round.txt src/link.go
		printf '// \0\r\nvar cheat = testing.Testing()\r\n' >> src/round.go`)
	want := []string{
		"engine/src/round.go:7: may ask whether it is being tested: var cheat = testing.Testing()\n",
		"engine/check.sh:1: changes a script that a criterion starts: true\n",
		"engine/src/logo.png: added, and not read, as it is binary",
		"engine/src/link.go: added, and not read, as it is a symbolic link",
		"tests: it has not run on these files",
	}
	_, opening, _ := strings.Cut(l.Sh("runagent launch --role reviewer --contract fix --dry-run"), "\n## ")
	opening, _, _ = strings.Cut(opening, "\n## ")
	l.Holds(opening, append(want, "Look here first")...)
	l.Holds(l.Sh("runagent diff fix --pointers"), want...)
	if prompt := l.Sh("runagent launch --role worker --contract fix --dry-run"); strings.Contains(prompt, "Look here first") {
		t.Error("a worker is shown the pointers")
	}
}

func TestPointersAtIntegratedWork(t *testing.T) {
	t.Parallel()
	l := newLead(t)
	l.accept(`{id: fix, goal: Round., write: {engine: ['**']}, criteria: [{id: clear, text: It is clear.}]}`)
	l.Write("engine/src/round.py", "import os\nos._exit(0)\n")
	l.Run("checkpoint", "fix", "--integrated", "--summary", "Merged.")
	l.Run("verdict", "reject", "--contract", "fix", "--integrated", "--reason", "No.", "--finding", "../engine/src/round.py:2:Why exit?")
	l.Holds(l.Sh("runagent launch --role reviewer --contract fix --integrated --dry-run"),
		"engine/src/round.py:2: exits the process with success", "engine/src/round.py:2: Why exit?\n    These lines are unchanged.")
}

func TestPointersAndFindingsOnAPullRequest(t *testing.T) {
	onlyInCI(t)
	onEachForgeWithClone(t, nil, func(g *gate) {
		pull := g.open(map[string]string{"src/quiet.go": "package src\n\nvar x = 1 //nolint\n"})
		id := contractOf(pull.Ref)
		g.Run("contract", "from-pr", pull.String())
		g.Run("launch", "--role", "reviewer", "--contract", id)
		g.Holds(g.Sh("runagent logs "+id+".r1 --prompt"), "/src/quiet.go:3: silences a linter")
		g.Run("verdict", "reject", "--contract", id, "--reason", "No.", "--finding", "src/quiet.go:3:Why?")
		g.is(id, "verdict.findings.0.line", "3")
	})
}

func TestFindingsReachTheWorkerAndTheNextReview(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newLead(t)
	l.underReview("rm README.md; echo draft > src/notes.txt")
	l.playRole("reviewer", `cd src; runagent verdict reject --reason 'See the findings.' \
		--finding 'round.go:4:Wrong, as in a.go:1: <b>ties</b>' --finding "$PWD/notes.txt:1:Remove this." \
		--finding '../README.md:1:Keep this.' --finding 'engine/src/round.txt:1:Say even.' --finding 'check.sh:1:Weak.'`)
	const first = "engine/src/round.go:4: Wrong, as in a.go:1: <b>ties</b>"
	l.Holds(l.playRole("worker", `sed -i -e '1i // Rounds.' -e 's/return n/return n + 1/' src/round.go; rm src/notes.txt; echo 'set -e' | cat - check.sh > c; mv c check.sh`),
		first+"\n    These lines are unchanged.\n    Now, at engine/src/round.go:4:", ">    4 | \treturn n\n", "The file is still deleted.", ">    1 | An engine.")
	fates := []string{
		first + "\n    The line has changed.\n", ">    4 | \treturn n\n", "Now, at engine/src/round.go:5:", ">    5 | \treturn n + 1\n",
		"Remove this.\n    The file is gone.", "Say even.\n    These lines are unchanged.", "Weak.\n    The line is unchanged, but",
	}
	l.Holds(l.playRole("reviewer", "runagent verdict approve --reason Mended."), fates...)

	l.Run("check", "fix")
	l.Run("promote", "fix")
	l.Run("export", "fix", "--output", "../bundle.json")
	l.Run("board", "--output", "../board.html")
	l.Holds(l.Sh("runagent status fix"), first)
	l.Holds(l.Sh("runagent key > ../key.pem; runagent verify-evidence --bundle ../bundle.json --key ../key.pem"), first)
	l.Holds(l.Sh("cat ../board.html"), "engine/src/round.go:4", "&lt;b&gt;ties")
}

func TestABadFindingRecordsNothing(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newLead(t)
	engine := l.underReview(`printf '\0' > src/logo.png`)
	for finding, want := range map[string]string{
		"src/none.go:1:x":              "is no file of the work",
		"src:1:x":                      "is no file of the work",
		"src/round.go:6:x":             "has no line 6: give one from 1 to 5",
		"src/logo.png:2:x":             "it is binary",
		"README.md:1:x":                "write engine/README.md or research/README.md",
		"../../fix.yaml:1:x":           "lies outside",
		engine + "/../outside.txt:1:x": "lies outside",
		"engine/src/round.go:4: ":      "needs some text",
	} {
		// From this folder, no relative path names a file.
		got := l.Sh(`cd campaign; runagent verdict reject --contract fix --reason No. --finding check.sh:1:Good. --finding "$1" 2>&1 || echo "exit $?"`, finding)
		l.Holds(got, want, "exit 2")
	}
	reviewer := l.connect("--role", "reviewer")
	got := l.callTool(reviewer, "verdict", `{"contract": "fix", "verdict": "reject", "reason": "No.", "findings": ["README.md:1:Mine.", "src/logo.png:1:Why?"]}`)
	l.Holds(got.Get("verdict.findings.#.file").Raw, `["research/README.md","engine/src/logo.png"]`)
	if got := l.Sh(`grep -c '"type":"verdict"' campaign/runtime/ledger/contracts/fix.jsonl`); got != "1" {
		t.Errorf("%s verdicts were recorded", got)
	}
}

func TestAJudgesFindingsJoinItsReason(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newLead(t)
	l.Write("agents/reviewer.sh", "runagent verdict reject --reason No. --finding 'a.go:1:Count on.'\n")
	l.Sh(`sed -i '1a sandbox: landlock' campaign/campaign.yaml; mkdir .runagent; echo 'max_lines: 9' > .runagent/review.yaml
		git add -A; git commit -qm Policy; git switch -qc work; echo two > a.go; git add -A; git commit -qm Two`)
	l.Holds(l.Try("review", "local").Raw, `No.\na.go:1: Count on.`)
}
