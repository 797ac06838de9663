package agent

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// scriptedOpenCode returns a spec in which a script stands in for the CLI.
func scriptedOpenCode(t *testing.T, script string) Spec {
	t.Helper()
	s := newSpec(t, `[ "$0" = --version ] && exec echo 9.9.9`, script)
	s.Runner, s.Model = "opencode", "opencode/m"
	return s
}

func playing(t *testing.T, capture, exit string) Spec {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", capture))
	if err != nil {
		t.Fatal(err)
	}
	s := scriptedOpenCode(t, `cat "$CAPTURE"; exit `+exit)
	s.Env = []string{"CAPTURE=" + path}
	return s
}

func TestCaptures(t *testing.T) {
	rows := strings.Split(strings.TrimSpace(read(t, "testdata/cases.tsv")), "\n")[1:]
	rows = slices.DeleteFunc(rows, func(row string) bool {
		_, err := os.Stat(filepath.Join("testdata", strings.Split(row, "\t")[1]))
		return err != nil
	})
	files, _ := filepath.Glob("testdata/*/*.jsonl")
	equal(t, "rows in cases.tsv", len(rows), len(files))
	for _, row := range rows {
		fields := strings.Split(row, "\t")
		file, cli, exit, want := fields[0], fields[1], fields[3], fields[4]
		t.Run(file, func(t *testing.T) {
			s := playing(t, file, exit)
			s.Runner = cli
			r, live, log := run(t, s)
			equal(t, "outcome", outcome(r), want)
			if cli != "claude" { // No other stream names the model that answered.
				equal(t, "model", r.Model, nil)
			}
			equal(t, "log", log, read(t, "testdata/"+file))
			if log == "" {
				return
			}
			var replayed []Event
			equal(t, "Replay", Replay(cli, strings.NewReader(log), func(e Event) { replayed = append(replayed, e) }), nil)
			for i, e := range live { // A log does not say which key its run had.
				live[i].Text = regexp.MustCompile(`^the provider rejected .*?: `).ReplaceAllString(e.Text, "the provider rejected the role's key or login: ")
			}
			equal(t, "replayed events", replayed, live)
		})
	}
}

func TestOpenCodeDetails(t *testing.T) {
	r, events, _ := run(t, playing(t, "opencode/success.jsonl", "0"))
	var shown []string
	for _, e := range events {
		shown = append(shown, e.Kind+" "+e.Text)
	}
	equal(t, "events", shown, []string{
		"session ses_d5201f5daffepfDrBOjLBledmV", "tool write /campaign/wt/a.txt", "cost $0.0006", "step ",
		"tool bash cat a.txt", "cost $0.0012", "step ", "text Done.", "cost $0.0018", "step ",
	})
	equal(t, "tokens", r.Tokens, &Tokens{300, 60})
	for capture, want := range map[string]string{"edit-denied": "write", "external-dir-ask": "read /campaign/pair/x.txt", "subagent-writes": "bash touch f.txt"} {
		r, _, _ := run(t, playing(t, "opencode/"+capture+".jsonl", "0"))
		equal(t, capture, r.Denied[max(0, len(r.Denied)-1):], []string{want})
	}
}

func TestOpenCodeEndings(t *testing.T) {
	const text, stop = `echo '{"type":"text","part":{"text":"hi"}}';`, `echo '{"type":"step_finish","part":{"reason":"stop","cost":0}}';`
	for script, want := range map[string]Result{
		text + stop + `echo '{"type":"novel"}'`:      {Succeeded: true},
		text + stop + `echo '{"type":"step_start"}'`: {},
		`echo bad config >&2; exit 1`:                {Exit: 1, Errors: []string{"OpenCode printed no event: bad config"}},
		`echo '{"type":"error","timestamp":1000,"error":{"data":{"message":"slow","statusCode":429,"responseHeaders":{"retry-after":"60"}}}}'`: {
			Errors: []string{"slow"}, RateLimited: true, RetryAt: new(time.Unix(61, 0).UTC())},
		`echo 'agent "runagent" not found. Falling back to default agent' >&2; exec sleep 600`: {
			Exit: 143, Errors: []string{"OpenCode did not load the role, and would run without its prompt and permissions"}},
		`exec yes '{"type":"step_finish","part":{"reason":"unknown"}}'`: {
			Exit: 143, Errors: []string{"stopped after 10 answers in a row that the provider did not finish"}},
	} {
		got, _, _ := run(t, scriptedOpenCode(t, script))
		equal(t, script, got, want)
	}
}

func TestSettingsOnlyTightenPermissions(t *testing.T) {
	c, err := newOpenCodeConfig(Spec{Model: "p/m", Settings: []byte(`{
		"share": "auto", "mode": {"runagent": {"permission": "allow"}}, "mcp": {"my.docs": {}},
		"permission": {"*": "deny", "task": "allow", "read": "ask", "bash": {"*": "allow", "rm *": "deny"}},
		"agent": {"runagent": {"disable": true, "prompt": "theirs", "temperature": 0.25, "tools": {"webfetch": false},
			"permission": {"edit": "allow", "external_directory": {"*": "allow"}}}}}`)})
	if err != nil {
		t.Fatal(err)
	}
	data, err := c.render(Spec{RolePrompt: "{env:X}", Read: []string{"/w/a/ro", "/w/a"}, Write: []string{"/w/a"}, Temp: "/w/t"}, "/w/start", "sh")
	equal(t, "error", err, nil)
	want := `{"agent":{"runagent":{"mode":"primary","permission":{"*":"deny","my_docs_*":"allow",` +
		`"read":"allow","glob":"allow","grep":"allow","todowrite":"allow","invalid":"allow",` +
		`"edit":{"*":"deny","../a/*":"allow","../a/ro/*":"deny","../t/*":"allow"},` +
		`"external_directory":{"*":"deny","/w/a/*":"allow","/w/a/ro/*":"allow","/w/t/*":"allow"},` +
		`"bash":{"*":"allow","rm *":"deny"},"webfetch":"deny","runagent_*":"allow"},"prompt":"\u007benv:X}","temperature":0.25}},` +
		`"autoupdate":false,"formatter":false,"lsp":false,"mcp":{"my.docs":{}},` +
		`"permission":{"*":"deny","bash":{"*":"allow","rm *":"deny"},"read":"ask","task":"allow"},` +
		`"share":"disabled","shell":"sh","snapshot":false}`
	if string(data) != want {
		t.Errorf("configuration:\n%s\nwant:\n%s", data, want)
	}
}

