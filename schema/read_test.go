package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

const (
	head     = "version: 1\nrepos: {app: .}\nroles:\n"
	settings = head + "  w:\n    kind: worker\n    runner: opencode\n    settings:\n" // The next line is 8.
	work     = "id: a\ngoal: g\nwrite: {}\ncriteria: [{id: c, text: t}]\n"
)

func read(name, file, text string) (string, error) {
	var raw json.RawMessage
	_, err := Read(name, file, strings.NewReader(text), &raw)
	return string(raw), err
}

func utf16(t *testing.T, order unicode.Endianness, text string) string {
	t.Helper()
	out, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const want = `{"id":"a","goal":"é/😀 <b>\n","write":{},"criteria":[{"text":"2026-01-02","id":"c"}]}`
	const yaml = "# note\nid: a # note\ngoal: |\n  é/😀 <b>\nwrite: {}\ncriteria:\n- text: 2026-01-02\n  id: c\n"
	const escaped = "{\n\t\"id\":\t\"a\",\n\t\"goal\": \"\\u00e9\\/\\ud83d\\ude00 <b>\\n\",\n\t\"write\": {}, \"criteria\": [{\"text\": \"2026-01-02\", \"id\": \"c\"}]\n}"
	for file, text := range map[string]string{"c.yml": yaml, "marks.yaml": "---\n" + yaml + "---\n", "c.JSON": escaped, "-": escaped} {
		crlf := strings.ReplaceAll(text, "\n", "\r\n")
		for form, saved := range map[string]string{
			"plain": text, "BOM": "\uFEFF" + text, "CRLF": crlf, "CR": strings.ReplaceAll(text, "\n", "\r"),
			"UTF-16LE": utf16(t, unicode.LittleEndian, crlf), "UTF-16BE": utf16(t, unicode.BigEndian, text),
		} {
			if got, err := read("contract", file, saved); got != want {
				t.Errorf("%s, %s: got %s, %v", file, form, got, err)
			}
		}
	}
}

