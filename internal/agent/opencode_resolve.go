package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/sandbox"
)

// resolve asks OpenCode, set up as for a run, for its models and for our agent.
func (o openCode) resolve(ctx context.Context, s Spec) (err error) {
	s.Resume, s.MCP = "", nil
	in, err := o.prepare(s, environ(s))
	if err != nil {
		return err
	}
	if in.after != nil {
		defer func() { err = errors.Join(err, in.after()) }()
	}
	models, err := o.ask(ctx, s, in, "models")
	if err != nil {
		return err
	}
	if err := checkOpenCodeModel(s.Model, strings.Fields(string(models))); err != nil {
		return err
	}
	agent, err := o.ask(ctx, s, in, "debug", "agent", openCodeAgent)
	if err != nil {
		return err
	}
	return checkOpenCodeAgent(s, in.dir, agent)
}

// ask returns what one of OpenCode's commands prints.
func (o openCode) ask(ctx context.Context, s Spec, in invocation, args ...string) ([]byte, error) {
	secrets, err := secretsOf(s)
	if err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	stdout, err := os.CreateTemp(s.Temp, "answer-")
	if err != nil {
		return nil, err
	}
	defer func() { _, _ = stdout.Close(), os.Remove(stdout.Name()) }()
	var stderr headWriter
	program, _ := o.program(s)
	exit, err := sandbox.Run(limited, sandbox.Command{
		Args: slices.Concat(program, []string{"--pure"}, args), Dir: in.dir, Env: in.environ(s),
		Stdout: stdout, Stderr: &stderr, Label: s.Label, Tag: s.Tag, Policy: policy(s, in),
	})
	if err := errors.Join(err, ctx.Err()); err != nil {
		return nil, err
	}
	if exit != 0 {
		return nil, misconfigured("opencode %s failed (exit %d): %s", strings.Join(args, " "), exit,
			secrets.clean(string(bytes.TrimSpace(colour.ReplaceAll(stderr, nil)))))
	}
	return io.ReadAll(io.NewSectionReader(stdout, 0, 16<<20))
}

func checkOpenCodeModel(model string, offered []string) error {
	if slices.Contains(offered, model) {
		return nil
	}
	provider, _, _ := strings.Cut(model, "/")
	offered = slices.DeleteFunc(offered, func(name string) bool { return !strings.HasPrefix(name, provider+"/") })
	if len(offered) == 0 {
		return misconfigured("OpenCode offers no model of provider %q: check its name, and list its key's variable in the role's env or run `opencode auth login`", provider)
	}
	return misconfigured("OpenCode has no model %s: it offers %s", model, strings.Join(offered, ", "))
}

// openCodeRule is a rule as `opencode debug agent` prints it.
type openCodeRule struct{ Permission, Pattern, Action string }

// checkOpenCodeAgent compares the agent that OpenCode resolved with the one that we defined.
func checkOpenCodeAgent(s Spec, start string, printed []byte) error {
	var agent struct {
		Prompt     string
		Permission []openCodeRule
	}
	if err := json.Unmarshal(printed, &agent); err != nil {
		return misconfigured("opencode debug agent printed no agent: %v", err)
	}
	if strings.TrimSpace(agent.Prompt) != strings.TrimSpace(strings.ToValidUTF8(s.RolePrompt, "\uFFFD")) {
		return misconfigured("OpenCode resolves another prompt than the role's: look for a system-wide opencode.json that defines agent %s", openCodeAgent)
	}
	config, err := newOpenCodeConfig(s)
	if err != nil {
		return err
	}
	reach, edit, err := folderRules(s, start)
	if err != nil {
		return err
	}
	// The last rule that matches wins, so ours must all be there, in their order.
	rest := agent.Permission
	for _, p := range config.permissions(reach, edit) {
		for _, r := range p.rules {
			if strings.HasPrefix(r.pattern, "~") || strings.HasPrefix(r.pattern, "$HOME") {
				continue // OpenCode prints these expanded.
			}
			i := slices.Index(rest, openCodeRule{p.tool, r.pattern, r.action})
			if i < 0 {
				return misconfigured("OpenCode drops or reorders the rule to %s %s %s: check the permissions in the role's settings", r.action, p.tool, r.pattern)
			}
			rest = rest[i+1:]
		}
	}
	return nil
}
