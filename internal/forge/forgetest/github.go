package forgetest

import (
	"crypto/rand"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/google/go-github/v88/github"

	"github.com/runagent/runagent/internal/forge"
)

// FakeGitHub is a GitHub Enterprise Server on loopback, with private repositories that real git serves.
// A request, an answer or a delivery that does not fit GitHub's OpenAPI description fails the test.
//
// As on GitHub, it refuses a second dismissal, the dismissal of a comment, an approval of one's own
// pull request or of a commit outside it, and a text of more than 65,536 characters. What GitHub
// does only sometimes is in Quirks. It is safe for concurrent use.
type FakeGitHub struct {
	t       testing.TB
	spec    *openapi3.T
	server  *httptest.Server
	traffic *Traffic
	root    string // Of the bare repositories.
	git     string

	mu           sync.Mutex
	quirks       Quirks
	limit        hubLimit
	serial       int64
	users        map[string]int64 // Their ids. A deleted user is missing.
	tokens       map[string]*hubToken
	permissions  map[string]map[string]string // Of each login's tokens, where a test has set any.
	repos        map[string]*hubRepo
	installation int64         // The App's, on acme; 0 if there is none.
	delivered    chan struct{} // Closed once the latest delivery is over.
}

// Quirks are what GitHub does only sometimes, or under some settings. The zero value has none.
type Quirks struct {
	// MergeableLater answers null to the first read of a pull request after its head or base moved.
	MergeableLater bool
	// MovingCommit moves the commit_id of approvals to the new head at a push.
	MovingCommit bool
	// DismissStale dismisses approvals at a push, and when the merge base changes, whatever the branch's Rule.
	DismissStale bool
	// DismissIgnored answers 200 to a dismissal, and leaves the review as it is.
	DismissIgnored bool
	// NullCommit shows the commit_id of reviews as null.
	NullCommit bool
	// JobMayNotApprove is the setting that keeps GitHub Actions from approving.
	JobMayNotApprove bool
	// Scopes replaces the scopes "repo" and "workflow" that users' tokens report. With FineGrained they report none.
	Scopes      string
	FineGrained bool
	// AppPulls and AppContents replace the App's permission "write".
	AppPulls, AppContents string
	// TokenLife replaces the hour that the App's tokens last.
	TokenLife time.Duration
}

type hubRepo struct {
	id       int64
	name     string
	git      *hubGit
	rights   map[string]string
	branches map[string]string
	pulls    []*hubPull
	hooks    []hubHook
	rules    map[string]Rule
	statuses []*hubStatus
	runs     []*hubCheckRun
	// dismissers may dismiss on main, besides admins. nil is no restriction.
	dismissers []string
	byRuleset  bool
}

type hubPull struct {
	// timeline has only its reviews, pushes and changes of base.
	timeline                  []*github.Timeline
	issue                     *hubIssue // nil for a pull request.
	repo                      *hubRepo
	id                        int64
	number                    int
	author, title, body       string
	branch, base              string
	head, before              string
	fork                      string // "" for a branch of the repository itself.
	forkTip                   string // Of the fork's branch, once that was pushed to.
	forkDeleted, open, draft  bool
	merged                    bool
	mergeCommit               string
	labels, reviewers         []string
	lastLabel, lastBase       string // For deliveries, as is lastReviewer.
	lastReviewer              string
	updated                   time.Time
	checked                   [2]string // The base and head that mergeable is about.
	mergeable                 bool
	reviews, comments, emojis []*hubNote
	lineComments              []*hubLineComment
	dismissals                []hubDismissal
}

// hubNote is a review, a comment or a reaction.
type hubNote struct {
	id            int64
	author, body  string
	state, commit string
	created       time.Time
}

var hubRights = map[string]string{"owner": "admin", "gate": "admin", "dev": "write", "builder": "write", "rabbit": "write", "outsider": "read"}

var hubStates = map[forge.State]string{forge.Approved: "APPROVED", forge.ChangesRequested: "CHANGES_REQUESTED", forge.Commented: "COMMENTED", Pending: "PENDING"}

// Pending makes FakeGitHub's Review leave a review that is not submitted.
const Pending forge.State = "pending"

// GitHub starts a fake that lasts as long as the test.
func GitHub(t testing.TB) *FakeGitHub {
	t.Helper()
	spec, err := gitHubSpec()
	if err != nil {
		t.Fatalf("load GitHub's OpenAPI description: %v", err)
	}
	git, err := exec.LookPath("git")
	if err != nil {
		t.Skip("git is not installed")
	}
	g := &FakeGitHub{
		t: t, spec: spec, traffic: &Traffic{}, root: t.TempDir(), git: git,
		users: map[string]int64{}, tokens: map[string]*hubToken{}, repos: map[string]*hubRepo{}, delivered: make(chan struct{}),
		permissions: map[string]map[string]string{},
	}
	close(g.delivered)
	for _, login := range []string{"acme", "ghost", hubAppLogin, JobLogin, "owner", "gate", "dev", "builder", "rabbit", "outsider"} {
		g.users[login] = g.nextID()
	}
	g.installation = g.nextID()
	g.server = httptest.NewUnstartedServer(g.traffic.wrap(g.handler()))
	g.server.Start()
	t.Cleanup(func() {
		g.server.CloseClientConnections() // An interceptor may hang until its client has gone.
		g.server.Close()
		g.Flush()
	})
	return g
}

func (g *FakeGitHub) lock() (unlock func()) {
	g.mu.Lock()
	return g.mu.Unlock
}

// nextID starts above 32 bits, where GitHub's ids are.
func (g *FakeGitHub) nextID() int64 {
	g.serial++
	return 1<<32 + g.serial
}

func (g *FakeGitHub) must(err error) {
	if err != nil {
		g.t.Helper()
		g.t.Fatalf("fake GitHub: %v", err)
	}
}

func (g *FakeGitHub) repo(name string) *hubRepo {
	repo := g.repos[strings.ToLower(name)]
	if repo == nil {
		g.t.Fatalf("fake GitHub has no repository %s", name)
	}
	return repo
}

func (g *FakeGitHub) pull(ref forge.Ref) *hubPull {
	pulls := g.repo(ref.Repo).pulls
	if ref.Number < 1 || ref.Number > len(pulls) {
		g.t.Fatalf("fake GitHub has no pull request %s", ref)
	}
	return pulls[ref.Number-1]
}

func (g *FakeGitHub) tip(repo *hubRepo, branch string) string {
	if repo.branches[branch] == "" {
		g.t.Fatalf("fake GitHub has no branch %s in %s", branch, repo.name)
	}
	return repo.branches[branch]
}

// Kind implements World.
func (g *FakeGitHub) Kind() string { return forge.GitHub }

// URL implements World.
func (g *FakeGitHub) URL() string { return g.server.URL }

// Traffic implements World.
func (g *FakeGitHub) Traffic() *Traffic { return g.traffic }

// SetQuirks replaces all of them.
func (g *FakeGitHub) SetQuirks(q Quirks) {
	defer g.lock()()
	g.quirks = q
}

// Token implements World. With JobLogin it gives the token of a GitHub Actions job.
func (g *FakeGitHub) Token(login string) string {
	defer g.lock()()
	if hubRights[login] == "" && login != JobLogin {
		g.t.Fatalf("fake GitHub has no user %s", login)
	}
	for secret, token := range g.tokens {
		if token.login == login {
			return secret
		}
	}
	secret := "ghp_" + (rand.Text() + rand.Text())[:36]
	if login == JobLogin {
		secret = hubInstallationToken()
	}
	g.tokens[secret] = &hubToken{login: login}
	return secret
}
