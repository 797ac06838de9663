package main

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/tidwall/gjson"

	"github.com/runagent/runagent/cmd/runagent/internal/browsertest"
)

func button(op string) string { return `button[value="` + op + `"]` }

// A lead on a phone takes a request to its landing, and back, with every button on the way.
func TestBoardActsFromAPhone(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	b := browsertest.New(t)
	l := inEngine(t)
	l.Write("agents/worker.sh", `if ! grep -q 'Follow the corpus' "$OUT/worker.prompt"; then
	runagent surprise raise --summary 'Which rule?'; runagent checkpoint --summary Asked.; exit
fi
`+waitForGo+roundEven)
	l.Sh(`sed -i '/^  resolver:/d; s/{kind: [a-z]*,/& budget_usd: 1,/' ../research/campaign/campaign.yaml`)
	url, _ := l.Board("127.0.0.1:0", "--actions")
	b.Phone()
	b.Go(url)
	b.Until(`!location.href.includes("secret") && !document.cookie`)

	b.Click("#request summary")
	b.Click(button("do"))
	b.Shows("#request .outcome", "Refused", "the request is empty")
	b.Click("#wanted")
	b.Type(request)
	b.Click("#request " + button("do"))
	b.Shows(`[data-key="surprises"]`, "Which rule?")
	b.Click(`[data-key="surprises"] textarea`)
	b.Type("Follow the corpus.")
	b.Click(button("resolve"))
	b.Shows(`[data-key="surprises"]`, "Decided by Lead")

	b.Click(`[data-key="budget"] summary`)
	b.Click(`[name="budget_usd"]`)
	b.Type("lots\r")
	b.Shows(`[data-key="decide"] .outcome`, "Refused", "a budget is a number of dollars")
	b.Type("\b\b\b\b$12.5\r")
	b.Shows(`[data-key="about"]`, "with a budget of $12.50")

	b.Click("#detail " + button("do"))
	b.Click(button("stop"))
	b.Shows(`[data-key="`+requestID+`.r2"] > summary`, "incomplete")
	b.Click(button("launch"))
	b.Shows(button("stop"), requestID+".r3")
	b.Click(button("stop"))
	b.Shows(button("launch"), "Launch worker")
	b.Click(`[data-key="tell"] summary`)
	b.Click(`[data-key="tell"] textarea`)
	b.Type("Keep it <short>.")
	b.Click(button("tell"))
	b.Shows(`[data-key="directions"]`, "Keep it <short>.")
	l.Write("out/go", "")
	b.Click("#detail " + button("do"))
	b.Shows(button("promote"), "Promote")
	l.Holds(l.promptOf("worker"), "Keep it <short>.")
	b.Until(`[...document.querySelectorAll("button, summary, input, textarea")].every((e) => !e.checkVisibility() || e.offsetHeight >= 44)`)
	b.Until(`document.documentElement.scrollWidth <= 390 && document.querySelector("#panel").scrollWidth <= 390`)
	b.Photograph("phone", 390, 2000)
	b.Phone()
	b.Click(".line.added")
	b.Type("Is this right?")
	b.Click(button("promote"))
	b.Shows(".outcome", "not sent them")
	b.Click(".comment button")
	b.Click(button("promote"))
	b.Shows(`[data-key="landed"]`, "promoted by Lead")
	b.Until("outcomeInSight()")
	l.Holds(l.Sh("git show main:src/round.txt"), "even")

	b.Click(`[data-key="revert"] summary`)
	b.Click(button("revert"))
	b.Shows("#detail h2", "revert-"+requestID)
	b.Click(button("promote"))
	b.Shows(`[data-key="landed"]`, "promoted by Lead")
	l.Holds(l.Sh("git show main:src/round.txt"), "half up")
	b.Open(requestID)
	b.Shows("#detail", "Reverted by", "!Revert it")

	// A proposal that is amended under the reader's eyes is not accepted unread.
	l.Run("contract", "submit", "../fix.yaml")
	b.Open("fix")
	l.Run("contract", "amend", "fix", "--add-write", "engine/README.md")
	b.Shows(`[data-key="terms"] pre`, `"README.md"`, "verify/corpus.csv")
	b.Click(button("accept"))
	b.Shows(".outcome", "Refused", "amended since it was shown")
	b.Click("[data-take-as-read]")
	b.Click(button("accept"))
	b.Shows("#detail > header", "ready to work")
	b.Click(button("cancel"))
	b.Shows("#detail > header", "cancelled")
	home, _, _ := strings.Cut(url, "#")
	b.Go(home)
	b.KeptTo(home)
}

