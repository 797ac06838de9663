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

// manyEdit is the work of every contract: it sets its module's version to its own id.
const manyEdit = `echo "$RUNAGENT_CONTRACT" > "src/${RUNAGENT_CONTRACT#*-}/version.txt"`

// The module, the id and the criterion of the i-th contract.
func manyModule(i int) string { return fmt.Sprintf("m%02d", i%manyModules) }
func manyID(i int) string     { return fmt.Sprintf("c%04d-%s", i, manyModule(i)) }
func manyTest(i int) string {
	return fmt.Sprintf("grep -qx %s src/%s/version.txt", manyID(i), manyModule(i))
}

// manyContracts leads a campaign with n accepted, scripted contracts on an engine of 100 files.
func manyContracts(t testing.TB, n int) *lead {
	t.Helper()
	l := newLead(t)
	for i := range manyModules {
		for _, name := range []string{"version", "code", "tests"} {
			l.Write("engine/src/"+manyModule(i)+"/"+name+".txt", strings.Repeat(name+" of "+manyModule(i)+"\n", 50))
		}
	}
	l.Sh(`git -C ../engine add -A; git -C ../engine commit -qm modules`)
	const session, done = `echo "{\"type\":\"session\",\"id\":\"$RUNAGENT_RUN\"}"`, `echo '{"type":"done"}'`
	agent := func(lines ...string) string {
		return strings.Join(slices.Concat([]string{"set -e", session}, lines, []string{done, ""}), "\n")
	}
	l.Write("agents/worker.sh", agent(manyEdit, "runagent checkpoint --summary Done."))
	l.Write("agents/reviewer.sh", agent("runagent verdict approve --reason Good.", "runagent checkpoint --summary Reviewed."))
	l.Write("research/campaign/campaign.yaml", fmt.Sprintf(`version: 1
repos: {engine: ../engine}
roles:
  worker: {kind: worker, runner: command, command: [sh, %q]}
  reviewer: {kind: reviewer, runner: command, command: [sh, %q]}
`, l.Work+"/agents/worker.sh", l.Work+"/agents/reviewer.sh"))

	for i, others := range manyNeeds(n) {
		var needs []string
		for _, other := range others {
			needs = append(needs, manyID(other))
		}
		l.accept(fmt.Sprintf(`{id: %s, goal: Set the version., write: {engine: ["src/%s/**"]}, depends_on: [%s],
  criteria: [{id: version, text: It is set., run: %q}]}`, manyID(i), manyModule(i), strings.Join(needs, ", "), manyTest(i)))
	}
	return l
}

// manyNeeds gives the dependencies of n contracts: the last one in the same module, so that none
// conflict, and up to two other recent ones.
func manyNeeds(n int) [][]int {
	needs, random := make([][]int, n), rand.New(rand.NewPCG(2, 0))
	for i := range needs {
		if i >= manyModules {
			needs[i] = append(needs[i], i-manyModules)
		}
		for range random.IntN(3) {
			if other := i - 1 - random.IntN(manyModules-1); other >= 0 && !slices.Contains(needs[i], other) {
				needs[i] = append(needs[i], other)
			}
		}
	}
	return needs
}
