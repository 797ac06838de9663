package cli

import (
	"context"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/cmd/runagent/internal/call"
)

// release is set by scripts/release, through the linker.
var release string

// version is the release's, or else what Go recorded: a tag, a pseudo-version or "(devel)".
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}

type versionResult struct {
	call.Answer
	Version string `json:"version"`
}

// versionFlag stands in for cobra's own, which knows nothing of --json and would take -v.
func (a *app) versionFlag(root *cobra.Command) {
	asked := root.Flags().Bool("version", false, "print the version")
	show := a.run(func(context.Context, []string) error {
		a.result = &versionResult{Version: version()}
		a.out.line("runagent %s", version())
		return nil
	})
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if !*asked {
			return cmd.Help()
		}
		return show(cmd, args)
	}
}
