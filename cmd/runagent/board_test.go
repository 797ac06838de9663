package main

import (
	"fmt"
	"io"
	"net/http"
	neturl "net/url"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/runagent/runagent/cmd/runagent/internal/browsertest"
)

// markup would end a report's template, add an element and run a script, if it were not text.
// markupName is as much as a file's name can hold.
const (
	markup     = `</template></script><img id=planted src=planted.png onerror=alert(1)>&amp;`
	markupName = `"><img id=planted src=planted.png>&lt;.txt`
)

func TestBoardInChromium(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	b := browsertest.New(t)
	l, finish := busyCampaign(t)
	url, server := l.Board("127.0.0.1:0")
	b.Go(url)
	b.Shows("#graph .node.working", "api-docs", "worker is working")
	b.Shows("#timeline rect.running", "api-docs.r1")
	b.Photograph("board", 1280, 990)
	b.Photograph("narrow", 420, 1900)
	showsOverview(b)
	showsContracts(b)
	b.Open("refunds")
	b.Photograph("contract", 1280, 1700)

	// With no reload, the page and its open panel follow a run to its end.
	b.Open("api-docs")
	b.Shows("#detail .log", "I will start")
	b.Eval(`window.sameDocument = true`)
	finish()
	b.Shows("#detail .log", "The pages are written.")
	b.Shows("#graph .node.ready", "api-docs", "ready to check")
	b.Shows("#timeline rect.complete", "api-docs.r1")

	l.Write("agents/markup.sh", fmt.Sprintf(`say text '%s'; echo '%[1]s' > 'src/%s'`, markup, markupName))
	l.accept(fmt.Sprintf(`{id: markup, goal: %q, write: {engine: [src]}, criteria: [{id: c, text: It is.}]}`, markup))
	l.Run("launch", "--role", "worker", "--contract", "markup")
	showsMarkupAsText(b)
	if b.Eval(`window.sameDocument`) != "true" {
		t.Error("the page was loaded again")
	}
	b.Do(chromedp.Reload())
	showsMarkupAsText(b)

	b.Type("/tax person")
	b.Until(`[...document.querySelectorAll("a.row:not([hidden]) b")].map((e) => e.textContent).join() === "tax-tables"`)
	b.Do(chromedp.Reload())
	b.Becomes(`document.querySelector("#filter").value`, "tax person")

	l.Check(server.Process.Signal(os.Interrupt))
	l.Check(server.Wait())
	b.Shows("#gone", "The board does not answer")
	b.Do(chromedp.Navigate("about:blank"))
	b.KeptTo(url)

	// The report is alone in its folder, and no board is up.
	dir := t.TempDir()
	l.Run("board", "--output", dir+"/report.html")
	if files := l.Sh(`ls -A "$1"`, dir); files != "report.html" {
		t.Errorf("--output wrote %s", files)
	}
	b.Do(chromedp.Navigate("file://" + dir + "/report.html"))
	b.Shows("#top", "Report of")
	showsOverview(b)
	showsContracts(b)
	showsMarkupAsText(b)
	b.KeptTo("file://" + dir + "/report.html")

	// Too many contracts to draw get a tile each, and proposals crowd no work out of the drawing.
	l.Sh(`for i in $(seq 40); do
		echo "{id: later-$i, goal: Later., write: {}, depends_on: [invoices], criteria: [{id: c, text: It is.}]}" | runagent contract submit -
	done`)
	l.Run("board", "--output", dir+"/report.html")
	b.Do(chromedp.Navigate("file://" + dir + "/report.html"))
	b.Shows("#graph", "Where the work is", "tax-tables", "api-docs", "markup")
	if n := b.Count("#graph .tiles a"); n != "51" {
		t.Errorf("51 contracts have %s tiles", n)
	}
	b.Photograph("many", 1280, 2000)
}

func showsOverview(b *browsertest.Browser) {
	b.Helper()
	b.Shows("#summary h1", "3 of ")
	b.Shows("#needs", "tax-tables", "The 2019 table", "runagent contract accept csv-export")
	b.Shows("#graph .node.promoted", "money-type", "round-even", "parse-amounts")
	b.Shows("#graph .node.person", "tax-tables", "csv-export")
	b.Shows("#graph .node.ready", "refunds")
	b.Shows("#graph .node.waiting", "invoices", "statements")
	b.Shows("#graph .node.cancelled", "float-shim")
	if all, into := b.Count("#graph .edge"), b.Count(`#graph .edge[data-to="invoices"]`); all != "11" || into != "2" {
		b.Errorf("the graph has %s edges, %s of them to invoices", all, into)
	}
	b.Shows(`#timeline [data-key="refunds"] rect`, "refunds.r1 (worker): complete", "refunds.r2 (reviewer): complete")
	b.Shows(`#spend [data-key="reviewer"]`, "$1.00")
	b.Shows(`#spend [data-key="parse-amounts"]`, "$0.90")
	b.Shows("#spend .total", "budget $20.00")
	b.Shows(`#contracts [data-key="refunds"]`, "Refund part of an invoice.", "$0.60")

	backgrounds := map[string]bool{}
	for _, scheme := range []string{"dark", "light"} {
		b.Scheme(scheme)
		backgrounds[b.Eval(`getComputedStyle(document.body).backgroundColor`)] = true
		if colours := b.Eval(`new Set(["promoted", "person", "ready", "waiting", "cancelled"].map(
			(state) => getComputedStyle(document.querySelector(".node." + state + " i")).backgroundColor)).size`); colours != "5" {
			b.Errorf("in %s, five states have %s colours", scheme, colours)
		}
	}
	if len(backgrounds) != 2 {
		b.Errorf("light and dark are both %v", backgrounds)
	}
}

