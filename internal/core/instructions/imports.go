package instructions

import (
	"strings"

	"github.com/runagent/runagent/internal/lazy"
)

var (
	fence    = lazy.Regexp("^\\s*(`{3,}|~{3,})")
	codeSpan = lazy.Regexp("``.*?``|`[^`]*`")
	// mention matches @ at the start of a word, and a path in which a backslash may keep a space.
	mention = lazy.Regexp(`(?:^|[\s(*])@((?:\\ |\S){1,1000})`)
)

// importsIn returns what a text names as @PATH, outside of code.
func importsIn(text string) (paths []string) {
	open := ""
	for line := range strings.Lines(text) {
		if found := fence().FindStringSubmatch(line); found != nil && open == "" && !strings.Contains(line[len(found[0]):], "`") {
			open = found[1]
		} else if open != "" && found != nil && strings.HasPrefix(found[1], open) {
			open = ""
		} else if open == "" {
			for _, found := range mention().FindAllStringSubmatch(codeSpan().ReplaceAllString(line, " "), -1) {
				paths = append(paths, strings.ReplaceAll(found[1], `\ `, " "))
			}
		}
	}
	return paths
}
