package agent

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/gateway"
)

const anthropicURL, openAIURL, gatewayV1 = "https://api.anthropic.com", "https://api.openai.com/v1", gateway.URL + "/v1"

// takeAnthropic swaps the variables that Anthropic's libraries read, and reports whether there was a key.
func (w *swap) takeAnthropic() (bool, error) {
	name, key := w.takeKey("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")
	if name == "" {
		return false, nil
	}
	base := cmp.Or(w.getenv("ANTHROPIC_BASE_URL"), anthropicURL)
	w.setenv("ANTHROPIC_BASE_URL", gateway.URL)
	return true, w.route(gateway.Anthropic, strings.TrimSuffix(base, "/")+"/v1", key)
}

// seal swaps the variables that the providers' own libraries read.
func (command) seal(w *swap) error {
	_, err := w.takeAnthropic()
	if name, key := w.takeKey("OPENAI_API_KEY"); name != "" {
		err = errors.Join(err, w.route(gateway.OpenAI, cmp.Or(w.getenv("OPENAI_BASE_URL"), openAIURL), key))
		w.setenv("OPENAI_BASE_URL", gatewayV1)
	}
	return err
}

func (claudeCode) seal(w *swap) error {
	theirs := w.settings.table("env")
	for _, name := range slices.Concat([]string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL"}, claudeClouds) {
		if value, ok := theirs[name].(string); ok && w.getenv(name) == "" {
			w.setenv(name, value)
		}
		delete(theirs, name)
	}
	if cloud := firstSet(environ(w.Spec), claudeClouds); cloud != "" {
		return misconfigured("the sealed sandbox's gateway cannot sign in for %s: remove it, and give the role ANTHROPIC_API_KEY", cloud)
	}
	w.native = strings.TrimSuffix(cmp.Or(w.getenv("ANTHROPIC_BASE_URL"), anthropicURL), "/") == anthropicURL
	if ok, err := w.takeAnthropic(); ok {
		return err
	}
	return w.needsKey("Claude Code", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
}

// seal defines a provider in place of the built-in one, which calls further routes and opens web sockets.
func (codex) seal(w *swap) error {
	id, provider := codexProvider(w.settings)
	base, _ := provider["base_url"].(string)
	variable, _ := provider["env_key"].(string)
	key, _ := provider["experimental_bearer_token"].(string)
	own := id == "openai" || provider["requires_openai_auth"] == true
	if w.native = own || provider["supports_websockets"] == true; own {
		configured, _ := w.settings["openai_base_url"].(string)
		base = cmp.Or(base, configured, w.getenv("OPENAI_BASE_URL"), openAIURL)
	}
	switch {
	case base == "" || provider["auth"] != nil || provider["aws"] != nil:
		return misconfigured("the sealed sandbox's gateway cannot stand in for provider %s: define one in settings.model_providers with a base_url and an env_key", id)
	case variable != "" && w.getenv(variable) == "":
		_, err := findCodexAccess(w.Spec, w.settings)
		return err
	case variable != "":
		_, key = w.takeKey(variable)
	case own && key == "":
		if variable, key = w.takeKey(codexKeys...); variable == "" {
			return w.needsKey("Codex", "OPENAI_API_KEY", "CODEX_API_KEY")
		}
	default:
		variable = tokenVariable
		w.setenv(variable, w.token)
	}
	if id == "openai" {
		id, provider["name"] = "runagent", "runagent"
	}
	delete(provider, "experimental_bearer_token")
	delete(provider, "requires_openai_auth")
	delete(w.settings, "openai_base_url")
	provider["base_url"], provider["env_key"], provider["supports_websockets"] = gatewayV1, variable, false
	overlay(w.settings, settings{"model_provider": id, "model_providers": map[string]any{id: map[string]any(provider)}})
	return w.route(gateway.OpenAI, base, key)
}

// openCodeStyles gives the style that each package speaks, and openCodeProviders the package and
// address of the providers that need no settings.
var (
	openCodeStyles = map[string]gateway.Style{
		"@ai-sdk/anthropic": gateway.Anthropic, "@ai-sdk/openai": gateway.OpenAI,
		"@ai-sdk/openai-compatible": gateway.OpenAI, "@openrouter/ai-sdk-provider": gateway.OpenAI,
	}
	openCodeProviders = map[string]struct{ npm, base string }{
		"anthropic":  {"@ai-sdk/anthropic", anthropicURL + "/v1"},
		"openai":     {"@ai-sdk/openai", openAIURL},
		"openrouter": {"@openrouter/ai-sdk-provider", "https://openrouter.ai/api/v1"},
	}
)

func (openCode) seal(w *swap) error {
	if _, err := newOpenCodeConfig(w.Spec); err != nil {
		return err
	}
	id, _, _ := strings.Cut(w.Model, "/")
	provider := w.settings.table("provider").table(id)
	options := provider.table("options")
	npm, _ := provider["npm"].(string)
	base, _ := options["baseURL"].(string)
	known, builtIn := openCodeProviders[id]
	style := openCodeStyles[cmp.Or(npm, known.npm)]
	if builtIn { // Its package takes an address from the environment before its own.
		base = cmp.Or(base, w.getenv(strings.ToUpper(id)+"_BASE_URL"), known.base)
	}
	if style == "" || base == "" {
		return misconfigured("the sealed sandbox's gateway does not know how provider %s is called: in settings.provider.%[1]s give options.baseURL, "+
			"and as npm @ai-sdk/openai-compatible or @ai-sdk/anthropic", id)
	}
	expand := func(text string) string {
		return expansion().ReplaceAllStringFunc(text, func(match string) string { return w.getenv(expansion().FindStringSubmatch(match)[2]) })
	}
	base = expand(base)
	key, configured := options["apiKey"].(string)
	variable := openCodeKeyName(id)
	if match := expansion().FindStringSubmatch(key); match != nil {
		variable = match[2]
	}
	switch key = expand(key); {
	case w.getenv(variable) != "":
		_, passed := w.takeKey(variable)
		key, options["apiKey"] = cmp.Or(key, passed), "{env:"+variable+"}"
	case key == "" && (configured || builtIn || readOpenCodeUser().tokens(id).usable()):
		return w.needsKey("OpenCode", variable)
	default:
		options["apiKey"] = w.token
	}
	options["baseURL"], provider["options"] = gatewayV1, map[string]any(options)
	overlay(w.settings, settings{"provider": map[string]any{id: map[string]any(provider)}})
	return w.route(style, base, key)
}
