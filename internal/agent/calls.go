package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"github.com/runagent/runagent/internal/lazy"
)

const (
	maxArguments = 160 // bytes shown of an MCP call's arguments
	maxReason    = 400 // and of why it failed
)

// kernelDenial matches what a failed command prints when the sandbox refused it.
var kernelDenial = lazy.Regexp(`(?i)permission denied|operation not permitted|read-only file system`)

// short redacts a text before cutting it, so that the cut leaves no half of a secret.
func (t *tally) short(text string, limit int) string {
	if text = t.secrets.clean(text); len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return text
}

// mcpCall shows a call with the start of its arguments.
func (t *tally) mcpCall(tool string, arguments json.RawMessage) string {
	var compact bytes.Buffer
	if json.Compact(&compact, arguments) != nil || compact.String() == "{}" || compact.String() == "null" {
		return tool
	}
	return tool + " " + t.short(compact.String(), maxArguments)
}

// mcpFailed shows the first reason in the answer to a failed call. It is no error of the run,
// because the agent can try again.
func (t *tally) mcpFailed(tool, answer string) {
	reason, _, _ := strings.Cut(strings.TrimSpace(t.secrets.clean(answer)), "\n")
	var reply struct {
		Reasons []struct{ Code, Message string }
	}
	// A CLI may put words of its own around our server's JSON.
	if json.NewDecoder(strings.NewReader(answer[max(0, strings.Index(answer, "{")):])).Decode(&reply) == nil && len(reply.Reasons) > 0 {
		reason = reply.Reasons[0].Code + ": " + reply.Reasons[0].Message
	}
	t.say(KindTool, tool+" failed: "+t.short(cmp.Or(reason, "no reason given"), maxReason))
}

// contentText returns the first text of a tool's result, which is a string or a list of blocks.
func contentText(content json.RawMessage) (text string) {
	var blocks []struct{ Text string }
	if json.Unmarshal(content, &text) != nil && json.Unmarshal(content, &blocks) == nil && len(blocks) > 0 {
		return blocks[0].Text
	}
	return text
}

// arguments holds a call's input both as the fields that we know and as it was written.
type arguments[T any] struct {
	known T
	raw   json.RawMessage
}

// UnmarshalJSON never fails: an error here would leave the rest of the event unread.
func (a *arguments[T]) UnmarshalJSON(data []byte) error {
	a.raw = bytes.Clone(data)
	_ = json.Unmarshal(data, &a.known)
	return nil
}
