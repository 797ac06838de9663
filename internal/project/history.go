package project

import (
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/lazy"
)

// ConventionalTemplate is a `commit.message` that Conventional Commits accepts.
const ConventionalTemplate = "chore: {title}\n\n{summary}"

// conventionalSubject takes only the usual types, so that Go's "package: change" does not match.
var conventionalSubject = lazy.Regexp(`^(build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(\([^)]+\))?!?: \S`)

// Conventional reports whether a repository follows Conventional Commits: by its configuration,
// or by two thirds of its recent commit messages, merges aside.
func Conventional(tree Tree, messages []string) bool {
	if slices.ContainsFunc(tree.Paths, func(file string) bool {
		return !strings.Contains(file, "/") && named(file, "commitlint.config.*", ".commitlintrc*")
	}) || tree.mentions(`"@commitlint/config-conventional"`, ".", "package.json") {
		return true
	}
	var following, all int
	for _, message := range messages {
		if conventionalSubject().MatchString(message) {
			following++
		}
		if !strings.HasPrefix(message, "Merge ") {
			all++
		}
	}
	return following >= 2 && 3*following >= 2*all
}
