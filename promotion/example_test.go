package promotion_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/example"
	"github.com/runagent/runagent/promotion"
	"github.com/runagent/runagent/schema"
)

const contract = `id: fix-rounding
goal: Round halves to even.
write: {engine: [src]}
criteria: [{id: rule, text: The rule says even., run: grep even src/round.txt}]
`

// The gate gives every reason why work cannot land, each with the command that leads on.
func Example() {
	ctx := context.Background()
	home, cleanUp := example.Home()
	defer cleanUp()
	c, err := campaign.Open(home)
	example.Must(err)
	lead, err := c.Person(ctx)
	example.Must(err)
	k, err := c.ReadContract(ctx, "fix.yaml", strings.NewReader(contract))
	example.Must(err)
	example.Must(c.Submit(ctx, lead, k))
	example.Must(c.Accept(ctx, lead, k.ID))
	_, err = c.Rebase(ctx, lead, k.ID) // This makes the candidate, as a first launch would.
	example.Must(err)

	_, err = promotion.Promote(ctx, c, promotion.Request{By: lead, Contract: k.ID})
	for _, reason := range schema.Reasons(err) {
		fmt.Printf("%s: %s\n", reason.Code, reason.Next)
	}
	// Output:
	// evidence-missing: runagent check fix-rounding
	// verdict-missing: runagent launch --role reviewer --contract fix-rounding
	// handoff-stale: runagent checkpoint --contract fix-rounding --summary 'checked by hand'
}
