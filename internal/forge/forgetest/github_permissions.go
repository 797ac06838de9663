package forgetest

import (
	"cmp"
	"net/http"
	"os/exec"
	"path/filepath"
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

// mayPushWorkflows takes a scope of a classic token, and a permission of the other kinds. No job has it.
func (g *FakeGitHub) mayPushWorkflows(login string) bool {
	if scopes, classic := g.scopes(login); classic {
		return strings.Contains(scopes, "workflow")
	}
	return login != JobLogin && g.permits(login, "workflows", true)
}

// hubWorkflowHook refuses a push whose new commits add or change a workflow, in GitHub's words.
const hubWorkflowHook = `#!/bin/sh
while read -r old new ref; do
	file=$(git log -c --format= --name-only --diff-filter=d "$new" --not --all -- .github/workflows | head -n 1)
	if [ -n "$file" ]; then
		printf 'refusing to allow a Personal Access Token to create or update workflow \140%s\140 without \140workflow\140 scope\n' "$file"
		exit 1
	fi
done
`

// pushEnv is what git needs besides hubGitEnv to take a push with this token.
func (g *FakeGitHub) pushEnv(secret string) ([]string, error) {
	if g.mayPushWorkflows(g.bearer(secret)) {
		return nil, nil
	}
	hooks := filepath.Join(g.root, "hooks")
	// Another test's child process could inherit a file that we wrote, and keep it from being run.
	write := exec.Command("/bin/sh", "-c", `mkdir -p "$0" && cat >"$0/pre-receive" && chmod +x "$0/pre-receive"`, hooks)
	write.Env, write.Stdin = []string{"PATH=/usr/bin:/bin"}, strings.NewReader(hubWorkflowHook)
	return []string{"PATH=/usr/bin:/bin", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=core.hooksPath", "GIT_CONFIG_VALUE_0=" + hooks}, write.Run()
}
