package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/coder/acp-go-sdk"
)

// An agent floods if it passes one of these between two tool calls, whose number the role limits.
const (
	floodLines    = 250_000
	floodBytes    = 256 << 20
	floodRequests = 1000
)

// acpClient is the dialog with an ACP agent. This file has its ear, which is called with out.mu held, and
// acp_lead.go its voice. Only answers and requests go on to the SDK, whose queue a burst of updates would overflow.
type acpClient struct {
	acpStream
	spec  Spec
	agent *acpAgent
	start string
	out   *output

	fromAgent *io.PipeReader
	toSDK     *io.PipeWriter

	// asked is the method whose answer is due, or was last.
	asked string
	// over says that the talk has come to an end, good or bad, and worked that the model has said or done something.
	over, abandoned, worked, systemError bool
	// cancelled says that we have asked the agent to stop.
	cancelled bool
	// calls are the tool calls under way.
	calls map[string]acpCall

	// text gathers the pieces of one message, of type textType. It is logged whole, as a secret may span pieces.
	text                strings.Builder
	textType, lastPiece string
	withhold            bool

	lines, bytes, requests int
}

func newACPClient(s Spec, a *acpAgent, start string, out *output) *acpClient {
	c := &acpClient{acpStream: acpStream{tally: out.tally}, spec: s, agent: a, start: start, out: out, calls: map[string]acpCall{}}
	c.fromAgent, c.toSDK = io.Pipe()
	return c
}

func (c *acpClient) withheld() bool { return c.withhold }

// abandon ends the run as incomplete. The first reason stands.
func (c *acpClient) abandon(format string, args ...any) {
	if c.abandoned {
		return
	}
	c.flush()
	c.over, c.abandoned, c.Succeeded = true, true, false
	reason := fmt.Sprintf(format, args...)
	c.out.record("runagent: " + reason)
	c.say(KindAbandoned, reason)
	c.stop()
}

func (c *acpClient) count(line []byte) {
	if c.lines, c.bytes = c.lines+1, c.bytes+len(line); c.lines > floodLines || c.bytes > floodBytes || c.requests > floodRequests {
		c.abandon("the agent flooded its output: %d lines, %d MiB and %d requests with no tool call", c.lines, c.bytes>>20, c.requests)
	}
}

func (c *acpClient) stderr(line []byte) { c.count(line) }

func (c *acpClient) stdout(line []byte) bool {
	if c.count(line); c.abandoned {
		c.withhold = true
		return true
	}
	if c.withhold = false; !isObject(line) {
		return false // Such as a banner.
	}
	var m acpMessage
	switch {
	case !decodeEvent(line, &m) || m.JSONRPC != "2.0" || m.Method == "" && (m.ID == nil || m.Result == nil && m.Error == nil):
		c.abandon("the agent sent a malformed message: %s", c.short(string(line), maxArguments))
		return true
	case m.Method == "":
		c.answered(m)
	case m.ID != nil:
		c.requested(m.Method)
	default:
		if m.Method == acp.ClientMethodSessionUpdate {
			c.updated(m)
		}
		return true
	}
	_, _ = fmt.Fprintf(c.toSDK, "%s\n", line) // It fails only once the talk is over.
	return true
}

// requested gives up on an agent that counts on a part of the protocol that we did not offer. An agent's own
// extensions are only refused: it is ready for a client that does not know them.
func (c *acpClient) requested(method string) {
	c.requests++
	if group, _, _ := strings.Cut(method, "/"); group == "fs" || group == "terminal" || group == "elicitation" {
		c.abandon("the agent asked for %s, which runagent does not offer", c.short(method, maxArguments))
	}
}

func (c *acpClient) updated(m acpMessage) {
	if c.asked != acp.AgentMethodSessionPrompt { // It is history, of a session that is being loaded.
		c.withhold = c.spec.Resume != ""
		return
	}
	u := m.Params.Update
	c.model(u.Meta.Model)
	c.addTokens(u.Meta.Usage.counts())
	c.systemError = c.systemError || u.Meta.Codex.ThreadStatus.Type == "systemError"
	switch u.Type {
	case acpSays, acpThinks:
		if piece := u.text(); piece != "" {
			c.gather(u.Type, piece)
		}
	case "tool_call":
		if _, announced := c.calls[u.ID]; !announced {
			c.announce(u.acpCall)
		}
		c.progressed(u.acpCall)
	case "tool_call_update":
		c.progressed(u.acpCall)
	case "usage_update":
		if u.Cost != nil && u.Cost.Amount != nil && u.Cost.Currency == "USD" {
			c.sessionCost(*u.Cost.Amount)
		}
	}
}

