package agent

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/runagent/runagent/internal/gateway"
	"github.com/runagent/runagent/internal/lazy"
)

// acpMessage is what we read of a line. The SDK's types refuse a whole message for one odd field, and lack
// what agents put in _meta.
type acpMessage struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method"`
	Params  struct {
		Update   acpUpdate `json:"update"`
		ToolCall acpCall   `json:"toolCall"`
	} `json:"params"`
	Result json.RawMessage   `json:"result"`
	Error  *acp.RequestError `json:"error"`
}

// The kinds of update that are pieces of a text.
const acpSays, acpThinks = "agent_message_chunk", "agent_thought_chunk"

type acpUpdate struct {
	acpCall
	Type string `json:"sessionUpdate"`
	Cost *struct {
		Amount   *float64
		Currency string
	} `json:"cost"`
	Meta acpMeta `json:"_meta"`
}

type acpMeta struct {
	// Model is the one that answered. Where other agents name one, it is only the one that was asked for.
	Model string   `json:"_claude/model"`
	Usage acpUsage `json:"usage"`
	Codex struct {
		ThreadStatus struct{ Type string }
	} `json:"codex"`
}

type acpUsage struct{ InputTokens, OutputTokens, TotalTokens int64 }

// counts returns what was read, cache included, and written.
func (u acpUsage) counts() (input, output int64) {
	return max(u.InputTokens, u.TotalTokens-u.OutputTokens), u.OutputTokens
}

// acpReply is what we read of the answers to session/new and session/prompt.
type acpReply struct {
	SessionID  string
	StopReason acp.StopReason
	Usage      acpUsage
	Meta       acpMeta `json:"_meta"`
}

// acpCall is a tool call, or a piece of one.
type acpCall struct {
	ID        string          `json:"toolCallId"`
	Title     string          `json:"title"`
	Kind      acp.ToolKind    `json:"kind"`
	Status    string          `json:"status"`
	Content   json.RawMessage `json:"content"`
	Locations []struct{ Path string }
	RawInput  struct{ Command string }
}

// shown prefers the command, since a title may be the model's own description of it.
func (c acpCall) shown() string { return cmp.Or(c.RawInput.Command, c.Title, string(c.Kind), "a tool") }

// acpStream turns an agent's messages into events, live or from a log.
type acpStream struct {
	*tally
	lastCall acpCall // the one that was shown last
}

func (d *acpStream) stdout(line []byte) bool {
	var m acpMessage
	if !decodeEvent(line, &m) || m.JSONRPC == "" {
		return false
	}
	d.show(m)
	return true
}

func (d *acpStream) show(m acpMessage) {
	var reply acpReply
	switch update := m.Params.Update; {
	case m.Error != nil:
		d.failWith(m.Error.Code, strings.TrimSpace(m.Error.Message+" "+string(m.Error.Data)))
	case m.Method == "" && decodeEvent(m.Result, &reply):
		d.session(reply.SessionID)
	case update.Type == acpSays && strings.TrimSpace(update.text()) != "":
		d.say(KindText, update.text())
	case update.Type == "tool_call" || update.RawInput.Command != "":
		d.showCall(update.acpCall)
	case m.Method == acp.ClientMethodSessionRequestPermission:
		d.showCall(m.Params.ToolCall)
	}
}

// showCall shows a call once, and again if its command comes only later.
func (d *acpStream) showCall(call acpCall) {
	if call.ID != d.lastCall.ID || call.RawInput.Command != "" && d.lastCall.RawInput.Command == "" {
		d.lastCall = call
		d.say(KindTool, call.shown())
	}
}

func (*acpStream) stderr([]byte) {}
func (*acpStream) end()          {}

func (u acpUpdate) text() string {
	var block struct{ Text string }
	decodeEvent(u.Content, &block)
	return block.Text
}

// The protocol has no form for a provider's trouble, so it is known by the provider's status or words.
var (
	acpStatus   = lazy.Regexp(`(?i)\b(429)\b|(?:status|http|error|code)\W{0,5}(402|50[0234]|529)\b`)
	acpRejected = lazy.Regexp(`(?i)\b401\b|unauthorized|authentication (failed|required)|(invalid|incorrect) api key|api key not valid`)
	// acpProviderStatus matches a status that can be a provider's trouble, or a refused key.
	acpProviderStatus = lazy.Regexp(`\b(?:40[12]|429|5\d\d)\b`)
	// acpErrorAsChat matches how agents word a failed model call when they pass it off as their answer.
	// A sentence such as "Error pages now return 404" is the model's.
	acpErrorAsChat = lazy.Regexp(`(?i)^\W*(?:(?:api )?error\b(?:\W*|.*[:(\[].*|.*(?:status|http|code)\W+)\b(?:40[0-4]|429|5\d\d)\b|` +
		`unexpected status \d{3}|exceeded retry limit|stream disconnected)`)
)

// authRequired is the protocol's error for an agent that is not signed in.
const authRequired = -32000

// failWith notes an error, and what it says of the provider. Some agents give the provider's status as the code.
func (d *acpStream) failWith(code int, message string) {
	status := code
	if found := acpStatus().FindStringSubmatch(message); code/100 != 4 && code/100 != 5 {
		if status = 0; found != nil {
			status, _ = strconv.Atoi(found[1] + found[2]) // One of them has three digits.
		}
	}
	if trouble := gateway.Classify(status, message); trouble != "" {
		d.troubled(trouble, d.RetryAt) // The gateway may have seen a time.
	} else if code == http.StatusUnauthorized || code == authRequired || acpRejected().MatchString(message) {
		d.rejected(inWords(message))
		return
	}
	d.fail(inWords(message))
}

// inWords replaces the JSON that an error ends in with the message that it holds, if any.
func inWords(message string) string {
	lead, rest, _ := strings.Cut(message, "{")
	var said struct {
		Details string
		Error   struct{ Message string }
	}
	_ = json.Unmarshal([]byte("{"+rest), &said) // Any other text stays as it is.
	words := cmp.Or(said.Error.Message, said.Details)
	if words == "" {
		return message
	}
	return strings.TrimPrefix(lead, "Internal error ") + words // That is the protocol's name for any error at all.
}
