package forgetest

import "github.com/runagent/runagent/internal/forge"

// Issues is what the people of a [World] do with issues. Merging into main closes those that a keyword names.
type Issues interface {
	// OpenIssue opens an issue. It takes the next number, as a pull request would.
	OpenIssue(repo, author, title, body string) forge.Ref
	// LabelIssue has a user put a label on, which need not exist yet. Gitea lets only a writer do so.
	LabelIssue(ref forge.Ref, login, label string)
	// UnlabelIssue takes a label off, as owner.
	UnlabelIssue(ref forge.Ref, label string)
	// EditIssue replaces the body, as its author.
	EditIssue(ref forge.Ref, body string)
	// CommentOnIssue adds a comment.
	CommentOnIssue(ref forge.Ref, login, body string)
	// CloseIssue closes it, as owner.
	CloseIssue(ref forge.Ref)
	// IssueOpen reports whether it is open. Gitea closes one a moment after the merge.
	IssueOpen(ref forge.Ref) bool
}