// A reviewer with only a keyboard comments on lines, rejects, reads what has changed, and approves no bytes unseen.
func TestBoardReviewByKeyboard(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	b := browsertest.New(t)
	l := withMoney(newLead(t))
	l.Sh(`sed -i 's/{kind: [a-z]*,/& budget_usd: 0.1,/' campaign/campaign.yaml`)
	work := func(script string) {
		l.Write("agents/worker.sh", script+"\nrunagent checkpoint --summary Done.")
		l.Run("launch", "--role", "worker", "--contract", "fix")
		l.Run("check", "fix")
	}
	l.accept(plainContract("fix", "true"))
	work("sed -i s/halfUp/halfDown/ src/money.go")
	url, server := l.Board("127.0.0.1:0", "--actions")
	b.Go(url)
	b.TabTo(`a[href="#/fix"]`)
	b.Type("\r")
	b.TabTo(".patch")
	b.Type("jjjj\rWhy did this go?\x1bjcRound <halves> to even.\x1b")
	b.TabTo(`[data-draft="fix/verdict"]`)
	b.Type("Not yet")

	// What is typed outlasts an update, a reload and the board's end.
	const fields = `[...document.querySelectorAll("#detail textarea")].map((e) => e.value).join("|")`
	const typed = "|Why did this go?|Round <halves> to even.|Not yet."
	l.Run("contract", "budget", "fix", "7")
	b.Shows(`[data-key="about"]`, "$7.00")
	b.Type(".")
	b.Becomes(fields, typed)
	b.Until(`history.state?.scrolled > 0 && history.state.scrolled === document.querySelector("#panel").scrollTop`)
	b.Do(chromedp.Reload())
	b.Becomes(fields, typed)
	b.Until(`document.querySelector("#panel").scrollTop > 0`)
	b.Photograph("review", 1280, 1400)
	l.Check(server.Process.Signal(os.Interrupt))
	l.Check(server.Wait())
	b.TabTo(button("reject"))
	b.Type("\r")
	b.Shows(".outcome", "The board did not answer")
	home, _, _ := strings.Cut(url, "#")
	url, _ = l.Board(strings.Trim(strings.TrimPrefix(home, "http://"), "/"), "--actions")
	b.Type("\r")
	b.Shows(".outcome", "Refused", "lacks the board's secret")
	b.Becomes(fields, typed)

	// A second tab has the same words, and once one has sent them, neither has.
	tab := b.Tab()
	tab.Go(url)
	tab.Open("fix")
	tab.Becomes(fields, typed)
	tab.TabTo(button("reject"))
	tab.Type("\r\r")
	tab.Shows(".finding", "Round <halves> to even.")
	b.Becomes(fields, "|")
	l.is("fix", "verdicts_with_findings.#", "1", "verdicts_with_findings.0.reason", "Not yet.", "verdicts_with_findings.0.by.person", "Lead <lead@example.invalid>",
		"verdicts_with_findings.0.findings.#.line", "[60,60]", "verdicts_with_findings.0.findings.1.file", "engine/src/money.go")

	// The worker hears of the lines. The open page shows what it changed, and refuses an approval until that is read.
	work("sed -i s/halfDown/halfEven/ src/money.go")
	l.Holds(l.promptOf("worker"), "engine/src/money.go:60: Round <halves> to even.", `On the removed line "func round(cents int) int { return halfUp`)
	tab.Shows(`[data-key="since"] mark`, "halfDown", "halfEven")
	tab.Shows(`[data-key="since"] .added ~ .finding`, "Round <halves> to even.", "The line has changed")
	tab.Shows("#detail > header", "ready to review")
	tab.TabTo(button("approve"))
	tab.Type("\r")
	tab.Shows(".outcome", "Refused", "the files of fix have changed since they were shown")
	tab.Photograph("since", 1280, 2000)
	tab.TabTo("[data-take-as-read]")
	tab.Type("\r")
	tab.TabTo(button("approve"))
	tab.Type("\r")
	tab.Shows(button("promote"), "Promote")

	// Nor do other bytes land, though someone else has approved them.
	work("sed -i s/euro/yen/ src/money.go")
	l.Run("launch", "--role", "reviewer", "--contract", "fix")
	tab.Shows(`[data-key="verdicts"]`, "It does.")
	tab.TabTo(button("promote"))
	tab.Type("\r")
	tab.Shows(".outcome", "Refused", "the files of fix have changed")
	tab.Shows(`[data-key="since"] mark`, "euro", "yen", "!halfEven")
	l.is("fix", "state", "accepted")
}

