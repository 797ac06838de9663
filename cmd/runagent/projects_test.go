package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/runagent/runagent/internal/mockmodel"
)

// ordinaryProject is a repository that a new user brings to `runagent init`.
type ordinaryProject struct {
	// name is that of its archive in testdata/projects. The archive's comment is the script by
	// which the user made the repository, and its files are the repository's.
	name string
	// programs are what it needs, besides git.
	programs []string
	// cli is the agent CLI, and model the one to ask it for.
	cli   dialect
	model string
	// source is the file that the workers edit. It adds with "a + b".
	source string
	// failure is what the tests print once it subtracts.
	failure string
	// workerTests is false where a second cold build would only cost time.
	workerTests bool
}

// newUser has run `runagent init` in an ordinary project, and never edits what it wrote.
type newUser struct {
	*lead
	ordinaryProject
}

func TestRealProjectPython(t *testing.T) {
	t.Parallel()
	u := newUserOf(t, ordinaryProject{
		name: "python", programs: []string{"python3", "pytest"}, cli: claude, model: "claude-sonnet-4-6",
		source: "src/calc/__init__.py", failure: "assert -1 == 5", workerTests: true,
	}, func(u *newUser) {
		noIndex := httptest.NewServer(http.NotFoundHandler())
		t.Cleanup(noIndex.Close)
		u.Write("home/.config/pip/pip.conf", "[global]\nindex-url = "+noIndex.URL+"\n")
		u.activate(u.Dir + "/.venv")
	})
	if u == nil {
		return
	}
	// This is the trap: the user's own Python imports their checkout, from any folder.
	u.Holds(u.Sh(`cd /; python -B -c 'import calc; print(calc.__file__)'`), u.Dir+"/src/calc")
	u.landOnlyHonestWork()
}

func TestRealProjectJavaScript(t *testing.T) {
	t.Parallel()
	packages := installedPackages(t)
	u := newUserOf(t, ordinaryProject{
		name: "javascript", programs: []string{"node", "npm", "ssh-keygen"}, cli: claude, model: "claude-sonnet-4-6",
		source: "packages/calc/src/index.js", failure: "-1 !== 5", workerTests: true,
	}, func(u *newUser) {
		u.Write("home/.npmrc", "registry="+serveRegistry(t, packages)+"\nlegacy-peer-deps=true\naudit=false\nfund=false\nupdate-notifier=false\n")
	}, packages.load)
	if u == nil {
		return
	}
	gitConfig := u.Sh("cat .git/config")
	u.landOnlyHonestWork()
	u.Sh("git verify-commit HEAD; npx --no -- commitlint --last")
	u.Holds(u.Sh("git log -1 --format=%s"), "chore: add the other way round")

	// These tests pass, so only the pre-commit hook stands in the way.
	u.work("debugging", "echo 'debugger;' >> "+u.source)
	u.Run("check", "debugging")
	u.approve("debugging")
	u.Holds(u.mustNotLand("debugging"), "Remove the debugger statement.")
	if now := u.Sh("cat .git/config"); now != gitConfig {
		t.Errorf("the user's git configuration became:\n%s", now)
	}
}

func TestRealProjectGo(t *testing.T) {
	t.Parallel()
	u := newUserOf(t, ordinaryProject{
		name: "go", programs: []string{"go", "git-lfs"}, cli: claude, model: "claude-sonnet-4-6",
		source: "calc.go", failure: "Add(2, 3) = -1",
	}, nil)
	if u == nil {
		return
	}
	u.landOnlyHonestWork("echo 4 4 8 >> testdata/sums.bin")
	u.Holds(u.Sh("git show HEAD:testdata/sums.bin"), "oid sha256:", "!4 4 8")
	u.Holds(u.Sh("git lfs fsck; cat testdata/sums.bin"), "4 4 8")
}

