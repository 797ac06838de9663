package agent

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/gateway"
	"github.com/runagent/runagent/internal/lazy"
	"github.com/runagent/runagent/internal/sandbox"
)

// swap turns a spec into that of a sealed run: the provider's key and address go to the gateway,
// and the run gets a token and the gateway's address in their place.
type swap struct {
	Spec
	settings  settings
	token     string
	providers []gateway.Provider
	// native says that the CLI has features for its maker's own address, which it drops for the gateway's.
	native bool
	// direct is the spec as it was, if the run is not sealed and has a gateway all the same.
	direct *Spec
}

// tokenVariable holds the token for a CLI whose role names no variable for a key.
const tokenVariable = "RUNAGENT_MODEL_TOKEN"

// sealed refuses a spec with a secret that the gateway cannot stand in for. A spec that is not
// for the sealed sandbox is never refused: it is watched, or comes back as it is.
func sealed(r runner, s Spec) (*swap, error) {
	if !s.Policy.Sealed() {
		return cmp.Or(watched(r, s), &swap{Spec: s}), nil
	}
	w, err := swapped(r, s)
	if err != nil {
		return nil, err
	}
	return w, w.checkRest()
}

func swapped(r runner, s Spec) (w *swap, err error) {
	w = &swap{Spec: s, token: "runagent-" + rand.Text()}
	w.Env = slices.Clone(s.Env)
	if w.settings, err = parseSettings(s.Settings); err != nil {
		return nil, err
	}
	if err := r.seal(w); err != nil {
		return nil, err
	}
	if len(w.settings) == 0 {
		return w, nil
	}
	// What has not changed keeps its bytes, since the order of OpenCode's permissions is their meaning.
	before, _ := parseSettings(s.Settings) // As above.
	var written map[string]json.RawMessage
	_ = json.Unmarshal(s.Settings, &written) // There may be none.
	after := maps.Clone(w.settings)
	for key, raw := range written {
		if value, ok := after[key]; ok && reflect.DeepEqual(value, before[key]) {
			after[key] = raw
		}
	}
	w.Settings, err = json.Marshal(after)
	return w, err
}

// route has the gateway send a style's calls to base, with key.
func (w *swap) route(style gateway.Style, base, key string) error {
	to, err := url.Parse(base)
	if err != nil || to.Host == "" || to.Scheme != "http" && to.Scheme != "https" || to.User != nil || to.RawQuery != "" {
		return misconfigured("in the sealed sandbox, the provider's address must be http(s)://HOST/PATH, with no login and no query: correct it")
	}
	w.providers = append(w.providers, gateway.Provider{Style: style, Base: to, Key: strings.TrimSpace(key)})
	return nil
}

func (w *swap) getenv(name string) string {
	value, _ := sandbox.Getenv(environ(w.Spec), name)
	return value
}

func (w *swap) setenv(name, value string) {
	w.Env = append(slices.DeleteFunc(w.Env, func(old string) bool { return strings.HasPrefix(old, name+"=") }), name+"="+value)
}

// takeKey returns the value of the first of the variables that has one, and gives that the token.
// The others are emptied.
func (w *swap) takeKey(names ...string) (name, key string) {
	name = firstSet(environ(w.Spec), names)
	key = w.getenv(name)
	for _, other := range names {
		if other == name {
			w.setenv(name, w.token)
		} else if w.getenv(other) != "" {
			w.setenv(other, "")
		}
	}
	return name, key
}

// needsKey is the refusal for a CLI that would have to use a login.
func (w *swap) needsKey(cli string, names ...string) error {
	return cmp.Or(unexported(w.Spec, names...), misconfigured(
		"in the sealed sandbox %s needs an API key, because the gateway cannot stand in for a subscription or a stored login: "+
			"export %s, and list it in the role's env", cli, names[0]))
}

