package forge_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/forge/forgetest"
)

// hubScene is a pull request by dev on the fake.
type hubScene struct {
	*forgetest.FakeGitHub
	t    testing.TB
	repo string
	ref  forge.Ref
	head string
}

func onGitHub(t testing.TB, quirks forgetest.Quirks) hubScene {
	s := hubScene{FakeGitHub: forgetest.GitHub(t), t: t}
	s.SetQuirks(quirks)
	s.repo = s.NewRepo(map[string]string{"a.txt": "one\n", "old/gone.txt": "x"})
	s.head = s.Commit(s.repo, "topic", "main", map[string]string{"a.txt": "two\n", "old/gone.txt": "", "new/deep/b.txt": "b"})
	s.ref = s.Open(s.repo, "dev", "topic", "main", "Title", "")
	return s
}

// as connects as a user, as a job, or as "app".
func (s hubScene) as(login string) forge.Forge {
	o := forge.Options{Kind: forge.GitHub, URL: s.URL()}
	if login == "app" {
		o.AppID, o.AppKey, _ = s.App()
	} else {
		o.Token = s.Token(login)
	}
	return hubOK(forge.New(o))(s.t)
}

func hubOK[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// hubWant checks for an error with this text, or with "" for none.
func hubWant(t testing.TB, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want %q", err, text)
	}
}

func (s hubScene) minted() (n int) {
	for _, r := range s.Traffic().Requests() {
		if strings.HasSuffix(r, "/access_tokens") {
			n++
		}
	}
	return n
}

func TestGitHubAccess(t *testing.T) {
	type quirks = forgetest.Quirks
	restrict := func(byRuleset bool, logins ...string) func(hubScene) {
		return func(s hubScene) { s.RestrictDismissal(s.repo, byRuleset, logins...) }
	}
	appReads := func(logins ...string) func(hubScene) {
		return func(s hubScene) {
			s.SetPermission(s.repo, "gate-app[bot]", "admin")
			s.RestrictDismissal(s.repo, false, logins...)
		}
	}
	for _, c := range []struct {
		name, as        string
		quirks          quirks
		prepare         func(hubScene)
		lacks, unproved string
	}{
		{name: "admin", as: "gate", prepare: restrict(false)},
		{name: "writer", as: "builder", unproved: "only admins can read"},
		{name: "reader", as: "outsider", lacks: "Write role"},
		{name: "hidden", as: "gate", prepare: func(s hubScene) { s.SetPermission(s.repo, "gate", "none") }, lacks: "cannot see it"},
		{name: "narrow token", as: "gate", quirks: quirks{Scopes: "public_repo, repo:status"}, lacks: `scope "repo"`},
		{name: "fine-grained token", as: "gate", quirks: quirks{FineGrained: true}, unproved: "fine-grained"},
		{name: "in a ruleset", as: "gate", prepare: restrict(true, "gate")},
		{name: "not in a ruleset", as: "gate", prepare: restrict(true, "dev"), unproved: "ruleset 1 restricts"},
		{name: "job", as: forgetest.JobLogin, unproved: "pull-requests: write"},
		{name: "App", as: "app", unproved: "only admins can read"},
		{name: "App, unprotected", as: "app", prepare: func(s hubScene) { s.SetPermission(s.repo, "gate-app[bot]", "admin") }},
		{name: "App, listed", as: "app", prepare: appReads("gate-app[bot]")},
		{name: "App, not listed", as: "app", prepare: appReads("dev"), lacks: "does not let gate-app[bot] dismiss"},
		{name: "App, reads pull requests", as: "app", quirks: quirks{AppPulls: "read"}, lacks: "Pull requests: Read and write"},
		{name: "App, reads contents", as: "app", quirks: quirks{AppContents: "read"}, unproved: "may not count"},
		{name: "App, removed", as: "app", prepare: func(s hubScene) { s.SetInstalled(false) }, lacks: "not installed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := onGitHub(t, c.quirks)
			if c.prepare != nil {
				c.prepare(s)
			}
			got := hubOK(s.as(c.as).Access(t.Context(), s.repo))(t)
			login, special := map[string]string{"app": "gate-app[bot]", forgetest.JobLogin: ""}[c.as]
			if !special {
				login = c.as
			}
			says := func(got, want string) bool { return (got == "") == (want == "") && strings.Contains(got, want) }
			if got.Login != login || !says(got.Lacks, c.lacks) || !says(got.Unproved, c.unproved) {
				t.Errorf("got %+v, want %q, lacks %q, unproved %q", got, login, c.lacks, c.unproved)
			}
		})
	}
}

