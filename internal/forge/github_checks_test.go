package forge_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/forge/forgetest"
	"github.com/runagent/runagent/internal/git"
)

func TestGitHubCheckRuns(t *testing.T) {
	s := onGitHub(t, forgetest.Quirks{})
	want := map[string]forge.CheckState{
		"": forge.CheckPending, "success": forge.CheckPassed, "neutral": forge.CheckPassed, "skipped": forge.CheckPassed,
		"failure": forge.CheckFailed, "cancelled": forge.CheckFailed, "timed_out": forge.CheckFailed, "action_required": forge.CheckFailed,
	}
	for conclusion := range want {
		s.AddCheckRun(s.repo, s.head, forgetest.CheckRun{Name: conclusion, Conclusion: conclusion})
	}
	s.AddCheckRun(s.repo, s.head, forgetest.CheckRun{Name: "run again", Conclusion: "failure"})
	again := s.AddCheckRun(s.repo, s.head, forgetest.CheckRun{Name: "run again", Conclusion: "success"})
	s.AddCheckRun(s.repo, s.head, forgetest.CheckRun{Name: "two Apps", App: "lint", Conclusion: "failure"})
	s.AddCheckRun(s.repo, s.head, forgetest.CheckRun{Name: "two Apps", Conclusion: "success"})
	s.AddCheckRun(s.repo, s.head, forgetest.CheckRun{Name: "both kinds", Conclusion: "failure"})
	s.SetStatus(s.repo, s.head, "dev", "both kinds", forge.CheckPassed, "")
	s.SetStatus(s.repo, s.head, "dev", "CASE", forge.CheckFailed, "")
	s.SetStatus(s.repo, s.head, "dev", "case", forge.CheckPassed, "")
	s.AddCheckRun(s.repo, s.Commit(s.repo, "other", "main", nil), forgetest.CheckRun{Name: "elsewhere"})
	want["run again"], want["case"] = forge.CheckPassed, forge.CheckPassed
	want["two Apps"], want["both kinds"] = forge.CheckFailed, forge.CheckFailed

	got := map[string]forge.CheckState{}
	for _, check := range hubOK(s.as("app").Checks(t.Context(), s.repo, s.head))(t) {
		got[check.Name] += check.State
		if check.Name == "run again" && (check.ID != again || check.Author != forge.User{Login: forgetest.JobLogin, Bot: true}) {
			t.Errorf("the second run is %d, but got %+v", again, check)
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}

func TestGitHubCheckLog(t *testing.T) {
	const at = "2026-01-02T03:04:05.6789012Z "
	long := strings.Repeat(at+"compiling\n", 100_000) + at + "\x1b[31mFAIL\x1b[0m TestRound\r\n" + at + "##[error]Exit code 1.\n" + at + "Post job cleanup.\n"
	for name, c := range map[string]struct {
		run     forgetest.CheckRun
		actions string
		want    string
	}{
		"a job":          {forgetest.CheckRun{Log: long}, "read", "compiling\nFAIL TestRound\n##[error]Exit code 1."},
		"an expired log": {forgetest.CheckRun{}, "read", ""},
		"no permission":  {forgetest.CheckRun{Log: long, Summary: "It failed."}, "none", "It failed."},
		"another App":    {forgetest.CheckRun{App: "lint", Summary: "2 problems", Text: "a.txt:1"}, "read", "2 problems\n\na.txt:1"},
	} {
		s := onGitHub(t, forgetest.Quirks{})
		s.SetTokenPermission("builder", "actions", c.actions)
		c.run.Name, c.run.Conclusion = "test", "failure"
		s.AddCheckRun(s.repo, s.head, c.run)
		builder := s.as("builder")
		log := hubOK(builder.CheckLog(t.Context(), s.repo, hubOK(builder.Checks(t.Context(), s.repo, s.head))(t)[0]))(t)
		if len(log) > forge.MaxCheckLog || !strings.HasSuffix(log, c.want) || name != "a job" && log != c.want {
			t.Errorf("%s: got %d bytes that end in %q", name, len(log), log[max(len(log)-80, 0):])
		}
	}
}

func TestGitHubRulesets(t *testing.T) {
	s := onGitHub(t, forgetest.Quirks{})
	s.Commit(s.repo, "release/1", "main", nil)
	s.Protect(s.repo, "release/1", forgetest.Rule{Ruleset: true, Checks: []string{"CI", "build *"}, UpToDate: true, SignedCommits: true})
	got := hubOK(s.as("builder").Protection(t.Context(), s.repo, "release/1"))(t)
	if want := (forge.Protection{Known: true, RequiredChecks: []string{"CI", "build *"}, UpToDate: true, SignedCommits: true}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	if !got.Requires("ci") || got.Requires("build linux") {
		t.Error("GitHub's names ignore case, and are no patterns")
	}
	s.SetTokenPermission("builder", "contents", "none")
	if got := hubOK(s.as("builder").Protection(t.Context(), s.repo, "main"))(t); got.Known {
		t.Errorf("with the branch hidden: got %+v", got)
	}
}

func TestGitHubDismissesForAnotherMergeBase(t *testing.T) {
	s, ctx := onGitHub(t, forgetest.Quirks{DismissStale: true}), t.Context()
	s.Commit(s.repo, "stacked", "topic", map[string]string{"c.txt": "c"})
	stacked := s.Open(s.repo, "dev", "stacked", "main", "On top", "")
	id := s.Review(stacked, "gate", forge.Approved, "")
	s.Commit(s.repo, "main", "", map[string]string{"d.txt": "d"})
	if len(s.Approvals(stacked, "gate")) != 1 {
		t.Fatal("a base that moved forward dismissed the approval")
	}
	s.Merge(s.ref, false)
	if !hubOK(s.as("gate").DismissedAsStale(ctx, stacked, id))(t) || len(s.Approvals(stacked, "gate")) != 0 {
		t.Error("the merge of the pull request beneath it left it standing, or passes for a person's dismissal")
	}
}

func TestGitHubPermissions(t *testing.T) {
	checks := func(s hubScene, f forge.Forge) error { _, err := f.Checks(s.t.Context(), s.repo, s.head); return err }
	for _, c := range []struct {
		permission, level string
		right             forge.Right
		cure              string
		call              func(hubScene, forge.Forge) error
	}{
		{"issues", "none", forge.ReadReactions, "Issues: Read", func(s hubScene, f forge.Forge) error { _, err := f.Reactions(t.Context(), s.ref); return err }},
		{"checks", "none", forge.ReadChecks, "Checks: Read", checks},
		{"statuses", "none", forge.ReadChecks, "Commit statuses: Read", checks},
		{"statuses", "read", forge.WriteStatuses, "Commit statuses: Read and write", func(s hubScene, f forge.Forge) error {
			return f.SetStatus(t.Context(), s.repo, s.head, forge.Check{Name: "x", State: forge.CheckPassed})
		}},
	} {
		s := onGitHub(t, forgetest.Quirks{FineGrained: true})
		for as, login := range map[string]string{"gate": "gate", "app": "gate-app[bot]", forgetest.JobLogin: forgetest.JobLogin} {
			f := s.as(as)
			if got := hubOK(f.May(t.Context(), s.repo, c.right))(t); got != (forge.Permission{}) {
				t.Errorf("%s with %s: got %+v", as, c.permission, got)
			}
			s.SetTokenPermission(login, c.permission, c.level)
			got, err := hubOK(f.May(t.Context(), s.repo, c.right))(t), c.call(s, f)
			if !strings.Contains(got.Lacks, c.cure) || !errors.Is(err, forge.ErrForbidden) || !strings.Contains(err.Error(), c.cure) {
				t.Errorf("%s with %s: %s: got %+v and %v", as, c.permission, c.level, got, err)
			}
		}
	}
}

// TestGitHubPushRights holds what May says against what a real push meets.
func TestGitHubPushRights(t *testing.T) {
	for name, c := range map[string]struct {
		quirks            forgetest.Quirks
		permission, level string
		right             forge.Right
		lacks, unproved   string
		refusal           string
	}{
		"all scopes":                   {right: forge.PushWorkflows},
		"no workflow scope":            {quirks: forgetest.Quirks{Scopes: "repo"}, right: forge.PushWorkflows, lacks: `scope "workflow"`, refusal: "without `workflow` scope"},
		"reads contents":               {permission: "contents", level: "read", right: forge.Push, lacks: "Contents: Read and write", refusal: "403"},
		"no workflows":                 {permission: "workflows", level: "none", right: forge.PushWorkflows, unproved: "Workflows", refusal: "ci.yml"},
		"no workflows, and needs none": {permission: "workflows", level: "none", right: forge.Push},
	} {
		s, dir := onGitHub(t, c.quirks), t.TempDir()
		if c.permission != "" {
			s.SetTokenPermission("builder", c.permission, c.level)
		}
		got := hubOK(s.as("builder").May(t.Context(), s.repo, c.right))(t)
		if (got.Lacks == "") != (c.lacks == "") || !strings.Contains(got.Lacks, c.lacks) || (got.Unproved == "") != (c.unproved == "") {
			t.Errorf("%s: got %+v", name, got)
		}
		s.Clone(s.repo, dir)
		file := map[forge.Right]string{forge.Push: "ci.yml", forge.PushWorkflows: forge.WorkflowFolder + "ci.yml"}[c.right]
		commit := exec.Command("sh", "-ec", `mkdir -p .github/workflows; echo on >"$0"; git add .; git -c user.name=t -c user.email=t@example.invalid commit -qm CI`, file)
		commit.Dir, commit.Env = dir, []string{"PATH=/usr/bin:/bin", "GIT_CONFIG_GLOBAL=" + os.DevNull}
		hubOK(commit.Output())(t)
		remote := hubOK(s.as("builder").Remote(t.Context(), s.repo))(t)
		hubWant(t, git.Repo{Dir: dir}.Push(t.Context(), remote.Remote, "HEAD", "work", ""), c.refusal)
	}
}

func TestGitHubETagsAndLimit(t *testing.T) {
	s, ctx := onGitHub(t, forgetest.Quirks{}), t.Context()
	gate := s.as("gate")
	count := func() int { return len(hubOK(gate.Reviews(ctx, s.ref))(t)) }
	for i := range 101 {
		s.Review(s.ref, "rabbit", forge.Commented, fmt.Sprint(i))
		if i >= 98 && count() != i+1 { // The first page is the same with 100 and with 101.
			t.Fatalf("review %d is missed", i+1)
		}
	}
	reset := time.Now().Add(time.Hour)
	s.LimitRequests(1, reset)
	if counts := []int{count(), count(), count()}; !slices.Equal(counts, []int{101, 101, 101}) {
		t.Errorf("unchanged pages give %v", counts)
	}

	hubOK(gate.Pull(ctx, s.ref))(t) // The last request that the limit allows.
	s.Traffic().Requests()
	for range 3 {
		gate := hubOK(forge.Shared(forge.Options{Kind: forge.GitHub, URL: s.URL(), Token: s.Token("gate")}))(t)
		_, err := gate.Pull(ctx, s.ref)
		if !errors.Is(err, forge.ErrRateLimited) || errors.Is(err, forge.ErrForbidden) || !strings.Contains(err.Error(), "until 20") {
			t.Errorf("got %v", err)
		}
	}
	if requests := s.Traffic().Requests(); len(requests) != 1 {
		t.Errorf("under the limit it sent %v", requests)
	}
}

func TestGitHubResolvedComments(t *testing.T) {
	s := onGitHub(t, forgetest.Quirks{})
	list := func() ([]forge.LineComment, error) { return s.as("gate").LineComments(t.Context(), s.ref) }
	for i := range 101 {
		s.CommentOnLine(s.ref, "owner", "a.txt", 1, fmt.Sprint(i))
	}
	last := hubOK(list())(t)[100].ID
	s.ReplyOnLine(s.ref, last, "dev", "Done.")
	s.Resolve(s.ref, last)
	s.DraftOnLine(s.ref, "gate", "a.txt", 1, "Not submitted.")
	comments := hubOK(list())(t)
	first := slices.IndexFunc(comments, func(c forge.LineComment) bool { return c.Resolved })
	if len(comments) != 102 || first != 100 || !comments[101].Resolved {
		t.Errorf("of %d comments, the first that is resolved is %d: want the last two of 102", len(comments), first)
	}

	for answer, want := range map[string]string{
		`{"errors":[{"type":"FORBIDDEN"}]}`:                "",
		`{"errors":[{"message":"Something went wrong."}]}`: "Something went wrong",
		`{"errors":[{"type":"RATE_LIMITED"}]}`:             "rate limit exceeded until",
	} {
		s.Traffic().Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.URL.Path != "/api/graphql" {
				next.ServeHTTP(w, r)
				return
			}
			w.Header().Set("X-Ratelimit-Resource", "graphql")
			_, _ = fmt.Fprint(w, answer)
		})
		_, err := list()
		hubWant(t, err, want)
	}
}

// TestGitHubLookingAgainIsFree makes the reads with which an offer is followed, every few seconds.
func TestGitHubLookingAgainIsFree(t *testing.T) {
	s, ctx := onGitHub(t, forgetest.Quirks{}), t.Context()
	s.Protect(s.repo, "main", forgetest.Rule{Checks: []string{"ci"}})
	s.CommentOnLine(s.ref, "owner", "a.txt", 1, "Why?")
	app := s.as("app")
	look := func() {
		hubOK(app.Pull(ctx, s.ref))(t)
		hubOK(app.Checks(ctx, s.repo, s.head))(t)
		hubOK(app.Protection(ctx, s.repo, "main"))(t)
		hubOK(app.LineComments(ctx, s.ref))(t)
		hubOK(app.CanWrite(ctx, s.repo, "owner"))(t)
	}
	look()
	s.LimitRequests(1, time.Now().Add(time.Hour))
	s.Traffic().Requests()
	look()
	if requests := s.Traffic().Requests(); slices.Contains(requests, "POST /api/graphql") {
		t.Errorf("it sent %v", requests)
	}
}
