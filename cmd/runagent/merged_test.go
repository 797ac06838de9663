package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/forge/forgetest"
)

// The check of fix fails while the branch has src/broken.txt, or while the file out/flaky exists.
const merging = `{id: fix, goal: Round halves to even., write: {engine: ["src/**"]}, roles: {reviewer: reviewer},
  criteria: [{id: even, text: It is even., repo: engine, run: 'grep -q even src/round.txt && test ! -e src/broken.txt && test ! -e %s/out/flaky'}]}`

// reach says where a scenario runs.
type reach int

const (
	// always is on each forge.
	always reach = iota
	// inCI is on each forge, but only with CI set. fakeInCI leaves out Gitea, for what no forge has a part in.
	inCI
	fakeInCI
)

func (r reach) run(t *testing.T, files map[string]string, scenario func(*gate)) {
	if r != always {
		onlyInCI(t)
	}
	if r != fakeInCI {
		onEachForgeWithClone(t, files, scenario)
		return
	}
	t.Parallel()
	withClone(files, scenario)(t, forgetest.GitHub(t))
}

// afterOffer runs a scenario on a contract fix that is on offer, and on which next depends.
func afterOffer(t *testing.T, where reach, scenario func(*gate, *pull)) {
	where.run(t, map[string]string{"src/round.txt": "half up\n1\n2\n3\n4\nend\n"}, func(g *gate) {
		g.Write("out/worker.sh", "sed -i 's/half up/half even/' src/round.txt; rm -f src/broken.txt; runagent checkpoint --summary Even.")
		g.Sh(`echo "notify: [sh, -c, 'cat >> ../out/notices']" >> campaign/campaign.yaml; touch ../out/notices`)
		g.accept(fmt.Sprintf(merging, g.Work))
		g.accept(`{id: next, goal: Build on it., depends_on: [fix], write: {}, criteria: [{id: c, text: None.}]}`)
		g.refuses("drive", "ready to land")
		scenario(g, g.offer())
		g.recorded("record", "contracts/fix")
	})
}

// mergedCommit merges a pull request, and returns the commit that the forge made.
func (g *gate) mergedCommit(p *pull, squash bool) string {
	g.w.Merge(p.Ref, squash)
	return g.Sh("git -C ../engine ls-remote origin refs/heads/main | cut -f1")
}

// counts wants so many runs and check results of fix.
func (g *gate) counts(runs, checks int) {
	g.Helper()
	got := g.Sh(`cd campaign/runtime/ledger/contracts; echo $(grep -c '"type":"run-started"' fix.jsonl) $(grep -c '"type":"evidence"' fix.jsonl)`)
	if want := fmt.Sprint(runs, checks); got != want {
		g.Fatalf("fix has had %s runs and checks, not %s", got, want)
	}
}

// bundled exports fix, and returns what the export and the verification of its bundle say.
func (g *gate) bundled(flags string) string {
	return g.Sh("runagent export fix --output ../fix.bundle; runagent key > ../key.pem; " +
		"runagent verify-evidence --bundle ../fix.bundle --key ../key.pem " + flags)
}

// follows runs the command that the step of fix gives, which must hold each of the texts.
func (g *gate) follows(texts ...string) {
	g.Helper()
	next := g.is("fix").Get("step.reason.next").String()
	g.Holds(next, texts...)
	g.Sh(next)
}

