package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// reuser leads a campaign whose engine has a `setup` with the input deps.pin.
type reuser struct {
	*lead
	// tally gets a byte from each run of `setup`. It is in the one folder that every sandbox can write.
	tally string
}

// newReuser adds keys, each with a comma before it, to the engine's.
func newReuser(t *testing.T, script, keys string) *reuser {
	t.Helper()
	t.Parallel()
	r := &reuser{lead: newLead(t)}
	tally, err := os.CreateTemp("/dev/shm", "runagent-test-")
	r.Check(err)
	r.Check(tally.Close())
	t.Cleanup(func() { _ = os.Remove(tally.Name()) })
	r.tally = tally.Name()
	r.Sh(`cd ../engine; echo one > deps.pin; echo deps >> .gitignore; git add -A; git commit -qm Pin`)
	r.Env = append(r.Env, "WORK="+r.Work)
	r.Write("research/campaign/campaign.yaml", fmt.Sprintf(
		"version: 1\nenv: [WORK, FLAVOUR]\nwritable: [%q]\nroles: {worker: {kind: worker, runner: command, command: [sh]}}\n"+
			"repos: {engine: {path: ../engine, setup_inputs: [deps.pin], setup: %q%s}}\n",
		r.Work+"/out", "set -e; echo 2>/dev/null >> "+r.tally+" || true; "+script, keys))
	return r
}

func (r *reuser) acceptWith(id, check string) {
	r.Helper()
	r.accept(fmt.Sprintf(`{id: %s, goal: Nothing., write: {engine: ["**"]}, criteria: [{id: c, text: It holds., run: %q}]}`, id, check))
}

// candidate makes a contract's candidate, and returns its folder.
func (r *reuser) candidate(id, check string) string {
	r.Helper()
	r.acceptWith(id, check)
	return r.Run("rebase", id).Get("contract.worktrees.engine").String()
}

// ran wants that many runs of `setup` since it was last asked.
func (r *reuser) ran(want int, when string) {
	r.Helper()
	tally, err := os.ReadFile(r.tally)
	r.Check(err)
	if len(tally) != want {
		r.Fatalf("%s, setup ran %d times, want %d:\n%s", when, len(tally), want, r.Sh("tail campaign/runtime/logs/*setup*"))
	}
	r.Check(os.Truncate(r.tally, 0))
}

func (r *reuser) archives() []string {
	found, _ := filepath.Glob(r.Work + "/home/.local/state/runagent/*/_cache/setup/engine/*/result.zip")
	return found
}

const install = "mkdir -p deps/empty; cp deps.pin deps/lib; chmod 755 deps/lib; ln -sf lib deps/link; git config core.hooksPath deps"

// Neither a file with the time in it nor a log outside the checkout is in the way. A time that `setup` chose is kept.
func TestSetupThatVariesIsReused(t *testing.T) {
	r := newReuser(t, install+`; date +%s%N > deps/stamp; touch -d 2020-01-01 deps/old; echo ran >> "$WORK/out/log"`, "")
	r.candidate("first", "true")
	r.ran(3, "in the first candidate, and twice apart")
	r.candidate("second", "test -s deps/stamp -a deps/old -ot README.md")
	r.Run("check", "second")
	r.ran(0, "for the second contract, and the first check")
}

func TestSetupRunsThreeTimesForAnyNumberOfContracts(t *testing.T) {
	r := newReuser(t, install+`; mkdir -p "$XDG_CACHE_HOME"; touch "$XDG_CACHE_HOME/download"`, "")
	// Each check spoils what it got, and tries to reach the kept copy.
	const check = `test "$(cat deps/link) $(git config core.hooksPath)" = "one deps" && test -x deps/lib -a -d deps/empty && ` +
		`echo spoiled > deps/lib && for f in ../../../_cache/setup/*/*/*.zip; do test -e "$f" && ! cat "$f" && ! : | tee "$f" || exit; done`
	var together []*exec.Cmd
	for i := range sized(4, 12) {
		id := fmt.Sprint("c", i)
		r.acceptWith(id, check)
		together = append(together, r.Command("/bin/sh", "-c", "runagent rebase $0 && runagent check $0", id))
	}
	for _, cmd := range together {
		r.Check(cmd.Start())
	}
	for _, cmd := range together {
		if err := cmd.Wait(); err != nil {
			t.Errorf("%v: %v\n%s", cmd.Args, err, r.Sh("tail campaign/runtime/logs/*"))
		}
	}
	r.ran(3, "apart, in the first candidate and in the first scratch checkout")
	r.Run("check", "c0")
	r.ran(0, "for another check")

	r.Sh(`rm -r "$HOME"/.local/state/runagent/*/_cache/checks`)
	r.Run("check", "c0")
	r.ran(1, "with the checks' caches gone")

	r.Sh(`LC_ALL=C sed -i s/one/eno/ "$1"`, r.archives()[0])
	r.Run("check", "c0")
	r.ran(2, "with the kept copy damaged")
}

