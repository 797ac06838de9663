package forge_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/runagent/runagent/internal/forge"
)

func runGit(dir string, args ...string) (string, error) {
	cmd := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=builder", "-c", "user.email=builder@example.invalid"}, args...)...)
	cmd.Env = []string{"PATH=/usr/bin:/bin", "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("git %s: %w\n%s", args[0], err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

func (s *scene) git(dir string, args ...string) string {
	s.t.Helper()
	out, err := runGit(dir, args...)
	s.ok(err)
	return out
}

func (s *scene) clone() string {
	dir := s.t.TempDir()
	s.Clone(s.repo, dir)
	return dir
}

func (s *scene) commitIn(dir, file string) string {
	s.t.Helper()
	s.ok(os.WriteFile(filepath.Join(dir, file), []byte("1\n"), 0o600))
	s.git(dir, "add", file)
	s.git(dir, "commit", "-m", "Add "+file)
	return s.git(dir, "rev-parse", "HEAD")
}

// push goes to the address that Remote gives a user.
func (s *scene) push(dir, login string, args ...string) error {
	s.t.Helper()
	remote, err := s.as(login).Remote(s.ctx, s.repo)
	s.ok(err)
	address, err := url.Parse(remote.URL)
	s.ok(err)
	address.User = url.UserPassword(remote.User, remote.Password)
	_, err = runGit(dir, append([]string{"push", address.String()}, args...)...)
	return err
}

func TestForgePushAndPropose(t *testing.T) {
	conform(t, func(s *scene) {
		const branch, to = "runagent/c1/x", "HEAD:refs/heads/runagent/c1/x"
		const lease = "--force-with-lease=" + branch + ":"
		dir, builder, await := s.clone(), s.as("builder"), s.listen(s.Hook)
		s.same("the clone's branch and origin", []string{s.git(dir, "branch", "--show-current"), s.git(dir, "remote", "get-url", "origin")},
			[]string{"main", s.URL() + "/" + s.repo + ".git"})
		first := s.commitIn(dir, "b.txt")
		s.same("a reader's push is refused", s.push(dir, "outsider", to) != nil, true)
		s.ok(s.push(dir, "builder", lease, to))

		p, err := builder.Propose(s.ctx, s.repo, branch, "main", "Add b", "Why <b> & ü.")
		s.ok(err)
		for _, got := range []forge.Pull{p, s.pull(p.Ref), s.openPulls()[1], *await("the opening", func(d forge.Pull) bool { return d.Ref == p.Ref }).Pull} {
			s.same("what was proposed", []any{got.Ref, got.Open, got.Merged, got.Author.Login, got.Title, got.Body, got.Head, got.HeadRepo, got.HeadBranch, got.Base},
				[]any{p.Ref, true, false, "builder", "Add b", "Why <b> & ü.", first, s.repo, branch, "main"})
		}
		s.SetLabel(p.Ref, "keep", true)
		for _, body := range []string{"Anew.\n\nSee #1.", ""} {
			s.ok(builder.Describe(s.ctx, p.Ref, body))
			s.same("body, title and labels", []any{s.Body(p.Ref), s.pull(p.Ref).Title, s.Labels(p.Ref)}, []any{body, "Add b", []string{"keep"}})
		}

		theirs := s.Commit(s.repo, branch, "", map[string]string{"c.txt": "1\n"})
		s.git(dir, "fetch")
		s.same("a commit on the pushed branch", s.git(dir, "rev-parse", "origin/"+branch, theirs+"^"), theirs+"\n"+first)
		second := s.commitIn(dir, "d.txt")
		s.same("a stale lease is refused", s.push(dir, "builder", lease+first, to) != nil, true)
		s.ok(s.push(dir, "builder", lease+theirs, to))
		s.same("the head after a push", s.pull(p.Ref).Head, second)
		await("the push", func(d forge.Pull) bool { return d.Head == second && strings.HasPrefix(d.HeadBranch, "runagent/") })
	})
}

func TestForgeProposeFails(t *testing.T) {
	conform(t, func(s *scene) {
		for branch, text := range map[string]string{
			"topic": "already exists", "outsider:topic": "not the name of a branch", "": "not the name of a branch",
			"missing": map[string]string{forge.GitHub: "head invalid", forge.Gitea: "404"}[s.Kind()],
		} {
			_, err := s.gate.Propose(s.ctx, s.repo, branch, "main", "Add", "")
			s.fails("proposing "+branch, err, text)
		}
		s.Commit(s.repo, "next", "main", map[string]string{"b.txt": "1\n"})
		s.Traffic().Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			next.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusBadGateway)
		})
		s.Traffic().Requests()
		_, err := s.gate.Propose(s.ctx, s.repo, "next", "main", "Add", "")
		s.fails("a lost answer", err, "502")
		s.same("requests", len(s.Traffic().Requests()), 1)
		s.Traffic().Intercept(nil)
		s.same("it is there all the same", s.openPulls()[1].HeadBranch, "next")
	})
}

