package cluster

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/runagent/runagent/cmd/runagent/internal/clitest"
)

var binDir string

func TestMain(m *testing.M) {
	code := m.Run()
	_ = os.RemoveAll(binDir)
	os.Exit(code)
}

// build waits for the first test that is not skipped, since a link is slow.
var build = sync.OnceValue(func() (err error) {
	binDir, err = clitest.Build()
	return err
})

// world is a Temporal server, a campaign in lead/, and machines that cannot see lead/.
// Agents and the test signal to each other through out/.
type world struct {
	clitest.Lead
	temporal, address string
	server            *process
}

// agentScript is every role. It waits while out/hold-CONTRACT exists, and can take up the work of a run that was cut off.
const agentScript = `#!/bin/sh
set -e; OUT=%s; C=$RUNAGENT_CONTRACT; cat > "$OUT/$RUNAGENT_RUN.prompt"
echo '{"type":"session","id":"'$RUNAGENT_RUN'"}'
if [ -e "$OUT/$1.sh" ]; then . "$OUT/$1.sh"
elif [ $1 = worker ]; then
	echo "$C after $(git show HEAD:src/$C.old)" > src/$C.txt; rm -f src/$C.old
	: > "$OUT/at-$C-$MACHINE"; while [ -e "$OUT/hold-$C" ]; do sleep 0.1; done
	mkdir -p "src/$C/é x"; echo '#!/bin/sh' > "src/$C/é x/run"; chmod +x "src/$C/é x/run"; ln -sf ../$C.txt src/$C/link
	runagent checkpoint --summary Done.
else
	runagent verdict approve --reason Fine.; runagent checkpoint --summary Reviewed.
fi
echo '{"type":"done","cost_usd":0.01}'
`

func newWorld(t testing.TB, contracts int) *world {
	t.Helper()
	w := &world{Lead: clitest.Lead{TB: t}, address: fmt.Sprint("127.0.0.1:", freePorts(t))}
	var err error
	if w.temporal, err = exec.LookPath(filepath.Join(os.Getenv("RUNAGENT_TEST_TOOLS"), "temporal")); err != nil {
		t.Skip("temporal is not installed")
	} else if out, err := exec.Command("unshare", "--map-current-user", "--mount", "true").CombinedOutput(); err != nil {
		t.Skipf("there are no mount namespaces here: %v %s", err, out)
	}
	w.Check(build())
	w.Work, err = filepath.EvalSymlinks(t.TempDir())
	w.Check(err)
	w.Bin, w.Dir, w.Env = binDir, w.Work+"/lead/research", append(clitest.CleanEnv(binDir, w.Work+"/lead/home"), "MACHINE=lead")
	w.Write("out/.keep", "")
	w.Write("lead/home/.gitconfig", clitest.GitConfig)
	w.Write("lead/research/campaign/agent.sh", fmt.Sprintf(agentScript, w.Work+"/out"))
	w.Write("lead/research/data/corpus.csv", "25,2\n")
	w.Write("lead/research/.gitignore", "/data/\n")
	w.Write("lead/research/campaign/campaign.yaml", fmt.Sprintf(`version: 1
repos: {research: ., engine: {path: ../engine}}
writable: [%s/out]
max_attempts: 6
roles:
  worker: {kind: worker, runner: command, command: [campaign/agent.sh, worker], env: [MACHINE, OPENAI_API_KEY]}
  reviewer: {kind: reviewer, runner: command, command: [campaign/agent.sh, reviewer]}
cluster: {address: "%s", namespace: default, listen: "127.0.0.1:%d"}
`, w.Work, w.address, freePorts(t)))
	w.Write("lead/engine/.gitignore", "/out/\n.env\n")
	var ids []string
	for i := range contracts {
		id, after := contractID(i), ""
		if ids = append(ids, id); i%10 > 6 {
			after = contractID(i - 1)
		}
		w.Write("lead/engine/src/"+id+".old", fmt.Sprintln("version", i))
		w.Write("lead/"+id+".yaml", fmt.Sprintf(`{id: %s, goal: A secret goal., write: {engine: ["src/**"]}, depends_on: [%s], inputs: [data/corpus.csv],
  criteria: [{id: made, text: It is made., repo: engine, run: 'cat src/%[1]s/link ../research/data/corpus.csv && "src/%[1]s/é x/run"'}]}`, id, after))
	}
	w.Sh(`chmod +x campaign/agent.sh; for r in . ../engine; do git -C $r init -q; git -C $r add -A; git -C $r commit -qm Start; done
		for id; do runagent contract submit ../$id.yaml; runagent contract accept $id; done`, ids...)
	return w
}

func contractID(i int) string { return fmt.Sprintf("c%02d", i) }

var lastPort = struct {
	sync.Mutex
	n int
}{n: 10000 + os.Getpid()%80*100}

