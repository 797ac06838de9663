//go:build amd64 || arm64

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// crashWorker edits both repositories only once, so that a second run cannot hide a lost edit.
const crashWorker = `if [ ! -e "$OUT/edited" ]; then
	echo 'half even' > src/round.txt
	printf '%s\n' worker 2 3 4 5 > src/both.txt
	rm -f src/old.txt
	mkdir -p ../research/notes
	echo why > ../research/notes/why.md
	: > "$OUT/edited"
fi
runagent checkpoint --summary Acknowledged.
: > "$OUT/acknowledged"
`

// The parts of a contract's life, as shell lines in the home repository.
const (
	crashStart = `rm -rf .git/hooks ../engine/.git/hooks; mkdir ../tmp; cd ../engine
		seq 5 > src/both.txt; echo old > src/old.txt; git add src; git commit -qm More
		echo uncommitted >> README.md; cd ../research;`
	crashSubmit = `runagent contract submit ../fix.yaml;`
	crashAccept = `runagent contract accept fix;`
	crashWork   = `runagent launch --role worker --contract fix;`
	crashCheck  = `runagent check fix;`
	crashReview = `runagent launch --role reviewer --contract fix;`
	crashLand   = `runagent promote fix;`
	// Moved tips make promote check the result, and a shared file makes it and rebase merge.
	crashMoveTips = `for r in . ../engine; do echo new > $r/new.txt; git -C $r add new.txt; git -C $r commit -qm New; done;`
	crashMoveBoth = `printf '%s\n' 1 2 3 4 tip > ../engine/src/both.txt; git -C ../engine commit -qm Tip src/both.txt;`
	crashByLines  = `echo 'merge: lines' >> campaign/campaign.yaml;`
	// crashLanded prints each branch's tree and length, and how the user's files differ from it.
	crashLanded = `for r in . ../engine; do git -C $r ls-tree -r main; git -C $r rev-list --count main; git -C $r status --porcelain; git -C $r diff; done`
)

// A crashJob is a command, with what comes before it and what then lands the work.
type crashJob struct {
	name, before, command, after string
	// record is the type of the record that the command's success stands for.
	record string
	// Fewer steps than these mean that the interception has gone blind.
	minWrites, minGits int
}

var crashJobs = []crashJob{
	{"promote", crashSubmit + crashAccept + crashWork + crashCheck + crashReview + crashMoveTips + crashMoveBoth + crashByLines,
		"promote fix", "", "promoted", 8, 30},
	{"rebase", crashSubmit + crashAccept + crashWork + crashMoveTips + crashMoveBoth, "rebase fix",
		crashCheck + crashReview + crashLand, "pinned", 6, 30},
	{"launch", crashSubmit + crashAccept, "launch --role worker --contract fix", crashCheck + crashReview + crashLand, "run-ended", 10, 10},
	{"check", crashSubmit + crashAccept + crashWork, "check fix", crashReview + crashLand, "evidence", 2, 3},
	{"submit", "", "contract submit ../fix.yaml", crashAccept + crashWork + crashCheck + crashReview + crashLand, "submitted", 4, 1},
}

// crashSample is how many cases of each command run unless CI is set.
const crashSample = 2

// TestCrashes kills five commands, and fills their disk, at each step. See docs/architecture.md.
func TestCrashes(t *testing.T) {
	t.Parallel()
	for _, job := range crashJobs {
		t.Run(job.name, func(t *testing.T) {
			t.Parallel()
			c := newCrashSite(t, job)
			cases := c.cases()
			rand.New(rand.NewPCG(1, 2)).Shuffle(len(cases), func(i, j int) { cases[i], cases[j] = cases[j], cases[i] })
			for _, in := range sized(cases[:crashSample], cases) {
				t.Run(fmt.Sprintf("%s-%d", in.mishap, in.at), func(t *testing.T) {
					here := *c
					here.TB = t
					here.suffer(in)
				})
			}
		})
	}
}

// crashSite is a campaign just before a job's command, and what a clean run made of it.
type crashSite struct {
	lead
	crashJob
	snapshot       string
	ledger         string
	steps          []string
	finished, land string
	// taken holds the histories that were taken on to promotion.
	taken map[string]bool
}

func newCrashSite(t *testing.T, job crashJob) *crashSite {
	c := &crashSite{lead: *newLead(t), crashJob: job, snapshot: filepath.Join(t.TempDir(), "snapshot"), taken: map[string]bool{}}
	c.Env = append(c.Env, "TMPDIR="+filepath.Join(c.Work, "tmp"))
	c.Write("agents/worker.sh", crashWorker)
	c.wrapGit()
	c.Sh(crashStart+job.before+`cp -a "$1" "$2"`, c.Work, c.snapshot)
	c.ledger = c.records()
	c.restore()
	var clean interception
	if c.intercept(&clean, c.args()...); clean.exit != 0 {
		t.Fatalf("the clean run exited with %d: %s%s", clean.exit, &clean.stdout, &clean.stderr)
	}
	c.steps, c.finished = clean.steps, c.candidate()
	c.Sh(job.after)
	c.land = c.Sh(crashLanded)
	if edits := c.Sh(`git show main:notes/why.md; cd ../engine; git show main:src/round.txt; tail -1 README.md`); edits != "why\nhalf even\nuncommitted" {
		t.Fatalf("the clean run landed %q", edits)
	}
	return c
}