func TestFoldersAroundTheStartGrantNothingBeyond(t *testing.T) {
	_, edit, err := folderRules(Spec{Read: []string{"/w/z", "/w/a"}, Write: []string{"/w/b"}, Temp: "/w/z/t"}, "/w/z/t/start")
	equal(t, "error", err, nil)
	equal(t, "rules", edit, []rule{{"../*", allow}, {"../../*", deny}, {"../../../a/*", deny}, {"../../../b/*", allow}})
}

func TestOpenCodeRolesThatDoNotResolve(t *testing.T) {
	for want, script := range map[string]string{
		"failed (exit 1): bad key": `echo bad key >&2; exit 1`,
		"no model of provider":     `echo other/m`,
		"another prompt":           `[ $1 = models ] && echo opencode/m || echo '{"prompt":"theirs"}'`,
		"rule to allow read":       `[ $1 = models ] && echo opencode/m || echo '{"permission":[{"permission":"*","pattern":"*","action":"deny"}]}'`,
	} {
		err := Resolve(t.Context(), scriptedOpenCode(t, script))
		if !errors.As(err, new(*SetupError)) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a SetupError with %q", err, want)
		}
	}
}

func TestDescribe(t *testing.T) {
	describe := func(key string, change func(*Spec)) string {
		s := scriptedOpenCode(t, "")
		t.Setenv("KEY", key)
		s.PassEnv, s.Read, s.Write, s.Prompt = []string{"KEY"}, []string{s.Dir}, []string{s.Dir}, key
		s.Settings = []byte(strings.ReplaceAll(`{"provider":{"p":{"options":{"apiKey":"1-HUSH","headers":{"X-Id":"2-HUSH"},
			"baseURL":"http://u:3-HUSH@127.0.0.1/v1?api_key=4-HUSH"}}},"username":"HUSH",
			"mcp":{"m":{"command":["m","--token","5-HUSH"],"environment":{"A":"{env:KEY}"}}}}`, "HUSH", key))
		change(&s)
		data, err := Describe(t.Context(), s)
		if err != nil || !json.Valid(data) || strings.Contains(string(data), key) {
			t.Fatalf("Describe = %s, %v", data, err)
		}
		return string(data)
	}
	base := describe("first-secret", func(*Spec) {})
	equal(t, "with other folders and secrets", describe("second-secret", func(*Spec) {}), base)
	equal(t, "names the version", strings.Contains(base, `"9.9.9"`), true)
	for name, change := range map[string]func(*Spec){
		"model":    func(s *Spec) { s.Model = "p/other" },
		"scope":    func(s *Spec) { s.Write = nil },
		"env":      func(s *Spec) { s.PassEnv = append(s.PassEnv, "MORE") },
		"settings": func(s *Spec) { s.Settings = append([]byte(`{"permission":{"bash":"deny"},`), s.Settings[1:]...) },
	} {
		equal(t, "unchanged by "+name, describe("first-secret", change) == base, false)
	}

	s := newSpec(t)
	s.Command = []string{"touch", s.Dir + "/ran"}
	_, err := Describe(t.Context(), s)
	if _, missing := os.Stat(s.Dir + "/ran"); err != nil || missing == nil {
		t.Errorf("Describe ran the command, or failed: %v", err)
	}
}

func TestUnusableSpecs(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	with := func(settings string) Spec { return Spec{Runner: "opencode", Model: "p/m", Settings: []byte(settings)} }
	for want, s := range map[string]Spec{
		"use one of":          {Runner: "opencod"},
		"needs a program":     {Runner: "command"},
		`cannot start "nope"`: {Runner: "command", Command: []string{"nope"}},
		"PROVIDER/ID":         {Runner: "opencode", Model: "m"},
		"npm install":         with(""),
		"must be an object":   with(`[]`),
		"list KEY":            with(`{"a":"{env:KEY}"}`),
		"{file:x}":            with(`{"a":"{file:x}"}`),
		"instructions":        with(`{"instructions":["x"]}`),
		"without plugins":     with(`{"plugin":["x"]}`),
	} {
		s.Dir, s.State, s.Temp = t.TempDir(), t.TempDir(), t.TempDir()
		_, describeErr := Describe(t.Context(), s)
		_, runErr := Run(t.Context(), s)
		for _, err := range []error{describeErr, runErr} {
			var setup *SetupError
			if !errors.As(err, &setup) || setup.Fix == "" || !strings.Contains(setup.Problem+setup.Fix, want) {
				t.Errorf("got %v, want a SetupError with %q", err, want)
			}
		}
	}
}
