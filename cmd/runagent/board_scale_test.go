package main

import (
	"testing"

	"github.com/runagent/runagent/cmd/runagent/internal/browsertest"
)

func TestBoardOfThreeHundredContracts(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	b := browsertest.New(t)
	l := mixedLead(t, 300)
	url, _ := l.Board("127.0.0.1:0")
	b.Go(url)
	b.Shows("#summary h1", "255 of 300 promoted")
	b.Shows("#contracts footer", "200 more contracts")

	// A fresh page has all that the updates must come to.
	fresh := b.Tab()
	const sections = `(function spell(node) {
		const attributes = [...node.attributes ?? []].map((a) => a.name + "=" + a.value).sort();
		return node.data ?? "<" + [node.localName, ...attributes].join(" ") + ">" + [...node.childNodes].map(spell).join("") + "</>";
	})(document.querySelector("main"))`
	isAsFresh := func(after string) {
		t.Helper()
		fresh.Go(url)
		if got, want := b.Eval(sections), fresh.Eval(sections); got != want {
			at := 0
			for at < min(len(got), len(want)) && got[at] == want[at] {
				at++
			}
			at = max(at-100, 0)
			t.Fatalf("after %s, the page has\n%.400s\nand a fresh one\n%.400s", after, got[at:], want[at:])
		}
	}
	b.Eval(`(window.updates = [], window.fetch = ((real) => async (...args) => {
		const answer = await real(...args);
		updates.push(...await answer.clone().json());
		return answer;
	})(fetch))`)
	l.Run("contract", "accept", "proposed7")
	b.Shows(`#contracts [data-key="proposed7"]`, "ready to work")
	isAsFresh("an acceptance")
	const rowsSent = `updates.filter((part) => part.name === "contracts").flatMap(
		(part) => [...parse(part.html).querySelectorAll(".row")].map((row) => row.dataset.key))`
	if rows := b.Eval(rowsSent); rows != "proposed7" {
		t.Errorf("for one changed contract, the board sent the rows %s", rows)
	}
	l.Holds(b.Eval(`updates.map((part) => part.name)`), "summary", "needs", "!timeline", "!spend")

	// One row leaves the first hundred, and another takes its place.
	l.Run("contract", "cancel", "proposed3")
	b.Shows("#summary h1", "255 of 299 promoted")
	isAsFresh("a cancellation")

	b.Shows("#contracts", "!copy254")
	b.Click("#filter")
	b.Type("copy254")
	b.Shows("#contracts a.row", "copy254", "!proposed")
	b.Type("\b\b\b\b\b\b\b")
	b.Shows("#contracts footer", "200 more contracts")
	isAsFresh("a filter")
	b.Click("#contracts [data-rows]")
	b.Shows("#contracts footer", "100 more contracts")
	b.Click("#contracts [data-rows]")
	b.Until(`document.querySelectorAll("#contracts a.row").length === 300 && !document.querySelector("#contracts footer")`)
	b.KeptTo(url)

	// Short lines make the most markup for their bytes.
	l.Write("agents/worker.sh", `for name in a b c d; do seq -f "$name%04g" 1050 > src/$name.txt; done; runagent checkpoint --summary Done.`)
	l.Run("launch", "--role", "worker", "--contract", "proposed7")
	report := l.Work + "/report.html"
	l.Run("board", "--output", report)
	b.Go("file://" + report + "#/proposed7")
	b.Shows("#detail h2", "proposed7")
	const added = `[...document.querySelectorAll("#detail .file")].map((file) => file.querySelectorAll(".line.added").length)`
	if lines, cut := b.Eval(added), b.Count("#detail .left-out"); lines != "1050,1050,1050,1050" || cut != "0" {
		t.Errorf("the report's files have %s lines, and %s are cut", lines, cut)
	}
}