// announce shows a new tool call, which counts as a step.
func (c *acpClient) announce(call acpCall) {
	c.flush()
	c.worked, c.lastPiece, c.lines, c.bytes, c.requests = true, "", 0, 0, 0
	c.calls[call.ID] = call
	c.showCall(call)
	c.say(KindStep, "")
}

// sessionCost takes a session's total. One below what it had cost before is that of an agent that counts anew.
// A total that has not grown states nothing: agents send 0 where they know no price, and an estimate must then bind.
func (c *acpClient) sessionCost(total float64) {
	switch before := c.earlier.CostUSD; {
	case total == 0 || c.spec.Resume != "" && before != nil && total == *before:
	case c.spec.Resume == "" || before != nil && total < *before:
		c.cost(total)
	case before != nil:
		c.cost(total - *before)
	}
}

// whole fills in a piece of a tool call from those before it.
func (c *acpClient) whole(piece acpCall) acpCall {
	before := c.calls[piece.ID]
	piece.Title, piece.Kind = cmp.Or(piece.Title, before.Title), cmp.Or(piece.Kind, before.Kind)
	piece.RawInput = cmp.Or(piece.RawInput, before.RawInput)
	if piece.Locations == nil {
		piece.Locations = before.Locations
	}
	return piece
}

func (c *acpClient) progressed(piece acpCall) {
	if piece.RawInput.Command != "" && c.calls[piece.ID].RawInput.Command == "" {
		c.showCall(piece)
	}
	call := c.whole(piece)
	if _, open := c.calls[call.ID]; open {
		c.calls[call.ID] = call
	}
	c.worked = true
	if call.Status == "failed" && kernelDenial().Match(call.Content) {
		c.deny(call.shown())
	}
	if call.Status == "failed" || call.Status == "completed" {
		c.usedTool = true
		delete(c.calls, call.ID)
	}
}

func (c *acpClient) gather(textType, piece string) {
	if textType != c.textType || c.text.Len() > maxLine/8 {
		c.flush()
	}
	c.textType, c.withhold = textType, true
	c.text.WriteString(piece)
	if textType == acpSays && strings.TrimSpace(piece) != "" {
		c.worked, c.lastPiece = true, piece
	}
}

// flush logs and shows the gathered text, as if it had come in one piece.
func (c *acpClient) flush() {
	if c.text.Len() == 0 {
		return
	}
	text, _ := json.Marshal(c.text.String()) // A string always encodes.
	c.text.Reset()
	line := fmt.Sprintf(`{"jsonrpc":"2.0","method":"session/update","params":{"update":`+
		`{"sessionUpdate":%q,"content":{"type":"text","text":%s}}}}`, c.textType, text)
	c.out.record(line)
	c.acpStream.stdout([]byte(line))
}

func (c *acpClient) answered(m acpMessage) {
	c.flush()
	if m.Error != nil && resumes(c.asked) {
		c.over = true // lead refuses the launch.
		return
	}
	if c.show(m); m.Error != nil {
		c.over, c.Succeeded = true, false
	} else if c.asked == acp.AgentMethodSessionPrompt && !c.over {
		var reply acpReply
		decodeEvent(m.Result, &reply)
		c.turnEnded(reply)
	}
}

// turnEnded judges the turn. Agents send end_turn also when the provider has refused them.
func (c *acpClient) turnEnded(reply acpReply) {
	c.over, c.turnOver = true, time.Now()
	c.model(reply.Meta.Model)
	if c.Tokens == nil {
		c.addTokens(reply.Usage.counts())
	}
	last := strings.TrimSpace(c.lastPiece)
	broke := c.systemError || reply.Meta.Codex.ThreadStatus.Type == "systemError"
	asError := c.agent.errorPrefix != "" && strings.HasPrefix(last, c.agent.errorPrefix) || acpErrorAsChat().MatchString(last)
	switch {
	case reply.StopReason == acp.StopReasonCancelled && c.cancelled:
	case reply.StopReason != acp.StopReasonEndTurn:
		c.abandon("the agent ended its turn with the stop reason %q", c.short(string(reply.StopReason), maxArguments))
	case broke || asError && acpProviderStatus().MatchString(last):
		c.hearsay = true
		c.failWith(0, last)
	case asError: // Words such as "overloaded" may be the model's, so only the gateway can blame the provider.
		c.fail(last)
	case !c.worked:
		c.abandon("the agent ended its turn without a word or a tool call")
	default:
		c.Succeeded = true
	}
}

func (c *acpClient) end() {
	if c.flush(); !c.over && !c.stopped {
		c.abandon("the agent exited with code %d before it had answered %s", c.Exit, cmp.Or(c.asked, acp.AgentMethodInitialize))
	}
}
