package main

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/forge/forgetest"
)

// onOffer runs a scenario on a contract fix that drive has offered.
func onOffer(t *testing.T, scenario func(*gate, *pull)) {
	fakeInCI.run(t, nil, func(g *gate) {
		scenario(g, g.landsByPull())
		g.recorded("record", "contracts/fix")
	})
}

// cutOffRepair has a line comment repaired and pushed, and stops the update before it is recorded as done.
func (g *gate) cutOffRepair(p *pull) *pull {
	g.Helper()
	g.w.CommentOnLine(p.Ref, "dev", "src/round.txt", 1, "ADD-LINE")
	g.w.Traffic().Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPatch {
			http.Error(w, `{"message": "Not now."}`, http.StatusUnprocessableEntity)
			return
		}
		next.ServeHTTP(w, r)
	})
	defer g.w.Traffic().Intercept(nil)
	g.Run("review", "sync")
	g.Run("launch", "--role", "worker", "--contract", "fix")
	g.Run("check", "fix")
	g.Run("launch", "--role", "reviewer", "--contract", "fix")
	g.refuses("promote fix", "Not now")
	return g.offered("fix")
}

func TestPushOnUpdateThatWasCutOff(t *testing.T) {
	onOffer(t, func(g *gate, p *pull) {
		g.cutOffRepair(p)
		theirs := g.w.Commit(g.repo, p.branch, "", map[string]string{"src/ADD-LINE": "", "src/theirs.txt": "Better.\n"})
		if p = g.drives(1, "waits for a merge"); p.head != theirs {
			g.Fatalf("the person's commit %s was followed by %s, which has %s", theirs, p.head, g.fileAt(p.head, "src"))
		}
	})
}

func TestRepairOfUpdateThatWasCutOff(t *testing.T) {
	onOffer(t, func(g *gate, p *pull) {
		g.w.Commit(g.repo, p.branch, "", map[string]string{"src/theirs.txt": "Mine.\n"})
		first := g.cutOffRepair(g.drives(1, "waits for a merge"))
		g.w.SetStatus(g.repo, first.head, "rabbit", "ci", forge.CheckFailed, "ADD-RED")
		g.descends(g.drives(2, "waits for a merge").head, first.head)
	})
}

// A formatter in CI may answer each repair with a commit.
func TestPushesRenewNoAttempts(t *testing.T) {
	onOffer(t, func(g *gate, p *pull) {
		g.Sh("echo 'max_attempts: 1' >> campaign/campaign.yaml")
		g.w.Commit(g.repo, p.branch, "", map[string]string{"src/theirs.txt": "Formatted.\n"})
		p = g.drives(1, "waits for a merge")
		g.w.SetStatus(g.repo, p.head, "rabbit", "ci", forge.CheckFailed, "ADD-RED")
		g.drives(0, "worker has used 1 of 1 attempts")
	})
}

// beforePublishing acts once, between the record of the next offer and its first request.
func (g *gate) beforePublishing(act func()) {
	offers := func() int {
		records, _ := os.ReadFile(g.Dir + "/campaign/runtime/ledger/contracts/fix.jsonl")
		return bytes.Count(records, []byte(`"unpublished":true`))
	}
	before := offers()
	var once sync.Once
	g.w.Traffic().Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if offers() > before {
			once.Do(act)
		}
		next.ServeHTTP(w, r)
	})
}

func TestPullRequestChangesDuringItsUpdate(t *testing.T) {
	for want, act := range map[string]func(*gate, *pull){
		`"promoted":["fix"]`:          func(g *gate, p *pull) { g.w.Merge(p.Ref, true) },
		"closed without being merged": func(g *gate, p *pull) { g.w.SetOpen(p.Ref, false) },
		"change it back":              func(g *gate, p *pull) { g.w.Retarget(p.Ref, "release") },
	} {
		t.Run(want, func(t *testing.T) {
			onOffer(t, func(g *gate, p *pull) {
				g.w.Commit(g.repo, "release", "main", map[string]string{"NEWS": "Old.\n"})
				g.w.CommentOnLine(p.Ref, "dev", "src/round.txt", 1, "ADD-LINE")
				g.beforePublishing(func() { act(g, p) })
				g.Holds(g.Try("drive").Get("@ugly").Raw, want)
				g.Holds(g.Sh("cat campaign/runtime/ledger/contracts/fix.jsonl"), fmt.Sprintf("!%s#%d", g.repo, p.Number+1))
			})
		})
	}
}

