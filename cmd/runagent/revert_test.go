package main

import (
	"strings"
	"testing"
)

// fixInTwoRepos has accepted the contract fix, whose worker also writes a note in the home repository.
func fixInTwoRepos(t *testing.T) *lead {
	l := newLead(t)
	l.Write("agents/worker.sh", "mkdir -p ../research/notes; echo why > ../research/notes/why.md\n"+roundEven)
	l.acceptFix()
	return l
}

func TestRevert(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := fixInTwoRepos(t)
	l.Run("drive")
	l.accept(`{id: later, goal: G., depends_on: [fix], write: {}, criteria: [{id: c, text: T.}]}`)
	l.accept(`{id: last, goal: G., depends_on: [later], write: {}, criteria: [{id: c, text: T.}]}`)
	l.Sh("cd ../engine; echo mine >> README.md; git commit -qam Mine")

	if got := l.Run("revert", "fix").Get("[contract.id,dependants.#.id]").Raw; got != `["revert-fix",["later","last"]]` {
		t.Fatal(got)
	}
	l.refuses("promote revert-fix", "verdict-missing")
	l.Run("revert", "fix", "--yes")
	l.is("revert-fix", "state", "promoted", "runs.#.role", `["reviewer"]`)
	l.Holds(l.Sh("ls; cd ../engine; cat src/round.txt README.md; git log -1 --format=%B"), "!notes", "half up", "mine", "revert: fix\n\nThis reverts commit ")
	l.Holds(l.Sh("runagent status"), "(reverted by revert-fix)", "fix was reverted on main")
	l.refuses("revert fix", "nothing to revert")
}

func TestRevertWhatIsLeft(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := fixInTwoRepos(t)
	l.Run("drive")
	l.Sh("git -C ../engine revert --no-edit HEAD; echo 'protect: {research: [notes/**]}' >> campaign/campaign.yaml")
	l.refuses("revert fix", "scope-violation", "research/notes/why.md")
	l.Sh("git checkout campaign/campaign.yaml")
	l.Run("revert", "fix", "--yes")
	l.Holds(l.Sh("ls; cat ../engine/src/round.txt"), "!notes", "half up")
	l.Run("revert", "revert-fix", "--yes")
	l.Holds(l.Sh("ls; cat ../engine/src/round.txt"), "notes", "half up")
}

// A revert of work in two repositories takes back all that is left of it, or refuses.
func TestRevertLeavesNoPartBehind(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	const (
		// Within one second, git makes the same commit of the same work.
		now    = "export GIT_AUTHOR_DATE=2030-01-01T00:00:00Z GIT_COMMITTER_DATE=2030-01-01T00:00:00Z; "
		later  = "export GIT_AUTHOR_DATE=2030-01-01T00:00:01Z GIT_COMMITTER_DATE=2030-01-01T00:00:01Z; "
		whole  = "runagent promote fix; "
		half   = `! PATH="$1/failing:$PATH" runagent promote fix; `
		finish = "runagent rebase fix || runagent launch --role worker --contract fix; runagent drive; "
		pull   = "(cd ../engine; work=$(git rev-parse HEAD); git reset --hard HEAD~; date > other; git add other; git commit -m Other; git cherry-pick $work); "
		amend  = "(cd ../engine; echo 'half even, always' > src/round.txt; git commit -a --amend --no-edit); "
	)
	for name, test := range map[string]struct{ history, refusal string }{
		"the same commit again":          {history: now + half + finish},
		"another commit":                 {history: now + half + later + finish},
		"rewritten before the rest":      {history: half + pull + finish},
		"rewritten after the rest":       {history: half + finish + pull},
		"reset away":                     {history: whole + "git -C ../engine reset --hard HEAD~"},
		"amended":                        {whole + amend, "has had its commit in engine rewritten"},
		"amended after the rest":         {half + finish + amend, "has had its commit in engine rewritten"},
		"amended before the rest":        {half + amend + finish, "landed in part through an interrupted promotion in engine"},
		"amended, and the rest reverted": {whole + amend + "git revert --no-edit HEAD", "has had its commit in engine rewritten"},
		"another branch":                 {whole + "git -C ../engine switch -c side HEAD~", "fix is on the branch main of engine"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := fixInTwoRepos(t)
			l.Write("failing/git", "#!/bin/sh\n"+`case "$PWD $*" in */research\ *--ff-only*) exit 1;; esac; exec `+l.Sh("command -v git")+` "$@"`)
			l.Sh("chmod +x ../failing/git; runagent launch --role worker --contract fix; runagent check fix; runagent launch --role reviewer --contract fix")
			l.Sh(test.history, l.Work)
			if test.refusal != "" {
				if next := l.refuses("revert fix --yes", test.refusal); strings.HasPrefix(next, "git ") {
					l.Sh(next)
				} else {
					return
				}
			}
			l.Run("revert", "fix", "--yes")
			l.Holds(l.Sh("ls; cat ../engine/src/round.txt"), "!notes", "half up")
			// The diff has each part once, whatever has become of it.
			if added := l.Sh("runagent diff fix | grep '^+[hw]'"); added != "+half even\n+why" {
				t.Errorf("the diff adds %q", added)
			}
		})
	}
}

func TestRevertWithAConflict(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newLead(t)
	l.acceptFix()
	l.Run("drive")
	l.Sh("cd ../engine; echo half even, always > src/round.txt; git commit -qam Always")
	l.Write("agents/worker.sh", "grep -q '<<<<<<<' src/round.txt; echo half up, always > src/round.txt; runagent checkpoint --summary Merged.")
	l.onTerminal("revert", "fix").sees("work (worker) started", "Land it?").types("n\n").exits(1)
	l.Holds(l.promptOf("worker"), "## Conflicts", "engine/src/round.txt")
	l.refuses("drive", "ready to land")
	l.Run("do", "--contract", "revert-fix", "--yes")
	l.Holds(l.Sh("cat ../engine/src/round.txt"), "half up, always")
}

// Work that was merged on the forge and pulled is looked for on its own branch, and no other is advised to pull.
func TestRevertFromAnotherBranchAfterAMerge(t *testing.T) {
	afterOffer(t, fakeInCI, func(g *gate, p *pull) {
		g.mergedCommit(p, true)
		g.Run("review", "sync")
		g.Sh("cd ../engine; git branch side; git pull -q --ff-only; git switch -q side")
		g.Sh(g.refuses("revert fix", "fix is on the branch main of engine"))
		g.Holds(g.Run("revert", "fix").Get("contract.id").String(), "revert-fix")
	})
}
