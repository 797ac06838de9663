package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/google/go-github/v88/github"
)

// tokenMargin is how long a token must still last when it is handed out, so that a fetch can finish with it.
const tokenMargin = 5 * time.Minute

// gitHubApp keeps a token for each account that an App is installed on.
type gitHubApp struct {
	g      *gitHub
	signer *ghinstallation.AppsTransport
	// self calls the API as the App itself.
	self   *github.Client
	owners sync.Map // An account's name in lower case, to a chan *appToken that holds one value: its lock and its cache.
}

// appToken is a token of one installation.
type appToken struct {
	secret  string
	renewAt time.Time
	client  *github.Client
}

func newGitHubApp(o Options, g *gitHub) (*gitHubApp, error) {
	signer, err := ghinstallation.NewAppsTransport(roundTripper(g.send), o.AppID, o.AppKey)
	if err != nil {
		return nil, errors.New("the App's key is not an RSA private key in PEM: generate one on the App's settings page")
	}
	signer.BaseURL = g.api
	self, err := g.client(github.WithTransport(signer))
	return &gitHubApp{g: g, signer: signer, self: self}, err
}

// with runs calls with a token for a repository, and again with a new one if that has expired or was revoked.
func (a *gitHubApp) with(ctx context.Context, owner, name string, calls func(*appToken) error) error {
	t, err := a.token(ctx, owner, name, nil)
	if err != nil {
		return err
	}
	if err = calls(t); statusOf(err) != http.StatusUnauthorized {
		return err
	}
	if t, err = a.token(ctx, owner, name, t); err != nil {
		return err
	}
	return calls(t)
}

// token returns one other than rejected. Callers that need a new one at the same time share it.
func (a *gitHubApp) token(ctx context.Context, owner, name string, rejected *appToken) (t *appToken, err error) {
	empty := make(chan *appToken, 1)
	empty <- nil
	entry, _ := a.owners.LoadOrStore(strings.ToLower(owner), empty)
	slot := entry.(chan *appToken)
	select {
	case t = <-slot:
		defer func() { slot <- t }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if t != nil && t != rejected && time.Now().Before(t.renewAt) {
		return t, nil
	}
	// An App that was removed and installed again has a new installation, so its id lives no longer than a token.
	installation, _, err := a.self.Apps.GetRepositoryInstallation(ctx, owner, name)
	if statusOf(err) == http.StatusNotFound {
		return nil, fmt.Errorf("the App is not installed on %s/%s: %w", owner, name, plain(err))
	} else if err != nil {
		return nil, plain(err)
	}
	return a.mint(ctx, installation.GetID())
}

// mint asks for a new token, since ghinstallation by itself keeps one that GitHub has revoked.
func (a *gitHubApp) mint(ctx context.Context, installation int64) (*appToken, error) {
	source := ghinstallation.NewFromAppsTransport(new(*a.signer), installation) // It writes to its signer.
	source.InstallationTokenOptions = &github.InstallationTokenOptions{}        // Without any it sends null, which GitHub's description does not allow.
	secret, err := source.Token(ctx)
	if failed, ok := errors.AsType[*ghinstallation.HTTPError](err); ok && failed.RootCause != nil {
		err = failed.RootCause
	}
	if err != nil {
		return nil, fmt.Errorf("get a token for the App: %w", err)
	}
	expires, _, err := source.Expiry()
	if err != nil {
		return nil, err
	}
	client, err := a.g.as(secret)
	return &appToken{secret: secret, renewAt: expires.Add(-tokenMargin), client: client}, err
}

func (g *gitHub) Installed(ctx context.Context) ([]string, error) {
	if g.app == nil {
		return nil, nil
	}
	repos, err := g.app.repos(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the App's repositories: %w", plain(err))
	}
	return repos, nil
}

func (a *gitHubApp) repos(ctx context.Context) (all []string, err error) {
	ids, err := collect(a.self.Apps.ListInstallationsIter(ctx, &fullPage), func(i *github.Installation) (int64, bool) {
		return i.GetID(), i.GetSuspendedAt().IsZero()
	})
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		t, err := a.mint(ctx, id)
		if statusOf(err) == http.StatusNotFound { // It was removed since it was listed.
			continue
		} else if err != nil {
			return nil, err
		}
		repos, err := collect(t.client.Apps.ListReposIter(ctx, &fullPage), func(r *github.Repository) (string, bool) {
			return strings.ToLower(r.GetFullName()), ValidRepo(r.GetFullName())
		})
		if err != nil {
			return nil, err
		}
		all = append(all, repos...)
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}
