package cluster

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

var binDir string

func TestMain(m *testing.M) {
	code := m.Run()
	_ = os.RemoveAll(binDir)
	os.Exit(code)
}

// build makes the real binary, once.
var build = sync.OnceValue(func() (err error) {
	if binDir, err = os.MkdirTemp("", "runagent-bin-"); err != nil {
		return err
	}
	cmd := exec.Command("go", "build", "-o", binDir, "../..")
	if cmd.Env = append(os.Environ(), "CGO_ENABLED=0"); os.Getenv("RUNAGENT_TEST_RACE") != "" {
		cmd.Args, cmd.Env = slices.Insert(cmd.Args, 2, "-race"), nil
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
})

// world is a Temporal server, a campaign in lead/, and machines that cannot see lead/.
// Agents and the test signal to each other through out/.
type world struct {
	testing.TB
	dir, temporal, address string
	server                 *process
	env                    []string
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
	w := &world{TB: t, address: fmt.Sprint("127.0.0.1:", freePorts(t))}
	var err error
	if w.temporal, err = exec.LookPath(filepath.Join(os.Getenv("RUNAGENT_TEST_TOOLS"), "temporal")); err != nil {
		t.Skip("temporal is not installed")
	} else if out, err := exec.Command("unshare", "--map-current-user", "--mount", "true").CombinedOutput(); err != nil {
		t.Skipf("there are no mount namespaces here: %v %s", err, out)
	}
	w.check(build())
	w.dir, err = filepath.EvalSymlinks(t.TempDir())
	w.check(err)
	w.write("out/.keep", "")
	w.write("lead/home/.gitconfig", "[user]\nname = Lead\nemail = lead@example.invalid\n[init]\ndefaultBranch = main\n")
	w.write("lead/research/campaign/agent.sh", fmt.Sprintf(agentScript, w.dir+"/out"))
	w.write("lead/research/data/corpus.csv", "25,2\n")
	w.write("lead/research/.gitignore", "/data/\n")
	w.write("lead/research/campaign/campaign.yaml", fmt.Sprintf(`version: 1
repos: {research: ., engine: {path: ../engine}}
writable: [%s/out]
max_attempts: 6
roles:
  worker: {kind: worker, runner: command, command: [campaign/agent.sh, worker], env: [MACHINE, OPENAI_API_KEY]}
  reviewer: {kind: reviewer, runner: command, command: [campaign/agent.sh, reviewer]}
cluster: {address: "%s", namespace: default, listen: "127.0.0.1:%d"}
`, w.dir, w.address, freePorts(t)))
	w.write("lead/engine/.gitignore", "/out/\n.env\n")
	var ids []string
	for i := range contracts {
		id, after := contractID(i), ""
		if ids = append(ids, id); i%10 > 6 {
			after = contractID(i - 1)
		}
		w.write("lead/engine/src/"+id+".old", fmt.Sprintln("version", i))
		w.write("lead/"+id+".yaml", fmt.Sprintf(`{id: %s, goal: A secret goal., write: {engine: ["src/**"]}, depends_on: [%s], inputs: [data/corpus.csv],
  criteria: [{id: made, text: It is made., repo: engine, run: 'cat src/%[1]s/link ../research/data/corpus.csv && "src/%[1]s/é x/run"'}]}`, id, after))
	}
	w.sh(`chmod +x campaign/agent.sh; for r in . ../engine; do git -C $r init -q; git -C $r add -A; git -C $r commit -qm Start; done
		for id; do runagent contract submit ../$id.yaml; runagent contract accept $id; done`, ids...)
	return w
}

func contractID(i int) string { return fmt.Sprintf("c%02d", i) }

var lastPort = struct {
	sync.Mutex
	n int
}{n: 20000 + os.Getpid()%100*100}

// freePorts returns a free port whose next is free too, from below those that the kernel hands out.
func freePorts(t testing.TB) int {
	lastPort.Lock()
	defer lastPort.Unlock()
	free := func(port int) bool {
		l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		return err == nil && l.Close() == nil
	}
	for lastPort.n += 2; lastPort.n < 32000; lastPort.n += 2 {
		if free(lastPort.n) && free(lastPort.n+1) {
			return lastPort.n
		}
	}
	t.Fatal("no port is free")
	return 0
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) write(name, content string) {
	w.Helper()
	w.check(os.MkdirAll(filepath.Dir(filepath.Join(w.dir, name)), 0o755))
	w.check(os.WriteFile(filepath.Join(w.dir, name), []byte(content), 0o644))
}

func (w *world) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(w.dir, name)) // A missing file holds nothing that a test wants.
	return string(data)
}