func TestOfferThatIsLeftWithNoChange(t *testing.T) {
	onOffer(t, func(g *gate, p *pull) {
		g.Write("out/worker.sh", "echo 'even, as theirs' > src/round.txt; runagent checkpoint --summary 'Theirs will do.'")
		g.w.Commit(g.repo, "main", "", map[string]string{"src/round.txt": "even, as theirs\n"})
		next := g.refuses("drive", "no longer changes engine", p.String())
		g.w.SetOpen(p.Ref, false)
		g.Sh(next)
		g.is("fix", "state", "promoted", "promotion.by_pull", "")
		g.Run("verify-evidence", "fix")
	})
}

func TestRepairLeavesNoPullRequestBehind(t *testing.T) {
	fakeInCI.run(t, nil, func(g *gate) {
		site := g.w.NewRepo(map[string]string{"index.md": "Up.\n"})
		g.w.Clone(site, g.Work+"/site")
		g.edit("/^  research: /a\\  site: ../site")
		g.edit(fmt.Sprintf("/{repo: engine}/a\\    %s: {repo: site}", site))
		g.edit("s/^manual_promotion: true/land: pull-request/")
		g.Write("out/worker.sh", `cd ../engine; echo "half even" > src/round.txt; echo Even. > ../site/index.md; runagent checkpoint --summary Even.`)
		g.accept(rounding)
		g.refuses("drive", "waits for a merge")
		second, _ := forge.ParseRef(g.is("fix").Get("offer.pulls.1.name").String())
		g.Write("out/worker.sh", "echo Up. > ../site/index.md; runagent checkpoint --summary Undone.")
		g.w.Review(second, "dev", forge.ChangesRequested, "Leave the site alone.")
		next := g.refuses("drive", "no longer changes site", second.String())
		g.w.SetOpen(second, false)
		g.Sh(next)
		g.is("fix", "offer.pulls.#", "1", "step.action", "merge")
	})
}

func TestPushedFileThatNoContractCanLand(t *testing.T) {
	fakeInCI.run(t, map[string]string{".gitignore": ".env\n*.gen\n"}, func(g *gate) {
		g.Sh("echo 'exclude: {engine: [src/out]}' >> campaign/campaign.yaml")
		p := g.landsByPull()
		g.w.Commit(g.repo, p.branch, "", map[string]string{"src/ignored.gen": "Forced in.\n", "src/out/excluded": "Mine.\n"})
		g.drives(0, "no contract can land", "engine/src/out/excluded", "!ignored.gen")
		theirs := g.w.Commit(g.repo, p.branch, "", map[string]string{"src/out/excluded": ""})
		if p = g.drives(1, "waits for a merge"); p.head != theirs {
			g.Fatalf("the person's commit was followed by one that has %s", g.fileAt(p.head, "src"))
		}
	})
}

func TestNoPusherApprovesTheirOwnCommit(t *testing.T) {
	onOffer(t, func(g *gate, p *pull) {
		g.Sh(`git clone -q -b "$1" "$(git -C ../engine remote get-url origin | sed "s|://|://dev:$2@|")" ../mine; cd ../mine
			echo Mine. > src/mine.txt; git add src; git commit -qm Mine; git push -q`, p.branch, g.w.Token("dev"))
		g.w.Commit(g.repo, p.branch, "", map[string]string{"src/theirs.txt": "On top.\n"})
		g.Run("rebase", "fix")
		g.Run("check", "fix")
		g.Try("verdict", "approve", "--contract", "fix", "--reason", "Mine is fine.")
		g.is("fix", "step.action", "review")
	})
}

func TestRepairSeesTheBaseOfTheFailure(t *testing.T) {
	onOffer(t, func(g *gate, p *pull) {
		g.w.Commit(g.repo, "main", "", map[string]string{"src/caller.txt": "half up\n"})
		g.w.UpdateBranch(p.Ref)
		p = g.drives(0, "waits for a merge")
		g.Write("out/worker.sh", "sed -i s/up/even/ src/*.txt; runagent checkpoint --summary Callers.")
		g.w.SetStatus(g.repo, p.head, "rabbit", "ci", forge.CheckFailed, "A caller is out of date.")
		p = g.drives(2, "waits for a merge")
		g.Holds(g.fileAt(p.head, "src/caller.txt"), "half even")

		// The reply does not pass a rebase off as a repair.
		g.w.Commit(g.repo, "main", "", map[string]string{"NEWS": "Newer.\n"})
		g.w.UpdateBranch(p.Ref)
		g.w.SetStatus(g.repo, g.w.Head(p.Ref), "rabbit", "ci", forge.CheckFailed, "No cause.")
		g.Try("drive")
		g.Holds(g.w.Comments(p.Ref, "builder")[1], "No file was changed")
	})
}

