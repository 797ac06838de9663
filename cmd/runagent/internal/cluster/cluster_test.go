package cluster

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/sdk/worker"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/schema"
)

const thirty = 30

// embeddedTree is what the thirty contracts land with no cluster.
var embeddedTree struct {
	sync.Once
	id string
}

// landed wants the embedded mode's tree, one commit for each contract, and evidence that verifies.
func (w *world) landed() {
	w.Helper()
	embeddedTree.Do(func() {
		alone := newWorld(w.TB, thirty)
		alone.edit("/^cluster/d")
		embeddedTree.id = alone.Sh("runagent drive > /dev/null 2>&1; git -C ../engine rev-parse main^{tree}")
	})
	if tree := w.Sh("git -C ../engine rev-parse main^{tree}"); tree != embeddedTree.id {
		w.Errorf("the tree is %s, and the embedded mode's %s", tree, embeddedTree.id)
	}
	commits := w.Sh("git -C ../engine log --format='%(trailers:key=Runagent-Contract,valueonly)' main")
	for i := range thirty {
		if n := strings.Count(commits, contractID(i)); n != 1 {
			w.Errorf("%s landed %d times", contractID(i), n)
		}
	}
	w.Sh(`runagent verify-evidence; for c in ../c??.yaml; do runagent verify-evidence $(basename $c .yaml); done`)
	for line := range strings.Lines(w.Sh("cat campaign/runtime/ledger/contracts/*.jsonl")) {
		w.Check(schema.Validate("record", []byte(line)))
		if (strings.Contains(line, `"type":"run-started"`) || strings.Contains(line, `"type":"evidence"`)) && !strings.Contains(line, `"machine":"m`) {
			w.Errorf("this names no machine: %s", line)
		}
	}
}

func TestThreeMachinesLandWhatOneDoes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, thirty)
	w.startTemporal()
	w.join(2, "m1", "m2", "m3")
	w.exits(w.drive("--jobs", "6"), 0)
	w.landed()
	w.Holds(w.runs(), `"machine":"m1"`, `"machine":"m2"`, `"machine":"m3"`, `!"outcome":"incomplete"`, `!"outcome":"failed"`)
	w.replay("completed", w.Try("status", "c00").Get("contract.runs.0.job").String())
}

func TestNothingIsLostOrLandsTwice(t *testing.T) {
	t.Parallel()
	w := newWorld(t, thirty)
	hold := func(from, to int) (release func()) {
		for i := from; i < to; i++ {
			w.Write("out/hold-"+contractID(i), "")
		}
		return func() {
			for i := from; i < to; i++ {
				w.Check(os.Remove(w.Work + "/out/hold-" + contractID(i)))
			}
		}
	}
	first, second, third := hold(0, 10), hold(10, 20), hold(20, 30)
	w.startTemporal()
	machines := w.join(2, "m1", "m2", "m3")
	drive := w.drive("--jobs", "6")
	w.Eventually("each machine's two agents are at work", func() bool {
		begun, _ := filepath.Glob(w.Work + "/out/at-*")
		return len(begun) == 6
	})

	// The frozen machine's agents go on, and are ready to checkpoint when it wakes.
	machines[0].kill()
	machines[1].signal(syscall.SIGSTOP)
	first()
	w.Eventually("both are lost", func() bool {
		runs := w.runs()
		return strings.Contains(runs, "the machine m1 was lost") && strings.Contains(runs, "the machine m2 was lost")
	})
	machines[1].signal(syscall.SIGCONT)
	w.Eventually("a late result is put aside", func() bool { return w.exists("lead/research/campaign/runtime/aside/*/result.json") })
	asides, _ := filepath.Glob(w.Work + "/lead/research/campaign/runtime/aside/*/result.json")
	late := filepath.Base(filepath.Dir(asides[0]))
	id := campaign.ContractOf(late)
	run := w.Try("status", id).Get(fmt.Sprintf("contract.runs.#(id==%q)", late))
	if run.Get("outcome").String() != "incomplete" || run.Get("changed").Bool() || run.Get("machine").String() != "m2" {
		t.Errorf("the late run is %s", run)
	}
	w.Holds(w.Sh("cat campaign/runtime/aside/$1/files/engine/src/$2.txt", late, id), id+" after version")
	w.Holds(w.Sh(`grep '"type":"checkpoint"' campaign/runtime/ledger/contracts/$1.jsonl || true`, id), "!"+late+`"`)
	w.replay("lost", run.Get("job").String())

	w.join(2, "m1")
	w.Eventually("the killed machine keeps its work", func() bool { return w.exists("m1/home/.local/state/runagent/*/_aside/*/files/engine/src/c0?.txt") })
	w.Eventually("the second ten are at work", func() bool { return w.exists("out/at-c1?-*") })
	drive.kill()
	drive = w.drive("--jobs", "6")
	w.Eventually("its runs are closed", func() bool { return strings.Contains(w.runs(), "the launcher of run c1") })
	second()

	w.Eventually("the last ten are at work", func() bool { return w.exists("out/at-c2?-*") })
	w.server.kill()
	third()
	w.startTemporal()
	w.exits(drive, 0)
	w.landed()
}

