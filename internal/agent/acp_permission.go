package agent

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"

	"github.com/coder/acp-go-sdk"

	"github.com/runagent/runagent/internal/sandbox"
)

// serve answers the agent's requests. Nothing is ever allowed for good, so the agent asks each time.
func (c *acpClient) serve(_ context.Context, method string, params json.RawMessage) (any, *acp.RequestError) {
	if method != acp.ClientMethodSessionRequestPermission {
		return nil, acp.NewMethodNotFound(method)
	}
	var request struct {
		ToolCall acpCall
		Options  []struct {
			OptionID acp.PermissionOptionId
			Kind     acp.PermissionOptionKind
		}
	}
	decodeEvent(params, &request)
	offered := map[acp.PermissionOptionKind]acp.PermissionOptionId{}
	for _, option := range slices.Backward(request.Options) {
		offered[option.Kind] = option.OptionID
	}
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	answer := acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeCancelled()}
	if c.over || c.cancelled {
		return answer, nil
	}
	call := c.whole(request.ToolCall)
	if _, announced := c.calls[call.ID]; !announced { // Some agents only ask.
		c.announce(call)
	} else {
		c.progressed(request.ToolCall)
	}
	choice := acp.PermissionOptionKindAllowOnce
	if _, ok := offered[choice]; !ok || !c.allows(call) {
		choice = acp.PermissionOptionKindRejectOnce
		c.deny(call.shown())
		c.out.record("runagent: denied " + c.secrets.clean(call.shown()))
	}
	if id, ok := offered[choice]; ok {
		answer.Outcome = acp.NewRequestPermissionOutcomeSelected(id)
	}
	return answer, nil
}

// allows keeps edits to the folders that the run may write, and the agent in the mode in which it asks.
// Every role has a shell, so commands and reading are for the sandbox to limit.
func (c *acpClient) allows(call acpCall) bool {
	switch call.Kind {
	case acp.ToolKindSwitchMode:
		return false
	case acp.ToolKindEdit, acp.ToolKindDelete, acp.ToolKindMove:
	default:
		return true
	}
	var diffs []struct{ Path string }
	_ = json.Unmarshal(call.Content, &diffs) // Other content names no file.
	named := false
	for _, file := range slices.Concat(call.Locations, diffs) {
		if file.Path == "" {
			continue
		}
		holds := func(folder string) bool { return sandbox.Within(sandbox.Resolve(folder), sandbox.Resolve(file.Path)) }
		if named = true; !filepath.IsAbs(file.Path) || !slices.ContainsFunc(c.spec.Write, holds) && !holds(c.spec.Temp) {
			return false
		}
	}
	return named || len(c.spec.Write) > 0
}
