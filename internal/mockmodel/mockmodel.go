// Package mockmodel is a scripted model server, for tests that drive the real agent CLIs offline.
//
// It serves POST …/chat/completions (OpenCode, Qwen, Copilot), …/responses (Codex), …/messages (Claude Code)
// and …/MODEL:streamGenerateContent (Gemini) on 127.0.0.1. Each request that offers tools takes the script's next step, and the last step
// repeats. A request without tools, such as for a title, gets a fixed text and takes no step.
package mockmodel

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Every answer reports these token counts.
const (
	TokensIn  = 100
	TokensOut = 20
)

// Finish is a way for an answer to end other than normally.
type Finish string

// The values of Step.Finish.
const (
	Length        Finish = "length"
	ContentFilter Finish = "content_filter"
	Refusal       Finish = "refusal"
)

// Fault is a way for a 200 answer to go wrong.
type Fault string

// The values of Step.Fault.
const (
	Cut   Fault = "cut"   // drop the connection in mid-body
	EOF   Fault = "eof"   // end the body cleanly, but without the closing events
	Error Fault = "error" // send an error event in the stream
	Hang  Fault = "hang"  // stop sending and keep the connection open
	HTML  Fault = "html"  // answer with a web page
)

// Step is one answer. Its fields can be combined, and a script can be read from JSON.
type Step struct {
	Text      string `json:"text"`
	Tool      string `json:"tool"`
	Args      any    `json:"args"`      // of Tool; for Codex, a string makes it a custom tool call
	Namespace string `json:"namespace"` // of Tool, for Codex's MCP tools
	Finish    Finish `json:"finish"`

	Status  int               `json:"status"` // an HTTP error, with Message, Code and Headers
	Message string            `json:"message"`
	Code    string            `json:"code"`
	Headers map[string]string `json:"headers"`

	Fault Fault   `json:"fault"`
	Model string  `json:"model"` // reported instead of the one asked for
	Delay float64 `json:"delay"` // seconds to wait before answering
}

func (s Step) arguments() json.RawMessage {
	if s.Args == nil {
		return json.RawMessage("{}")
	}
	return encode(s.Args)
}

// Request is one that the server received.
type Request struct {
	Key  string // from X-Api-Key, X-Goog-Api-Key or Authorization; no other header is kept
	Path string
	Step int // the index of the step that answered it, or -1
	Body []byte
}

// Server is a running mock.
type Server struct {
	URL string // http://127.0.0.1:PORT

	steps    []Step
	mu       sync.Mutex
	used     int
	requests []Request
}

// Start serves a script until the test ends.
func Start(t testing.TB, steps ...Step) *Server {
	t.Helper()
	if len(steps) == 0 {
		t.Fatal("mockmodel: the script has no step")
	}
	s := &Server{steps: steps}
	listening := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(func() {
		listening.CloseClientConnections()
		listening.Close()
	})
	s.URL = listening.URL
	return s
}

// Requests returns the requests so far, in order.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// OpenCodeModel is the model that OpenCodeSettings defines.
const OpenCodeModel = "mock/m1"

// OpenCodeSettings returns the settings by which a role reaches this server.
func (s *Server) OpenCodeSettings() json.RawMessage {
	return fmt.Appendf(nil, `{"enabled_providers":["mock"],"provider":{"mock":{"npm":"@ai-sdk/openai-compatible",`+
		`"options":{"baseURL":"%s/v1","apiKey":"made-up-key"},"models":{"m1":{}}}}}`, s.URL)
}

type question struct {
	Model  string            `json:"model"`
	Stream bool              `json:"stream"`
	Tools  []json.RawMessage `json:"tools"`
	Input  []question        `json:"input"` // Codex can list its tools in an item
}

func (q question) offersTools() bool {
	return len(q.Tools) > 0 || slices.ContainsFunc(q.Input, question.offersTools)
}

