package agent

import (
	"regexp"
	"strings"

	"github.com/runagent/runagent/internal/lazy"
)

const secretWords = `(?:key|token|secret|password|passwd|passphrase|credentials?|auth|authorization|cookie)`

var (
	// secretName matches a setting that holds a secret, or a table that is likely to.
	secretName = lazy.Regexp(`(?i)` + secretWords + `$|headers$|^env(ironment)?$`)
	secretFlag = lazy.Regexp(`(?i)^--[\w-]*` + secretWords + `$`)
	// secretParts find a secret inside a text: NAME=value, and the user's part of an address.
	secretParts = []func() *regexp.Regexp{
		lazy.Regexp(`(?i)((?:^|[?&])[\w-]*` + secretWords + `=)([^&\s]+)()`),
		lazy.Regexp(`(://)([^/@\s]+)(@)`),
	}
	// envReference is a value that only names a variable.
	envReference = lazy.Regexp(`^(?:Bearer )?\{env:[^}]+\}$`)
)

// masker copies configuration without the secrets that are written out in it, and collects them.
type masker struct {
	passed redactor
	found  []string
}

func (m *masker) value(v any, secret bool) any {
	switch v := v.(type) {
	case settings:
		if len(v) == 0 {
			return nil
		}
		return m.value(map[string]any(v), secret)
	case map[string]any:
		masked := map[string]any{}
		for name, inner := range v {
			masked[name] = m.value(inner, secret || secretName().MatchString(name))
		}
		return masked
	case []any:
		masked, afterFlag := make([]any, len(v)), false
		for i, inner := range v {
			masked[i] = m.value(inner, secret || afterFlag)
			text, _ := inner.(string)
			afterFlag = secretFlag().MatchString(text)
		}
		return masked
	case string:
		return m.text(v, secret)
	}
	return v
}

func (m *masker) arguments(args []string) []string {
	masked := make([]string, len(args))
	for i, arg := range args {
		masked[i] = m.text(arg, i > 0 && secretFlag().MatchString(args[i-1]))
	}
	return masked
}

func (m *masker) text(text string, secret bool) string {
	if secret && !envReference().MatchString(text) {
		m.found = append(m.found, strings.TrimPrefix(text, "Bearer "))
		return redacted
	}
	for _, part := range secretParts {
		for _, match := range part().FindAllStringSubmatch(text, -1) {
			m.found = append(m.found, match[2])
		}
		text = part().ReplaceAllString(text, "${1}"+redacted+"${3}")
	}
	return string(m.passed.redact([]byte(text)))
}
