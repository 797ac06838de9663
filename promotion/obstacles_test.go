package promotion

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/internal/unprivileged"
	"github.com/runagent/runagent/schema"
)

// The branch work changes a and dir/b, and adds new. The branch side conflicts with main in other.
const obstacleCourse = `git init -q -b main --template= .; mkdir dir; echo 1 | tee a dir/b other > spare
git add .; git commit -qm one
git switch -qc side; echo side > other; git commit -qam side; echo side > spare; git commit -qam spare
git switch -q main; echo main > other; git commit -qam main
git switch -qc work; echo 2 | tee a dir/b > new; git add .; git commit -qm work; git switch -q main`

// Each obstacle is refused, its next command clears it and keeps the user's bytes, and the work then lands.
func TestObstaclesHaveAWayOut(t *testing.T) {
	t.Parallel()
	if unprivileged.Delegated(t) {
		return
	}
	template := t.TempDir()
	shell(t, template, obstacleCourse)
	const stashed = "git show stash:a | grep mine"
	const resolved = "git show stash:other | grep mine"
	for _, c := range []struct{ name, arrange, cause, kept string }{
		{"locks", "touch .git/index.lock .git/HEAD.lock .git/ORIG_HEAD.lock .git/refs/heads/main.lock", "has locked", ""},
		{"merge", "! git merge side; echo mine > other; touch x; git add -N x", "git merge is in", resolved},
		{"merge with no change", "git merge -s ours --no-commit side", "git merge is in", ""},
		{"merge and a hidden edit", "! git merge side; git update-index --assume-unchanged spare a; echo mine > a", "git merge is in", stashed},
		{"cherry-picks", "! git cherry-pick side~ side; echo mine > other", "git cherry-pick is in", resolved},
		{"revert", "git revert -n HEAD; echo mine > other", "git revert is in", resolved},
		{"am", "git format-patch -1 --stdout side~ | { ! git am; }", "git am is in", "grep side .git/rebase-apply-aside/0001"},
		{"rebase", "! git rebase side; echo mine > other", "git rebase is in", resolved},
		{"rebase elsewhere", "git switch -q --detach; git worktree add -q ../linked main; ! git -C ../linked rebase side",
			"linked, which", "git show stash:other | grep '<<<'"},
		{"conflict alone", "! git merge --squash side; echo mine > other", "unresolved conflicts", resolved},
		{"staged, then edited", "echo staged > a; git add a; echo mine > a", "your own", stashed + "; git show stash^2:a | grep staged"},
		{"only staged", "echo mine > a; git add a; echo 1 > a", "your own", stashed},
		{"added, then deleted", "echo mine > new; git add new; rm new", "your own", "git show stash:new | grep mine"},
		{"renamed", "git mv a z; echo mine > z", "your own", "grep mine z"},
		{"renamed onto", "git mv spare new", "your own", "git show stash:new | grep 1"},
		{"untracked again", "git rm -q --cached a", "your own", ""},
		{"intent to add", "echo mine | tee new > x; git add -N new x", "your own",
			"git show stash^3:new | grep mine; git status -s | grep ' A x'"},
		{"hidden", "git update-index --skip-worktree a; git update-index --assume-unchanged a dir/b; echo mine | tee a > dir/b",
			"your own", stashed + "; git show stash:dir/b | grep mine"},
		{"link for a folder", "mv dir ../real; ln -s ../real dir", "your own", "grep 1 ../real/b"},
		{"file for a folder", "rm -r dir; echo mine > dir", "your own", "git show stash^3:dir | grep mine"},
		{"folder for a file", "rm a; mkdir a; echo mine > a/x", "your own", "git show stash^3:a/x | grep mine"},
		{"repository and FIFO", "git init -q new; rm a; mkfifo a", "moved to", "test -d ../repo-aside/new/.git -a -p ../repo-aside/a"},
		{"many", "mkdir new; for n in $(seq 300); do : > new/a-file-with-a-long-name-$n; done", "your own",
			"git ls-tree -r stash^3 | grep -c . | grep 300"},
		{"read-only folder", "chmod a-w dir", "must write", ""},
		{"bisection", "git bisect start main main~", "", ""},
		{"lock that goes", "touch .git/index.lock; (sleep 0.1; rm .git/index.lock) >/dev/null 2>&1 &", "", ""},
		{"hidden but unchanged", "git update-index --skip-worktree a; git update-index --assume-unchanged dir/b; touch -t 200001010000 a dir/b",
			"", "git ls-files -v | grep 'S a'"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			repo := git.Repo{Dir: filepath.Join(t.TempDir(), "repo")}
			shell(t, template, "cp -RP . '"+repo.Dir+"'")
			tips := strings.Fields(shell(t, repo.Dir, "git rev-parse main work; git update-index -q --refresh"))
			l := campaign.Landing{Repo: "repo", Branch: "main", From: tips[0], To: tips[1]}
			shell(t, repo.Dir, c.arrange)
			look := func() []schema.Reason {
				obstacles, err := repo.Obstacles(t.Context(), l.Branch, l.From, l.To, nil)
				if err != nil {
					t.Fatal(err)
				}
				return schema.Reasons(refuseObstacles(t.Context(), t.TempDir(), l, obstacles))
			}
			if c.cause != "" {
				reasons := look()
				if len(reasons) != 1 || reasons[0].Code != schema.Conflict || !strings.Contains(reasons[0].Message, c.cause) {
					t.Fatalf("refused with %v", reasons)
				}
				if len(reasons[0].Next) > longestList {
					t.Errorf("the next command has %d bytes", len(reasons[0].Next))
				}
				shell(t, filepath.Dir(repo.Dir), reasons[0].Next+" || exit")
			}
			if reasons := look(); len(reasons) > 0 {
				t.Fatalf("still refused: %v", reasons)
			}
			if err := repo.FastForward(t.Context(), l.Branch, l.From, l.To); err != nil {
				t.Fatal(err)
			}
			shell(t, repo.Dir, "git show main:a | grep 2; "+c.kept)
		})
	}
}

func shell(t *testing.T, dir, lines string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", lines)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1", "EMAIL=lead@example.invalid",
		"GIT_AUTHOR_NAME=Lead", "GIT_COMMITTER_NAME=Lead",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", lines, err, out)
	}
	return string(out)
}
