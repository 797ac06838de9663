package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-github/v88/github"
)

// threadsQuery is our only use of GraphQL. The REST API does not tell whether a conversation is resolved.
const threadsQuery = `query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
    pageInfo { hasNextPage endCursor }
    nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } }
  } } }
}`

type threadsRequest struct {
	Query     string `json:"query"`
	Variables struct {
		Owner  string `json:"owner"`
		Name   string `json:"name"`
		Number int    `json:"number"`
		After  string `json:"after,omitempty"`
	} `json:"variables"`
}

type threadsAnswer struct {
	Data struct {
		Repository struct {
			PullRequest struct{ ReviewThreads threadsPage }
		}
	}
	Errors []struct {
		Type, Message string
		Extensions    struct{ Code string }
	}
}

type threadsPage struct {
	PageInfo struct {
		HasNextPage bool
		EndCursor   string
	}
	Nodes []struct {
		IsResolved bool
		Comments   struct {
			Nodes []struct {
				ID int64 `json:"fullDatabaseId,string"`
			}
		}
	}
}

// resolvedThreads returns the ids of the comments with which the resolved conversations begin.
// It knows of none if the token may not ask, or the server is too old for the question.
func (g *gitHub) resolvedThreads(ctx context.Context, c *github.Client, owner, name string, number int) (map[int64]bool, error) {
	const mostPages = 100
	in, resolved := threadsRequest{Query: threadsQuery}, map[int64]bool{}
	in.Variables.Owner, in.Variables.Name, in.Variables.Number = owner, name, number
	for range mostPages {
		request, err := c.NewRequest(ctx, http.MethodPost, strings.TrimSuffix(g.api, "v3/")+"graphql", in)
		if err != nil {
			return nil, err
		}
		var answer threadsAnswer
		if _, err = c.Do(request, &answer); errors.Is(err, ErrForbidden) || errors.Is(err, ErrNotFound) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		if len(answer.Errors) > 0 {
			first := answer.Errors[0]
			if first.Type == "FORBIDDEN" || first.Type == "INSUFFICIENT_SCOPES" || first.Extensions.Code == "undefinedField" {
				return nil, nil
			}
			return nil, fmt.Errorf("ask which conversations are resolved: %s", oneLine(first.Message))
		}
		page := answer.Data.Repository.PullRequest.ReviewThreads
		for _, thread := range page.Nodes {
			if thread.IsResolved && len(thread.Comments.Nodes) > 0 {
				resolved[thread.Comments.Nodes[0].ID] = true
			}
		}
		if in.Variables.After = page.PageInfo.EndCursor; !page.PageInfo.HasNextPage {
			return resolved, nil
		}
	}
	return nil, errors.New("the forge's list of conversations does not come to an end")
}