// Files that were approved earlier pass the gate when they are put back by hand, but they are not those that the page showed.
func TestBoardLandsOnlyTheFilesThatItShowed(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newLead(t)
	l.acceptFix()
	for _, text := range []string{"half even, first", "half even, second"} {
		l.Write("agents/worker.sh", "echo "+text+" > src/round.txt; runagent checkpoint --summary Done.")
		l.Sh("runagent launch --role worker --contract fix; runagent check fix; runagent verdict approve --contract fix --reason Good.")
	}
	url, _ := l.Board("127.0.0.1:0", "--actions")
	promote := func() string {
		return `{"op":"promote","contract":"fix","shown":{` + l.shown(url, "fix") + `}}`
	}
	second := promote()
	l.Sh(`echo half even, first > "$1"/src/round.txt`, l.is("fix").Get("worktrees.engine").String())
	_, answer := l.post(url, second)
	l.Holds(answer.Get("reasons").Raw, "the files of fix have changed since they were shown")
	l.post(url, promote())
	l.Holds(l.Sh("cat ../engine/src/round.txt"), "first")
}

// What arrives while a contract is open does not pass for read, and a comment does not move to a line that only looks like its own.
func TestBoardTakesNothingAsRead(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	b := browsertest.New(t)
	l := newLead(t)
	l.accept(plainContract("fix", "true"))
	const file = "src/at-10:30:00.go"
	l.Write("agents/worker.sh", `printf 'func pay() {\nreturn nil\n}\nkept\nkept too\nend\n' > `+file+"\n"+waitForGo+
		`printf 'func pay() {\nreturn err\n}\nkept\nkept too\nend\nreturn nil\n' > `+file+"\nrunagent checkpoint --summary Done.")
	l.Write("agents/reviewer.sh", "runagent verdict reject --reason Unsafe.; runagent checkpoint --summary Read.")
	finish := l.begin("launch", "--role", "worker", "--contract", "fix")
	url, _ := l.Board("127.0.0.1:0", "--actions")
	b.Go(url)
	b.Open("fix")
	b.Click(`.line[data-new="2"]`)
	b.Type("Return the error.")
	b.Click(`.line[data-new="5"]`)
	b.Type("Keep it.")
	finish()
	l.Run("check", "fix")
	l.Try("launch", "--role", "reviewer", "--contract", "fix")
	b.Shows(".news", "Since you opened this")
	b.Shows(`[data-key="verdicts"]`, "Unsafe.")
	b.Click(button("approve"))
	b.Shows(".outcome", "Refused", "the files of fix have changed", "someone has objected")
	b.Click(`[data-key="since"] [data-take-as-read]`)
	b.Click(button("approve"))
	b.Shows(".outcome", "Refused", "someone has objected", "!the files of fix have changed")
	b.Click(button("reject"))
	b.Shows(".outcome", "Rejected.")
	l.is("fix", "verdicts_with_findings.0.findings.#.line", "[5]", "verdicts_with_findings.0.findings.0.file", "engine/"+file,
		"verdicts_with_findings.0.reason", "engine/"+file+`, where it had "return nil": Return the error.`)
}

