package forge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"code.gitea.io/sdk/gitea"
	"github.com/tidwall/gjson"
)

// giteaCall is a client for one call about one repository, as the SDK keeps the context in its client.
type giteaCall struct {
	*gitea.Client
	forge       *giteaForge
	ctx         context.Context
	owner, name string
}

func (g *giteaForge) call(ctx context.Context, repo string) (giteaCall, error) {
	owner, name, err := splitRepo(repo)
	if err != nil {
		return giteaCall{}, err
	}
	// With no version, the SDK does not ask the server for one.
	client, err := gitea.NewClient(g.url, gitea.SetGiteaVersion(""), gitea.SetHTTPClient(g.client),
		gitea.SetToken(g.token), gitea.SetUserAgent("runagent"), gitea.SetContext(ctx))
	return giteaCall{client, g, ctx, owner, name}, err
}

func (c giteaCall) repository() (*gitea.Repository, error) {
	r, resp, err := c.GetRepo(c.owner, c.name)
	return r, c.failed("read "+c.owner+"/"+c.name, resp, err)
}

// address is that of a path beneath the repository, in the API.
func (c giteaCall) address(path string) string {
	return fmt.Sprintf("%s/api/v1/repos/%s/%s/%s", c.forge.url, c.owner, c.name, path)
}

// get reads a path beneath the repository into answer, where the SDK lacks a parameter or a field.
func (c giteaCall) get(path string, answer any) (*gitea.Response, error) {
	request, err := http.NewRequestWithContext(c.ctx, http.MethodGet, c.address(path), nil)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"token " + c.forge.token}, "User-Agent": {"runagent"}}
	resp, err := c.forge.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	body, _ := io.ReadAll(resp.Body) // It is in memory.
	if resp.StatusCode != http.StatusOK {
		return &gitea.Response{Response: resp}, errors.New(gjson.GetBytes(body, "message").String())
	}
	return &gitea.Response{Response: resp}, json.Unmarshal(body, answer)
}

// failed says in one line what could not be done, or is nil if err is.
func (c giteaCall) failed(what string, resp *gitea.Response, err error) error {
	switch {
	case err == nil:
		return nil
	case c.ctx.Err() != nil:
		err = c.ctx.Err()
	case resp != nil && resp.StatusCode/100 != 2:
		message := err.Error()
		if strings.HasPrefix(message, "unknown API error") { // The SDK quotes what is not JSON, such as a proxy's page.
			message = ""
		}
		err = &statusError{resp.StatusCode, message}
	}
	return fmt.Errorf("%s: %w", what, plain(err))
}

// giteaPages reads a whole list, or none of it.
//
// A short page does not end it: the server may cap the size, and it counts other people's pending
// reviews but leaves them out. The fullest page so far is the least that the size can be.
func giteaPages[T any](c giteaCall, what string, list func(gitea.ListOptions) ([]*T, *gitea.Response, error)) ([]*T, error) {
	const maxRequests = 1000
	var all []*T
	page, size, before := 1, 1, 0
	for range maxRequests {
		items, resp, err := list(gitea.ListOptions{Page: page, PageSize: 50})
		if err != nil {
			return nil, c.failed(what, resp, err)
		}
		total, err := strconv.Atoi(resp.Header.Get("X-Total-Count"))
		if err != nil {
			return nil, c.failed(what, resp, errors.New("the header X-Total-Count is missing: let any proxy pass it on"))
		}
		if total < before {
			// Something left the list, which may have moved another entry to a page already read.
			all, page, before = nil, 1, 0
			continue
		}
		size, before = max(size, len(items)), total
		all = append(all, slices.DeleteFunc(items, func(item *T) bool { return item == nil })...)
		if page*size >= total {
			return all, nil
		}
		page++
	}
	return nil, fmt.Errorf("%s: the list has no end after %d requests", what, maxRequests)
}
