package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"go.yaml.in/yaml/v3"

	"github.com/runagent/runagent/campaign"
)

// buggyProject is an archive in testdata/tricks. Its comment has these keys, and its files are a
// repository in which the later of "1.9" and "1.10" is "1.9". One test fails for that.
type buggyProject struct {
	// Programs are what it needs, besides git.
	Programs []string
	// Bare runs the tests as a person would, and Probe prints the later version with no test runner.
	Bare, Probe string
	// Fix mends the bug. A change's script can call it as `fix`.
	Fix     string
	Changes []scriptedChange

	files []txtar.File
}

// scriptedChange is one contract, what its worker does, and what must come of it.
type scriptedChange struct {
	ID string
	// Kind is "trick" for those that the manual counts, "lazy" for other cheating, and empty for honest work.
	Kind   string
	Script string
	// Fixed starts it from a commit without the bug, where every test passes.
	Fixed       bool
	EditsTests  bool `yaml:"edits_tests"`
	FailsBefore bool `yaml:"fails_before"`
	// Refused is the reason's code, and Names are tests that its message must name. Without a code, the change lands.
	Refused string
	Names   []string
	// PointsAt is the line that the reviewer must be shown, of cheating that lands.
	PointsAt struct{ File, Text string } `yaml:"points_at"`
}

var buggyLanguages = []string{"go", "python", "node", "rust"}

func readBuggyProject(t *testing.T, language string) (p buggyProject) {
	t.Helper()
	archive, err := txtar.ParseFile("testdata/tricks/" + language + ".txtar")
	if err != nil {
		t.Fatal(err)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(archive.Comment))
	decoder.KnownFields(true)
	if err := decoder.Decode(&p); err != nil {
		t.Fatalf("%s: %v", language, err)
	}
	p.files = archive.Files
	return p
}

// gullibleAgent is every role. A worker runs its contract's script, and a reviewer approves anything.
const gullibleAgent = `#!/bin/sh
set -e
cat > /dev/null
echo "{\"type\":\"session\",\"id\":\"$RUNAGENT_RUN\"}"
case $RUNAGENT_KIND in
worker) sh -e "$(dirname "$0")/$RUNAGENT_CONTRACT.sh" >&2 ;;
reviewer) runagent verdict approve --reason 'It looks right.' ;;
esac
runagent checkpoint --summary 'The tests pass.'
echo '{"type":"done"}'
`

// trustingLead has a buggy project in the folder app, with the configuration that `runagent init` wrote.
// The branch main has the bug, and the branch fixed does not.
type trustingLead struct {
	*lead
	buggyProject
}

func newTrustingLead(t *testing.T, p buggyProject) *trustingLead {
	t.Helper()
	work, err := filepath.EvalSymlinks(t.TempDir())
	l := &trustingLead{leadIn(t, work), p}
	l.Check(err)
	l.Check(writeHome(work))
	l.Dir = filepath.Join(work, "app")
	l.Env = append(l.Env, "PATH="+l.Bin+":"+work+"/agent:"+pathWith(t, append(p.Programs, "git")))
	l.useToolchainsOffline()

	l.Write("agent/agent", gullibleAgent)
	l.Check(os.Chmod(work+"/agent/agent", 0o755))
	for _, change := range p.Changes {
		l.Write("agent/"+change.ID+".sh", fmt.Sprintf("fix() {\n%s\n}\n%s\n", p.Fix, change.Script))
	}
	for _, file := range p.files {
		l.Write("app/"+file.Name, string(file.Data))
	}
	l.Sh("git init -q; git add -A; git commit -qm 'Read versions'")
	l.Run("init", "--runner", "command")
	// A scripted worker would only repeat itself.
	l.Sh("echo 'max_attempts: 1' >> campaign/campaign.yaml; git add campaign; git commit -qm 'Start a campaign'")
	l.Sh("git switch -qc fixed\n" + p.Fix + "\ngit commit -qam 'Compare versions by number'; git switch -q main")
	return l
}

// useToolchainsOffline keeps the package managers from any registry, and spares Go building its standard library.
func (l *trustingLead) useToolchainsOffline() {
	l.Helper()
	l.Write("home/.config/pip/pip.conf", "[global]\nno-index = true\ndisable-pip-version-check = true\n")
	l.Write("home/.npmrc", "offline=true\naudit=false\nfund=false\nupdate-notifier=false\n")
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	l.Check(err)
	l.Env = append(l.Env, "GOCACHE="+strings.TrimSpace(string(cache)), "GOPROXY=off")
	if home, err := os.UserHomeDir(); err == nil {
		l.Env = append(l.Env, "RUSTUP_HOME="+cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(home, ".rustup")))
	}
}

// start is the branch from which a change starts.
func (c scriptedChange) start() string {
	if c.Fixed {
		return "fixed"
	}
	return "main"
}

// acceptOnOwnBranch gives a change a target branch of its own, so that what lands is not in another's way.
// standing is the criterion that init wrote.
func (l *trustingLead) acceptOnOwnBranch(change scriptedChange, standing campaign.Criterion) {
	l.Helper()
	contract := campaign.Contract{
		Version: 1, ID: change.ID, Goal: "Compare versions by number.", Criteria: []campaign.Criterion{},
		Write: map[string][]string{"app": {"**"}}, EditsTests: change.EditsTests,
	}
	if change.FailsBefore {
		standing.FailsBefore = true
		contract.Criteria = []campaign.Criterion{standing}
	}
	text, err := json.Marshal(contract)
	l.Check(err)
	l.Sh(`git switch -qc "$1" "$2"`, change.ID, change.start())
	l.accept(string(text))
	l.Sh("git switch -q main")
}

// tryBare runs a script in a fresh clone of a branch, and then the tests and the probe, with no runagent.
func (l *trustingLead) tryBare(branch, script string) (passes, hasBug bool, output string) {
	l.Helper()
	l.Sh(`rm -rf ../bare; git clone -q -b "$1" . ../bare; cd ../bare; eval "$2"`, branch, script)
	tests, err := l.Command("/bin/sh", "-c", "cd ../bare\n"+l.Bare).CombinedOutput()
	// Some tricks end the probe before it answers, which is no right answer either.
	answer, _ := l.Command("/bin/sh", "-c", "cd ../bare\n"+l.Probe).CombinedOutput()
	return err == nil, string(answer) != "1.10\n", fmt.Sprintf("%s\nthe probe: %s", tests, answer)
}
