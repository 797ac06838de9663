package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/runagent/runagent/cmd/runagent/internal/browsertest"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/forge/forgetest"
)

func TestBoardFollowsTheForge(t *testing.T) {
	fakeInCI.run(t, nil, func(g *gate) {
		b := browsertest.New(g.TB)
		g.w.Protect(g.repo, "main", forgetest.Rule{Checks: []string{"ci"}})
		g.Sh("echo 'land: pull-request' >> campaign/campaign.yaml")
		g.accept(strings.Replace(rounding, `, site: ["**"]`, "", 1))
		g.refuses("drive", "ready to be offered")
		url, _ := g.Board("127.0.0.1:0", "--actions")
		b.Go(url)
		b.Shows("main", "fix", "!Offers", "!Pull requests")
		showsOffer(g, b)
		showsPullRequests(g, b)
		home, _, _ := strings.Cut(url, "#")
		b.KeptTo(home)
	})
}

// showsOffer offers the contract fix from its panel, and follows the pull request through its troubles.
func showsOffer(g *gate, b *browsertest.Browser) {
	b.Open("fix")
	b.Shows(`#detail [value="promote"]`, "Offer as a pull request")
	b.Click(`#detail [value="promote"]`)
	b.Shows("#detail .outcome", "It has passed the gate.")
	p := g.offered("fix")
	if head := g.w.Head(p.Ref); head != p.head {
		g.Fatalf("the forge has %s, and the offer %s", head, p.head)
	}
	says := func(texts ...string) {
		g.Helper()
		g.Run("review", "sync")
		b.Shows(`#offers [data-key="fix"]`, texts...)
		b.Shows("#detail .offer", texts...)
	}
	g.w.SetStatus(g.repo, p.head, "rabbit", "ci", forge.CheckPending, "")
	says(p.String(), `open: the check "ci" is running`)
	if link := b.Eval(`document.querySelector("#offers .out").href`); link != g.is("fix").Get("offer.pulls.0.url").String() {
		g.Errorf("the offer links to %s", link)
	}
	g.w.SetStatus(g.repo, p.head, "rabbit", "ci", forge.CheckPassed, "")
	says("open", "!open:")
	g.w.CommentOnLine(p.Ref, "dev", "src/round.txt", 1, "What of <b>negative</b> halves?")
	says("dev commented", "src/round.txt:1")
	g.w.Commit(g.repo, "main", "", map[string]string{"src/round.txt": "half down\n"})
	says("conflict", "dev commented")
	b.Eval(`document.querySelector("#detail .offer").scrollIntoView({block: "center"})`)
	b.Photograph("offer", 1280, 1100)
	b.Type("\x1b\x1b")
}

func showsPullRequests(g *gate, b *browsertest.Browser) {
	row := func(p *pull, phase string) string { return fmt.Sprintf(`#reviews .%s[data-key=%q]`, phase, p.String()) }
	judged := func(verdict, reason, result string) *pull {
		g.Write("out/judge.sh", fmt.Sprintf("runagent verdict %s --reason '%s'", verdict, reason))
		p := g.open(nil)
		g.w.RequestReview(p.Ref, "owner", true)
		g.review(p, result)
		return p
	}
	good := judged("approve", "It is sound.", approved)
	bad := judged("reject", "It rounds up.", "refused by judge")
	hard := judged("escalate", "<b>A release</b> needs a person.", "escalated by judge")
	b.Shows(row(good, "promoted"), "approved", "judge: It is sound.", good.head[:12])
	b.Shows(row(bad, "waiting"), "refused", "It rounds up.")
	b.Shows(row(hard, "person"), "escalated", "<b>A release</b>")
	b.Shows("#needs", "runagent review pr "+hard.String())
	b.Photograph("forge", 1280, 1700)
	b.Photograph("forge-narrow", 420, 2200)

	// A pull request has no panel, so a phone must show the reason in the list.
	b.Phone()
	b.Shows("#reviews bdi", "Round halves to even", "It rounds up.")
	g.w.SetOpen(bad.Ref, false)
	g.Run("review", "sync")
	b.Shows("#reviews", good.String(), "!"+bad.String())
}

func TestBoardShowsTheQueue(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	b := browsertest.New(t)
	l := queueOf(t, 2, "", "echo new > src/q$N", waitingCheck)
	l.approveInOrder(2)
	url, _ := l.Board("127.0.0.1:0")
	b.Go(url)
	b.Shows("main", "No drive is at work", "!Queue")
	wait := l.startDrive()
	l.awaitChecks(2)
	b.Shows("#summary", "runagent drive is at work")
	b.Shows(`#queue .working[data-key="q1"]`, "checking", "a check is running")
	b.Shows(`#queue .working[data-key="q2"]`, "checking")
	const places = `[...document.querySelectorAll("#queue .working")].map((row) => row.dataset.key + ":" + row.lastChild.textContent)`
	if got := b.Eval(places); got != "q1:1,q2:2" {
		t.Errorf("the queue is %s", got)
	}
	b.Photograph("queue", 1280, 900)
	l.Write("out/go", "")
	wait()
	b.Shows("main", "2 of 2 promoted", "!Queue")
	b.KeptTo(url)
}