func TestMergeOnMovedBaseIsChecked(t *testing.T) {
	afterOffer(t, always, func(g *gate, p *pull) {
		before := g.Sh("git -C ../engine for-each-ref refs/heads refs/remotes; git -C ../engine status --short")
		g.w.Commit(g.repo, "main", "", map[string]string{"src/round.txt": "half up\n1\n2\n3\n4\nanother end\n"})
		g.w.UpdateBranch(p.Ref)
		g.w.Commit(g.repo, "main", "", map[string]string{"VERSION": "2\n"})
		commit := g.mergedCommit(p, true)
		g.Holds(g.Run("review", "sync").Get("promoted").Raw, "fix")
		g.is("fix", "promotion.repos.0.merge_commit", commit, "promotion.repos.0.to", p.head, "merges.0.by_lines.0", "engine/src/round.txt")
		g.counts(2, 2)
		if after := g.Sh("git -C ../engine for-each-ref refs/heads refs/remotes; git -C ../engine status --short"); after != before {
			g.Errorf("the checkout went from\n%s\nto\n%s", before, after)
		}
		g.is("next", "step.reason.code", "dependency-pending")
		g.Sh("git -C ../engine pull -q --ff-only; git clone -q ../engine ../clone; git clone -q . ../home-clone")
		g.is("next", "step.action", "work")
		g.Holds(g.Sh("runagent verify-evidence fix"), "passed on the tree that landed, in engine as the merged commit "+commit[:12], "merged the two by lines")
		g.Holds(g.bundled("--source engine=../clone"), "holds the tree that landed of engine", "engine main at "+commit[:12])
	})
}

func TestMergeThatBreaksTheBranch(t *testing.T) {
	afterOffer(t, inCI, func(g *gate, p *pull) {
		g.w.Commit(g.repo, "main", "", map[string]string{"src/broken.txt": "Yes.\n"})
		commit := g.mergedCommit(p, false)
		g.refuses("review sync", "check-failed", commit[:12])
		g.Run("review", "sync")
		g.is("fix", "state", "accepted", "step.needs_person", "true", "step.automatic", "false", "step.reason.code", "check-failed")
		if notices := g.Sh("grep -c 'on the merged commit' ../out/notices"); notices != "1" {
			g.Errorf("a person was told %s times", notices)
		}
		g.refuses("drive", "check-failed")
		g.counts(2, 2)
		g.refuses("verify-evidence fix", "check-failed")
		g.Holds(g.bundled(""), "not promoted", "on the merged commit")
		g.is("next", "step.reason.code", "dependency-pending")

		g.follows("pull --ff-only", "runagent rebase fix")
		g.refuses("drive", "ready to land")
		repair := g.offer()
		if repair.Ref == p.Ref {
			g.Fatal("the repair has no pull request of its own")
		}
		mended := g.mergedCommit(repair, true)
		g.Run("review", "sync")
		g.is("fix", "state", "promoted", "promotion.repos.0.merge_commit", mended)
		g.Holds(g.Sh("runagent verify-evidence fix"), commit[:12]+", which was not promoted")
	})
}

func TestMergedCommitIsCheckedAgainOnlyByAPerson(t *testing.T) {
	afterOffer(t, fakeInCI, func(g *gate, p *pull) {
		g.w.Commit(g.repo, "main", "", map[string]string{"VERSION": "2\n"})
		commit, local := g.mergedCommit(p, true), g.Sh("git -C ../engine rev-parse main")
		g.Write("out/flaky", "")
		g.refuses("review sync", "`runagent promote fix` checks again")
		g.refuses("promote fix", "check-failed")
		g.Check(os.Remove(g.Work + "/out/flaky"))
		g.Run("review", "sync")
		g.counts(2, 3)
		g.Run("promote", "fix")
		g.is("fix", "state", "promoted", "promotion.repos.0.merge_commit", commit)
		if g.Sh("git -C ../engine rev-parse main") != local {
			g.Error("the work landed here too")
		}
	})
}

func TestRefusedCheckOfMergeWaitsForDrive(t *testing.T) {
	afterOffer(t, fakeInCI, func(g *gate, p *pull) {
		g.w.Commit(g.repo, "main", "", map[string]string{"setup.sh": "test ! -e " + g.Work + "/out/offline\n"})
		g.Write("out/offline", "")
		g.mergedCommit(p, false)
		g.refuses("review sync", "setup")
		g.Run("review", "sync")
		g.is("fix", "step.action", "check-merge", "step.needs_person", "true")
		g.Check(os.Remove(g.Work + "/out/offline"))
		g.Holds(g.Try("drive").Raw, `"promoted":["fix"]`)
		g.counts(2, 2)
	})
}

