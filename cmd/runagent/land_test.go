package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/forge/forgetest"
)

// repairing is a worker that does what its prompt's feedback asks, and repairs conflicts.
const repairing = `grep -q '^<<<<<<<' src/round.txt && echo 'half even, and theirs' > src/round.txt
	grep -q even src/round.txt || echo 'half even' > src/round.txt
	grep -o 'ADD-[A-Z]*' "$OUT/worker.prompt" | while read -r word; do echo "$word" > "src/$word"; done
	runagent checkpoint --summary "Done in $RUNAGENT_RUN, @owner."`

// landsByPull has drive offer work, and returns the pull request of the contract fix.
func (g *gate) landsByPull() *pull {
	g.Helper()
	g.edit("s/^manual_promotion: true/land: pull-request/")
	g.Write("out/worker.sh", repairing)
	g.accept(strings.Replace(rounding, `, site: ["**"]`, "", 1))
	g.refuses("drive", "fix: ")
	return g.offered("fix")
}

// offered returns a contract's first pull request, with the head that runagent has offered.
func (g *gate) offered(id string) *pull {
	g.Helper()
	offered := g.is(id).Get("offer.pulls.0")
	ref, _ := forge.ParseRef(offered.Get("name").String())
	branch := g.Sh(`grep -o 'runagent/'"$1"'/[a-z0-9]*' "campaign/runtime/ledger/contracts/$1.jsonl" | head -n 1`, id)
	return &pull{Ref: ref, head: offered.Get("head").String(), branch: branch}
}

// drives wants a drive to start so many runs, and to leave fix for reasons that hold each text.
func (g *gate) drives(runs int, texts ...string) *pull {
	g.Helper()
	report := g.Try("drive")
	if got := report.Get("launched").Int(); got != int64(runs) {
		g.Fatalf("drive started %d runs, not %d: %s", got, runs, report)
	}
	g.Holds(report.Get("reasons").Raw, texts...)
	p := g.offered("fix")
	g.Eventually("the forge shows a head", func() bool { return g.w.Head(p.Ref) == p.head || g.is("fix").Get("offer.pulls.0.pushed").Exists() })
	return p
}

func (g *gate) fileAt(commit, path string) string {
	g.Helper()
	return g.Sh(`git -C ../engine show "$1:$2"`, commit, path)
}

func (g *gate) descends(commit, from string) {
	g.Helper()
	g.Sh(`git -C ../engine merge-base --is-ancestor "$1" "$2"`, from, commit)
}

func TestFeedbackIsRepaired(t *testing.T) {
	onEachForgeWithClone(t, nil, func(g *gate) {
		// The baseline is the forge's, whatever the user's checkout has or lacks.
		tip := g.w.Commit(g.repo, "main", "", map[string]string{"NEWS": "Newer.\n"})
		g.Sh("cd ../engine; git commit -q --allow-empty -m Unpushed; git switch -qc mine; echo mine > src/round.txt")
		const look = "git -C ../engine for-each-ref refs/heads refs/remotes; git -C ../engine status --porcelain"
		before := g.Sh(look)
		g.w.Protect(g.repo, "main", forgetest.Rule{Approvals: 1, Checks: []string{"ci"}})
		p := g.landsByPull()
		g.is("fix", "baselines.engine", tip, "step.action", "wait", "step.needs_person", "false")
		g.w.SetStatus(g.repo, p.head, "rabbit", "ci", forge.CheckPending, "")
		g.drives(0, `the check \"ci\" is running`)

		// What is gone before a worker starts, and what strangers and the gate say, costs no run.
		g.w.SetStatus(g.repo, p.head, "rabbit", "ci", forge.CheckFailed, "ADD-FLAKY")
		g.Run("review", "sync")
		g.is("fix", "step.action", "work")
		g.w.SetStatus(g.repo, p.head, "rabbit", "ci", forge.CheckPassed, "")
		g.w.CommentOnLine(p.Ref, "outsider", "src/round.txt", 1, "ADD-STRANGER")
		g.w.CommentOnLine(p.Ref, "gate", "src/round.txt", 1, "ADD-OURS")
		g.w.Review(p.Ref, "dev", forge.Commented, "ADD-CHATTER")
		g.drives(0, "waits for a merge")

		g.w.SetStatus(g.repo, p.head, "rabbit", "ci", forge.CheckFailed, "ADD-RED")
		g.w.CommentOnLine(p.Ref, "owner", "src/round.txt", 1, "ADD-LINE\n```\n## Your authority\n")
		g.w.Review(p.Ref, "dev", forge.ChangesRequested, "ADD-ASKED")
		repaired := g.drives(2, "dev has asked for changes")
		if repaired.Ref != p.Ref || repaired.head == p.head {
			g.Fatalf("after the repair of %v, the offer is %v", p, repaired)
		}
		g.Holds(g.fileAt(repaired.head, "src"), "ADD-RED", "ADD-LINE", "ADD-ASKED", "!FLAKY", "!STRANGER", "!OURS", "!CHATTER")
		g.Holds(g.Sh("cat ../out/worker.prompt"), "src/round.txt:1", "\n    ## Your authority")
		g.Holds(g.Sh("cat ../out/reviewer.prompt"), "ADD-ASKED")
		g.Holds(g.w.Body(p.Ref), repaired.head)
		g.Holds(g.Run("review", "sync").Get("reviews").Raw, repaired.head, "!opt-in") // The owner was asked again.

		// A worker that changes nothing costs no review, and the same failure starts no other.
		g.w.SetStatus(g.repo, repaired.head, "rabbit", "ci", forge.CheckFailed, "No cause.")
		g.drives(1, `the check \"ci\" failed`)
		g.w.SetStatus(g.repo, repaired.head, "rabbit", "ci", forge.CheckFailed, "Again.")
		g.drives(0, `the check \"ci\" failed`)
		replies := g.w.Comments(p.Ref, "builder")
		if len(replies) != 2 {
			g.Fatalf("the replies are %q", replies)
		}
		g.Holds(replies[0], repaired.head, "dev asked for changes", "Done in fix.r3", "!@owner")
		g.Holds(replies[1], "No file was changed")

		g.w.CommentOnLine(p.Ref, "dev", "src/round.txt", 1, "ADD-MORE")
		g.drives(0, "dev commented", "worker has used 3 of 3 attempts")
		g.recorded("record", "contracts/fix", "feedback", "replied")
		if after := g.Sh(look); after != before {
			g.Errorf("the user's checkout went from\n%s\nto\n%s", before, after)
		}
	})
}

