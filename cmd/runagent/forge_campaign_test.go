package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/forge/forgetest"
	"github.com/runagent/runagent/schema"
)

// onEachForgeWithClone is onEachForge for a campaign whose engine is a clone of the forge's repository.
// Each role runs out/ROLE.sh after saving its prompt, and the gate's judge is the role named judge.
func onEachForgeWithClone(t *testing.T, files map[string]string, test func(*gate)) {
	t.Parallel()
	forgetest.Each(t, withClone(files, test))
}

func withClone(files map[string]string, test func(*gate)) func(*testing.T, forgetest.World) {
	return func(t *testing.T, w forgetest.World) {
		all := map[string]string{"src/round.txt": "half up\n", "setup.sh": ":\n", ".gitignore": ".env\n", "AGENTS.md": "Trusted conventions.\n"}
		for name, content := range files {
			all[name] = content
		}
		g := newGate(t, w, all)
		g.Check(os.RemoveAll(g.Work + "/engine"))
		w.Clone(g.repo, g.Work+"/engine")
		g.Env = append(g.Env, "BUILDER_TOKEN="+w.Token("builder"))
		g.Write("engine/.env", "A secret.\n")
		g.Write("out/run.sh", fmt.Sprintf(`set -e; OUT=%q; cat > "$OUT/$RUNAGENT_ROLE.prompt"
			echo '{"type":"session","id":"'$RUNAGENT_RUN'"}'; . "$OUT/$RUNAGENT_ROLE.sh"; echo '{"type":"done"}'`, g.Work+"/out"))
		g.Write("out/worker.sh", "echo 'half even' > src/round.txt; runagent checkpoint --summary Even.")
		g.Write("out/reviewer.sh", approving)
		g.Write("out/judge.sh", "runagent verdict approve --reason Fine.")
		g.Write("research/campaign/campaign.yaml", fmt.Sprintf(`version: 1
repos:
  research: .
  engine: {path: ../engine, setup: sh setup.sh, copy: [.env]}
writable: [../out]
manual_promotion: true
roles:
  worker: {kind: worker, runner: command, command: [sh, %[1]q]}
  reviewer: {kind: reviewer, runner: command, command: [sh, %[1]q]}
  judge: {kind: reviewer, runner: command, command: [sh, %[1]q]}
forge:
  kind: %[2]s
  url: %[3]s
  token_env: GATE_TOKEN
  login: gate
  webhook_secret_env: GATE_HOOK_SECRET
  reviewer: judge
  builder: {login: builder, token_env: BUILDER_TOKEN}
  opted_in: [Owner]
  repos:
    %[4]s: {repo: engine}
watches:
  - {repo: %[4]s, reviewer: RABBIT, role: reviewer}
`, g.Work+"/out/run.sh", w.Kind(), w.URL(), strings.ToUpper(g.repo)))
		test(g)
	}
}

const approving = "runagent verdict approve --reason 'It does.'; runagent checkpoint --summary Reviewed."

// edit runs a sed script on the configuration.
func (g *gate) edit(script string) { g.Sh(`sed -i "$1" campaign/campaign.yaml`, script) }

// is wants pairs of a path in a contract's status and its value.
func (l *lead) is(id string, pairs ...string) gjson.Result {
	l.Helper()
	status := l.Run("status", id).Get("contract")
	for i := 0; i < len(pairs); i += 2 {
		if got := status.Get(pairs[i]).String(); got != pairs[i+1] {
			l.Fatalf("%s of %s is %q, not %q: %s", pairs[i], id, got, pairs[i+1], status)
		}
	}
	return status
}

// refuses wants the reasons to hold each text, and returns the first one's next command.
func (l *lead) refuses(command string, texts ...string) (next string) {
	l.Helper()
	answer := l.Try(strings.Fields(command)...)
	if answer.Get("ok").Bool() {
		l.Fatalf("runagent %s said yes: %s", command, answer)
	}
	l.Holds(answer.Get("reasons").Raw, texts...)
	return answer.Get("reasons.0.next").String()
}

// recorded holds a stream against its schema, and wants it to have these types of record.
func (l *lead) recorded(name, stream string, types ...string) {
	l.Helper()
	data, err := os.ReadFile(filepath.Join(l.Dir, "campaign/runtime/ledger", stream+".jsonl"))
	l.Check(err)
	for line := range bytes.Lines(data) {
		l.Check(schema.Validate(name, line))
	}
	for _, typ := range types {
		l.Holds(string(data), `"type":"`+typ+`"`)
	}
}

func contractOf(ref forge.Ref) string { return fmt.Sprint("pr-engine-", ref.Number) }
