package forge_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	"github.com/go-git/go-git/v5/storage/memory"

	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/forge/forgetest"
)

func TestMain(m *testing.M) {
	defer forgetest.Stop()
	m.Run()
}

// scene is an open pull request by dev from the branch "topic", and the forge as gate sees it.
type scene struct {
	forgetest.World
	t          *testing.T
	ctx        context.Context
	gate       forge.Forge
	repo, head string
	ref        forge.Ref
}

func newScene(t *testing.T, w forgetest.World) *scene {
	t.Helper()
	s := &scene{World: w, t: t, ctx: t.Context(), repo: w.NewRepo(map[string]string{"README.md": "Hello\n"})}
	s.gate = s.as("gate")
	s.head = w.Commit(s.repo, "topic", "main", map[string]string{"a.txt": "1\n"})
	s.ref = w.Open(s.repo, "dev", "topic", "main", "Add a", "Because <b> & ü.")
	return s
}

// conform runs a test in a scene on each forge.
func conform(t *testing.T, test func(s *scene)) {
	t.Helper()
	t.Parallel()
	forgetest.Each(t, func(t *testing.T, w forgetest.World) { test(newScene(t, w)) })
}

func (s *scene) as(login string) forge.Forge {
	return s.connect(forge.Options{URL: s.URL(), Token: s.Token(login)})
}

func (s *scene) connect(o forge.Options) forge.Forge {
	s.t.Helper()
	o.Kind = s.Kind()
	f, err := forge.New(o)
	s.ok(err)
	return f
}

func (s *scene) ok(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *scene) same(what string, got, want any) {
	s.t.Helper()
	if !reflect.DeepEqual(got, want) {
		s.t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// fails wants one short line that holds text and not our token.
func (s *scene) fails(what string, err error, text string) {
	s.t.Helper()
	line := fmt.Sprint(err)
	if err == nil || !strings.Contains(line, text) || len(line) > 400 || strings.Contains(line, "\n") || strings.Contains(line, s.Token("gate")) {
		s.t.Errorf("%s: got the error %q, want one short line with %q and no token", what, line, text)
	}
}

func (s *scene) pull(ref forge.Ref) forge.Pull {
	s.t.Helper()
	pull, err := s.gate.Pull(s.ctx, ref)
	s.ok(err)
	return pull
}

func (s *scene) openPulls() []forge.Pull {
	s.t.Helper()
	pulls, err := s.gate.OpenPulls(s.ctx, s.repo)
	s.ok(err)
	slices.SortFunc(pulls, func(a, b forge.Pull) int { return a.Number - b.Number })
	return pulls
}

func (s *scene) reviews() []forge.Review {
	s.t.Helper()
	reviews, err := s.gate.Reviews(s.ctx, s.ref)
	s.ok(err)
	return reviews
}

func (s *scene) approve() forge.Review {
	s.t.Helper()
	review, err := s.gate.Approve(s.ctx, s.ref, s.head, "Fine.")
	s.ok(err)
	return review
}

// calls has a call of each method that makes a request.
func (s *scene) calls(ctx context.Context, f forge.Forge, ref forge.Ref, review int64) map[string]func() error {
	return map[string]func() error{
		"Access":           func() error { _, err := f.Access(ctx, ref.Repo); return err },
		"Remote":           func() error { _, err := f.Remote(ctx, ref.Repo); return err },
		"CanWrite":         func() error { _, err := f.CanWrite(ctx, ref.Repo, "dev"); return err },
		"OpenPulls":        func() error { _, err := f.OpenPulls(ctx, ref.Repo); return err },
		"Pull":             func() error { _, err := f.Pull(ctx, ref); return err },
		"Propose":          func() error { _, err := f.Propose(ctx, ref.Repo, "topic", "main", "Again", ""); return err },
		"Describe":         func() error { return f.Describe(ctx, ref, "Anew.") },
		"RequestReview":    func() error { return f.RequestReview(ctx, ref, []string{"owner"}) },
		"RemoveLabel":      func() error { return f.RemoveLabel(ctx, ref, "x") },
		"Reviews":          func() error { _, err := f.Reviews(ctx, ref); return err },
		"Approve":          func() error { _, err := f.Approve(ctx, ref, s.head, "Fine."); return err },
		"Dismiss":          func() error { return f.Dismiss(ctx, ref, review, "Stale.") },
		"Comments":         func() error { _, err := f.Comments(ctx, ref); return err },
		"Comment":          func() error { _, err := f.Comment(ctx, ref, 0, "Hello."); return err },
		"May":              func() error { _, err := f.May(ctx, ref.Repo, forge.Push); return err },
		"LineComments":     func() error { _, err := f.LineComments(ctx, ref); return err },
		"DismissedAsStale": func() error { _, err := f.DismissedAsStale(ctx, ref, review); return err },
		"Checks":           func() error { _, err := f.Checks(ctx, ref.Repo, s.head); return err },
		"SetStatus": func() error {
			return f.SetStatus(ctx, ref.Repo, s.head, forge.Check{Name: "x", State: forge.CheckPassed})
		},
		"Reactions": func() error { _, err := f.Reactions(ctx, ref); return err },
	}
}

// capPages makes the forge give two entries a page, whatever is asked. If before is set, it runs ahead of each request.
func (s *scene) capPages(before func(r *http.Request)) {
	s.Traffic().Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if before != nil {
			before(r)
		}
		query := r.URL.Query()
		query.Set(map[string]string{forge.GitHub: "per_page", forge.Gitea: "limit"}[s.Kind()], "2")
		r.URL.RawQuery = query.Encode()
		next.ServeHTTP(w, r)
	})
	s.Traffic().Requests()
}