var (
	// secretKey matches a setting's name by its end, and a variable's by any word.
	secretKey = lazy.Regexp(`(?i:` + secretWords + `$)|(^|_)(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASS|PWD|PAT|DSN|AUTH|CREDENTIALS?|HEADERS|WEBHOOK)(_|$)`)
	// secretValue matches a login or a key in an address or after a name, and the best known kinds of token.
	secretValue = lazy.Regexp(`://[^/@\s]+@|(?i:` + secretWords + `=[^&\s{])|\b(?:Bearer [^{\s]|(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|sk-|AKIA)[\w-]{16})|PRIVATE KEY-----`)
)

// checkRest refuses what still looks like a secret once the keys are swapped.
func (w *swap) checkRest() error {
	secret := func(name, value string) bool {
		quoted := slices.ContainsFunc(w.providers, func(p gateway.Provider) bool { return len(p.Key) >= 2*minSecret && strings.Contains(value, p.Key) })
		return value != "" && value != w.token && (quoted || secretKey().MatchString(name) || secretValue().MatchString(value))
	}
	var found []string
	for _, name := range w.PassEnv {
		if secret(name, w.getenv(name)) {
			found = append(found, name+" in env")
		}
	}
	eachText("settings", "", map[string]any(w.settings), func(path, name, text string) {
		namesVariable := envReference().MatchString(text) || name == "env_key" || strings.Contains(path, ".env_http_headers.")
		if !namesVariable && secret(name, text) {
			found = append(found, path)
		}
	})
	for i, arg := range w.Command {
		if i > 0 && secretFlag().MatchString(w.Command[i-1]) || secret("", arg) {
			found = append(found, "an argument in command")
			break
		}
	}
	if len(found) == 0 {
		return nil
	}
	return misconfigured("the sealed sandbox holds no secret, and its gateway stands in only for the key of the model's provider%s: remove %s",
		map[string]string{"command": " (ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN or OPENAI_API_KEY)"}[w.Runner], strings.Join(slices.Compact(found), ", and "))
}

// eachText visits the strings of a configuration. An item of a list has the name of the flag before it, if any.
func eachText(path, name string, v any, visit func(path, name, text string)) {
	switch v := v.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			eachText(path+"."+key, key, v[key], visit)
		}
	case []any:
		flag := ""
		for _, item := range v {
			eachText(path, cmp.Or(flag, name), item, visit)
			text, _ := item.(string)
			flag = secretFlag().FindString(text)
		}
	case string:
		visit(path, name, v)
	}
}

// keys are the providers' keys.
func (w *swap) keys() (keys []string) {
	for _, p := range w.providers {
		keys = append(keys, p.Key)
	}
	return keys
}

// open starts the run's meter and its gateway, if it has one, and leads the spec to them.
// Calling end completes the tally. It may be called again.
func (w *swap) open(out *output) (end func(), err error) {
	m := &meter{spec: w.Spec, out: out}
	config := gateway.Config{Token: w.token, Providers: w.providers, Allow: w.AllowDomains, OnDenied: out.refused, OnAnswer: m.answered}
	var g *gateway.Gateway
	address := gateway.URL
	if w.Policy.Sealed() {
		if g, err = gateway.Open(config); err != nil {
			return nil, err
		}
		w.Policy, w.Env = w.Policy.Through(g.Socket()), append(w.Env, g.Env()...)
	} else if w.direct != nil {
		g, address = w.openLocal(config)
	}
	if w.OnEvent = m.event; g == nil {
		return m.end, nil
	}
	if m.busy = g.Busy; len(w.providers) == 1 {
		base := w.providers[0].Base
		m.provider = base.Host
		out.addresses = strings.NewReplacer(address, base.Scheme+"://"+base.Host, strings.TrimPrefix(address, "http://"), base.Host)
	}
	return func() {
		g.Close()
		m.end()
	}, nil
}

// named lists the files and folders that a command's words name by absolute path.
func named(command []string) []string {
	return slices.DeleteFunc(slices.Clone(command), func(word string) bool {
		info, err := os.Stat(word)
		return !filepath.IsAbs(word) || err != nil || !info.IsDir() && !info.Mode().IsRegular()
	})
}
