package forge

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"code.gitea.io/sdk/gitea"
	"github.com/google/go-github/v88/github"
)

// pullActions can change a pull request's head, base, title, labels, reviewers, or whether it is open or a draft.
var pullActions = map[string][]string{
	GitHub: {"opened", "reopened", "closed", "edited", "synchronize", "labeled", "unlabeled", "ready_for_review", "converted_to_draft", "stacked",
		"review_requested", "review_request_removed"},
	Gitea: {"opened", "reopened", "closed", "edited", "synchronized", "label_updated", "label_cleared", "review_requested", "review_request_removed"},
}

// Signed reports whether a delivery was signed with secret. Nothing is signed with an empty one.
func Signed(secret string, header http.Header, body []byte) bool {
	claimed, err := hex.DecodeString(cmp.Or(strings.TrimPrefix(header.Get("X-Hub-Signature-256"), "sha256="), header.Get("X-Gitea-Signature")))
	if secret == "" || err != nil {
		return false
	}
	signs := func(text []byte) bool {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write(text)
		return hmac.Equal(claimed, mac.Sum(nil))
	}
	if signs(body) {
		return true
	}
	// Of a form, GitHub signs the whole body and Gitea the payload in it.
	payload, err := payloadOf(body)
	return err == nil && len(payload) < len(body) && signs(payload)
}

// payloadOf takes the JSON out of a form. It goes by the body, because Content-Type is not signed:
// changing that must not turn text quoted in a signed delivery into the payload.
func payloadOf(body []byte) ([]byte, error) {
	encoded, isForm := bytes.CutPrefix(body, []byte("payload="))
	if !isForm {
		return body, nil
	}
	encoded, _, _ = bytes.Cut(encoded, []byte("&"))
	payload, err := url.QueryUnescape(string(encoded))
	return []byte(payload), err
}

// ParseEvent reads a delivery, as JSON or as a form. The kind has to come from the configuration,
// as Gitea sends GitHub's headers too. The Event's Delivery is at most 64 letters, digits,
// dashes and underscores, and its Action one line of at most 64 characters.
func ParseEvent(kind string, header http.Header, body []byte) (Event, error) {
	name, id := header.Get("X-GitHub-Event"), header.Get("X-GitHub-Delivery")
	switch kind {
	case GitHub:
	case Gitea:
		name, id = cmp.Or(header.Get("X-Gitea-Event"), name), cmp.Or(header.Get("X-Gitea-Delivery"), id)
	default:
		return Event{}, fmt.Errorf("the kind of forge is %q, but must be %s or %s", kind, GitHub, Gitea)
	}
	payload, err := payloadOf(body)
	if err != nil {
		return Event{}, fmt.Errorf("the delivery is a malformed form: %w", err)
	}
	var about *struct {
		Action string `json:"action"`
	}
	if err := json.Unmarshal(payload, &about); err != nil {
		return Event{}, fmt.Errorf("the delivery is malformed JSON: %s", oneLine(err.Error()))
	}
	if about == nil {
		return Event{}, errors.New("the delivery is malformed JSON: null is not an object")
	}
	if name == "" {
		return Event{}, errors.New("the delivery names no event: it lacks the header X-GitHub-Event")
	}
	event := Event{Delivery: deliveryID(id, body), Action: fmt.Sprintf("%.64s", oneLine(about.Action))}
	switch {
	case kind == GitHub && (name == "installation" || name == "installation_repositories"):
		event.Installation = true
	case name == "pull_request" && slices.Contains(pullActions[kind], about.Action):
		if event.Pull, err = deliveredPull(kind, payload); err != nil {
			return Event{}, fmt.Errorf("the pull-request event %w", err)
		}
	}
	return event, nil
}

var deliveryForm = regexp.MustCompile(`^\w[\w-]*$`)

// deliveryID hashes an id of an odd form, where cutting it short could make two deliveries one.
func deliveryID(id string, body []byte) string {
	if len(id) <= 64 && deliveryForm.MatchString(id) {
		return id
	}
	if id != "" {
		body = []byte(id)
	}
	return fmt.Sprintf("%x", sha256.Sum256(body))
}

// pullDelivery is a pull-request event, with the pull request in one forge's shape.
type pullDelivery[P any] struct {
	Repository struct {
		FullName string `json:"full_name"`
	} `json:"repository"`
	Pull P `json:"pull_request"`
}

func deliveredPull(kind string, payload []byte) (*Pull, error) {
	var pull Pull
	var repo string
	var err error
	if kind == GitHub {
		var d pullDelivery[github.PullRequest]
		err = json.Unmarshal(payload, &d)
		repo, pull = d.Repository.FullName, gitHubPull(d.Repository.FullName, &d.Pull)
	} else {
		var d pullDelivery[gitea.PullRequest]
		err = json.Unmarshal(payload, &d)
		repo, pull = d.Repository.FullName, giteaPull(d.Repository.FullName, &d.Pull)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("is malformed JSON: %s", oneLine(err.Error()))
	case !ValidRepo(repo):
		return nil, fmt.Errorf("has no valid repository: %.100q", repo)
	case pull.Number < 1 || pull.Number > 999_999_999:
		return nil, fmt.Errorf("has no valid number: %d", pull.Number)
	case !isCommit(pull.Head):
		return nil, fmt.Errorf("has no valid head commit: %.100q", pull.Head)
	case pull.Base == "" || strings.ContainsFunc(pull.Base, func(r rune) bool { return r <= ' ' || r == 0x7f }):
		return nil, fmt.Errorf("has no valid base branch: %.100q", pull.Base)
	}
	return &pull, nil
}
