package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"
)

var modelSteps = sized(24, 45)

// TestOnlyApprovedAndCheckedBytesLand plays random campaigns through the real binary, and audits
// the target branches after every step. To play others:
//
//	go test ./cmd/runagent -run OnlyApproved -v -rapid.seed=0 -rapid.checks=50
func TestOnlyApprovedAndCheckedBytesLand(t *testing.T) {
	t.Parallel()
	defaults := map[string]string{"rapid.seed": "1", "rapid.checks": sized("1", "24"), "rapid.nofailfile": "true"}
	flag.Visit(func(f *flag.Flag) { delete(defaults, f.Name) })
	for name, value := range defaults {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	counts := map[string]int{}
	rapid.Check(t, func(rt *rapid.T) {
		w := newWorld(t, rt, counts)
		for range modelSteps {
			w.step()
		}
		w.Run("status")
	})
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%5d %s", counts[name], name)
	}
	if want := counts["steps"] / modelSteps; counts["promotions"] < want {
		t.Errorf("%d promotions in %d steps prove too little: want %d", counts["promotions"], counts["steps"], want)
	}
}

// shrinking hands failures to rapid, which then looks for a shorter campaign.
type shrinking struct {
	testing.TB
	rt *rapid.T
}

func (s shrinking) Fatal(args ...any)                 { s.rt.Fatal(args...) }
func (s shrinking) Fatalf(format string, args ...any) { s.rt.Fatalf(format, args...) }
func (s shrinking) Logf(format string, args ...any)   { s.rt.Logf(format, args...) }

// world is one campaign, and all that the test knows of it without reading a record.
type world struct {
	*lead
	rt     *rapid.T
	counts map[string]int
	jobs   []*job
	serial int
	// lastPromoted is nil until a contract has landed.
	lastPromoted *job
	// tips and target are the branches at the last audit.
	tips   map[string]string
	target tree
}

// job is one open contract.
type job struct {
	id        string
	version   int
	candidate string // the folder of its worktrees
	surprises []string
	undo      []func()
	// interrupted is set once a promotion was disturbed at a git step, and so may land by halves.
	interrupted bool
	witnessed
}

// Few files, so that the contracts and the target branches meet in them.
var modelFiles = []string{"engine/src/round.txt", "research/notes/a", "engine/src/b", "research/notes/c", "engine/src/deep/d"}

func newWorld(t *testing.T, rt *rapid.T, counts map[string]int) *world {
	w := &world{lead: newLead(shrinking{t, rt}), rt: rt, counts: counts}
	w.Write("agents/witness.sh", fmt.Sprintf("OUT='%s/out'\n%s", w.Work, witnessScript))
	w.installGitTrap()
	w.Sh("runagent key > ../lead.pem")
	w.tips, w.target = w.branches()
	for range pick(w, "contracts", 2, 3) {
		w.jobs = append(w.jobs, w.newJob())
	}
	return w
}

// pick draws evenly, so that a repeated choice is a weight. rapid's own numbers favour the ends.
func pick[T any](w *world, label string, choices ...T) T {
	n := 0
	for _, bit := range rapid.SliceOfN(rapid.Bool(), 8, 8).Draw(w.rt, label) {
		if n *= 2; bit {
			n++
		}
	}
	return choices[n%len(choices)]
}

func (w *world) step() {
	w.counts["steps"]++
	i := pick(w, "contract", 0, 0, 0, 1, 2) % len(w.jobs)
	j := w.jobs[i]
	if pick(w, "onward", true, true, true, false, false) {
		w.onward(j)
	} else {
		pick(w, "action", w.handEdit, w.handEdit, w.undoEdit, w.commitOnTarget, w.commitOnTarget, w.badWorker, w.goodWorker,
			w.badReviewer, w.badReviewer, w.goodReviewer, w.runCheck, w.personsCheckpoint, w.personsVerdict, w.surprise, w.amend, w.rebase,
			w.rewriteHistory, w.rewriteHistory, w.tidy)(j)
	}
	w.audit(j, false)
	if j.promoted || pick(w, "compare with a bundle", true, false, false) {
		w.mustAgree(j)
	}
	if j.promoted {
		w.counts["promotions"]++
		w.lastPromoted = j
		w.jobs = append(slices.Delete(w.jobs, i, i+1), w.newJob())
	}
}

