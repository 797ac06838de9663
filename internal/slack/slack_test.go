package slack_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/runagent/runagent/internal/slack"
)

const token = "made-up-token"

func TestPost(t *testing.T) {
	got := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got <- strings.Join([]string{r.Method, r.URL.String(), r.Header.Get("Authorization"), r.Header.Get("Content-Type"), string(body)}, "\n")
		_, _ = io.WriteString(w, `{"ok":true,"ts":"1.2"}`)
	}))
	defer server.Close()
	if err := (slack.Client{URL: server.URL + "/api/", Token: token + "\n"}).Post(t.Context(), "#merges", "Two\n\"ü\""); err != nil {
		t.Fatal(err)
	}
	want := "POST\n/api/chat.postMessage\nBearer " + token + "\napplication/json; charset=utf-8\n" +
		`{"channel":"#merges","text":"Two\n\"ü\"","unfurl_links":false,"unfurl_media":false}`
	if request := <-got; request != want {
		t.Errorf("got\n%s\nwant\n%s", request, want)
	}
}

func fails(t *testing.T, err error, text string, unknown bool) {
	t.Helper()
	if line := fmt.Sprint(err); err == nil || !strings.Contains(line, text) || strings.Contains(line, token) || errors.Is(err, slack.ErrUnknown) != unknown {
		t.Errorf("got the error %q, want %q, no token, and unknown to be %t", line, text, unknown)
	}
}

func TestPostFails(t *testing.T) {
	answer := func(status int, body string) string {
		return fmt.Sprintf("HTTP/1.1 %d X\r\nLocation: /elsewhere\r\nContent-Length: %d\r\n\r\n%s", status, len(body), body)
	}
	refusal := func(code string) string { return answer(200, `{"ok":false,"error":"`+code+`"}`) }
	for _, c := range []struct {
		wire, text string
		unknown    bool
	}{
		{refusal("channel_not_found"), "channel_not_found: check the channel's name", false},
		{refusal("not_in_channel"), "not_in_channel: add the app", false},
		{refusal("invalid_auth"), "invalid_auth: give the app's Bot User OAuth Token", false},
		{refusal("missing_scope"), "missing_scope: give the app the scope chat:write", false},
		{refusal("msg_too_long"), "msg_too_long", false},
		{refusal(`bad\n` + token), "no code", false},
		{refusal("internal_error"), "internal_error", true},
		{refusal("fatal_error"), "fatal_error", true},
		{answer(307, ""), "307", false},
		{answer(403, token), "403", false},
		{answer(429, `{"ok":false,"error":"ratelimited"}`), "429", false},
		{answer(503, ""), "503", false},
		{answer(500, ""), "500", true},
		{answer(502, "<html>"), "502", true},
		{answer(504, ""), "504", true},
		{answer(200, "<html>"), "not from Slack", true},
		{answer(200, "{}"), "not from Slack", true},
		{strings.TrimSuffix(answer(200, `{"ok":true}`), "e}"), "broke off", true},
		{"", "EOF", true},
		{token + "\r\n\r\n", "[secret]", true},
	} {
		var requests atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			_, _ = io.Copy(io.Discard, r.Body)
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				_, _ = io.WriteString(conn, c.wire)
				_ = conn.Close()
			}
		}))
		fails(t, slack.Client{URL: server.URL, Token: token}.Post(t.Context(), "#merges", "Hello"), c.text, c.unknown)
		if server.Close(); requests.Load() != 1 {
			t.Errorf("%s: %d requests", c.text, requests.Load())
		}
	}
}

func TestPostBeforeAndAfterSending(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		cancel()
		<-r.Context().Done()
	}))
	client := slack.Client{URL: server.URL, Token: token}
	fails(t, client.Post(ctx, "#merges", "Hello"), "canceled", true)
	fails(t, client.Post(ctx, "#merges", "Hello"), "canceled", false)
	fails(t, slack.Client{URL: server.URL, Token: token + "\nx"}.Post(t.Context(), "#merges", "Hello"), "Authorization", false)
	fails(t, slack.Client{URL: server.URL + "/%zz", Token: token}.Post(t.Context(), "#merges", "Hello"), "malformed", false)
	server.Close()
	fails(t, client.Post(t.Context(), "#merges", "Hello"), "refused", false)
}

func TestEscape(t *testing.T) {
	// A caret stands for the zero-width space.
	for text, want := range map[string]string{
		"Fix: add ü. Done.":            "Fix: add ü. Done.",
		"<!channel> &lt;":              "&lt;!channel&gt; &amp;lt;",
		"<@U123> @here #general":       "&lt;@^U123&gt; @^here #^general",
		"<https://a.example|see>":      "&lt;https:^//a.^example|see&gt;",
		"www.a.b.example a@b.example":  "www.^a.^b.^example a@^b.^example",
		"mailto:a 192.0.2.1 a。example": "mailto:^a 192.^0.^2.^1 a。^example",
	} {
		if got := strings.ReplaceAll(slack.Escape(text), "\u200b", "^"); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}
