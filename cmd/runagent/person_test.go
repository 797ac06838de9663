package main

import (
	"context"
	"encoding/json"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/internal/socket"
	"github.com/runagent/runagent/roles"
)

// The test stands in for the launcher of a lead, which has the most authority that a run can have.
func TestRunCannotAskForAPersonsOperation(t *testing.T) {
	t.Parallel()
	l := newLead(t)
	l.Run("contract", "submit", "../fix.yaml")
	l.Run("contract", "accept", "fix")
	c, err := campaign.Open(l.Dir)
	l.Check(err)
	run := campaign.RunStart{ID: "fix.r1", Role: "lead", Kind: roles.Lead}
	answer := func(ctx context.Context, request []byte) []byte { return call.Serve(c)(ctx, run, request) }
	launcher, err := socket.Listen(answer)
	l.Check(err)
	t.Cleanup(func() { _ = launcher.Close() })
	l.Env = append(append(l.Env, launcher.Env()...), "RUNAGENT_ROLE=lead", "RUNAGENT_KIND=lead")
	tools := l.connect()
	if got := l.callTool(tools, "status", "{}"); got.Get("contract.id").String() != "fix" {
		t.Fatalf("the run's own status: %s", got)
	}

	before := c.Size("fix")
	for _, op := range []string{"launch", "promote", "offer", "rebase", "stop", "clean", "watch"} {
		request, err := json.Marshal(call.Request{Op: call.Op(op), Contract: "fix"})
		l.Check(err)
		l.Holds(gjson.GetBytes(answer(t.Context(), request), "reasons.0.message").String(), "unknown operation")
		if _, err := tools.CallTool(t.Context(), &sdk.CallToolParams{Name: op}); err == nil {
			t.Errorf("MCP has a tool %s", op)
		}
		// A tool's action names an operation too.
		l.Holds(l.callTool(tools, "contract", `{"id": "fix", "action": "`+op+`"}`).Get("reasons").Raw, "action must be one of")
	}
	if c.Size("fix") != before {
		t.Error("a refused request added a record")
	}
}
