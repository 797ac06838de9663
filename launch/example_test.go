package launch_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/example"
	"github.com/runagent/runagent/launch"
	"github.com/runagent/runagent/schema"
)

const contract = `id: fix-rounding
goal: Round halves to even.
write: {engine: [src]}
criteria: [{id: rule, text: The rule says even., run: grep even src/round.txt}]
`

// Preview refuses as a launch would. Once the contract is accepted, it gives the run's scope and prompt.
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

	request := launch.Request{By: lead, Role: "worker", Contract: k.ID}
	_, _, err = launch.Preview(ctx, c, request)
	for _, reason := range schema.Reasons(err) {
		fmt.Printf("%s: %s\n", reason.Code, reason.Next)
	}

	example.Must(c.Accept(ctx, lead, k.ID))
	run, prompt, err := launch.Preview(ctx, c, request)
	example.Must(err)
	fmt.Println("scope:", run.Scope)
	fmt.Println("the prompt has the goal:", strings.Contains(prompt, k.Goal))
	// Output:
	// not-accepted: runagent contract accept fix-rounding
	// scope: write
	// the prompt has the goal: true
}