func TestSetupRunsAgainWhenWhatShapesItChanges(t *testing.T) {
	// Like `npm ci`, the command does not spell out the folder that it fills.
	const script = `to=de''ps; mkdir -p $to; echo $(cat deps.pin local.o) $FLAVOUR > $to/lib; test ! -e a.patch || cp a.patch $to`
	r := newReuser(t, script, ", copy: [local.o]")
	r.Write("engine/local.o", "mine")
	for i, step := range []struct {
		change, flavour, want string
		runs                  int
	}{
		{"true", "", "one mine", 2},
		{"echo more >> src/round.txt", "", "one mine", 0},
		{"mkdir deps; touch deps/a; git add -f deps", "", "one mine", 1},
		{"git rm -qr deps; echo two > deps.pin", "", "two mine", 2},
		{"echo yours > local.o", "", "two yours", 2},
		{"true", "sweet", "two yours sweet", 2},
		{`mkdir tool; echo '{"bin": {"t": "t.js"}}' > tool/package.json`, "sweet", "two yours sweet", 1},
		{"touch tool/t.js", "sweet", "two yours sweet", 1},
		{"touch binding.gyp", "sweet", "two yours sweet", 1},
		{"echo patch > a.patch", "sweet", "patch\ntwo yours sweet", 1},
	} {
		r.Sh("cd ../engine; " + step.change + "; git add -A; git commit -q --allow-empty -m Change")
		r.Env = append(r.Env, "FLAVOUR="+step.flavour)
		if got := r.Sh(`cat "$1"/deps/*`, r.candidate(fmt.Sprint("c", i), "true")); got != step.want {
			t.Errorf("after %q, setup made %q, want %q", step.change, got, step.want)
		}
		r.ran(step.runs, "after "+step.change)
		if kept := r.archives(); len(kept) > 2 {
			t.Errorf("these are kept: %q", kept)
		}
	}
}

func TestSetupThatNeedsMoreRunsEachTime(t *testing.T) {
	onlyInCI(t)
	const (
		fails   = "it fails with only its setup_inputs"
		differs = "otherwise or not at all"
	)
	for name, c := range map[string]struct{ script, keys, why string }{
		"needs source":        {script: "cp README.md deps", why: fails},
		"quietly does less":   {script: "cat */round.* > deps || true", why: differs},
		"holds its path":      {script: "pwd > deps", why: differs},
		"reads the checkout":  {script: `cat "$WORK"/engine/.git/objects/*/* > /dev/null; touch deps`, why: fails},
		"reads what runs can": {script: `cat "$WORK/out/.keep" > deps`, why: fails},
		"path and time":       {script: "{ pwd; date +%s%N; } > deps", why: differs},
		"source beside time":  {script: "mkdir deps; date +%s%N > deps/a; cat */round.* > deps/b || true", why: differs},
		"installs a hook":     {script: `touch deps "$(git rev-parse --git-dir)/hooks/pre-commit"`, why: "it writes in .git"},
		"makes nothing":       {script: "true", why: "it makes no files"},
		"has a teardown":      {script: "touch deps", keys: `, teardown: "true"`, why: "it has a teardown"},
		"touches source":      {script: "touch deps; touch -c README.md", why: "it changes README.md"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newReuser(t, c.script, c.keys)
			r.candidate("first", "true")
			r.Check(os.Truncate(r.tally, 0))
			r.candidate("second", "true")
			r.ran(1, "for the second contract")
			r.Holds(r.Sh("cat campaign/runtime/logs/second.setup.log"), c.why)
		})
	}
}