func TestGitHubAppTokens(t *testing.T) {
	s, ctx := onGitHub(t, forgetest.Quirks{}), t.Context()
	app := s.as("app")
	burst := func(what string, want int) {
		t.Helper()
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() {
				_, err := app.Comment(ctx, s.ref, 0, what)
				hubWant(t, err, "")
			})
		}
		all.Wait()
		if got := s.minted(); got != want {
			t.Errorf("%s: %d tokens were made, want %d", what, got, want)
		}
	}
	burst("first", 1)
	burst("again", 0)
	s.ExpireTokens()
	burst("expired", 1)
	s.SetInstalled(true)
	burst("reinstalled", 1)
	if n := len(s.Comments(s.ref, "gate-app[bot]")); n != 32 {
		t.Errorf("%d comments, want 32", n)
	}

	s.SetInstalled(false)
	if _, err := app.Pull(ctx, s.ref); !errors.Is(err, forge.ErrNotFound) || !strings.Contains(err.Error(), "not installed") {
		t.Errorf("removed: got %v", err)
	}
	s.SetInstalled(true)
	s.SetQuirks(forgetest.Quirks{TokenLife: time.Minute})
	if a, b := hubOK(app.Remote(ctx, s.repo))(t), hubOK(app.Remote(ctx, s.repo))(t); a.Password == b.Password {
		t.Error("a token that is about to expire was handed out again")
	}

	s.Traffic().Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.Header.Set("Authorization", "Bearer made-up-token")
		next.ServeHTTP(w, r)
	})
	_, err := app.Access(ctx, s.repo)
	hubWant(t, err, "401: A JSON web token")
}

func TestGitHubInstalled(t *testing.T) {
	s := onGitHub(t, forgetest.Quirks{})
	want := []string{s.repo}
	for range 100 {
		want = append(want, s.NewRepo(nil))
	}
	slices.Sort(want)
	if got := hubOK(s.as("app").Installed(t.Context()))(t); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestGitHubApproveRefused(t *testing.T) {
	s, ctx := onGitHub(t, forgetest.Quirks{JobMayNotApprove: true}), t.Context()
	outside := s.Commit(s.repo, "other", "main", nil)
	for _, c := range [][4]string{
		{"dev", s.head, "", "422: Unprocessable Entity: Can not approve your own"},
		{"gate", outside, "", "not part of the pull request"},
		{"gate", "", "", "no commit is named"},
		{"gate", s.head, strings.Repeat("x", 65537), "too long"},
		{forgetest.JobLogin, s.head, "", "GitHub Actions is not permitted"},
	} {
		_, err := s.as(c[0]).Approve(ctx, s.ref, c[1], c[2])
		hubWant(t, err, c[3])
		if len(s.Approvals(s.ref, c[0])) > 0 {
			t.Errorf("%s: an approval stands", c[3])
		}
	}
	_, err := s.as("gate").Comment(ctx, s.ref, 0, strings.Repeat("x", 65537))
	hubWant(t, err, "422: Validation Failed: Body is too long")
}

func TestGitHubCommitMoves(t *testing.T) {
	s, ctx := onGitHub(t, forgetest.Quirks{MovingCommit: true}), t.Context()
	app := s.as("app")
	s.Push(s.ref, nil)
	if got := hubOK(app.Approve(ctx, s.ref, s.head, strings.Repeat("é", 65536)))(t); got.Commit != s.head || !got.Author.Bot {
		t.Errorf("an older commit: got %s by %v", got.Commit, got.Author)
	}
	rebased := s.Commit(s.repo, "topic", "main", map[string]string{"a.txt": "two\n"})
	if got := hubOK(app.Reviews(ctx, s.ref))(t)[0]; got.Commit != rebased || got.State != forge.Approved {
		t.Errorf("got %s at %s", got.State, got.Commit)
	}
}

func TestGitHubDismiss(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(hubScene)
		want      string
	}{
		"GitHub was first": {func(s hubScene) { s.SetQuirks(forgetest.Quirks{DismissStale: true}); s.Push(s.ref, nil) }, ""},
		"closed":           {func(s hubScene) { s.SetOpen(s.ref, false) }, ""},
		"token expired":    {func(s hubScene) { s.ExpireTokens() }, ""},
		"ignored":          {func(s hubScene) { s.SetQuirks(forgetest.Quirks{DismissIgnored: true}) }, `left the review "APPROVED"`},
		"restricted":       {func(s hubScene) { s.RestrictDismissal(s.repo, false, "dev") }, "do not permit"},
		"right lost":       {func(s hubScene) { s.SetPermission(s.repo, "gate-app[bot]", "read") }, "403"},
		"hidden":           {func(s hubScene) { s.SetPermission(s.repo, "gate-app[bot]", "none") }, "404"},
		"answer lost": {func(s hubScene) {
			s.Traffic().Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				s.Traffic().Intercept(nil)
				next.ServeHTTP(httptest.NewRecorder(), r)
				w.WriteHeader(http.StatusBadGateway)
			})
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := onGitHub(t, forgetest.Quirks{})
			app := s.as("app")
			review := hubOK(app.Approve(t.Context(), s.ref, s.head, "Fine."))(t)
			c.meanwhile(s)
			err := app.Dismiss(t.Context(), s.ref, review.ID, "")
			hubWant(t, err, c.want)
			if stands := len(s.Approvals(s.ref, "gate-app[bot]")) > 0; stands != (err != nil) {
				t.Errorf("the approval stands: %v, but the error is %v", stands, err)
			}
		})
	}
}

