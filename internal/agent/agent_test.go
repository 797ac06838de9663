package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"
)

// newSpec returns a spec for runner "command", in an environment of the test's own.
func newSpec(t testing.TB, script ...string) Spec {
	t.Helper()
	t.Setenv("PATH", "/usr/bin:/bin")
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", "")
	s := Spec{Runner: "command", Dir: t.TempDir(), State: t.TempDir(), Temp: t.TempDir()}
	if len(script) > 0 {
		s.Command = []string{"sh", "-c", strings.Join(script, "\n")}
	}
	return s
}

func run(t testing.TB, s Spec) (r Result, events []Event, log string) {
	t.Helper()
	var b strings.Builder
	s.Log, s.OnEvent = &b, func(e Event) { events = append(events, e) }
	r, err := Run(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	return r, events, b.String()
}

// outcome judges a run that left a valid checkpoint.
func outcome(r Result) string {
	switch {
	case len(r.Errors) > 0:
		return "failed"
	case r.Exit == 0 && r.Succeeded && r.SessionID != "":
		return "complete"
	}
	return "incomplete"
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %+.300v, want %+.300v", what, got, want)
	}
}

func write(t testing.TB, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700)); err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestCommandProtocol(t *testing.T) {
	at := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	for stream, want := range map[string]Result{
		``: {},
		`{"type":"session","id":"s","model":"m"}` + "\r\n" + `{"type":"done","cost_usd":0.5}`: {Succeeded: true, SessionID: "s", Model: new("m"), CostUSD: new(0.5)},
		`{"type":"session","id":"a"}` + "\n" + `{"type":"session","id":"b"}`:                  {SessionID: "a"},
		`{"type":"error","message":"no"}` + "\n" + `{"type":"done"}`:                          {Succeeded: true, Errors: []string{"no"}},
		`{"type":"error","message":"wait","retry_at":"2030-01-02T03:04:05Z"}`:                 {Errors: []string{"wait"}, RetryAt: &at, RateLimited: true},
		`{"message":{"odd":1},"retry_at":"soon","type":"error"}`:                              {Errors: []string{"an error event with no message"}},
		`{"type":"done","cost_usd":"free"}`:                                                   {Succeeded: true},
		`{"type":"done","cost_usd":null}`:                                                     {Succeeded: true},
		`{"type":"done","cost_usd":-1}`:                                                       {Succeeded: true},
		`{"type":"new"}` + "\n" + `say {"type":"done"}` + "\n" + `{"type":"done"`:             {},
	} {
		s := newSpec(t, `cat stream; echo '{"type":"done"}' >&2`)
		s.Model = "requested"
		write(t, s.Dir+"/stream", stream)
		got, _, _ := run(t, s)
		equal(t, stream, got, want)
	}
}

func TestCommandIsGivenItsRun(t *testing.T) {
	s := newSpec(t)
	t.Setenv("PASSED", "yes")
	t.Setenv("WITHHELD", "no")
	s.Bin, s.Command = t.TempDir(), []string{"tool"}
	write(t, s.Bin+"/tool", "#!/bin/sh\ncat > prompt; echo \"$PASSED|$WITHHELD|$MINE|$RUNAGENT_RESUME|$TMPDIR|$PWD\"; exit 3")
	s.RolePrompt, s.Prompt = "role\x00\xff", strings.Repeat("task ", 100_000)
	s.PassEnv, s.Env, s.Resume = []string{"PASSED"}, []string{"MINE=mine"}, "earlier"
	r, _, log := run(t, s)
	equal(t, "exit", r.Exit, 3)
	equal(t, "environment", log, "yes||mine|earlier|"+s.Temp+"|"+s.Dir+"\n")
	equal(t, "stdin", read(t, s.Dir+"/prompt"), s.RolePrompt+"\n\n"+s.Prompt)
}

func TestSecretsAreRedacted(t *testing.T) {
	s := newSpec(t, `echo "$KEY"; echo "$PEM" >&2; echo "$RUNAGENT_SETTINGS"; cat stream`)
	t.Setenv("KEY", `hush"<hush>`)
	t.Setenv("PEM", "hush line one\nhush line two")
	s.PassEnv, s.Settings = []string{"KEY", "PEM"}, []byte(`{"apiKey":"hush-literal"}`)
	write(t, s.Dir+"/stream", `{"type":"error","message":"hush\"<hush> hush\"\u003chush\u003e"}`+"\n"+
		strings.Repeat("x", maxText-4)+"hush line one\n"+
		strings.Repeat(`hush"<hush>`, 300_000)[:maxLine/11*11*3]+"\n")
	r, events, log := run(t, s)
	equal(t, "errors", r.Errors, []string{"[redacted] [redacted]"})
	equal(t, "the log leaks", strings.Contains(log, "hush"), false)
	for _, e := range events {
		equal(t, "an event leaks", strings.Contains(e.Text, "hush"), false)
	}
}

