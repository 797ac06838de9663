package forge

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/go-github/v88/github"
	"github.com/tidwall/gjson"
)

// gitHubURLs gives the addresses of the site and of its API, from either.
func gitHubURLs(address string) (web, api string, err error) {
	if address == "" {
		address = "https://github.com"
	}
	u, err := url.Parse(address)
	if err != nil {
		return "", "", plain(err)
	}
	// github.com and the Enterprise Cloud sites under ghe.com keep their API on a host of its own.
	host := strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(u.Hostname()), "api."), "www.")
	if host == "github.com" || strings.HasSuffix(host, ".ghe.com") {
		return "https://" + host, "https://api." + host + "/", nil
	}
	web = strings.TrimSuffix(strings.TrimRight(u.String(), "/"), "/api/v3")
	return web, web + "/api/v3/", nil
}

// as calls the API with a token.
func (g *gitHub) as(token string) (*github.Client, error) {
	return g.client(github.WithTransport(roundTripper(g.send)), github.WithAuthToken(token))
}

func (g *gitHub) client(identity ...github.ClientOptionsFunc) (*github.Client, error) {
	return github.NewClient(append([]github.ClientOptionsFunc{
		github.WithHTTPClient(g.http), github.WithURLs(&g.api, &g.api), github.WithUserAgent("runagent"), github.WithDisableRateLimitCheck(),
	}, identity...)...)
}

// send makes a statusError of a refusal.
func (g *gitHub) send(r *http.Request) (*http.Response, error) {
	answer, err := g.http.Transport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if answer.StatusCode < 400 {
		return checkGitHubAnswer(r, answer)
	}
	body, _ := io.ReadAll(answer.Body) // It is in memory.
	return nil, &statusError{answer.StatusCode, gitHubMessage(body)}
}

var nextPage = regexp.MustCompile(`[?&]page=(\d+)[^>]*>; *rel="next"`)

// checkGitHubAnswer refuses two answers that go-github would take: nothing, which it reads as an
// empty list, and pages that never end.
func checkGitHubAnswer(r *http.Request, answer *http.Response) (*http.Response, error) {
	const mostPages = 1000
	if answer.StatusCode < 300 && r.Method == http.MethodGet {
		body, _ := io.ReadAll(answer.Body)
		if text := bytes.TrimSpace(body); !bytes.HasPrefix(text, []byte("{")) && !bytes.HasPrefix(text, []byte("[")) {
			return nil, fmt.Errorf("the forge answered %d, but not as GitHub's API does: check its URL", answer.StatusCode)
		}
		answer.Body = io.NopCloser(bytes.NewReader(body))
	}
	next := nextPage.FindStringSubmatch(answer.Header.Get("Link"))
	page, _ := strconv.Atoi(cmp.Or(r.URL.Query().Get("page"), "1"))
	if next != nil && (next[1] != strconv.Itoa(page+1) || page >= mostPages) {
		return nil, errors.New("the forge's list does not come to an end")
	}
	return answer, nil
}

// gitHubMessage reads a refusal. The reason for a 422 is in a list, of strings or of objects.
func gitHubMessage(body []byte) string {
	if !gjson.ValidBytes(body) {
		return ""
	}
	message := gjson.GetBytes(body, "message").String()
	for _, e := range gjson.GetBytes(body, "errors").Array() {
		if e.IsObject() && !e.Get("message").Exists() { // Only a field and a code, such as "head invalid".
			message += ": " + e.Get("field").String() + " " + e.Get("code").String()
		}
		if e.IsObject() {
			e = e.Get("message")
		}
		if e.String() != "" {
			message += ": " + e.String()
		}
	}
	return message
}

// in runs calls on a repository, and names what they were for in the error.
// For an App it runs them once more if GitHub turns the token away.
func (g *gitHub) in(ctx context.Context, repo, what string, calls func(c *github.Client, owner, name string) error) error {
	owner, name, err := splitRepo(repo)
	if err != nil {
		return err
	}
	if g.app == nil {
		err = calls(g.user, owner, name)
	} else {
		err = g.app.with(ctx, owner, name, func(t *appToken) error { return calls(t.client, owner, name) })
	}
	if err != nil {
		return fmt.Errorf("%s: %w", what, plain(err))
	}
	return nil
}

// collect reads all pages, and keeps what convert accepts.
func collect[From, To any](pages iter.Seq2[From, error], convert func(From) (To, bool)) (all []To, err error) {
	for item, err := range pages {
		if err != nil {
			return nil, err
		}
		if to, ok := convert(item); ok {
			all = append(all, to)
		}
	}
	return all, nil
}
