package mcp

import (
	"slices"
	"testing"

	"github.com/runagent/runagent/roles"
)

func TestAnActionTakesOnlyItsOwnText(t *testing.T) {
	all := tools(roles.Architect)
	for _, c := range []struct{ tool, arguments, want string }{
		{"surprise", `{"action": "raise", "summary": "Found.", "surprise": "none", "decision": "n/a"}`, "Found."},
		{"surprise", `{"action": "resolve", "summary": "Found.", "surprise": "fix.s1", "decision": "Decided."}`, "Decided."},
		{"verdict", `{"verdict": "reject", "summary": "Read it.", "reason": "It rounds up."}`, "It rounds up."},
		{"checkpoint", `{"summary": "Done.", "reason": "Why not."}`, "Done."},
	} {
		named := all[slices.IndexFunc(all, func(t tool) bool { return t.name == c.tool })]
		if req, err := named.request([]byte(c.arguments)); err != nil || req.Text != c.want {
			t.Errorf("%s gave the text %q, not %q (%v)", c.arguments, req.Text, c.want, err)
		}
	}
}
