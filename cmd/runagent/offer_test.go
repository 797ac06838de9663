package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/forge"
)

const rounding = `{id: fix, goal: "Round halves to even, @owner. ![x](https://example.invalid/a.png)", write: {engine: ["src/**"], site: ["**"]},
  roles: {reviewer: reviewer}, criteria: [{id: even, text: It is even., repo: engine, run: grep -q even src/round.txt}]}`

// ready takes the contract fix as far as promotion.
func (g *gate) ready() {
	g.accept(strings.Replace(rounding, `, site: ["**"]`, "", 1))
	g.refuses("drive", "ready to land")
}

// offer returns the first of the contract's pull requests.
func (g *gate) offer(flags ...string) *pull {
	g.Helper()
	offered := g.Run(append([]string{"promote", "fix", "--pr"}, flags...)...).Get("offer.pulls.0")
	ref, _ := forge.ParseRef(offered.Get("name").String())
	branch := g.Sh(`grep -o 'runagent/fix/[a-z0-9]*' campaign/runtime/ledger/contracts/fix.jsonl`)
	return &pull{Ref: ref, head: offered.Get("head").String(), branch: branch}
}

// noteStalePulls does what a sync does that read the offer just before its pull request was opened:
// it reports one that has no name yet, and an earlier one that was closed. Neither may change the offer.
func (g *gate) noteStalePulls(repo, closed string) {
	g.Helper()
	c, err := campaign.Open(g.Dir)
	g.Check(err)
	before := g.is("fix").Get("offer")
	head := before.Get(`pulls.#(repo=="` + repo + `").head`).String()
	for _, stale := range []campaign.OfferedPull{
		{Repo: repo, Head: head},
		{Repo: repo, Head: head, Name: closed, Ending: campaign.ClosedUnmerged},
	} {
		g.Check(c.NotePull(g.Context(), "fix", stale))
		if after := g.is("fix").Get("offer"); after.Raw != before.Raw {
			g.Fatalf("the stale %+v changed the pull requests to %s", stale, after.Get("pulls"))
		}
	}
}

func TestWholeChain(t *testing.T) {
	onEachForgeWithClone(t, map[string]string{".runagent/review.yaml": "digest_channel: merges\n"}, func(g *gate) {
		slack := g.slack()
		g.serve("127.0.0.1:0", "--sync", "1s")
		g.accept(strings.Replace(rounding, `, site: ["**"]`, "", 1))
		g.accept(`{id: next, goal: Build on it., depends_on: [fix], write: {}, criteria: [{id: c, text: None.}]}`)
		g.refuses("promote fix --pr", "evidence-missing")
		g.refuses("drive", "ready to land")
		before := g.Sh("git -C ../engine rev-parse main")
		p := g.offer("--reviewer", "owner")
		g.Holds(g.w.Body(p.Ref), p.head, "Criterion even passed", "grep -q even", "Approved", "It does.", "!@owner", "!![x]")
		g.Eventually("it is approved", func() bool { return len(g.standing(p)) > 0 })
		g.stands(p, p.head)
		g.Holds(g.Sh("cat ../out/judge.prompt"), "## Provenance", "Criterion even passed", "+half even")
		if again := g.offer(); *again != *p || g.Sh("git -C ../engine rev-parse main") != before {
			g.Errorf("offering again gave %v, or main moved", again)
		}
		g.refuses("promote fix", "is on offer")
		g.is("fix", "state", "accepted", "step.action", "merge")

		g.w.Merge(p.Ref, true)
		g.Eventually("it is promoted", func() bool { return g.Run("status", "fix").Get("contract.state").String() == "promoted" })
		g.Eventually("Slack is told", func() bool { return len(slack.posts()) > 0 })
		g.Holds(slack.posts()[0], "#merges", p.String(), p.head[:12])
		g.is("fix", "promotion.by_pull", "true", "promotion.repos.0.to", p.head)
		g.Sh("runagent verify-evidence fix; runagent export fix --output ../fix.bundle; runagent key > ../key.pem; runagent verify-evidence --bundle ../fix.bundle --key ../key.pem")
		g.recorded("record", "contracts/fix", "offered", "promoted")
		g.Sh(g.is("next", "step.reason.code", "dependency-pending").Get("step.reason.next").String())
		g.is("next", "step.action", "work")
		if status := g.Run("status"); status.Get(`runs.#(role=="judge").sandbox`).String() != "sealed" || len(slack.posts()) != 1 {
			g.Errorf("Slack got %q, and the runs are %s", slack.posts(), status.Get("runs"))
		}
	})
}

