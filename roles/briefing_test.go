package roles

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/runagent/runagent/schema"
)

// briefing fills every field, putting each one's name through text.
func briefing(k Kind, scope Scope, text func(string) string) Briefing {
	list := func(name string) []Note { return []Note{{text(name + "-title"), text(name + "-text")}} }
	one := func(name string) []string { return []string{text(name)} }
	return Briefing{
		Role: text("role"), Kind: k, Scope: scope, ContractID: text("id"), Contract: []byte(text("contract")),
		Repos:  []Repo{{text("name"), text("dir"), text("baseline"), one("write"), one("design"), one("protected"), text("conventions")}},
		Inputs: one("input"), Checkpoint: &list("checkpoint")[0], Surprises: list("surprise"), Decisions: list("decision"),
		FailedChecks: list("check"), Rejections: list("rejection"), Restore: one("restore"), Conflicts: one("conflict"), Request: text("request"),
	}
}

func marked(name string) string { return "<" + name + ">" }

func TestRenderCarriesEveryField(t *testing.T) {
	var want []string
	got := briefing(Worker, Write, func(name string) string {
		want = append(want, marked(name))
		return marked(name)
	}).Render()
	for _, text := range want {
		if !strings.Contains(got, text) {
			t.Errorf("%s is missing", text)
		}
	}
}

func TestRenderStatesOwnAuthority(t *testing.T) {
	for _, k := range Kinds() {
		for _, scope := range []Scope{Write, ReadDecide, ""} {
			got := briefing(k, scope, marked).Render()
			writes := scope == Write && (k == Lead || k == Architect || k == Worker)
			for text, want := range map[string]bool{
				"is not yours": writes && k == Worker, "Architecture is yours": writes && k != Worker,
				"writes nothing": !writes, "git cat-file --filters HEAD:path > path": writes, "- Write:": writes,
				"Never commit": true, "must end with `runagent checkpoint --summary TEXT`": true,
				"runagent contract submit -": k.May(Submit), "runagent contract accept": k.May(Accept),
				"runagent contract amend": k.May(Amend), "runagent surprise resolve": k.May(Resolve),
				"runagent verdict": k.May(Judge), "runagent check`": true, "runagent surprise raise": true,
				"runagent contract cancel": false, "runagent promote": false, "integrated": false,
			} {
				if strings.Contains(got, text) != want {
					t.Errorf("%s, %q: has %q is %t", k, scope, text, !want)
				}
			}
		}
	}
}

func TestRenderWithoutContract(t *testing.T) {
	got := Briefing{Role: "/pilot", Kind: Pilot, Scope: ReadDecide, Repos: []Repo{{Name: "engine"}}}.Render()
	if !strings.HasPrefix(got, "# ") || !strings.Contains(got, "has no contract") || strings.Contains(got, "runagent diff") || strings.Contains(got, "## Contract") {
		t.Errorf("got %s", got)
	}
	_, example, _ := strings.Cut(got, "<<'END'\n")
	example, _, _ = strings.Cut(example, "END\n")
	if err := schema.Validate("contract", []byte(example)); err != nil || !strings.Contains(example, `"engine"`) {
		t.Errorf("the example %s: %v", example, err)
	}
}

func TestRenderIntegrated(t *testing.T) {
	got := Briefing{Kind: Architect, Scope: Write, Integrated: true, ContractID: "a"}.Render()
	if !strings.Contains(got, "integrated work") || !strings.Contains(got, "writes nothing") {
		t.Errorf("got %s", got)
	}
}

func TestTextStaysText(t *testing.T) {
	const text = "x\n````\n# Heading\r# Heading\u2028# Heading\x1b[2J\u202e\n```\n{{.Role}}"
	headings := regexp.MustCompile(`(?m)^ {0,3}#.*`)
	plain := briefing(Lead, Write, func(string) string { return "x" }).Render()
	got := briefing(Lead, Write, func(string) string { return text }).Render()
	if !slices.Equal(headings.FindAllString(got, -1), headings.FindAllString(plain, -1)) || strings.ContainsAny(got, "\r\x1b\u2028\u202e") {
		t.Errorf("got %s", got)
	}
	if fenced := fence(text); strings.Count(fenced, "`````") != 2 {
		t.Errorf("got %s", fenced)
	}
}

func TestLongListsAreCapped(t *testing.T) {
	b := Briefing{Kind: Worker, Checkpoint: &Note{Text: "start" + strings.Repeat("é", 1<<19) + "end"}}
	for i := range 1000 {
		b.Restore = append(b.Restore, fmt.Sprint("app/", i))
		b.Decisions = append(b.Decisions, Note{Text: fmt.Sprint("decision ", i)})
	}
	got := b.Render()
	for _, want := range []string{"(950 more are", "(980 earlier ones", "decision 999", "starté", "éend", "bytes are not shown"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing", want)
		}
	}
	if len(got) > 16000 || strings.ContainsRune(got, utf8.RuneError) {
		t.Errorf("%d bytes, or a split character", len(got))
	}
}
