package state

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/ledger"
)

// provedHistory is a contract that is ready to land, as one record's type and data on each line.
const provedHistory = `submitted {"contract":{"id":"a","criteria":[{"id":"t","run":"true"}]},"contract_digest":"d"}
accepted {"branches":{"r":"main"}}
pinned {"folder":"/f","baselines":{"r":{"branch":"main","commit":"c"}},"identity":{"source":{"binding":"a"}}}
run-started {"id":"a.1","role":"worker","kind":"worker","scope":"write","from":{"binding":"a"}}
checkpoint {"by":{"run":"a.1"},"source":{"binding":"b"}}
run-ended {"run":"a.1","outcome":"complete","changed":true,"session_id":"x","identity":{"source":{"binding":"b"}}}
evidence {"criterion":"t","contract_digest":"d","inputs_digest":"NONE","source":{"binding":"b"},"passed":true}
run-started {"id":"a.2","role":"reviewer","kind":"reviewer","from":{"binding":"b"}}
verdict {"by":{"run":"a.2","role":"reviewer"},"verdict":"approve","contract_digest":"d","source":{"binding":"b"}}
run-ended {"run":"a.2","outcome":"complete","session_id":"y"}
`

var foldTime = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

func foldHistory(history string) ([]ledger.Record, *State, error) {
	var records []ledger.Record
	for line := range strings.Lines(strings.ReplaceAll(history, "NONE", filesDigest(nil))) {
		typ, data, _ := strings.Cut(line, " ")
		records = append(records, ledger.Record{Time: foldTime, Type: typ, Data: json.RawMessage(data), Hash: "0123456789"})
	}
	s, err := Fold("a", "a.jsonl", records)
	return records, s, err
}

// FuzzFold folds well-chained records of any content and in any order. Every state gets a next
// step, and none is ready to land without the records that say so.
func FuzzFold(f *testing.F) {
	cfg := config.Config{HandoffMaxAge: config.Duration(time.Hour)}
	if _, s, err := foldHistory(provedHistory); err != nil || s.Next(cfg, nil, foldTime).Action != ToPromote {
		f.Fatalf("the seed is not ready to land: %v", err)
	}
	for _, more := range []string{
		"", "unknown {}", "cancelled {}", "rebasing {}", "landing {}\nlanding-dropped {}", "landing {}\npromoted {}",
		`amended {"contract_digest":"e"}`, `surprise {"id":"a.s1"}` + "\n" + `decision {"surprise":"a.s1"}`,
		`verdict {"verdict":"escalate","contract_digest":"d","source":{"binding":"b"}}`,
		`checkpoint {"integrated":true,"source":{"binding":"b"},"identity":{"by_hand":[{"file":"r/x"}]}}`,
	} {
		f.Add(provedHistory + more)
		f.Add(more)
	}
	f.Fuzz(func(t *testing.T, history string) {
		records, s, err := foldHistory(history)
		if _, corrupt := errors.AsType[*ledger.CorruptError](err); corrupt {
			return
		} else if err != nil || s.Records != len(records) {
			t.Fatalf("folded %v, %v", s, err)
		}
		step, of := s.Next(cfg, nil, foldTime), s.Recorded()
		if _, again, _ := foldHistory(history); !reflect.DeepEqual(s, again) {
			t.Fatal("planning changed the state, or the fold is not repeatable")
		}
		if (step == nil) != s.Closed() || step != nil && step.Reason.Next == "" {
			t.Fatalf("a contract that is %s has the step %+v", s.Stage(), step)
		}
		if step == nil || step.Action != ToPromote || s.Landing != nil {
			return
		}
		if !hasRecord(records, "verdict", func(v Verdict) bool {
			return v.Verdict == Approve && v.Source.Binding == of.Binding && v.ContractDigest == s.Digest
		}) {
			t.Fatal("ready to land without an approval")
		}
		for _, criterion := range s.Contract.Commands() {
			if !hasRecord(records, "evidence", func(e Evidence) bool {
				return e.Passed && e.Criterion == criterion.ID && e.Source.Binding == of.Binding && e.ContractDigest == s.Digest
			}) {
				t.Fatalf("ready to land without evidence for %q", criterion.ID)
			}
		}
	})
}

func hasRecord[T any](records []ledger.Record, typ string, is func(T) bool) bool {
	return slices.ContainsFunc(records, func(r ledger.Record) bool {
		var data T
		return r.Type == typ && json.Unmarshal(r.Data, &data) == nil && is(data)
	})
}
