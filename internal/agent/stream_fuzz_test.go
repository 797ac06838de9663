package agent

import (
	"bytes"
	"encoding/json"
	"io"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"
)

func FuzzClaudeStream(f *testing.F) {
	fuzzStream(f, "claude", `{"type":"result","subtype":"error_during_execution","is_error":true}`)
}

func FuzzCodexStream(f *testing.F) {
	fuzzStream(f, "codex", `{"type":"turn.failed","error":{"message":"no"}}`)
}

func FuzzOpenCodeStream(f *testing.F) {
	f.Add([]byte(`{"type":"error","timestamp":999999999999999,"error":{"data":{"statusCode":429,"responseHeaders":{"retry-after":"1"}}}}`))
	f.Add([]byte(strings.Repeat(`{"type":"step_finish","part":{"tokens":{"input":9000000000000000000}}}`+"\n", 2)))
	fuzzStream(f, "opencode", `{"type":"error","error":{"name":"APIError","data":{"message":"no"}}}`)
}

func FuzzCommandStream(f *testing.F) {
	f.Add([]byte(`{"type":"session","id":"s","model":"m"}` + "\n" + `{"type":"done","cost_usd":0.1}`))
	f.Add([]byte(`{"type":"cost","cost_usd":-1}` + "\nlog\n" + `{"type":"error","retry_at":"2026-01-02T12:00:00Z"}`))
	f.Add([]byte(`{"type":"error","retry_at":"2026-01-02T12:00:00+24:00"}`))
	fuzzStream(f, "command", `{"type":"error","message":"no"}`)
}

// fuzzStream starts from a runner's captures. Whatever an agent prints, the result fits in a
// record, does not depend on how the bytes arrive, and cannot hide a failure that follows.
func fuzzStream(f *testing.F, runner, failure string) {
	captures, err := filepath.Glob("testdata/" + runner + "/*.jsonl")
	if err != nil {
		f.Fatal(err)
	}
	for _, file := range captures {
		f.Add([]byte(read(f, file)))
	}
	f.Add([]byte(failure))
	f.Fuzz(func(t *testing.T, stream []byte) {
		r := tallyOf(t, runner, bytes.NewReader(stream))
		if _, err := json.Marshal(r); err != nil {
			t.Fatalf("no record can hold the result: %v", err)
		}
		if r.CostUSD != nil && *r.CostUSD < 0 || r.Tokens != nil && min(r.Tokens.Input, r.Tokens.Output) < 0 ||
			max(len(r.Errors), len(r.Denied)) > maxEntries || r.Succeeded && !bytes.Contains(stream, []byte("{")) {
			t.Fatalf("an impossible result: %+v, with the tokens %+v", r, r.Tokens)
		}
		slowly := tallyOf(t, runner, iotest.OneByteReader(bytes.NewReader(stream)))
		if slowly.RetryAt = r.RetryAt; !reflect.DeepEqual(slowly, r) { // That time may count from now.
			t.Fatalf("read byte by byte, %+v is %+v", r, slowly)
		}
		failed := tallyOf(t, runner, bytes.NewReader([]byte(string(stream)+"\n"+failure)))
		if outcome(failed) == "complete" || r.SessionID != "" && failed.SessionID != r.SessionID {
			t.Fatalf("after a failure, %+v is %+v", r, failed)
		}
	})
}

func tallyOf(t *testing.T, runner string, stream io.Reader) Result {
	sum := &tally{stop: func() {}, on: func(e Event) {
		if !utf8.ValidString(e.Text) || len(e.Text) > 2*maxText {
			t.Fatalf("an event has the text %q", e.Text)
		}
	}}
	out := &output{tally: sum, decoder: runners[runner].decoder(sum)}
	if err := eachLine(stream, io.Discard, func(line []byte, _ bool) error { out.decode(line, true); return nil }); err != nil {
		t.Fatal(err)
	}
	out.decoder.end()
	return sum.Result
}
