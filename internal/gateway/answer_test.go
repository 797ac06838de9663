package gateway

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

func TestClassify(t *testing.T) {
	const quota = "You exceeded your current quota, please check your plan and billing details."
	for _, c := range []struct {
		status int
		words  string
		want   Trouble
	}{
		{529, "Overloaded", Unavailable},
		{500, "", Unavailable},
		{501, "", ""},
		{429, "The engine is currently overloaded", Unavailable},
		{0, "Selected model is at capacity. Please try a different model.", Unavailable},
		{0, "unexpected status 503 Service Unavailable: no", Unavailable},
		{0, `{"type":"api_error"}`, Unavailable},
		{429, "", RateLimited},
		{0, "You've hit your usage limit. Purchase more credits or try again at 3:04 PM.", RateLimited},
		{429, quota + " Please retry in 34.5s.", RateLimited},
		{429, quota + ` "quotaId":"RequestsPerDayPerProject","retryDelay":"3s"`, Exhausted},
		{429, quota, Exhausted},
		{402, "", Exhausted},
		{400, "Your credit balance is too low to access the Anthropic API.", Exhausted},
		{400, "You have reached your specified workspace API usage limits.", Exhausted},
		{0, "Quota exceeded. Check your plan and billing details.", Exhausted},
		{0, "You hit your spend cap", Exhausted},
		{400, "tool rate_limit is overloaded", ""},
		{0, "unexpected status 404: rate limit", ""},
		{401, "insufficient_quota", ""},
		{0, "write a.txt: Disk quota exceeded", ""},
		{0, "the prompt has 500 tokens too many", ""},
	} {
		if got := Classify(c.status, c.words); got != c.want {
			t.Errorf("Classify(%d, %q) = %q, want %q", c.status, c.words, got, c.want)
		}
	}
}

func TestRetryAt(t *testing.T) {
	now := time.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC)
	for given, want := range map[[3]string]string{
		{"7200"}: "2h0m0s", {"Wed, 02 Jan 2030 03:05:00 GMT"}: "5m0s", {"2", "1500"}: "1.5s", {"", "", `{"retryDelay": "34s"}`}: "34s",
		{}: "", {"soon"}: "", {"-1"}: "", {"NaN"}: "", {"1e30"}: "",
	} {
		got := ""
		if at := RetryAt(http.Header{"Retry-After": {given[0]}, "Retry-After-Ms": {given[1]}}, given[2], now); at != nil {
			got = at.Sub(now).String()
		}
		if got != want {
			t.Errorf("%q gave %q, want %q", given, got, want)
		}
	}
}

