// Package cli parses a command line, calls one operation and prints its result.
package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/socket"
	"github.com/runagent/runagent/schema"
)

// app is one invocation.
type app struct {
	stdin    *os.File
	out, err *printer
	json     bool
	noPager  bool
	// result is what --json prints. A command sets it, also when it refuses.
	result answer
	// opened is the campaign, once a person's command has opened it.
	opened *campaign.Campaign
	// ran is set once a command's own code starts; an error before that is one of usage.
	ran bool
	// judging is set once a no is the command's own finding, and never a mistake in its input.
	judging bool
}

// answer is any struct that embeds [call.Answer].
type answer interface{ Set(error) }

// Main runs the command line of this process and returns its exit code.
func Main() int {
	// The first signal ends the work cleanly; later ones must not cut that short.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	a := &app{stdin: os.Stdin, out: newPrinter(os.Stdout), err: newPrinter(os.Stderr), result: &call.Answer{}}
	root := a.root()
	root.SetOut(os.Stdout)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil && !a.ran {
		return 0 // Help or completion.
	}
	if !a.ran {
		a.json = a.json || slices.Contains(os.Args, "--json")
		usage := strings.Replace(err.Error(), "\n\nDid you mean this?", "; the nearest:", 1)
		err = schema.Refuse(schema.Because(schema.InvalidInput, cmd.CommandPath()+" --help", "%s", strings.Join(strings.Fields(usage), " ")))
	} else if _, refused := errors.AsType[schema.Refusal](err); err != nil && !refused && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	return a.finish(err)
}

func (a *app) finish(err error) int {
	if a.json {
		a.result.Set(err)
		a.out.json(a.result)
	} else {
		a.err.reasons(schema.Reasons(err))
	}
	has := func(code schema.Code) bool {
		return slices.ContainsFunc(schema.Reasons(err), func(r schema.Reason) bool { return r.Code == code })
	}
	switch {
	case has(schema.Fault) || a.out.failed != nil:
		return 3
	case has(schema.InvalidInput) && !a.judging:
		return 2
	case err != nil:
		return 1
	}
	return 0
}

// Commands returns the tree of commands, to be described and not to be run.
func Commands() *cobra.Command {
	root := new(app).root()
	root.InitDefaultCompletionCmd()
	return root
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "runagent",
		Short: "Run coding agents as a campaign, and land only the bytes that were checked and reviewed",
		Long: "Run coding agents as a campaign, and land only the bytes that were checked and reviewed.\n\n" +
			"Exit codes: 0 yes; 1 refused, or a run that is not complete; 2 bad usage or input; 3 a fault of the machine.",
		Example:       "  runagent do \"fix the rounding of halves\"\n  runagent plan SPEC.md\n  runagent demo",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON object on stdout, also on failure")
	group := func(id, title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: id, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = id
			root.AddCommand(cmd)
		}
	}
	group("start", "Start:", a.doCommand(), a.planCommand(), a.driveCommand(), a.demoCommand(), a.initCommand(), a.doctorCommand(), a.schemaCommand())
	group("steer", "Steer:", a.tellCommand(), a.openCommand(), a.stopCommand(), a.campaignBudgetCommand(), a.revertCommand())
	group("work", "Work, step by step:", a.contractCommand(), a.launchCommand(), a.checkpointCommand(), a.surpriseCommand(), a.mcpCommand(), a.clusterCommand())
	group("land", "Prove and land:", a.checkCommand(), a.verdictCommand(), a.verifyCommand(), a.promoteCommand(), a.rebaseCommand(),
		a.attestCommand(), a.auditCommand(), a.exportCommand(), a.keyCommand(), a.cleanCommand())
	group("pulls", "Pull requests:", a.reviewCommand(), a.watchCommand(), a.digestCommand())
	group("look", "Look:", a.statusCommand(), a.boardCommand(), a.diffCommand(), a.logsCommand(), a.manifestCommand())
	a.versionFlag(root)
	a.addCompletions(root)
	root.PersistentPreRun = plainDescriptions
	return root
}

type servingResult struct {
	call.Answer
	URL string `json:"url"`
}

// announce gives a server's address at once, since the one JSON object is of use only while it is up.
func (a *app) announce(format, url string) {
	a.out.line(format, bold.of("%s", url))
	if a.json {
		a.result = &servingResult{URL: url}
		a.finish(nil)
		a.json = false
	}
}

// run adapts a command's own code to cobra.
func (a *app) run(fn func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		a.ran = true
		a.out.quiet = a.json
		return fn(cmd.Context(), args)
	}
}

// parent is a command that only groups others, and refuses an unknown one.
func parent(cmd *cobra.Command, children ...*cobra.Command) *cobra.Command {
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(*cobra.Command, []string) error { return errors.New("a subcommand is needed") }
	cmd.AddCommand(children...)
	return cmd
}

func personOnly() error {
	if socket.Inside() {
		return schema.Refuse(schema.Because(schema.NotAuthorized, "runagent status", "a run cannot use this command: it is for a person"))
	}
	return nil
}

// open returns the campaign of the working folder, for a command that is not for runs.
func (a *app) open() (*campaign.Campaign, error) {
	if err := personOnly(); err != nil {
		return nil, err
	}
	c, err := campaign.Open(".")
	if err == nil {
		a.opened = c
		c.Progress = a.hashingProgress()
		site.Of(c).Guard.Notify = a.warn
	}
	return c, err
}

// openAsPerson also returns who is acting.
func (a *app) openAsPerson(ctx context.Context) (*campaign.Campaign, campaign.Caller, error) {
	c, err := a.open()
	if err != nil {
		return nil, campaign.Caller{}, err
	}
	by, err := c.Person(ctx)
	return c, by, err
}

// person returns the operations of whoever is at the keyboard, with their progress and notes on stderr.
func (a *app) person(ctx context.Context) (call.Person, error) {
	c, by, err := a.openAsPerson(ctx)
	session := call.Session{Campaign: c, By: by, OnCheck: a.announceCheck, OnCompare: a.announceCompare, OnNote: a.warn}
	return call.Person{Session: session, OnEvent: a.follow()}, err
}

// call carries out a request: through the launcher inside a run, and directly for a person.
// The reply is never nil.
func (a *app) call(ctx context.Context, req call.Request) (*call.Reply, error) {
	reply, err := a.send(ctx, req)
	if err != nil {
		return &call.Reply{}, err
	}
	a.result = reply
	return reply, reply.Err()
}

func (a *app) send(ctx context.Context, req call.Request) (*call.Reply, error) {
	if socket.Inside() {
		return call.Send(ctx, req)
	}
	c, err := a.open()
	if err != nil {
		return nil, err
	}
	return call.Session{Campaign: c, OnCheck: a.announceCheck, OnCompare: a.announceCompare}.AsPerson(ctx, req)
}
