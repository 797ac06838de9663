// Runagent runs coding agents as a campaign, and lets work land only when its evidence is about
// the exact bytes that land.
package main

import (
	"os"

	"github.com/runagent/runagent/cmd/runagent/internal/cli"
	_ "github.com/runagent/runagent/cmd/runagent/internal/heap"
)

func main() { os.Exit(cli.Main()) }