// refuse answers the next n requests in the forge's place, with a long message that quotes the token.
func (s *scene) refuse(n int64, status int, retryAfter string) {
	var seen atomic.Int64
	s.Traffic().Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if seen.Add(1) > n {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if retryAfter != "" {
			w.Header().Set("Retry-After", retryAfter)
		}
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, `{"message":%q}`, "Not today,\n"+r.Header.Get("Authorization")+strings.Repeat(" no", 500))
	})
	s.Traffic().Requests()
}

// listen takes the repository's deliveries, and returns a function that waits for one that matches.
func (s *scene) listen(hook func(repo, url, secret string)) func(what string, matches func(forge.Pull) bool) forge.Event {
	events := make(chan forge.Event, 100)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if s.ctx.Err() != nil { // The end of the test cut it off.
			return
		}
		if err != nil || !forge.Signed("secret", r.Header, body) || forge.Signed("other", r.Header, body) {
			s.t.Errorf("a delivery is not signed with just the secret: %v, %v", r.Header, err)
		}
		event, err := forge.ParseEvent(s.Kind(), r.Header, body)
		if err != nil || event.Delivery != r.Header.Get("X-GitHub-Delivery") {
			s.t.Errorf("a delivery reads as %+v, %v", event, err)
		}
		events <- event
	}))
	s.t.Cleanup(server.Close)
	hook(s.repo, server.URL, "secret")
	return func(what string, matches func(forge.Pull) bool) forge.Event {
		s.t.Helper()
		for deadline := time.After(time.Minute); ; {
			select {
			case event := <-events:
				if event.Pull != nil && matches(*event.Pull) {
					return event
				}
			case <-deadline:
				s.t.Fatalf("no delivery told of %s", what)
			}
		}
	}
}

func TestForgeAccess(t *testing.T) {
	conform(t, func(s *scene) {
		access, err := s.gate.Access(s.ctx, s.repo)
		s.ok(err)
		s.same("an admin's login and lacks", []string{access.Login, access.Lacks}, []string{"gate", ""})
		for login, repo := range map[string]string{"outsider": s.repo, "gate": "acme/missing"} {
			access, err := s.as(login).Access(s.ctx, repo)
			if err != nil || access.Login != login || !strings.Contains(access.Lacks, repo) {
				s.t.Errorf("%s in %s: %+v, %v", login, repo, access, err)
			}
		}
		_, err = s.connect(forge.Options{URL: s.URL(), Token: "a-made-up-token"}).Access(s.ctx, s.repo)
		s.fails("a wrong token", err, "401")
		s.same("the error quotes the token", strings.Contains(fmt.Sprint(err), "a-made-up-token"), false)

		installed, err := s.gate.Installed(s.ctx)
		s.ok(err)
		s.same("installations of a token", len(installed), 0)

		s.SetPermission(s.repo, "builder", "read")
		for login, want := range map[string]bool{"owner": true, "dev": true, "outsider": false, "builder": false, "no-such-user": false, "": false} {
			can, err := s.gate.CanWrite(s.ctx, s.repo, login)
			s.ok(err)
			s.same(login+" can write", can, want)
		}
	})
}

