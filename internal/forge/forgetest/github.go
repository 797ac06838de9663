package forgetest

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-git/go-git/v5/plumbing"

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
	serial       int64
	users        map[string]int64 // Their ids. A deleted user is missing.
	tokens       map[string]*hubToken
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
	// DismissStale dismisses approvals at a push.
	DismissStale bool
	// DismissIgnored answers 200 to a dismissal, and leaves the review as it is.
	DismissIgnored bool
	// NullCommit shows the commit_id of reviews as null.
	NullCommit bool
	// JobMayNotApprove is the setting that keeps GitHub Actions from approving.
	JobMayNotApprove bool
	// Scopes replaces the scope "repo" that users' tokens report. With FineGrained they report none.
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
	// dismissers may dismiss on main, besides admins. nil is no restriction.
	dismissers []string
	byRuleset  bool
}

type hubPull struct {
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
	labels, reviewers         []string
	lastLabel, lastBase       string // For deliveries, as is lastReviewer.
	lastReviewer              string
	updated                   time.Time
	checked                   [2]string // The base and head that mergeable is about.
	mergeable                 bool
	reviews, comments, emojis []*hubNote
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
		t: t, spec: spec, traffic: NewTraffic(), root: t.TempDir(), git: git,
		users: map[string]int64{}, tokens: map[string]*hubToken{}, repos: map[string]*hubRepo{}, delivered: make(chan struct{}),
	}
	close(g.delivered)
	for _, login := range []string{"acme", "ghost", hubAppLogin, JobLogin, "owner", "gate", "dev", "builder", "rabbit", "outsider"} {
		g.users[login] = g.nextID()
	}
	g.installation = g.nextID()
	g.server = httptest.NewUnstartedServer(g.traffic.Wrap(g.handler()))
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

// NewRepo implements World.
func (g *FakeGitHub) NewRepo(files map[string]string) string {
	defer g.lock()()
	repo := &hubRepo{id: g.nextID(), name: fmt.Sprintf("acme/repo%d", len(g.repos)+1), rights: map[string]string{}, branches: map[string]string{}}
	var err error
	repo.git, err = newHubGit(g.git, g.root, repo.name)
	g.must(err)
	g.repos[repo.name] = repo
	first, err := repo.git.commit("", "owner", g.nextID(), files)
	g.must(err)
	g.must(g.moveBranch(repo, "main", first))
	return repo.name
}

// Commit implements World. With from and a branch that exists, it is a forced push.
func (g *FakeGitHub) Commit(repo, branch, from string, files map[string]string) string {
	defer g.lock()()
	r := g.repo(repo)
	parent := cmp.Or(r.branches[from], from)
	if from == "" {
		parent = g.tip(r, branch)
	}
	commit, err := r.git.commit(parent, "dev", g.nextID(), files)
	g.must(err)
	g.must(g.moveBranch(r, branch, commit))
	return commit
}

// Push adds a commit to a pull request, also to one from a fork, and returns its id.
func (g *FakeGitHub) Push(ref forge.Ref, files map[string]string) string {
	defer g.lock()()
	p := g.pull(ref)
	commit, err := p.repo.git.commit(cmp.Or(p.forkTip, p.head), p.author, g.nextID(), files)
	g.must(err)
	if p.fork == "" {
		g.must(g.moveBranch(p.repo, p.branch, commit))
	} else if p.forkTip = commit; p.open {
		g.must(g.moveHead(p, commit))
		g.changed(p, "synchronize")
	}
	return commit
}

func (g *FakeGitHub) moveBranch(repo *hubRepo, branch, commit string) error {
	if err := repo.git.setRef("refs/heads/"+branch, commit); err != nil {
		return err
	}
	repo.branches[branch] = commit
	for _, p := range repo.pulls {
		if p.open && p.fork == "" && p.branch == branch && p.head != commit {
			if err := g.moveHead(p, commit); err != nil {
				return err
			}
			g.changed(p, "synchronize")
		}
	}
	return nil
}

func (g *FakeGitHub) moveHead(p *hubPull, commit string) error {
	p.before, p.head = p.head, commit
	for _, review := range p.reviews {
		if review.state == "APPROVED" && g.quirks.DismissStale {
			review.state = "DISMISSED"
		} else if review.state == "APPROVED" && g.quirks.MovingCommit {
			review.commit = commit
		}
	}
	return p.repo.git.setRef(fmt.Sprintf("refs/pull/%d/head", p.number), commit)
}

// Open implements World.
func (g *FakeGitHub) Open(repo, author, branch, base, title, body string) forge.Ref {
	defer g.lock()()
	r := g.repo(repo)
	return g.mustOpen(&hubPull{repo: r, author: author, branch: branch, base: base, title: title, body: body}, g.tip(r, branch))
}

