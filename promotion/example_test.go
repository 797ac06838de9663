package promotion_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/promotion"
	"github.com/runagent/runagent/schema"
	"github.com/runagent/runagent/testrepos"
)

const contract = `id: fix-rounding
goal: Round halves to even.
write: {engine: [src]}
criteria: [{id: rule, text: The rule says even., run: grep even src/round.txt}]
`

// The gate gives every reason why work cannot land, each with the command that leads on.
func Example() {
	ctx := context.Background()
	c, cleanUp := throwaway()
	defer cleanUp()
	lead, err := c.Person(ctx)
	must(err)
	k, err := c.ReadContract(ctx, "fix.yaml", strings.NewReader(contract))
	must(err)
	must(c.Submit(ctx, lead, k))
	must(c.Accept(ctx, lead, k.ID))
	_, err = c.Rebase(ctx, lead, k.ID) // This makes the candidate, as a first launch would.
	must(err)

	_, err = promotion.Promote(ctx, c, promotion.Request{By: lead, Contract: k.ID})
	for _, reason := range schema.Reasons(err) {
		fmt.Printf("%s: %s\n", reason.Code, reason.Next)
	}
	// Output:
	// evidence-missing: runagent check fix-rounding
	// verdict-missing: runagent launch --role reviewer --contract fix-rounding
	// handoff-stale: runagent checkpoint --contract fix-rounding --summary 'checked by hand'
}

// throwaway opens a new campaign of one repository. Until cleanUp, HOME and the state folder are temporary too.
func throwaway() (c *campaign.Campaign, cleanUp func()) {
	dir, err := os.MkdirTemp("", "example-")
	must(err)
	before := map[string]string{}
	for _, name := range []string{"HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"} {
		before[name] = os.Getenv(name)
		must(os.Setenv(name, filepath.Join(dir, name)))
	}
	must(testrepos.Create(filepath.Join(dir, "engine"), map[string]string{
		"src/round.txt": "Halves go up.\n",
		"campaign/campaign.yaml": `version: 1
repos: {engine: .}
sandbox: none
roles:
  worker: {kind: worker, runner: command, command: [sh]}
  reviewer: {kind: reviewer, runner: command, command: [sh]}
`,
	}))
	c, err = campaign.Open(filepath.Join(dir, "engine"))
	must(err)
	return c, func() {
		for name, value := range before {
			must(os.Setenv(name, value))
		}
		must(os.RemoveAll(dir))
	}
}

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}
