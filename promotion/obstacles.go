package promotion

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// overlap refuses a landing that git would stop or could undo, or that would overwrite the user's
// own files. It is asked for every repository before the first branch moves.
func (p *promoter) overlap(ctx context.Context, l campaign.Landing) error {
	checkout, err := checkoutOf(ctx, p.c, l.Repo)
	if err != nil {
		return err
	}
	var paths []string
	if l.From == l.To && p.snap != nil {
		paths = evidence.Strings(p.snap.ChangedPaths(l.Repo))
	}
	obstacles, err := checkout.Obstacles(ctx, l.Branch, l.From, l.To, paths)
	if err != nil {
		return fmt.Errorf("look for what is in the way of %s in %s: %w", l.Branch, l.Repo, err)
	}
	return refuseObstacles(ctx, site.Of(p.c).Runtime("lists"), l, obstacles)
}

// refuseObstacles gives each obstacle a command that clears it. lists is a folder for the paths that
// are too many for a command line.
func refuseObstacles(ctx context.Context, lists string, l campaign.Landing, obstacles git.Obstacles) error {
	var found schema.Findings
	if locks := obstacles.Locks; len(locks) > 0 {
		remove := remedy.Command(append([]string{"rm", "-f"}, locks...)...)
		found.Add(schema.Because(schema.Conflict, remove,
			"git has locked %s of %s: let the git command that is running there end. "+
				"If none is, one that crashed left the lock behind: remove it", l.Branch, l.Repo).About(locks...))
	}
	if denied := obstacles.Unwritable; len(denied) > 0 {
		permit := script{lists: lists}
		permit.addFor(denied, "chmod", "u+rwX")
		found.Take(permit.refuse(denied, "",
			"landing on %s of %s must write where you may not: correct the permissions, or else the owner or the mount",
			l.Branch, l.Repo))
	}
	way := script{lists: lists, dir: obstacles.Dir}
	if obstacles.Unfinished.Command != "" || len(obstacles.Own.Unmerged) > 0 {
		found.Take(refuseUnfinished(ctx, way, l, obstacles))
	} else if len(obstacles.Own.Paths) > 0 {
		found.Take(refuseOwnWork(ctx, way, l, obstacles.Own))
	}
	return found.Err()
}

// refuseUnfinished leads out of a git command that waits for the user, or of conflicts that one left.
// Only the user can finish it, so the next command saves what they have done so far and gives it up.
func refuseUnfinished(ctx context.Context, way script, l campaign.Landing, obstacles git.Obstacles) error {
	tree := git.Repo{Dir: way.dir}
	intended, err := tree.IntendedToAdd(ctx)
	if err != nil {
		return err
	}
	unmerged := obstacles.Own.Unmerged
	way.gitFor(obstacles.Own.Assumed(), "update-index", "--no-assume-unchanged")
	way.gitFor(slices.Concat(unmerged, intended), "update-index", "--add", "--remove")
	way.git("stash", "push", "--message", "Set aside for a landing on "+l.Branch)
	const stashed = "stashes your uncommitted changes as they are (`git checkout stash -- FILE` brings one back)"
	command := obstacles.Unfinished.Command
	outcome := "gives it up"
	switch command {
	case "":
		return way.refuse(unmerged, l.Repo,
			"%s has unresolved conflicts, so git will not move %s: resolve them, or run the next command, which %s",
			way.dir, l.Branch, stashed)
	case "rebase":
		head, err := tree.Head(ctx)
		if err != nil {
			return err
		}
		kept := fmt.Sprintf("rebase-%.12s", head)
		way.git("branch", "--force", kept, head)
		way.git("rebase", "--abort")
		outcome = "aborts it, keeping its commits so far on the branch " + kept
	case "am":
		// The patches may be nowhere else, and `git am --quit` deletes them.
		kept := disk.UnusedPath(obstacles.Unfinished.State + "-aside")
		way.add("mv", obstacles.Unfinished.State, kept)
		outcome += ", keeping its patches in " + kept
	default:
		way.git(command, "--quit")
	}
	return way.refuse(unmerged, l.Repo,
		"a git %s is in progress in %s, which would stop or undo a landing on %s: finish it with `git %[1]s --continue`, "+
			"or run the next command, which %[4]s and %[5]s", command, way.dir, l.Branch, stashed, outcome)
}

// refuseOwnWork leads to the stash, and moves away what no stash can hold.
func refuseOwnWork(ctx context.Context, way script, l campaign.Landing, own git.OwnWork) error {
	steps, unstashable, err := git.Repo{Dir: way.dir}.StashSteps(ctx, own)
	if err != nil {
		return err
	}
	back := "`git stash pop` merges your changes back. For a file that the work adds too, `git show stash^3:FILE` " +
		"prints your untracked one. A skip-worktree or assume-unchanged mark is taken off"
	aside := disk.UnusedPath(way.dir + "-aside")
	for _, path := range unstashable {
		way.add("mkdir", "-p", filepath.Dir(filepath.Join(aside, path)))
		way.add("mv", filepath.Join(way.dir, path), filepath.Join(aside, path))
	}
	if len(unstashable) > 0 {
		back += ". What no stash can hold is moved to " + aside
	}
	for _, step := range steps {
		way.gitFor(step.Paths, step.Args...)
	}
	return way.refuse(own.Paths, l.Repo,
		"your own uncommitted or ignored files in %s are in the way: stash them with the next command, "+
			"and promote or drive again. Afterwards %s", way.dir, back)
}

// script builds a next command of several steps, each of which runs only if those before it worked.
type script struct {
	// dir is the working tree in which git runs.
	dir string
	// lists is the folder for paths that are too many for the line.
	lists string
	steps []string
	err   error
}

// longestList bounds the bytes of the paths that one step spells out.
const longestList = 4 << 10

func (s *script) add(words ...string) { s.steps = append(s.steps, remedy.Command(words...)) }

func (s *script) git(args ...string) { s.add(append([]string{"git", "-C", s.dir}, args...)...) }

func (s *script) gitFor(paths []string, args ...string) {
	s.addFor(paths, slices.Concat([]string{"git", "-C", s.dir, "--literal-pathspecs"}, args, []string{"--"})...)
}

// addFor adds a command that takes the paths as its last arguments, unless there are none.
func (s *script) addFor(paths []string, words ...string) {
	list := []byte(strings.Join(paths, "\x00"))
	if len(list) > longestList {
		file := filepath.Join(s.lists, evidence.Digest(list)[:16])
		if disk.Gone(file) && s.err == nil {
			s.err = disk.WriteFile(file, list)
		}
		s.steps = append(s.steps, "xargs -0 "+remedy.Command(words...)+" < "+remedy.Command(file))
	} else if len(paths) > 0 {
		s.add(slices.Concat(words, paths)...)
	}
}

// refuse returns a refusal about paths of a repository, or absolute ones if repo is "", with the script as its way out.
func (s *script) refuse(paths []string, repo, format string, args ...any) error {
	if s.err != nil {
		return fmt.Errorf("list the files for the next command: %w", s.err)
	}
	files := make([]evidence.Path, len(paths))
	for i, path := range paths {
		files[i] = evidence.Path(filepath.Join(repo, path))
	}
	return schema.Refuse(remedy.About(schema.Because(schema.Conflict, strings.Join(s.steps, " && "), format, args...), files))
}
