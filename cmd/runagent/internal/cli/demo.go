package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/samples"
	"github.com/runagent/runagent/schema"
	"github.com/runagent/runagent/testrepos"
)

// scene is one command of the demo, which a shell runs just as it is printed.
// FILE stands for the file that the worker changed.
type scene struct {
	comment, command string
	// refusal is the reason code that the command must be refused with, if any.
	refusal schema.Code
}

var story = []scene{
	{comment: "A pilot proposes a contract, and the lead accepts it.", command: "runagent launch --role pilot"},
	{command: "runagent contract accept fix-rounding"},
	{comment: "The worker meets a surprise, which stops workers until it is decided.", command: "runagent launch --role worker --contract fix-rounding"},
	{command: "runagent launch --role worker --contract fix-rounding", refusal: schema.Blocked},
	{command: "runagent launch --role resolver --contract fix-rounding"},
	{comment: "The worker finishes. runagent runs the checks itself, and another role reviews.", command: "runagent launch --role worker --contract fix-rounding"},
	{command: "runagent check fix-rounding"},
	{command: "runagent launch --role reviewer --contract fix-rounding"},
	{comment: "One byte changes after the approval. HEAD stays where it was.", command: "cp FILE ../approved.sh"},
	{command: "sed 's/+ 4/+ 5/' ../approved.sh > FILE"},
	{command: "runagent promote fix-rounding", refusal: schema.SourceChanged},
	{comment: "With that byte restored, the evidence is about these bytes again.", command: "cp ../approved.sh FILE"},
	{command: "runagent promote fix-rounding"},
	{command: "git -C ../engine --no-pager log -1 --format=%B"},
	{comment: "drive does all that by itself, here for two contracts of which one waits for the other.", command: "runagent launch --role pilot"},
	{command: "runagent contract accept add-floor && runagent contract accept cover-floor"},
	{command: "runagent drive"},
}

type demoResult struct {
	call.Answer
	Dir string `json:"dir,omitempty"`
}

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use: "demo [DIR]", Short: "Take contracts from proposal to promotion, with a scripted agent", Args: cobra.MaximumNArgs(1),
		Example: "  runagent demo\n  runagent demo ./try",
		RunE: a.run(func(ctx context.Context, args []string) error {
			dir, err := demoDir(cmp.Or(args...))
			if err != nil {
				return err
			}
			a.result = &demoResult{Dir: dir}
			name, missing := sandbox.Available()
			if err := buildDemo(dir, missing == nil); err != nil {
				return err
			}
			show := a.out
			if a.json {
				show = a.err
			}
			show.line("Two real git repositories are in %s. The agent is scripted: no model is called.", dir)
			if missing == nil {
				show.line("Runs and checks are confined by the kernel (%s).", name)
			} else {
				show.line("There is no sandbox here: %v. The demo runs unconfined, with `sandbox: none`.", missing)
			}
			for _, s := range story {
				if err := play(ctx, show, dir, s); err != nil {
					return err
				}
			}
			show.line("Look around:")
			show.next(campaign.Command("cd", filepath.Join(dir, "research")) + " && ../bin/runagent status fix-rounding")
			return nil
		}),
	}
}

func demoDir(dir string) (string, error) {
	if dir == "" {
		return os.MkdirTemp("", "runagent-demo-")
	}
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", schema.Refuse(schema.Because(schema.InvalidInput, "runagent demo", "%s is not an empty folder: name a new one, or none", dir).About(dir))
	}
	return filepath.Abs(dir)
}

// buildDemo also copies this program, because `go run` deletes it before anyone can look around.
func buildDemo(dir string, confined bool) error {
	for _, repo := range []string{"research", "engine"} {
		files, err := samples.Demo(repo)
		if err != nil {
			return err
		}
		if repo == "research" && !confined {
			files["campaign/campaign.yaml"] += "sandbox: none\n"
		}
		if err := testrepos.Create(filepath.Join(dir, repo), files); err != nil {
			return err
		}
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := os.ReadFile(self)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(dir, "bin"), 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "bin", "runagent"), program, 0o755)
}

func play(ctx context.Context, show *printer, dir string, s scene) error {
	if s.comment != "" {
		show.line("\n%s", dim.of("# %s", s.comment))
	}
	if worked, _ := fs.Glob(os.DirFS(dir), "state/runagent/*/fix-rounding-*/candidate/engine/src/round.sh"); len(worked) > 0 {
		s.command = strings.ReplaceAll(s.command, "FILE", "../"+worked[0])
	}
	show.line("%s", bold.of("$ %s", s.command))
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", s.command)
	cmd.Dir = filepath.Join(dir, "research")
	// The user's own git settings, and a run that may be around this one, stay out of it.
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), func(v string) bool { return strings.HasPrefix(v, "GIT_") || strings.HasPrefix(v, "RUNAGENT_") }),
		"PATH="+filepath.Join(dir, "bin")+":"+os.Getenv("PATH"), "XDG_STATE_HOME="+filepath.Join(dir, "state"), "GIT_CONFIG_GLOBAL="+os.DevNull)
	output, err := cmd.CombinedOutput()
	show.block(string(output))
	if refused := cmd.ProcessState.ExitCode() == 1 && strings.Contains(string(output), string(s.refusal)+":"); s.refusal == "" && err == nil || s.refusal != "" && refused {
		return nil
	}
	return fmt.Errorf("the demo did not go as scripted at: %s", s.command)
}