// After a rebase the very same files may delete a colleague's line, and neither an approval nor a promotion does that unseen.
func TestBoardNoticesANewBaseline(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	b := browsertest.New(t)
	l := newLead(t)
	l.acceptFix()
	l.Sh("runagent launch --role worker --contract fix; runagent check fix")
	binding := l.is("fix").Get("binding").String()
	url, server := l.Board("127.0.0.1:0", "--actions")
	b.Go(url)
	b.Open("fix")
	b.Shows(`[data-key="diff"]`, "half even")
	overwrite := func(line string) {
		l.Sh(`cd ../engine; echo "$1" >> src/round.txt; git commit -qam Guard`, line)
		l.Sh("runagent rebase fix || true; runagent launch --role worker --contract fix; runagent check fix")
		l.is("fix", "binding", binding)
	}
	overwrite("refuse negative amounts")
	b.Shows(`[data-key="since"]`, "The branch has changed this file", "refuse negative amounts", "!<<<<<<<")
	b.Click(button("approve"))
	b.Shows(".outcome", "Refused", "fix was rebased since it was shown")
	b.Click(`[data-key="since"] [data-take-as-read]`)
	b.Click(button("approve"))
	b.Shows(".outcome", "Approved.")

	// A new board finds the approved files in the records.
	l.Check(server.Process.Signal(os.Interrupt))
	l.Check(server.Wait())
	overwrite("refuse fractions")
	l.Run("launch", "--role", "reviewer", "--contract", "fix")
	home, _, _ := strings.Cut(url, "#")
	url, _ = l.Board(strings.Trim(strings.TrimPrefix(home, "http://"), "/"), "--actions")
	_, secret, _ := strings.Cut(url, "#secret=")
	b.Eval(`remember("secret", %q)`, secret)
	b.Shows(`[data-key="since"]`, "refuse fractions")
	b.Click(button("promote"))
	b.Shows(".outcome", "Refused", "fix was rebased since it was shown")
	l.is("fix", "state", "accepted")
}

// post asks a board for an action, and returns the status with the answer.
func (l *lead) post(url, body string, headers ...string) (int, gjson.Result) {
	l.Helper()
	home, secret, _ := strings.Cut(url, "#secret=")
	request, err := http.NewRequestWithContext(l.Context(), http.MethodPost, home+"act", strings.NewReader(body))
	l.Check(err)
	request.Header.Set("Authorization", "Bearer "+secret)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return l.exchange(request)
}

func (l *lead) exchange(request *http.Request) (int, gjson.Result) {
	l.Helper()
	response, err := http.DefaultClient.Do(request)
	l.Check(err)
	answer, err := io.ReadAll(response.Body)
	l.Check(err)
	l.Check(response.Body.Close())
	return response.StatusCode, gjson.ParseBytes(answer)
}

// shown gives the JSON members that name a contract's diff and terms, as its panel has them now.
func (l *lead) shown(url, id string) string {
	l.Helper()
	home, _, _ := strings.Cut(url, "#")
	request, err := http.NewRequestWithContext(l.Context(), http.MethodGet, home+"contract?id="+id, nil)
	l.Check(err)
	_, answer := l.exchange(request)
	names := regexp.MustCompile(`data-revision=(".*?") data-terms=(".*?")`).FindStringSubmatch(answer.Get("0.html").String())
	if names == nil {
		l.Fatalf("the panel names no revision: %.500s", answer)
	}
	return `"revision":` + names[1] + `,"terms":` + names[2]
}

