package main

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/runagent/runagent/cmd/runagent/internal/cli"
	"github.com/runagent/runagent/cmd/runagent/internal/clitest"
	"github.com/runagent/runagent/internal/forge/forgetest"
)

// Its secrets come from files, as under systemd.
func TestServeIsReadyWhileTheForgeAndTheJudgeWork(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	g := newGate(t, forgetest.GitHub(t), nil)
	token := g.w.Token("gate")
	g.Write("credentials/token", "\uFEFF"+token+"\r\n")
	g.Write("out/hook", hookSecret+"\n")
	g.Env = append(g.Env, "GATE_TOKEN=", "GATE_HOOK_SECRET=", "CREDENTIALS_DIRECTORY="+g.Work+"/credentials")
	g.Sh(`sed -i 's|token_env: GATE_TOKEN|token_file: $CREDENTIALS_DIRECTORY/token|; s|webhook_secret_env: .*|webhook_secret_file: ../out/hook|
		1a max_attempts: 1000' campaign/campaign.yaml`)
	g.w.Traffic().Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		http.Error(w, `{"message": "`+token+` is bad"}`, http.StatusUnauthorized)
	})
	s := g.serve("127.0.0.1:0", "--sync", "1s")
	at := "http://" + s.address()
	g.Answers(at+"/ready", "503 ", `"part":"forge"`, "does not accept "+g.Work+"/credentials/token")
	g.Holds(clitest.Get(at+"/ready")+clitest.Get(at+"/metrics"), `runagent_ready{part="forge"} 0`, "!"+token)
	g.Answers(at+"/health", "200 ", `"ok":false`)
	g.w.Traffic().Intercept(nil)
	g.Answers(at+"/ready", "200 ", `"ok":true`)

	g.judging("exit 1")
	g.w.Hook(g.repo, s.url, hookSecret)
	p := g.open(nil)
	g.Answers(at+"/ready", "503 ", `"part":"judge"`, p.String())
	g.judging(`runagent verdict approve --reason "I read $(cat "$OUT/hook" "$OUT/../credentials/token" 2> /dev/null | wc -c) bytes."`)
	g.awaits(p, p.head)
	g.Holds(g.w.Approvals(p.Ref, "gate")[0].Body, "I read 0 bytes")
	g.Answers(at+"/ready", "200 ")
	g.Answers(at+"/metrics", `runagent_reviews_total{result="approved"} 1`, `runagent_deliveries_total{code="202"}`, "runagent_open_pull_requests 1")
}

func TestDriveIsReadyWhileTheForgeWorks(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	withClone(nil, func(g *gate) {
		g.landsByPull()
		g.w.Traffic().Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			http.Error(w, `{"message": "Down for maintenance"}`, http.StatusServiceUnavailable)
		})
		log, err := os.Create(g.Work + "/drive.log")
		g.Check(err)
		drive := g.Command("runagent", "drive", "--follow", "--sync", "1s", "--listen", "127.0.0.1:0")
		drive.Stderr = log
		g.Check(drive.Start())
		g.Cleanup(func() { _, _, _ = drive.Process.Signal(syscall.SIGTERM), drive.Wait(), log.Close() })
		var at string
		g.Eventually("drive names its address", func() bool {
			at = g.Sh(`sed -n 's|.*/metrics are at ||p' ../drive.log`)
			return at != ""
		})
		g.Answers(at+"/ready", "503 ", `"part":"forge"`)
		g.Answers(at+"/metrics", `runagent_ready{part="forge"} 0`)
		g.w.Traffic().Intercept(nil)
		g.Answers(at+"/ready", "200 ", `"ok":true`)
		g.edit("$a\\max_atempts: 4")
		g.Answers(at+"/ready", "503 ", `"part":"configuration"`, "max_atempts")
		g.edit("/max_atempts/d")
		g.Answers(at+"/ready", "200 ", `"ok":true`)
		g.Holds(g.Sh("cat ../drive.log"), "nothing starts until the configuration is mended")
	})(t, forgetest.GitHub(t))
}

func TestChecksCannotReadTokenFiles(t *testing.T) {
	t.Parallel()
	l := newLead(t)
	l.Write("token", "made-up-token\n")
	l.Write("credentials/other", "made-up-credential\n")
	l.Env = append(l.Env, "CREDENTIALS_DIRECTORY="+l.Work+"/credentials")
	l.Write("research/campaign/campaign.yaml", fmt.Sprintf(`version: 1
repos: {research: .}
roles: {reviewer: {kind: reviewer, runner: command, command: ["true"]}}
cluster: {address: "127.0.0.1:1", api_key_file: ../token}
criteria: [{id: peek, text: It peeks., run: "cat %[1]s/token %[1]s/credentials/other"}]
`, l.Work))
	l.Write("c.yaml", "{id: c, goal: Peek., write: {research: [src]}}")
	l.Sh("git add -A; git commit -qm Configure; runagent contract submit ../c.yaml; runagent contract accept c")
	l.Holds(l.Try("check", "c", "--integrated").Raw, "Permission denied", "!made-up-")
}

func TestUnitsUseRealCommandsAndStopCleanly(t *testing.T) {
	t.Parallel()
	units, _ := filepath.Glob("../../systemd/*.service")
	var commands []string
	for _, unit := range units {
		text, err := os.ReadFile(unit)
		if err != nil {
			t.Fatal(err)
		}
		settings := map[string]string{}
		for line := range strings.Lines(string(text)) {
			key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
			settings[key] = value
		}
		words := strings.Fields(settings["ExecStart"])
		cmd, flags, err := cli.Commands().Find(words[1:])
		if err == nil {
			err = cmp.Or(cmd.ParseFlags(flags), cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags())
		}
		if commands = append(commands, cmd.CommandPath()); err != nil || words[0] != "/usr/bin/runagent" {
			t.Errorf("%s: %v: %v", unit, words, err)
		}
		// An agent that gets the signal itself seems to have failed, which spends an attempt.
		if settings["KillMode"] != "mixed" {
			t.Errorf("%s sends SIGTERM to the agents too", unit)
		}
		for _, key := range strings.Fields("DynamicUser RestrictNamespaces SystemCallFilter ProtectKernelTunables ProtectHome") {
			if settings[key] != "" {
				t.Errorf("%s has %s, which docs/service.md rules out", unit, key)
			}
		}
	}
	if want := []string{"runagent drive", "runagent cluster join", "runagent review serve"}; !slices.Equal(commands, want) {
		t.Errorf("the units run %q", commands)
	}
}
