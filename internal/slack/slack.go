// Package slack posts a message to a channel, and tells a failure that may be retried from one that may have posted.
package slack

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"
)

// ErrUnknown is wrapped when the message may have been posted. After any other error it was not.
var ErrUnknown = errors.New("the message may have been posted")

// Client posts as a bot. A URL of "" is https://slack.com/api.
type Client struct{ URL, Token string }

// once follows no redirect, which could take the token elsewhere. It keeps no connection, as one that
// went stale would break after the request was written, and make a harmless failure unknown.
var once = &http.Client{
	Timeout:       30 * time.Second,
	Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

const newToken = "give the app's Bot User OAuth Token, from OAuth & Permissions in its settings"

var fixes = map[string]string{
	"channel_not_found": "check the channel's name, and if it is private, add the app to it with /invite",
	"not_in_channel":    "add the app to the channel with /invite",
	"is_archived":       "unarchive the channel, or name another",
	"missing_scope":     "give the app the scope chat:write, and install it again",
	"invalid_auth":      newToken,
	"not_authed":        newToken,
	"token_revoked":     newToken,
}

// Post calls chat.postMessage once, and gives up after 30 seconds. The text is Slack's mrkdwn:
// pass what others wrote through Escape. No error holds the token.
func (c Client) Post(ctx context.Context, channel, text string) error {
	c.Token = strings.TrimSpace(c.Token)
	unknown, err := c.send(ctx, channel, text)
	if err == nil {
		return nil
	}
	if c.Token != "" && strings.Contains(err.Error(), c.Token) {
		err = errors.New(strings.ReplaceAll(err.Error(), c.Token, "[secret]"))
	}
	if unknown {
		err = fmt.Errorf("%w; %w", err, ErrUnknown)
	}
	return fmt.Errorf("post to the Slack channel %q: %w", channel, err)
}

func (c Client) send(ctx context.Context, channel, text string) (unknown bool, err error) {
	body, err := json.Marshal(struct {
		Channel     string `json:"channel"`
		Text        string `json:"text"`
		UnfurlLinks bool   `json:"unfurl_links"`
		UnfurlMedia bool   `json:"unfurl_media"`
	}{Channel: channel, Text: text})
	if err != nil {
		return false, err
	}
	// Do can return while the request is still being written, so having a connection is what counts.
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	address := strings.TrimRight(cmp.Or(c.URL, "https://slack.com/api"), "/") + "/chat.postMessage"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return false, errors.New("the URL for Slack is malformed: it must look like https://slack.com/api")
	}
	request.Header.Set("Authorization", "Bearer "+c.Token)
	request.Header.Set("Content-Type", "application/json; charset=utf-8")
	answer, err := once.Do(request)
	if e, ok := errors.AsType[*url.Error](err); ok {
		return connected.Load(), e.Err
	}
	defer func() { _ = answer.Body.Close() }()
	return read(answer)
}

var codeForm = regexp.MustCompile(`^\w+$`)

func read(answer *http.Response) (unknown bool, err error) {
	var said struct {
		OK    *bool  `json:"ok"`
		Error string `json:"error"`
	}
	err = json.NewDecoder(io.LimitReader(answer.Body, 4<<20)).Decode(&said)
	switch status := answer.StatusCode; {
	case status/100 != 2:
		// 503 turns a request away. Any other 5xx can come after the work was done.
		return status >= 500 && status != http.StatusServiceUnavailable, fmt.Errorf("the answer is %d %s", status, http.StatusText(status))
	case err != nil || said.OK == nil:
		return true, errors.New("the answer broke off, or is not from Slack's API")
	case *said.OK:
		return false, nil
	case len(said.Error) > 64 || !codeForm.MatchString(said.Error):
		return false, errors.New("it was refused, with no code for the cause")
	case fixes[said.Error] != "":
		return false, fmt.Errorf("the answer is %s: %s", said.Error, fixes[said.Error])
	}
	return said.Error == "internal_error" || said.Error == "fatal_error", fmt.Errorf("the answer is %s", said.Error)
}

var (
	entities = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	// trigger is what Slack finds by itself: a mention, a channel, a scheme, or the dot in a bare domain.
	trigger = regexp.MustCompile(`([@#:.。．｡]+)([^\s@#:.。．｡])`)
)

// Escape makes somebody's text inert in a message: it mentions nobody and links nowhere. Slack links
// a bare address too, so a zero-width space follows each @, #, colon and dot inside a word.
// Bold, italics and code still take effect.
func Escape(text string) string {
	return entities.Replace(trigger.ReplaceAllString(text, "${1}\u200b${2}"))
}
