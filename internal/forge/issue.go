package forge

import (
	"context"
	"slices"
	"strings"
	"time"
)

// Issues is the part of a [Forge] that reads issues. They share their numbers with pull requests.
type Issues interface {
	// Issue also answers for the number of a pull request, and says so.
	Issue(ctx context.Context, ref Ref) (Issue, error)
	// LabelledIssues lists the open issues that have a label, oldest first and without pull requests.
	// It costs one request for each page.
	LabelledIssues(ctx context.Context, repo, label string) ([]Issue, error)
	// IssueEvents lists what people have done to an issue, comments included, oldest first.
	// Neither forge lists an edit of the body.
	IssueEvents(ctx context.Context, ref Ref) ([]IssueEvent, error)
}

// Issue is an issue.
type Issue struct {
	Ref
	URL, Title, Body string
	Author           User
	Open, IsPull     bool
	Labels           []string
	// Updated has whole seconds. An edit, a label and a comment each move it.
	Updated time.Time
}

// HasLabel ignores case, as GitHub does.
func (i Issue) HasLabel(label string) bool {
	return slices.ContainsFunc(i.Labels, func(has string) bool { return strings.EqualFold(has, label) })
}

// IssueEvent is something that was done to an issue.
type IssueEvent struct {
	Actor User
	Time  time.Time
	// Labelled is the label that it put on, or "". The labels of a template are put on by the issue's author.
	Labelled string
}

// labelFilter is what a forge is asked to filter by. Both read a comma as the end of a name.
func labelFilter(label string) []string {
	if strings.Contains(label, ",") {
		return nil
	}
	return []string{label}
}

// onlyLabelled sorts a forge's list, and does not rely on its filter: Gitea ignores a label that it does not know.
func onlyLabelled(issues []Issue, label string) []Issue {
	issues = slices.DeleteFunc(issues, func(i Issue) bool { return i.IsPull || !i.Open || !i.HasLabel(label) })
	slices.SortFunc(issues, func(a, b Issue) int { return a.Number - b.Number })
	return slices.CompactFunc(issues, func(a, b Issue) bool { return a.Number == b.Number })
}
