package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/runagent/runagent/cmd/runagent/internal/browsertest"
)

// moneyGo has a line to change in its middle, and many on both sides.
func moneyGo() string {
	var lines []string
	for n := 1; n <= 120; n++ {
		lines = append(lines, fmt.Sprintf("const rate%d = %d // of a hundred", n, n))
	}
	lines[59] = `func round(cents int) int { return halfUp(cents, "euro") }`
	return strings.Join(lines, "\n") + "\n"
}

// withMoney commits money.go to engine.
func withMoney(l *lead) *lead {
	l.Write("engine/src/money.go", moneyGo())
	l.Sh(`cd ../engine; seq 40 > src/old-name.txt; git add -A; git commit -qm Money`)
	return l
}

// inDiff selects something of one file in the whole diff.
func inDiff(file, selector string) string {
	return fmt.Sprintf(`[data-key="diff"] .file[data-key=%q] %s`, file, selector)
}

func TestBoardsDiff(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	b := browsertest.New(t)
	l := withMoney(withTests(t, ":"))
	l.accept(`{id: big, goal: Round., write: {engine: ['**'], research: ['**']}}`)
	l.Write("agents/worker.sh", `cd ../engine; seq -f 'package-%g: 1.0.0 ok' 9000 > a.lock; seq 12000 > src/table.txt
sed -i s/halfUp/halfEven/ src/money.go; mv src/old-name.txt src/new-name.txt; echo true > tests/new.sh
echo 'func skip() {} //nolint' > src/quiet.go; echo why > ../research/why.md
runagent checkpoint --summary Done.`)
	l.Run("launch", "--role", "worker", "--contract", "big")
	l.Run("check", "big")
	l.Run("launch", "--role", "reviewer", "--contract", "big")
	url, _ := l.Board("127.0.0.1:0")
	b.Go(url + "#/big")

	// Every file is named, and what is left out of one is said at that file.
	b.Shows(`[data-key="diff"] .tree`, "7 files", "engine/", "a.lock", "money.go", "new-name.txt", "new.sh", "research/", "why.md")
	b.Shows(inDiff("research/why.md", ".added"), "+why")
	b.Shows(inDiff("engine/a.lock", "> summary"), "new", "generated", "+9000", "cut short")
	b.Shows(inDiff("engine/src/new-name.txt", "> summary"), "engine/src/old-name.txt → engine/src/new-name.txt", "renamed", "+0")
	b.Shows(`[data-key="diff"] .added`, "!package-1:")
	b.Click(`.tree [data-jump$="a.lock"]`)
	b.Shows(inDiff("engine/a.lock", ".left-out"), "Left out here: ", " changed lines")
	b.Click(inDiff("engine/a.lock", ".left-out button"))
	b.Shows(inDiff("engine/a.lock", `[data-new="9000"]`), "package-9000")
	b.Click(inDiff("engine/a.lock", "> summary"))

	// Colour, changed words, context, and both layouts.
	const money = "engine/src/money.go"
	b.Shows(inDiff(money, ".added .hljs-keyword"), "func", "return")
	b.Shows(inDiff(money, ".added mark"), "halfEven", "!cents")
	b.Shows(inDiff(money, ".removed mark"), "halfUp")
	b.Shows(inDiff(money, ".patch"), "rate57 ", "Show 56 unchanged lines", "!rate56 ")
	b.Click(inDiff(money, ".gap button"))
	b.Shows(inDiff(money, ".patch"), "rate37 ", "Show 36 unchanged lines", "!rate36 ")
	b.Shows(inDiff(money, `[data-old="37"][data-new="37"] .hljs-keyword`), "const")
	sides := fmt.Sprintf(`((old, now) => old.top === now.top && old.right <= now.left)(...[%q, %q].map((s) => document.querySelector(s).getBoundingClientRect()))`,
		inDiff(money, ".removed"), inDiff(money, ".added"))
	b.Becomes(sides, "false")
	b.Click("[data-side-by-side]")
	b.Becomes(sides, "true")
	b.Shows(inDiff(money, ".twin"), "rate57 ")

	// What a reviewer is briefed with.
	b.Shows(`[data-key="criteria"]`, "tests before: 1 passed", "after: 2 passed", `tests added (1): "tests/new.sh"`)
	b.Click(`[data-key="pointers"] [data-jump$="quiet.go"]`)
	b.Shows(".line.current", "//nolint")

	// An edit by hand shows at once on a reload, with what has changed since the last look.
	b.Shows("#detail .gate .met", "No file has changed since the last checkpoint")
	l.Sh(`sed -i s/euro/yen/ "$1/src/money.go"`, l.is("big").Get("worktrees.engine").String())
	b.Do(chromedp.Reload())
	b.Until(`document.querySelector("#detail .gate")`)
	if first := b.Eval(`document.querySelector("#detail").textContent`); !strings.Contains(first, "yen") || b.Count("#detail .gate .unmet") == "0" {
		t.Errorf("the first view after an edit has the old diff, or a green gate:\n%.2000s", first)
	}
	b.Shows("#detail > header", "cannot land")
	b.Shows(`[data-key="since"] mark`, "euro", "yen", "!halfEven")
	b.Click(`[data-key="since"] [data-take-as-read]`)
	b.Until(`!document.querySelector('[data-key="since"]')`)
	b.KeptTo(url)
}

func TestBoardSetsTriesSideBySide(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	b := browsertest.New(t)
	l := inEngine(t)
	l.Write("agents/worker.sh", "echo by-worker > src/by-worker\n"+roundEven)
	l.Write("agents/lead.sh", "echo wrong > src/round.txt; runagent checkpoint --summary Wrong.")
	l.Try("do", request, "--check", "grep -q even src/round.txt", "--try", "lead,worker")
	url, _ := l.Board("127.0.0.1:0")
	b.Go(url + "#/" + requestID + "-worker")
	b.Shows(".try:first-child", requestID+"-lead", "check failed", "+wrong", "Wrong.")
	b.Shows(".try:last-child", requestID+"-worker", "check passed", "approve", "2 files", "+by-worker")
	b.Until(`new Set([...document.querySelectorAll(".try")].map((e) => e.getBoundingClientRect().top)).size === 1`)
	b.Photograph("tries", 1280, 1500)
}
