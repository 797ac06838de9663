package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

// Each of 32 processes at a time submits a contract of its own, and writes to it and to a shared one.
func TestThirtyTwoProcessesLoseNoRecord(t *testing.T) {
	t.Parallel()
	processes, rounds := 32, sized(1, 2)
	const contract = `{id: %s, goal: Go on., write: {engine: ["src/**"]}, criteria: [{id: clear, text: It is clear.}]}`
	l := newLead(t)
	l.accept(fmt.Sprintf(contract, "shared"))
	say := func(stdin string, args ...string) gjson.Result {
		cmd := l.Command("runagent", append(args, "--json")...)
		cmd.Stdin = strings.NewReader(stdin)
		out, err := cmd.Output()
		if err != nil {
			t.Errorf("runagent %v: %v\n%s", args, err, out)
		}
		return gjson.ParseBytes(out)
	}
	var acknowledged sync.Map // A surprise's id, to its text.
	var crowd sync.WaitGroup
	for p := range processes {
		crowd.Go(func() {
			own := fmt.Sprint("own", p)
			say(fmt.Sprintf(contract, own), "contract", "submit", "-")
			say("", "contract", "accept", own)
			for round := range rounds {
				for _, id := range []string{"shared", own} {
					text := fmt.Sprintf("%s, from %d in round %d", id, p, round)
					surprise := say("", "surprise", "raise", "--contract", id, "--summary", text).Get("surprise.id").Str
					if _, taken := acknowledged.LoadOrStore(surprise, text); taken {
						t.Errorf("two surprises got the id %q", surprise)
					}
					say("", "surprise", "resolve", surprise, "--decision", text)
				}
			}
		})
	}
	crowd.Wait()

	found := 0
	for _, u := range l.Run("status").Get("contracts.#.surprises|@flatten").Array() {
		if text, _ := acknowledged.LoadAndDelete(u.Get("id").Str); text != u.Get("summary").Str || text != u.Get("decision").Str {
			t.Errorf("the ledger has %s, but %q was acknowledged", u, text)
		}
		found++
	}
	if want := 2 * processes * rounds; found != want {
		t.Errorf("%d of %d surprises are left", found, want)
	}
	for stream, want := range map[string]int{"index": processes + 1, "contracts/shared": 2 + 2*processes*rounds} {
		data, err := os.ReadFile(filepath.Join(l.Dir, "campaign/runtime/ledger", stream+".jsonl"))
		l.Check(err)
		if got := bytes.Count(data, []byte("\n")); got != want {
			t.Errorf("%s has %d records, want %d", stream, got, want)
		}
	}
	l.Run("verify-evidence")
}