func TestForgeReviewers(t *testing.T) {
	conform(t, func(s *scene) {
		await := s.listen(s.Hook)
		check := func(action string, want ...string) {
			s.t.Helper()
			matches := func(p forge.Pull) bool { return slices.Equal(slices.Sorted(slices.Values(p.Reviewers)), want) }
			for await(action, matches).Action != action {
				continue
			}
			if read, listed := s.pull(s.ref), s.openPulls()[0]; !matches(read) || !matches(listed) {
				s.t.Errorf("after %s: read %v and listed %v, want %v", action, read.Reviewers, listed.Reviewers, want)
			}
		}
		dev := s.as("dev")
		for _, logins := range [][]string{nil, {"owner", "rabbit"}, {"rabbit"}} {
			s.ok(dev.RequestReview(s.ctx, s.ref, logins))
		}
		s.same("asked at once", s.pull(s.ref).Reviewers, []string{"owner", "rabbit"})
		for range 2 {
			e := await("a request", func(p forge.Pull) bool { return slices.Contains(p.Reviewers, "owner") })
			s.same("the action", e.Action, "review_requested")
		}
		s.RequestReview(s.ref, "rabbit", false)
		check("review_request_removed", "owner")
		s.RequestReview(s.ref, "builder", true)
		check("review_requested", "builder", "owner")

		s.Review(s.ref, "builder", forge.Commented, "Hm.")
		s.Review(s.ref, "outsider", forge.Approved, "Unasked.")
		s.same("after reviews", s.pull(s.ref).Reviewers, []string{"owner"})
		s.RequestReview(s.ref, "builder", true)
		s.same("asked again", s.pull(s.ref).Reviewers, []string{"owner", "builder"})
		s.fails("asking the author", dev.RequestReview(s.ctx, s.ref, []string{"dev"}), "422")
		s.fails("asking nobody", dev.RequestReview(s.ctx, s.ref, []string{"no-such-user"}), "no-such-user")
	})
}

func TestForgeMerged(t *testing.T) {
	conform(t, func(s *scene) {
		dir, await := s.clone(), s.listen(s.Hook)
		for branch, squash := range map[string]bool{"a/merge": false, "a/squash": true} {
			head := s.Commit(s.repo, branch, "main", map[string]string{branch: "1\n"})
			ref := s.Open(s.repo, "dev", branch, "main", "Add", "")
			parents := s.Commit(s.repo, "main", "", map[string]string{"other": branch})
			if s.Merge(ref, squash); !squash {
				parents += " " + head
			}
			s.git(dir, "fetch", "--prune")
			s.same("the parents, the file and the branch",
				[]string{s.git(dir, "log", "-1", "--format=%P", "origin/main"), s.git(dir, "show", "origin/main:"+branch), s.git(dir, "ls-remote", "origin", branch)},
				[]string{parents, "1", ""})
			delivered, deleted := *await("the merge", func(p forge.Pull) bool { return p.Ref == ref && !p.Open }).Pull, s.pull(ref)
			s.Commit(s.repo, branch, "main", map[string]string{branch: "2\n"})
			for _, p := range []forge.Pull{delivered, deleted, s.pull(ref)} {
				s.same("once merged", []any{p.Open, p.Merged, p.Head, p.HeadRepo, p.HeadBranch}, []any{false, true, head, s.repo, branch})
			}
		}
		s.SetOpen(s.ref, false)
		s.Commit(s.repo, "topic", "", map[string]string{"a.txt": "2\n"})
		p := s.pull(s.ref)
		s.same("closed, then pushed to", []any{p.Merged, p.Head}, []any{false, s.head})
	})
}

func TestForgeForkWithOurBranchName(t *testing.T) {
	conform(t, func(s *scene) {
		s.Commit(s.repo, "a/b", "main", map[string]string{"b.txt": "1\n"})
		ref := s.OpenForkFrom(s.repo, "builder", "a/b", map[string]string{"c.txt": "1\n"})
		await := s.listen(s.Hook)
		head := s.PushFork(ref, map[string]string{"d.txt": "1\n"})
		s.Commit(s.repo, "a/b", "", map[string]string{"b.txt": "2\n"})
		for _, p := range []forge.Pull{s.pull(ref), s.openPulls()[1], *await("the push", func(p forge.Pull) bool { return p.Head == head }).Pull} {
			s.same("from a fork", []string{p.Author.Login, p.Head, p.HeadRepo, p.HeadBranch}, []string{"builder", head, "builder" + strings.TrimPrefix(s.repo, "acme"), "a/b"})
		}
		s.same("maintainers may push by default", s.pull(ref).MaintainersMayPush, s.Kind() == forge.GitHub)
		s.Merge(ref, true)
		s.PushFork(ref, map[string]string{"e.txt": "1\n"})
		s.same("the merged head", s.pull(ref).Head, head)
		s.same("the files on main", s.git(s.clone(), "ls-files"), "README.md\nc.txt\nd.txt")
	})
}
