package forgetest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/google/go-github/v88/github"
	"github.com/google/uuid"

	"github.com/runagent/runagent/internal/forge"
)

type hubHook struct{ url, secret string }

// hubEvent is a delivery's payload.
type hubEvent struct {
	Action  string                    `json:"action"`
	Number  int                       `json:"number,omitempty"`
	Before  string                    `json:"before,omitempty"`
	After   string                    `json:"after,omitempty"`
	Changes *github.EditChange        `json:"changes,omitempty"`
	Label   *github.Label             `json:"label,omitempty"`
	Asked   *github.User              `json:"requested_reviewer,omitempty"`
	Review  *github.PullRequestReview `json:"review,omitempty"`
	Pull    *github.PullRequest       `json:"pull_request"`
	Repo    *github.Repository        `json:"repository"`
	Sender  *github.User              `json:"sender"`
}

// Hook implements World. Deliveries go out in order, in the background, and as on GitHub only once.
func (g *FakeGitHub) Hook(repo, url, secret string) {
	defer g.lock()()
	r := g.repo(repo)
	r.hooks = append(r.hooks, hubHook{url, secret})
}

// Flush waits until every delivery so far has been answered or has failed.
func (g *FakeGitHub) Flush() {
	g.mu.Lock()
	delivered := g.delivered
	g.mu.Unlock()
	<-delivered
}

// Payload returns a new delivery that shows the pull request as it is now, for a test to send itself.
// The action is GitHub's, such as "synchronize". With no secret it is not signed.
func (g *FakeGitHub) Payload(ref forge.Ref, action, secret string) (http.Header, []byte) {
	event := func() hubEvent {
		defer g.lock()()
		return g.event(g.pull(ref), action)
	}()
	header, body, err := g.sign(event, secret)
	g.must(err)
	return header, body
}

func (g *FakeGitHub) event(p *hubPull, action string) hubEvent {
	pull := g.showPull(p)
	e := hubEvent{Action: action, Number: p.number, Pull: pull, Repo: pull.Base.Repo, Sender: pull.User}
	switch action {
	case "synchronize":
		e.Before, e.After = cmp.Or(p.before, p.head), p.head
	case "labeled", "unlabeled":
		e.Label = showLabels([]string{p.lastLabel})[0]
	case "review_requested", "review_request_removed":
		e.Asked = g.showUser(cmp.Or(p.lastReviewer, "owner"))
	case "edited":
		e.Changes = &github.EditChange{}
		if p.lastBase != "" {
			e.Changes.Base = &github.EditBase{Ref: &github.EditRef{From: new(p.lastBase)}, SHA: &github.EditSHA{From: new(p.repo.branches[p.lastBase])}}
		}
	}
	return e
}

func (g *FakeGitHub) sign(e hubEvent, secret string) (http.Header, []byte, error) {
	kind := "pull_request"
	if e.Review != nil {
		kind = "pull_request_review"
	}
	schema := g.spec.Components.Schemas[strings.ReplaceAll("webhook-"+kind+"-"+e.Action, "_", "-")]
	if schema == nil {
		return nil, nil, fmt.Errorf("the action %q is not described", e.Action)
	}
	body, err := render(schema.Value, e)
	if err != nil {
		return nil, nil, fmt.Errorf("the delivery for %q does not fit GitHub's description: %w", e.Action, err)
	}
	header := http.Header{"Content-Type": {"application/json"}, "X-Github-Event": {kind}, "X-Github-Delivery": {uuid.NewString()}}
	if secret != "" {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write(body)
		header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	}
	return header, body, nil
}

func (g *FakeGitHub) changed(p *hubPull, action string) {
	p.updated = time.Now()
	for _, hook := range p.repo.hooks {
		g.deliver(hook, g.event(p, action))
	}
}

func (g *FakeGitHub) reviewed(p *hubPull, action string, review *hubNote) {
	p.updated = time.Now()
	for _, hook := range p.repo.hooks {
		e := g.event(p, action)
		e.Number, e.Review = 0, g.showReview(review)
		e.Review.State, e.Sender = new(strings.ToLower(review.state)), cmp.Or(e.Review.User, e.Sender)
		g.deliver(hook, e)
	}
}

func (g *FakeGitHub) deliver(hook hubHook, e hubEvent) {
	previous, done := g.delivered, make(chan struct{})
	g.delivered = done
	go func() {
		defer close(done)
		<-previous
		ctx, cancel := context.WithTimeout(g.t.Context(), 10*time.Second)
		defer cancel()
		if ctx.Err() != nil {
			return
		}
		header, body, err := g.sign(e, hook.secret)
		var request *http.Request
		if err == nil {
			request, err = http.NewRequestWithContext(ctx, http.MethodPost, hook.url, bytes.NewReader(body))
		}
		if err != nil {
			g.t.Errorf("fake GitHub: %v", err)
			return
		}
		request.Header = header
		if answer, err := g.server.Client().Do(request); err == nil {
			_ = answer.Body.Close()
		}
	}()
}