func TestBoardActsOnceAndOnlyForItsPage(t *testing.T) {
	t.Parallel()
	l := newLead(t)
	l.Sh(`sed -i 's/{kind: [a-z]*,/& budget_usd: 0.1,/' campaign/campaign.yaml`)
	l.acceptFix()
	l.Run("launch", "--role", "worker", "--contract", "fix")
	url, _ := l.Board("127.0.0.1:0", "--actions")
	home, _, _ := strings.Cut(url, "#")
	shown := l.shown(url, "fix")
	verdict := func(op, text string, objections int) string {
		return `{"op":"` + op + `","contract":"fix","text":"` + text + `","shown":{` + shown + `,"objections":` + strconv.Itoa(objections) + `}}`
	}
	const ledger, cancel = "campaign/runtime/ledger/contracts/fix.jsonl", `{"op":"cancel","contract":"fix"}`
	try := func(url, body string, wantStatus int, refusal string, records int, headers ...string) {
		t.Helper()
		before := l.Sh("cat " + ledger)
		got, answer := l.post(url, body, headers...)
		added := strings.Count(l.Sh("cat "+ledger), "\n") - strings.Count(before, "\n")
		if got != wantStatus || added != records || answer.Get("reasons.0.code").String() != refusal {
			t.Errorf("%.200s %q: status %d and %d records, with %.500s", body, headers, got, added, answer)
		}
	}
	try(home, cancel, 403, "not-authorized", 0)
	try(home+"#secret=guess", cancel, 403, "not-authorized", 0)
	try(url, cancel, 403, "not-authorized", 0, "Origin", "http://127.0.0.1:1")
	try(url, cancel, 403, "not-authorized", 0, "Sec-Fetch-Site", "same-site")
	try(url, "cancel", 400, "invalid-input", 0)
	try(url, `{"op":"tell","contract":"fix","text":"`+strings.Repeat("x", 1<<20)+`"}`, 400, "invalid-input", 0)
	try(url, `{"op":"checkpoint","contract":"fix","text":"Done."}`, 200, "invalid-input", 0)
	try(url, `{"op":"approve","contract":"fix"}`, 200, "source-changed", 0)
	try(url, `{"op":"promote","contract":"fix"}`, 200, "source-changed", 0)
	for _, twice := range []string{
		verdict("reject", "No.", 0), verdict("approve", "Yes.", 0),
		`{"op":"budget","contract":"fix","budget_usd":3}`, `{"op":"tell","contract":"fix","text":"Shorter."}`,
	} {
		try(url, twice, 200, "", 1)
		try(url, twice, 200, "", 0)
	}
	l.Write("agents/reviewer.sh", "runagent verdict reject --reason No.; runagent checkpoint --summary Read.")
	l.Run("launch", "--role", "worker", "--contract", "fix")
	const again = `{"id":"one press","op":"tell","contract":"fix","text":"Shorter."}`
	try(url, again, 200, "", 1)
	l.Run("launch", "--role", "worker", "--contract", "fix")
	try(url, again, 200, "", 0)
	l.Try("launch", "--role", "reviewer", "--contract", "fix")
	try(url, verdict("approve", "Yes.", 0), 200, "verdict-rejected", 0)
	try(url, verdict("approve", "Yes.", 1), 200, "", 1)
	try(url, verdict("approve", "", 1), 200, "", 0)
	try(url, verdict("approve", "Only for now.", 1), 200, "", 1)
	l.Run("contract", "amend", "fix", "--add-write", "engine/README.md")
	try(url, verdict("promote", "", 1), 200, "source-changed", 0)

	readOnly, _ := l.Board("127.0.0.1:0")
	try(readOnly, cancel, 405, "", 0)
	l.Holds(l.Sh("! runagent board --actions --listen 127.0.0.1:0 --json > ../out/printed; cat ../out/printed"), "where a run could read it", "!secret=")
}

