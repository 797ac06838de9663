package forgetest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-github/v88/github"
)

// complaints takes the place of a test that is meant to fail.
type complaints struct {
	testing.TB
	said []string
}

func (c *complaints) Errorf(format string, a ...any) {
	c.said = append(c.said, fmt.Sprintf(format, a...))
}

func TestGitHubFailsTheTestOnMismatch(t *testing.T) {
	heard := &complaints{TB: t}
	g := GitHub(heard)
	repo := g.NewRepo(nil)
	g.Commit(repo, "topic", "main", nil)
	g.React(g.Open(repo, "dev", "topic", "main", "Title", ""), "rabbit", "no-such-emoji")
	for _, c := range [][4]string{
		{"POST", "/pulls/1/reviews", `{"event":"APPROVE"}`, ""},
		{"POST", "/pulls/1/reviews", `{"event":"APPROVED"}`, "the request does not fit"},
		{"POST", "/pulls/1/reviews", `{"event":"APPROVE","commit":"abc"}`, `unknown field "commit"`},
		{"PUT", "/pulls/1/reviews/1/dismissals", `{}`, `"message" is missing`},
		{"GET", "/pulls?limit=50", "", `unknown parameter "limit"`},
		{"GET", "/pulls/one", "", "the request does not fit"},
		{"POST", "/pulls/1/reviews/1/dismissals", `{"message":"x"}`, "not an operation"},
		{"GET", "/issues/1/reactions", "", "the answer does not fit"},
	} {
		heard.said = nil
		r := httptest.NewRequest(c[0], "/api/v3/repos/"+repo+c[1], strings.NewReader(c[2]))
		r.Header = http.Header{"Authorization": {"Bearer " + g.Token("gate")}, "Content-Type": {"application/json"}}
		g.handler().ServeHTTP(httptest.NewRecorder(), r)
		if said := strings.Join(heard.said, "\n"); (said == "") != (c[3] == "") || !strings.Contains(said, c[3]) {
			t.Errorf("%v: it said %q", c, said)
		}
	}
	if _, _, err := g.sign(hubEvent{Action: "closed", Pull: &github.PullRequest{State: new("shut")}}, ""); err == nil {
		t.Error("a delivery with an unknown state passed")
	}
}
