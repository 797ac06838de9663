package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/schedule"
	"github.com/runagent/runagent/internal/agent"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/schema"
)

type logsResult struct {
	call.Answer
	Run  *campaign.Run `json:"run,omitempty"`
	File string        `json:"file"`
	// Log is the end of the file.
	Log string `json:"log"`
}

// logView says how a log is shown.
type logView struct{ raw, prompt, follow bool }

func (a *app) logsCommand() *cobra.Command {
	var view logView
	var name runOrContract
	cmd := name.flag(&cobra.Command{
		Use: "logs RUN|ID", Short: "Show what a run or a check printed, or a contract's latest run", Args: cobra.ExactArgs(1),
		Example: "  runagent logs -f fix-rounding\n  runagent logs fix-rounding.r1 --prompt\n  runagent logs fix-rounding.c1\n" +
			"  runagent logs fix-rounding.b1    # a check on the baseline",
		RunE: a.run(func(ctx context.Context, args []string) error {
			c, err := a.open()
			if err != nil {
				return err
			}
			s, err := name.contract(c, args[0])
			if err != nil {
				return err
			} else if s != nil {
				return a.logsOfContract(ctx, c, s, view)
			}
			return a.showLog(ctx, c, args[0], view)
		}),
	})
	cmd.Flags().BoolVar(&view.raw, "raw", false, "show the program's own lines instead of their meaning")
	cmd.Flags().BoolVar(&view.prompt, "prompt", false, "show the prompt that the run got")
	cmd.Flags().BoolVarP(&view.follow, "follow", "f", false, "go on until the run ends; for a contract, through its next runs for as long as it is driven")
	return cmd
}

// followEvery is how soon a log's new lines are shown.
const followEvery = 100 * time.Millisecond

func (a *app) logsOfContract(ctx context.Context, c *campaign.Campaign, s *campaign.State, view logView) (err error) {
	shown := max(len(s.Runs)-1, 0)
	for {
		// A run that has just ended may have a successor, so ask about that before looking for one.
		goesOn := view.follow && !view.prompt && willRun(ctx, c, s.ID)
		if s, err = c.State(s.ID); err != nil {
			return err
		}
		switch {
		case shown < len(s.Runs):
			run := s.Runs[shown]
			a.err.line("%s", dim.of("run %s (%s)", run.ID, run.Role))
			if err := a.showLog(ctx, c, run.ID, view); err != nil || !view.follow {
				return err
			}
			shown++
		case goesOn && ctx.Err() == nil:
			time.Sleep(5 * followEvery)
		case shown == 0:
			return schema.Refuse(schema.Because(schema.InvalidInput, campaign.Command("runagent", "status", s.ID), "%s has had no run yet", s.ID))
		default:
			return nil
		}
	}
}

// willRun reports whether some command is at work on a contract that needs no person.
func willRun(ctx context.Context, c *campaign.Campaign, id string) bool {
	s, err := c.State(id)
	if err != nil || s.Closed() {
		return false
	}
	status, err := c.StatusOf(ctx, s)
	return err == nil && (site.Of(c).InCustody(id) || !status.Step.NeedsPerson && schedule.Driven(c, id))
}

func (a *app) showLog(ctx context.Context, c *campaign.Campaign, id string, view logView) (err error) {
	run, log, err := c.OpenLog(id)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	result := &logsResult{Run: run, File: c.LogFile(id)}
	a.result = result
	if view.prompt && run != nil {
		text, err := c.Object(run.PromptDigest)
		result.Log = string(text)
		a.out.block(result.Log)
		return err
	}
	if view.follow && run != nil {
		_ = log.Close()
		log = &growingFile{path: result.File, grows: func() bool { return ctx.Err() == nil && c.Alive(run) }}
	}
	if view.raw || run == nil || run.Interactive {
		err = a.printText(log)
	} else {
		err = agent.Replay(run.Runner, log, func(e agent.Event) { printEvent(a.out, "", e.Kind, e.Text) })
	}
	result.Log = c.LogTail(id, 1<<20)
	if s, err := c.State(campaign.ContractOf(id)); err == nil && run != nil {
		result.Run = s.Run(id) // It may have ended meanwhile.
	}
	switch {
	case view.raw:
	case run != nil:
		a.printRun(result.Run)
		a.out.reasons(result.Run.Reasons)
	default:
		if result.Log == "" {
			a.out.line("%s", dim.of("the check printed nothing"))
		}
		a.printNext(ctx, c, campaign.ContractOf(id))
	}
	return err
}

// growingFile reads a file that may not be there yet, and ends only once it grows no more.
type growingFile struct {
	path  string
	grows func() bool
	file  *os.File
}

func (g *growingFile) Read(p []byte) (n int, err error) {
	for ; ; time.Sleep(followEvery) {
		grows := g.grows() // Before the read, so that the last lines are not missed.
		if g.file == nil {
			g.file, err = os.Open(g.path)
		}
		if g.file != nil {
			n, err = g.file.Read(p)
		}
		if n > 0 || !errors.Is(err, io.EOF) && !errors.Is(err, fs.ErrNotExist) {
			return n, err
		} else if !grows {
			return 0, io.EOF
		}
	}
}

func (g *growingFile) Close() error { return g.file.Close() }

// printText streams a log of any size.
func (a *app) printText(r io.Reader) error {
	for lines := bufio.NewReaderSize(r, 1<<20); ; {
		line, err := lines.ReadSlice('\n')
		a.out.block(string(line))
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}
