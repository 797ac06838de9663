package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/runagent/runagent/cmd/runagent/internal/browsertest"
)

// plainContract has one check, which runs a command.
func plainContract(id, check string) string {
	return fmt.Sprintf(`{id: %s, goal: Round., write: {engine: ["src/**"]}, criteria: [{id: tests, text: It passes., run: %q}]}`, id, check)
}

// begin starts a command that the test lets end by writing out/go.
func (l *lead) begin(args ...string) (finish func()) {
	cmd := l.Command("runagent", args...)
	l.Check(cmd.Start())
	finish = func() {
		l.Write("out/go", "")
		_ = cmd.Wait() // The page shows how it ended.
		l.Check(os.Remove(l.Work + "/out/go"))
	}
	l.Cleanup(finish)
	return finish
}

// The page follows what leaves no record: a cost so far, a check under way, a budget, damage, and another board.
func TestBoardFollowsWhatHasNoRecord(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	b := browsertest.New(t)
	l := newLead(t)
	l.Sh(`echo 'budget_usd: 3' >> campaign/campaign.yaml`)
	const long = "round-every-amount-of-every-invoice-of-every-customer-"
	l.accept(plainContract(long+"one", `printf '\033[31mred\033[0m words\n'; until [ -e `+l.Work+`/out/go ]; do sleep 0.05; done; false`))
	url, server := l.Board("127.0.0.1:0")
	b.Go(url + "#/" + long + "one")

	l.Write("agents/worker.sh", `echo '{"type":"text","text":"I will read first."}'
printf '%s\n' '{"type":"tool","text":"cat '"$PWD"'/src\nits second line"}' '{"type":"cost","cost_usd":2.5}'
`+waitForGo+`echo '{"type":"cost","cost_usd":3}'
`+roundEven)
	finish := l.begin("launch", "--role", "worker", "--contract", long+"one")
	b.Shows(`[data-key="ongoing"] summary.working`, "$2.50", "!cost unknown")
	b.Shows("#spend .total", "$2.50")
	b.Shows(`.conversation [data-kind="text"]`, "I will read first.")
	b.Shows(".conversation :is(summary, pre)", "cat engine/src", "!its second line")
	b.Click(".conversation summary")
	b.Shows(".conversation pre", "its second line")
	finish()

	finish = l.begin("check", long+"one")
	b.Shows("#detail > header", "checking")
	b.Shows("#summary .working", "1 working")
	b.Shows(`[data-key="`+long+`one.c1"] .log`, "red words", "![31m", `!\x1b`)
	finish()

	// A spent budget is one item, with no drive, and it leaves when the budget is raised.
	l.accept(plainContract(long+"two", "true"))
	l.accept(plainContract("third", "true"))
	b.Type("\x1b")
	b.Shows("#contracts", "third")
	b.Shows("#needs", "the campaign's budget_usd of $3.00 is spent")
	b.Until(`document.querySelectorAll(".needs > li").length === 1`)
	l.Sh(`sed -i 's/^budget_usd: 3/budget_usd: 30/' campaign/campaign.yaml`)
	b.Shows("#needs", "Nothing needs a person")

	l.Write("agents/worker.sh", roundEven)
	l.Write("agents/reviewer.sh", "runagent verdict escalate --reason 'Ask the bank.'; runagent checkpoint --summary Asked.")
	l.Run("launch", "--role", "worker", "--contract", "third")
	l.Run("check", "third")
	l.Try("launch", "--role", "reviewer", "--contract", "third")
	b.Shows("#needs .who", "third", "escalated", "!rejected")

	// The filter is at the top, knows states and causes, and on a phone long ids are told apart.
	b.Phone()
	for filter, want := range map[string]string{"check-failed": long + "one", "accepted": long + "one," + long + "two,third", "nothing": ""} {
		b.Eval(`document.querySelector("#filter").value = ""`)
		b.Type("/" + filter)
		b.Becomes(`[...document.querySelectorAll("a.row:not([hidden]) b")].map((e) => e.textContent).sort()`, want)
		b.Until(`document.querySelector("#contracts").getBoundingClientRect().top < 100`)
		b.Eval(`document.activeElement.blur()`)
	}
	b.Go(url)
	b.Until(`[...document.querySelectorAll("a.row b, .id > :last-child")].every((e) => e.scrollWidth <= e.clientWidth + 1 &&
		e.getBoundingClientRect().right <= e.closest("a").getBoundingClientRect().right)`)
	b.Shows("#graph .id > :last-child", "-one", "-two")

	// Damage that keeps a file's size and time.
	l.Run("verdict", "approve", "--contract", "third", "--reason", "The bank agrees.")
	l.Run("promote", "third")
	b.Shows(`#contracts [data-key="third"]`, "promoted")
	l.Sh(`f=campaign/runtime/ledger/contracts/third.jsonl; cp -p $f ../sound; sed 's/The bank agrees/The bank denies/' ../sound > $f; touch -r ../sound $f`)
	b.Shows("#needs .who", "third", "ledger-corrupt")
	b.Shows(`#contracts [data-key="third"]`, "damaged")

	// The notice stays in sight above the panel, and names another campaign that takes the address.
	b.Open(long + "two")
	l.Check(server.Process.Signal(os.Interrupt))
	l.Check(server.Wait())
	b.Shows("#gone", "The board does not answer")
	b.Until(`document.querySelector("#gone").getBoundingClientRect().bottom <= document.querySelector("#panel").getBoundingClientRect().top`)
	other := newLead(t)
	other.Sh(`mv ../research ../payroll`)
	other.Dir = other.Work + "/payroll"
	other.accept(plainContract("wages", "true"))
	other.Board(strings.Trim(strings.TrimPrefix(url, "http://"), "/"))
	b.Shows("#gone", "The board of another campaign, payroll,")
	b.Shows("#contracts", "third", "!wages")
	b.KeptTo(url)
}

// Where reading the files is slow, the page says how old its reading is, and reads again when asked.
func TestBoardGivesAnOldReadingsAge(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	b := browsertest.New(t)
	l := newLead(t)
	l.acceptFix()
	l.Run("launch", "--role", "worker", "--contract", "fix")
	worktree := l.is("fix").Get("worktrees.engine").String()
	l.Write("slow/git", "#!/bin/sh\nsleep 0.1; exec "+l.Sh("command -v git")+` "$@"`)
	l.Env = append(l.Env, "PATH="+l.Work+"/slow:"+l.Sh("chmod +x ../slow/git; echo $PATH"))
	url, _ := l.Board("127.0.0.1:0")
	b.Go(url)
	b.Open("fix")
	b.Shows(`[data-key="diff"]`, "half even")
	b.Shows("#detail .age", "The files were read", "ago")
	l.Sh(`echo by hand > "$1"/src/round.txt`, worktree)
	b.Click("[data-again]")
	b.Shows(`[data-key="diff"]`, "by hand", "!half even")
}
