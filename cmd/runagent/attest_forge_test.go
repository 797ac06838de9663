package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runagent/runagent/internal/forge/forgetest"
)

// TestTwoPeopleLandAndAStrangerAudits has a lead land through offers, and a colleague from a clone of their own with an
// SSH key. The sample job's script audits each push, in a third clone.
func TestTwoPeopleLandAndAStrangerAudits(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	needPrograms(t, "ssh-keygen", "bash")
	const sample = "../../samples/github/audit.yml"
	actionlint, err := exec.LookPath(filepath.Join(os.Getenv("RUNAGENT_TEST_TOOLS"), "actionlint"))
	if err != nil {
		t.Skip("actionlint is not installed")
	}
	if out, err := exec.Command(actionlint, sample).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	withClone(nil, func(g *gate) {
		workflow, err := os.ReadFile(sample)
		g.Check(err)
		_, script, _ := strings.Cut(string(workflow), "run: |\n")
		g.Write("job.sh", script)
		g.Write("out/worker.sh", `echo $RUNAGENT_RUN > src/${RUNAGENT_RUN%.*}; runagent checkpoint --summary Done.`)
		g.Sh(`echo 'attest: true' >> campaign/campaign.yaml; git commit -qam Attest; mkdir ../colleague; git clone -q . ../colleague/research`)
		g.w.Clone(g.repo, g.Work+"/colleague/engine")
		g.w.Clone(g.repo, g.Work+"/stranger")
		colleague := *g.lead
		colleague.Dir = g.Work + "/colleague/research"
		colleague.Env = append(slices.Clone(g.Env), "XDG_CONFIG_HOME="+g.Work+"/colleague/config")
		colleague.Sh(`sed -i 's|\.\./out|../../out|; s|, copy: \[.env\]||' campaign/campaign.yaml
			ssh-keygen -q -t ed25519 -N '' -f ../key; git config runagent.signingKey "$PWD/../key"
			git -C ../engine config "credential.$1.helper" "!f() { echo username=dev; echo password=$2; }; f"`, g.w.URL(), g.w.Token("dev"))
		g.Sh(`runagent key > ../keys; cat ../colleague/key.pub >> ../keys; git -C ../stranger tag start`)
		approve := func(l *lead, id string) {
			l.accept(`{id: ` + id + `, goal: Add a file., write: {engine: [src]}, roles: {reviewer: reviewer}, criteria: [{id: made, text: It is made., run: test -s src/` + id + `}]}`)
			l.refuses("drive", "ready to land")
		}
		// job starts the audit of what was pushed since the last, and returns a function that waits for its verdict.
		job := func(wait string) func() (string, error) {
			cmd := g.Command("bash", "-ec", `cd ../stranger; export BEFORE=$(git rev-parse HEAD); git pull -q --ff-only; touch ../job-began
				AFTER=$(git rev-parse HEAD) KEYS=$(cat ../keys) SIGNERS= PAUSE=0.2 RUNNER_TEMP=$1 WAIT=$2 bash -e ../job.sh`, "job", t.TempDir(), wait)
			var out strings.Builder
			cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &out, &out, time.Second
			g.Check(cmd.Start())
			t.Cleanup(func() { _ = cmd.Process.Kill() })
			g.Eventually("the job has begun", func() bool { return os.Remove(g.Work+"/job-began") == nil })
			return func() (string, error) { err := cmd.Wait(); return out.String(), err }
		}
		passes := func(verdict func() (string, error)) {
			t.Helper()
			if out, err := verdict(); err != nil {
				t.Fatalf("the job failed: %v\n%s", err, out)
			}
		}

		approve(&colleague, "forward")
		colleague.Sh("runagent promote forward; runagent attest --push; git -C ../engine push -q")
		passes(job("0"))

		approve(&colleague, "rebased")
		colleague.Run("promote", "rebased")
		for _, id := range []string{"merged", "squashed"} {
			g.Sh("git -C ../engine pull -q --ff-only")
			approve(g.lead, id)
			g.Run("promote", id, "--pr")
			g.Holds(g.Sh("git -C ../engine ls-tree -r runagent-evidence 2>&1 || :"), "!/"+id+".")
			g.w.Merge(g.offered(id).Ref, id == "squashed")
			waiting := job("150")
			g.Run("review", "sync")
			passes(waiting)
		}
		colleague.Sh("git -C ../engine pull -q --rebase; runagent attest --push; git -C ../engine push -q")
		passes(job("0"))
		g.Holds(colleague.Sh("runagent status"), "merged: ", "squashed: ")

		g.w.Commit(g.repo, "main", "", map[string]string{"src/slipped": "in\n"})
		if out, err := job("0")(); err == nil || !strings.Contains(out, "src/slipped") {
			t.Errorf("the job let a commit with no proof through: %v\n%s", err, out)
		}
		g.audits("stranger", "start.. --key ../keys", "none change:rebased tree:squashed tree:merged tree:forward")
		g.audits("stranger", "start..HEAD~1 --key ../colleague/key.pub", "change:rebased none none tree:forward")
	})(t, forgetest.Gitea(t))
}
