package forgetest

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/google/go-github/v88/github"

	"github.com/runagent/runagent/internal/forge"
)

// hubIssue is what only an issue has. As on GitHub it is numbered among the pull requests, so it is
// part of a hubPull, which is never open and which no operation on pull requests shows.
type hubIssue struct {
	open   bool
	events []*github.Timeline
}

func (g *FakeGitHub) issue(ref forge.Ref) *hubPull {
	p := g.pull(ref)
	if p.issue == nil {
		g.t.Fatalf("%s is no issue", ref)
	}
	return p
}

func (g *FakeGitHub) addEvent(p *hubPull, login string, event github.Timeline) {
	p.updated = time.Now()
	event.ID = new(g.nextID())
	event.Actor = g.showUser(login)
	event.CreatedAt = hubTime(p.updated)
	p.issue.events = append(p.issue.events, &event)
}

// OpenIssue implements World.
func (g *FakeGitHub) OpenIssue(repo, author, title, body string) forge.Ref {
	defer g.lock()()
	g.must(checkText(body, false))
	r := g.repo(repo)
	p := &hubPull{repo: r, id: g.nextID(), number: len(r.pulls) + 1, author: author, title: title, body: body, updated: time.Now()}
	p.issue = &hubIssue{open: true}
	r.pulls = append(r.pulls, p)
	return forge.Ref{Repo: r.name, Number: p.number}
}

// LabelIssue implements World. Anyone may, as a triager does, or an author through a template.
func (g *FakeGitHub) LabelIssue(ref forge.Ref, login, label string) {
	defer g.lock()()
	if p := g.issue(ref); !slices.Contains(p.labels, label) {
		p.labels = append(p.labels, label)
		g.addEvent(p, login, github.Timeline{Event: new("labeled"), Label: showLabels([]string{label})[0]})
	}
}

// UnlabelIssue implements World.
func (g *FakeGitHub) UnlabelIssue(ref forge.Ref, label string) {
	defer g.lock()()
	p := g.issue(ref)
	p.labels = slices.DeleteFunc(p.labels, func(has string) bool { return has == label })
	g.addEvent(p, "owner", github.Timeline{Event: new("unlabeled"), Label: showLabels([]string{label})[0]})
}

// EditIssue implements World.
func (g *FakeGitHub) EditIssue(ref forge.Ref, body string) {
	defer g.lock()()
	p := g.issue(ref)
	p.body = body
	p.updated = time.Now()
}

// CommentOnIssue implements World.
func (g *FakeGitHub) CommentOnIssue(ref forge.Ref, login, body string) {
	defer g.lock()()
	g.addEvent(g.issue(ref), login, github.Timeline{Event: new("commented"), User: g.showUser(login), Body: &body})
}

// CloseIssue implements World.
func (g *FakeGitHub) CloseIssue(ref forge.Ref) {
	defer g.lock()()
	g.issue(ref).issue.open = false
}

// IssueOpen implements World.
func (g *FakeGitHub) IssueOpen(ref forge.Ref) bool {
	defer g.lock()()
	return g.issue(ref).issue.open
}

// hubKeyword matches each way in which GitHub lets a text close an issue. Its groups are a repository and a number.
var hubKeyword = regexp.MustCompile(
	`(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+(?:GH-|(?:https?://[^/\s]+/)?([\w.-]+/[\w.-]+)?(?:#|/issues/))(\d+)`)

// closeIssues closes what a pull request names that is being merged into main: in its description, its title, which
// becomes a commit's subject, or the message of one of its commits.
func (g *FakeGitHub) closeIssues(p *hubPull) error {
	if p.base != "main" {
		return nil
	}
	texts := []string{p.title, p.body}
	for id := p.head; !p.repo.git.contains(p.repo.branches[p.base], id); {
		commit, err := object.GetCommit(p.repo.git.store, plumbing.NewHash(id))
		if err != nil {
			return err
		}
		texts = append(texts, commit.Message)
		if len(commit.ParentHashes) == 0 {
			break
		}
		id = commit.ParentHashes[0].String()
	}
	for _, match := range hubKeyword.FindAllStringSubmatch(strings.Join(texts, "\n.\n"), -1) {
		repo := g.repos[cmp.Or(strings.ToLower(match[1]), p.repo.name)]
		number, _ := strconv.Atoi(match[2])
		if repo != nil && number >= 1 && number <= len(repo.pulls) && repo.pulls[number-1].issue != nil {
			repo.pulls[number-1].issue.open = false
		}
	}
	return nil
}

func (g *FakeGitHub) showIssue(p *hubPull) *github.Issue {
	shown := &github.Issue{
		ID: new(p.id), Number: new(p.number), HTMLURL: new(fmt.Sprintf("%s/%s/issues/%d", g.server.URL, p.repo.name, p.number)),
		Title: new(p.title), User: g.showUser(p.author), State: new("closed"), Labels: showLabels(p.labels), UpdatedAt: hubTime(p.updated),
	}
	if p.open || p.issue != nil && p.issue.open {
		shown.State = new("open")
	}
	if p.body != "" {
		shown.Body = new(p.body)
	}
	if p.issue == nil {
		shown.PullRequestLinks = &github.PullRequestLinks{HTMLURL: shown.HTMLURL}
	}
	return shown
}

func (g *FakeGitHub) getIssue(c *hubCall) (any, error) { return g.showIssue(c.pull), nil }

// listIssues lists pull requests too, newest first, as GitHub does.
func (g *FakeGitHub) listIssues(c *hubCall) (any, error) {
	state, wanted := cmp.Or(c.URL.Query().Get("state"), "open"), c.URL.Query().Get("labels")
	var listed []*hubPull
	for _, p := range slices.Backward(c.repo.pulls) {
		lacks := func(label string) bool { return label != "" && !forge.Issue{Labels: p.labels}.HasLabel(label) }
		if (state == "all" || state == g.showIssue(p).GetState()) && !slices.ContainsFunc(strings.Split(wanted, ","), lacks) {
			listed = append(listed, p)
		}
	}
	return hubPage(c, listed, g.showIssue), nil
}

func (g *FakeGitHub) listTimeline(c *hubCall) (any, error) {
	events := c.pull.timeline
	if c.pull.issue != nil {
		events = c.pull.issue.events
	}
	return hubPage(c, events, func(e *github.Timeline) github.Timeline { return *e }), nil
}

// addToTimeline notes an event of a pull request. id is the review's, for a review.
func (p *hubPull) addToTimeline(event string, id int64) {
	p.timeline = append(p.timeline, &github.Timeline{ID: &id, Event: &event, CreatedAt: hubTime(time.Now()), SubmittedAt: hubTime(time.Now())})
}