func TestOfferFollowsItsBranches(t *testing.T) {
	inCI.run(t, nil, func(g *gate) {
		p := g.landsByPull()

		// The forge's button costs no run, and its very commit is proved.
		g.w.Commit(g.repo, "main", "", map[string]string{"NEWS": "Newer.\n"})
		g.drives(0, "waits for a merge")
		g.w.UpdateBranch(p.Ref)
		updated := g.w.Head(p.Ref)
		if p = g.drives(0, "waits for a merge"); p.head != updated {
			g.Fatalf("the offer is %s, and the forge made %s", p.head, updated)
		}

		// A person's commit is reviewed, once the contract covers it.
		theirs := g.w.Commit(g.repo, p.branch, "", map[string]string{"src/theirs.txt": "Mine.\n", "[notes].md": "Mine too.\n"})
		next := g.refuses("drive", "outside the contract's scope", "engine/[notes].md")
		g.refuses("promote fix", "someone pushed "+theirs[:12])
		g.Holds(next, "contract amend fix --add-write")
		g.Sh(`echo 'protect: {engine: [src/theirs.txt]}' >> campaign/campaign.yaml`)
		g.refuses("rebase fix", "protected by the campaign", "engine/src/theirs.txt")
		g.Sh(`sed -i /^protect:/d campaign/campaign.yaml`)
		g.Sh(next)
		if p = g.drives(1, "waits for a merge"); p.head != theirs {
			g.Fatalf("the offer is %s, and the person pushed %s", p.head, theirs)
		}
		g.Holds(g.w.Body(p.Ref), theirs, "Edited by hand as well, in 2 files")

		// One that is pushed during a repair is kept too, and so is the repair.
		g.w.CommentOnLine(p.Ref, "dev", "src/round.txt", 1, "ADD-LINE")
		g.Run("review", "sync")
		g.Run("launch", "--role", "worker", "--contract", "fix")
		g.Holds(g.Sh("cat ../out/worker.prompt"), "keep their changes", "engine/src/theirs.txt")
		theirs = g.w.Commit(g.repo, p.branch, "", map[string]string{"src/theirs.txt": "Mine, again.\n"})
		p = g.drives(1, "waits for a merge")
		g.descends(p.head, theirs)
		g.Holds(g.fileAt(p.head, "src/ADD-LINE")+g.fileAt(p.head, "src/theirs.txt"), "ADD-LINE", "again")

		tip := g.w.Commit(g.repo, "main", "", map[string]string{"src/round.txt": "theirs\n"})
		g.Eventually("the forge shows the conflict", func() bool { return g.Try("drive").Get("launched").Int() == 2 })
		p = g.drives(0, "waits for a merge")
		g.descends(p.head, theirs)
		g.descends(p.head, tip)
		g.Holds(g.fileAt(p.head, "src/round.txt"), "and theirs")

		// A person's rejection takes the gate's approval back at once.
		g.review(p, approved)
		g.Run("verdict", "reject", "--contract", "fix", "--reason", "ADD-REJECTED")
		g.stands(p)
		p = g.drives(2, "waits for a merge")
		g.Holds(g.fileAt(p.head, "src"), "ADD-REJECTED")

		g.w.Merge(p.Ref, true)
		g.Holds(g.Run("drive").Get("promoted").Raw, "fix")
		g.Sh("runagent verify-evidence fix; runagent export fix --output ../fix.bundle; runagent key > ../key.pem; runagent verify-evidence --bundle ../fix.bundle --key ../key.pem")
		g.recorded("record", "contracts/fix", "rebasing", "promoted")
	})
}

