package forgetest

import (
	"cmp"
	"fmt"
	"path"
	"time"

	"github.com/google/go-github/v88/github"
)

// These show the state as GitHub does. render turns a required field that is nil here into null.

func hubTime(t time.Time) *github.Timestamp {
	return &github.Timestamp{Time: t.UTC().Truncate(time.Second)}
}

func (g *FakeGitHub) showUser(login string) *github.User {
	if g.users[login] == 0 {
		return nil
	}
	kind := "User"
	if isBot(login) {
		kind = "Bot"
	} else if login == "acme" {
		kind = "Organization"
	}
	return &github.User{ID: new(g.users[login]), Login: &login, Type: &kind}
}

// showRepo spells the owner with a capital, as GitHub keeps the case that a name was given.
func (g *FakeGitHub) showRepo(r *hubRepo) *github.Repository {
	name := path.Base(r.name)
	return &github.Repository{
		ID: new(r.id), Name: &name, FullName: new("Acme/" + name), Owner: g.showUser("acme"), Private: new(true), DefaultBranch: new("main"),
		HTMLURL: new(g.server.URL + "/" + r.name), CloneURL: new("https://unused.invalid/" + r.name + ".git"),
	}
}

func (g *FakeGitHub) showPull(p *hubPull) *github.PullRequest {
	repo := g.showRepo(p.repo)
	head := &github.PullRequestBranch{Ref: new(p.branch), SHA: new(p.head)}
	if p.fork == "" {
		head.Label, head.User, head.Repo = new("acme:"+p.branch), repo.Owner, repo
	} else if owner := g.showUser(p.author); owner != nil && !p.forkDeleted {
		head.Label, head.User = new(p.author+":"+p.branch), owner
		head.Repo = &github.Repository{ID: new(p.id), Name: repo.Name, FullName: new(p.fork), Owner: owner, Fork: new(true)}
	}
	shown := &github.PullRequest{
		ID: new(p.id), Number: new(p.number), HTMLURL: new(fmt.Sprintf("%s/pull/%d", repo.GetHTMLURL(), p.number)),
		Title: new(p.title), User: cmp.Or(g.showUser(p.author), g.showUser("ghost")),
		State: new("closed"), Draft: new(p.draft), Labels: showLabels(p.labels), UpdatedAt: hubTime(p.updated), Head: head,
		Base: &github.PullRequestBranch{Label: new("acme:" + p.base), Ref: new(p.base), SHA: new(p.repo.branches[p.base]), User: repo.Owner, Repo: repo},
	}
	shown.Merged, shown.MaintainerCanModify = new(p.merged), new(p.open && p.fork != "")
	if p.merged {
		shown.MergedAt, shown.MergeCommitSHA = shown.UpdatedAt, new(p.mergeCommit)
	} else {
		shown.MergeCommitSHA = new(fmt.Sprintf("%040x", p.id)) // A trial merge, which is on no branch.
	}
	for _, login := range p.reviewers {
		if user := g.showUser(login); user != nil {
			shown.RequestedReviewers = append(shown.RequestedReviewers, user)
		}
	}
	if p.open {
		shown.State = new("open")
	}
	if p.body != "" {
		shown.Body = new(p.body)
	}
	return shown
}

// showListed leaves out what GitHub tells only of a single pull request.
func (g *FakeGitHub) showListed(p *hubPull) *github.PullRequest {
	shown := g.showPull(p)
	shown.Merged, shown.MaintainerCanModify = nil, nil
	return shown
}

func showLabels(names []string) []*github.Label {
	labels := []*github.Label{}
	for _, name := range names {
		labels = append(labels, &github.Label{Name: &name, Color: new("ededed"), Description: new("")})
	}
	return labels
}

func (g *FakeGitHub) showReview(n *hubNote) *github.PullRequestReview {
	review := &github.PullRequestReview{ID: new(n.id), User: g.showUser(n.author), Body: new(n.body), State: new(n.state)}
	if !g.quirks.NullCommit {
		review.CommitID = new(n.commit)
	}
	if n.state != "PENDING" {
		review.SubmittedAt = hubTime(n.created)
	}
	return review
}

func (g *FakeGitHub) showComment(n *hubNote) *github.IssueComment {
	return &github.IssueComment{ID: new(n.id), User: g.showUser(n.author), Body: new(n.body), CreatedAt: hubTime(n.created)}
}
