package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/forge/forgetest"
)

const hookSecret = "made-up-hook-secret"

// gate leads a campaign that guards one repository of a forge, with a scripted judge.
type gate struct {
	*lead
	w        forgetest.World
	repo     string
	branches int
}

// onEachForge runs a test on the GitHub fake and on a real Gitea. files make the default branch.
func onEachForge(t *testing.T, files map[string]string, test func(*gate)) {
	t.Parallel()
	forgetest.Each(t, func(t *testing.T, w forgetest.World) { test(newGate(t, w, files)) })
}

func newGate(t testing.TB, w forgetest.World, files map[string]string) *gate {
	if files == nil {
		files = map[string]string{"src/round.go": "package src\n"}
	}
	g := &gate{lead: newLead(t), w: w, repo: w.NewRepo(files)}
	g.Env = append(g.Env, "GATE_TOKEN="+w.Token("gate"), "GATE_HOOK_SECRET="+hookSecret, "ANTHROPIC_API_KEY="+madeUpKey)
	g.configure("{mode: all}")
	g.judges("approve", "Fine.")
	return g
}

// configure sets the repository's entry, and further lines beneath forge.
func (g *gate) configure(repo string, lines ...string) {
	g.Write("research/campaign/campaign.yaml", fmt.Sprintf(`version: 1
repos: {research: .}
roles:
  reviewer: {kind: reviewer, runner: command, command: [sh, %q], writable: [../out], env: [ANTHROPIC_API_KEY]}
forge:
  kind: %s
  url: %s
  token_env: GATE_TOKEN
  login: gate
  webhook_secret_env: GATE_HOOK_SECRET
  builder: {login: builder}
  repos: {%s: %s}
  %s
`, g.Work+"/judge.sh", g.w.Kind(), g.w.URL(), g.repo, repo, strings.Join(lines, "\n  ")))
}

// judging sets what the judge does between its session and its done event.
func (g *gate) judging(script string) {
	g.Write("judge.sh", fmt.Sprintf(`echo '{"type":"session","id":"'$RUNAGENT_RUN'"}'; OUT=%q; %s; echo '{"type":"done"}'`, g.Work+"/out", script))
}

func (g *gate) judges(verdict, reason string) {
	g.judging(fmt.Sprintf("runagent verdict %s --reason '%s'", verdict, reason))
}

// pull is a pull request by dev, and its branch.
type pull struct {
	forge.Ref
	branch, head string
}

func (g *gate) open(files map[string]string) *pull { return g.openAs("dev", "", files) }

func (g *gate) openAs(author, body string, files map[string]string) *pull {
	g.branches++
	p := &pull{branch: fmt.Sprint("change-", g.branches)}
	if files == nil {
		files = map[string]string{"src/" + p.branch + ".go": "package src\n"}
	}
	p.head = g.w.Commit(g.repo, p.branch, "main", files)
	p.Ref = g.w.Open(g.repo, author, p.branch, "main", "Round halves to even", body)
	return p
}

func (g *gate) push(p *pull) {
	p.head = g.w.Commit(g.repo, p.branch, "", map[string]string{"src/more.go": "package src // after " + p.head + "\n"})
}

// review wants a result, as "refused by size", with the exit code that goes with it.
func (g *gate) review(p *pull, want string, flags ...string) gjson.Result {
	g.Helper()
	cmd := g.Command("runagent", append([]string{"review", "pr", p.String(), "--json"}, flags...)...)
	out, _ := cmd.Output()
	r := gjson.GetBytes(out, "review")
	got := strings.TrimSuffix(r.Get("result").String()+" by "+r.Get("decided_by").String(), " by ")
	if code := cmd.ProcessState.ExitCode(); got != want || (code == 0) != (want == "approved by judge") || code > 1 {
		g.Fatalf("%s is %s with exit %d, not %s: %s", p, got, code, want, out)
	}
	return r
}

const approved = "approved by judge"

// standing describes our approvals by the heads in their bodies.
func (g *gate) standing(p *pull) (heads []string) {
	for _, r := range g.w.Approvals(p.Ref, "gate") {
		_, rest, _ := strings.Cut(r.Body, "head=")
		heads = append(heads, rest[:min(len(rest), 40)])
	}
	return heads
}

// stands wants exactly these approvals.
func (g *gate) stands(p *pull, heads ...string) {
	g.Helper()
	if got := g.standing(p); fmt.Sprint(got) != fmt.Sprint(heads) {
		g.Fatalf("the approvals of %s are %v, not %v", p, got, heads)
	}
}

// comment wants our one comment to hold each text, and returns it.
func (g *gate) comment(p *pull, texts ...string) string {
	g.Helper()
	comments := g.w.Comments(p.Ref, "gate")
	if len(comments) != 1 {
		g.Fatalf("our comments on %s are %q", p, comments)
	}
	g.Holds(comments[0], texts...)
	return comments[0]
}

// answering has the forge answer with a status, or hang for 0, when the method and the path hold
// those of the text, where $ marks the end.
func (g *gate) answering(text string, status int) {
	g.w.Traffic().Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch method, path, _ := strings.Cut(text, " "); {
		case !strings.Contains(r.Method, method) || !strings.Contains(r.URL.Path+"$", path):
			next.ServeHTTP(w, r)
		case status == 0:
			_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice that its client left.
			select {
			case <-r.Context().Done():
			case <-time.After(10 * time.Second):
			}
		default:
			if status == http.StatusTooManyRequests {
				w.Header().Set("Retry-After", "3600")
			}
			http.Error(w, fmt.Sprintf(`{"message": "no, %s\nand a second line"}`, g.w.Token("gate")), status)
		}
	})
}

// pauses has the judge make out/paused, and approve once out/go exists.
func (g *gate) pauses() (paused, resume func()) {
	g.Sh("rm -f ../out/paused ../out/go")
	g.judging(`touch "$OUT/paused"; until [ -e "$OUT/go" ]; do sleep 0.05; done; runagent verdict approve --reason Fine.`)
	return func() {
		g.Eventually("the judge starts", func() bool { _, err := os.Stat(filepath.Join(g.Work, "out/paused")); return err == nil })
	}, func() { g.Write("out/go", "") }
}
