package forge_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"code.gitea.io/sdk/gitea"

	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/forge/forgetest"
)

// giteaScene can also do what only Gitea knows, through its SDK.
type giteaScene struct {
	*scene
	name   string
	number int64
}

func onGitea(t *testing.T) giteaScene {
	t.Helper()
	t.Parallel()
	s := newScene(t, forgetest.Gitea(t))
	return giteaScene{s, strings.TrimPrefix(s.repo, "acme/"), int64(s.ref.Number)}
}

func (s giteaScene) sdk(login string) *gitea.Client {
	client, err := gitea.NewClient(s.URL(), gitea.SetToken(s.Token(login)), gitea.SetGiteaVersion(""))
	s.ok(err)
	return client
}

func TestGiteaOnlyAdminsDismiss(t *testing.T) {
	s := onGitea(t)
	ours := s.approve()
	s.SetPermission(s.repo, "gate", "write")
	access, err := s.gate.Access(s.ctx, s.repo)
	s.ok(err)
	if !strings.Contains(access.Lacks, "add gate as Administrator at "+s.URL()+"/"+s.repo) {
		t.Errorf("a writer lacks %q", access.Lacks)
	}
	s.fails("a writer dismisses", s.gate.Dismiss(s.ctx, s.ref, ours.ID, "Stale."), "403")
	_, err = s.gate.CanWrite(s.ctx, s.repo, "dev")
	s.fails("a writer asks about another", err, "403")

	_, err = s.sdk("owner").DeleteCollaborator("acme", s.name, "gate")
	s.ok(err)
	access, err = s.gate.Access(s.ctx, s.repo)
	s.ok(err)
	s.same("it is told that it may not see", strings.Contains(access.Lacks, "gate may not see it"), true)
	s.same("dismissing unseen is not found", errors.Is(s.gate.Dismiss(s.ctx, s.ref, ours.ID, "Stale."), forge.ErrNotFound), true)
	s.same("standing", s.Approvals(s.ref, "gate"), []forge.Review{ours})

	s.SetPermission(s.repo, "gate", "admin")
	_, _, err = s.sdk("siteadmin").EditRepo("acme", s.name, gitea.EditRepoOption{Archived: new(true)})
	s.ok(err)
	access, err = s.gate.Access(s.ctx, s.repo)
	s.ok(err)
	s.same("it is told of the archive", strings.Contains(access.Lacks, "unarchive"), true)
}

func TestGiteaTokenScopes(t *testing.T) {
	s := onGitea(t)
	for _, scope := range []string{"write:repository", "write:issue"} {
		access, err := s.connect(forge.Options{URL: s.URL(), Token: s.Token("gate without " + scope)}).Access(s.ctx, s.repo)
		s.ok(err)
		s.same(access.Lacks, strings.Contains(access.Lacks, "lacks the scope "+scope), true)
	}
}

func TestGiteaClosePushReopen(t *testing.T) {
	s := onGitea(t)
	earlier := s.approve()
	ours := s.approve()
	s.same("an approval replaces the earlier one", s.Approvals(s.ref, "gate"), []forge.Review{ours})
	s.same("the earlier one", s.reviews()[0].State, forge.Dismissed)

	s.SetOpen(s.ref, false)
	s.fails("dismissing when closed", s.gate.Dismiss(s.ctx, s.ref, ours.ID, "Stale."), "403")
	s.ok(s.gate.Dismiss(s.ctx, s.ref, earlier.ID, "Stale."))
	_, err := s.gate.Approve(s.ctx, s.ref, s.head, "Fine.")
	s.fails("approving when closed", err, "422")

	await := s.listen(s.Hook)
	head := s.Commit(s.repo, "topic", "", map[string]string{"a.txt": "2\n"})
	// After a pause, refs/pull/N/head and the list of pull requests keep the old head for good. Pull must not.
	time.Sleep(3 * time.Second)
	s.SetOpen(s.ref, true)
	await("the new head", func(p forge.Pull) bool { return p.Ref == s.ref && p.Open && p.Head == head })
	s.same("the head", s.pull(s.ref).Head, head)
	s.same("the approval of the old head", s.reviews()[1], ours)
	s.ok(s.gate.Dismiss(s.ctx, s.ref, ours.ID, "Stale."))
	s.same("standing", len(s.Approvals(s.ref, "gate")), 0)
}