func TestLongLinesStayWholeAndStillCount(t *testing.T) {
	text := strings.Repeat(`a\"\u00e9\\`, maxLine/5)
	for name, c := range map[string]struct {
		line, want string
	}{
		"long text":       {`{"text":"` + text + `","type":"done"}`, "complete"},
		"long message":    {`{"message":"` + text + `","type":"error"}`, "failed"},
		"many values":     {`{"a":[` + strings.Repeat("1,", maxLine) + `1],"type":"error"}`, "failed"},
		"exactly maxLine": {strings.Repeat("x", maxLine), "incomplete"},
	} {
		s := newSpec(t, `echo '{"type":"session","id":"s"}'; head -c 1040000 stream; echo between >&2; tail -c +1040001 stream`)
		write(t, s.Dir+"/stream", c.line)
		r, _, log := run(t, s)
		equal(t, name, outcome(r), c.want)
		equal(t, name+" is whole in the log", strings.Contains(log, "\n"+c.line+"\n"), true)
		equal(t, name+": stderr is in the log", strings.Contains(log, "between\n"), true)
	}
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

func TestAHugeLineIsNotHeldInMemory(t *testing.T) {
	s := newSpec(t, `printf '{"type":"done","pad":"'; head -c 50000000 /dev/zero | tr '\0' x; echo '"}'`)
	var logged counter
	s.Log = &logged
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r, err := Run(t.Context(), s)
	runtime.ReadMemStats(&after)
	if err != nil || !r.Succeeded || logged != 50_000_025 {
		t.Errorf("Run = %+v, %v with %d bytes logged", r, err, logged)
	}
	if used := after.TotalAlloc - before.TotalAlloc; used > 20<<20 {
		t.Errorf("allocated %d bytes", used)
	}
}

func TestErrorsAreBounded(t *testing.T) {
	r, _, _ := run(t, newSpec(t, `yes '{"type":"error","message":"again"}' | head -n 1000`))
	equal(t, "errors", len(r.Errors), maxEntries)
}

func TestAStoppedRunKeepsItsResult(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s := newSpec(t, `echo '{"type":"session","id":"s"}'; exec sleep 600`)
	s.OnEvent = func(Event) { cancel() }
	r, err := Run(ctx, s)
	equal(t, "error", err, nil)
	equal(t, "result", r, Result{Exit: 143, SessionID: "s"})
}

func TestALogThatFailsStopsTheAgent(t *testing.T) {
	s := newSpec(t, `echo hello; exec sleep 600`)
	reader, writer := io.Pipe()
	_ = reader.Close()
	s.Log = writer
	if _, err := Run(t.Context(), s); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("Run = %v", err)
	}
}

func FuzzReplay(f *testing.F) {
	f.Add([]byte(read(f, "testdata/opencode/late-400.jsonl")))
	f.Add([]byte(`{"type":"done","cost_usd":1e999}`))
	f.Fuzz(func(t *testing.T, log []byte) {
		for name := range runners {
			err := Replay(name, bytes.NewReader(log), func(e Event) {
				equal(t, "text is UTF-8", strings.ToValidUTF8(e.Text, ""), e.Text)
			})
			equal(t, "error", err, nil)
		}
	})
}

func BenchmarkGigabyteOfOutput(b *testing.B) {
	const size = 1 << 30
	line := `{"type":"note","text":"` + strings.Repeat("x", 1000) + `"}`
	s := newSpec(b, fmt.Sprintf(`yes '%s' | head -c %d`, line, size))
	s.Log = io.Discard
	b.SetBytes(size)
	for b.Loop() {
		if _, err := Run(b.Context(), s); err != nil {
			b.Fatal(err)
		}
	}
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	b.ReportMetric(float64(m.Sys)/(1<<20), "MiB")
}

func TestCommandReportsProgress(t *testing.T) {
	_, events, _ := run(t, newSpec(t, `echo '{"type":"text","text":"hi"}'; echo '{"type":"tool","text":"ls"}'`,
		`echo '{"type":"cost","cost_usd":1}'; echo '{"type":"cost","cost_usd":1.5}'`))
	equal(t, "events", events, []Event{{KindText, "hi", nil}, {KindTool, "ls", nil}, {KindStep, "", nil},
		{KindCost, "$1.0000", new(1.0)}, {KindCost, "$1.5000", new(1.5)}})
}

func TestHalfALineIsOutput(t *testing.T) {
	s := newSpec(t, `printf . >&2; for i in $(seq 200); do [ -e heard ] && exit; sleep 0.05; done; exit 1`)
	s.OnOutput = func() { write(t, s.Dir+"/heard", "") }
	r, _, _ := run(t, s)
	equal(t, "exit", r.Exit, 0)
}