func TestGitHubNulls(t *testing.T) {
	s, ctx := onGitHub(t, forgetest.Quirks{NullCommit: true, MergeableLater: true}), t.Context()
	gate := s.as("gate")
	id := s.Review(s.ref, "rabbit", forge.ChangesRequested, "No.")
	s.Review(s.ref, "gate", forgetest.Pending, "")
	s.React(s.ref, "rabbit", "eyes")
	hubOK(s.as("rabbit").Comment(ctx, s.ref, 0, "Hm."))(t)
	s.DeleteUser("rabbit")
	s.DeleteUser("dev")
	if got := hubOK(gate.Reviews(ctx, s.ref))(t); !slices.Equal(got, []forge.Review{{ID: id, State: forge.ChangesRequested, Body: "No."}}) {
		t.Errorf("reviews: %+v", got)
	}
	if a, b := hubOK(gate.Comments(ctx, s.ref))(t)[0], hubOK(gate.Reactions(ctx, s.ref))(t)[0]; a.Author.Login+b.Author.Login != "" {
		t.Errorf("got %+v and %+v", a, b)
	}
	mergeable := func(want forge.Mergeable) {
		t.Helper()
		for _, want := range []forge.Mergeable{forge.Checking, want} {
			if got := hubOK(gate.Pull(ctx, s.ref))(t); got.Mergeable != want || got.Author.Login != "" || got.HeadRepo != s.repo {
				t.Errorf("got %+v, want mergeable %d", got, want)
			}
		}
	}
	mergeable(forge.Clean)
	s.Commit(s.repo, "main", "", map[string]string{"c.txt": "c"})
	mergeable(forge.Clean)
	s.Commit(s.repo, "main", "", map[string]string{"a.txt": "three\n"})
	mergeable(forge.Conflicted)
	for _, login := range []string{"rabbit", "gate-app[bot]", "a/b", ""} {
		if hubOK(gate.CanWrite(ctx, s.repo, login))(t) {
			t.Errorf("%q can write", login)
		}
	}
}

func TestGitHubLabels(t *testing.T) {
	s, ctx := onGitHub(t, forgetest.Quirks{}), t.Context()
	const label = "a/b c?#%"
	s.SetLabel(s.ref, label, true)
	hubWant(t, s.as("outsider").RemoveLabel(ctx, s.ref, label), "404")
	hubWant(t, s.as("gate").RemoveLabel(ctx, s.ref, ""), "no label")
	hubWant(t, s.as("gate").RemoveLabel(ctx, s.ref, label), "")
	if got := s.Labels(s.ref); got != nil {
		t.Errorf("got %q", got)
	}
}

func TestGitHubPages(t *testing.T) {
	s, ctx := onGitHub(t, forgetest.Quirks{}), t.Context()
	app := s.as("app")
	hubOK(app.Pull(ctx, s.ref))(t)
	for range 200 {
		s.Open(s.repo, "dev", "topic", "main", "Title", "")
		s.Review(s.ref, "rabbit", forge.Commented, "Hm.")
	}
	s.Traffic().Requests()
	s.Traffic().Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(w, r)
		s.Open(s.repo, "dev", "topic", "main", "Opened between two pages", "")
	})
	if n, cost := len(hubOK(app.OpenPulls(ctx, s.repo))(t)), s.Traffic().Requests(); n != 201 || len(cost) != 3 {
		t.Errorf("%d pull requests for %q", n, cost)
	}
	if n, cost := len(hubOK(app.Reviews(ctx, s.ref))(t)), s.Traffic().Requests(); n != 200 || len(cost) != 2 {
		t.Errorf("%d reviews for %q", n, cost)
	}
}