// merge leaves the branch in place.
func (s giteaScene) merge(ref forge.Ref, style gitea.MergeStyle) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		merged, _, err := s.sdk("owner").MergePullRequest("acme", s.name, int64(ref.Number), gitea.MergePullRequestOption{Style: style})
		if s.ok(err); merged {
			return
		}
	}
	s.t.Fatalf("%s was never merged", ref)
}

func TestGiteaMergedHead(t *testing.T) {
	s := onGitea(t)
	dir := s.clone()
	for _, style := range []gitea.MergeStyle{gitea.MergeStyleMerge, gitea.MergeStyleSquash, gitea.MergeStyleRebase} {
		branch := string(style)
		s.Commit(s.repo, branch, s.head, map[string]string{branch: "1\n"})
		ref := s.Open(s.repo, "dev", branch, "main", "Add", "")
		// The merge follows a push at once.
		s.git(dir, "fetch")
		s.git(dir, "checkout", branch)
		head := s.commitIn(dir, branch+".txt")
		s.ok(s.push(dir, "dev", "HEAD:"+branch))
		s.merge(ref, style)
		s.Commit(s.repo, branch, "", map[string]string{branch: "2\n"})
		s.same("the head after a "+branch, s.pull(ref).Head, head)
	}
}

func TestGiteaMergedAfterReopening(t *testing.T) {
	s := onGitea(t)
	for i, c := range []struct{ pushed, squash bool }{{true, false}, {true, true}, {false, true}} {
		branch := fmt.Sprint("b", i)
		want := s.Commit(s.repo, branch, "main", map[string]string{branch: "1\n"})
		ref := s.Open(s.repo, "dev", branch, "main", "Add", "")
		s.Commit(s.repo, "main", "", map[string]string{"other": branch})
		s.SetOpen(ref, false)
		if c.pushed {
			want = s.Commit(s.repo, branch, "", map[string]string{branch: "2\n"})
			time.Sleep(3 * time.Second) // Gitea's queue handles the push while it is still closed.
		}
		s.SetOpen(ref, true)
		s.Merge(ref, c.squash)
		s.capPages(nil)
		got := s.pull(ref).Head
		// A slow queue lets Gitea learn of the push after all.
		if c.pushed && c.squash && got != want {
			want = s.git(s.clone(), "rev-parse", "main")
		}
		s.same(fmt.Sprintf("the head with %+v", c), got, want)
	}
}

func TestGiteaAGitIsNoOwnBranch(t *testing.T) {
	s := onGitea(t)
	dir, await := s.clone(), s.listen(s.Hook)
	head := s.commitIn(dir, "b.txt")
	s.ok(s.push(dir, "outsider", "HEAD:refs/for/main/topic"))
	delivered := *await("the pull request", func(p forge.Pull) bool { return p.Head == head }).Pull
	for _, p := range []forge.Pull{delivered, s.pull(delivered.Ref), s.openPulls()[1]} {
		s.same("its author, head, repository and branch", []string{p.Author.Login, p.Head, p.HeadRepo, p.HeadBranch}, []string{"outsider", head, "", ""})
	}
}

func TestGiteaMaintainersMayPush(t *testing.T) {
	s := onGitea(t)
	ref := s.OpenFork(s.repo, map[string]string{"b.txt": "1\n"})
	for _, may := range []bool{true, false} {
		_, _, err := s.sdk("outsider").EditPullRequest("acme", s.name, int64(ref.Number), gitea.EditPullRequestOption{AllowMaintainerEdit: &may})
		s.ok(err)
		s.same("maintainers may push", s.pull(ref).MaintainersMayPush, may)
	}
}

