package policy

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/lazy"
)

// OwnersFiles are where each kind of forge looks for CODEOWNERS, in order.
var OwnersFiles = map[string][]string{
	forge.GitHub: {".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"},
	forge.Gitea:  {"CODEOWNERS", "docs/CODEOWNERS", ".gitea/CODEOWNERS"},
}

// field is a word of a line, in which a backslash escapes a space.
var field = lazy.Regexp(`(?:\\.|\S)+`)

// Owners returns the people and teams who own a file. On GitHub patterns are globs, and the last
// that matches counts. On Gitea they are regular expressions, and all count; a glob is understood there too.
func Owners(kind, codeowners, file string) (owners []string) {
	for line := range strings.Lines(codeowners) {
		fields := field().FindAllString(line, -1)
		if i := slices.IndexFunc(fields, func(f string) bool { return f[0] == '#' }); i >= 0 {
			fields = fields[:i]
		}
		switch {
		case len(fields) == 0:
		case kind != forge.Gitea && globOwns(fields[0], file):
			owners = fields[1:]
		case kind == forge.Gitea && (expressionOwns(fields[0], file) || globOwns(fields[0], file)):
			owners = append(owners, fields[1:]...)
		}
	}
	slices.Sort(owners)
	return slices.Compact(owners)
}

var team = lazy.Regexp(`(?m)^[^#\n]*?[ \t]@[\w.-]+/([\w.-]+)`)

// FirstTeam returns the name, without its organisation, of the first team that owns anything, or "".
func FirstTeam(codeowners string) string {
	if found := team().FindStringSubmatch(codeowners); found != nil {
		return found[1]
	}
	return ""
}

func globOwns(pattern, file string) bool {
	glob := strings.Trim(pattern, "/")
	if !strings.Contains(strings.TrimSuffix(pattern, "/"), "/") {
		glob = "**/" + glob
	}
	itself, _ := doublestar.Match(glob, file)
	beneath, _ := doublestar.Match(glob+"/**/*", file)
	return itself && !strings.HasSuffix(pattern, "/") || beneath && !strings.HasSuffix(pattern, "/*")
}

func expressionOwns(pattern, file string) bool {
	pattern, negated := strings.CutPrefix(pattern, "!")
	ok, err := regexp.MatchString("^(?:"+strings.ReplaceAll(pattern, `\\`, `\`)+")$", file)
	return err == nil && ok != negated
}
