package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/runagent/runagent/internal/forge/forgetest"
)

const slackToken = "made-up-slack-token"

// slackMock keeps the messages that it takes.
type slackMock struct {
	mu    sync.Mutex
	taken []string
	// refusal is an error to answer with, and after is called between taking a message and saying so.
	refusal string
	after   func()
}

func (g *gate) slack() *slackMock {
	m := &slackMock{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.mu.Lock()
		defer m.mu.Unlock()
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		if m.refusal != "" || r.Header.Get("Authorization") != "Bearer "+slackToken {
			_, _ = fmt.Fprintf(w, `{"ok": false, "error": %q}`, m.refusal)
			return
		}
		m.taken = append(m.taken, gjson.GetBytes(body, "channel").String()+"\n"+gjson.GetBytes(body, "text").String())
		if m.after != nil {
			m.after()
		}
		_, _ = io.WriteString(w, `{"ok": true}`)
	}))
	g.Cleanup(server.Close)
	g.Env = append(g.Env, "SLACK_TOKEN="+slackToken)
	g.edit("1a digest: {token_env: SLACK_TOKEN, url: " + server.URL + "}")
	return m
}

func (m *slackMock) posts() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.taken
}

func (m *slackMock) set(refusal string, after func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refusal, m.after = refusal, after
}

func TestDigestTellsEachMergeAtMostOnce(t *testing.T) {
	onlyInCI(t)
	onEachForge(t, map[string]string{"CODEOWNERS": "# @acme/old\ndocs/** @owner @acme/Core\n"}, func(g *gate) {
		g.refuses("digest", "has no digest")
		slack := g.slack()
		merged := func(title string) *pull {
			g.branches++
			p := &pull{branch: fmt.Sprint("change-", g.branches)}
			p.head = g.w.Commit(g.repo, p.branch, "main", map[string]string{"src/" + p.branch + ".go": "package src\n"})
			p.Ref = g.w.Open(g.repo, "dev", p.branch, "main", title, "")
			g.review(p, approved)
			g.w.Merge(p.Ref, false)
			return p
		}
		told := func(n int, texts ...string) {
			g.Helper()
			if posts := slack.posts(); len(posts) != n {
				g.Fatalf("Slack has %q, not %d messages", posts, n)
			} else if n > 0 {
				g.Holds(posts[n-1], texts...)
			}
		}
		pushed, dismissed, closed := g.open(nil), g.open(nil), g.open(nil)
		for _, p := range []*pull{pushed, dismissed, closed} {
			g.review(p, approved)
		}
		g.push(pushed)
		g.w.Merge(pushed.Ref, false)
		g.w.Dismiss(dismissed.Ref, g.w.Approvals(dismissed.Ref, "gate")[0].ID)
		g.w.Merge(dismissed.Ref, false)
		g.w.SetOpen(closed.Ref, false)
		first := merged("<!channel> & <https://example.invalid|here> " + slackToken)

		g.Holds(g.Sh("runagent digest"), "#core: held", "runagent digest enable core")
		g.Run("digest", "enable", "core")
		g.Holds(g.Run("digest", "--dry-run").Get("messages").Raw, "ready", first.String())
		slack.set("not_in_channel", nil)
		g.refuses("digest", "not_in_channel")
		told(0)
		slack.set("", nil)
		g.Run("digest")
		g.Run("digest")
		told(1, "#core", first.String(), "&lt;!channel&gt; &amp;", "!<https://example", "!"+slackToken, "!"+pushed.String(), "!"+dismissed.String(), "!"+closed.String())

		// It dies after Slack has the message, and before it hears so.
		second := merged("Second")
		cmd := g.Command("runagent", "digest")
		slack.mu.Lock()
		g.Check(cmd.Start())
		slack.after = func() { _ = cmd.Process.Kill() }
		slack.mu.Unlock()
		if cmd.Wait() == nil {
			g.Error("the digest was not killed")
		}
		slack.set("", nil)
		g.Holds(g.Sh("runagent digest"), "unknown", second.String())
		g.Holds(g.Sh("runagent digest"), "No approved merge")
		told(2, second.String())

		g.Run("digest", "disable", "#core")
		third := merged("Third")
		g.Run("digest")
		told(2)
		g.w.Commit(g.repo, "main", "", map[string]string{".runagent/review.yaml": "digest_channel: Merges\n"})
		g.Run("digest")
		told(3, "#merges", third.String())

		// A server waits for digest.every.
		fourth := merged("Fourth")
		server := g.serve("127.0.0.1:0", "--sync", "1s")
		g.Eventually("a few syncs", func() bool { return strings.Count(g.Sh("cat ../serve.log"), `"synced"`) > 3 })
		told(3)
		g.Check(server.Process.Kill())
		g.edit("s/SLACK_TOKEN,/SLACK_TOKEN, every: 1s,/")
		g.serve("127.0.0.1:0", "--sync", "1s")
		g.Eventually("the digest", func() bool { return len(slack.posts()) > 3 })
		told(4, fourth.String())
		g.recorded("review-record", "reviews/digest", "told")
		g.recorded("review-record", "reviews/enabled", "enabled")
	})
}

func TestDiscoveredRepositoryIsEnabledByACommand(t *testing.T) {
	t.Parallel()
	g := newGate(t, forgetest.GitHub(t), nil)
	g.refuses("review disable "+g.repo, "enabled by this entry")
	g.refuses("review enable acme/none", "stays disabled")
	g.repo = g.w.NewRepo(map[string]string{"README.md": "Another.\n"})
	p := g.open(nil)
	g.Holds(g.review(p, "skipped by repository").Get("reason").String(), "runagent review enable "+g.repo)
	g.Run("review", "enable", strings.ToUpper(g.repo), "--label", "gate")
	g.review(p, "skipped by label")
	g.Run("review", "enable", g.repo)
	g.Run("review", "sync")
	g.stands(p, p.head)
	g.Run("review", "disable", g.repo)
	g.push(p)
	g.Run("review", "sync")
	g.stands(p)
}