func TestMergeAgainstTheGate(t *testing.T) {
	reject := func(g *gate) { g.Run("verdict", "reject", "--contract", "fix", "--reason", "Do not ship.") }
	overrule := func(g *gate) { g.Run("verdict", "approve", "--contract", "fix", "--reason", "After all.") }
	for name, c := range map[string]struct {
		before, after func(*gate)
		why           string
		where         reach
	}{
		"rejected":                 {before: reject, why: "Do not ship", where: fakeInCI},
		"rejected after the merge": {after: reject, why: "Do not ship", where: fakeInCI},
		"overruled too late":       {before: reject, after: overrule, why: "Do not ship", where: inCI},
		"cancelled":                {before: func(g *gate) { g.Run("contract", "cancel", "fix") }, why: "was cancelled", where: inCI},
		"amended":                  {before: func(g *gate) { g.Run("contract", "amend", "fix", "--budget-usd", "5") }, why: "was amended", where: fakeInCI},
	} {
		t.Run(name, func(t *testing.T) {
			afterOffer(t, c.where, func(g *gate, p *pull) {
				if c.before != nil {
					c.before(g)
				}
				g.mergedCommit(p, true)
				if c.after != nil {
					c.after(g)
				}
				g.Run("review", "sync")
				g.Sh("git -C ../engine pull -q --ff-only")
				if name == "rejected" {
					overrule(g)
					g.Run("review", "sync")
					g.refuses("promote fix", "against the gate")
					g.refuses("promote fix --pr", "against the gate")
				}
				g.is("fix", "promotion", "", "offer.pulls.0.ending", "merged-otherwise")
				g.is("next", "step.reason.code", "dependency-pending")
				g.refuses("verify-evidence fix", "against the gate", c.why)
				for _, says := range []string{"runagent status", "runagent status fix", "runagent verify-evidence", "runagent export fix -o ../b", "cat ../out/notices"} {
					g.Holds(g.Sh(says), "merged against the gate", c.why)
				}
				g.Holds(g.bundled("--json"), `"approved":false`, "merged against the gate")
				g.recorded("record", "contracts/fix", "merged")
			})
		})
	}
}

func TestRejectionOverruledBeforeTheMergeIsNoObstacle(t *testing.T) {
	afterOffer(t, fakeInCI, func(g *gate, p *pull) {
		g.Run("verdict", "reject", "--contract", "fix", "--reason", "Wait.")
		g.Run("verdict", "approve", "--contract", "fix", "--reason", "Go on.")
		second := time.Now().Unix()
		g.Eventually("the forge's clock can tell the order", func() bool { return time.Now().Unix() > second })
		g.mergedCommit(p, true)
		g.Run("review", "sync")
		g.is("fix", "state", "promoted")
		g.counts(2, 1) // The merged tree is the offered one.
	})
}

func TestMergeWithSomeonesChangesIsProvedAnew(t *testing.T) {
	afterOffer(t, inCI, func(g *gate, p *pull) {
		g.push(p)
		g.w.Commit(g.repo, "main", "", map[string]string{"VERSION": "2\n"})
		g.w.UpdateBranch(p.Ref)
		g.mergedCommit(p, true)
		g.Run("review", "sync")
		g.is("fix", "state", "accepted", "step.needs_person", "true", "step.reason.paths.0", "engine/src/more.go")
		g.refuses("promote fix", "did not pass the gate")
		g.follows("pull --ff-only", "--integrated")
		g.Sh("runagent check fix --integrated; runagent launch --role reviewer --contract fix --integrated; runagent promote fix --integrated")
		g.Holds(g.Sh("runagent verify-evidence fix"), "did not pass the gate")
	})
}

