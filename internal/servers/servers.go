// Package servers holds the rules for the MCP servers that a user gives a role.
package servers

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/runagent/runagent/internal/lazy"
)

// Config is a server as it is written: a program, or else an address.
type Config struct {
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// Worktree is the variable that stands for the folder in which the run works.
const Worktree = "RUNAGENT_WORKTREE"

// public are the variables that every run has, and that are no secret.
var public = []string{"HOME", "PATH", "TMPDIR", "USER", Worktree}

var (
	// reference matches ${NAME} and ${NAME:-DEFAULT}.
	reference    = lazy.Regexp(`\$\{([A-Za-z_]\w*)(:-[^{}]*)?\}`)
	serverName   = lazy.Regexp(`^[A-Za-z0-9]+(?:[_-][A-Za-z0-9]+)*$`)
	variableName = lazy.Regexp(`^[A-Za-z_]\w*$`)
	headerName   = lazy.Regexp(`^[\w-]+$`)
	secretName   = lazy.Regexp(`(?i)(?:key|token|secret|password|passwd|passphrase|credentials?|auth|authorization|cookie|[_-](?:pat|pass))$`)
	// secretValue matches a password or a key in an address, and the best known kinds of token.
	secretValue = lazy.Regexp(`://[^/@\s:]*:[^/@\s]+@|(?i:(?:key|token|secret|password)=[^&\s/~.]{6})|` +
		`\b(?:Bearer \S|(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|sk-|AKIA)[\w-]{16})|PRIVATE KEY-----`)
)

// Check returns the first fault of a server. The error quotes no value.
func (c Config) Check(name string) error {
	switch {
	case strings.EqualFold(name, "runagent"):
		return errors.New("that name is taken by runagent's own server, which every run has: remove or rename it")
	case !serverName().MatchString(name) || len(name) > 40:
		return errors.New("name it with at most 40 letters and digits, and single _ or - between them")
	case (c.Command == "") == (c.URL == ""):
		return errors.New("give it either a `command` or a `url`")
	case c.Command != "" && (len(c.Headers) > 0 || !slices.Contains([]string{"", "stdio"}, c.Type)):
		return errors.New("with a `command`, its `type` is stdio and it has no `headers`")
	case c.URL != "" && (len(c.Args)+len(c.Env) > 0 || !slices.Contains([]string{"", "http", "streamable-http", "sse"}, c.Type)):
		return errors.New("with a `url`, its `type` is http or sse, and it has no `args` or `env`")
	}
	return cmp.Or(c.checkURL(), c.checkCommand(),
		checkValues("env", c.Env, variableName().MatchString), checkValues("headers", c.Headers, headerName().MatchString))
}

func (c Config) checkURL() error {
	if c.URL == "" {
		return nil
	}
	to, err := url.Parse(c.URL)
	if strings.Contains(c.URL, "${") || secretValue().MatchString(c.URL) || err == nil && to.User != nil {
		return errors.New("its `url` is recorded, so it can hold no secret or variable: use headers: {Authorization: \"Bearer ${NAME}\"}")
	}
	if err != nil || to.Hostname() == "" || to.Scheme != "http" && to.Scheme != "https" {
		return errors.New("its `url` must be http(s)://HOST/PATH")
	}
	return nil
}

func (c Config) checkCommand() error {
	flag := ""
	for i, word := range append([]string{c.Command}, c.Args...) {
		if len(named(word)) > 0 || IsSecret(flag, word) {
			return fmt.Errorf("word %d of its command is a secret or a variable, and anyone on the machine can read a command: "+
				"pass it as env: {NAME: \"${NAME}\"}. Only ${HOME} and ${%s} belong there", i+1, Worktree)
		}
		if strings.Contains(reference().ReplaceAllString(word, ""), "${") {
			return fmt.Errorf("word %d of its command has a ${…} that is not known: write ${HOME} or ${%s}", i+1, Worktree)
		}
		if flag = ""; strings.HasPrefix(word, "--") && !strings.Contains(word, "=") {
			flag = word
		}
	}
	return nil
}

func checkValues(key string, values map[string]string, valid func(string) bool) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch value := values[name]; {
		case !valid(name):
			return fmt.Errorf("%q cannot be a name in `%s`", name, key)
		case strings.Contains(reference().ReplaceAllString(value, ""), "${") || strings.Contains(value, "\x00"):
			return fmt.Errorf("%s.%s cannot be read: write a variable as ${NAME} or ${NAME:-DEFAULT}", key, name)
		case IsSecret(name, value):
			return fmt.Errorf("%s.%s looks like a secret: export it as a variable, and write ${NAME} in its place", key, name)
		}
	}
	return nil
}

// IsSecret reports whether the value of a variable, header or flag looks like a secret that is written out.
func IsSecret(name, value string) bool {
	if references := reference().FindAllStringSubmatch(value, -1); references != nil {
		return secretValue().MatchString(reference().ReplaceAllString(value, " ")) ||
			slices.ContainsFunc(references, func(r []string) bool { return IsSecret(name, strings.TrimPrefix(r[2], ":-")) })
	}
	// A short value is a switch, and one that starts with a sign is a path or the next flag.
	return secretValue().MatchString(value) || secretName().MatchString(name) && len(value) >= 6 && !strings.ContainsAny(value[:1], "/~.-")
}

// named lists the variables in a text that may be secrets.
func named(text string) (names []string) {
	for _, r := range reference().FindAllStringSubmatch(text, -1) {
		if !slices.Contains(public, r[1]) {
			names = append(names, r[1])
		}
	}
	return names
}

func (c Config) values() string {
	return strings.Join(slices.AppendSeq(slices.Collect(maps.Values(c.Env)), maps.Values(c.Headers)), "\n")
}

// Variables lists the user's variables that the server is passed, sorted.
func (c Config) Variables() []string {
	return slices.Compact(slices.Sorted(slices.Values(named(c.values()))))
}

// Missing lists those of them that have neither a value nor a default.
func (c Config) Missing(getenv func(string) string) (names []string) {
	for _, r := range reference().FindAllStringSubmatch(c.values(), -1) {
		if r[2] == "" && getenv(r[1]) == "" && !slices.Contains(public, r[1]) {
			names = append(names, r[1])
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// Expand fills in the variables of a text.
func Expand(text string, getenv func(string) string) string {
	return reference().ReplaceAllStringFunc(text, func(match string) string {
		r := reference().FindStringSubmatch(match)
		return cmp.Or(getenv(r[1]), strings.TrimPrefix(r[2], ":-"))
	})
}

// ShellWord is [Expand] as one word of a shell script, which names the user's variables and holds none of their values.
func ShellWord(text string, getenv func(string) string) string {
	var word strings.Builder
	for {
		r := reference().FindStringSubmatch(text)
		if r == nil {
			return word.String() + shellquote.Join(text)
		}
		before, after, _ := strings.Cut(text, r[0])
		word.WriteString(shellquote.Join(before))
		if getenv(r[1]) == "" || slices.Contains(public, r[1]) {
			word.WriteString(shellquote.Join(Expand(r[0], getenv)))
		} else {
			word.WriteString(`"$` + r[1] + `"`)
		}
		text = after
	}
}