func TestSealedSetupIsReused(t *testing.T) {
	needPrograms(t, "bwrap")
	r := newReuser(t, install, "")
	r.Sh("echo 'sandbox: sealed' >> campaign/campaign.yaml")
	r.candidate("first", "true")
	r.Holds(r.Sh(`cat "$1/deps/lib" campaign/runtime/logs/second.setup.log`, r.candidate("second", "true")), "one", "were reused")
}

func TestSetupThatIsKilledLeavesNothingToReuse(t *testing.T) {
	// Apart there is no README.md, and the first build there waits with half of its files made.
	r := newReuser(t, `mkdir deps; touch deps/a; while test ! -e README.md -a ! -e "$WORK/home/go"; do sleep 0.05; done; touch deps/b`, "")
	r.acceptWith("first", "true")
	rebase := r.Command("runagent", "rebase", "first")
	r.Check(rebase.Start())
	r.Eventually("the build apart", func() bool {
		found, _ := filepath.Glob(r.Work + "/home/.local/state/runagent/*/_cache/setup/engine/workshop/*/*/engine/deps/a")
		return found != nil
	})
	r.Check(rebase.Process.Kill())
	_ = rebase.Wait()
	r.ran(2, "before the kill")
	r.Write("home/go", "")
	r.candidate("second", "true")
	r.ran(2, "after the kill")
	if got := r.Sh(`ls "$1/deps"`, r.candidate("third", "true")); got != "a\nb" {
		t.Errorf("the third contract got %q", got)
	}
	r.ran(0, "for the third contract")
}

func TestChecksBuildOnTheUsersGoCache(t *testing.T) {
	needPrograms(t, "go")
	r := newReuser(t, "true", "")
	r.Env = append(r.Env, "PATH="+binDir+":"+pathWith(t, []string{"go", "git"}))
	// These packages import nothing, so that a cold build is quick. With -trimpath, their folder is not in Go's keys.
	r.Write("engine/go.mod", "module engine\ngo 1.21\n")
	r.Write("engine/old/old.go", "package old\n")
	r.Sh("cd ../engine; git add -A; git commit -qm Go; go build -trimpath ./old; find ~/.cache/go-build -exec touch -d '2 hours ago' {} +")
	const list = "find ~/.cache/go-build -printf '%p %s %T@\n' | sort"
	before := r.Sh(list)
	worktree := r.candidate("fix", "go build -v -trimpath ./...")
	r.Sh(`mkdir "$1/fresh"; echo 'package fresh' > "$1/fresh/fresh.go"; runagent checkpoint fix --summary Fresh.`, worktree)
	for i, want := range []string{"engine/fresh", "", "engine/old"} {
		if i == 2 { // Now a run could have planted the user's build.
			r.Sh(`sed -i 's|command: .sh.|&, writable: [~/.cache]|' campaign/campaign.yaml`)
		}
		r.Run("check", "fix")
		if got := strings.TrimSpace(r.Sh(fmt.Sprintf("cat campaign/runtime/logs/fix.c%d.log", i+1))); got != want {
			t.Errorf("check %d compiled %q, want %q", i+1, got, want)
		}
	}
	if r.Sh(list) != before {
		t.Error("the user's cache was written")
	}
}

func TestSetupInstallsFromTheUsersNpmCache(t *testing.T) {
	needPrograms(t, "npm")
	r := newReuser(t, "npm ci --offline --no-audit --no-update-notifier", "")
	r.Write("dep/package.json", `{"name": "dep", "version": "1.0.0"}`)
	tarball, err := packFolder(r.Work + "/dep")
	r.Check(err)
	registry := serveRegistry(t, &npmPackages{tarballs: map[string][]byte{"dep/-/1.0.0.tgz": tarball}})
	r.Write("home/.npmrc", "cache=~/elsewhere\naudit=false\nupdate-notifier=false\nregistry="+registry+"\n")
	r.Sh(`cd ../engine; echo {} > package.json; echo node_modules >> .gitignore; npm install "$1/dep/-/1.0.0.tgz"; git add -A; git commit -qm Dep`, registry)
	r.Sh(`sed -i 's/setup_inputs: .deps.pin., //' campaign/campaign.yaml`)
	r.Sh(`test -f "$1/node_modules/dep/package.json"`, r.candidate("fix", "true"))
}
