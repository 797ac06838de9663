// Package example gives the public packages' examples a campaign to work on.
package example

import (
	"log"
	"os"
	"path/filepath"

	"github.com/runagent/runagent/testrepos"
)

// Home makes a campaign of one repository, named engine, and returns its folder.
// Until cleanUp, HOME and the state folder are temporary too.
func Home() (home string, cleanUp func()) {
	dir, err := os.MkdirTemp("", "example-")
	Must(err)
	before := map[string]string{}
	for _, name := range []string{"HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"} {
		before[name] = os.Getenv(name)
		Must(os.Setenv(name, filepath.Join(dir, name)))
	}
	home = filepath.Join(dir, "engine")
	Must(testrepos.Create(home, map[string]string{
		"src/round.txt": "Halves go up.\n",
		"campaign/campaign.yaml": `version: 1
repos: {engine: .}
sandbox: none
roles:
  worker: {kind: worker, runner: command, command: [sh]}
  reviewer: {kind: reviewer, runner: command, command: [sh]}
`,
	}))
	return home, func() {
		for name, value := range before {
			Must(os.Setenv(name, value))
		}
		Must(os.RemoveAll(dir))
	}
}

// Must panics on an error.
func Must(err error) {
	if err != nil {
		log.Panic(err)
	}
}