// freePorts returns a free port whose next is free too, from below those that runs and the kernel hand out.
func freePorts(t testing.TB) int {
	lastPort.Lock()
	defer lastPort.Unlock()
	free := func(port int) bool {
		l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		return err == nil && l.Close() == nil
	}
	for lastPort.n += 2; lastPort.n < 20000; lastPort.n += 2 {
		if free(lastPort.n) && free(lastPort.n+1) {
			return lastPort.n
		}
	}
	t.Fatal("no port is free")
	return 0
}

func (w *world) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(w.Work, name)) // A missing file holds nothing that a test wants.
	return string(data)
}

func (w *world) exists(glob string) bool {
	found, _ := filepath.Glob(filepath.Join(w.Work, glob))
	return found != nil
}

// commandOn runs a program on another machine, which has a home of its own.
func (w *world) commandOn(machine, program string, args ...string) *exec.Cmd {
	cmd := w.Command(program, args...)
	cmd.Dir = filepath.Join(w.Work, machine, "home")
	w.Check(os.MkdirAll(cmd.Dir, 0o755))
	cmd.Env = append(cmd.Env, "HOME="+cmd.Dir, "MACHINE="+machine)
	return cmd
}

func (w *world) edit(script string) { w.Sh(`sed -i "$1" campaign/campaign.yaml`, script) }

// process is a program in the background, whose output is added to NAME.log.
type process struct {
	*exec.Cmd
	done chan struct{}
}

func (w *world) start(name string, cmd *exec.Cmd) *process {
	w.Helper()
	log, err := os.OpenFile(filepath.Join(w.Work, name+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	w.Check(err)
	cmd.Stdout, cmd.Stderr = log, log
	w.Check(cmd.Start())
	p := &process{cmd, make(chan struct{})}
	go func() {
		_, _ = cmd.Wait(), log.Close()
		close(p.done)
	}()
	w.Cleanup(func() {
		if p.kill(); w.Failed() && name != "temporal" {
			text := w.read(name + ".log")
			w.Logf("%s:\n%s", name, text[max(len(text)-3000, 0):])
		}
	})
	return p
}

func (p *process) signal(s syscall.Signal) { _ = p.Process.Signal(s) } // It may have ended.

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.done
}

func (w *world) exits(p *process, code int) {
	w.Helper()
	w.Eventually(fmt.Sprint(p.Args, " ends"), func() bool { return closed(p.done) })
	if got := p.ProcessState.ExitCode(); got != code {
		w.Fatalf("%v exits with %d, not %d", p.Args, got, code)
	}
}

func (w *world) startTemporal() {
	w.Helper()
	_, port, _ := net.SplitHostPort(w.address)
	w.server = w.start("temporal", w.commandOn("temporal", w.temporal, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port, "--db-filename", "temporal.db"))
	w.Eventually("Temporal answers", func() bool {
		if closed(w.server.done) {
			w.Fatal(w.read("temporal.log"))
		}
		c, err := server{Address: w.address, Namespace: "default"}.dial(w.Context(), login{})
		if err == nil {
			c.Close()
		}
		return err == nil
	})
}

func (w *world) invitation() string { return w.Try("cluster", "invite").Get("invitation").String() }

// joining is the command of a machine, to which lead/ is empty.
func (w *world) joining(name, invitation string, jobs int, flags ...string) *exec.Cmd {
	cmd := w.commandOn(name, "unshare", "--map-current-user", "--mount", "--keep-caps", "/bin/sh", "-ec",
		`mount -t tmpfs none "$1"; shift; exec runagent cluster join --name "$MACHINE" --jobs "$@"`, "sh", w.Work+"/lead", fmt.Sprint(jobs))
	cmd.Args = append(cmd.Args, flags...)
	cmd.Env = append(cmd.Env, InvitationVariable+"="+invitation, "OPENAI_API_KEY="+machineKey, "ANTHROPIC_API_KEY="+machineKey)
	return cmd
}

const machineKey = "made-up-key-of-a-machine"

func (w *world) join(jobs int, names ...string) (machines []*process) {
	w.Helper()
	for _, name := range names {
		machines = append(machines, w.start(name, w.joining(name, w.invitation(), jobs)))
	}
	for _, name := range names {
		w.Eventually(name+" joins", func() bool { return strings.Contains(w.read(name+".log"), `"joined"`) })
	}
	return machines
}

func (w *world) drive(flags ...string) *process {
	return w.start("drive", w.Command("runagent", append([]string{"drive"}, flags...)...))
}

// runs lists every run of every contract, without closing any.
func (w *world) runs() string {
	return w.Sh(`cat campaign/runtime/ledger/contracts/*.jsonl | grep '"type":"run-' || true`)
}
