package landed

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
)

// forge follows start. It puts the work on the branch pull, and gives the steps that a forge takes.
// The tag onto is main before the merge.
const forge = `
git branch pull; git reset -q --hard base
add() { echo "$1" > "$1"; git add "$1"; git commit -qm "$1"; }
on() { git switch -q pull; "$@"; git switch -q main; }
update() { on git merge -q --no-edit main; }
merge() { git tag onto; git merge -q --no-ff --no-edit pull; }
squash() { git tag onto; git merge -q --squash pull; git commit -qm Squashed; }
copy() { git tag onto; git cherry-pick -x $(git rev-list --reverse --no-merges main..pull); }
forward() { git tag onto; git merge -q --ff-only pull; }
`

func TestWhatAMergeBroughtIn(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	const twoCommits = "on add second; git tag -f work pull; "
	const twoParents = "on add theirs; add new; git tag -f base main; update; git tag -f work pull; "
	for name, test := range map[string]struct{ then, byLines, unreviewed string }{
		"fast-forward":                    {then: "forward"},
		"merge on a moved base":           {then: "add new; merge"},
		"squash beside another's line":    {then: "edit s/^1$/one/; squash", byLines: "r/f"},
		"two commits copied":              {then: twoCommits + "add new; copy"},
		"two commits squashed":            {then: twoCommits + "add new; add newer; squash"},
		"two parents squashed":            {then: twoParents + "add newer; squash"},
		"two parents copied":              {then: twoParents + "add newer; copy"},
		"updated twice, and merged":       {then: "add new; update; edit s/^1$/one/; update; add newest; merge", byLines: "r/f"},
		"updated, and fast-forwarded":     {then: "add new; update; forward"},
		"rebased, and fast-forwarded":     {then: twoCommits + "add new; on git rebase -q main; forward"},
		"rebased, and squashed":           {then: "add new; on git rebase -q main; add newer; squash"},
		"added to, and squashed":          {then: "on add more; squash", unreviewed: "r/more"},
		"added to, and copied":            {then: "on add more; add new; copy", unreviewed: "r/more"},
		"added to, and fast-forwarded":    {then: "on add more; forward", unreviewed: "r/more"},
		"added to, updated and forwarded": {then: "on add more; add new; update; forward", unreviewed: "r/more"},
		"added to, rebased and forwarded": {then: "on add more; add new; on git rebase -q main; forward", unreviewed: "r/more"},
		"added beneath, and copied":       {then: "git branch -f pull base; on add more; on git cherry-pick work; add new; copy", unreviewed: "r/more"},
		"edited in the merge itself":      {then: "add new; merge; echo 21 >> f; git commit -qa --amend --no-edit", unreviewed: "r/f"},
		"a conflict resolved by hand":     {then: "edit s/^10$/TEN/; on git merge -q --no-edit -X ours main; merge", unreviewed: "r/f"},
		"merged into a rewound base": {
			then:       "add dropped; git tag -f base; on git rebase -q main; git tag -f work pull; git reset -q --hard HEAD~; merge",
			unreviewed: "r/dropped",
		},
	} {
		dir := t.TempDir()
		script := exec.Command("sh", "-ec", start+forge+test.then+"; git rev-parse base work pull onto main")
		script.Dir = dir
		out, err := script.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", name, err, out)
		}
		words := strings.Fields(string(out))
		ids := words[len(words)-5:]
		merge := state.PullMerge{Repo: "r", Branch: "main", Head: ids[2], Commit: ids[4]}
		merge, err = ExamineMerge(t.Context(), git.Repo{Dir: dir}, merge, []state.Landing{{Branch: "main", From: ids[0], To: ids[1]}})
		onto, offered := ids[3], ids[1]
		if test.unreviewed != "" {
			onto, offered = "", ""
		}
		list := func(paths []evidence.Path) string { return strings.Join(evidence.Strings(paths), " ") }
		if err != nil || merge.Onto != onto || strings.Join(merge.Offered, " ") != offered ||
			list(merge.ByLines) != test.byLines || list(merge.Unreviewed) != test.unreviewed {
			t.Errorf("%s: got %+v (%v), want it onto %q with %+v", name, merge, err, onto, test)
		}
	}
}