func (c *crashSite) args() []string { return strings.Fields(c.command) }

func (c *crashSite) restore() { c.Sh(`cd /; rm -rf "$1"; cp -a "$2" "$1"`, c.Work, c.snapshot) }

func (c *crashSite) cases() (cases []*interception) {
	kinds := map[string]int{}
	for i, step := range c.steps {
		kind, _, _ := strings.Cut(step, " ")
		kinds[kind]++
		cases = append(cases, &interception{mishap: killed, at: i + 1}, &interception{mishap: fullOnce, at: i + 1})
		if kind == "write" {
			cases = append(cases, &interception{mishap: staysFull, at: i + 1})
		}
	}
	c.Logf("%d steps %v, %d cases", len(c.steps), kinds, len(cases))
	if kinds["write"] < c.minWrites || kinds["git"] < c.minGits || kinds["rename"] == 0 || kinds["sync"] == 0 {
		c.Fatalf("too few steps:\n%s", strings.Join(c.steps, "\n"))
	}
	return cases
}

// records returns the contract's whole lines in the ledger.
func (c *crashSite) records() string {
	data, err := os.ReadFile(filepath.Join(c.Dir, "campaign/runtime/ledger/contracts/fix.jsonl"))
	if !os.IsNotExist(err) {
		c.Check(err)
	}
	return string(data[:strings.LastIndexByte(string(data), '\n')+1])
}

// candidate describes the contract's state and the bytes in its worktrees.
func (c *crashSite) candidate() string {
	contract := c.Run("status", "fix").Get("contract")
	text := contract.Get("[state,baselines.engine,baselines.research]").Raw
	for _, dir := range contract.Get("[worktrees.engine,worktrees.research]").Array() {
		text += "\n" + c.Sh(`cd "$1"; grep -r --exclude=.git '' . | sort`, dir.String())
	}
	return text
}

func (c *crashSite) suffer(in *interception) {
	c.restore()
	c.intercept(in, c.args()...)
	// An agent's lines may reach the log in fewer writes than in the clean run.
	if missing := in.at - len(in.steps); missing > 0 && (c.name != "launch" || missing > 2) {
		c.Fatalf("only %d steps were made: %s", len(in.steps), &in.stdout)
	} else if missing <= 0 {
		c.Logf("at %s: exit %d %s", in.steps[in.at-1], in.exit, gjson.Get(in.stdout.String(), "reasons|@ugly"))
		c.judgeAnswer(in)
	}
	left := c.records()
	if !strings.HasPrefix(left, c.ledger) {
		c.Fatalf("earlier records were lost:\n%s", left)
	}
	if _, err := os.Stat(filepath.Join(c.Work, "out/acknowledged")); err == nil && !strings.Contains(left, "Acknowledged.") {
		c.Fatalf("the agent's checkpoint was lost:\n%s", left)
	}
	c.Run("status")
	c.Run("verify-evidence")
	if in.exit != 0 { // A success must have done the job by itself.
		c.Run(c.args()...)
	}
	if got := c.candidate(); got != c.finished {
		c.Fatalf("the job ended with\n%s\nand not with\n%s", got, c.finished)
	}
	if !strings.HasPrefix(c.records(), left) {
		c.Fatalf("finishing the job lost records:\n%s", c.records())
	}
	// The same bytes with the same history need to be landed only once.
	history := outline(left) + " then " + outline(c.records())
	if c.after != "" && c.taken[history] {
		return
	}
	c.taken[history] = true
	c.Sh(c.after + `runagent verify-evidence; runagent verify-evidence fix`)
	if got := c.Sh(crashLanded); got != c.land {
		c.Fatalf("what landed is\n%s\nand not\n%s", got, c.land)
	}
}

// outline gives the types of the records, and the outcomes of the runs.
func outline(records string) string { return gjson.Get(records, "..#.[type,data.outcome]").Raw }

// judgeAnswer wants a full disk reported as a fault, unless the command did without that step.
func (c *crashSite) judgeAnswer(in *interception) {
	answer := gjson.Parse(in.stdout.String())
	messages := answer.Get("reasons.#.message").Array()
	says := func(text string) bool {
		return slices.ContainsFunc(messages, func(m gjson.Result) bool { return strings.Contains(strings.ToLower(m.String()), text) })
	}
	var right bool
	switch {
	case in.mishap == killed:
		right = in.exit == -1 && in.stdout.Len() == 0
	case in.exit == 0:
		right = answer.Get("ok").Bool() && strings.Contains(strings.TrimPrefix(c.records(), c.ledger), `"type":"`+c.record+`"`)
	case in.exit == 1: // The fault was reported to the agent's own `runagent checkpoint`.
		right = answer.Get("ok").Type == gjson.False && says("the agent exited with code 3")
	case in.exit == 3:
		right = answer.Get("ok").Type == gjson.False && says("no space left on device")
	}
	if !right {
		c.Errorf("that is the wrong answer: %s", &in.stderr)
	}
}
