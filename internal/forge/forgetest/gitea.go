package forgetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"code.gitea.io/sdk/gitea"

	"github.com/runagent/runagent/internal/forge"
)

// giteaPatience bounds every wait for Gitea, generously for a busy machine.
const giteaPatience = 2 * time.Minute

// giteaSerial makes names unique among the worlds that share the server.
var giteaSerial atomic.Int64

type giteaWorld struct {
	t        testing.TB
	server   *giteaServer
	url, dir string
	traffic  *Traffic
	// mu is held to make a fork or a label only once.
	mu sync.Mutex
}

// Gitea is a World on a real Gitea, whose repositories are private. The first call starts the server,
// which all worlds of the process share and Stop ends. It skips the test where the program is
// neither in the folder $RUNAGENT_TEST_TOOLS nor on PATH.
func Gitea(t testing.TB) World {
	t.Helper()
	if err := startGitea(); errors.Is(err, errNoGitea) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	w := &giteaWorld{t: t, server: &sharedGitea, dir: t.TempDir(), traffic: &Traffic{}}
	target, err := url.Parse(w.server.url)
	w.must(err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) {
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
	proxy := httptest.NewUnstartedServer(w.traffic.wrap(forward))
	// The test's context ends before Close waits, which frees a request that was made to hang.
	proxy.Config.BaseContext = func(net.Listener) context.Context { return t.Context() }
	proxy.Start()
	t.Cleanup(proxy.Close)
	w.url = proxy.URL
	return w
}

func (w *giteaWorld) Kind() string      { return forge.Gitea }
func (w *giteaWorld) URL() string       { return w.url }
func (w *giteaWorld) Traffic() *Traffic { return w.traffic }

func (w *giteaWorld) Token(login string) string {
	w.t.Helper()
	token, ok := w.server.tokens[login]
	if !ok {
		w.t.Fatalf("gitea has no user %q", login)
	}
	return token
}

func (w *giteaWorld) NewRepo(files map[string]string) string {
	w.t.Helper()
	name := fmt.Sprintf("project%d", giteaSerial.Add(1))
	repo := "acme/" + name
	_, _, err := w.as(giteaAdmin).CreateOrgRepo("acme", gitea.CreateRepoOption{Name: name, Private: true, DefaultBranch: "main"})
	w.must(err)
	for login, permission := range giteaRights {
		w.SetPermission(repo, login, permission)
	}
	w.git(repo, nil, "init", "--quiet", "--bare")
	w.push(repo, "dev", w.commit(repo, "dev", "", files), "main", repo)
	w.await("the first commit of "+repo, func() bool {
		got, _, err := w.as(giteaAdmin).GetRepo("acme", name)
		w.must(err)
		return !got.Empty
	})
	return repo
}

func (w *giteaWorld) Commit(repo, branch, from string, files map[string]string) string {
	w.t.Helper()
	return w.advance(repo, repo, "dev", branch, w.fetch(repo, repo, cmp.Or(from, "refs/heads/"+branch)), files)
}

// advance puts a commit on a branch of target, which is repo itself or a fork of it.
func (w *giteaWorld) advance(repo, target, login, branch, parent string, files map[string]string) string {
	w.t.Helper()
	id := w.commit(repo, login, parent, files)
	w.push(repo, login, id, branch, target)
	w.awaitHead(repo, target, branch, id)
	return id
}

// awaitHead waits until the open pull requests from a branch of target are listed with the head id.
// The list is the last to show a new head.
func (w *giteaWorld) awaitHead(repo, target, branch, id string) {
	w.t.Helper()
	owner, name := giteaNames(repo)
	w.await("the new head of "+branch, func() bool {
		pulls := giteaAll(w, func(page gitea.ListOptions) ([]*gitea.PullRequest, *gitea.Response, error) {
			return w.as(giteaAdmin).ListRepoPullRequests(owner, name, gitea.ListPullRequestsOptions{ListOptions: page, State: gitea.StateOpen})
		})
		for _, pull := range pulls {
			if pull.Head.Repository != nil && pull.Head.Repository.FullName == target && pull.Head.Name == branch && pull.Head.Sha != id {
				return false
			}
		}
		return true
	})
}

func (w *giteaWorld) Open(repo, author, branch, base, title, body string) forge.Ref {
	w.t.Helper()
	owner, name := giteaNames(repo)
	pull, _, err := w.as(author).CreatePullRequest(owner, name, gitea.CreatePullRequestOption{Head: branch, Base: base, Title: title, Body: body})
	w.must(err)
	return forge.Ref{Repo: repo, Number: int(pull.Index)}
}

func (w *giteaWorld) OpenFork(repo string, files map[string]string) forge.Ref {
	w.t.Helper()
	return w.OpenForkFrom(repo, "outsider", fmt.Sprintf("fork%d", giteaSerial.Add(1)), files)
}

// OpenForkFrom uses one fork for all of an author's pull requests to a repository, as Gitea allows a user no second one.
func (w *giteaWorld) OpenForkFrom(repo, author, branch string, files map[string]string) forge.Ref {
	w.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	owner, name := giteaNames(repo)
	if _, _, err := w.as(author).GetRepo(author, name); err != nil {
		_, _, err = w.as(author).CreateFork(owner, name, gitea.CreateForkOption{})
		w.must(err)
	}
	w.push(repo, author, w.commit(repo, author, w.fetch(repo, repo, "refs/heads/main"), files), branch, author+"/"+name)
	return w.Open(repo, author, author+":"+branch, "main", "A change from a fork", "")
}

func (w *giteaWorld) PushFork(ref forge.Ref, files map[string]string) string {
	w.t.Helper()
	fork, branch := w.fork(ref)
	return w.advance(ref.Repo, fork.FullName, fork.Owner.UserName, branch, w.fetch(ref.Repo, fork.FullName, "refs/heads/"+branch), files)
}

func (w *giteaWorld) DeleteFork(ref forge.Ref) {
	w.t.Helper()
	fork, _ := w.fork(ref)
	_, err := w.as(fork.Owner.UserName).DeleteRepo(giteaNames(fork.FullName))
	w.must(err)
}

func (w *giteaWorld) fork(ref forge.Ref) (fork *gitea.Repository, branch string) {
	w.t.Helper()
	head := w.pull(ref).Head
	if head.Repository == nil || !head.Repository.Fork {
		w.t.Fatalf("%s has no fork", ref)
	}
	return head.Repository, head.Name
}

func (w *giteaWorld) Merge(ref forge.Ref, squash bool) {
	w.t.Helper()
	owner, name, number := giteaPlace(ref)
	pull := w.pull(ref)
	how := giteaMerge(pull, squash)
	how.ForceMerge = true
	w.await(ref.String()+" as mergeable", func() bool {
		merged, resp, err := w.as("owner").MergePullRequest(owner, name, number, how)
		w.must(err)
		if merged {
			return true
		}
		// 405 is also its answer while it looks for conflicts. Its queue can lose that task, and reading the pull request renews it.
		if pull = w.pull(ref); resp.StatusCode != http.StatusMethodNotAllowed || pull.State != gitea.StateOpen || pull.Draft {
			w.t.Fatalf("gitea does not merge %s: %s", ref, resp.Status)
		}
		return false
	})
	w.await(ref.String()+" as merged", func() bool { return w.pull(ref).HasMerged })
}

func giteaMerge(pull *gitea.PullRequest, squash bool) gitea.MergePullRequestOption {
	how := gitea.MergePullRequestOption{Style: gitea.MergeStyleMerge, DeleteBranchAfterMerge: new(pull.Head.RepoID == pull.Base.RepoID)}
	if squash {
		how.Style = gitea.MergeStyleSquash
	}
	return how
}

func (w *giteaWorld) RequestReview(ref forge.Ref, login string, on bool) {
	w.t.Helper()
	owner, name, number := giteaPlace(ref)
	change := w.as("owner").DeleteReviewRequests
	if on {
		change = w.as("owner").CreateReviewRequests
	}
	_, err := change(owner, name, number, gitea.PullReviewRequestOptions{Reviewers: []string{login}})
	w.must(err)
}

func (w *giteaWorld) Retarget(ref forge.Ref, base string) {
	w.t.Helper()
	w.edit(ref, gitea.EditPullRequestOption{Base: base})
}

func (w *giteaWorld) SetDraft(ref forge.Ref, draft bool) {
	w.t.Helper()
	title := strings.TrimPrefix(w.pull(ref).Title, "WIP: ")
	if draft {
		title = "WIP: " + title
	}
	w.edit(ref, gitea.EditPullRequestOption{Title: title})
}

func (w *giteaWorld) SetOpen(ref forge.Ref, open bool) {
	w.t.Helper()
	state := gitea.StateClosed
	if open {
		state = gitea.StateOpen
	}
	w.edit(ref, gitea.EditPullRequestOption{State: &state})
}

func (w *giteaWorld) SetLabel(ref forge.Ref, label string, on bool) {
	w.t.Helper()
	owner, name, number := giteaPlace(ref)
	id := w.label(ref.Repo, label)
	var err error
	if on {
		_, _, err = w.as("owner").AddIssueLabels(owner, name, number, gitea.IssueLabelsOption{Labels: []int64{id}})
	} else {
		_, err = w.as("owner").DeleteIssueLabel(owner, name, number, id)
	}
	w.must(err)
}

// label finds or makes a repository's label.
func (w *giteaWorld) label(repo, label string) int64 {
	w.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	owner, name := giteaNames(repo)
	for _, known := range giteaAll(w, func(page gitea.ListOptions) ([]*gitea.Label, *gitea.Response, error) {
		return w.as(giteaAdmin).ListRepoLabels(owner, name, gitea.ListLabelsOptions{ListOptions: page})
	}) {
		if known.Name == label {
			return known.ID
		}
	}
	made, _, err := w.as(giteaAdmin).CreateLabel(owner, name, gitea.CreateLabelOption{Name: label, Color: "#888888"})
	w.must(err)
	return made.ID
}

func (w *giteaWorld) SetPermission(repo, login, permission string) {
	w.t.Helper()
	owner, name := giteaNames(repo)
	_, err := w.as(giteaAdmin).AddCollaborator(owner, name, login, gitea.AddCollaboratorOption{Permission: new(gitea.AccessMode(permission))})
	w.must(err)
}

func (w *giteaWorld) Review(ref forge.Ref, login string, state forge.State, body string) int64 {
	w.t.Helper()
	event, ok := map[forge.State]gitea.ReviewStateType{
		forge.Approved:         gitea.ReviewStateApproved,
		forge.ChangesRequested: gitea.ReviewStateRequestChanges,
		forge.Commented:        gitea.ReviewStateComment,
	}[state]
	if !ok {
		w.t.Fatalf("a review cannot be submitted as %q", state)
	}
	owner, name, number := giteaPlace(ref)
	review, _, err := w.as(login).CreatePullReview(owner, name, number, gitea.CreatePullReviewOptions{State: event, Body: body, CommitID: w.pull(ref).Head.Sha})
	w.must(err)
	return review.ID
}

func (w *giteaWorld) Dismiss(ref forge.Ref, id int64) {
	w.t.Helper()
	owner, name, number := giteaPlace(ref)
	_, err := w.as("owner").DismissPullReview(owner, name, number, id, gitea.DismissPullReviewOptions{Message: "Dismissed by the owner."})
	w.must(err)
}

func (w *giteaWorld) React(ref forge.Ref, login, content string) {
	w.t.Helper()
	owner, name, number := giteaPlace(ref)
	_, _, err := w.as(login).PostIssueReaction(owner, name, number, content)
	w.must(err)
}

func (w *giteaWorld) Hook(repo, url, secret string) {
	w.t.Helper()
	owner, name := giteaNames(repo)
	hook, _, err := w.as(giteaAdmin).CreateRepoHook(owner, name, gitea.CreateHookOption{
		Type: gitea.HookTypeGitea, Active: true, Events: []string{"pull_request"},
		Config: map[string]string{"url": url, "secret": secret, "content_type": "json"},
	})
	w.must(err)
	// The server outlives the test, and a late delivery must not reach the port's next user.
	w.t.Cleanup(func() {
		_, err := w.as(giteaAdmin).DeleteRepoHook(owner, name, hook.ID)
		w.must(err)
	})
}

func (w *giteaWorld) Approvals(ref forge.Ref, login string) (approvals []forge.Review) {
	w.t.Helper()
	owner, name, number := giteaPlace(ref)
	for _, r := range giteaAll(w, func(page gitea.ListOptions) ([]*gitea.PullReview, *gitea.Response, error) {
		return w.as(giteaAdmin).ListPullReviews(owner, name, number, gitea.ListPullReviewsOptions{ListOptions: page})
	}) {
		if r.State == gitea.ReviewStateApproved && !r.Dismissed && r.Reviewer.UserName == login {
			approvals = append(approvals, forge.Review{ID: r.ID, Author: forge.User{Login: login}, State: forge.Approved, Body: r.Body, Commit: r.CommitID})
		}
	}
	return approvals
}

func (w *giteaWorld) Comments(ref forge.Ref, login string) (bodies []string) {
	w.t.Helper()
	owner, name, number := giteaPlace(ref)
	comments, _, err := w.as(giteaAdmin).ListIssueComments(owner, name, number, gitea.ListIssueCommentOptions{}) // It has no pages.
	w.must(err)
	for _, comment := range comments {
		if comment.Poster.UserName == login {
			bodies = append(bodies, comment.Body)
		}
	}
	return bodies
}

func (w *giteaWorld) Body(ref forge.Ref) string {
	w.t.Helper()
	return w.pull(ref).Body
}

func (w *giteaWorld) Labels(ref forge.Ref) (names []string) {
	w.t.Helper()
	for _, label := range w.pull(ref).Labels {
		names = append(names, label.Name)
	}
	return names
}

func (w *giteaWorld) pull(ref forge.Ref) *gitea.PullRequest {
	w.t.Helper()
	pull, _, err := w.as(giteaAdmin).GetPullRequest(giteaPlace(ref))
	w.must(err)
	return pull
}

func (w *giteaWorld) edit(ref forge.Ref, change gitea.EditPullRequestOption) {
	w.t.Helper()
	owner, name, number := giteaPlace(ref)
	_, _, err := w.as("owner").EditPullRequest(owner, name, number, change)
	w.must(err)
}

func (w *giteaWorld) as(login string) *gitea.Client {
	w.t.Helper()
	return w.server.client(gitea.SetToken(w.Token(login)))
}

func (w *giteaWorld) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatalf("gitea: %v", err)
	}
}

func (w *giteaWorld) await(what string, shown func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(giteaPatience); !shown(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("gitea never showed %s", what)
		}
	}
}

// giteaAll reads pages up to the first that is not full.
func giteaAll[T any](w *giteaWorld, list func(gitea.ListOptions) ([]T, *gitea.Response, error)) (all []T) {
	w.t.Helper()
	for page := (gitea.ListOptions{Page: 1, PageSize: 50}); ; page.Page++ {
		items, _, err := list(page)
		w.must(err)
		if all = append(all, items...); len(items) < page.PageSize {
			return all
		}
	}
}

func giteaNames(repo string) (owner, name string) {
	owner, name, _ = strings.Cut(repo, "/")
	return owner, name
}

func giteaPlace(ref forge.Ref) (owner, name string, number int64) {
	owner, name = giteaNames(ref.Repo)
	return owner, name, int64(ref.Number)
}