func TestExceptionIsNarrow(t *testing.T) {
	onlyInCI(t)
	onEachForgeWithClone(t, map[string]string{".runagent/review.yaml": "bots: [builder, rabbit]\n"}, func(g *gate) {
		g.ready()
		p := g.offer()
		g.review(p, "skipped by opt-in")
		g.w.RequestReview(p.Ref, "dev", true)
		g.review(p, "skipped by opt-in")

		// Each of these has the campaign's text, and a reviewer who opted in.
		g.w.Commit(g.repo, "other-base", "main", map[string]string{"VERSION": "2\n"})
		g.w.Commit(g.repo, "runagent/fix/guessed", p.head, map[string]string{"src/x.txt": "x\n"})
		for _, ref := range []forge.Ref{
			g.w.Open(g.repo, "rabbit", p.branch, "other-base", "fix: Round", g.w.Body(p.Ref)),
			g.w.Open(g.repo, "builder", "runagent/fix/guessed", "main", "fix: Round", g.w.Body(p.Ref)),
			g.w.OpenForkFrom(g.repo, "builder", p.branch, map[string]string{"src/round.txt": "half even\n"}),
		} {
			g.w.RequestReview(ref, "owner", true)
			g.review(&pull{Ref: ref}, "refused by author")
			g.w.SetOpen(ref, false)
		}
		g.w.RequestReview(p.Ref, "owner", true)
		g.edit("s/^  builder:/  #builder:/")
		g.review(p, "refused by author")
		g.refuses("promote fix --pr", "an account of their own")
		g.edit("s/^  #builder:/  builder:/")

		// It waives the label, the draft and the permission, and no other gate.
		g.edit("s/{repo: engine}/{repo: engine, mode: label, label: gate}/")
		g.w.SetDraft(p.Ref, true)
		g.w.SetPermission(g.repo, "builder", "read")
		if r := g.review(p, approved); r.Get("contract").String() != "fix" {
			g.Errorf("review = %s", r)
		}
		g.w.SetPermission(g.repo, "builder", "write")
		asked := g.w.Review(p.Ref, "dev", forge.ChangesRequested, "No.")
		g.review(p, "refused by changes-requested")
		if n := g.Run("review", "sync").Get("reviews.#").Int(); n != 0 {
			g.Errorf("a refusal led to %d more reviews", n)
		}
		g.w.Dismiss(p.Ref, asked)
		g.review(p, approved)

		offered := p.head
		g.push(p)
		g.Run("review", "sync")
		g.stands(p, p.head)
		g.Holds(g.Sh("cat ../out/judge.prompt"), "## No provenance", "!## Provenance")
		g.Holds(g.Sh("runagent status"), "someone pushed "+p.head[:12])
		g.Holds(g.w.Approvals(p.Ref, "gate")[0].Body, "is not about this head")
		g.refuses("promote fix --pr", "someone pushed "+p.head[:12], "push origin --force "+offered+":refs/heads/")

		g.edit("/opted_in/d")
		g.Run("review", "sync")
		g.stands(p, p.head)
		g.push(p)
		g.Holds(g.Run("review", "sync").Get("reviews.0").Raw, `"skipped"`, `"opt-in"`)
		g.stands(p)

		g.w.SetDraft(p.Ref, false)
		g.w.Merge(p.Ref, false)
		g.Run("review", "sync")
		g.is("fix", "state", "accepted", "offer.pulls.0.ending", "merged-otherwise", "step.needs_person", "true")
	})
}