// take records a request, and returns its number and the step that answers it.
func (s *Server) take(r Request, scripted bool) (int, Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	step := Step{Text: "Mock side answer"}
	if scripted {
		r.Step = min(s.used, len(s.steps)-1)
		step = s.steps[r.Step]
		s.used++
	}
	s.requests = append(s.requests, r)
	return len(s.requests), step
}

// answer is a step in one dialect.
type answer struct {
	head, tail []any // the opening and the closing events
	failure    any   // the event for fault Error
	whole      any   // the body when no stream is asked for
}

var dialects = map[string]func(step Step, model string, n int) answer{
	"completions": chat, "responses": responses, "messages": messages,
	"generateContent": gemini, "streamGenerateContent": gemini,
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var q question
	_ = json.Unmarshal(body, &q) // What does not fit, such as input that is a string, offers no tools.
	name := path.Base(r.URL.Path)
	if model, method, ok := strings.Cut(name, ":"); ok {
		q.Model, q.Stream, name = model, method == "streamGenerateContent", method
	}
	dialect, served := dialects[name]
	served = served && r.Method == http.MethodPost
	key := cmp.Or(r.Header.Get("X-Api-Key"), r.Header.Get("X-Goog-Api-Key"),
		strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	n, step := s.take(Request{Key: key, Path: r.URL.Path, Step: -1, Body: body}, served && q.offersTools())
	pause(r.Context(), time.Duration(step.Delay*float64(time.Second)))
	switch {
	case name == "count_tokens":
		reply(w, http.StatusOK, usage{Input: TokensIn})
	case !served:
		refuse(w, Step{Status: http.StatusNotFound, Message: "not served by the mock"})
	case step.Status != 0:
		refuse(w, step)
	case step.Fault == HTML:
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, "<html><body>Please sign in</body></html>")
	case !q.Stream && step.Fault == "":
		reply(w, http.StatusOK, dialect(step, cmp.Or(step.Model, q.Model), n).whole)
	default:
		stream(r.Context(), w, dialect(step, cmp.Or(step.Model, q.Model), n), step.Fault)
	}
}

type usage struct {
	Input  int `json:"input_tokens,omitempty"`
	Output int `json:"output_tokens,omitempty"`
	Total  int `json:"total_tokens,omitempty"`
}

type problem struct {
	Type    string `json:"type,omitempty"`
	Code    string `json:"code,omitempty"`
	Message string `json:"message"`
}

type errorBody struct {
	Type  string  `json:"type,omitempty"`
	Error problem `json:"error"`
}

const streamFailure = "mock failure in stream"

var errorTypes = map[int]string{
	400: "invalid_request_error", 401: "authentication_error", 403: "permission_error",
	404: "not_found_error", 429: "rate_limit_error", 529: "overloaded_error",
}

func refuse(w http.ResponseWriter, step Step) {
	for name, value := range step.Headers {
		w.Header().Set(name, value)
	}
	reply(w, step.Status, errorBody{"error", problem{
		Type: cmp.Or(errorTypes[step.Status], "api_error"), Code: step.Code,
		Message: cmp.Or(step.Message, fmt.Sprintf("mock status %d", step.Status)),
	}})
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encode(body))
}

func stream(ctx context.Context, w http.ResponseWriter, a answer, fault Fault) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range slices.Concat(a.head, map[Fault][]any{"": a.tail, Error: {a.failure}}[fault]) {
		data := encode(event)
		if text, ok := event.(string); ok {
			data = []byte(text)
		}
		var named struct{ Type string }
		if json.Unmarshal(data, &named) == nil && named.Type != "" {
			_, _ = fmt.Fprintf(w, "event: %s\n", named.Type)
		}
		_, _ = fmt.Fprintf(w, "data: %s\n\n", data)
	}
	_ = http.NewResponseController(w).Flush()
	switch fault {
	case Cut:
		pause(ctx, 300*time.Millisecond) // The client is to see the opening events first.
		panic(http.ErrAbortHandler)
	case Hang:
		<-ctx.Done()
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// encode panics on a script whose Args are not JSON, which is a mistake in the test.
func encode(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}