func TestForgeRemote(t *testing.T) {
	conform(t, func(s *scene) {
		files := map[string]string{"a.txt": "", "odd \"name\" ü.bin": "\x00\xff\r\n"}
		for i := range 3000 {
			files[fmt.Sprintf("many/%d.txt", i)] = fmt.Sprintln(i % 50)
		}
		head := s.Commit(s.repo, "topic", "", files)
		remote, err := s.gate.Remote(s.ctx, s.repo)
		s.ok(err)
		s.same("the default branch", remote.DefaultBranch, "main")
		if !strings.HasPrefix(remote.URL, s.URL()+"/") {
			s.t.Fatalf("%s is not beneath %s", remote.URL, s.URL())
		}
		clone, err := git.Clone(memory.NewStorage(), nil, &git.CloneOptions{URL: remote.URL, Auth: &githttp.BasicAuth{Username: remote.User, Password: remote.Password}})
		s.ok(err)
		commit, err := clone.CommitObject(plumbing.NewHash(head))
		s.ok(err)
		tree, err := commit.Files()
		s.ok(err)
		got := map[string]string{}
		s.ok(tree.ForEach(func(file *object.File) (err error) {
			got[file.Name], err = file.Contents()
			return err
		}))
		delete(files, "a.txt")
		files["README.md"] = "Hello\n"
		if !maps.Equal(got, files) {
			s.t.Errorf("the %d files fetched are not the %d committed", len(got), len(files))
		}
	})
}

func TestForgePull(t *testing.T) {
	conform(t, func(s *scene) {
		want := forge.Pull{
			Ref: s.ref, Title: "Add a", Body: "Because <b> & ü.", Author: forge.User{Login: "dev"},
			Open: true, Head: s.head, Base: "main", HeadRepo: s.repo, HeadBranch: "topic",
		}
		check := func(when string) {
			s.t.Helper()
			listed := s.openPulls()
			s.same(when+": it is listed", len(listed) == 1, want.Open)
			for _, got := range append(listed, s.pull(forge.Ref{Repo: strings.ToUpper(s.repo), Number: s.ref.Number})) {
				if ref, _ := forge.ParseRef(got.URL); ref != s.ref || got.Updated.IsZero() {
					s.t.Errorf("%s: at %s, updated %v", when, got.URL, got.Updated)
				}
				got.URL, got.Updated, got.Mergeable, got.Title = "", time.Time{}, forge.Checking, strings.TrimPrefix(got.Title, "WIP: ")
				s.same(when, got, want)
			}
		}
		check("opened")
		for deadline := time.Now().Add(time.Minute); s.pull(s.ref).Mergeable != forge.Clean; time.Sleep(50 * time.Millisecond) {
			if time.Now().After(deadline) {
				s.t.Fatal("it never became mergeable")
			}
		}
		want.Head = s.Commit(s.repo, "topic", "", map[string]string{"a.txt": "2\n"})
		check("pushed")
		s.Commit(s.repo, "release/1", "main", map[string]string{"a.txt": "3\n"})
		s.Retarget(s.ref, "release/1")
		want.Base = "release/1"
		check("retargeted")
		s.same("clean despite a conflict", s.pull(s.ref).Mergeable == forge.Clean, false)
		s.SetLabel(s.ref, "needs review", true)
		s.SetDraft(s.ref, true)
		want.Labels, want.Draft = []string{"needs review"}, true
		check("a labelled draft")
		s.SetDraft(s.ref, false)
		s.SetOpen(s.ref, false)
		want.Draft, want.Open = false, false
		check("closed")
	})
}

func TestForgeDeletedFork(t *testing.T) {
	conform(t, func(s *scene) {
		ref := s.OpenFork(s.repo, map[string]string{"b.txt": "1\n"})
		before := s.pull(ref)
		if before.Author.Login != "outsider" || !strings.HasPrefix(before.HeadRepo, "outsider/") || len(before.Head) != 40 {
			s.t.Errorf("from a fork: %+v", before)
		}
		s.same("the fork as listed", s.openPulls()[1].HeadRepo, before.HeadRepo)
		s.DeleteFork(ref)
		after := s.pull(ref)
		s.same("its fork, branch and head", []string{after.HeadRepo, after.HeadBranch, after.Head}, []string{"", before.HeadBranch, before.Head})
		s.same("the other pull request", s.openPulls()[0].Ref, s.ref)
	})
}

