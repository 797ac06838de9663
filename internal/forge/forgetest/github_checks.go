package forgetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/go-github/v88/github"

	"github.com/runagent/runagent/internal/forge"
)

// hubStatus is a commit status.
type hubStatus struct {
	id                             int64
	commit, author                 string
	name, state, description, link string
	created                        time.Time
}

// CheckRun is what an App reports to GitHub's checks.
type CheckRun struct {
	// App is its slug; "" is GitHub Actions.
	App, Name string
	// Conclusion is GitHub's word, such as "timed_out"; "" is a run in progress.
	Conclusion           string
	Title, Summary, Text string
	// Log is the log of a job of GitHub Actions; "" is one that has expired.
	Log string
}

type hubCheckRun struct {
	CheckRun
	id     int64
	commit string
}

// SetStatus implements World.
func (g *FakeGitHub) SetStatus(repo, commit, login, name string, state forge.CheckState, description string) {
	defer g.lock()()
	g.must(g.addStatus(g.repo(repo), &hubStatus{commit: commit, author: login, name: name, state: statusWord(g.t, state), description: description}))
}

// Status implements World.
func (g *FakeGitHub) Status(repo, commit, name string) (forge.CheckState, string) {
	defer g.lock()()
	if s := g.repo(repo).status(commit, name); s != nil {
		return checkState(s.state), s.description
	}
	return "", ""
}

func (r *hubRepo) status(commit, name string) *hubStatus {
	for _, s := range slices.Backward(r.statuses) {
		if s.commit == commit && strings.EqualFold(s.name, name) {
			return s
		}
	}
	return nil
}

// AddCheckRun reports a check run, and returns its id. Another of the same name is a re-run.
func (g *FakeGitHub) AddCheckRun(repo, commit string, run CheckRun) int64 {
	defer g.lock()()
	r := g.repo(repo)
	run.App = cmp.Or(run.App, "github-actions")
	r.runs = append(r.runs, &hubCheckRun{run, g.nextID(), commit})
	return r.runs[len(r.runs)-1].id
}

// passes reports whether a required check is met: it was reported, and as both kinds passed if it was reported as both.
func (r *hubRepo) passes(commit, name string) bool {
	status := r.status(commit, name)
	if status != nil && status.state != "success" {
		return false
	}
	for _, run := range slices.Backward(r.runs) {
		if run.commit == commit && run.Name == name {
			return slices.Contains([]string{"success", "neutral", "skipped"}, run.Conclusion)
		}
	}
	return status != nil
}

func (g *FakeGitHub) addStatus(repo *hubRepo, s *hubStatus) error {
	earlier := 0
	for _, other := range repo.statuses {
		if other.commit == s.commit && strings.EqualFold(other.name, s.name) {
			earlier++
		}
	}
	switch {
	case !repo.git.contains(s.commit, s.commit):
		return unprocessable("No commit found for SHA: " + s.commit)
	case utf8.RuneCountInString(s.description) > 140:
		return unprocessable("description is too long (maximum is 140 characters)")
	case strings.ContainsFunc(s.description, func(r rune) bool { return r > 0xffff }):
		return unprocessable("description doesn't accept 4-byte Unicode")
	case earlier >= 1000:
		return unprocessable("This SHA and context has reached the maximum number of statuses.")
	}
	s.id, s.created = g.nextID(), time.Now()
	repo.statuses = append(repo.statuses, s)
	return nil
}

func (g *FakeGitHub) createStatus(c *hubCall) (any, error) {
	if !isBot(c.login) && !g.canWrite(c.repo, c.login) {
		return nil, errHubNotFound
	}
	var in github.RepoStatus
	if err := json.Unmarshal(c.body, &in); err != nil {
		return nil, err
	}
	s := &hubStatus{
		commit: c.PathValue("sha"), author: c.login, name: cmp.Or(in.GetContext(), "default"),
		state: in.GetState(), description: in.GetDescription(), link: in.GetTargetURL(),
	}
	err := g.addStatus(c.repo, s)
	c.status = http.StatusCreated
	return g.showStatus(s), err
}

func (g *FakeGitHub) listStatuses(c *hubCall) (any, error) {
	statuses := slices.DeleteFunc(slices.Clone(c.repo.statuses), func(s *hubStatus) bool { return s.commit != c.PathValue("ref") })
	slices.Reverse(statuses)
	return hubPage(c, statuses, g.showStatus), nil
}

func (g *FakeGitHub) showStatus(s *hubStatus) *github.RepoStatus {
	return &github.RepoStatus{
		ID: new(s.id), Context: new(s.name), State: new(s.state), Description: orNull(s.description), TargetURL: orNull(s.link),
		Creator: g.showUser(s.author), CreatedAt: hubTime(s.created), UpdatedAt: hubTime(s.created),
	}
}

func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// listCheckRuns also lists a run that a later one replaced, as GitHub does when they are in different suites.
func (g *FakeGitHub) listCheckRuns(c *hubCall) (any, error) {
	runs := slices.DeleteFunc(slices.Clone(c.repo.runs), func(r *hubCheckRun) bool { return r.commit != c.PathValue("ref") })
	slices.Reverse(runs)
	return github.ListCheckRunsResults{Total: new(len(runs)), CheckRuns: hubPage(c, runs, func(r *hubCheckRun) *github.CheckRun {
		status := "completed"
		if r.Conclusion == "" {
			status = "in_progress"
		}
		return &github.CheckRun{
			ID: new(r.id), Name: new(r.Name), HeadSHA: new(r.commit), Status: &status, Conclusion: orNull(r.Conclusion),
			HTMLURL: new(fmt.Sprintf("%s/%s/runs/%d", g.server.URL, c.repo.name, r.id)),
			App:     &github.App{Slug: new(r.App), Owner: g.showUser("acme")},
			Output:  &github.CheckRunOutput{Title: orNull(r.Title), Summary: orNull(r.Summary), Text: orNull(r.Text)},
		}
	})}, nil
}

// getJobLog redirects to a server of its own, which fails the test if it is sent a token.
func (g *FakeGitHub) getJobLog(c *hubCall) (any, error) {
	i := slices.IndexFunc(c.repo.runs, func(r *hubCheckRun) bool { return r.id == c.id("job_id") && r.App == "github-actions" })
	if i < 0 || c.repo.runs[i].Log == "" {
		return nil, errHubNotFound
	}
	log := c.repo.runs[i].Log
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			g.t.Errorf("fake GitHub: a token was sent to the store of logs")
		}
		_, _ = io.WriteString(w, log)
	}))
	g.t.Cleanup(store.Close)
	c.answer.Set("Location", store.URL+"/job.txt?sig=made-up")
	c.status = http.StatusFound
	return nil, nil
}