func TestWhatOnlyLooksDroppedIsKept(t *testing.T) {
	got, err := read("contract", "f", "id: a #note\ngoal: 'Fix #12' #1\nwrite: {}\ncriteria:\n- id: c\n  text: Use C#, now! # 2 of them\n  run: '! grep a'\n")
	if want := `{"id":"a","goal":"Fix #12","write":{},"criteria":[{"id":"c","text":"Use C#, now!","run":"! grep a"}]}`; got != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAliasesMergesAndNumbers(t *testing.T) {
	got, err := read("campaign", "f", settings+"      z: &z {b: 1.0, a: 0x10}\n      y: {<<: *z, b: no, 7: true, n: ~, e: 1e3}\n")
	if want := `{"z":{"b":1,"a":16},"y":{"b":"no","7":true,"n":null,"e":1000,"a":16}}`; !strings.Contains(got, want) {
		t.Errorf("got %s, %v", got, err)
	}
}

func aliasBomb() string {
	text := settings + "      a0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		text += fmt.Sprintf("      a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	return text
}

func TestRefusals(t *testing.T) {
	role := func(keys string) string { return head + "  w: {kind: worker, " + keys + "}\n" }
	for _, c := range []struct{ name, file, text, want string }{
		{"contract", "f", "", "f:1: the file is empty"},
		{"contract", "f", "# nothing\n", "f:1: the file is empty"},
		{"contract", "f.json", " ", "the file is empty"},
		{"contract", "f", "- a", "f:1: the file must be a mapping"},
		{"contract", "f", work + "#" + strings.Repeat("x", maxSize), "limit of 1 MiB"},
		{"contract", "f", work + "# caf\xe9\n", "f:5: this line is not valid UTF-8"},
		{"contract", "f", "i\x00d\x00", "UTF-16 with no byte order mark"},
		{"contract", "f", "\xff\xfea\x00\x00\xd8", "damaged UTF-16"},
		{"contract", "f", work + "---\n" + work, "f:5: a second YAML document"},
		{"contract", "f", work + "goal: h\n", `f:5: duplicate key "goal", first given on line 2`},
		{"contract", "f", `{"id":"a","goal":"g","write":{},"criteria":[{"id":"c","text":"t",` + "\n" + `"\u0069d":"d"}]}`, `f:2: duplicate key "id"`},
		{"contract", "f.json", "{\n\"id\": \"a\",\n}", "f.json:3: this is not valid JSON"},
		{"contract", "f.json", "{}\n{}", "f.json:2: this is not valid JSON"},
		{"contract", "f", "{\n\"version\": 1e99999999}", `f:2: the number "1e99999999" is out of range`},
		{"contract", "f", "version: 1e99999999", "out of range"},
		{"contract", "f", "version: 1e-99999999", "out of range"},
		{"contract", "f", "version: .nan", "out of range"},
		{"contract", "f", "version: " + strings.Repeat("9", 30), "out of range"},
		{"contract", "f", strings.Repeat("[", 65) + strings.Repeat("]", 65), "more than 64 levels"},
		{"contract", "f", strings.Repeat("[", 100000), "not valid YAML"},
		{"contract", "f", "a: &a [*a]", "more than 64 levels"},
		{"contract", "f", "a:\n\tb: c", "f:2: this is not valid YAML"},
		{"contract", "f", work + "# \x1b[31m\n", `f:5: "\x1b" is a control character`},
		{"contract", "f", "\n```yaml\n" + work + "```\n", "f:2: \"```\" starts a Markdown fence"},
		{"contract", "-", "// note\n{}", `-:1: "//" starts no comment`},
		{"contract", "f", work + "inputs: [" + strings.Repeat("a,", maxValues) + "]", "limit of 10000 values"},
		{"contract", "f", "[a]: b", "a key must be plain text"},
		{"contract", "f", "<<: 1", "merges mappings only"},
		{"contract", "f", "id: !x y", `tag "!x"`},
		{"contract", "f", "criteria:\n- text: é\n  run: ! grep -q TODO a", `f:3: YAML drops a "!"`},
		{"contract", "f", "# \u2028\ncriteria: [{text: 😀é, run: ! [ -f a ]}]", `YAML drops a "!"`},
		{"contract", "f", "id: a\ngoal: Fix #12 at last", `f:2: YAML drops "#12 at last" as a comment`},
		{"contract", "f", "criteria:\n- run: grep -q ' #include' a.c", `f:2: YAML drops "#include' a.c" as a comment`},
		{"contract", "f", strings.Replace(work, "text: t", "text: t, run: [ -f a ]", 1), "run must be text, but is a list; put it in quotes"},
		{"contract", "f", work + "version: '1'\n", `version is "1"; remove the quotes`},
		{"contract", "f", `id: "\0"`, "zero byte"},
		{"contract", "f", work + "version: 2\n", "f:5: version is 2, which this runagent does not know"},
		{"contract", "f", work + "depends-on: []\n", `f:5: unknown key "depends-on" in the file; did you mean "depends_on"?`},
		{"contract", "f", work + "\"\\e[2J\": 1\n", `unknown key "\x1b[2J" in the file; use one of budget_usd, criteria,`},
		{"contract", "f", work + "depends_on: [b, b]\n", "depends_on lists the same entry twice"},
		{"contract", "f", work + "inputs:\n- a\n- 12\n", "f:7: inputs[1] must be text, but is 12; put it in quotes"},
		{"contract", "f", strings.Replace(work, "goal: g", "goal: ' '", 1), `f:2: goal cannot be " "; write something`},
		{"campaign", "f", "version: 1\nroles: {}\nrepos: {a: .}\nenv: [A = b]", "f:4: env[0]"},
		{"contract", "f", strings.Replace(work, ", text: t", "", 1), `f:4: criteria[0] lacks the key "text"; add it. What must`},
		{"campaign", "f", aliasBomb(), "aliases repeat more than"},
		{"campaign", "f", "repos: {a: .}\nroles: {}", `lacks the key "version"`},
		{"campaign", "f", "version: 1\nrepos: {}\nroles: {}", "f:2: repos has too few entries"},
		{"campaign", "f", "version: 1\nroles: {}\nrepos:\n  a: .\n  ../é~ x: .", `f:5: repos."../é~ x" is not a usable name; use at most 64`},
		{"campaign", "f", "version: 1\nroles: {}\nrepos:\n  a: ~", "f:4: repos.a must be text or a mapping"},
		{"campaign", "f", "version: 1\nroles: {}\nrepos:\n  a: {path: ., brnach: b}", `did you mean "branch"?`},
		{"campaign", "f", head, "f:3: roles must be a mapping such as {key: value}, but is empty"},
		{"campaign", "f", role("runner: opencod"), `f:4: roles.w.runner cannot be "opencod"; did you mean "opencode"?`},
		{"campaign", "f", role("runner: command"), `f:4: roles.w lacks the key "command"; add it. The runner`},
		{"campaign", "f", role("runner: command, command: sh x"), "roles.w.command must be a list"},
		{"campaign", "f", role("runner: opencode, timeout: 30"), "such as 30m, 24h or 7d"},
		{"campaign", "f", role("runner: opencode, timeout: -1h"), "such as 30m, 24h or 7d"},
		{"campaign", "f", role("runner: opencode, env: [KEY=hunter2]"), "roles.w.env[0] is not valid; give only a variable's name"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := read(c.name, c.file, c.text)
			reasons := Reasons(err)
			if len(reasons) != 1 {
				t.Fatalf("want one reason, got %v", err)
			}
			r := reasons[0]
			if r.Code != InvalidInput || r.Next != "runagent schema "+c.name || !slices.Equal(r.Paths, []string{c.file}) ||
				!strings.Contains(r.Message, c.want) || strings.ContainsAny(r.Message, "\x1b\n^") || strings.Contains(r.Message, "hunter2") {
				t.Errorf("got %+v", r)
			}
		})
	}
}

