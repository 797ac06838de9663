package forgetest

import (
	"code.gitea.io/sdk/gitea"

	"github.com/runagent/runagent/internal/forge"
)

func (w *giteaWorld) OpenIssue(repo, author, title, body string) forge.Ref {
	w.t.Helper()
	owner, name := giteaNames(repo)
	issue, _, err := w.as(author).CreateIssue(owner, name, gitea.CreateIssueOption{Title: title, Body: body})
	w.must(err)
	return forge.Ref{Repo: repo, Number: int(issue.Index)}
}

func (w *giteaWorld) LabelIssue(ref forge.Ref, login, label string) {
	w.t.Helper()
	owner, name, number := giteaPlace(ref)
	_, _, err := w.as(login).AddIssueLabels(owner, name, number, gitea.IssueLabelsOption{Labels: []int64{w.label(ref.Repo, label)}})
	w.must(err)
}

func (w *giteaWorld) UnlabelIssue(ref forge.Ref, label string) {
	w.t.Helper()
	w.SetLabel(ref, label, false)
}

func (w *giteaWorld) EditIssue(ref forge.Ref, body string) {
	w.t.Helper()
	w.editIssue(ref, w.issue(ref).Poster.UserName, gitea.EditIssueOption{Body: &body})
}

func (w *giteaWorld) CommentOnIssue(ref forge.Ref, login, body string) {
	w.t.Helper()
	owner, name, number := giteaPlace(ref)
	_, _, err := w.as(login).CreateIssueComment(owner, name, number, gitea.CreateIssueCommentOption{Body: body})
	w.must(err)
}

func (w *giteaWorld) CloseIssue(ref forge.Ref) {
	w.t.Helper()
	w.editIssue(ref, "owner", gitea.EditIssueOption{State: new(gitea.StateClosed)})
}

func (w *giteaWorld) IssueOpen(ref forge.Ref) bool {
	w.t.Helper()
	return w.issue(ref).State == gitea.StateOpen
}

func (w *giteaWorld) issue(ref forge.Ref) *gitea.Issue {
	w.t.Helper()
	issue, _, err := w.as(giteaAdmin).GetIssue(giteaPlace(ref))
	w.must(err)
	return issue
}

func (w *giteaWorld) editIssue(ref forge.Ref, login string, change gitea.EditIssueOption) {
	w.t.Helper()
	owner, name, number := giteaPlace(ref)
	_, _, err := w.as(login).EditIssue(owner, name, number, change)
	w.must(err)
}
