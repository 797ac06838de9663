// Package demo takes a sample campaign from proposal to promotion, with real commands and a scripted agent.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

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
	{comment: "The proof travels with git. A stranger needs only a clone, and the lead's public key.", command: "runagent key > ../lead.pem && git clone -q ../engine ../stranger"},
	{command: "cd ../stranger && runagent audit HEAD~2.. --key ../lead.pem"},
	{comment: "A commit that nobody checked stands out, though it copies a proved one's message.", command: "cd ../stranger && echo '# more' >> src/round.sh"},
	{command: "git -C ../stranger -c user.name=Demo -c user.email=demo@example.invalid commit -qa -C HEAD"},
	{command: "cd ../stranger && runagent audit HEAD~1.. --key ../lead.pem", refusal: schema.EvidenceMissing},
}

// Demo is a folder that is ready for the story.
type Demo struct {
	Dir string
	// Sandbox names what confines the runs, unless NoSandbox says why nothing does.
	Sandbox   string
	NoSandbox error
}

// Home is the repository that holds the campaign.
func (d Demo) Home() string { return filepath.Join(d.Dir, "research") }

// Build makes the repositories in dir, which must be new or empty, or for "" in a temporary folder.
func Build(dir string) (d Demo, err error) {
	if d.Dir, err = emptyDir(dir); err != nil {
		return d, err
	}
	d.Sandbox, d.NoSandbox = sandbox.Available()
	return d, lay(d.Dir, d.NoSandbox == nil)
}

func emptyDir(dir string) (string, error) {
	if dir == "" {
		return os.MkdirTemp("", "runagent-demo-")
	}
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", schema.Refuse(schema.Because(schema.InvalidInput, "runagent demo", "%s is not an empty folder: name a new one, or none", dir).About(dir))
	}
	return filepath.Abs(dir)
}

// lay also copies this program, because `go run` deletes it before anyone can look around.
func lay(dir string, confined bool) error {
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

// Play runs the story. It announces each command before it runs, and then shows its output.
func (d Demo) Play(ctx context.Context, announce func(comment, command string), show func(output string)) error {
	for _, s := range story {
		if worked, _ := fs.Glob(os.DirFS(d.Dir), "state/runagent/*/fix-rounding-*/candidate/engine/src/round.sh"); len(worked) > 0 {
			s.command = strings.ReplaceAll(s.command, "FILE", "../"+worked[0])
		}
		announce(s.comment, s.command)
		cmd := d.shell(ctx, s.command)
		output, _ := cmd.CombinedOutput() // One that did not start has the exit code -1.
		if show(string(output)); !s.expects(cmd.ProcessState.ExitCode(), string(output)) {
			return fmt.Errorf("the demo did not go as scripted at: %s", s.command)
		}
	}
	return nil
}

func (s scene) expects(exit int, output string) bool {
	if s.refusal == "" {
		return exit == 0
	}
	return exit == 1 && strings.Contains(output, string(s.refusal)+":")
}

// shell keeps the user's own git settings and key, and a run that may be around this one, out of the demo.
func (d Demo) shell(ctx context.Context, command string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	cmd.Dir = d.Home()
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), func(v string) bool { return strings.HasPrefix(v, "GIT_") || strings.HasPrefix(v, "RUNAGENT_") }),
		"PATH="+filepath.Join(d.Dir, "bin")+":"+os.Getenv("PATH"), "XDG_STATE_HOME="+filepath.Join(d.Dir, "state"),
		"XDG_CONFIG_HOME="+filepath.Join(d.Dir, "config"), "GIT_CONFIG_GLOBAL="+os.DevNull)
	return cmd
}
