package agent

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/gateway"
	"github.com/runagent/runagent/internal/lazy"
)

// maxUnfinished is how many answers in a row may lack a finish marker. OpenCode asks again after
// each one, without pause and without end.
const maxUnfinished = 10

type openCodeEvent struct {
	Type      string        `json:"type"`
	Timestamp int64         `json:"timestamp"`
	SessionID string        `json:"sessionID"`
	Part      openCodePart  `json:"part"`
	Error     openCodeError `json:"error"`
	Message   string        `json:"message"`
}

type openCodePart struct {
	Text      string `json:"text"`
	Synthetic bool   `json:"synthetic"`

	Tool  string `json:"tool"`
	State struct {
		Status, Title, Error, Output string
		Metadata                     struct{ Exit int }
		Input                        arguments[struct{ Command, FilePath, Pattern, URL, Tool, Error string }]
	} `json:"state"`

	Reason string  `json:"reason"`
	Cost   float64 `json:"cost"`
	Tokens struct {
		Input, Output, Reasoning int64
		Cache                    struct{ Read, Write int64 }
	} `json:"tokens"`
}

type openCodeError struct {
	Name string `json:"name"`
	Data struct {
		Message         string            `json:"message"`
		StatusCode      int               `json:"statusCode"`
		ResponseBody    string            `json:"responseBody"`
		ResponseHeaders map[string]string `json:"responseHeaders"`
	} `json:"data"`
}

func (openCode) decoder(t *tally) decoder { return &openCodeDecoder{tally: t} }

// openCodeDecoder reads `opencode run --format json`. That stream never names the model.
type openCodeDecoder struct {
	*tally
	printed    bool // an event
	answered   bool // the model gave text or called a tool
	finished   bool // the last event is a step that ended with "stop"
	unfinished int
	spent      float64
	complaint  string // the last line of stderr
}

func (d *openCodeDecoder) stdout(line []byte) bool {
	var e openCodeEvent
	if !decodeEvent(line, &e) {
		return false
	}
	d.session(e.SessionID)
	switch e.Type {
	case "step_start", "reasoning":
	case "text":
		if strings.TrimSpace(e.Part.Text) != "" && !e.Part.Synthetic {
			d.answered = true
			d.say(KindText, e.Part.Text)
		}
	case "tool_use":
		d.answered = true
		d.toolUse(e.Part)
	case "step_finish":
		d.stepFinish(e.Part)
	case "error":
		d.failure(e)
	default:
		return true
	}
	d.printed, d.finished = true, e.Type == "step_finish" && e.Part.Reason == "stop"
	return true
}

// openCodeDenial matches OpenCode's words for a denied call, which has no status of its own.
var openCodeDenial = lazy.Regexp(`^The user (has specified a rule|rejected permission)|tried to call unavailable tool`)

func (d *openCodeDecoder) toolUse(p openCodePart) {
	in := p.State.Input.known
	call := strings.TrimSpace(p.Tool + " " + cmp.Or(in.Command, in.FilePath, in.Pattern, in.URL, p.State.Title))
	problem := p.State.Error
	if p.Tool == "invalid" {
		call, problem = in.Tool, in.Error
	}
	switch {
	case openCodeDenial().MatchString(problem):
		d.deny(call)
	case strings.HasPrefix(p.Tool, mcpServer+"_"):
		d.say(KindTool, d.mcpCall(p.Tool, p.State.Input.raw))
		if p.State.Status == "error" {
			d.mcpFailed(p.Tool, problem)
		}
	case kernelDenial().MatchString(problem), p.State.Metadata.Exit != 0 && kernelDenial().MatchString(p.State.Output):
		d.deny(call)
	case problem != "":
		d.say(KindTool, call+": "+problem)
	default:
		d.say(KindTool, call)
	}
}

func (d *openCodeDecoder) stepFinish(p openCodePart) {
	d.addTokens(p.Tokens.Input+p.Tokens.Cache.Read+p.Tokens.Cache.Write, p.Tokens.Output+p.Tokens.Reasoning)
	d.cached += p.Tokens.Cache.Read
	if p.Tokens.Output > 0 { // A step that failed is finished too.
		d.recovered()
	}
	if p.Cost > 0 { // OpenCode prints 0 when it knows no price.
		d.spent += p.Cost
		d.cost(d.spent)
	}
	d.say(KindStep, "")
	if d.unfinished++; p.Reason != "unknown" {
		d.unfinished = 0
	}
	if d.unfinished == maxUnfinished {
		d.fail(fmt.Sprintf("stopped after %d answers in a row that the provider did not finish", maxUnfinished))
		d.stop()
	}
}

func (d *openCodeDecoder) failure(e openCodeEvent) {
	data, header := e.Error.Data, http.Header{}
	for name, value := range data.ResponseHeaders {
		header.Set(name, value)
	}
	// Its other errors, such as for a tool call that it cannot read, may quote the model.
	if data.StatusCode != 0 || e.Error.Name == "APIError" || e.Error.Name == "UnknownError" && openCodeStreamError().MatchString(data.Message) {
		trouble := gateway.Classify(data.StatusCode, data.Message+"\n"+data.ResponseBody)
		d.troubled(trouble, gateway.RetryAt(header, data.ResponseBody, time.UnixMilli(e.Timestamp)))
	} else {
		d.recovered()
	}
	if data.StatusCode == http.StatusUnauthorized {
		d.rejected(data.Message)
		return
	}
	d.fail(cmp.Or(data.Message, e.Error.Name, e.Message))
}

// openCodeStreamError matches an error that came within an answer, which OpenCode passes on as JSON or as one word.
var openCodeStreamError = lazy.Regexp(`^(?:[{"]|\w+$)`)

var colour = lazy.Regexp("\x1b\\[[0-9;]*m")

func (d *openCodeDecoder) stderr(line []byte) {
	if text := bytes.TrimSpace(colour().ReplaceAll(line, nil)); len(text) > 0 {
		d.complaint = string(text)
	}
	if bytes.Contains(line, []byte("Falling back to default agent")) {
		d.fail("OpenCode did not load the role, and would run without its prompt and permissions")
		d.stop()
	}
}

func (d *openCodeDecoder) end() {
	if d.Succeeded = d.finished && d.answered; d.Succeeded {
		d.recovered()
	}
	// Nothing is printed until the provider answers, so silence is no error in a run that we stopped.
	if !d.printed && !d.stopped {
		d.fail(strings.TrimSuffix("OpenCode printed no event: "+d.complaint, ": "))
	}
}
