package forgetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/runagent/runagent/internal/forge"
)

// ReplyOnLine answers a line comment, in a review of its own.
func (g *FakeGitHub) ReplyOnLine(ref forge.Ref, to int64, login, body string) {
	defer g.lock()()
	p := g.pull(ref)
	first := g.lineComment(p, to)
	g.addLineComment(p, "COMMENTED", &hubLineComment{hubNote: g.note(login, body), path: first.path, line: first.line, replyTo: to})
}

// Resolve marks the conversation that begins with a line comment as resolved.
func (g *FakeGitHub) Resolve(ref forge.Ref, comment int64) {
	defer g.lock()()
	g.lineComment(g.pull(ref), comment).resolved = true
}

func (g *FakeGitHub) lineComment(p *hubPull, id int64) *hubLineComment {
	i := slices.IndexFunc(p.lineComments, func(c *hubLineComment) bool { return c.id == id && c.replyTo == 0 })
	if i < 0 {
		g.t.Fatalf("no conversation of pull request %d begins with comment %d", p.number, id)
	}
	return p.lineComments[i]
}

// serveThreads answers the one GraphQL query that the fake knows. The OpenAPI description does not cover it.
func (g *FakeGitHub) serveThreads(w http.ResponseWriter, r *http.Request) {
	var in struct {
		Query     string
		Variables struct {
			Owner, Name, After string
			Number             int
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&in); err != nil || !strings.Contains(in.Query, "reviewThreads(first: 100, after: $after)") {
		if r.Context().Err() == nil {
			g.t.Errorf("fake GitHub: %q is not a query that it knows: %v", in.Query, err)
		}
		http.Error(w, "unknown query", http.StatusBadRequest)
		return
	}
	defer g.lock()()
	_, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	login, asked := g.bearer(secret), in.Variables
	repo := g.repos[strings.ToLower(asked.Owner+"/"+asked.Name)]
	w.Header().Set("Content-Type", "application/json")
	if login == "" {
		http.Error(w, `{"message":"Bad credentials"}`, http.StatusUnauthorized)
		return
	} else if repo == nil || g.right(repo, login) == "none" || asked.Number < 1 || asked.Number > len(repo.pulls) {
		_, _ = fmt.Fprint(w, `{"data":{"repository":null},"errors":[{"type":"NOT_FOUND","message":"Could not resolve it."}]}`)
		return
	}
	var threads []string
	for _, c := range repo.pulls[asked.Number-1].lineComments {
		if c.replyTo == 0 {
			threads = append(threads, fmt.Sprintf(`{"isResolved":%t,"comments":{"nodes":[{"fullDatabaseId":"%d"}]}}`, c.resolved, c.id))
		}
	}
	from, _ := strconv.Atoi(asked.After)
	to := min(from+100, len(threads))
	page := fmt.Sprintf(`{"pageInfo":{"hasNextPage":%t,"endCursor":"%d"},"nodes":[%s]}`, to < len(threads), to, strings.Join(threads[from:to], ","))
	_, _ = fmt.Fprintf(w, `{"data":{"repository":{"pullRequest":{"reviewThreads":%s}}}}`, page)
}