func TestNoBreakSpaces(t *testing.T) {
	for text, want := range map[string]string{
		work + "roles:\n\u00a0\u00a0worker: w\n":            "f:6: U+00A0 looks like a space",
		work + "inputs:\n-\u3000a\n":                        "f:6: U+3000 looks like a space",
		strings.Replace(work, "goal: g", "goal:\u00a0g", 1): "f:2: U+00A0 looks like a space",
	} {
		if _, err := read("contract", "f", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", text, err)
		}
	}
	if got, err := read("contract", "f", strings.Replace(work, "goal: g", "goal: |\n  a\n  \u00a0b", 1)); !strings.Contains(got, "a\\n\u00a0b") {
		t.Errorf("inside a text: got %s, %v", got, err)
	}
}

func TestIDs(t *testing.T) {
	for valid, ids := range map[bool][]string{
		true:  {"a", "9", "A_b-c.d", "a.locks", strings.Repeat("a", 64)},
		false: {"", "../x", "a/b", ".a", "a.", "a..b", "-a", "_a", "a b", "a\n", "é", "a.lock", strings.Repeat("a", 65)},
	} {
		for _, id := range ids {
			for _, old := range []string{"id: a", "id: c"} {
				_, err := read("contract", "f", strings.Replace(work, old, fmt.Sprintf("id: %q", id), 1))
				if valid != (err == nil) || !valid && (len(Reasons(err)) != 1 || !strings.Contains(err.Error(), "use at most 64")) {
					t.Errorf("%q: got %v", id, err)
				}
			}
		}
	}
}

func TestEveryProblemInLineOrder(t *testing.T) {
	_, err := read("contract", "f", "id: a\nid: b\n"+strings.Repeat("\n", 6)+"goal: []\ncriteria: 1\nzzz: 1\n")
	var lines []string
	for _, r := range Reasons(err) {
		lines = append(lines, strings.Split(r.Message, ":")[1])
	}
	if !slices.Equal(lines, []string{"1", "2", "9", "10", "11"}) {
		t.Errorf("got %v", err)
	}
}

func TestEndlessProblemsAreCounted(t *testing.T) {
	_, err := read("contract", "f", work+"inputs:\n"+strings.Repeat("- 1\n", maxProblems+7))
	if r := Reasons(err); len(r) != maxProblems+1 || !strings.HasPrefix(r[maxProblems].Message, "f:206: 7 more") {
		t.Errorf("got %v", err)
	}
}

func TestInvalidFindsTheLine(t *testing.T) {
	for _, text := range []string{
		"id: a\ngoal: g\nwrite: {}\ncriteria:\n- {id: c, text: t}\n- id: d\n  text: t\n",
		"{\"id\": \"a\",\n\"goal\": \"g\",\n\"write\": {},\n\"criteria\":\n[{\"id\": \"c\", \"text\": \"t\"},\n{\"id\": \"d\",\n\"text\": \"t\"}]}",
	} {
		d, err := Read("contract", "f", strings.NewReader(text), new(any))
		if err != nil {
			t.Fatal(err)
		}
		for path, line := range map[string]int{"criteria 1 text": 7, "criteria 1 repo": 6, "criteria 9 id": 4, "criteria -1": 4, "": 1} {
			if got := d.Invalid(strings.Fields(path), "no %s", "good"); got.Message != fmt.Sprintf("f:%d: no good", line) {
				t.Errorf("%s: got %+v", path, got)
			}
		}
	}
}

func TestReadErrors(t *testing.T) {
	broken := errors.New("disk")
	if _, err := Read("contract", "f", iotest.ErrReader(broken), new(any)); !errors.Is(err, broken) {
		t.Errorf("a fault: got %v", err)
	}
	dir, err := os.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = dir.Close() }()
	if _, err := Read("contract", "f", dir, new(any)); err == nil || Reasons(err)[0].Code != InvalidInput {
		t.Errorf("a folder: got %v", err)
	}
}

func TestText(t *testing.T) {
	if got, err := Text("p.md", strings.NewReader(utf16(t, unicode.LittleEndian, "é\r\n😀"))); got != "é\n😀" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := Text("p.md", strings.NewReader(strings.Repeat("x", maxSize))); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := Text("p.md", strings.NewReader("a\n\xff")); err == nil || !strings.HasPrefix(err.Error(), "invalid-input: p.md:2:") {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{work, settings + "      a: &a {b: 1}\n      c: {<<: [*a]}", `{"version":1.0,"repos":{"a/%~":[null]}}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"campaign", "contract"} {
			got, err := read(name, "f", text)
			if err == nil {
				if err := Validate(name, []byte(got)); err != nil {
					t.Errorf("accepted %s, which is not valid: %v", got, err)
				}
			}
			for _, r := range Reasons(err) {
				if r.Code != InvalidInput || strings.ContainsAny(r.Message, "\n\x1b") {
					t.Errorf("got %+v", r)
				}
			}
		}
	})
}
