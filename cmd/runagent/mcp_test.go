package main

import (
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// connect starts `runagent mcp` as an MCP client does.
func (l *lead) connect(args ...string) *sdk.ClientSession {
	l.Helper()
	client := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil)
	session, err := client.Connect(l.Context(), &sdk.CommandTransport{Command: l.Command("runagent", append([]string{"mcp"}, args...)...)}, nil)
	l.Check(err)
	l.Cleanup(func() { _ = session.Close() })
	return session
}

func (l *lead) callTool(session *sdk.ClientSession, name, args string) gjson.Result {
	l.Helper()
	result, err := session.CallTool(l.Context(), &sdk.CallToolParams{Name: name, Arguments: gjson.Parse(args).Value()})
	l.Check(err)
	answer := gjson.Parse(result.Content[0].(*sdk.TextContent).Text)
	if result.IsError == answer.Get("ok").Bool() {
		l.Errorf("isError is %v for %s", result.IsError, answer)
	}
	return answer
}

func TestMCPListsOnlyWhatTheRoleMayUse(t *testing.T) {
	t.Parallel()
	l := newLead(t)
	for role, want := range map[string]string{
		"":         "check checkpoint contract diff plan status surprise tell verify-evidence",
		"worker":   "check checkpoint diff status surprise verify-evidence",
		"reviewer": "check checkpoint diff status surprise verdict verify-evidence",
	} {
		listed, err := l.connect("--role", role).ListTools(t.Context(), nil)
		l.Check(err)
		var names []string
		for _, tool := range listed.Tools {
			names = append(names, tool.Name)
		}
		if slices.Sort(names); strings.Join(names, " ") != want {
			t.Errorf("role %q lists %v", role, names)
		}
	}
}

func TestPilotSubmitsThroughMCP(t *testing.T) {
	t.Parallel()
	l := newLead(t)
	pilot := l.connect()
	const good = `{"contract": {"id": "a", "goal": "G.", "write": {"engine": ["src/**"]}, "criteria": [{"id": "c", "text": "T."}]}}`
	for args, want := range map[string]string{
		strings.Replace(good, "engine", "engin", 1): `did you mean \"engine\"`,
		`{"contract": "id: a\ngaol: G.\n"}`:         `contract:2:`,
		`{"contrcat": {}}`:                          "takes action, contract, id",
		`{"action": "accept", "id": "a"}`:           "action must be one of [submit validate]",
		`{}`:                                        "contract is missing",
	} {
		if got := l.callTool(pilot, "contract", args).Get("reasons").Raw; !strings.Contains(got, want) {
			t.Errorf("%s gave %s, want %s", args, got, want)
		}
	}
	if got := l.callTool(pilot, "contract", good); got.Get("contract.state").String() != "proposed" {
		t.Fatal(got)
	}

	// A pilot's checkpoint is only a note: it does not answer for edits, as a person's would.
	l.Run("contract", "accept", "a")
	l.Sh(`echo x > "$1/src/round.txt"`, l.Run("rebase", "a").Get("contract.worktrees.engine").String())
	if got := l.callTool(pilot, "checkpoint", `{"contract": "a", "summary": "Looked."}`); !got.Get("ok").Bool() {
		t.Fatal(got)
	}
	if got := l.Try("launch", "--role", "worker", "--contract", "a"); got.Get("reasons.0.code").String() != "source-changed" {
		t.Error(got)
	}
}
