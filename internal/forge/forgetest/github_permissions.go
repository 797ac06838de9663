package forgetest

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

// hubPermissions are those of a fine-grained token, an App or a job that the fake knows.
var hubPermissions = []string{"actions", "checks", "contents", "issues", "pull_requests", "statuses", "workflows"}

// hubNeeds says which permissions admit to a path beneath a repository, by GitHub's tables of them. Any one
// will do: to read for a GET, else to write. The first entry whose text is in the path counts.
var hubNeeds = []struct {
	part  string
	anyOf []string
}{
	{"/reactions", []string{"issues"}}, // Also on a pull request.
	{"/issues/{issue_number}/", []string{"issues", "pull_requests"}},
	{"/issues/comments/", []string{"issues", "pull_requests"}},
	{"/issues", []string{"issues"}},
	{"/pulls", []string{"pull_requests"}},
	{"/statuses", []string{"statuses"}},
	{"/check-runs", []string{"checks"}},
	{"/actions/jobs/", []string{"actions"}},
	{"/rules/", nil},
	{"/protection", nil},
	{"/branches/", []string{"contents"}},
}

// SetTokenPermission makes a login's tokens fine-grained, and gives them "write", "read" or "none" of one permission,
// such as "statuses". Of the others they keep "write". It also takes the App's login, and JobLogin.
func (g *FakeGitHub) SetTokenPermission(login, permission, level string) {
	defer g.lock()()
	if !slices.Contains(hubPermissions, permission) || !slices.Contains([]string{"write", "read", "none"}, level) {
		g.t.Fatalf("fake GitHub has no permission %s: %s", permission, level)
	}
	if g.permissions[login] == nil {
		g.permissions[login] = map[string]string{}
	}
	g.permissions[login][permission] = level
}

// level is how much of a permission a login's tokens have.
func (g *FakeGitHub) level(login, permission string) string {
	level := g.permissions[login][permission]
	if login == hubAppLogin {
		level = cmp.Or(level, map[string]string{"pull_requests": g.quirks.AppPulls, "contents": g.quirks.AppContents}[permission])
	}
	return cmp.Or(level, "write")
}

func (g *FakeGitHub) permits(login, permission string, write bool) bool {
	level := g.level(login, permission)
	return level == "write" || level == "read" && !write
}

// scopes are those of a classic token. The other kinds have none.
func (g *FakeGitHub) scopes(login string) (scopes string, classic bool) {
	if isBot(login) || g.quirks.FineGrained || g.permissions[login] != nil {
		return "", false
	}
	return cmp.Or(g.quirks.Scopes, "read:org, repo, workflow"), true
}

// checkPermission refuses a call that the token's permissions do not cover.
func (g *FakeGitHub) checkPermission(path string, c *hubCall) error {
	for _, need := range hubNeeds {
		if !strings.Contains(path, need.part) {
			continue
		}
		permitted := func(permission string) bool { return g.permits(c.login, permission, c.Method != http.MethodGet) }
		switch {
		case need.anyOf == nil || slices.ContainsFunc(need.anyOf, permitted):
			return nil
		case isBot(c.login):
			return errHubIntegration
		}
		return hubRefusal{http.StatusForbidden, "Resource not accessible by personal access token"}
	}
	return nil
}
