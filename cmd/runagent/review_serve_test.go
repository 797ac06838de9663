package main

import (
	"bufio"
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"
)

// server is a running `review serve`, whose log is in serve.log.
type server struct {
	*exec.Cmd
	url string
}

func (g *gate) serve(address string, flags ...string) server {
	g.Helper()
	cmd := g.Command("runagent", append([]string{"review", "serve", "--json", "--listen", address}, flags...)...)
	log, err := os.OpenFile(filepath.Join(g.Work, "serve.log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	g.Check(err)
	cmd.Stderr = log
	out, err := cmd.StdoutPipe()
	g.Check(err)
	g.Check(cmd.Start())
	g.Cleanup(func() {
		_, _, _ = cmd.Process.Signal(syscall.SIGTERM), cmd.Wait(), log.Close()
		if g.Failed() {
			g.Log(g.Sh("tail -n 60 ../serve.log"))
		}
	})
	line, _ := bufio.NewReader(out).ReadString('\n')
	if !gjson.Get(line, "ok").Bool() {
		g.Fatalf("serve said %s", line)
	}
	return server{cmd, gjson.Get(line, "url").String()}
}

func (s server) address() string { return strings.Split(s.url, "/")[2] }

func send(url string, header http.Header, body []byte) (status int, text string, err error) {
	req, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	req.Header = header
	answer, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = answer.Body.Close() }()
	data, err := io.ReadAll(answer.Body)
	return answer.StatusCode, string(data), err
}

func signed(secret, delivery string, body []byte) http.Header {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	return http.Header{
		"X-Hub-Signature-256": {fmt.Sprintf("sha256=%x", mac.Sum(nil))}, "X-Github-Delivery": {delivery},
		"X-Github-Event": {"pull_request"}, "Content-Type": {"application/json"},
	}
}

func (g *gate) awaits(p *pull, heads ...string) {
	g.Helper()
	g.Eventually(fmt.Sprintf("the approvals of %s are %v", p, heads), func() bool { return fmt.Sprint(g.standing(p)) == fmt.Sprint(heads) })
}

func TestServeFollowsDeliveries(t *testing.T) {
	onlyInCI(t)
	onEachForge(t, nil, func(g *gate) {
		s := g.serve("127.0.0.1:0", "--jobs", "1", "--sync", "1h")
		g.Eventually("the first sync", func() bool { return strings.Contains(g.Sh("cat ../serve.log"), `"synced"`) })
		g.w.Hook(g.repo, s.url, hookSecret)
		first := g.open(nil)
		g.awaits(first, first.head)

		// A retraction does not wait for the one judge, who is busy.
		paused, resume := g.pauses()
		second := g.open(nil)
		paused()
		g.push(first)
		g.awaits(first)
		if n := g.Run("status").Get(`runs.#(outcome=="running")#|#`).Int(); n != 1 {
			g.Errorf("%d judges run at once", n)
		}

		// What is cut short, cleanly or not, is taken up again.
		g.Check(s.Process.Signal(syscall.SIGTERM))
		g.Check(s.Wait())
		paused, _ = g.pauses()
		s = g.serve(s.address(), "--sync", "1h")
		paused()
		g.Check(s.Process.Kill())
		_ = s.Wait()
		g.stands(second)
		resume()
		g.serve(s.address(), "--sync", "1h")
		g.awaits(first, first.head)
		g.awaits(second, second.head)

		g.w.Commit(g.repo, "release", "main", map[string]string{"VERSION": "2\n"})
		g.judges("reject", "Not for a release.")
		g.w.Retarget(first.Ref, "release")
		g.awaits(first)
		for line := range strings.Lines(g.Sh("cat ../serve.log")) {
			if !gjson.Valid(line) || !gjson.Get(line, "msg").Exists() {
				g.Errorf("the log has the line %s", line)
			}
		}
	})
}

func TestServeSyncsAndTakesOnlySoundDeliveries(t *testing.T) {
	onEachForge(t, nil, func(g *gate) {
		s := g.serve("127.0.0.1:0", "--sync", "1s")
		p := g.open(nil)
		g.awaits(p, p.head)
		g.push(p)
		g.awaits(p, p.head)

		payload := func(action, repo string) []byte {
			return fmt.Appendf(nil, `{"action": %q, "number": 77, "repository": {"full_name": %q}, "pull_request": {"number": 77, "state": "open",
				"updated_at": "2030-01-01T00:00:00Z", "head": {"sha": %q, "repo": null}, "base": {"ref": "main", "repo": {"full_name": %[2]q}}}}`, action, repo, p.head)
		}
		good, large := payload("opened", g.repo), bytes.Repeat([]byte(" "), 5<<20+1)
		stored := func() string {
			return g.Sh(`cat campaign/runtime/ledger/reviews/*/*/77.jsonl 2> /dev/null | grep -c delivered || true`)
		}
		for _, c := range []struct {
			secret string
			body   []byte
			want   string
		}{
			{"wrong", good, "401 the signature"}, {"", good, "401 the signature"},
			{hookSecret, good[:50], "400 "}, {hookSecret, payload("opened", "../.."), "400 "}, {hookSecret, large, "413 a delivery may have at most 5 MiB"},
			{hookSecret, payload("levitated", g.repo), "200 ignored"},
			{hookSecret, good, "202 stored"}, {hookSecret, good, "200 ignored: it is a repeat"},
		} {
			status, text, err := send(s.url, signed(c.secret, "one", c.body), c.body)
			g.Check(err)
			if got := fmt.Sprint(status, " ", text); !strings.HasPrefix(got, c.want) {
				g.Errorf("got %q, want %q", got, c.want)
			}
			if want := bytes.Equal(c.body, good) && c.secret == hookSecret; (stored() == "1") != want {
				g.Errorf("after %q, %s deliveries are stored", c.want, stored())
			}
		}
		answer, err := http.Get(strings.TrimSuffix(s.url, "webhook") + "health")
		g.Check(err)
		text, _ := io.ReadAll(answer.Body)
		if g.Check(answer.Body.Close()); answer.StatusCode != http.StatusOK || !gjson.GetBytes(text, "synced").Exists() {
			g.Errorf("health is %d %s", answer.StatusCode, text)
		}
	})
}