func TestGiteaReviewList(t *testing.T) {
	s := onGitea(t)
	// Our own pending review is listed. Those of others are counted but hidden, and here fill a page.
	for _, login := range []string{"builder", "rabbit", "gate"} {
		_, _, err := s.sdk(login).CreatePullReview("acme", s.name, s.number, gitea.CreatePullReviewOptions{State: gitea.ReviewStatePending, Body: "Hm."})
		s.ok(err)
	}
	_, err := s.sdk("dev").CreateReviewRequests("acme", s.name, s.number, gitea.PullReviewRequestOptions{Reviewers: []string{"outsider"}})
	s.ok(err)
	id := s.Review(s.ref, "owner", forge.ChangesRequested, "No.")
	want := []forge.Review{{ID: id, Author: forge.User{Login: "owner"}, State: forge.ChangesRequested, Body: "No.", Commit: s.head}}
	s.same("the reviews", s.reviews(), want)
	s.capPages(nil)
	s.same("the reviews in pages", s.reviews(), want)

	ours := s.approve()
	s.same("an approval takes over our pending review", s.Approvals(s.ref, "gate"), []forge.Review{ours})
	_, err = s.sdk("gate").DeletePullReview("acme", s.name, s.number, ours.ID)
	s.ok(err)
	s.ok(s.gate.Dismiss(s.ctx, s.ref, ours.ID, "Stale."))

	s.Traffic().Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r)
		_, _ = answer.Body.WriteTo(w)
	})
	_, err = s.gate.Reviews(s.ctx, s.ref)
	s.fails("behind a proxy that drops headers", err, "X-Total-Count")
}

func TestGiteaListShrinksBetweenPages(t *testing.T) {
	s := onGitea(t)
	var want, got []forge.Ref
	for _, branch := range []string{"b", "c"} {
		s.Commit(s.repo, branch, "main", map[string]string{branch: "1\n"})
		want = append(want, s.Open(s.repo, "dev", branch, "main", "Add "+branch, ""))
	}
	var once sync.Once
	s.capPages(func(r *http.Request) {
		if r.URL.Query().Get("page") == "2" {
			once.Do(func() { s.SetOpen(s.ref, false) })
		}
	})
	for _, pull := range s.openPulls() {
		got = append(got, pull.Ref)
	}
	s.same("open", got, want)
}

func TestGiteaAddresses(t *testing.T) {
	s := onGitea(t)
	s.Traffic().Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		http.StripPrefix("/code", next).ServeHTTP(w, r)
	})
	for _, path := range []string{"/code", "/code/", "/code/api/v1", "/code/api/v1/"} {
		remote, err := s.connect(forge.Options{URL: s.URL() + path, Token: s.Token("gate")}).Remote(s.ctx, s.repo)
		s.ok(err)
		s.same(path, remote.URL, s.URL()+"/code/"+s.repo+".git")
		s.same("requests", s.Traffic().Requests(), []string{"GET /code/api/v1/repos/" + s.repo})
	}
}

func TestGiteaFormDelivery(t *testing.T) {
	s := onGitea(t)
	await := s.listen(func(_, url, secret string) {
		_, _, err := s.sdk("owner").CreateRepoHook("acme", s.name, gitea.CreateHookOption{
			Type: gitea.HookTypeGitea, Active: true, Events: []string{"pull_request_label"},
			Config: map[string]string{"url": url, "secret": secret, "content_type": "form"},
		})
		s.ok(err)
	})
	s.SetLabel(s.ref, "hold", true)
	s.same("the text", await("the label", func(p forge.Pull) bool { return len(p.Labels) == 1 }).Pull.Body, "Because <b> & ü.")
	_, err := s.sdk("owner").ClearIssueLabels("acme", s.name, s.number)
	s.ok(err)
	s.same("the action", await("no label", func(forge.Pull) bool { return true }).Action, "label_cleared")
}