func TestAnswersOfEveryStyle(t *testing.T) {
	const (
		anthropic = `{"model":"m","usage":{"input_tokens":60,"cache_read_input_tokens":30,"cache_creation_input_tokens":10,"output_tokens":%d}}`
		chat      = `{"model":"m","error":null,"usage":{"prompt_tokens":100,"completion_tokens":20,"prompt_tokens_details":{"cached_tokens":30}}}`
		response  = `{"model":"m","usage":{"input_tokens":100,"output_tokens":20,"input_tokens_details":{"cached_tokens":30}}}`
		gemini    = `{"modelVersion":"m","usageMetadata":{"promptTokenCount":100,"cachedContentTokenCount":30,"candidatesTokenCount":15,"thoughtsTokenCount":5}}`
	)
	events := func(data ...string) string { return "data: " + strings.Join(data, "\r\n\r\nevent: next\r\ndata: ") }
	used := Answer{Status: 200, Model: "m", Input: 100, Cached: 30, Output: 20}
	for body, want := range map[string]Answer{
		fmt.Sprintf(anthropic, 20): used, chat: used, response: used, gemini: used, "[{},\n" + gemini + "]": used,
		events(`{"type":"message_start","message":`+fmt.Sprintf(anthropic, 1)+`}`, `{"usage":{"output_tokens":20}}`, `{"type":"message_stop"}`): used,
		events(`{"choices":[{"delta":{"content":"overloaded"}}]}`, chat, "[DONE]"):                                                              used,
		events(`{"type":"response.completed","response":` + response + `}`):                                                                     used,
		events(gemini, gemini, `{"candidates":[{"finishReason":"STOP"}]}`):                                                                      used,
		events(`{"choices":[{"delta":{"content":"\"message_stop\""},"finish_reason":null}]}`):                                                   {Status: 200, Cut: true},
		events(`{"choices":[{"finish_reason":"length"}]}`, "[DONE]"):                                                                            {Status: 200, Cut: true},
		events(`{"type":"error","error":{"type":"overloaded_error","message":"no"}}`):                                                           {Status: 200, Problem: "no", Trouble: Unavailable},
		events(`{"type":"error","code":"rate_limit_exceeded","message":"no"}`):                                                                  {Status: 200, Problem: "no", Trouble: RateLimited},
		events(`{"response":{"error":{"code":"insufficient_quota","message":"no"}}}`):                                                           {Status: 200, Problem: "no", Trouble: Exhausted},
		events(`{"error":{"code":502,"message":"no"}}`):                                                                                         {Status: 200, Problem: "no", Trouble: Unavailable},
		"<html>overloaded": {Status: 200},
	} {
		for _, kind := range []string{"application/json", "text/event-stream"} {
			if kind == "text/event-stream" && !strings.HasPrefix(body, "data:") {
				continue
			}
			var seen reading
			answer := &http.Response{StatusCode: 200, Header: http.Header{"Content-Type": {kind}}, Body: io.NopCloser(iotest.HalfReader(strings.NewReader(body)))}
			seen.begin(answer)
			if passed, err := io.ReadAll(iotest.OneByteReader(answer.Body)); err != nil || string(passed) != body {
				t.Errorf("%q passed as %q, %v", body, passed, err)
			}
			if got := seen.end(); got != want {
				t.Errorf("%s %q gave %+v", kind, body, got)
			}
		}
	}
}

func TestALocalGatewayOnlyWatches(t *testing.T) {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("Got", r.RequestURI+" "+r.Header.Get("X-Api-Key"))
		_, _ = io.WriteString(w, `data: {"usage":{"input_tokens":7}}`+"\n")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done() // The stream never ends.
	}))
	defer provider.Close()
	base, _ := url.Parse(provider.URL + "/api/v1")
	answers := make(chan Answer, 9)
	g, address, err := OpenLocal(Config{Token: token, Providers: []Provider{{Anthropic, base, key}}, OnAnswer: func(a Answer) { answers <- a }})
	if err != nil {
		t.Fatal(err)
	}
	defer g.Close()
	for _, c := range [][3]string{
		{"/v1/messages?beta=true", token, key}, {"/v1/messages", key, key},
		{"/v1/messages", "another", "another"}, {"/v1/messages", "", ""}, {"/v1/files", key, key}, {"/v1/messages/count_tokens", key, key},
	} {
		r, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, address+c[0], nil)
		r.Header.Set("X-Api-Key", c[1])
		answer, err := http.DefaultClient.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = answer.Body.Close() })
		if _, err := answer.Body.Read(make([]byte, 1)); err != nil || answer.Header.Get("Got") != strings.TrimSpace("/api"+c[0]+" "+c[2]) {
			t.Errorf("%q came as %q, %v", c, answer.Header.Get("Got"), err)
		}
	}
	if g.Close(); len(answers) != 2 || (<-answers).Input != 7 {
		t.Errorf("the run's own two calls were not counted as far as they came: %d left", len(answers))
	}
}

func TestWhichCallsAreAsides(t *testing.T) {
	for body, want := range map[string]bool{
		`{"messages":[],"tools": [ {"name":"bash"}]}`: false, `{"tools":[]}`: true, `{"messages":["\"tools\":[{"]}`: true,
	} {
		r := &request{ReadCloser: io.NopCloser(iotest.OneByteReader(strings.NewReader(body)))}
		if passed, err := io.ReadAll(r); err != nil || string(passed) != body || r.aside.Load() != want {
			t.Errorf("%q passed as %q, aside: %t, %v", body, passed, r.aside.Load(), err)
		}
	}
}
