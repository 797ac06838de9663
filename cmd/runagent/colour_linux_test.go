package main

import (
	"os/exec"
	"strings"
	"testing"
)

// Each stream is coloured only if it is itself a terminal.
func TestColour(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("script"); err != nil {
		t.Skip("needs script, from util-linux, for a terminal")
	}
	l := newLead(t)
	l.Run("contract", "submit", "../fix.yaml")
	for command, coloured := range map[string]bool{
		"runagent status":                 true,
		"NO_COLOR= runagent status":       true,
		"NO_COLOR=1 runagent status":      false,
		"TERM=dumb runagent status":       false,
		"runagent status | cat":           false,
		"runagent status --json":          false,
		"runagent status fixx | cat":      true,
		"runagent status fixx 2>&1 | cat": false,
		"NO_COLOR=1 runagent status fixx": false,
	} {
		screen := l.Sh(`TERM=xterm script -qc "$1" /dev/null`, command)
		if !strings.Contains(screen, "fix") || strings.Contains(screen, "\x1b") != coloured {
			t.Errorf("%s: want colour %v, got %q", command, coloured, screen)
		}
	}
}
