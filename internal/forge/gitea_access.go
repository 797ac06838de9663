package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"code.gitea.io/sdk/gitea"
)

func (g *giteaForge) Access(ctx context.Context, repo string) (Access, error) {
	c, err := g.call(ctx, repo)
	if err != nil {
		return Access{}, err
	}
	me, resp, err := c.GetMyUserInfo()
	if err != nil {
		return Access{}, c.failed("ask whose token it is", resp, err)
	}
	access := Access{Login: me.UserName}
	mend := fmt.Sprintf("add %s as Administrator at %s/%s/settings/collaboration", me.UserName, g.url, repo)
	switch r, err := c.repository(); {
	case errors.Is(err, ErrNotFound):
		access.Lacks = fmt.Sprintf("%s does not exist, or %s may not see it: check the name, or %s", repo, me.UserName, mend)
	case err != nil:
		return Access{}, err
	case r.Permissions == nil || !r.Permissions.Admin:
		access.Lacks = fmt.Sprintf("only an admin of %s may dismiss a review, even their own: %s", repo, mend)
	case r.Archived:
		access.Lacks = fmt.Sprintf("%s is archived: unarchive it at %s/%s/settings", repo, g.url, repo)
	default:
		if scope := c.missingScope(); scope != "" {
			access.Lacks = fmt.Sprintf("the token lacks the scope %s: make one with write:repository, write:issue and read:user at %s/user/settings/applications", scope, g.url)
		}
	}
	return access, nil
}

// missingScope asks to delete a review and a comment that cannot exist. Gitea does not tell a
// token's scopes, but checks them before it looks for either.
func (c giteaCall) missingScope() string {
	switch {
	case lacksScope(c.DeletePullReview(c.owner, c.name, 0, 0)):
		return "write:repository"
	case lacksScope(c.DeleteIssueComment(c.owner, c.name, 0)):
		return "write:issue"
	}
	return ""
}

func lacksScope(resp *gitea.Response, err error) bool {
	return err != nil && resp != nil && resp.StatusCode == http.StatusForbidden && strings.Contains(err.Error(), "scope")
}

func (g *giteaForge) May(ctx context.Context, repo string, right Right) (Permission, error) {
	c, err := g.call(ctx, repo)
	if err != nil {
		return Permission{}, err
	}
	r, err := c.repository() // Whoever may read it may read its statuses.
	if err != nil {
		return Permission{}, err
	}
	newToken := func(scope string) (Permission, error) {
		return Permission{Lacks: fmt.Sprintf("make a token with the scope %s at %s/user/settings/applications", scope, g.url)}, nil
	}
	switch right {
	case ReadReactions, WriteComments:
		if lacksScope(c.DeleteIssueComment(c.owner, c.name, 0)) {
			return newToken("write:issue")
		}
	case Push, WriteStatuses:
		// The first request of a push alone would not tell: Gitea admits any reader, who may push to refs/for/.
		if r.Permissions == nil || !r.Permissions.Push {
			return Permission{Lacks: fmt.Sprintf("give the account the right to write, at %s/%s/settings/collaboration", g.url, repo)}, nil
		}
		if lacksScope(c.DeletePullReview(c.owner, c.name, 0, 0)) {
			return newToken("write:repository")
		}
		if right == Push {
			_, refusal, err := admitsPush(ctx, g.client, withToken(g.url, repo, g.token))
			return Permission{Lacks: refusal}, c.failed("try a push to "+repo, nil, err)
		}
	}
	return Permission{}, nil
}