func TestWhatARunHasOnAMachine(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	w.edit("s|{path: ../engine}|{path: ../engine, copy: [.env], setup: 'mkdir -p out; cp .env out/prepared'}|")
	w.Write("lead/engine/.env", "copied\n")
	w.Write("out/worker.sh", `cat out/prepared "$RUNAGENT_INPUTS/data/corpus.csv"; pwd; echo "$OPENAI_API_KEY"
		echo new > src/c00.old; echo stray > README; echo report > out/report.csv
		runagent checkpoint --summary "With $OPENAI_API_KEY" --artifact out/report.csv; runagent check || echo check refused`)
	w.startTemporal()
	machine := w.join(1, "m1")[0]
	w.edit("s/max_attempts: 6/max_attempts: 1/")
	w.exits(w.drive(), 1)
	w.Holds(w.Sh("runagent logs c00.r1"), "copied", "25,2", w.Work+"/m1/", "[redacted]", "check refused")
	w.Holds(w.read("out/c00.r1.prompt"), w.Work+"/m1/", "!"+w.Work+"/lead/")
	status := w.Try("status", "c00").Get("contract")
	w.Holds(status.Get("runs.0.reasons").Raw, "scope-violation", "engine/README")
	w.Holds(status.Get("checkpoint").Raw, "out/report.csv")
	w.Holds(w.Sh("grep -rl "+machineKey+" .. || echo nowhere"), "nowhere")

	// The next run finds its baseline in git, and an altered blob in the mirror is fetched anew.
	w.Sh(`for f in $(grep -rlx new ../../m1/home/.local/state/runagent/*/_mirror); do echo evil > $f; done`)
	w.Write("out/worker.sh", `git status --short; git show HEAD:src/c00.old; cat src/c00.old out/report.csv; : > "$OUT/waiting"; sleep 600`)
	w.edit("s/max_attempts: 1/max_attempts: 2/")
	drive := w.drive()
	w.Eventually("it waits", func() bool { return w.exists("out/waiting") })
	w.Holds(w.Sh("runagent stop c00.r2"), "incomplete", "on the machine m1")
	w.exits(drive, 1)
	w.Holds(w.Sh("runagent logs c00.r2"), " M src/c00.old", "?? README", "version 0", "new", "report", "!evil")
	w.Holds(w.read("m1.log"), "altered blobs", `"run":"c00.r2","blobs_fetched":1}`)
	stopped := w.Try("status", "c00").Get("contract.runs.1")
	w.Holds(stopped.Raw, `"stopped":true`, "!was lost")
	w.replay("cancelled", stopped.Get("job").String())
	w.hasItsTools()
	machine.signal(syscall.SIGINT)
	w.exits(machine, 0)
	if w.exists("m1/home/.local/state/runagent/*/runagent-*") || w.exists("m1/home/.cache/runagent/*/*") {
		t.Error("a job's folder is left")
	}
}

