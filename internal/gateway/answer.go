package gateway

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/lazy"
)

// Answer is what a provider made of one model call. What it did not state is zero.
type Answer struct {
	// Began is when the call was made, and Left says that the caller hung up. If that was before any answer, Status is 0.
	Began  time.Time
	Left   bool
	Status int
	// Problem is the provider's error, which a stream can bring after the status 200 too.
	Problem string
	Trouble Trouble
	RetryAt *time.Time
	// Cut says that the answer broke off or never came, or that a stream ended at the limit of its output.
	Cut bool
	// Unreachable says that the provider's host does not exist or refused the connection. Status is then 502.
	Unreachable bool
	// Aside says that the call offered the model no tools, as one for a title or a summary does.
	Aside bool

	Model string
	// Input includes Cached, and Output the reasoning.
	Input, Cached, Output int64
}

const (
	maxMessage = 8 << 20  // bytes that are read of a whole answer, or of one event of a stream
	maxProblem = 16 << 10 // and of an error
)

// message has the fields that we read of an answer, or of an event, in all styles.
type message struct {
	Type, Model, ModelVersion string
	// Message is Anthropic's envelope, or the text of an error event. Response is OpenAI's envelope.
	Message, Error json.RawMessage
	Response       *message
	Usage          struct {
		Input         int64       `json:"input_tokens"`
		CacheRead     int64       `json:"cache_read_input_tokens"`
		CacheWrite    int64       `json:"cache_creation_input_tokens"`
		Output        int64       `json:"output_tokens"`
		Prompt        int64       `json:"prompt_tokens"`
		Completion    int64       `json:"completion_tokens"`
		InputDetails  cacheDetail `json:"input_tokens_details"`
		PromptDetails cacheDetail `json:"prompt_tokens_details"`
	}
	UsageMetadata struct{ PromptTokenCount, CachedContentTokenCount, CandidatesTokenCount, ThoughtsTokenCount int64 }
}

type cacheDetail struct {
	Cached int64 `json:"cached_tokens"`
}

// reading learns the Answer from a body as that passes through, and holds nothing back.
type reading struct {
	io.ReadCloser
	answer Answer
	header http.Header
	events bool   // the body is a stream of server-sent events
	held   []byte // a copy of the current line, or else of the whole body
	// finished says that an event has marked the end of the answer.
	finished bool
}

var (
	endOfAnswer = lazy.Regexp(`^\s*\[DONE\]|"(?:message_stop|response\.completed)"|"(?:finish_reason|finishReason|stop_reason)":\s*"\w`)
	outputLimit = lazy.Regexp(`"(?:finish_reason|finishReason|stop_reason)":\s*"(?:length|MAX_TOKENS|max_tokens)"`)
)

func (r *reading) begin(answer *http.Response) {
	r.ReadCloser, r.header, r.answer.Status = answer.Body, answer.Header, answer.StatusCode
	r.events = !r.failed() && strings.HasPrefix(answer.Header.Get("Content-Type"), "text/event-stream")
	answer.Body = r
}

func (r *reading) failed() bool { return r.answer.Status >= http.StatusBadRequest }

func (r *reading) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	for part := range bytes.Lines(p[:n]) {
		r.held = append(r.held, part[:min(len(part), maxMessage-len(r.held))]...)
		if r.events && part[len(part)-1] == '\n' {
			r.event(r.held)
			r.held = r.held[:0]
		}
	}
	return n, err
}

func (r *reading) event(line []byte) {
	if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
		r.decode(data)
		if endOfAnswer().Match(data) {
			r.finished, r.answer.Cut = true, r.answer.Cut || outputLimit().Match(data)
		}
	}
}

// decode takes what it can: a field of another type is left out, and text that is no JSON says nothing.
func (r *reading) decode(data []byte) {
	var list []json.RawMessage // Gemini streams one, unless it is asked for events.
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) || json.Unmarshal(data, &list) != nil {
		list = []json.RawMessage{data}
	}
	for _, item := range list {
		var m message
		_ = json.Unmarshal(item, &m)
		switch {
		case m.Type == "message_start":
			var inner message
			_ = json.Unmarshal(m.Message, &inner)
			m = inner
		case m.Type == "error" && m.Error == nil:
			m.Error = bytes.TrimSpace(item)
		case m.Response != nil:
			m = *m.Response
		}
		r.take(m)
	}
}

// take keeps the highest counts, since each event gives some of the totals so far.
func (r *reading) take(m message) {
	a, u, gemini := &r.answer, m.Usage, m.UsageMetadata
	a.Model = cmp.Or(m.Model, m.ModelVersion, a.Model)
	a.Input = max(a.Input, u.Input+u.CacheRead+u.CacheWrite, u.Prompt, gemini.PromptTokenCount)
	a.Cached = min(a.Input, max(a.Cached, u.CacheRead, u.InputDetails.Cached, u.PromptDetails.Cached, gemini.CachedContentTokenCount))
	a.Output = max(a.Output, u.Output, u.Completion, gemini.CandidatesTokenCount+gemini.ThoughtsTokenCount)
	if bytes.HasPrefix(m.Error, []byte("{")) {
		r.problem(0, m.Error)
	}
}

func (r *reading) problem(status int, body []byte) {
	body = body[:min(len(body), maxProblem)]
	var said struct {
		Code    int // the status, in the errors that Gemini and OpenRouter put in a stream
		Message string
		Error   struct{ Message string }
	}
	_ = json.Unmarshal(body, &said) // As in decode.
	if status == 0 && said.Code >= http.StatusBadRequest && said.Code < 600 {
		status = said.Code
	}
	a := &r.answer
	a.Problem = cmp.Or(said.Error.Message, said.Message, string(bytes.TrimSpace(body)), http.StatusText(status))
	if a.Trouble = Classify(status, string(body)); a.Trouble != "" {
		a.RetryAt = RetryAt(r.header, string(body), time.Now())
	}
}

// end returns the answer, as far as it came.
func (r *reading) end() Answer {
	switch {
	case r.failed():
		r.problem(r.answer.Status, r.held)
	case r.events || bytes.HasPrefix(r.held, []byte("data:")) || bytes.HasPrefix(r.held, []byte("event:")):
		for line := range bytes.Lines(r.held) { // Some servers do not say that they stream.
			r.event(line)
		}
		r.answer.Cut = r.answer.Problem == "" && (r.answer.Cut || !r.finished)
	default:
		r.decode(r.held)
	}
	return r.answer
}