// OpenFork implements World.
func (g *FakeGitHub) OpenFork(repo string, files map[string]string) forge.Ref {
	return g.OpenForkFrom(repo, "outsider", "patch", files)
}

// OpenForkFrom implements World. The fork has only a name: its commits are fetched from the repository.
// Maintainers may push to it, as is GitHub's default.
func (g *FakeGitHub) OpenForkFrom(repo, author, branch string, files map[string]string) forge.Ref {
	defer g.lock()()
	r := g.repo(repo)
	head, err := r.git.commit(g.tip(r, "main"), author, g.nextID(), files)
	g.must(err)
	fork := author + strings.TrimPrefix(r.name, "acme")
	return g.mustOpen(&hubPull{repo: r, author: author, fork: fork, branch: branch, base: "main", title: "A change from a fork"}, head)
}

// PushFork implements World.
func (g *FakeGitHub) PushFork(ref forge.Ref, files map[string]string) string {
	return g.Push(ref, files)
}

func (g *FakeGitHub) mustOpen(p *hubPull, head string) forge.Ref {
	g.tip(p.repo, p.base)
	g.must(g.open(p, head))
	return forge.Ref{Repo: p.repo.name, Number: p.number}
}

func (g *FakeGitHub) open(p *hubPull, head string) error {
	p.repo.pulls = append(p.repo.pulls, p)
	p.id, p.number, p.open = g.nextID(), len(p.repo.pulls), true
	err := g.moveHead(p, head)
	g.changed(p, "opened")
	return err
}

// Merge implements World. Pull requests against the deleted branch take its base, as on GitHub.
func (g *FakeGitHub) Merge(ref forge.Ref, squash bool) {
	defer g.lock()()
	p := g.pull(ref)
	if !p.open || p.draft {
		g.t.Fatalf("%s is closed or a draft", ref)
	}
	commit, err := p.repo.git.merge(g.tip(p.repo, p.base), p.head, fmt.Sprintf("%s (#%d)\n", p.title, p.number), squash)
	g.must(err)
	p.open, p.merged = false, true
	g.must(g.moveBranch(p.repo, p.base, commit))
	g.changed(p, "closed")
	if p.fork != "" {
		return
	}
	g.must(p.repo.git.store.RemoveReference(plumbing.NewBranchReferenceName(p.branch)))
	delete(p.repo.branches, p.branch)
	for _, other := range p.repo.pulls {
		if other.open && other.base == p.branch {
			other.lastBase, other.base = other.base, p.base
			g.changed(other, "edited")
		} else if other.open && other.fork == "" && other.branch == p.branch {
			other.open = false
			g.changed(other, "closed")
		}
	}
}

// RequestReview implements World. A review by that user ends the request.
func (g *FakeGitHub) RequestReview(ref forge.Ref, login string, on bool) {
	defer g.lock()()
	p := g.pull(ref)
	g.must(g.checkReviewer(p, login))
	g.setReviewer(p, login, on)
}

func (g *FakeGitHub) setReviewer(p *hubPull, login string, on bool) {
	i := slices.Index(p.reviewers, login)
	if on == (i >= 0) {
		return
	}
	if p.lastReviewer = login; on {
		p.reviewers = append(p.reviewers, login)
		g.changed(p, "review_requested")
	} else {
		p.reviewers = slices.Delete(p.reviewers, i, i+1)
		g.changed(p, "review_request_removed")
	}
}

// DeleteFork implements World. That closes the pull request.
func (g *FakeGitHub) DeleteFork(ref forge.Ref) {
	defer g.lock()()
	p := g.pull(ref)
	if p.fork == "" {
		g.t.Fatalf("%s is not from a fork", ref)
	}
	p.forkDeleted, p.open = true, false
	g.changed(p, "closed")
}

// Retarget implements World.
func (g *FakeGitHub) Retarget(ref forge.Ref, base string) {
	defer g.lock()()
	p := g.pull(ref)
	g.tip(p.repo, base)
	p.lastBase, p.base = p.base, base
	g.changed(p, "edited")
}

// SetDraft implements World.
func (g *FakeGitHub) SetDraft(ref forge.Ref, draft bool) {
	defer g.lock()()
	if p := g.pull(ref); p.draft != draft {
		p.draft = draft
		g.changed(p, map[bool]string{true: "converted_to_draft", false: "ready_for_review"}[draft])
	}
}

