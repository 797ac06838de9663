package forge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"code.gitea.io/sdk/gitea"
)

func (g *giteaForge) Issue(ctx context.Context, ref Ref) (Issue, error) {
	c, err := g.call(ctx, ref.Repo)
	if err != nil {
		return Issue{}, err
	}
	found, resp, err := c.GetIssue(c.owner, c.name, int64(ref.Number))
	if err == nil && found.Index != int64(ref.Number) {
		err = errors.New("the answer is not that issue")
	}
	if err != nil {
		return Issue{}, c.failed("read the issue "+ref.String(), resp, err)
	}
	return giteaIssue(ref.Repo, found), nil
}

func (g *giteaForge) LabelledIssues(ctx context.Context, repo, label string) ([]Issue, error) {
	c, err := g.call(ctx, repo)
	if err != nil {
		return nil, err
	}
	listed, err := giteaPages(c, "list the issues of "+repo, func(page gitea.ListOptions) ([]*gitea.Issue, *gitea.Response, error) {
		return c.ListRepoIssues(c.owner, c.name, gitea.ListIssueOption{
			ListOptions: page, State: gitea.StateOpen, Type: gitea.IssueTypeIssue, Labels: labelFilter(label),
		})
	})
	var issues []Issue
	for _, found := range listed {
		issues = append(issues, giteaIssue(repo, found))
	}
	return onlyLabelled(issues, label), err
}

// giteaEvent is an entry of an issue's timeline. The SDK's own type cannot read one that has a label.
type giteaEvent struct {
	Type    string      `json:"type"`
	User    *gitea.User `json:"user"`
	Created time.Time   `json:"created_at"`
	Label   gitea.Label `json:"label"`
	Review  int64       `json:"review_id"`
	// Body is "1" where the label was put on, and empty where it was taken off.
	Body string `json:"body"`
}

func (g *giteaForge) IssueEvents(ctx context.Context, ref Ref) (events []IssueEvent, err error) {
	timeline, err := g.timeline(ctx, ref)
	if err != nil {
		return nil, fmt.Errorf("list the events of %s: %w", ref, plain(err))
	}
	for _, e := range timeline {
		event := IssueEvent{Actor: giteaUser(e.User), Time: e.Created}
		if e.Type == "label" && e.Body == "1" {
			event.Labelled = e.Label.Name
		}
		events = append(events, event)
	}
	return events, nil
}

// timeline names no page, and so gets the whole list. Its pages would not tell where it ends.
func (g *giteaForge) timeline(ctx context.Context, ref Ref) (timeline []giteaEvent, err error) {
	if _, _, err := splitRepo(ref.Repo); err != nil {
		return nil, err
	}
	address := fmt.Sprintf("%s/api/v1/repos/%s/issues/%d/timeline", g.url, ref.Repo, ref.Number)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "token "+g.token)
	request.Header.Set("User-Agent", "runagent")
	answer, err := g.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = answer.Body.Close() }()
	if answer.StatusCode != http.StatusOK {
		return nil, &statusError{status: answer.StatusCode}
	}
	err = json.NewDecoder(answer.Body).Decode(&timeline)
	return timeline, err
}

func giteaIssue(repo string, i *gitea.Issue) Issue {
	issue := Issue{
		Ref: Ref{Repo: strings.ToLower(repo), Number: int(i.Index)}, URL: i.HTMLURL, Title: i.Title, Body: i.Body,
		Author: giteaUser(i.Poster), Open: i.State == gitea.StateOpen, IsPull: i.PullRequest != nil, Updated: i.Updated,
	}
	for _, label := range i.Labels {
		if label != nil {
			issue.Labels = append(issue.Labels, label.Name)
		}
	}
	return issue
}