func TestMergeDuringRepair(t *testing.T) {
	afterOffer(t, fakeInCI, func(g *gate, p *pull) {
		g.Write("out/worker.sh", "echo repair > src/repair.txt; runagent checkpoint --summary Repaired.")
		g.Run("launch", "--role", "worker", "--contract", "fix")
		g.w.Commit(g.repo, "main", "", map[string]string{"VERSION": "2\n"})
		g.Sh("git -C ../engine pull -q --ff-only; runagent rebase fix")
		g.Write("out/reviewer.sh", `touch "$OUT/reviewing"; until test -e "$OUT/merged"; do sleep 0.05; done
			runagent verdict reject --reason 'The repair is wrong.'; runagent checkpoint --summary Reviewed.`)
		drive := g.Command("runagent", "drive")
		g.Check(drive.Start())
		g.Eventually("the repair is under review", func() bool { _, err := os.Stat(g.Work + "/out/reviewing"); return err == nil })
		g.mergedCommit(p, true)
		g.Run("review", "sync")
		g.is("fix", "state", "accepted", "step.action", "wait")
		g.Write("out/merged", "")
		_ = drive.Wait() // It leaves next to a person, who has not pulled.
		g.is("fix", "state", "promoted", "runs.#", "4")
		g.Holds(g.Sh("runagent status fix"), "did not land", "refs/runagent/cleaned/fix")
		g.Run("verify-evidence", "fix")
		g.Holds(g.bundled("--json"), `"approved":true`, `"passed":true`)
		g.Holds(g.Sh("runagent clean fix >/dev/null; git -C ../engine show refs/runagent/cleaned/fix:src/repair.txt"), "repair")
	})
}

func TestMergeOfAnEarlierOffer(t *testing.T) {
	afterOffer(t, fakeInCI, func(g *gate, p *pull) {
		g.Write("out/worker.sh", "echo repair > src/repair.txt; runagent checkpoint --summary Repaired.")
		g.Run("launch", "--role", "worker", "--contract", "fix")
		g.refuses("drive", "promote fix --pr")
		g.offer()
		g.w.Rewind(g.repo, p.branch, p.head)
		g.Eventually("the forge shows the first head", func() bool { return g.w.Head(p.Ref) == p.head })
		g.mergedCommit(p, false)
		g.Run("review", "sync")
		g.is("fix", "state", "promoted", "promotion.repos.0.to", p.head)
		g.Holds(g.bundled(""), "an independent approval stands", "did not land")
	})
}

// halfMerged runs a scenario on work in two repositories, of whose pull requests the first is merged.
func halfMerged(t *testing.T, scenario func(g *gate, first, second forge.Ref)) {
	fakeInCI.run(t, nil, func(g *gate) {
		site := g.w.NewRepo(map[string]string{"index.md": "Up.\n"})
		g.w.Clone(site, g.Work+"/site")
		g.edit("/^  research: /a\\  site: ../site")
		g.edit(fmt.Sprintf("/{repo: engine}/a\\    %s: {repo: site}", site))
		g.Write("out/worker.sh", `cd ../engine; echo "half even" > src/round.txt; echo Even. > ../site/index.md; runagent checkpoint --summary Even.`)
		g.accept(strings.Replace(rounding, "run: grep", "run: test ! -e ../site/broken.md && grep", 1))
		g.refuses("drive", "ready to land")
		first := g.offer()
		second, _ := forge.ParseRef(g.is("fix").Get("offer.pulls.1.name").String())
		g.w.Merge(first.Ref, true)
		g.Run("review", "sync")
		g.counts(2, 1)
		scenario(g, first.Ref, second)
	})
}

func TestRepairAfterHalfIsMerged(t *testing.T) {
	halfMerged(t, func(g *gate, _, second forge.Ref) {
		g.byPull()
		g.Write("out/worker.sh", "echo Repaired. > ../site/index.md; runagent checkpoint --summary Repaired.")
		g.w.Review(second, "dev", forge.ChangesRequested, "Say more.")
		g.Try("drive")
		g.is("fix", "offer.pulls.#", "1", "offer.pulls.0.name", second.String())
		g.w.Merge(second, true)
		g.Run("drive")
		g.is("fix", "state", "promoted", "merge_notes", "")
		g.Run("verify-evidence", "fix")
	})
}

