package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-github/v88/github"
)

func (g *gitHub) Issue(ctx context.Context, ref Ref) (issue Issue, err error) {
	err = g.in(ctx, ref.Repo, "read the issue "+ref.String(), func(c *github.Client, owner, name string) error {
		found, _, err := c.Issues.Get(ctx, owner, name, ref.Number)
		switch {
		case statusOf(err) == http.StatusGone: // It was deleted, or the repository has turned issues off.
			return ErrNotFound
		case err != nil:
			return explainIssues(err)
		case found.GetNumber() != ref.Number:
			return errors.New("the answer is not that issue")
		}
		issue = gitHubIssue(ref.Repo, found)
		return nil
	})
	return issue, err
}

func (g *gitHub) LabelledIssues(ctx context.Context, repo, label string) (issues []Issue, err error) {
	err = g.in(ctx, repo, "list the issues of "+repo, func(c *github.Client, owner, name string) error {
		options := &github.IssueListByRepoOptions{State: "open", Labels: labelFilter(label), ListOptions: fullPage}
		issues, err = collect(c.Issues.ListByRepoIter(ctx, owner, name, options), func(i *github.Issue) (Issue, bool) {
			return gitHubIssue(repo, i), true
		})
		return explainIssues(err)
	})
	return onlyLabelled(issues, label), err
}

func (g *gitHub) IssueEvents(ctx context.Context, ref Ref) (events []IssueEvent, err error) {
	err = g.in(ctx, ref.Repo, "list the events of "+ref.String(), func(c *github.Client, owner, name string) error {
		timeline := c.Issues.ListIssueTimelineIter(ctx, owner, name, ref.Number, new(fullPage))
		events, err = collect(timeline, func(e *github.Timeline) (IssueEvent, bool) {
			event := IssueEvent{Actor: gitHubUser(e.GetActor()), Time: e.GetCreatedAt().Time}
			if e.GetEvent() == "labeled" {
				event.Labelled = e.GetLabel().GetName()
			}
			// The actor of these did nothing: someone else named them.
			return event, e.GetEvent() != "mentioned" && e.GetEvent() != "subscribed" && e.GetEvent() != "assigned"
		})
		return explainIssues(err)
	})
	return events, err
}

// explainIssues names the permission that reviewing does without.
func explainIssues(err error) error {
	if statusOf(err) == http.StatusForbidden {
		return fmt.Errorf("%w; the token or the App needs the permission Issues (read)", plain(err))
	}
	return err
}

func gitHubIssue(repo string, i *github.Issue) Issue {
	issue := Issue{
		Ref: Ref{Repo: strings.ToLower(repo), Number: i.GetNumber()}, URL: i.GetHTMLURL(), Title: i.GetTitle(), Body: i.GetBody(),
		Author: gitHubUser(i.GetUser()), Open: i.GetState() == "open", IsPull: i.IsPullRequest(), Updated: i.GetUpdatedAt().Time,
	}
	for _, label := range i.Labels {
		issue.Labels = append(issue.Labels, label.GetName())
	}
	return issue
}
