package main

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/tidwall/gjson"

	"github.com/runagent/runagent/cmd/runagent/internal/browsertest"
	"github.com/runagent/runagent/cmd/runagent/internal/clitest"
)

// mixedLead leads a campaign of n contracts. A twentieth each can go on after a promoted one, wait for
// an open one, and are proposed. The others are promoted, with 50 records each.
func mixedLead(t testing.TB, n int) *lead {
	t.Helper()
	l := historyLead(t, n-3*(n/20))
	for _, kind := range []struct{ name, after string }{{"begun", "model0"}, {"blocked", "begun0"}, {"proposed", ""}} {
		id := kind.name + "0"
		l.Write("contract.yaml", fmt.Sprintf(`{id: %s, goal: Round as the ledger does., write: {engine: ["**"]}, depends_on: [%s],
  criteria: [{id: c, text: It holds., run: "true"}]}`, id, kind.after))
		if l.Run("contract", "submit", l.Work+"/contract.yaml"); kind.name != "proposed" {
			l.Run("contract", "accept", id)
		}
		l.multiply(id, kind.name, n/20)
	}
	return l
}

func bodyAt(url string) string { return strings.TrimPrefix(clitest.Get(url), "200 ") }

// poller asks a board for its sections as the page does.
type poller struct {
	url     string
	digests map[string]string
}

func (p *poller) poll() (answer string) {
	query := "sections?delta"
	for _, digest := range p.digests {
		query += "&have=" + url.QueryEscape(digest)
	}
	answer = bodyAt(p.url + query)
	for _, part := range gjson.Parse(answer).Array() {
		p.digests[part.Get("name").String()] = part.Get("digest").String()
	}
	return answer
}

// firstView loads the page, and gives the milliseconds from the navigation until it has loaded and its table is laid out.
func firstView(browser *browsertest.Browser, url string) float64 {
	browser.Go(url)
	took, err := strconv.ParseFloat(browser.Eval(`document.querySelector("#contracts .rows").offsetHeight ? performance.now() : "no table"`), 64)
	if err != nil {
		browser.Fatal(err)
	}
	browser.Do(chromedp.Navigate("about:blank")) // Or its polls would fall into what is measured next.
	return took
}

func BenchmarkBoard(b *testing.B) {
	browser := browsertest.New(b)
	type board struct {
		*lead
		poller
		contracts    int
		views, polls []float64
	}
	report := func(of *board, value float64, unit string) {
		b.ReportMetric(value, fmt.Sprint(unit, "@", of.contracts))
	}
	small, large := &board{contracts: 200}, &board{contracts: 2000}
	both := []*board{small, large}
	starts := map[*board]time.Duration{}
	for _, one := range both {
		one.lead, one.digests = mixedLead(b, one.contracts), map[string]string{}
		began := time.Now()
		one.url, _ = one.Board("127.0.0.1:0")
		starts[one] = time.Since(began)
		firstView(browser, one.url) // Warm Chromium.
		one.Holds(one.poll(), fmt.Sprintf("%d of %d promoted", one.contracts*17/20, one.contracts), "!damaged")
	}
	var ratios []float64
	for b.Loop() {
		for _, one := range both {
			one.views = append(one.views, firstView(browser, one.url))
		}
		ratios = append(ratios, large.views[len(ratios)]/small.views[len(ratios)])
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(ratios), "view-ratio")
	for _, one := range both {
		// For long enough to meet a poll that works out again what depends on the time.
		for end := time.Now().Add(7 * time.Second); time.Now().Before(end); time.Sleep(200 * time.Millisecond) {
			began := time.Now()
			if answer := one.poll(); strings.TrimSpace(answer) != "[]" {
				b.Fatalf("with no change, the board sent %.500s", answer)
			}
			one.polls = append(one.polls, time.Since(began).Seconds()*1000)
		}
		report(one, starts[one].Seconds(), "start-s")
		report(one, median(one.views), "view-ms")
		report(one, median(one.polls), "poll-ms")
		report(one, slices.Max(one.polls), "slowest-poll-ms")
		report(one, float64(len(bodyAt(one.url))), "page-B")
		one.Run("contract", "accept", "proposed0")
		update := one.poll()
		one.Holds(update, "proposed0")
		report(one, float64(len(update)), "update-B")
	}
}
