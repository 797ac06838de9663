package servers

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	for _, c := range []struct{ name, server, want string }{
		{"a", `{"type":"stdio","command":"uvx","args":["git+ssh://git@host/x","--auth","none","${HOME}/x","${RUNAGENT_WORKTREE}"]}`, "<nil>"},
		{"a", `{"command":"x","env":{"TOKEN":"${T}","DB":"pg://me:${PW}@host","API_KEY":"/etc/key","MODE":"${M:-reading}"}}`, "<nil>"},
		{"a-b", `{"type":"sse","url":"https://host/sse","headers":{"Authorization":"Bearer ${T}"}}`, "<nil>"},
		{"Runagent", `{"command":"x"}`, "taken"},
		{"a__b", `{"command":"x"}`, "name it"},
		{"../a", `{"command":"x"}`, "name it"},
		{"a", `{}`, "either"},
		{"a", `{"command":"x","url":"https://host"}`, "either"},
		{"a", `{"command":"x","type":"http"}`, "stdio"},
		{"a", `{"url":"https://host","env":{"A":"b"}}`, "no `args` or `env`"},
		{"a", `{"url":"host/mcp"}`, "must be http"},
		{"a", `{"url":"https://host/?api_key=made-up"}`, "no secret"},
		{"a", `{"url":"https://made-up@host/"}`, "no secret"},
		{"a", `{"url":"https://host/${T}"}`, "no secret"},
		{"a", `{"command":"x","args":["${T}"]}`, "word 2"},
		{"a", `{"command":"x","args":["--token","made-up"]}`, "word 3"},
		{"a", `{"command":"x","args":["--token=made-up"]}`, "word 2"},
		{"a", `{"command":"x","args":["pg://me:made-up@host"]}`, "word 2"},
		{"a", `{"command":"x","env":{"GITHUB_PAT":"made-up"}}`, "looks like a secret"},
		{"a", `{"command":"x","env":{"TOKEN":"${T:-made-up}"}}`, "looks like a secret"},
		{"a", `{"url":"https://host","headers":{"X-Any":"Bearer made-up"}}`, "looks like a secret"},
		{"a", `{"command":"x","env":{"A":"${env:A}"}}`, "cannot be read"},
		{"a", `{"command":"x","env":{"A;B":"c"}}`, "cannot be a name"},
	} {
		var server Config
		if err := json.Unmarshal([]byte(c.server), &server); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(server.Check(c.name)); !strings.Contains(got, c.want) || strings.Contains(got, "made-up") {
			t.Errorf("%s %s: %s, want %s", c.name, c.server, got, c.want)
		}
	}
}
