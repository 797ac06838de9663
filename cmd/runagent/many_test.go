package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// manyModules is how many folders the contracts of manyContracts take turns in.
const manyModules = 32

// The work of the contract whose id is in RUNAGENT_CONTRACT: a contract sets its module's version to its id.
const (
	manyEdit = `echo "$RUNAGENT_CONTRACT" > "src/${RUNAGENT_CONTRACT#*-}/version.txt"`
	manyTest = `grep -qx %s src/%s/version.txt`
)

// manyModule is the folder of the i-th contract, and manyID its id.
func manyModule(i int) string { return fmt.Sprintf("m%02d", i%manyModules) }
func manyID(i int) string     { return fmt.Sprintf("c%04d-%s", i, manyModule(i)) }

// manyContracts leads a campaign with n accepted contracts on an engine of 100 files. Each depends
// on the last one in its module, so that none conflict, and on up to two other recent ones.
func manyContracts(t testing.TB, n int) *lead {
	t.Helper()
	l := newLead(t)
	for i := range manyModules {
		for _, name := range []string{"version", "code", "tests"} {
			l.write("engine/src/"+manyModule(i)+"/"+name+".txt", strings.Repeat(name+" of "+manyModule(i)+"\n", 50))
		}
	}
	l.sh(`git -C ../engine add -A; git -C ../engine commit -qm modules`)
	const session, done = `echo "{\"type\":\"session\",\"id\":\"$RUNAGENT_RUN\"}"`, `echo '{"type":"done"}'`
	agent := func(lines ...string) string {
		return strings.Join(slices.Concat([]string{"set -e", session}, lines, []string{done, ""}), "\n")
	}
	l.write("agents/worker.sh", agent(manyEdit, "runagent checkpoint --summary Done."))
	l.write("agents/reviewer.sh", agent("runagent verdict approve --reason Good.", "runagent checkpoint --summary Reviewed."))
	l.write("research/campaign/campaign.yaml", fmt.Sprintf(`version: 1
repos: {engine: ../engine}
roles:
  worker: {kind: worker, runner: command, command: [sh, %q]}
  reviewer: {kind: reviewer, runner: command, command: [sh, %q]}
`, l.work+"/agents/worker.sh", l.work+"/agents/reviewer.sh"))

	random := rand.New(rand.NewPCG(2, 0))
	for i := range n {
		var needs []string
		if i >= manyModules {
			needs = append(needs, manyID(i-manyModules))
		}
		for range random.IntN(3) {
			if other := i - 1 - random.IntN(manyModules-1); other >= 0 && !slices.Contains(needs, manyID(other)) {
				needs = append(needs, manyID(other))
			}
		}
		l.accept(fmt.Sprintf(`{id: %s, goal: Set the version., write: {engine: ["src/%s/**"]}, depends_on: [%s],
  criteria: [{id: version, text: It is set., run: %q}]}`,
			manyID(i), manyModule(i), strings.Join(needs, ", "), fmt.Sprintf(manyTest, manyID(i), manyModule(i))))
	}
	return l
}
