package agent

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
)

// resolve asks OpenCode, set up as for a run, for its models and for our agent.
func (o openCode) resolve(ctx context.Context, s Spec) (err error) {
	s.Resume, s.MCP = "", nil
	w, err := sealed(o, s)
	if err != nil {
		return err
	}
	s = w.Spec
	in, err := o.prepare(s, environ(s))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.after("")) }()
	if err := in.before(ctx); err != nil {
		return err
	}
	err = o.ask(ctx, s, in, func(r io.Reader) error {
		models, err := io.ReadAll(io.LimitReader(r, maxLine))
		if err != nil {
			return err
		}
		return checkOpenCodeModel(s.Model, strings.Fields(string(models)))
	}, "models")
	if err != nil {
		return err
	}
	return o.ask(ctx, s, in, func(r io.Reader) error { return checkOpenCodeAgent(s, in.dir, r) }, "debug", "agent", openCodeAgent)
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
	return misconfigured("OpenCode has no model %s: the nearest are %s", model, strings.Join(nearest(model, offered, 3), ", "))
}

// openCodeRule is a rule as `opencode debug agent` prints it.
type openCodeRule struct{ Permission, Pattern, Action string }

// checkOpenCodeAgent compares the agent that OpenCode resolved with the one that we defined.
func checkOpenCodeAgent(s Spec, start string, printed io.Reader) error {
	var agent struct {
		Prompt     string
		Permission []openCodeRule
	}
	if err := json.NewDecoder(printed).Decode(&agent); err != nil {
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