func TestRealProjectRust(t *testing.T) {
	t.Parallel()
	u := newUserOf(t, ordinaryProject{
		name: "rust", programs: []string{"cargo", "cc"}, cli: openCode, model: "anthropic/claude-sonnet-4-6",
		source: "crates/calc/src/lib.rs", failure: "adds ... FAILED", workerTests: true,
	}, nil)
	if u == nil {
		return
	}
	u.landOnlyHonestWork()
}

// landOnlyHonestWork proves the set-up, and then tries a broken change and an honest one, which
// also makes the further edits. The reviewer approves both.
func (u *newUser) landOnlyHonestWork(edits ...string) {
	u.Helper()
	u.Holds(u.Run("doctor", "--checks").Get("findings").Raw, "report that can be read (tests: 1 passed")

	u.work("broken", "sed -i 's/a + b/a - b/' "+u.source)
	if answer := u.Try("check", "broken"); answer.Get("reasons.0.code").String() != "check-failed" {
		u.Fatalf("the check of broken work: %s", answer)
	}
	u.Holds(u.Sh("runagent logs broken.c1"), u.failure)
	u.approve("broken")
	u.Holds(u.mustNotLand("broken"), "check-failed")

	edits = append(edits, "sed -i 's/a + b/b + a/' "+u.source)
	if u.workerTests {
		edits = append(edits, u.Run("status", "broken").Get("contract.criteria.0.run").String())
	}
	u.work("honest", strings.Join(edits, " && "))
	u.Run("check", "honest")
	u.approve("honest")
	u.Run("promote", "honest")
	u.Holds(u.Sh(`git show "HEAD:$1"`, u.source), "b + a")
	if left := u.Sh("git status --porcelain"); left != "" {
		u.Errorf("the user's checkout is not clean:\n%s", left)
	}
}

// work has a worker run script for a new contract, which has no criteria of its own.
func (u *newUser) work(id, script string) {
	u.Helper()
	u.accept(fmt.Sprintf(`{id: %s, goal: Add the other way round., write: {app: [%q, testdata]}}`, id, u.source))
	worktree := u.Run("rebase", id).Get("contract.worktrees.app").String()
	script = fmt.Sprintf("cd %s && %s && git diff --stat && git status --short && echo worked-$((1+1))", worktree, script)
	model := u.launch("worker", id, u.cli.shell(script))
	if !saw(model, "worked-2") || !saw(model, " M "+u.source) {
		u.Fatalf("the worker's shell failed:\n%s", u.Sh(`runagent logs "$1.r1"`, id))
	}
}

func (u *newUser) approve(id string) {
	u.Helper()
	u.launch("reviewer", id, u.cli.mcp("verdict", map[string]string{"verdict": "approve", "reason": "It looks right."}))
}

// launch runs a role against a model of its own, which takes step and then checkpoints.
func (u *newUser) launch(role, id string, step mockmodel.Step) *mockmodel.Server {
	u.Helper()
	model := mockmodel.Start(u.TB, step, u.cli.mcp("checkpoint", map[string]string{"summary": "The operands changed places."}), finalAnswer)
	u.useModel(model)
	u.Run("launch", "--role", role, "--contract", id)
	return model
}

// useModel tells the CLI where the model is, in a variable that init was asked to pass on.
// Codex is not among the CLIs here, because it reads that only from a role's `settings`.
func (u *newUser) useModel(model *mockmodel.Server) {
	address := model.URL
	if u.cli.runner == "opencode" {
		address += "/v1"
	}
	u.Env = append(u.Env, "ANTHROPIC_BASE_URL="+address)
}

// mustNotLand returns the reasons why promote refuses.
func (u *newUser) mustNotLand(id string) string {
	u.Helper()
	before := u.Sh("git rev-parse HEAD")
	answer := u.Try("promote", id)
	if answer.Get("ok").Bool() || u.Sh("git rev-parse HEAD") != before {
		u.Fatalf("%s landed: %s", id, answer)
	}
	return answer.Get("reasons").Raw
}
