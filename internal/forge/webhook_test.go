package forge_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/runagent/runagent/internal/forge"
)

const deliveredHead = "0123456789abcdef0123456789abcdef01234567"

// deliveredJSON is a pull-request event in the shape that the forges share.
func deliveredJSON(action string) string {
	return `{"action":"` + action + `","repository":{"full_name":"Acme/Shop"},"pull_request":{"number":7,"state":"open","title":"a+b & 100%",
		"user":{"id":3,"login":"dev"},"labels":[{"name":"x"}],"mergeable":true,"updated_at":"2026-01-02T03:04:05Z",
		"head":{"sha":"` + deliveredHead + `","repo":null},"base":{"ref":"main"}}}`
}

func deliveredAs(event, id string) http.Header {
	return http.Header{"X-Github-Event": {event}, "X-Github-Delivery": {id}}
}

func deliveredForm(payload string) string { return url.Values{"payload": {payload}}.Encode() }

func TestWebhookSigned(t *testing.T) {
	sign := func(secret, text string) string {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write([]byte(text))
		return fmt.Sprintf("%x", mac.Sum(nil))
	}
	const hub = "X-Hub-Signature-256"
	body := deliveredJSON("opened")
	good, form := sign("s", body), deliveredForm(body)
	for _, c := range []struct {
		name, secret, header, value, body string
		want                              bool
	}{
		{"GitHub's header", "s", hub, "sha256=" + good, body, true},
		{"Gitea's header", "s", "X-Gitea-Signature", good, body, true},
		{"a form signed whole", "s", hub, "sha256=" + sign("s", form), form, true},
		{"a form whose payload is signed", "s", hub, "sha256=" + good, form, true},
		{"a form with another payload first", "s", hub, "sha256=" + good, "payload=%7B%7D&" + form, false},
		{"another secret", "t", hub, "sha256=" + good, body, false},
		{"another body", "s", hub, "sha256=" + good, body + " ", false},
		{"an empty secret", "", hub, "sha256=" + sign("", body), body, false},
		{"half a signature", "s", hub, "sha256=" + good[:32], body, false},
		{"text after it", "s", hub, "sha256=" + good + "zz", body, false},
		{"an empty signature", "s", hub, "sha256=", body, false},
		{"only the header for SHA-1", "s", "X-Hub-Signature", "sha256=" + good, body, false},
	} {
		if got := forge.Signed(c.secret, http.Header{c.header: {c.value}}, []byte(c.body)); got != c.want {
			t.Errorf("%s: signed is %t", c.name, got)
		}
	}
}

func TestWebhookActions(t *testing.T) {
	pull := &forge.Pull{
		Ref: forge.Ref{Repo: "acme/shop", Number: 7}, Title: "a+b & 100%", Author: forge.User{Login: "dev"}, Open: true, Labels: []string{"x"},
		Head: deliveredHead, Base: "main", Mergeable: forge.Clean, Updated: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC),
	}
	for _, c := range []struct {
		kind, event, actions string
		want                 forge.Event
	}{
		{forge.GitHub, "pull_request", "opened reopened closed edited synchronize labeled unlabeled ready_for_review converted_to_draft stacked review_requested review_request_removed", forge.Event{Pull: pull}},
		{forge.Gitea, "pull_request", "opened reopened closed edited synchronized label_updated label_cleared review_requested review_request_removed", forge.Event{Pull: pull}},
		{forge.GitHub, "pull_request", "assigned synchronized invented", forge.Event{}},
		{forge.Gitea, "pull_request", "assigned synchronize invented", forge.Event{}},
		{forge.GitHub, "ping", "", forge.Event{}},
		{forge.GitHub, "pull_request_review", "edited", forge.Event{}},
		{forge.Gitea, "pull_request_approved", "reviewed", forge.Event{}},
		{forge.Gitea, "issue_comment", "edited", forge.Event{}},
		{forge.GitHub, "installation", "created deleted", forge.Event{Installation: true}},
		{forge.GitHub, "installation_repositories", "added", forge.Event{Installation: true}},
		{forge.Gitea, "installation", "created", forge.Event{}},
	} {
		for action := range strings.SplitSeq(c.actions, " ") {
			c.want.Delivery, c.want.Action = "d-1", action
			for _, body := range []string{deliveredJSON(action), deliveredForm(deliveredJSON(action))} {
				got, err := forge.ParseEvent(c.kind, deliveredAs(c.event, "d-1"), []byte(body))
				if err != nil || !reflect.DeepEqual(got, c.want) {
					t.Errorf("%s %s %s: %+v with %+v, %v", c.kind, c.event, action, got, got.Pull, err)
				}
			}
		}
	}
}