// A run reaches the board, and gathers all that it can read about it. None of that has the secret.
func TestRunCannotActOnTheBoard(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	needPrograms(t, "curl")
	l := newLead(t)
	l.acceptFix()
	url, server := l.Board("127.0.0.1:0", "--actions")
	home, secret, _ := strings.Cut(url, "#secret=")
	b := browsertest.NewIn(t, l.Work+"/home/.config/chromium")
	b.Go(url)
	b.Shows("#request", "Start a request")
	l.Eventually("the browser stores the secret", func() bool { return l.Sh(`grep -rlF "$1" ~/.config/chromium || true`, secret) != "" })
	l.Write("out/board", home)
	l.Write("out/pid", strconv.Itoa(server.Process.Pid))
	l.Write("agents/worker.sh", `set +e; board=$(cat "$OUT/board"); pid=$(cat "$OUT/pid")
{
	curl -s "$board" "${board}sections" "${board}contract?id=fix"
	cat /proc/$pid/cmdline /proc/$pid/environ; readlink /proc/$pid/fd/1; head -c1 /proc/$pid/mem; env
	find "$WORK" -type f ! -name gathered -exec cat {} +
} > "$OUT/gathered" 2>&1
for header in 'X: none' 'Authorization: Bearer' "Origin: ${board%/}"; do
	curl -s -H "$header" -d '{"op":"budget","contract":"fix","budget_usd":99}' "${board}act"
done > "$OUT/answers"
timeout 10 runagent board --actions --listen 127.0.0.1:0 --json | cat >> "$OUT/answers"
`+roundEven)
	l.Run("launch", "--role", "worker", "--contract", "fix")
	gathered, err := os.ReadFile(l.Work + "/out/gathered")
	l.Check(err)
	for text, want := range map[string]bool{secret: false, "Start a request": true, "--actions": true, "/mem": true, "Permission denied": true} {
		if strings.Contains(string(gathered), text) != want {
			t.Errorf("whether the run has read %q is not %t", text, want)
		}
	}
	if answers := l.Sh("cat ../out/answers"); strings.Count(answers, `"not-authorized"`) != 4 {
		t.Errorf("the run was answered:\n%s", answers)
	}
	l.is("fix", "budget_usd", "")
}

// A lead on a phone gets work going again that the campaign's budget and then a moved branch hold up.
func TestBoardRaisesTheCampaignsBudgetAndRebases(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	b := browsertest.New(t)
	l := newLead(t)
	l.Sh(`echo 'budget_usd: 1 # a night' >> campaign/campaign.yaml; sed -i 's/{kind: [a-z]*,/& budget_usd: 1,/' campaign/campaign.yaml`)
	l.acceptFix()
	l.refuses("drive", "budget-spent", "runagent budget 2")
	url, _ := l.Board("127.0.0.1:0", "--actions")
	b.Phone()
	b.Go(url)
	b.Click("#needs .decide")
	b.Click(`#detail [data-key="campaign-budget"] summary`)
	b.Click(`#detail [data-key="campaign-budget"] [name="budget_usd"]`)
	b.Type("9\r")
	b.Shows("#detail .outcome", "The campaign's budget is now $9.00.", "campaign/campaign.yaml")
	b.Click("#detail " + button("do"))
	b.Shows(button("promote"), "Promote")
	b.Type("\x1b\x1b")
	b.Click(`#request [data-key="campaign-budget"] summary`)
	b.Click(`#request [data-key="campaign-budget"] [name="budget_usd"]`)
	b.Type("20\r")
	b.Shows("#spend", "budget $20.00")
	l.Holds(l.Sh("cat campaign/campaign.yaml"), "budget_usd: 20 # a night")

	l.Sh("cd ../engine; echo half down > src/round.txt; git commit -qam Down")
	b.Open("fix")
	b.Click(button("rebase"))
	b.Shows("#detail .outcome", "Rebased.")
	b.Shows(`[data-key="diff"]`, "<<<<<<<", "half down", "half even")
}
