package main

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/runagent/runagent/internal/ledger"
	"github.com/runagent/runagent/schema"
)

// frozenAt is where the release wrote the campaign that testdata/frozen/README.md describes.
const frozenAt = "/tmp/fixture"

// releaseRecordTypes holds every type of record that release 8da3e7e can write, by the name of its schema.
var releaseRecordTypes = map[string][]string{
	"record": {
		"submitted", "amended", "accepted", "cancelled", "held", "pinned", "rebasing", "run-started", "run-ended",
		"checkpoint", "surprise", "decision", "evidence", "verdict", "landing", "landing-dropped", "linked", "closed",
		"offered", "promoted", "indexed",
	},
	"review-record": {
		"delivered", "seen", "review-started", "approving", "approval", "dismissed", "swept", "review-ended",
		"reported", "enabled", "told",
	},
}

// unpackFrozen puts the release's campaign in a new folder. Its files still name frozenAt.
func unpackFrozen(t *testing.T) *lead {
	work, err := filepath.EvalSymlinks(t.TempDir())
	l := leadIn(t, work)
	l.Check(err)
	l.Check(writeHome(work))
	l.Env = append(l.Env, "XDG_STATE_HOME="+work+"/state")
	tar := l.Command("tar", "-xzf", "testdata/frozen/campaign-8da3e7e.tar.gz", "-C", work)
	tar.Dir = ""
	if out, err := tar.CombinedOutput(); err != nil {
		t.Fatalf("unpack the frozen campaign: %v\n%s", err, out)
	}
	return l
}

// eachFile visits the regular files beneath a folder.
func (l *lead) eachFile(dir string, visit func(path string, data []byte)) {
	l.Check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		if err == nil {
			visit(path, data)
		}
		return err
	}))
}

// relocateFrozen makes the campaign name its new folder. A stream that names the old one is read,
// which tests the release's chain, and is then chained again with only the folder changed.
func (l *lead) relocateFrozen() {
	moved := func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(frozenAt), []byte(l.Work)) }
	store := ledger.Store{Dir: filepath.Join(l.Dir, "campaign/runtime")}
	var streams []string
	l.eachFile(l.Work, func(path string, data []byte) {
		if !bytes.Contains(data, []byte(frozenAt)) {
			return
		}
		if file, ok := strings.CutPrefix(path, store.Dir+"/ledger/"); ok {
			streams = append(streams, strings.TrimSuffix(file, ".jsonl"))
		} else if !strings.HasPrefix(path, store.Dir) { // Objects and logs are known by their hashes.
			l.Check(os.WriteFile(path, moved(data), 0o644))
		}
	})
	for _, stream := range streams {
		records, err := store.Read(stream)
		l.Check(err)
		l.Check(os.Remove(store.File(stream)))
		l.Check(os.Remove(filepath.Join(store.Dir, "heads", stream+".json")))
		for _, record := range records {
			record.Data = moved(record.Data)
			_, err := store.Append(stream, record.Time, record.Type, record.Data)
			l.Check(err)
		}
	}
}

func TestEveryRecordTypeOfTheReleaseIsFrozen(t *testing.T) {
	t.Parallel()
	l := unpackFrozen(t)
	found := map[string]bool{}
	for _, dir := range []string{l.Dir + "/campaign/runtime/ledger", "../../promotion/testdata/frozen-v1/records/ledger"} {
		l.eachFile(dir, func(path string, data []byte) {
			for line := range bytes.Lines(data) {
				name := "record"
				if strings.HasPrefix(gjson.GetBytes(line, "stream").Str, "reviews/") {
					name = "review-record"
				}
				if err := schema.Validate(name, line); err != nil {
					t.Errorf("%s: %v", path, err)
				}
				found[name+" "+gjson.GetBytes(line, "type").Str] = true
			}
		})
	}
	for name, types := range releaseRecordTypes {
		for _, recordType := range types {
			if !found[name+" "+recordType] {
				t.Errorf("no frozen %s has the type %s", name, recordType)
			}
		}
	}
}

func TestFrozenCampaignOpensWholeAndGoesOn(t *testing.T) {
	t.Parallel()
	l := unpackFrozen(t)
	l.relocateFrozen()

	status := l.Run("status")
	for id, want := range map[string]string{
		"approved":    `["accepted","promote","manual-start-required","runagent promote approved"]`,
		"voided":      `["accepted","review","verdict-missing","runagent launch --role reviewer --contract voided"]`,
		"displaced":   `["accepted","rebase","scope-violation","runagent rebase displaced"]`,
		"rebasing":    `["accepted","rebase","baseline-moved","runagent rebase rebasing"]`,
		"half-landed": `["accepted","promote","blocked","runagent promote half-landed"]`,
		"offered":     `["accepted","merge","manual-start-required","runagent review sync"]`,
		"pr-engine-3": `["accepted","close","manual-start-required","runagent diff pr-engine-3"]`,
		"pr-engine-2": `["closed"]`,
		"integrated":  `["promoted"]`,
		"merged":      `["promoted"]`,
	} {
		got := status.Get(`contracts.#(id=="` + id + `").[state,step.action,step.reason.code,step.reason.next]`).Raw
		if got != want {
			t.Errorf("%s is %s, want %s", id, got, want)
		}
	}
	for path, want := range map[string]string{
		`contracts.#(id=="displaced").step.automatic`:       `true`,
		`contracts.#(id=="held").step.[action,reason.code]`: `["check","source-changed"]`,
		`contracts.#(id=="held").step.needs_person`:         `true`,
		`contracts.#(id=="half-landed").half_landed`:        `true`,
		`contracts.#(id=="offered").offer.pulls.#.name`:     `["acme/repo1#4"]`,
		`contracts.#(id=="merged").promotion.by_pull`:       `true`,
		`contracts.#(id=="pr-engine-3").verdict.verdict`:    `"approve"`,
		`reviews.#.[id,result,stands,pending]`:              `[["acme/repo1#3.v2","approved",true]]`,
		`runs.#.outcome`:                                    `["complete","complete","complete"]`,
	} {
		if got := status.Get(path).Raw; got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}

	for id, want := range map[string]string{"merged": "true", "integrated": "true", "voided": "false"} {
		answer := l.Try("verify-evidence", "--bundle", "../bundles/"+id+".json", "--key", "../bundles/key.pem")
		if got := answer.Get("[ok,bundle.passed,bundle.approved]").Raw; got != "[true,true,"+want+"]" {
			t.Errorf("the bundle of %s gives %s", id, answer)
		}
	}

	l.refuses("promote voided", "verdict-missing")
	l.Run("promote", "half-landed")
	l.Run("promote", "approved")
	l.Run("rebase", "displaced")
	l.Run("rebase", "rebasing")
	l.Run("checkpoint", "--contract", "held", "--summary", "Checked by hand.")
	landed := l.Sh("git ls-tree -r --name-only main notes; git -C ../engine ls-tree -r --name-only main src")
	if want := "notes/why\nsrc/approved\nsrc/half-landed\nsrc/integrated\nsrc/merged"; landed != want {
		t.Errorf("the branches have:\n%s\nwant:\n%s", landed, want)
	}
	l.Holds(l.Sh("runagent verify-evidence"), "11 contracts", "3 reviews")
}