func TestWebhookMalformed(t *testing.T) {
	good := deliveredJSON("opened")
	with := func(old, changed string) string { return strings.Replace(good, old, changed, 1) }
	for body, cause := range map[string]string{
		"":                                   "malformed JSON",
		"null":                               "malformed JSON",
		"[]":                                 "malformed JSON",
		good[:len(good)-1]:                   "malformed JSON",
		with(":7,", `:"7",`):                 "malformed JSON",
		"payload=%zz":                        "malformed form",
		`{"action":"opened"}`:                "repository",
		with("Acme/Shop", "acme/.."):         "repository",
		with("Acme/Shop", `\u212Acme/shop`):  "repository",
		with(`"pull_request"`, `"issue"`):    "number",
		with(":7,", ":-7,"):                  "number",
		with(`"head"`, `"tail"`):             "head commit",
		with(deliveredHead, "main"):          "head commit",
		with(`{"ref":"main"}`, "null"):       "base",
		with(`"ref":"main"`, `"ref":"a\nb"`): "base",
	} {
		for _, kind := range []string{forge.GitHub, forge.Gitea} {
			got, err := forge.ParseEvent(kind, deliveredAs("pull_request", "d"), []byte(body))
			if err == nil || !strings.Contains(err.Error(), cause) || got != (forge.Event{}) {
				t.Errorf("%s %q: %+v, %v; want an error about the %s", kind, body, got, err, cause)
			}
		}
	}
	if _, err := forge.ParseEvent(forge.GitHub, http.Header{}, []byte(good)); err == nil || !strings.Contains(err.Error(), "X-GitHub-Event") {
		t.Errorf("with no event: %v", err)
	}
	if _, err := forge.ParseEvent("gitlab", deliveredAs("ping", "d"), []byte(good)); err == nil || !strings.Contains(err.Error(), "gitlab") {
		t.Errorf("of an unknown kind: %v", err)
	}
}

func TestWebhookIgnoresContentType(t *testing.T) {
	quoted := strings.Replace(deliveredJSON("opened"), "a+b & 100%", "&"+deliveredForm(deliveredJSON("closed"))+"&", 1)
	header := deliveredAs("pull_request", "d")
	header.Set("Content-Type", "application/x-www-form-urlencoded")
	if got, err := forge.ParseEvent(forge.GitHub, header, []byte(quoted)); err != nil || got.Action != "opened" {
		t.Errorf("a title was read as the payload: %+v, %v", got, err)
	}
}

func TestWebhookDeliveryID(t *testing.T) {
	long := strings.Repeat("a", 500)
	seen := map[string]bool{}
	for _, c := range [][2]string{{"", "{}"}, {"", "{ }"}, {long + "1", "{}"}, {long + "2", "{}"}, {"../x", "{}"}} {
		first, err := forge.ParseEvent(forge.Gitea, deliveredAs("ping", c[0]), []byte(c[1]))
		again, _ := forge.ParseEvent(forge.Gitea, deliveredAs("ping", c[0]), []byte(c[1]))
		if err != nil || len(first.Delivery) != 64 || first != again || seen[first.Delivery] {
			t.Errorf("%.9q with %s: %+v, then %+v, %v", c[0], c[1], first, again, err)
		}
		seen[first.Delivery] = true
	}
}

func FuzzParseEvent(f *testing.F) {
	f.Add("pull_request", "d-1", deliveredJSON("opened"))
	f.Add("pull_request", "", deliveredForm(deliveredJSON("closed")))
	f.Add("pull_request", "../d", strings.Replace(deliveredJSON("edited"), `{"name":"x"}`, "null", 1))
	f.Add("installation", "d", deliveredJSON(strings.Repeat(`é\n`, 500)))
	id, commit := regexp.MustCompile(`^[\w-]{1,64}$`), regexp.MustCompile(`^[0-9a-f]{40,64}$`)
	f.Fuzz(func(t *testing.T, event, delivery, body string) {
		for _, kind := range []string{forge.GitHub, forge.Gitea} {
			got, err := forge.ParseEvent(kind, deliveredAs(event, delivery), []byte(body))
			if err != nil {
				if got != (forge.Event{}) || strings.Contains(err.Error(), "\n") {
					t.Fatalf("%+v with the error %q", got, err)
				}
				continue
			}
			if !id.MatchString(got.Delivery) || utf8.RuneCountInString(got.Action) > 64 || strings.Contains(got.Action, "\n") {
				t.Fatalf("unbounded: %+v", got)
			}
			if p := got.Pull; p != nil {
				if ref, _ := forge.ParseRef(p.String()); ref != p.Ref || !commit.MatchString(p.Head) || p.Base == "" {
					t.Fatalf("invalid: %+v", p)
				}
			}
		}
	})
}
