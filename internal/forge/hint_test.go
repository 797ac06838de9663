package forge_test

import (
	"testing"

	"github.com/runagent/runagent/internal/forge"
)

func TestHints(t *testing.T) {
	const repo = `"repository": {"full_name": "Acme/Shop"}`
	reviewed := forge.Hint{Reviewed: forge.Ref{Repo: "acme/shop", Number: 7}}
	for _, c := range []struct {
		event, body string
		want        forge.Hint
	}{
		{"pull_request_review", deliveredJSON("dismissed"), reviewed},
		{"pull_request_approved", deliveredForm(deliveredJSON("reviewed")), reviewed},
		{"pull_request_rejected", deliveredJSON("reviewed"), reviewed},
		{"push", `{"ref": "refs/heads/release/2", ` + repo + `}`, forge.Hint{Pushed: forge.Branch{Repo: "acme/shop", Name: "release/2"}}},
		{"push", `{"ref": "refs/tags/v2", ` + repo + `}`, forge.Hint{}},
		{"push", `{"ref": "refs/heads/main", "repository": {"full_name": "../.."}}`, forge.Hint{}},
		{"pull_request_review", `{` + repo + `}`, forge.Hint{}},
		{"pull_request_review", `null`, forge.Hint{}},
		{"issue_comment", deliveredJSON("edited"), forge.Hint{}},
	} {
		if got := forge.ParseHint(deliveredAs(c.event, "d"), []byte(c.body)); got != c.want {
			t.Errorf("%s with %s gives %+v", c.event, c.body, got)
		}
	}
}
