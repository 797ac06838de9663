package agent

import (
	"fmt"
	"strings"
	"testing"

	"github.com/runagent/runagent/internal/sandbox"
)

func TestSealSwapsTheKeyOrRefuses(t *testing.T) {
	const key = "made-up-key-7f3a9c"
	t.Setenv("HOME", t.TempDir())
	for _, c := range []struct{ runner, model, env, settings, want string }{
		{"claude", "m", "ANTHROPIC_API_KEY MAX_THINKING_TOKENS=9", "", "Anthropic https://api.anthropic.com/v1 KEY"},
		{"claude", "m", "", `{"env":{"ANTHROPIC_AUTH_TOKEN":"KEY","ANTHROPIC_BASE_URL":"http://p.invalid/a/"}}`, "Anthropic http://p.invalid/a/v1 KEY"},
		{"claude", "m", "CLAUDE_CODE_OAUTH_TOKEN", "", "subscription"},
		{"claude", "m", "CLAUDE_CODE_USE_BEDROCK=1", "", "cannot sign in"},
		{"claude", "m", "ANTHROPIC_API_KEY COPY", "", "remove COPY in env"},
		{"claude", "m", "ANTHROPIC_API_KEY DB=postgres://me:pw@db.invalid", "", "remove DB in env"},
		{"claude", "m", "ANTHROPIC_API_KEY", `{"env":{"ANTHROPIC_CUSTOM_HEADERS":"a: b"}}`, "remove settings.env.ANTHROPIC_CUSTOM_HEADERS"},
		{"claude", "m", "ANTHROPIC_API_KEY ANTHROPIC_BASE_URL=https://me:pw@p.invalid", "", "no login"},
		{"codex", "m", "OPENAI_API_KEY", "", "OpenAI https://api.openai.com/v1 KEY"},
		{"codex", "m", "", "", "subscription"},
		{"codex", "m", "", `{"model_provider":"p","model_providers":{"p":{"base_url":"http://p.invalid","experimental_bearer_token":"KEY"}}}`, "OpenAI http://p.invalid KEY"},
		{"codex", "m", "", `{"model_provider":"ollama"}`, "with a base_url"},
		{"codex", "m", "OPENAI_API_KEY", `{"mcp_servers":{"x":{"args":["--token","t"]}}}`, "remove settings.mcp_servers.x.args"},
		{"opencode", "openrouter/a/b", "OPENROUTER_API_KEY", "", "OpenAI https://openrouter.ai/api/v1 KEY"},
		{"opencode", "anthropic/m", "", `{"provider":{"anthropic":{"options":{"apiKey":"KEY"}}}}`, "Anthropic https://api.anthropic.com/v1 KEY"},
		{"opencode", "p/m", "", `{"provider":{"p":{"npm":"@ai-sdk/openai-compatible","options":{"baseURL":"http://p.invalid/v1"}}}}`, "OpenAI http://p.invalid/v1 "},
		{"opencode", "openai/m", "", "", "subscription"},
		{"opencode", "google/m", "GOOGLE_API_KEY", "", "does not know how provider google"},
		{"opencode", "openai/m", "OPENAI_API_KEY", `{"provider":{"q":{"options":{"apiKey":"other"}}}}`, "remove settings.provider.q.options.apiKey"},
		{"command", "", "ANTHROPIC_API_KEY OPENAI_API_KEY", "", "Anthropic https://api.anthropic.com/v1 KEY"},
		{"command", "", "MODEL_KEY", "", "remove MODEL_KEY in env"},
	} {
		t.Run(c.runner+" "+c.env, func(t *testing.T) {
			s := Spec{Runner: c.runner, Model: c.model, Settings: []byte(strings.ReplaceAll(c.settings, `"KEY"`, `"`+key+`"`)), Policy: &sandbox.Policy{Seal: &sandbox.Seal{}}}
			for variable := range strings.FieldsSeq(c.env) {
				name, value, given := strings.Cut(variable, "=")
				if s.PassEnv = append(s.PassEnv, name); !given {
					value = key
				}
				t.Setenv(name, value)
			}
			w, err := sealed(runners[c.runner], s)
			if err != nil {
				refusedWith(t, err, c.want)
				return
			}
			if p := w.providers[0]; fmt.Sprint(p.Style, " ", p.Base, " ", strings.ReplaceAll(p.Key, key, "KEY")) != c.want {
				t.Errorf("the gateway gets %v", p)
			}
			if left := string(w.Settings) + strings.Join(environ(w.Spec), " "); strings.Contains(left, key) || !strings.Contains(left, w.token) {
				t.Errorf("the run gets %s", left)
			}
		})
	}
}

func TestOpenCodesGatewayLeadsToTheAddressInItsEnvironment(t *testing.T) {
	s := Spec{Runner: "opencode", Model: "anthropic/m", Env: []string{"ANTHROPIC_API_KEY=made-up-key", "ANTHROPIC_BASE_URL=http://own.invalid/v1"}}
	w, err := swapped(openCode{}, s)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "the provider", w.providers[0].Base.String(), "http://own.invalid/v1")
}