func TestMergesInTwoRepositoriesAreCheckedTogether(t *testing.T) {
	halfMerged(t, func(g *gate, first, second forge.Ref) {
		g.w.Commit(second.Repo, "main", "", map[string]string{"broken.md": "Yes.\n"})
		g.w.Merge(second, false)
		g.refuses("review sync", "check-failed", first.String(), second.String())
		g.Run("contract", "cancel", "fix")
		g.is("fix", "merges.#", "2", "merges.1.against_gate", "")
		g.Holds(g.Sh("runagent verify-evidence fix"), "which was not promoted")
	})
}

// The release recorded no merged commit, and neither does a program that calls NotePull.
func TestPromotionWithNoMergedCommitClaimsNone(t *testing.T) {
	afterOffer(t, fakeInCI, func(g *gate, p *pull) {
		c, err := campaign.Open(g.Dir)
		g.Check(err)
		g.Check(c.NotePull(g.Context(), "fix", campaign.OfferedPull{Repo: "engine", Head: p.head, Name: p.String(), Ending: campaign.Merged}))
		g.is("fix", "state", "promoted", "promotion.repos.0.merge_commit", "")
		for _, said := range []string{g.Sh("runagent verify-evidence fix"), g.bundled("")} {
			g.Holds(said, "the tree that was offered", "was not recorded, and not checked", "!tree that landed")
		}
	})
}

// byPull changes a campaign to `land: pull-request`, with drive left to do all that it may.
func (g *gate) byPull() { g.edit("s/^manual_promotion: true/land: pull-request/") }

func TestDriveGoesOnFromAMergeWithNobodyPulling(t *testing.T) {
	broken := map[string]string{"src/broken.txt": "Yes.\n"}
	for name, scenario := range map[string]func(*gate, *pull){
		"updated": func(g *gate, p *pull) {
			g.w.Commit(g.repo, "main", "", map[string]string{"VERSION": "2\n"})
			g.w.UpdateBranch(p.Ref)
			g.mergedCommit(p, true)
			g.Try("drive")
			g.counts(2, 2)
		},
		"with someone's changes": func(g *gate, p *pull) {
			g.push(p)
			g.mergedCommit(p, true)
			g.refuses("drive", "src/more.go")
			g.follows("runagent rebase fix", "!pull")
			g.Try("drive")
			g.counts(3, 2)
			g.Holds(g.Sh("cat ../out/reviewer.prompt"), "was merged with changes to engine/src/more.go")
		},
		"broken, and mended by hand": func(g *gate, p *pull) {
			g.w.Commit(g.repo, "main", "", broken)
			g.mergedCommit(p, false)
			g.refuses("drive", "on the merged commit")
			g.Holds(g.Sh("cat ../out/notices"), "on the merged commit")
			g.w.Commit(g.repo, "main", "", map[string]string{"src/broken.txt": ""})
			g.follows("runagent rebase fix", "!pull")
			g.Try("drive")
		},
		"broken, and repaired": func(g *gate, p *pull) {
			g.w.Commit(g.repo, "main", "", broken)
			g.mergedCommit(p, false)
			g.refuses("drive", "on the merged commit")
			g.follows("runagent rebase fix")
			g.Try("drive")
			repair, _ := forge.ParseRef(g.is("fix", "step.action", "merge").Get("offer.pulls.0.name").String())
			g.w.Merge(repair, true)
			g.Try("drive")
		},
	} {
		t.Run(name, func(t *testing.T) {
			afterOffer(t, fakeInCI, func(g *gate, p *pull) {
				g.byPull()
				before := g.Sh("git -C ../engine rev-parse main")
				scenario(g, p)
				g.is("fix", "state", "promoted", "undone", "")
				g.Run("verify-evidence", "fix")
				if !g.is("next").Get("runs.0").Exists() || g.Sh("git -C ../engine rev-parse main") != before {
					g.Error("next has not started, or main has moved here")
				}
			})
		})
	}
}
