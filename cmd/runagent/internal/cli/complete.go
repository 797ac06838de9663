package cli

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/runagent/runagent/campaign"
)

// addCompletions attaches completions to cmd and the commands beneath it, by the names of their
// flags and of the argument in their usage line.
func (a *app) addCompletions(cmd *cobra.Command) {
	for flag, list := range map[string]lister{"role": roleNames, "try": roleNames, "contract": contractIDs, "run": within(func(s *campaign.State) []string { return runIDs(s.Runs) })} {
		if cmd.Flags().Lookup(flag) != nil {
			cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, a.complete(list)))
		}
	}
	if cmd.Flags().Lookup("runner") != nil {
		runners := cobra.FixedCompletions([]string{"acp", "claude", "codex", "command", "copilot", "gemini", "opencode", "qwen"}, cobra.ShellCompDirectiveNoFileComp)
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc("runner", runners))
	}
	for _, child := range cmd.Commands() {
		a.addCompletions(child)
	}
	if cmd.HasSubCommands() || cmd.ValidArgs != nil {
		return
	}
	argument := append(strings.Fields(cmd.Use), "")[1]
	complete := cobra.NoFileCompletions
	switch strings.Trim(argument, "[].") {
	case "ID":
		complete = a.complete(contractIDs)
	case "RUN|ID":
		if complete = a.complete(within(logIDs)); cmd.Name() == "stop" {
			complete = a.complete(within(liveRunIDs))
		}
	case "SURPRISE":
		complete = a.complete(within(openSurpriseIDs))
	case "DIR":
		complete = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case "FILE", "FILE|-", "FILE|TEXT|-":
		complete = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 && !strings.HasSuffix(argument, "...") {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		words, directive := complete(cmd, args, typed)
		return slices.DeleteFunc(words, func(word string) bool { return slices.Contains(args, word) }), directive
	}
}

// plainDescriptions takes the backticks, which name a flag's value in help, out of what a shell shows.
func plainDescriptions(running *cobra.Command, _ []string) {
	var strip func(*cobra.Command)
	strip = func(cmd *cobra.Command) {
		cmd.Flags().VisitAll(func(f *pflag.Flag) { f.Usage = strings.ReplaceAll(f.Usage, "`", "") })
		for _, child := range cmd.Commands() {
			strip(child)
		}
	}
	if running.Name() == cobra.ShellCompRequestCmd {
		strip(running.Root())
	}
}

// lister gives at least the words that start with typed. It writes nothing, and leaves out what
// it cannot read: a shell has no place for an error.
type lister func(c *campaign.Campaign, typed string) []string

// plainWord keeps the name of a stray file among the records from reaching the shell.
var plainWord = regexp.MustCompile(`^[\w.-]+$`)

func (a *app) complete(list lister) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) (words []string, _ cobra.ShellCompDirective) {
		if c, err := a.open(); err == nil {
			words = slices.DeleteFunc(list(c, typed), func(word string) bool {
				return !strings.HasPrefix(word, typed) || !plainWord.MatchString(word)
			})
		}
		return words, cobra.ShellCompDirectiveNoFileComp
	}
}

func roleNames(c *campaign.Campaign, _ string) []string { return c.Config.RoleNames() }

func contractIDs(c *campaign.Campaign, _ string) []string {
	ids, _ := c.Contracts()
	return ids
}

// within lists ids that start with their contract's, and reads only the contracts that can match.
func within(list func(*campaign.State) []string) lister {
	return func(c *campaign.Campaign, typed string) (ids []string) {
		for _, id := range append(contractIDs(c, typed), "") {
			if !strings.HasPrefix(id, typed) && !strings.HasPrefix(typed, id) {
				continue
			}
			if s, err := c.State(id); err == nil {
				ids = append(ids, list(s)...)
			}
		}
		slices.Sort(ids)
		return slices.Compact(ids)
	}
}

func runIDs(runs []*campaign.Run) (ids []string) {
	for _, run := range runs {
		ids = append(ids, run.ID)
	}
	return ids
}

func liveRunIDs(s *campaign.State) []string { return runIDs(s.Live()) }

func logIDs(s *campaign.State) []string { return slices.AppendSeq(runIDs(s.Runs), maps.Keys(s.Logs())) }

func openSurpriseIDs(s *campaign.State) (ids []string) {
	for _, surprise := range s.Surprises {
		if !surprise.Resolved {
			ids = append(ids, surprise.ID)
		}
	}
	return ids
}
