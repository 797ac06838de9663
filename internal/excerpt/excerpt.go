// Package excerpt shortens a program's output for a message.
package excerpt

import (
	"cmp"
	"strings"
)

// Of returns the first and the last lines of an output. Some programs give the cause first and
// then their usage, and others end with it.
func Of(output string) string {
	const half = 500
	if output = strings.TrimSpace(output); len(output) <= 2*half {
		return cmp.Or(output, "(no output)")
	}
	head, tail := output[:half], output[len(output)-half:]
	if end := strings.LastIndexByte(head, '\n'); end > 0 {
		head = head[:end]
	}
	if _, whole, cut := strings.Cut(tail, "\n"); cut {
		tail = whole
	}
	return strings.ToValidUTF8(head+"\n…\n"+tail, "")
}