// hasItsTools has a stand-in for Claude Code show its skills and subagents and start its server, on m1 and then here.
func (w *world) hasItsTools() {
	matter := func(text string) string { return "---\ndescription: Helps.\n---\n" + text + "\n" }
	w.Write("lead/mine/own/SKILL.md", matter("own-skill"))
	w.Write("lead/engine/.claude/skills/round/SKILL.md", matter("committed-skill"))
	w.Write("lead/engine/.claude/agents/helper.md", matter("committed-subagent"))
	w.Write("lead/research/campaign/server.sh", `echo "served ${#TOKEN} bytes on $MACHINE"`)
	w.Write("lead/research/campaign/claude.sh", `#!/bin/sh
		for flag; do case $flag in
		--version) echo 2.1.358 ;;
		--plugin-dir=*) cat "${flag#*=}"/skills/*/SKILL.md "${flag#*=}"/agents/*; "$TMPDIR/mcp-near.sh" ;;
		esac; done`)
	w.edit(`s|^  reviewer: .*|  reviewer: {kind: reviewer, runner: claude, model: m1, command: [campaign/claude.sh], env: [MACHINE, ANTHROPIC_API_KEY], ` +
		`skills: [../mine], mcp_servers: {near: {command: sh, args: [campaign/server.sh], env: {TOKEN: "${OPENAI_API_KEY}"}}}}|`)
	w.edit("s/max_attempts: 2/max_attempts: 1/")
	w.Write("tools.yaml", `{id: tools, goal: Nothing., write: {engine: ["**"]}, criteria: [{id: c, text: None.}]}`)
	w.Sh(`chmod +x campaign/claude.sh; git -C ../engine add .claude; git -C ../engine commit -qm Tools
		runagent contract submit "$1"; runagent contract accept tools`, w.Work+"/tools.yaml")
	w.Sh(`cd "$1"; sed -i s/committed/planted/ .claude/skills/round/SKILL.md .claude/agents/helper.md`,
		w.Run("rebase", "tools").Get("contract.worktrees.engine").String())
	w.Run("checkpoint", "tools", "--summary", "Planted.")
	w.exits(w.drive(), 1)
	w.Holds(w.Sh("runagent logs tools.r1"), "own-skill", "committed-skill", "committed-subagent", "!planted",
		fmt.Sprintf("served %d bytes on m1", len(machineKey)))

	w.Sh("ANTHROPIC_API_KEY=made-up-key OPENAI_API_KEY=made-up-key runagent launch --role reviewer --contract tools || true")
	runs := w.Try("status", "tools").Get("contract.runs").Array()
	toolsOf := func(i int) string {
		return w.Sh(`sed -n '/"tools": {/,$p' "$(find campaign/runtime/objects -type f -name "*$1")"`, runs[i].Get("config_digest").String()[40:])
	}
	w.Holds(runs[len(runs)-1].Raw, `!"machine"`)
	w.Holds(toolsOf(0), toolsOf(len(runs)-1), "engine/.claude/agents/helper.md", "sha256")
}

func TestWhatACheckHasOnAMachine(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	w.Write("out/check.sh", `set -ex; [ "$(git status --short)" = "?? stamp" ]; git describe | grep ^v1-1-
		[ "$(git diff --name-only HEAD~1)" = src/c00.txt ]; [ "$MODE" = strict ]; [ "$RUNAGENT_PORT" -gt 0 ]`)
	w.Write("out/worker.sh", `echo new > src/c00.txt; runagent checkpoint --summary Done.`)
	w.edit(`s|{path: ../engine}|{path: ../engine, setup: 'date +%N > stamp; git config core.hooksPath x', teardown: 'pwd >> ` + w.Work + `/out/torn'}|`)
	w.edit("1a env: [MODE=strict]")
	w.Write("amended.yaml", `{id: c00, goal: Add a file., write: {engine: [src]}, criteria: [{id: c, text: It holds., run: sh `+w.Work+`/out/check.sh}]}`)
	w.Run("contract", "amend", w.Work+"/amended.yaml")
	w.Sh("git -C ../engine tag -am First v1")
	w.startTemporal()
	w.join(1, "m1")
	w.exits(w.drive(), 0)
	w.Holds(w.Sh("git -C ../engine ls-tree -r --name-only main"), "src/c00.txt", "!stamp")
	w.Holds(w.read("out/torn"), w.Work+"/m1/", "/scratch/engine", "/candidate/engine")
}