func TestOfferOverTwoRepositories(t *testing.T) {
	onlyInCI(t)
	onEachForgeWithClone(t, nil, func(g *gate) {
		site := g.w.NewRepo(map[string]string{"index.md": "Up.\n"})
		g.w.Clone(site, g.Work+"/site")
		g.edit("/^  research: /a\\  site: ../site")
		g.Write("out/worker.sh", `cd ../engine; echo "half even $RUNAGENT_RUN" > src/round.txt; echo Even. > ../site/index.md; runagent checkpoint --summary Even.`)
		g.accept(rounding)
		g.refuses("drive", "ready to land")
		g.refuses("promote fix --pr", "not on the forge")
		g.edit(fmt.Sprintf("/{repo: engine}/a\\    %s: {repo: site}", site))

		g.Sh("git -C ../site commit -q --allow-empty -m Unpushed")
		g.refuses("promote fix --pr", "baseline-moved", "unreviewed")
		g.Sh("git -C ../site reset -q --hard HEAD~")
		g.Env = append(g.Env, "BUILDER_TOKEN="+g.w.Token("dev"))
		g.refuses("promote fix --pr", "belongs to dev")
		g.Env = g.Env[:len(g.Env)-1]
		g.w.SetPermission(site, "builder", "read")
		g.refuses("promote fix --pr", "may not write")
		g.refuses("doctor", "may not write")
		g.w.SetPermission(site, "builder", "write")

		g.answering("POST "+site+"/pulls$", 500)
		g.Holds(g.refuses("promote fix --pr", "500"), "promote fix --pr")
		g.is("fix", "offer.pulls.1.name", "", "step.reason.next", "runagent promote fix --pr")
		g.w.Traffic().Intercept(nil)
		first := g.offer()
		g.noteStalePulls("site", site+"#99")
		second, _ := forge.ParseRef(g.is("fix").Get("offer.pulls.1.name").String())
		g.Holds(g.w.Body(first.Ref), second.String())
		g.Holds(g.w.Body(second), first.String())

		// Further work goes to the same pull requests, and a closed one is opened anew.
		g.Run("launch", "--role", "worker", "--contract", "fix")
		g.refuses("promote fix --pr", "verdict-missing")
		g.refuses("drive", "promote fix --pr")
		g.w.SetOpen(second, false)
		updated := g.offer()
		reopened, _ := forge.ParseRef(g.is("fix").Get("offer.pulls.1.name").String())
		if updated.Ref != first.Ref || updated.head == first.head || reopened == second {
			g.Errorf("after further work, the offer is %v and %v", updated, reopened)
		}
		g.w.Merge(first.Ref, false)
		g.Run("review", "sync")
		g.is("fix", "state", "accepted", "offer.pulls.0.ending", "merged")
		g.w.Merge(reopened, true)
		g.Holds(g.Run("review", "sync").Get("promoted").Raw, "fix")
		config, err := os.ReadFile(g.Work + "/engine/.git/config")
		g.Check(err)
		g.Holds(string(config), "!"+g.w.Token("builder"))
	})
}

func TestOfferIsSigned(t *testing.T) {
	needPrograms(t, "ssh-keygen")
	onEachForgeWithClone(t, nil, func(g *gate) {
		g.ready()
		g.Sh("cd ../engine; git config gpg.format ssh; git config user.signingKey ~/made-up; git config commit.gpgSign true")
		g.Holds(g.refuses("promote fix --pr", "signing-failed"), "promote fix --pr")
		g.is("fix", "offer", "")
		g.Sh("ssh-keygen -q -t ed25519 -N '' -f ~/made-up")
		g.Holds(g.Sh(`git -C ../engine cat-file commit "$1"`, g.offer().head), "BEGIN SSH SIGNATURE")
	})
}