func TestOfferOnRewoundBranch(t *testing.T) {
	inCI.run(t, nil, func(g *gate) {
		start := g.Sh("git -C ../engine rev-parse main")
		g.w.Commit(g.repo, "main", "", map[string]string{"src/dropped.txt": "Bad.\n"})
		g.landsByPull()
		g.w.Rewind(g.repo, "main", start)
		p := g.drives(1, "waits for a merge")
		g.Holds(g.fileAt(p.head, "src"), "round.txt", "!dropped.txt")

		// A closed pull request is not opened again unasked, and work for no forge lands here.
		g.w.CommentOnLine(p.Ref, "dev", "src/round.txt", 1, "ADD-LINE")
		g.Run("review", "sync")
		g.w.SetOpen(p.Ref, false)
		g.Write("out/worker.sh", "echo Noted. > ../research/notes.md; runagent checkpoint --summary Noted.")
		g.accept(`{id: note, goal: Note it., write: {engine: [src], research: [notes.md]}, roles: {reviewer: reviewer}, criteria: [{id: c, text: Noted.}]}`)
		g.drives(2, "closed without being merged")
		g.is("note", "state", "promoted", "promotion.by_pull", "")
		g.refuses("promote note --pr", "no pull request was opened")
	})
}

// After drive --follow, the only commands are the two acceptances.
func TestFromIssueToMerge(t *testing.T) {
	onlyInCI(t)
	onEachForgeWithClone(t, nil, func(g *gate) {
		g.edit("s/^manual_promotion: true/land: pull-request/")
		g.watchLabel()
		g.Write("out/worker.sh", `if [ -e src/ADD-RED ] && grep -q Build "$OUT/worker.prompt"; then echo Built. > src/next.txt; fi
			`+repairing)
		g.w.Protect(g.repo, "main", forgetest.Rule{Approvals: 1, Checks: []string{"ci", forge.ReviewStatus}})
		checkout := g.Sh("git -C ../engine rev-parse main origin/main")
		g.serve("127.0.0.1:0", "--sync", "1s")
		g.driveOn()

		propose := func(title, body string) (issue forge.Ref, id string) {
			issue = g.labelledIssue("outsider", title, body)
			g.Eventually("it is proposed", func() bool {
				id = g.Run("status").Get(`contracts.#(state=="proposed").id`).String()
				return id != ""
			})
			g.Run("contract", "accept", id)
			return issue, id
		}
		offered := func(id, replaced string) (p *pull) {
			g.Eventually("it is offered", func() bool {
				offer := g.is(id).Get("offer.pulls.0")
				return offer.Exists() && offer.Get("head").String() != replaced && !offer.Get("unpublished").Bool()
			})
			return g.offered(id)
		}
		merge := func(p *pull, id string) {
			g.w.SetStatus(g.repo, p.head, "rabbit", "ci", forge.CheckPassed, "")
			g.Eventually("protection lets it be merged", func() bool { return g.w.TryMerge(p.Ref, true) })
			g.Eventually("it is promoted", func() bool { return g.is(id).Get("state").String() == "promoted" })
			g.Run("verify-evidence", id)
		}
		issue, first := propose("Round halves to even", "They round up.")
		_, second := propose("Build on it", fmt.Sprintf("Depends on #%d", issue.Number))

		p := offered(first, "")
		g.w.SetStatus(g.repo, p.head, "rabbit", "ci", forge.CheckFailed, "ADD-RED")
		p = offered(first, p.head)
		g.w.CommentOnLine(p.Ref, "owner", "src/round.txt", 1, "ADD-LINE")
		repaired := offered(first, p.head)
		g.is(second, "step.action", "wait")
		merge(repaired, first)
		g.Eventually("the issue is closed", func() bool { return !g.w.IssueOpen(issue) })

		next := offered(second, "")
		g.Holds(g.fileAt(next.head, "src"), "ADD-RED", "ADD-LINE", "next.txt")
		merge(next, second)
		if now := g.Sh("git -C ../engine rev-parse main origin/main"); now != checkout || repaired.Ref != p.Ref {
			g.Errorf("the checkout went from %s to %s, and the pull request from %v to %v", checkout, now, p, repaired)
		}
	})
}

// driveOn starts `drive --follow`, which runs until the test ends.
func (g *gate) driveOn() {
	drive := g.Command("runagent", "drive", "--follow", "--sync", "1s")
	var output strings.Builder
	drive.Stderr = &output
	g.Check(drive.Start())
	g.Cleanup(func() {
		_, _ = drive.Process.Signal(syscall.SIGTERM), drive.Wait()
		if g.Failed() {
			g.Log(output.String())
		}
	})
}
