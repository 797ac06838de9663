package main

import (
	"regexp"
	"strings"
	"testing"
)

var listedCommand = regexp.MustCompile(`(?m)^  ([a-z][a-z-]+) {2,}[A-Z]|^  ([a-z][a-z-]+) [A-Z]`)

// Each command has an example, and answers a mistake with exit 2 and one JSON object.
func TestEveryCommandHelps(t *testing.T) {
	t.Parallel()
	l := newLead(t)
	seen := 0
	var visit func(path ...string)
	visit = func(path ...string) {
		seen++
		help := l.Sh(`runagent "$@" --help`, path...)
		if !strings.Contains(help, "Examples:\n  runagent "+strings.Join(path, " ")) {
			t.Errorf("%v has no example:\n%s", path, help)
		}
		mistake := l.Command("runagent", append(path, "--no-such-flag", "--json")...)
		if out, _ := mistake.Output(); mistake.ProcessState.ExitCode() != 2 || !strings.HasPrefix(string(out), `{"ok":false,"reasons":[{"code":"invalid-input"`) {
			t.Errorf("%v with a bad flag: exit %d, %s", path, mistake.ProcessState.ExitCode(), out)
		}
		for _, match := range listedCommand.FindAllStringSubmatch(help[strings.Index(help, "Examples:"):], -1) {
			if name := match[1] + match[2]; name != "help" && name != "completion" && name != "runagent" {
				visit(append(path[:len(path):len(path)], name)...)
			}
		}
	}
	visit()
	if seen < 24 {
		t.Errorf("found only %d commands", seen)
	}
}
