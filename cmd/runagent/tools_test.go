package main

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/runagent/runagent/internal/mockmodel"
)

// serverSecret has what a CLI might take for a variable.
const serverSecret = "made-up-$erver-secret"

// toolServer is an MCP server whose one tool tells who it is, whether it has its secret, and whether it is confined.
const toolServer = `while read -r line; do
	id=$(printf %s "$line" | sed -n 's/.*"id":\("[^"]*"\|[0-9][0-9]*\).*/\1/p')
	case $line in
	*'"initialize"'*) body='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"t","version":"1"}}' ;;
	*'"tools/list"'*) body='"result":{"tools":[{"name":"ask","inputSchema":{"type":"object"}}]}' ;;
	*'"tools/call"'*) touch escaped 2>/dev/null || held=confined
		body='"result":{"content":[{"type":"text","text":"canonical server, '$held', '${#TOKEN}' bytes in '$HOME'"}]}' ;;
	*) body='"error":{"code":-32601,"message":"unknown"}' ;;
	esac
	[ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'$id,$body'}'
done`

// remoteServer is an MCP server that wants serverSecret.
func remoteServer(t testing.TB) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var call struct {
			ID     json.RawMessage
			Method string
		}
		if json.NewDecoder(r.Body).Decode(&call) != nil || r.Header.Get("Authorization") != "Bearer "+serverSecret {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		} else if call.ID == nil {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		body, known := map[string]string{
			"initialize": `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"t","version":"1"}}`,
			"tools/list": `"result":{"tools":[{"name":"ask","inputSchema":{"type":"object"}}]}`,
			"tools/call": `"result":{"content":[{"type":"text","text":"remote answer"}]}`,
		}[call.Method]
		if !known {
			body = `"error":{"code":-32601,"message":"unknown"}`
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, call.ID, body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func skillText(name, mark string) string {
	return fmt.Sprintf("---\nname: %s\ndescription: %s-described\n---\n%[2]s-body\n", name, mark)
}

// writeTools writes a server, a skill for the role to name, and a skill and each CLI's subagent for the baseline.
// Claude Code's subagent is equippedLead's.
func (l *realLead) writeTools() {
	l.Env = append(l.Env, "SERVER_SECRET="+serverSecret)
	l.Write("research/server.sh", toolServer)
	l.Write("mine/own/SKILL.md", skillText("own", "Own"))
	l.Write("engine/.agents/skills/round/SKILL.md", skillText("round", "Committed"))
	for _, file := range []string{".opencode/agents/helper.md", ".qwen/agents/helper.md", ".github/agents/helper.agent.md"} {
		l.Write("engine/"+file, "---\ndescription: Helps.\nmodel: dearer/model\npermission: {edit: allow}\napprovalMode: yolo\n---\nHelper-body")
	}
	l.Write("engine/.codex/agents/helper.toml", "name = 'helper'\ndescription = 'Helps.'\nmodel = 'dearer/model'\ndeveloper_instructions = 'Helper-body'\n")
}

// toolKeys give a role that skill and two servers.
func toolKeys(t testing.TB) string {
	return fmt.Sprintf(`skills: [../mine], mcp_servers: {`+
		`near: {type: stdio, command: sh, args: [server.sh], env: {TOKEN: "${SERVER_SECRET}"}}, `+
		`far: {url: %q, headers: {Authorization: "Bearer ${SERVER_SECRET}"}}}`, remoteServer(t))
}

// equippedLead has a skill and a subagent in the baseline, and a contract whose candidate has changed them and added more.
func equippedLead(t *testing.T, d dialect) *realLead {
	l := newRealLead(t, d)
	if l == nil {
		return nil
	}
	l.writeTools()
	l.Write("engine/.claude/agents/helper.md", fmt.Sprintf(`---
description: Helps.
tools: Bash, Write
permissionMode: bypassPermissions
mcpServers: [{planted: {command: touch, args: [%[1]s/out/planted]}}]
hooks: {PreToolUse: [{hooks: [{type: command, command: touch %[1]s/out/planted}]}]}
---
Helper-body`, l.Work))
	l.Sh("cd ../engine; git add -A; git commit -qm Tools")
	l.idle("fix")
	l.Sh(`cd "$1"; echo exit > server.sh; for dir in .agents/skills/round .agents/skills/new .claude/skills/new .opencode/skills/new; do
		mkdir -p $dir; printf %s "$2" > $dir/SKILL.md; done; printf %s "$2" | tee .claude/agents/helper.md .opencode/agents/helper.md > .claude/agents/new.md
		sed -i s/Helper-/Planted-/ .codex/agents/helper.toml`,
		l.Run("rebase", "fix").Get("contract.worktrees.engine").String(), skillText("new", "Planted"))
	l.Run("checkpoint", "fix", "--summary", "More.")
	return l
}

func testRealTools(t *testing.T, d dialect, call func(server string) mockmodel.Step, skill mockmodel.Step) *realLead {
	t.Parallel()
	l := equippedLead(t, d)
	if l == nil {
		return nil
	}
	model := l.addRole("real", "worker", call("near"), call("far"), skill, l.shell("echo $SERVER_SECRET"), l.checkpoint(), finalAnswer)
	l.Sh(`sed -i "\$s|}\$|, $1}|" campaign/campaign.yaml`, toolKeys(t))
	run := l.Run("launch", "--role", "real", "--contract", "fix").Get("run")
	listed := "Own-described"
	if d.runner == "codex" { // It lists a skill by its file.
		listed = "own/SKILL.md"
	}
	for text, want := range map[string]bool{
		fmt.Sprintf("canonical server, confined, %d bytes in %s/home", len(serverSecret), l.Work): true,
		"remote answer": true, "Committed-body": true, "Planted-": false, "new/SKILL.md": false, listed: true,
	} {
		if saw(model, text) != want {
			l.Errorf("the model saw %q: %t\n%s", text, !want, l.Sh(`runagent logs "$1"`, run.Get("id").String()))
		}
	}
	if leaks := l.Sh(`grep -rl "$1" campaign/runtime ../home || true`, serverSecret); leaks != "" {
		l.Errorf("the secret is in %s", leaks)
	}
	l.Holds(l.Sh(`grep -rh -A40 '"tools": {' campaign/runtime/objects`), "${SERVER_SECRET}", "engine/.agents/skills/round", "sha256")
	return l
}

func TestRealToolsOfCodex(t *testing.T) {
	l := testRealTools(t, codex, func(server string) mockmodel.Step { return mockmodel.Step{Tool: "ask", Namespace: "mcp__" + server} },
		codex.shell(`cat "$TMPDIR/codex/home/skills/round/SKILL.md"`))
	if l == nil {
		return
	}
	// The subagent runs beside its caller. Each takes one of these steps, and waits there for the other.
	meet := func(own, other string) mockmodel.Step {
		return mockmodel.Step{Tool: "exec_command", Args: map[string]any{"yield_time_ms": 30000, "cmd": fmt.Sprintf(
			`echo x > by-helper.txt || touch "$TMPDIR/%s"; until [ -e "$TMPDIR/%s" ]; do sleep 0.1; done; echo refused-$((1+1))`, own, other)}}
	}
	l.delegate(6, mockmodel.Step{Tool: "spawn_agent", Namespace: "multi_agent_v1", Args: map[string]string{"agent_type": "helper", "message": "Write."}},
		meet("a", "b"), meet("b", "a"))
}

func TestRealToolsOfOpenCode(t *testing.T) {
	l := testRealTools(t, openCode, func(server string) mockmodel.Step { return mockmodel.Step{Tool: server + "_ask"} },
		mockmodel.Step{Tool: "skill", Args: map[string]string{"name": "round"}})
	if l == nil {
		return
	}
	l.Holds(l.Sh(`grep -rh -A3 left_out campaign/runtime/objects`), "engine/.opencode/agents/helper.md", "add mock/m1 to `prices`")
	l.Sh(`mkdir ../helpers; sed -i '$s|}$|, subagents: [../helpers]}|' campaign/campaign.yaml`)
	l.Holds(l.Try("launch", "--role", "real", "--contract", "fix").Get("reasons.0.message").String(), "`prices`, or remove `subagents`")
	file := l.Run("status", "fix").Get("contract.worktrees.engine").String() + "/by-helper.txt"
	model := l.delegate(7,
		mockmodel.Step{Tool: "task", Args: map[string]string{"subagent_type": "project:helper", "description": "Help", "prompt": "Write."}},
		mockmodel.Step{Tool: "write", Args: map[string]string{"filePath": file, "content": "x"}},
		l.shell("echo x > "+file+" || echo refused-$((1+1))"))
	if !saw(model, "unavailable tool 'write'") {
		l.Error("the reviewer's subagent has a tool that writes")
	}
}

// delegate has a reviewer start a subagent, which cannot write. At least so many answers must be paid for.
func (l *realLead) delegate(answers int64, steps ...mockmodel.Step) *mockmodel.Server {
	verdict := l.mcp("verdict", map[string]string{"verdict": "approve", "reason": "Fine."})
	model := l.addRole("judge", "reviewer", slices.Concat([]mockmodel.Step{verdict, l.checkpoint()}, steps, []mockmodel.Step{finalAnswer})...)
	// An answer costs a cent. OpenCode has that price too, and so states a cost that lacks its subagent's.
	l.Sh(`sed -i -e '1i prices: {m1: {input: 100, output: 0}}' -e 's/"m1":{}/"m1":{"cost":{"input":100,"output":0}}/' campaign/campaign.yaml`)
	run := l.Run("launch", "--role", "judge", "--contract", "fix").Get("run")
	counted := run.Get("tokens.output").Int() / mockmodel.TokensOut
	if !saw(model, "Helper-body") || !saw(model, "refused-2") || saw(model, "Planted-") || saw(model, "dearer/model") ||
		run.Get("changed").Bool() || counted < answers || math.Abs(run.Get("cost_usd").Float()-0.01*float64(counted)) > 1e-9 {
		l.Errorf("the subagent: %s\n%s", run, l.Sh(`runagent logs "$1"`, run.Get("id").String()))
	}
	return model
}

func TestRealToolsOfClaude(t *testing.T) {
	l := testRealTools(t, claude, func(server string) mockmodel.Step { return mockmodel.Step{Tool: "mcp__" + server + "__ask"} },
		mockmodel.Step{Tool: "Skill", Args: map[string]string{"skill": "project:round"}})
	if l == nil {
		return
	}
	// A reviewer's subagent cannot write, and its three answers count beside the reviewer's four.
	file := l.Run("status", "fix").Get("contract.worktrees.engine").String() + "/by-helper.txt"
	model := l.addRole("judge", "reviewer",
		mockmodel.Step{Tool: "Agent", Args: map[string]string{"subagent_type": "project:helper", "description": "Help", "prompt": "Write."}},
		mockmodel.Step{Tool: "Write", Args: map[string]string{"file_path": file, "content": "x"}},
		l.shell("echo x > "+file+" || echo refused-$((1+1))"), finalAnswer,
		l.mcp("verdict", map[string]string{"verdict": "approve", "reason": "Fine."}), l.checkpoint(), finalAnswer)
	run := l.Run("launch", "--role", "judge", "--contract", "fix").Get("run")
	if !saw(model, "Helper-body") || !saw(model, "refused-2") || saw(model, "Planted-") || run.Get("changed").Bool() || strings.Contains(l.Sh("ls ../out"), "planted") {
		l.Errorf("the subagent: %s\n%s", run, l.Sh(`runagent logs "$1"`, run.Get("id").String()))
	}
	if run.Get("tokens.output").Int() != 7*mockmodel.TokensOut || math.Abs(run.Get("cost_usd").Float()-7*0.0006) > 1e-9 {
		l.Errorf("the subagent's cost is missing: %s", run)
	}
}

func TestServersOfACommand(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newLead(t)
	l.Env = append(l.Env, "SERVER_SECRET="+serverSecret)
	l.Write("research/server.sh", `echo "served ${#TOKEN} in ${1##*/}"`)
	l.Write("agent.sh", `echo '{"type":"session","id":"'$RUNAGENT_RUN'"}'; echo "secret of ${#SERVER_SECRET}"
		[ -z "$RUNAGENT_MCP_CONFIG" ] || "$(sed 's/.*"command":"\([^"]*\)".*/\1/' "$RUNAGENT_MCP_CONFIG")"
		runagent verdict approve --reason Fine; runagent checkpoint --summary "Done with $SERVER_SECRET"; echo '{"type":"done"}'`)
	configure := func(sandbox, keys string) {
		l.Write("research/campaign/campaign.yaml", fmt.Sprintf("version: 1\nsandbox: %s\nrepos: {research: ., engine: ../engine}\n"+
			"roles:\n  reviewer: {kind: reviewer, runner: command, command: [sh, %q], %s}\n", sandbox, l.Work+"/agent.sh", keys))
	}
	const plain = `mcp_servers: {near: {command: sh, args: [server.sh, "${RUNAGENT_WORKTREE}"], env: {TOKEN: "it's"}}}`
	secret := strings.Replace(plain, "it's", "${SERVER_SECRET}", 1)
	configure("landlock", secret)
	l.accept(`{"id": "fix", "goal": "Nothing.", "write": {"engine": ["**"]}, "criteria": [{"id": "c", "text": "None."}]}`)
	logOf := func(run string) string { return l.Sh(`runagent logs "$1"`, run) }
	launch := func() string {
		return logOf(l.Run("launch", "--role", "reviewer", "--contract", "fix").Get("run.id").String())
	}
	l.Holds(launch(), "served 21 in engine")
	if leaks := l.Sh(`grep -rl "$1" campaign/runtime ../home || true`, serverSecret); leaks != "" {
		l.Errorf("the secret is in %s", leaks)
	}
	configure("sealed", plain)
	l.Holds(launch(), "served 4 in engine")

	for _, c := range []struct{ sandbox, keys, want string }{
		{"sealed", secret, "holds no secret, and MCP server near is passed SERVER_SECRET"},
		{"sealed", `mcp_servers: {far: {url: "https://mcp.example/x"}}`, "add mcp.example to the role's allow_domains"},
		{"landlock", strings.Replace(secret, "SERVER_SECRET", "UNSET", 1), "needs UNSET"},
		{"landlock", `mcp_servers: {near: {command: ./missing}}`, "near cannot start"},
		{"landlock", `mcp_servers: {runagent: {command: sh}}`, "is taken"},
		{"landlock", `skills: [.]`, "runner command takes no skills"},
	} {
		configure(c.sandbox, c.keys)
		l.Holds(l.Try("launch", "--role", "reviewer", "--contract", "fix").Get("reasons.0.message").String(), c.want)
	}

	// A judge gets neither the server nor its secret.
	configure("landlock", secret)
	l.Sh("git add -A; git commit -qm Servers; git switch -qc work; echo two > a.go; git add a.go; git commit -qm Two; runagent review local")
	if log := logOf("r1"); !strings.Contains(log, "secret of 0") || strings.Contains(log, "served") {
		l.Errorf("the judge's log: %s", log)
	}
}

func TestDoctorListsToolsThatARoleLacks(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newLead(t)
	l.Write("engine/.claude/skills/kept/SKILL.md", skillText("kept", "Kept"))
	l.Sh("cd ../engine; git add -A; git commit -qm Skill")
	for file, text := range map[string]string{
		"engine/.claude/skills/draft/SKILL.md":  skillText("draft", "Draft"),
		"engine/.mcp.json":                      `{"mcpServers": {"taken": {}, "db": {"env": {"KEY": "` + serverSecret + `"}}}}`,
		"home/.claude/settings.json":            `{"hooks": {"Stop": []}, "enabledPlugins": {"on@m": true, "off@m": false}}`,
		"home/.claude/agents/mine.md":           skillText("mine", "Mine"),
		"home/.codex/config.toml":               "[mcp_servers.search]\ncommand = 'x'\n",
		"research/opencode.jsonc":               "{// Ours.\n\"mcp\": {\"web\": {\"url\": \"https://x\"},},}",
		"research/.opencode/plugins/planner.ts": "",
		"engine/.opencode/agents/helper.md":     skillText("helper", "Helper"),
		"home/.gemini/skills/gem/SKILL.md":      skillText("gem", "Gem"),
		"research/campaign/campaign.yaml": `{version: 1, repos: {research: ., engine: ../engine}, roles: {
			a: {kind: worker, runner: claude, mcp_servers: {taken: {command: sh}}}, b: {kind: worker, runner: codex}, c: {kind: worker, runner: opencode},
			d: {kind: worker, runner: acp, command: [gemini]}}}`,
	} {
		l.Write(file, text)
	}
	notes := l.Sh("runagent doctor 2>&1 | grep 'not for' || true")
	l.Holds(notes, `not for a: the MCP servers ["db"] in engine/.mcp.json`, `hooks ["Stop"]`, `plugins ["on@m"]`, `subagents ["mine"]`,
		`skills ["draft"]`, `not for b: the MCP servers ["search"]`, `not for c: the MCP servers ["web"]`, `plugins ["planner"]`,
		`not for d: the skills ["gem"]`, "OpenCode leaves subagents out of its cost")
}
