package project

import (
	"slices"
	"strconv"
	"strings"

	"github.com/runagent/runagent/internal/lazy"
)

var plainScalar = lazy.Regexp(`^(\.|(\.\.?/|[A-Za-z/])([\w./= -]*[\w./])?)$`)

// Scalar spells text on one line of YAML. It adds quotes unless YAML is sure to read the bare text as that string.
func Scalar(text string) string {
	quoted := strconv.Quote(text) // Go's escapes are valid YAML.
	switch {
	case plainScalar().MatchString(text) && !slices.Contains([]string{"true", "false", "null"}, strings.ToLower(text)):
		return text
	case strings.Contains(text, `"`) && quoted[1:len(quoted)-1] == strings.ReplaceAll(text, `"`, `\"`):
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return quoted
}

func flowList(texts []string) string {
	scalars := make([]string, len(texts))
	for i, text := range texts {
		scalars[i] = Scalar(text)
	}
	return "[" + strings.Join(scalars, ", ") + "]"
}

// blockScalar spells a script as the value of a repository's key, line by line.
func blockScalar(script string) string {
	if !strings.Contains(script, "\n") {
		return Scalar(script)
	}
	return strings.ReplaceAll("|\n"+script, "\n", "\n      ")
}
