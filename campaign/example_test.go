package campaign_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/example"
)

const contract = `id: fix-rounding
goal: Round halves to even.
write: {engine: [src]}
criteria: [{id: rule, text: The rule says even., run: grep even src/round.txt}]
`

// A contract is proposed and accepted, and its status gives the next step each time.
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

	show := func() {
		status, err := c.Status(ctx, k.ID)
		example.Must(err)
		fmt.Printf("%s: %s\n", status.State, status.Step.Reason.Next)
	}
	show()
	example.Must(c.Accept(ctx, lead, k.ID))
	show()
	// Output:
	// proposed: runagent contract accept fix-rounding
	// accepted: runagent launch --role worker --contract fix-rounding
}