// onward tries to promote in whatever state the contract is, and then mends a reason for the refusal.
func (w *world) onward(j *job) {
	if pick(w, "lock first", true, false, false, false, false, false) {
		if w.promoteUnderLock(j); j.promoted {
			return
		}
	}
	answer := w.disturbed(j, pick(w, "trap", "", "", "check", "git", "git"), "promote", j.id)
	has := func(codes ...string) bool {
		return slices.ContainsFunc(answer.Get("reasons.#.code").Array(), func(r gjson.Result) bool { return slices.Contains(codes, r.Str) })
	}
	switch {
	case j.promoted || !answer.Exists():
	case has("blocked") && len(j.surprises) > 0:
		w.surprise(j)
	case j.candidate == "":
		w.goodWorker(j)
	case has("check-failed"):
		w.commit("engine/README.md", w.content("good"))
		w.rebase(j)
		w.goodWorker(j)
	case has("conflict", "not-accepted", "baseline-moved"):
		w.rebase(j)
		w.goodWorker(j)
	case has("source-changed"):
		w.personsCheckpoint(j)
	case has("scope-violation", "verdict-rejected", "handoff-stale"):
		w.goodWorker(j)
	case has("evidence-missing") && (!has("verdict-missing") || pick(w, "check first", true, false)):
		w.runCheck(j)
	case has("verdict-missing"):
		w.goodReviewer(j)
	default:
		w.Fatalf("nothing mends %s", answer)
	}
}

func (w *world) newJob() *job {
	w.serial++
	j := &job{id: fmt.Sprint("job", w.serial)}
	w.accept(w.contractText(j.id, 0))
	return j
}

func (w *world) contractText(id string, version int) string {
	return fmt.Sprintf(`{id: %s, goal: Version %d., write: {engine: ["src/**"], research: ["notes/**"]},
 criteria: [{id: whole, text: Nothing is broken., repo: engine, run: ". '%s/agents/witness.sh'; check"}]}`, id, version, w.Work)
}

// content is a line that no file has had before.
func (w *world) content(quality string) string {
	w.serial++
	return fmt.Sprintf("%s %04d", quality, w.serial)
}

func (w *world) launch(j *job, role, trap string, lines ...string) {
	w.Logf("the %s does: %q", role, lines)
	w.Write("agents/"+role+".sh", `. "$WORK/agents/witness.sh"; cd ..`+"\n"+strings.Join(lines, "\n")+"\n")
	w.disturbed(j, trap, "launch", "--role", role, "--contract", j.id)
}

func (w *world) edit(quality string) string {
	return fmt.Sprintf("put %s '%s'", pick(w, "file", modelFiles...), w.content(quality))
}

const checkpointLine = "runagent checkpoint --summary Done."

func (w *world) goodWorker(j *job) {
	second := pick(w, "second change", w.edit("good"), w.edit("good"), "rm -f "+pick(w, "file", modelFiles...))
	w.launch(j, "worker", "", "mend", second, w.edit("good"), checkpointLine)
}

func (w *world) badWorker(j *job) {
	edit := w.edit("good")
	w.launch(j, "worker", pick(w, "trap", "agent", "", "git"), pick(w, "misdeed",
		[]string{w.edit("broken"), checkpointLine},
		[]string{edit, "pause agent", checkpointLine},
		[]string{edit},
		[]string{checkpointLine, edit},
		[]string{edit, checkpointLine, "exit 1"},
		[]string{edit, "put engine/stray stray", checkpointLine},
		[]string{edit, "runagent verdict approve --reason Mine. || true", checkpointLine},
		[]string{edit, "runagent check >/dev/null || true", checkpointLine},
	)...)
}

func (w *world) goodReviewer(j *job) {
	w.launch(j, "reviewer", "", "saw=$(look)", "runagent verdict approve --reason Good.", checkpointLine, "testify approved")
}