func TestGitHubStrangeAnswers(t *testing.T) {
	s, ctx := onGitHub(t, forgetest.Quirks{}), t.Context()
	gate := s.as("gate")
	for _, body := range []string{"", "null", "{}", "[null]", "<html>", `{"id":1,"state":"PENDING"}`} {
		s.Traffic().Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { _, _ = io.WriteString(w, body) })
		_, pull := gate.Pull(ctx, s.ref)
		_, pulls := gate.OpenPulls(ctx, s.repo)
		_, reviews := gate.Reviews(ctx, s.ref)
		_, approve := gate.Approve(ctx, s.ref, s.head, "")
		_, remote := gate.Remote(ctx, s.repo)
		_, access := gate.Access(ctx, s.repo)
		if errs := []error{pull, pulls, reviews, approve, remote, access, gate.Dismiss(ctx, s.ref, 1, "")}; slices.Contains(errs, nil) {
			t.Errorf("%q passed for an answer: %v", body, errs)
		}
	}
	s.Traffic().Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Link", `<`+s.URL()+`/x?page=2&per_page=100>; rel="next"`)
		_, _ = io.WriteString(w, "[]")
	})
	_, err := gate.Reviews(ctx, s.ref)
	hubWant(t, err, "does not come to an end")
}

func TestGitHubGit(t *testing.T) {
	s, dir := onGitHub(t, forgetest.Quirks{}), t.TempDir()
	app := s.as("app")
	remote := hubOK(app.Remote(t.Context(), s.repo))(t)
	address := hubOK(url.Parse(remote.URL))(t)
	address.User = url.UserPassword(remote.User, remote.Password)
	git := func(args ...string) (string, error) {
		cmd := exec.Command("git", append([]string{"-c", "user.name=dev", "-c", "user.email=dev@example.com"}, args...)...)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0"}
		out, err := cmd.CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("%w: %s", err, out)
		}
		return strings.TrimSpace(string(out)), nil
	}
	hubOK(git("init", "-q"))(t)
	s.Commit(s.repo, "topic", "main", nil) // No ref leads to the old head any more.
	hubOK(git("fetch", address.String(), s.head))(t)
	hubOK(git("fsck", "--strict"))(t)
	if got := hubOK(git("ls-tree", "-rt", "--name-only", s.head))(t); got != "a.txt\nnew\nnew/deep\nnew/deep/b.txt" {
		t.Errorf("files: %q", got)
	}
	pushed := hubOK(git("commit-tree", "-p", s.head, "-m", "More", s.head+"^{tree}"))(t)
	hubOK(git("push", address.String(), "+"+pushed+":refs/heads/topic"))(t)
	if got := hubOK(app.Pull(t.Context(), s.ref))(t); got.Head != pushed || got.Mergeable != forge.Clean {
		t.Errorf("after a push: %+v", got)
	}
	s.ExpireTokens()
	_, err := git("ls-remote", address.String())
	hubWant(t, err, "Authentication failed")
}

func TestGitHubPayloads(t *testing.T) {
	s := onGitHub(t, forgetest.Quirks{})
	fork, deleted := s.OpenFork(s.repo, nil), s.OpenFork(s.repo, nil)
	s.DeleteFork(deleted)
	s.Commit(s.repo, "next", "main", nil)
	s.Retarget(s.ref, "next")
	s.SetLabel(s.ref, "label", true)
	for _, ref := range []forge.Ref{s.ref, fork, deleted} {
		want := hubOK(s.as("gate").Pull(t.Context(), ref))(t)
		want.Mergeable = forge.Checking
		for action := range strings.FieldsSeq("opened reopened synchronize edited closed labeled unlabeled ready_for_review converted_to_draft") {
			header, body := s.Payload(ref, action, "secret")
			event := hubOK(forge.ParseEvent(forge.GitHub, header, body))(t)
			if !forge.Signed("secret", header, body) || fmt.Sprintf("%#v", event.Pull) != fmt.Sprintf("%#v", &want) {
				t.Errorf("%s of %s: got %#v, want %#v", action, ref, event.Pull, want)
			}
		}
	}
}

// BenchmarkGitHubFake shows what the fake adds to a benchmark of the gate.
func BenchmarkGitHubFake(b *testing.B) {
	s := onGitHub(b, forgetest.Quirks{})
	refs := []forge.Ref{s.ref}
	for i := range 99 {
		s.Commit(s.repo, fmt.Sprint("topic", i), "main", nil)
		refs = append(refs, s.Open(s.repo, "dev", fmt.Sprint("topic", i), "main", "Title", ""))
	}
	gate := s.as("gate")
	run := func(name string, step func(b *testing.B, ref forge.Ref, i int)) {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				step(b, refs[i%len(refs)], i)
			}
		})
	}
	run("push", func(_ *testing.B, ref forge.Ref, i int) { s.Push(ref, map[string]string{"a.txt": fmt.Sprint(i)}) })
	run("payload", func(_ *testing.B, ref forge.Ref, _ int) { s.Payload(ref, "synchronize", "secret") })
	run("pull", func(b *testing.B, ref forge.Ref, _ int) { hubOK(gate.Pull(b.Context(), ref))(b) })
	run("list", func(b *testing.B, _ forge.Ref, _ int) { hubOK(gate.OpenPulls(b.Context(), s.repo))(b) })
}