func TestCampaignInTheOfferedRepository(t *testing.T) {
	fakeInCI.run(t, nil, func(g *gate) {
		g.edit("/^  research: /d; s|path: ../engine|path: .|")
		g.Sh("mv campaign ../engine/; cd ../engine; git add campaign; git commit -qm Campaign")
		g.Dir = g.Work + "/engine"
		p := g.landsByPull()
		g.accept(`{id: next, goal: Build on it., depends_on: [fix], write: {engine: [src]}, roles: {reviewer: reviewer}, criteria: [{id: c, text: Built.}]}`)
		g.w.CommentOnLine(p.Ref, "dev", "src/round.txt", 1, "ADD-LINE")
		p = g.drives(2, "waits for a merge")
		g.Holds(g.fileAt(p.head, ""), "!campaign")
		g.w.Merge(p.Ref, true)
		g.Write("out/worker.sh", "cp src/ADD-LINE src/next.txt; runagent checkpoint --summary Built.")
		g.Holds(g.Try("drive").Get("promoted").Raw, "fix")
		g.Holds(g.fileAt(g.offered("next").head, "src/next.txt"), "ADD-LINE")
		g.Run("verify-evidence", "fix")
	})
}

func TestFollowersThatSeeDifferentlyDoNotTakeTurns(t *testing.T) {
	onOffer(t, func(g *gate, _ *pull) {
		var refused atomic.Int32
		token := g.w.Token("builder")
		g.w.Traffic().Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/reviews") && strings.HasSuffix(r.Header.Get("Authorization"), token) {
				refused.Add(1)
				http.Error(w, `{"message": "Not for you."}`, http.StatusForbidden)
				return
			}
			next.ServeHTTP(w, r)
		})
		withGate := g.Env
		g.Env = append(slices.Clone(withGate), "GATE_TOKEN=")
		g.driveOn()
		g.Env = withGate
		g.Eventually("drive says what it cannot read", func() bool { return g.is("fix").Get("offer.pulls.0.obstacle").Exists() })
		g.Run("review", "sync")
		looks := refused.Load()
		g.Eventually("drive has looked again", func() bool { return refused.Load() > looks+2 })
		g.is("fix", "offer.pulls.0.obstacle", "")
	})
}

func TestRequestForChangesThatEnds(t *testing.T) {
	onOffer(t, func(g *gate, p *pull) {
		g.w.Protect(g.repo, "main", forgetest.Rule{Checks: []string{forge.ReviewStatus}})
		g.drives(0, "the approver has not looked at it yet")
		g.is("fix", "step.needs_person", "false")
		asked := g.w.Review(p.Ref, "dev", forge.ChangesRequested, "No.")
		g.Run("review", "sync")
		g.Holds(g.is("fix").Get("offer.pulls.0.detail").String(), "runagent review pr "+p.String())
		g.w.Dismiss(p.Ref, asked)
		g.Run("review", "sync")
		g.stands(p, p.head)
		g.w.(*forgetest.FakeGitHub).ApproveOnLine(p.Ref, "dev", "src/round.txt", 1, "Nice, thanks.")
		g.drives(0, "waits for a merge")
	})
}

func TestRepairThatHasBegunKeepsItsFailure(t *testing.T) {
	onOffer(t, func(g *gate, p *pull) {
		g.w.SetStatus(g.repo, p.head, "rabbit", "ci", forge.CheckFailed, "ADD-RED")
		g.Run("review", "sync")
		g.Write("out/worker.sh", "echo Half. > src/half.txt")
		g.refuses("launch --role worker --contract fix", "checkpoint")
		g.Write("out/worker.sh", repairing)
		g.w.Commit(g.repo, p.branch, "", map[string]string{"src/theirs.txt": "Mine.\n"})
		p = g.drives(2, "waits for a merge")
		g.Holds(g.fileAt(p.head, "src"), "ADD-RED", "half.txt", "theirs.txt")
	})
}