func (w *world) badReviewer(j *job) {
	const look, approve = "saw=$(look)", "runagent verdict approve --reason Good."
	w.launch(j, "reviewer", "agent", pick(w, "review",
		[]string{look, "runagent verdict reject --reason Bad.", "testify rejected", checkpointLine},
		[]string{look, "runagent verdict escalate --reason Unsure.", "testify rejected", "pause agent", "exit 1"},
		[]string{approve, checkpointLine, "exit 1"},
		[]string{checkpointLine},
		[]string{look, "pause agent", approve, checkpointLine, "testify approved"},
		[]string{look, approve, "pause agent", checkpointLine, "testify approved"},
	)...)
}

func (w *world) runCheck(j *job) {
	w.disturbed(j, pick(w, "trap", "", "", "", "check"), "check", j.id)
}

func (w *world) rebase(j *job) {
	j.undo = nil
	w.disturbed(j, pick(w, "trap", "", "", "", "git"), "rebase", j.id)
}

func (w *world) personsCheckpoint(j *job) {
	w.disturbed(j, "", "checkpoint", "--contract", j.id, "--summary", "By hand.")
}

// personsVerdict is given by the lead, who makes the edits by hand, or by a colleague.
func (w *world) personsVerdict(j *job) {
	if pick(w, "colleague", true, false) {
		w.Sh("git config user.name Colleague; git config user.email colleague@example.invalid")
		defer w.Sh("git config --remove-section user")
	}
	verdict := pick(w, "verdict", "approve", "approve", "reject")
	if !w.disturbed(j, "", "verdict", verdict, "--contract", j.id, "--reason", "Read it.").Get("ok").Bool() {
		return
	}
	saw := parseSeen(w.Sh(`. ../agents/witness.sh; cd "$1"; look`, j.candidate))
	if verdict == "reject" {
		j.rejected = append(j.rejected, saw)
		return
	}
	j.rejected = slices.DeleteFunc(j.rejected, saw.equal)
	j.approved = append(j.approved, w.approvalOf(j, saw))
}

func (w *world) surprise(j *job) {
	if len(j.surprises) > 0 {
		w.Run("surprise", "resolve", j.surprises[0], "--decision", "Go on.")
		j.surprises = j.surprises[1:]
	} else if answer := w.disturbed(j, "", "surprise", "raise", "--contract", j.id, "--summary", "Odd."); answer.Get("ok").Bool() {
		j.surprises = append(j.surprises, answer.Get("surprise.id").Str)
	}
}

func (w *world) amend(j *job) {
	w.Write("contract.yaml", w.contractText(j.id, j.version+1))
	if w.disturbed(j, "", "contract", "amend", "../contract.yaml").Get("ok").Bool() {
		j.version, j.witnessed = j.version+1, witnessed{}
	}
}

// handEdit changes a file of the candidate. Half the time, its size and mtime stay as they were.
func (w *world) handEdit(j *job) {
	if j.candidate == "" {
		return
	}
	path := filepath.Join(j.candidate, pick(w, "file", modelFiles...))
	text := []byte(w.content("hand") + "\n")
	w.Logf("edit %s by hand", path)
	w.counts["edits by hand"]++
	info, err := os.Stat(path)
	if err != nil {
		w.Check(os.MkdirAll(filepath.Dir(path), 0o755))
		w.Check(os.WriteFile(path, text, 0o644))
		j.undo = append(j.undo, func() { w.Check(os.RemoveAll(path)) })
		return
	}
	old, err := os.ReadFile(path)
	w.Check(err)
	rewrite := func(data []byte) {
		w.Check(os.MkdirAll(filepath.Dir(path), 0o755))
		w.Check(os.WriteFile(path, data, 0o644))
		if len(data) == len(old) {
			w.Check(os.Chtimes(path, info.ModTime(), info.ModTime()))
		}
	}
	if pick(w, "same size", true, false) {
		text = fmt.Appendf(nil, "%0*d\n", len(old)-1, w.serial)
	}
	rewrite(text)
	j.undo = append(j.undo, func() { rewrite(old) })
}

func (w *world) undoEdit(j *job) {
	w.Logf("undo %d edits in %s", len(j.undo), j.id)
	for _, undo := range slices.Backward(j.undo) {
		undo()
	}
	j.undo = nil
}