func (w *world) exists(glob string) bool {
	found, _ := filepath.Glob(filepath.Join(w.dir, glob))
	return found != nil
}

// command runs as the lead, or as a machine, each with a home of its own.
func (w *world) command(who, program string, args ...string) *exec.Cmd {
	git, _ := exec.LookPath("git")
	cmd := exec.Command(program, args...)
	home := filepath.Join(w.dir, who, "home")
	w.check(os.MkdirAll(home, 0o755))
	cmd.Env = append([]string{"PATH=" + binDir + ":" + filepath.Dir(git) + ":/usr/bin:/bin", "HOME=" + home, "GIT_CONFIG_NOSYSTEM=1", "MACHINE=" + who}, w.env...)
	cmd.Dir = cmp.Or(map[string]string{"lead": w.dir + "/lead/research"}[who], home)
	return cmd
}

func (w *world) sh(script string, args ...string) string {
	w.Helper()
	out, err := w.command("lead", "/bin/sh", append([]string{"-ec", script, "sh"}, args...)...).CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (w *world) edit(script string) { w.sh(`sed -i "$1" campaign/campaign.yaml`, script) }

func (w *world) json(args ...string) gjson.Result {
	out, _ := w.command("lead", binDir+"/runagent", append(args, "--json")...).Output()
	return gjson.ParseBytes(out)
}

func (w *world) run(args ...string) gjson.Result {
	w.Helper()
	answer := w.json(args...)
	if !answer.Get("ok").Bool() {
		w.Fatalf("runagent %v: %s", args, answer)
	}
	return answer
}

// holds wants each text, and none that begins with "!".
func (w *world) holds(whole string, texts ...string) {
	w.Helper()
	for _, text := range texts {
		if unwanted, not := strings.CutPrefix(text, "!"); strings.Contains(whole, unwanted) == not {
			w.Errorf("want %q in:\n%s", text, whole)
		}
	}
}

func (w *world) eventually(what string, done func() bool) {
	w.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatalf("never: %s", what)
		}
	}
}

// process is a program in the background, whose output is added to NAME.log.
type process struct {
	*exec.Cmd
	done chan struct{}
}

func (w *world) start(name string, cmd *exec.Cmd) *process {
	w.Helper()
	log, err := os.OpenFile(filepath.Join(w.dir, name+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	w.check(err)
	cmd.Stdout, cmd.Stderr = log, log
	w.check(cmd.Start())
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
	w.eventually(fmt.Sprint(p.Args, " ends"), func() bool { return closed(p.done) })
	if got := p.ProcessState.ExitCode(); got != code {
		w.Fatalf("%v exits with %d, not %d", p.Args, got, code)
	}
}

func (w *world) startTemporal() {
	w.Helper()
	_, port, _ := net.SplitHostPort(w.address)
	w.server = w.start("temporal", w.command("temporal", w.temporal, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port, "--db-filename", "temporal.db"))
	w.eventually("Temporal answers", func() bool {
		if closed(w.server.done) {
			w.Fatal(w.read("temporal.log"))
		}
		c, err := server{Address: w.address, Namespace: "default"}.dial(w.Context(), "", "")
		if err == nil {
			c.Close()
		}
		return err == nil
	})
}

func (w *world) invitation() string { return w.json("cluster", "invite").Get("invitation").String() }

// joining is the command of a machine, to which lead/ is empty.
func (w *world) joining(name, invitation string, jobs int) *exec.Cmd {
	cmd := w.command(name, "unshare", "--map-current-user", "--mount", "--keep-caps", "/bin/sh", "-ec",
		`mount -t tmpfs none "$1"; exec runagent cluster join --name "$MACHINE" --jobs "$2"`, "sh", w.dir+"/lead", fmt.Sprint(jobs))
	cmd.Env = append(cmd.Env, InvitationVariable+"="+invitation, "OPENAI_API_KEY="+machineKey)
	return cmd
}

const machineKey = "made-up-key-of-a-machine"

func (w *world) join(jobs int, names ...string) (machines []*process) {
	w.Helper()
	for _, name := range names {
		machines = append(machines, w.start(name, w.joining(name, w.invitation(), jobs)))
	}
	for _, name := range names {
		w.eventually(name+" joins", func() bool { return strings.Contains(w.read(name+".log"), `"joined"`) })
	}
	return machines
}

func (w *world) drive(flags ...string) *process {
	return w.start("drive", w.command("lead", binDir+"/runagent", append([]string{"drive"}, flags...)...))
}

// runs lists every run of every contract, without closing any.
func (w *world) runs() string {
	return w.sh(`cat campaign/runtime/ledger/contracts/*.jsonl | grep '"type":"run-' || true`)
}
