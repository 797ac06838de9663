package cli

import (
	"bufio"
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/internal/agent"
)

type logsResult struct {
	call.Answer
	Run  *campaign.Run `json:"run,omitempty"`
	File string        `json:"file"`
	// Log is the end of the file.
	Log string `json:"log"`
}

func (a *app) logsCommand() *cobra.Command {
	var raw, prompt bool
	cmd := &cobra.Command{
		Use: "logs RUN", Short: "Show what a run or a check printed", Args: cobra.ExactArgs(1),
		Example: "  runagent logs fix-rounding.r1\n  runagent logs fix-rounding.r1 --prompt\n  runagent logs fix-rounding.c1\n" +
			"  runagent logs fix-rounding.b1    # a check on the baseline",
		RunE: a.run(func(ctx context.Context, args []string) error {
			c, err := a.open()
			if err != nil {
				return err
			}
			run, log, err := c.OpenLog(args[0])
			if err != nil {
				return err
			}
			defer func() { _ = log.Close() }()
			result := &logsResult{Run: run, File: c.LogFile(args[0]), Log: c.LogTail(args[0], 1<<20)}
			a.result = result
			switch {
			case prompt && run != nil:
				text, err := c.Object(run.PromptDigest)
				result.Log = string(text)
				a.out.block(result.Log)
				return err
			case raw:
				return a.printText(log)
			case run == nil:
				defer a.printNext(ctx, c, campaign.ContractOf(args[0]))
				if result.Log == "" {
					a.out.line("%s", dim.of("the check printed nothing"))
				}
				return a.printText(log)
			}
			err = agent.Replay(run.Runner, log, func(e agent.Event) { printEvent(a.out, "", e.Kind, e.Text) })
			a.printRun(run)
			a.out.reasons(run.Reasons)
			return err
		}),
	}
	cmd.Flags().BoolVar(&raw, "raw", false, "show the program's own lines instead of their meaning")
	cmd.Flags().BoolVar(&prompt, "prompt", false, "show the prompt that the run got")
	return cmd
}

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