func TestForgeReviews(t *testing.T) {
	conform(t, func(s *scene) {
		review := func(login string, state forge.State) forge.Review {
			return forge.Review{ID: s.Review(s.ref, login, state, "Well."), Author: forge.User{Login: login}, State: state, Body: "Well.", Commit: s.head}
		}
		want := []forge.Review{review("rabbit", forge.Commented), review("owner", forge.ChangesRequested)}
		ours := s.approve()
		s.same("the approval", ours, forge.Review{ID: ours.ID, Author: forge.User{Login: "gate"}, State: forge.Approved, Body: "Fine.", Commit: s.head})
		s.same("standing", s.Approvals(s.ref, "gate"), []forge.Review{ours})
		want = append(want, ours, review("builder", forge.Approved))
		got := s.reviews()
		for i := range got {
			got[i].Author.Bot = false
		}
		s.same("the reviews", got, want)

		s.Dismiss(s.ref, want[3].ID)
		for _, id := range []int64{ours.ID, ours.ID, want[3].ID, 987654321} {
			s.ok(s.gate.Dismiss(s.ctx, s.ref, id, "Stale."))
		}
		s.same("standing once dismissed", len(s.Approvals(s.ref, "gate")), 0)
		got = s.reviews()
		s.same("the states", []forge.State{got[1].State, got[2].State, got[3].State}, []forge.State{forge.ChangesRequested, forge.Dismissed, forge.Dismissed})

		_, err := s.as("dev").Approve(s.ctx, s.ref, s.head, "Mine.")
		s.fails("approving one's own", err, "422")
		for _, head := range []string{"", strings.Repeat("1", 40)} {
			_, err = s.gate.Approve(s.ctx, s.ref, head, "Fine.")
			s.fails("approving the commit "+head, err, "approve")
		}
		s.same("standing after refusals", len(s.Approvals(s.ref, "gate")), 0)

		s.Commit(s.repo, "topic", "", map[string]string{"a.txt": "2\n"})
		s.same("the commit of a late approval", s.approve().Commit, s.head)
	})
}

func TestForgeConversation(t *testing.T) {
	conform(t, func(s *scene) {
		id, err := s.gate.Comment(s.ctx, s.ref, 0, "First.")
		s.ok(err)
		other, err := s.as("dev").Comment(s.ctx, s.ref, 0, "Second.")
		s.ok(err)
		s.Review(s.ref, "owner", forge.Commented, "No part of the conversation.")
		for range 2 {
			again, err := s.gate.Comment(s.ctx, s.ref, id, "<!-- ours -->\nEdited.")
			s.ok(err)
			s.same("the id after an edit", again, id)
		}
		s.same("our comments", s.Comments(s.ref, "gate"), []string{"<!-- ours -->\nEdited."})
		comments, err := s.gate.Comments(s.ctx, s.ref)
		s.ok(err)
		s.same("the comments", comments, []forge.Comment{
			{ID: id, Author: forge.User{Login: "gate"}, Body: "<!-- ours -->\nEdited."}, {ID: other, Author: forge.User{Login: "dev"}, Body: "Second."},
		})
		_, err = s.gate.Comment(s.ctx, s.ref, 987654321, "Edited.")
		s.same("a deleted comment is not found", errors.Is(err, forge.ErrNotFound), true)

		s.React(s.ref, "rabbit", "eyes")
		reactions, err := s.gate.Reactions(s.ctx, s.ref)
		if err != nil || len(reactions) != 1 || reactions[0].Author.Login != "rabbit" || reactions[0].Content != "eyes" || reactions[0].Created.IsZero() {
			s.t.Errorf("reactions: %+v, %v", reactions, err)
		}

		s.SetLabel(s.ref, "review/again now?", true)
		s.SetLabel(s.ref, "keep", true)
		for _, label := range []string{"review/again now?", "review/again now?", "never made"} {
			s.ok(s.gate.RemoveLabel(s.ctx, s.ref, label))
			s.same("labels without "+label, s.Labels(s.ref), []string{"keep"})
		}
	})
}