// SetOpen implements World. A closed pull request does not follow its branch until it is reopened.
func (g *FakeGitHub) SetOpen(ref forge.Ref, open bool) {
	defer g.lock()()
	p := g.pull(ref)
	if p.open == open {
		return
	}
	if p.merged {
		g.t.Fatalf("%s is merged", ref)
	}
	tip := cmp.Or(p.forkTip, p.head)
	if p.fork == "" && open {
		tip = g.tip(p.repo, p.branch)
	}
	if p.open = open; open && p.head != tip {
		g.must(g.moveHead(p, tip))
	}
	g.changed(p, map[bool]string{true: "reopened", false: "closed"}[open])
}

// SetLabel implements World.
func (g *FakeGitHub) SetLabel(ref forge.Ref, label string, on bool) {
	defer g.lock()()
	g.setLabel(g.pull(ref), label, on)
}

func (g *FakeGitHub) setLabel(p *hubPull, label string, on bool) (changed bool) {
	i := slices.IndexFunc(p.labels, func(l string) bool { return strings.EqualFold(l, label) })
	if on == (i >= 0) {
		return false
	}
	if p.lastLabel = label; on {
		p.labels = append(p.labels, label)
		g.changed(p, "labeled")
	} else {
		p.labels = slices.Delete(p.labels, i, i+1)
		g.changed(p, "unlabeled")
	}
	return true
}

// SetPermission implements World. It also takes "none", which hides the repository, and the App's login.
func (g *FakeGitHub) SetPermission(repo, login, permission string) {
	defer g.lock()()
	if !slices.Contains([]string{"admin", "write", "read", "none"}, permission) {
		g.t.Fatalf("fake GitHub has no permission %q", permission)
	}
	g.repo(repo).rights[login] = permission
}

// RestrictDismissal lets only admins and these logins dismiss reviews of pull requests against main,
// by a ruleset or else by the branch's protection.
func (g *FakeGitHub) RestrictDismissal(repo string, byRuleset bool, logins ...string) {
	defer g.lock()()
	r := g.repo(repo)
	r.dismissers, r.byRuleset = append([]string{}, logins...), byRuleset
}

// DeleteUser makes a user null in reviews, comments and reactions, and "ghost" in pull requests.
func (g *FakeGitHub) DeleteUser(login string) {
	defer g.lock()()
	delete(g.users, login)
}

// Review implements World.
func (g *FakeGitHub) Review(ref forge.Ref, login string, state forge.State, body string) int64 {
	defer g.lock()()
	if hubStates[state] == "" {
		g.t.Fatalf("a review cannot be submitted as %q", state)
	}
	review, err := g.review(g.pull(ref), login, hubStates[state], body, "")
	g.must(err)
	return review.id
}

// Dismiss implements World.
func (g *FakeGitHub) Dismiss(ref forge.Ref, id int64) {
	defer g.lock()()
	p := g.pull(ref)
	review := findNote(p.reviews, id)
	if review == nil {
		g.t.Fatalf("%s has no review %d", ref, id)
	}
	g.must(g.dismiss(p, review))
}

// React implements World.
func (g *FakeGitHub) React(ref forge.Ref, login, content string) {
	defer g.lock()()
	p := g.pull(ref)
	if !slices.ContainsFunc(p.emojis, func(n *hubNote) bool { return n.author == login && n.body == content }) {
		p.emojis = append(p.emojis, g.note(login, content))
	}
}

func (g *FakeGitHub) note(author, body string) *hubNote {
	return &hubNote{id: g.nextID(), author: author, body: body, created: time.Now()}
}

func findNote(notes []*hubNote, id int64) *hubNote {
	if i := slices.IndexFunc(notes, func(n *hubNote) bool { return n.id == id }); i >= 0 {
		return notes[i]
	}
	return nil
}

// Approvals implements World. A newer review does not dismiss an older one here, as it does on Gitea.
func (g *FakeGitHub) Approvals(ref forge.Ref, login string) (approvals []forge.Review) {
	defer g.lock()()
	for _, n := range g.pull(ref).reviews {
		if n.author == login && n.state == "APPROVED" {
			approvals = append(approvals, forge.Review{ID: n.id, Author: forge.User{Login: login, Bot: isBot(login)}, State: forge.Approved, Body: n.body, Commit: n.commit})
		}
	}
	return approvals
}

// Comments implements World.
func (g *FakeGitHub) Comments(ref forge.Ref, login string) (bodies []string) {
	defer g.lock()()
	for _, n := range g.pull(ref).comments {
		if n.author == login {
			bodies = append(bodies, n.body)
		}
	}
	return bodies
}

// Body implements World.
func (g *FakeGitHub) Body(ref forge.Ref) string {
	defer g.lock()()
	return g.pull(ref).body
}

// Labels implements World.
func (g *FakeGitHub) Labels(ref forge.Ref) []string {
	defer g.lock()()
	return append([]string(nil), g.pull(ref).labels...)
}
