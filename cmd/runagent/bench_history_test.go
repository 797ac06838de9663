package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/runagent/runagent/evidence"
)

// historyLead leads a campaign with n promoted contracts of 50 records each. One is real, and
// the others are its records chained anew under other ids.
func historyLead(b testing.TB, n int) *lead {
	b.Helper()
	const model = "model0"
	l := newLead(b)
	l.acceptTrivial(model)
	for range 13 {
		l.Run("launch", "--role", "worker", "--contract", model)
	}
	l.Run("check", model)
	l.Run("check", model)
	l.Run("launch", "--role", "reviewer", "--contract", model)
	l.Run("promote", model)
	if got := l.Sh(`grep -c '' "$1"`, "campaign/runtime/ledger/contracts/"+model+".jsonl"); got != "50" {
		b.Fatalf("the model has %s records", got)
	}
	l.multiply(model, "copy", n)
	return l
}

// multiply makes n contracts of one, by chaining its records anew under the ids PREFIX1 and so on.
func (l *lead) multiply(model, prefix string, n int) {
	l.Helper()
	const runtime = "research/campaign/runtime/"
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(l.Work, runtime, name))
		l.Check(err)
		return string(data)
	}
	records, index := read("ledger/contracts/"+model+".jsonl"), read("ledger/index.jsonl")
	var note string
	for line := range strings.Lines(index) {
		if strings.Contains(line, strconv.Quote(model)) {
			note = line
		}
	}
	logs, err := filepath.Glob(filepath.Join(l.Work, runtime, "logs", model+".*"))
	l.Check(err)
	for i := 1; i < n; i++ {
		id := fmt.Sprint(prefix, i)
		own := strings.ReplaceAll(records, model, id)
		own = strings.ReplaceAll(own, gjson.Get(own, "data.contract_digest").String(), evidence.Digest([]byte(gjson.Get(own, "data.contract").Raw)))
		first := l.chain(runtime, "contracts/"+id, own)
		index += strings.NewReplacer(model, id, gjson.Get(note, "data.first").String(), first).Replace(note)
		for _, log := range logs {
			l.Check(os.Link(log, strings.ReplaceAll(log, model, id)))
		}
	}
	l.chain(runtime, "index", index)
}

// chain numbers and hashes records anew, writes them with their head, and returns the first hash.
func (l *lead) chain(runtime, stream, records string) (first string) {
	var out strings.Builder
	hash, seq := "", 0
	for line := range strings.Lines(records) {
		seq++
		rest := line[strings.Index(line, `,"time":`):strings.LastIndex(line, `,"hash":`)]
		body := fmt.Sprintf(`{"version":1,"stream":%q,"seq":%d,"prev":%q%s`, stream, seq, hash, rest)
		hash = evidence.Digest([]byte(body))
		fmt.Fprintf(&out, "%s,\"hash\":%q}\n", body, hash)
		if seq == 1 {
			first = hash
		}
	}
	l.Write(runtime+"ledger/"+stream+".jsonl", out.String())
	l.Write(runtime+"heads/"+stream+".json", fmt.Sprintf(`{"version":1,"seq":%d,"hash":%q,"size":%d}`+"\n", seq, hash, out.Len()))
	return first
}

func BenchmarkLongHistory(b *testing.B) {
	long, tenth, empty := historyLead(b, 2000), historyLead(b, 200), newLead(b)
	both := func(name string, other *lead, args ...string) {
		b.Run(name, func(b *testing.B) {
			sideBySide(b, func() cost { return long.measure(long.Command("runagent", args...)) },
				func() cost { return other.measure(other.Command("runagent", args...)) })
		})
	}
	both("status", tenth, "status", "--json")
	both("verify-evidence", tenth, "verify-evidence")
	long.acceptTrivial("new")
	empty.acceptTrivial("new")
	both("launch", empty, "launch", "--role", "worker", "--contract", "new")
}