func TestForgePages(t *testing.T) {
	conform(t, func(s *scene) {
		for _, branch := range []string{"b", "c", "d"} {
			s.Commit(s.repo, branch, "main", map[string]string{branch: "1\n"})
			s.Open(s.repo, "dev", branch, "main", "Add "+branch, "")
		}
		for i, content := range []string{"eyes", "heart", "rocket", "+1", "-1"} {
			s.Review(s.ref, "rabbit", forge.Commented, fmt.Sprint(i))
			s.React(s.ref, "rabbit", content)
			_, err := s.gate.Comment(s.ctx, s.ref, 0, fmt.Sprint(i))
			s.ok(err)
		}
		s.Traffic().Requests()
		pulls, reviews := s.openPulls(), s.reviews()
		s.same("pull requests, reviews and requests", []int{len(pulls), len(reviews), len(s.Traffic().Requests())}, []int{4, 5, 2})

		s.capPages(nil)
		s.same("pull requests in pages", len(slices.CompactFunc(s.openPulls(), func(a, b forge.Pull) bool { return a.Ref == b.Ref })), 4)
		s.same("requests for two full pages", len(s.Traffic().Requests()), 2)
		s.same("reviews in pages", s.reviews(), reviews)
		s.same("requests for three pages", len(s.Traffic().Requests()), 3)
		comments, err := s.gate.Comments(s.ctx, s.ref)
		s.ok(err)
		reactions, err := s.gate.Reactions(s.ctx, s.ref)
		s.ok(err)
		s.same("comments and reactions in pages", []int{len(comments), len(reactions)}, []int{5, 5})

		s.capPages(func(r *http.Request) {
			if r.URL.Query().Get("page") == "2" {
				panic(http.ErrAbortHandler)
			}
		})
		if got, err := s.gate.Reviews(s.ctx, s.ref); err == nil || got != nil {
			s.t.Errorf("with the second page lost: %v, %v", got, err)
		}
	})
}

func TestForgeFailures(t *testing.T) {
	conform(t, func(s *scene) {
		standing := s.approve()
		for name, call := range s.calls(s.ctx, s.gate, forge.Ref{Repo: "acme/missing", Number: 1}, standing.ID) {
			if err := call(); name != "Access" && !errors.Is(err, forge.ErrNotFound) {
				s.t.Errorf("%s in a missing repository: %v", name, err)
			}
		}
		_, err := s.gate.Pull(s.ctx, forge.Ref{Repo: s.repo, Number: 999})
		s.same("a missing pull request is not found", errors.Is(err, forge.ErrNotFound), true)

		// The calls run side by side, as most of their time is the pause between attempts.
		all := func(ctx context.Context, f forge.Forge, ref forge.Ref, check func(name string, err error)) {
			calls, done := s.calls(ctx, f, ref, standing.ID), make(chan bool)
			for name, call := range calls {
				go func() { check(name, call()); done <- true }()
			}
			for range calls {
				<-done
			}
		}
		s.Traffic().Requests()
		all(s.ctx, s.gate, forge.Ref{Repo: "acme/../x", Number: 1}, func(name string, err error) {
			if name != "Access" {
				s.fails(name, err, "acme/../x")
			}
		})
		s.same("requests for a malformed name", slices.ContainsFunc(s.Traffic().Requests(), func(r string) bool { return strings.Contains(r, "repos") }), false)
		for _, c := range []struct {
			status           int
			retryAfter, text string
		}{{403, "", "403: Not today"}, {429, "3600", "429"}, {500, "", "500: Not today"}} {
			s.refuse(1000, c.status, c.retryAfter)
			all(s.ctx, s.as("gate"), s.ref, func(name string, err error) {
				s.fails(name, err, c.text)
				s.same(name+" says not found", errors.Is(err, forge.ErrNotFound), false)
			})
		}

		s.Traffic().Intercept(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		})
		impatient := s.connect(forge.Options{URL: s.URL(), Token: s.Token("gate"), Timeout: 100 * time.Millisecond})
		all(s.ctx, impatient, s.ref, func(name string, err error) { s.fails(name, err, "did not answer") })
		ctx, cancel := context.WithCancel(s.ctx)
		time.AfterFunc(100*time.Millisecond, cancel)
		all(ctx, s.gate, s.ref, func(name string, err error) { s.same(name+" is cancelled", errors.Is(err, context.Canceled), true) })
		s.same("standing after all that", s.Approvals(s.ref, "gate"), []forge.Review{standing})
	})
}

