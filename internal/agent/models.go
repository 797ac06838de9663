package agent

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/lazy"
)

func withoutProvider(model string) string { return model[strings.LastIndex(model, "/")+1:] }

// claudeHints are suggested for an unknown model. What is known is for the CLI to say.
var claudeHints = []string{
	"sonnet", "opus", "haiku", "fable", "claude-sonnet-4-6", "claude-sonnet-5-6", "claude-opus-5-6", "claude-haiku-5-5", "claude-fable-5-2",
}

func claudeUsesAnthropic(env []string) bool {
	return firstSet(env, append([]string{"ANTHROPIC_BASE_URL"}, claudeClouds...)) == ""
}

// checkClaudeModel refuses the forms that no model of Anthropic has. The CLI takes
// claude-sonnet-4.6 for a model that it knows, and sends the name as it is.
func checkClaudeModel(model string, env []string) error {
	if !claudeUsesAnthropic(env) || !strings.ContainsAny(model, "/.") {
		return nil
	}
	return misconfigured("Claude Code has no model %q (did you mean %q?): a name has no provider and no dot",
		model, strings.ReplaceAll(withoutProvider(model), ".", "-"))
}

var claudeUnknownModel = lazy.Regexp(`doesn't recognize the model|\[claude-code:unrecognized_model\]`)

// resolve gives Claude Code a prompt that it answers by itself, and looks for its warning.
func (c claudeCode) resolve(ctx context.Context, s Spec) error {
	config, err := newClaudeConfig(s)
	if err != nil {
		return err
	} else if env := config.beneath(environ(s)); !claudeUsesAnthropic(env) {
		return checkClaudeCloud(env)
	}
	a, err := probe(ctx, c, s, func(home string) []string {
		return append(claudeHome(home, home), "CLAUDE_CODE_TMPDIR="+home, "ANTHROPIC_API_KEY=none")
	}, "--print", "--tools=", "--setting-sources=", "--strict-mcp-config", "--disable-slash-commands", "--model="+s.Model, "/cost")
	if claudeUnknownModel().MatchString(a.stdout + a.stderr) {
		return misconfigured("Claude Code does not know the model %q%s: correct it, or update Claude Code", s.Model, didYouMean(s.Model, claudeHints))
	}
	return err
}

func codexUsesOpenAI(s Spec, config settings) bool {
	name, _ := codexProvider(config)
	return name == "openai" && config["openai_base_url"] == nil && firstSet(environ(s), []string{"OPENAI_BASE_URL"}) == ""
}

var codexEfforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra", "persistent"}

// checkCodexModel refuses what Codex would pass on unread, for the provider to reject or ignore.
func checkCodexModel(s Spec, config settings) error {
	if effort, ok := config["model_reasoning_effort"].(string); ok && !slices.Contains(codexEfforts, effort) {
		return misconfigured("settings.model_reasoning_effort cannot be %q%s: use one of %s",
			effort, didYouMean(effort, codexEfforts), strings.Join(codexEfforts, ", "))
	}
	if codexUsesOpenAI(s, config) && strings.Contains(s.Model, "/") {
		return misconfigured("Codex has no model %q (did you mean %q?): a name has no provider", s.Model, withoutProvider(s.Model))
	}
	return nil
}

// resolve looks the model up in the catalogue that is compiled into Codex.
func (c codex) resolve(ctx context.Context, s Spec) error {
	config, err := newCodexConfig(s)
	if err != nil || !codexUsesOpenAI(s, config) {
		return err
	}
	a, err := probe(ctx, c, s, func(home string) []string {
		return append(homeVariables(home), "CODEX_HOME="+home)
	}, "debug", "models", "--bundled")
	if err != nil {
		return err
	}
	var catalogue struct{ Models []struct{ Slug string } }
	if err := json.Unmarshal([]byte(a.stdout), &catalogue); err != nil {
		return misconfigured("codex debug models printed no catalogue: %v", err)
	}
	var known []string
	for _, m := range catalogue.Models {
		known = append(known, m.Slug)
	}
	if slices.Contains(known, snapshotDate().ReplaceAllString(s.Model, "")) {
		return nil
	}
	return misconfigured("Codex does not know the model %q%s: `codex debug models` lists those it does, "+
		"and with settings.openai_base_url any name is taken", s.Model, didYouMean(s.Model, known))
}

var snapshotDate = lazy.Regexp(`-\d{4}-\d\d-\d\d$`)