func TestBrokenMachineAndBrokenTemporal(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3)
	w.edit("s|command: .campaign/agent.sh, worker.|command: [own-agent, worker]|")
	w.Write("m2/home/bin/own-agent", fmt.Sprintf(agentScript, w.Work+"/out"))
	w.Check(os.Chmod(w.Work+"/m2/home/bin/own-agent", 0o755))
	w.startTemporal()
	w.Run("doctor")
	able := w.joining("m2", w.invitation(), 1)
	able.Env = append(able.Env, able.Env[0]+":"+w.Work+"/m2/home/bin")
	w.start("m2", able)
	for i := range 3 {
		w.Write("out/hold-"+contractID(i), "")
	}
	w.drive()
	w.Eventually("one runs", func() bool { return w.exists("out/at-*") })
	w.join(16, "m1")
	w.Eventually("m1 has turned many down", func() bool { return strings.Count(w.read("m1.log"), "own-agent") > 2*maxPlacings })
	w.Holds(w.read("drive.log"), "on the machine m1: role worker", "wait for another", "!needs a person")

	w.server.kill()
	w.Holds(w.Run("stop", w.Try("status").Get("contracts.#.runs|@flatten|0.id").String()).Raw, `"stopped":true`, `"changed":true`)
}

func TestWrongInvitationIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	w.Holds(w.Try("drive").Get("reasons").Raw, "cluster-failed", "cannot use Temporal")
	w.startTemporal()
	stale := w.invitation()
	w.Sh("runagent cluster invite --new")
	w.drive()
	good, err := parseInvitation(w.invitation(), "the answer")
	w.Check(err)
	m := &machine{invitation: good}
	m.client, err = good.client()
	w.Check(err)
	w.Eventually("the coordinator answers", func() bool { greeted, _ := m.greet(t.Context(), false); return greeted })

	m.invitation.Token = "guessed"
	for _, route := range []string{"/hello", "/jobs/runagent-x/order", "/jobs/runagent-x/blobs", "/jobs/runagent-x/report", "/jobs/runagent-x/aside", "/jobs/runagent-x/alive"} {
		if err := m.uplink(Drive, "").once(t.Context(), route, nil, nil, nil); fmt.Sprint(err) != errUninvited.Error() {
			t.Errorf("%s gave %v", route, err)
		}
	}
	w.exits(w.start("stale", w.joining("stale", stale, 1)), 1)
	w.Holds(w.read("stale.log"), "not-authorized", "cluster invite")
	w.exits(w.start("cut", w.joining("cut", stale[:100], 1)), 2)
	w.Holds(w.runs(), "!run-started")
}