func TestForgeRetries(t *testing.T) {
	conform(t, func(s *scene) {
		s.refuse(1, 500, "")
		s.same("a read after a 500", s.pull(s.ref).Head, s.head)
		s.refuse(1, 429, "1")
		ours := s.approve()
		s.same("standing after a 429", s.Approvals(s.ref, "gate"), []forge.Review{ours})
		s.refuse(1, 500, "")
		s.ok(s.gate.Dismiss(s.ctx, s.ref, ours.ID, "Stale."))
		s.same("standing after a dismissal met a 500", len(s.Approvals(s.ref, "gate")), 0)

		// Writes take effect, and their answers are lost.
		s.Traffic().Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method == http.MethodGet {
				next.ServeHTTP(w, r)
				return
			}
			next.ServeHTTP(httptest.NewRecorder(), r)
			http.Error(w, "<html>\nOops\n</html>", http.StatusBadGateway)
		})
		s.Traffic().Requests()
		_, err := s.gate.Approve(s.ctx, s.ref, s.head, "Fine.")
		s.fails("Approve", err, "502: Bad Gateway")
		_, err = s.gate.Comment(s.ctx, s.ref, 0, "Once.")
		s.fails("Comment", err, "502: Bad Gateway")
		s.same("requests for two writes", len(s.Traffic().Requests()), 2)
		ours = s.Approvals(s.ref, "gate")[0]
		s.ok(s.gate.Dismiss(s.ctx, s.ref, ours.ID, "Stale."))
		s.same("standing after a lost answer", len(s.Approvals(s.ref, "gate")), 0)

		// Writes are answered, and take no effect.
		id := s.Review(s.ref, "gate", forge.Approved, "Fine.")
		s.Traffic().Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method == http.MethodGet {
				next.ServeHTTP(w, r)
				return
			}
			_, _ = fmt.Fprintf(w, `{"id":%d,"state":"PENDING"}`, id)
		})
		_, err = s.gate.Approve(s.ctx, s.ref, s.head, "Fine.")
		s.fails("Approve", err, "PENDING")
		s.fails("Dismiss", s.gate.Dismiss(s.ctx, s.ref, id, "Stale."), "accepted the dismissal")
	})
}

func TestForgeDeliveries(t *testing.T) {
	conform(t, func(s *scene) {
		head := s.Commit(s.repo, "next", "main", map[string]string{"b.txt": "1\n"})
		await := s.listen(s.Hook)
		ref := s.Open(s.repo, "dev", "next", "main", "Add b", "Why not.")
		seen := map[string]bool{}
		expect := func(gitHub, gitea string, matches func(forge.Pull) bool) {
			s.t.Helper()
			event := await(gitHub, func(p forge.Pull) bool { return p.Ref == ref && matches(p) })
			s.same("the action", event.Action, map[string]string{forge.GitHub: gitHub, forge.Gitea: gitea}[s.Kind()])
			s.same("the id was used before", seen[event.Delivery], false)
			seen[event.Delivery] = true
		}
		expect("opened", "opened", func(p forge.Pull) bool {
			return p.Open && p.Head == head && p.Base == "main" && p.HeadRepo == s.repo && p.Author.Login == "dev" && p.Title == "Add b"
		})
		head = s.Commit(s.repo, "next", "", map[string]string{"b.txt": "2\n"})
		expect("synchronize", "synchronized", func(p forge.Pull) bool { return p.Head == head })
		s.Retarget(ref, "topic")
		expect("edited", "edited", func(p forge.Pull) bool { return p.Base == "topic" })
		s.SetLabel(ref, "hold", true)
		expect("labeled", "label_updated", func(p forge.Pull) bool { return slices.Contains(p.Labels, "hold") })
		s.SetLabel(ref, "hold", false)
		expect("unlabeled", "label_updated", func(p forge.Pull) bool { return len(p.Labels) == 0 })
		s.SetDraft(ref, true)
		expect("converted_to_draft", "edited", func(p forge.Pull) bool { return p.Draft })
		s.SetDraft(ref, false)
		expect("ready_for_review", "edited", func(p forge.Pull) bool { return !p.Draft })
		s.SetOpen(ref, false)
		expect("closed", "closed", func(p forge.Pull) bool { return !p.Open })
		s.SetOpen(ref, true)
		expect("reopened", "reopened", func(p forge.Pull) bool { return p.Open })
	})
}

// await waits for what a forge does in the background.
func (s *scene) await(what string, done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("waited in vain for %s", what)
		}
	}
}
