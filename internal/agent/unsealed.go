package agent

import (
	"bytes"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/gateway"
	"github.com/runagent/runagent/internal/sandbox"
)

var (
	// A program with a proxy might send its calls for the gateway there.
	proxyVariables = strings.Fields("HTTP_PROXY HTTPS_PROXY ALL_PROXY http_proxy https_proxy all_proxy")
	// The gateway would not make its connections as these ask.
	tlsVariables = strings.Fields(`NODE_EXTRA_CA_CERTS NODE_TLS_REJECT_UNAUTHORIZED NODE_OPTIONS SSL_CERT_FILE SSL_CERT_DIR
		CODEX_CA_CERTIFICATE CLAUDE_CODE_CLIENT_CERT`)
)

// watched leads a run that is not sealed through a gateway, where nothing else changes by that.
// Otherwise it returns nil, and the run calls its provider itself. Runner command always does: we
// cannot know what its program makes of the providers' variables.
func watched(r runner, s Spec) *swap {
	if s.Runner == "command" || s.Terminal != nil {
		return nil
	}
	w, err := swapped(r, s)
	if err != nil || len(w.providers) != 1 {
		return nil
	}
	provider, before := w.providers[0], environ(s)
	set := func(name string) bool { return w.getenv(name) != "" || w.settings.table("env")[name] != nil }
	_, priced := priceOf(s.Prices, s.Model)
	switch {
	case w.native && !priced,
		strings.Contains(provider.Base.Host, "azure"), // CLIs know it by its address, and speak to it differently.
		slices.ContainsFunc(proxyVariables, set),
		provider.Base.Scheme == "https" && slices.ContainsFunc(tlsVariables, set):
		return nil
	}
	// The agent's commands and servers may need the keys, so those stay.
	for _, name := range variableNames(w.Env) {
		old, _ := sandbox.Getenv(before, name)
		switch now := w.getenv(name); {
		case old == "" || now != "" && now != w.token:
		case now == w.token && strings.TrimSpace(old) != provider.Key:
			return nil
		case slices.Contains(variableNames(s.Env), name):
			w.setenv(name, old)
		default:
			w.Env = slices.DeleteFunc(w.Env, func(variable string) bool { return strings.HasPrefix(variable, name+"=") })
		}
	}
	w.direct = &s
	return w
}

// openLocal starts the gateway of a watched run. If it cannot, the run goes without.
func (w *swap) openLocal(config gateway.Config) (g *gateway.Gateway, address string) {
	g, address, err := gateway.OpenLocal(config)
	if err != nil {
		w.Spec = *w.direct
		return nil, ""
	}
	w.Command = slices.Clone(w.Command)
	for _, words := range [][]string{w.Env, w.Command} {
		for i := range words {
			words[i] = strings.ReplaceAll(words[i], gateway.URL, address)
		}
	}
	w.Settings = bytes.ReplaceAll(w.Settings, []byte(gateway.URL), []byte(address))
	return g, address
}