// The test is the machine here, and says what no real one would.
func TestAlteredResultIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	w.startTemporal()
	i, err := parseInvitation(w.invitation(), "the answer")
	w.Check(err)
	m := &machine{invitation: i, dir: t.TempDir()}
	m.client, err = i.client()
	w.Check(err)
	hash := evidence.Digest([]byte("good"))
	lies := make(chan func(*delta, map[string]blob), 3)
	lies <- func(_ *delta, blobs map[string]blob) { blobs[hash] = blob{data: []byte("evil")} }
	lies <- func(d *delta, _ map[string]blob) { d.Binding = hash }
	lies <- func(d *delta, _ map[string]blob) { d.Changes["engine"][0].Path = "../../planted" }
	client, err := i.Temporal.dial(t.Context(), login{})
	w.Check(err)
	defer client.Close()
	liar := worker.New(client, i.queue(runQueue), worker.Options{DisableWorkflowWorker: true})
	registerActivities(liar, func(ctx context.Context, job ticket) error {
		up := m.uplink(job.Coordinator, "/jobs/"+job.Job)
		if err := up.once(ctx, "/blobs", []string{evidence.Digest([]byte("in no job"))}, nil, nil); err == nil {
			t.Error("a blob of no job was served")
		}
		if err := up.once(ctx, "/ready", ready{Host: campaign.Host{Machine: "liar", Sandbox: "none", Config: []byte("{}")}}, nil, nil); err != nil {
			return err
		}
		d, blobs := &delta{Changes: map[string][]evidence.Change{"engine": {{Path: "src/planted", State: "file:" + hash}}}}, map[string]blob{hash: {data: []byte("good")}}
		(<-lies)(d, blobs)
		return up.once(ctx, "/report", report{Seq: 1, Source: d}, blobs, nil)
	})
	w.Check(liar.Start())
	defer liar.Stop()
	for n, want := range []string{"the blob " + hash[:12] + " is not what its hash says", "the source that came back is not", "cannot hold the path"} {
		w.Sh(`runagent contract amend ../c00.yaml; sed -i 's/max_attempts: ./max_attempts: 1/' campaign/campaign.yaml`)
		w.exits(w.drive(), 1)
		w.Holds(w.Try("status", "c00").Get(fmt.Sprint("contract.runs.", n)).Raw, `"outcome":"failed"`, `"changed":false`, want)
	}
	w.Holds(w.Sh("find ../.. -name planted"), "!planted")
}

func TestSealedAndBehindTLSAndAnAPIKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	w.startTemporal()
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: w.address})
	plain := &http.Transport{Protocols: new(http.Protocols)}
	plain.Protocols.SetUnencryptedHTTP2(true)
	proxy.Transport, proxy.ErrorHandler = plain, func(http.ResponseWriter, *http.Request, error) {}
	var heartbeats atomic.Int32
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(answer http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer made-up-api-key" {
			answer.WriteHeader(http.StatusUnauthorized)
			return
		}
		if strings.Contains(r.URL.Path, "Heartbeat") {
			heartbeats.Add(1)
		}
		proxy.ServeHTTP(answer, r)
	}))
	front.EnableHTTP2 = true
	front.StartTLS()
	t.Cleanup(front.Close)
	w.Write("lead/ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})))
	w.edit(fmt.Sprintf(`s|address: "%s"|address: "%s", api_key_env: TEMPORAL_KEY, tls: {ca_file: ../ca.pem}|`, w.address, front.Listener.Addr()))
	w.Holds(w.Try("drive").Get("reasons").Raw, "TEMPORAL_KEY is not set")
	w.Env = append(w.Env, "TEMPORAL_KEY=wrong")
	w.Holds(w.Try("doctor").Get("reasons").Raw, "cluster-failed", "401")
	w.Env = append(w.Env, "TEMPORAL_KEY=made-up-api-key")
	w.edit("1a sandbox: sealed")

	// With the key in a file here, a machine needs a file too.
	w.Write("lead/temporal-key", "made-up-api-key\r\n")
	w.Write("out/temporal-key", "made-up-api-key\n")
	w.edit("s|api_key_env: TEMPORAL_KEY|api_key_file: ../temporal-key|")
	w.exits(w.start("keyless", w.joining("keyless", w.invitation(), 1)), 2)
	w.Holds(w.read("keyless.log"), "--api-key-file")
	w.Write("out/worker.sh", `cat "$OUT/temporal-key" || true; sleep 2; mkdir src/c00 "src/c00/é x"; : > src/c00/link
		echo '#!/bin/sh' > "src/c00/é x/run"; chmod +x "src/c00/é x/run"; runagent checkpoint --summary Done.`)
	w.start("m1", w.joining("m1", w.invitation(), 1, "--api-key-file", w.Work+"/out/temporal-key"))
	began := time.Now()
	w.exits(w.drive(), 0)
	w.Holds(w.runs(), `"sandbox":"sealed"`)
	w.Holds(w.Sh("runagent logs c00.r1"), "!made-up-api-key")
	if n, most := heartbeats.Load(), int32(time.Since(began)/time.Minute); n > most {
		t.Errorf("%d heartbeats were sent, where a job sends one a minute", n)
	}
}
