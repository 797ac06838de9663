package forgetest

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/go-github/v88/github"
)

const (
	// JobLogin is who all jobs of GitHub Actions are.
	JobLogin = "github-actions[bot]"

	hubAppID    = 4711
	hubAppSlug  = "gate-app"
	hubAppLogin = hubAppSlug + "[bot]"
)

var hubAppKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

type hubToken struct {
	login   string
	expires time.Time // Only the App's do.
}

func isBot(login string) bool { return strings.HasSuffix(login, "[bot]") }

// hubInstallationToken has the long form, with dots, dashes and underscores.
func hubInstallationToken() string {
	return fmt.Sprintf("ghs_%d_eyJ%s.%s-%s.%s_%s", hubAppID, rand.Text(), rand.Text(), rand.Text(), rand.Text(), rand.Text())
}

// App returns an App that is installed on all of acme's repositories.
func (g *FakeGitHub) App() (id int64, keyPEM []byte, login string) {
	key, err := hubAppKey()
	g.must(err)
	return hubAppID, pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), hubAppLogin
}

// ExpireTokens ends the App's tokens before their time.
func (g *FakeGitHub) ExpireTokens() {
	defer g.lock()()
	g.expireTokens()
}

func (g *FakeGitHub) expireTokens() {
	for secret, token := range g.tokens {
		if token.login == hubAppLogin {
			delete(g.tokens, secret)
		}
	}
}

// SetInstalled removes the App from acme, which ends its tokens, and with true installs it again under a new id.
func (g *FakeGitHub) SetInstalled(installed bool) {
	defer g.lock()()
	g.expireTokens()
	if g.installation = 0; installed {
		g.installation = g.nextID()
	}
}

// bearer returns whose token this is, or "".
func (g *FakeGitHub) bearer(secret string) string {
	token := g.tokens[secret]
	if token == nil || g.users[token.login] == 0 || !token.expires.IsZero() && time.Now().After(token.expires) {
		return ""
	}
	return token.login
}

// checkJWT admits the App itself.
func checkJWT(signed string) error {
	key, err := hubAppKey()
	if err != nil {
		return err
	}
	var claims jwt.RegisteredClaims
	_, err = jwt.ParseWithClaims(signed, &claims, func(*jwt.Token) (any, error) { return &key.PublicKey, nil },
		jwt.WithValidMethods([]string{"RS256"}), jwt.WithIssuer(strconv.Itoa(hubAppID)), jwt.WithExpirationRequired(), jwt.WithIssuedAt())
	if err != nil || claims.IssuedAt == nil || time.Until(claims.ExpiresAt.Time) > 10*time.Minute {
		return hubRefusal{http.StatusUnauthorized, "A JSON web token could not be decoded"}
	}
	return nil
}

// right is admin, write, read or none. For a bot it is what it may do with pull requests.
func (g *FakeGitHub) right(repo *hubRepo, login string) string {
	switch login {
	case hubAppLogin:
		return cmp.Or(repo.rights[login], g.quirks.AppPulls, "write")
	case JobLogin:
		return cmp.Or(repo.rights[login], "write")
	}
	return cmp.Or(repo.rights[login], hubRights[login], "none")
}

func (g *FakeGitHub) canWrite(repo *hubRepo, login string) bool {
	return g.right(repo, login) == "write" || g.right(repo, login) == "admin"
}

func (g *FakeGitHub) getUser(c *hubCall) (any, error) {
	if isBot(c.login) {
		return nil, errHubIntegration
	}
	user := g.showUser(c.login)
	user.UserViewType = new("private")
	return user, nil
}

func (g *FakeGitHub) showApp() *github.App {
	return &github.App{ID: new(int64(hubAppID)), Slug: new(hubAppSlug), Owner: g.showUser("acme")}
}

func (g *FakeGitHub) getApp(*hubCall) (any, error) { return g.showApp(), nil }

func (g *FakeGitHub) showInstallation() *github.Installation {
	level := func(permission string) *string {
		if level := g.level(hubAppLogin, permission); level != "none" {
			return &level
		}
		return nil
	}
	return &github.Installation{
		ID: new(g.installation), AppID: new(int64(hubAppID)), AppSlug: new(hubAppSlug), Account: g.showUser("acme"),
		Permissions: &github.InstallationPermissions{
			Metadata: new("read"), PullRequests: level("pull_requests"), Contents: level("contents"), Issues: level("issues"),
			Statuses: level("statuses"), Checks: level("checks"), Actions: level("actions"), Workflows: level("workflows"),
		},
	}
}

func (g *FakeGitHub) listInstallations(*hubCall) (any, error) {
	if g.installation == 0 {
		return []*github.Installation{}, nil
	}
	return []*github.Installation{g.showInstallation()}, nil
}

func (g *FakeGitHub) getInstallation(*hubCall) (any, error) {
	if g.installation == 0 {
		return nil, errHubNotFound
	}
	return g.showInstallation(), nil
}

func (g *FakeGitHub) createToken(c *hubCall) (any, error) {
	if g.installation == 0 || c.id("installation_id") != g.installation {
		return nil, errHubNotFound
	}
	secret, expires := hubInstallationToken(), time.Now().Add(cmp.Or(g.quirks.TokenLife, time.Hour))
	g.tokens[secret] = &hubToken{login: hubAppLogin, expires: expires}
	c.status = http.StatusCreated
	return github.InstallationToken{Token: &secret, ExpiresAt: hubTime(expires)}, nil
}

func (g *FakeGitHub) listInstalled(c *hubCall) (any, error) {
	if !isBot(c.login) {
		return nil, hubRefusal{http.StatusForbidden, "You must authenticate with an installation access token"}
	}
	var repos []*hubRepo
	for _, repo := range g.repos {
		if g.right(repo, c.login) != "none" {
			repos = append(repos, repo)
		}
	}
	slices.SortFunc(repos, func(a, b *hubRepo) int { return cmp.Compare(a.id, b.id) })
	return github.ListRepositories{TotalCount: new(len(repos)), Repositories: hubPage(c, repos, g.showRepo)}, nil
}

func (g *FakeGitHub) getPermission(c *hubCall) (any, error) {
	login := strings.ToLower(c.PathValue("username"))
	if g.users[login] == 0 {
		return nil, hubRefusal{http.StatusNotFound, login + " is not a user"}
	}
	right := g.right(c.repo, login)
	if isBot(login) {
		right = "none"
	}
	return github.RepositoryPermissionLevel{Permission: &right, RoleName: &right, User: g.showUser(login)}, nil
}
