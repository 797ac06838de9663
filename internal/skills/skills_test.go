package skills

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/runagent/runagent/internal/git"
)

func TestKeepKeys(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"---\ndescription: D\nhooks:\n  Stop: [x]\npermissionMode: bypassPermissions\nmcpServers: [a]\nmodel: opus\ntools: [Read]\n---\nBody",
			"---\nname: \"n\"\ndescription: \"D\"\ntools: [\"Read\"]\n---\nBody"},
		{"\uFEFF---\r\nname: m\r\ndescription: Use: it\r\ntools:\r\n  - Read\r\nhooks: x\r\n---\r\nBody",
			"---\nname: \"m\"\ndescription: \"Use: it\"\ntools: [\"Read\"]\n---\nBody"},
		{"---\ndescription: |\n  D\n  hooks: x\n---\n", "---\nname: \"n\"\ndescription: \"D\\nhooks: x\\n\"\n---\n"},
		{"Body\n---\nhooks: x\n---\n", ""},
	} {
		if got, _ := keepKeys([]byte(c.text), "n", []string{"name", "description", "tools"}); string(got) != c.want {
			t.Errorf("%q gave %q", c.text, got)
		}
	}
}

func TestLinksAndLimits(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", t.TempDir())
	script := `cd "$0"; skill() { mkdir -p "$1"; printf -- '---\ndescription: D\n---\n' > "$1/SKILL.md"; }
		for name in plain absolute above circle; do skill all/$name; done; skill shared; ln -s all skills; ln -s ../shared all/linked
		echo x > all/plain/run; chmod +x all/plain/run; ln -s "$0/shared" all/absolute/x; ln -s ../../../x all/above/x; ln -s . all/circle/x
		git init -q && git add . && git -c user.name=t -c user.email=t@example.invalid commit -qm Skills`
	if out, err := exec.Command("sh", "-ec", script, dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	committed, err := Commit(t.Context(), git.Repo{Dir: dir}, "HEAD")
	if err != nil {
		t.Fatal(err)
	}
	var sets [2]Set
	for i, from := range []Source{committed, Folder(dir)} {
		set := &sets[i]
		if err := set.AddSkills(from, "it", "skills"); err != nil || len(set.Items) != 2 || len(set.LeftOut) != 3 {
			t.Fatalf("%T: %v, %+v", from, err, set)
		}
		full := Set{used: usage{bytes: maxBytes - 1}}
		if err := full.AddSkills(from, "it", "shared"); err != nil || !strings.Contains(fmt.Sprint(full.LeftOut), "does not fit") {
			t.Errorf("%T past the limit: %v, %+v", from, err, full)
		}
	}
	if fmt.Sprint(sets[0]) != fmt.Sprint(sets[1]) {
		t.Errorf("the commit gave %v, and the folder %v", sets[0], sets[1])
	}
	sent := Bundle{Skills: sets[0].Items, LeftOut: sets[0].LeftOut}
	text, err := sent.Pack()
	if err != nil {
		t.Fatal(err)
	}
	arrived, err := Unpack(text)
	if err != nil || fmt.Sprint(arrived) != fmt.Sprint(sent) {
		t.Errorf("%v arrived as %v (%v)", sent, arrived, err)
	}
	to := t.TempDir()
	if err := Write(to, arrived.Skills); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(to + "/plain/run"); err != nil || info.Mode()&0o100 == 0 {
		t.Errorf("the script: %v, %v", info, err)
	}
}

func TestSubagentsInEachForm(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"a.agent.md": "---\ndescription: A\nmodel: dear\n---\nAsk.\n",
		"b.toml":     "\uFEFFdescription = 'B: b'\r\nmodel = 'dear'\r\ndeveloper_instructions = 'Build.'\r\n",
		"bad.toml":   "model = 'dear'",
		"off.md":     "---\ndisable: true\n---\n",
		"plan.md":    "---\nmode: primary\n---\n",
	} {
		if err := os.WriteFile(dir+"/"+name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	set := Set{SubagentKeys: []string{"mode", "disable"}}
	if err := set.AddSubagents(Folder(dir), "it", "."); err != nil || len(set.LeftOut) != 1 {
		t.Fatalf("%v, left out: %q", err, set.LeftOut)
	}
	got := ""
	for _, item := range set.Items {
		s, err := item.Subagent()
		got += fmt.Sprintln(s.Prompt, string(s.Matter), err)
	}
	if got != `Ask. {"description":"A","name":"a"} <nil>`+"\n"+`Build. {"description":"B: b","name":"b"} <nil>`+"\n" {
		t.Error(got)
	}
}
