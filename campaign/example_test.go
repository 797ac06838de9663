package campaign_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/testrepos"
)

const contract = `id: fix-rounding
goal: Round halves to even.
write: {engine: [src]}
criteria: [{id: rule, text: The rule says even., run: grep even src/round.txt}]
`

// A contract is proposed and accepted, and its status gives the next step each time.
func Example() {
	ctx := context.Background()
	c, cleanUp := throwaway()
	defer cleanUp()
	lead, err := c.Person(ctx)
	must(err)
	k, err := c.ReadContract(ctx, "fix.yaml", strings.NewReader(contract))
	must(err)
	must(c.Submit(ctx, lead, k))

	show := func() {
		status, err := c.Status(ctx, k.ID)
		must(err)
		fmt.Printf("%s: %s\n", status.State, status.Step.Reason.Next)
	}
	show()
	must(c.Accept(ctx, lead, k.ID))
	show()
	// Output:
	// proposed: runagent contract accept fix-rounding
	// accepted: runagent launch --role worker --contract fix-rounding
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