func showsContracts(b *browsertest.Browser) {
	b.Helper()
	b.Open("refunds")
	b.Shows("#detail .gate .unmet", "Someone independent has approved this change")
	b.Shows("#detail .gate .met", "Every check passed on these files", "Every change is in scope")
	b.Shows(`#detail [data-key="engine/src/refunds.txt"] .added`, "+rule: refunds")
	b.Shows(`#detail [data-key="verdicts"]`, "reject", "A partial refund is rounded twice.")
	b.Shows(`#detail [data-key="checkpoints"]`, "The rule of refunds is in place.")
	b.Shows(`#detail [data-key="refunds.r1"] .log`, "grep -rn round src")
	b.Shows(`#detail [data-key="refunds.c1"] .log`, "status: done")
	b.Open("round-even")
	b.Shows(`#detail [data-key="landed"]`, "promoted by runagent drive")
	b.Shows("#detail .patch", "-half up", "+half even")
}

func showsMarkupAsText(b *browsertest.Browser) {
	b.Helper()
	b.Shows("#contracts", markup)
	b.Open("markup")
	b.Shows("#detail .goal", markup)
	b.Shows("#detail .log", markup)
	b.Shows("#detail .added", markup)
	b.Shows("#detail summary code", "engine/src/"+markupName)
	if n := b.Count("#planted, img"); n != "0" {
		b.Errorf("markup became %s elements", n)
	}
}

func TestBoardOnlyAnswersReadsOfItsOwnHost(t *testing.T) {
	t.Parallel()
	l := newLead(t)
	l.Run("contract", "submit", "../fix.yaml")
	l.Run("contract", "accept", "fix")
	l.Run("launch", "--role", "worker", "--contract", "fix")
	const files = `find .. -type f -exec cksum {} + | sort`
	before := l.Sh(files)
	url, _ := l.Board("127.0.0.1:0")
	address := strings.Trim(strings.TrimPrefix(url, "http://"), "/")

	// Every request goes to the board; only the header differs.
	ask := func(method, host, page string, want int) {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), method, url+page, nil)
		l.Check(err)
		request.Host = host
		response, err := http.DefaultClient.Do(request)
		l.Check(err)
		body, err := io.ReadAll(response.Body)
		l.Check(err)
		l.Check(response.Body.Close())
		if told := strings.Contains(string(body), "Round halves"); response.StatusCode != want || told != (want == http.StatusOK) {
			t.Errorf("%s /%s for %s: %s, want %d\n%.200s", method, page, host, response.Status, want, body)
		}
	}
	for _, page := range []string{"", "sections", "contract?id=fix"} {
		for _, host := range []string{address, "localhost:9000", "[::1]:9000"} {
			ask(http.MethodGet, host, page, http.StatusOK)
		}
		for _, host := range []string{"board.invalid", "localhost.board.invalid:7433", "127.0.0.1.board.invalid", "192.0.2.1"} {
			ask(http.MethodGet, host, page, http.StatusForbidden)
		}
		for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions} {
			ask(method, address, page, http.StatusMethodNotAllowed)
		}
	}
	for _, page := range []string{"campaign/campaign.yaml", "contract?id=nope", "contract?id=../contracts/fix", "contract"} {
		ask(http.MethodGet, address, page, http.StatusNotFound)
	}
	if after := l.Sh(files); after != before {
		t.Errorf("the board changed files, from\n%s\nto\n%s", before, after)
	}
	if second := l.Try("board", "--listen", address); !strings.Contains(second.Get("reasons.0.message").String(), "is in use") {
		t.Errorf("a second board on the address said %s", second)
	}

	// A board that other machines could reach answers only beneath its secret path.
	exposed, _ := l.Board("0.0.0.0:0")
	parsed, err := neturl.Parse(exposed)
	l.Check(err)
	url = "http://127.0.0.1:" + parsed.Port() + "/"
	secret := strings.TrimPrefix(parsed.Path, "/")
	ask(http.MethodGet, parsed.Host, secret, http.StatusOK)
	ask(http.MethodGet, "board.invalid", secret, http.StatusForbidden)
	ask(http.MethodGet, parsed.Host, "", http.StatusNotFound)
	ask(http.MethodGet, parsed.Host, "sections", http.StatusNotFound)
}

func TestBoardShowsAnAbandonedRun(t *testing.T) {
	t.Parallel()
	l := newLead(t)
	l.Run("contract", "submit", "../fix.yaml")
	l.Run("contract", "accept", "fix")
	l.Write("agents/worker.sh", `: > "$OUT/started"; sleep 60`)
	launcher := l.Command("runagent", "launch", "--role", "worker", "--contract", "fix")
	l.Check(launcher.Start())
	t.Cleanup(func() { _ = launcher.Process.Kill() })
	l.Sh(`timeout 60 sh -c 'until [ -e ../out/started ]; do sleep 0.05; done'`)
	l.Check(launcher.Process.Kill())
	_ = launcher.Wait()
	l.Sh(`timeout 30 sh -c 'until runagent board --output ../board.html && grep -q "the launcher of run fix.r1 died" ../board.html; do sleep 0.1; done'`)
	if page := l.Sh("cat ../board.html"); strings.Contains(page, "worker is working") || !strings.Contains(page, "runagent status fix") {
		t.Error("the board must not show the run as live, and must give the command that closes it")
	}
}
