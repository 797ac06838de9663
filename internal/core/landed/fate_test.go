package landed

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/runagent/runagent/internal/git"
)

// start makes the commits base and work, which changes the middle of a file.
const start = `
git init -q -b main; git config user.name Test; git config user.email test@example.invalid
edit() { sed "$1" f > .git/f; cat .git/f > f; git commit -qam "$1"; }
seq 20 > f; git add f; git commit -qm base; git tag base
edit s/^10$/ten/; git tag work
# rebased puts the work on a colleague's edit to the same file.
rebased() { git reset -q --hard base; edit s/^1$/one/; git cherry-pick work; }
`

func TestWhatBecomesOfWork(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	for name, test := range map[string]struct{ then, want string }{
		"edited again":                 {"edit s/ten/TEN/", "there"},
		"reset away":                   {"git reset -q --hard base", "absent"},
		"reset, and edited otherwise":  {"git reset -q --hard base; edit s/^10$/TEN/", "absent"},
		"reset, and half made again":   {"git reset -q --hard base; echo ten >> f; git commit -qam Half", "absent"},
		"rebased":                      {"rebased", "there"},
		"amended beside its line":      {"edit s/^11$/eleven/; git reset -q --soft base; git commit -qm Both", "there"},
		"reverted":                     {"git revert --no-edit work; edit s/^1$/one/", "reverted"},
		"reverted, and made again":     {"git revert --no-edit work; edit s/^1$/one/; git cherry-pick work", "there"},
		"its revert reverted":          {"edit s/^1$/one/; git revert --no-edit work; git revert --no-edit HEAD", "there"},
		"rebased, and reverted":        {"rebased; git revert --no-edit HEAD", "reverted"},
		"another commit reverted":      {"edit s/^1$/one/; edit s/^20$/twenty/; git revert --no-edit HEAD~", "there"},
		"its merge reverted":           {"git reset -q --hard base; edit s/^1$/one/; git merge --no-edit work; git revert --no-edit -m 1 HEAD", "reverted"},
		"on a branch with no ancestor": {"git checkout -q --orphan other; edit s/^1$/one/", "there"},
	} {
		dir := t.TempDir()
		script := exec.Command("sh", "-ec", start+test.then+"; git rev-parse base work HEAD")
		script.Dir = dir
		out, err := script.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", name, err, out)
		}
		words := strings.Fields(string(out))
		ids := words[len(words)-3:]
		all, err := fates(t.Context(), git.Repo{Dir: dir}, ids[2], []git.Span{{From: ids[0], To: ids[1]}})
		got := "there"
		if f := all[ids[1]]; f.absent {
			got = "absent"
		} else if f.reverted {
			got = "reverted"
		}
		if err != nil || got != test.want {
			t.Errorf("%s: the work is %s, want %s (%v)", name, got, test.want, err)
		}
	}
}
