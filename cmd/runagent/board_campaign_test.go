package main

import (
	"fmt"
	"testing"
)

// boardWorker does what its contract's id calls for. The one of api-docs waits for out/go.
const boardWorker = `say() { printf '{"type":"%s","text":"%s"}\n' "$1" "$2"; }
say text "I will start with the rule that $RUNAGENT_CONTRACT must keep."
say tool "grep -rn round src"
printf 'rule: %s\nstatus: done\n' "$RUNAGENT_CONTRACT" > "src/$RUNAGENT_CONTRACT.txt"
case $RUNAGENT_CONTRACT in
round-even) echo 'half even' > src/round.txt ;;
tax-tables) runagent surprise raise --summary 'The 2019 table rounds each line, and the corpus rounds the total.' ;;
api-docs) for _ in $(seq 3000); do [ -e "$OUT/go" ] && break; sleep 0.1; done; say text 'The pages are written.' ;;
markup) . "$WORK/agents/markup.sh" ;;
esac
runagent checkpoint --summary "The rule of $RUNAGENT_CONTRACT is in place."
echo "{\"type\":\"done\",\"cost_usd\":0.$((${#RUNAGENT_CONTRACT} * 5))}"
`

const boardReviewer = `case $RUNAGENT_CONTRACT in
refunds) runagent verdict reject --reason 'A partial refund is rounded twice.' ;;
*) runagent verdict approve --reason 'It agrees with the corpus.' ;;
esac
runagent checkpoint --summary Reviewed.
echo '{"type":"done","cost_usd":0.25}'
`

// busyCampaign has a contract in every state. finish lets the one live run end.
func busyCampaign(t *testing.T) (l *lead, finish func()) {
	t.Helper()
	l = newLead(t)
	l.Write("agents/worker.sh", boardWorker)
	l.Write("agents/reviewer.sh", boardReviewer)
	l.Sh(`echo 'budget_usd: 20' >> campaign/campaign.yaml; sed -i 's/{kind: [a-z]*,/& budget_usd: 2,/' campaign/campaign.yaml`)
	contract := func(id, goal, needs string) string {
		return fmt.Sprintf(`{id: %s, goal: %q, write: {engine: ["src/**"]}, depends_on: [%s], criteria: [
  {id: tests, text: The suite passes., run: grep done src/%[1]s.txt}, {id: clear, text: A reader can tell which rule applies.}]}`, id, goal, needs)
	}
	work := func(id string) { l.Try("launch", "--role", "worker", "--contract", id) }
	l.accept(contract("money-type", "Keep amounts as whole cents.", ""))
	l.accept(contract("round-even", "Round halves to even.", "money-type"))
	l.accept(contract("parse-amounts", "Read amounts with any separator.", "money-type"))
	l.Run("drive")

	l.accept(contract("tax-tables", "Apply the tax table of each year.", "round-even"))
	l.accept(contract("refunds", "Refund part of an invoice.", "round-even"))
	l.accept(contract("api-docs", "Describe the amounts that the API takes.", "parse-amounts"))
	l.accept(contract("invoices", "Total an invoice with tax and refunds.", "tax-tables, refunds"))
	l.accept(contract("statements", "Send monthly statements.", "invoices, api-docs"))
	l.accept(contract("float-shim", "Keep the floating-point API.", "money-type"))
	l.Run("contract", "cancel", "float-shim")
	l.Write("idea.yaml", contract("csv-export", "Export statements as CSV.", "statements"))
	l.Run("contract", "submit", "../idea.yaml")

	work("tax-tables")
	live := l.Command("runagent", "launch", "--role", "worker", "--contract", "api-docs")
	l.Check(live.Start())
	finish = func() {
		l.Write("out/go", "")
		_ = live.Wait() // The page shows how it ended.
	}
	t.Cleanup(finish)
	work("refunds")
	l.Run("check", "refunds")
	l.Try("launch", "--role", "reviewer", "--contract", "refunds")
	return l, finish
}
