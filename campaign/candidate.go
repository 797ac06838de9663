package campaign

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// Pin makes the candidate of a contract that has none, at the tips of its target branches, and
// pins the inputs. It returns the new candidate's snapshot, and updates custody.State.
func (c *Campaign) Pin(ctx context.Context, by Caller, custody *Custody) (*Snapshot, error) {
	s := custody.State
	inputs, err := c.readInputs(ctx, s.Contract)
	if err != nil {
		return nil, err
	}
	folder, err := c.Folder(s)
	if err != nil {
		return nil, err
	}
	if err := writePointer(folder, c.Home, s.ID); err != nil {
		return nil, err
	}
	next := *s
	if next.folder, err = filepath.EvalSymlinks(folder); err != nil {
		return nil, err
	}
	next.Baselines = map[string]Baseline{}
	manifests, err := c.addWorktrees(ctx, &next, c.Config.RepoNames())
	if err != nil {
		return nil, err
	}
	snap, err := c.Describe(&next, next.Worktrees(), manifests)
	if err != nil {
		return nil, err
	}
	identity := s.Identity
	if identity.Source, err = c.Keep(snap); err != nil {
		return nil, err
	}
	return snap, c.pin(ctx, custody, pinned{By: by, Folder: next.folder, Baselines: next.Baselines, Inputs: inputs, Identity: identity})
}

func (c *Campaign) pin(ctx context.Context, custody *Custody, record pinned) error {
	return c.update(ctx, custody.State.ID, func(now *State) (entry, error) {
		if now.Digest != custody.State.Digest {
			return nil, schema.Refuse(now.Busy())
		}
		custody.State = now
		return record, schema.Refuse(now.whileOpen()...)
	})
}

// addWorktrees makes and sets up fresh worktrees, notes their baselines in s, and returns their
// manifests. What an interrupted attempt left is replaced: no run has worked there.
func (c *Campaign) addWorktrees(ctx context.Context, s *State, names []string) (map[string]evidence.Manifest, error) {
	dirs, repos, bases := map[string]string{}, map[string]git.Repo{}, map[string]evidence.Manifest{}
	for _, name := range names {
		repo, err := c.addWorktree(ctx, s, name)
		if err != nil {
			return nil, err
		}
		if bases[name], err = evidence.Scan(ctx, repo.Dir, evidence.ScanOptions{GitDir: repo.GitDir}); err != nil {
			return nil, err
		}
		dirs[name], repos[name] = repo.Dir, repo
	}
	manifests := map[string]evidence.Manifest{}
	for _, name := range names {
		baseline := s.Baselines[name]
		var err error
		if baseline.Manifest, err = c.keepBase(bases[name]); err != nil {
			return nil, err
		}
		s.Baselines[name] = baseline
		manifests[name] = bases[name].Without(c.Config.Exclude[name])
	}
	if !slices.ContainsFunc(names, func(name string) bool { return c.Config.Repos[name].Prepared() }) {
		return manifests, nil
	}
	err := c.Setup(ctx, s, dirs)
	for _, name := range names {
		if err == nil {
			err = c.noteSetupFiles(ctx, s, name, repos[name], manifests[name])
		}
	}
	if err != nil { // The next attempt removes these worktrees.
		c.Teardown(ctx, s, dirs)
	}
	return manifests, err
}

// Prepared reports whether a new checkout of the repository gets more than git puts there.
func (r Repo) Prepared() bool { return r.Setup != "" || len(r.Copy) > 0 }

func (c *Campaign) addWorktree(ctx context.Context, s *State, name string) (git.Repo, error) {
	checkout, err := c.checkout(ctx, name)
	if err != nil {
		return git.Repo{}, err
	}
	var baseline Baseline
	if baseline.Branch, baseline.Commit, err = c.Target(ctx, s, name); err != nil {
		return git.Repo{}, err
	}
	if s.Fork() {
		if decrypts, err := checkout.Decrypts(ctx); err != nil {
			return git.Repo{}, err
		} else if decrypts {
			return git.Repo{}, schema.Refuse(schema.Because(schema.NotAuthorized, Command("git", "-C", checkout.Dir, "crypt", "lock", "--all"),
				"%s is unlocked, so a fork's code would get its git-crypt secrets in the clear: lock it, and launch again", name))
		}
	}
	dir := filepath.Join(s.folder, "candidate", name)
	if _, err := os.Lstat(dir); err == nil {
		if err := checkout.RemoveWorktree(ctx, dir); err != nil {
			return git.Repo{}, err
		}
	}
	if baseline.Worktree, err = checkout.AddWorktree(ctx, dir, baseline.Commit); err != nil {
		return git.Repo{}, err
	}
	s.Baselines[name] = baseline
	return git.Worktree(checkout.CommonDir, baseline.Worktree, dir), nil
}

// noteSetupFiles notes in s what setup made in a new worktree. Setup may not alter what git checked out.
func (c *Campaign) noteSetupFiles(ctx context.Context, s *State, name string, repo git.Repo, checkedOut evidence.Manifest) error {
	made, altered, err := c.afterSetup(ctx, name, repo, checkedOut)
	if err != nil {
		return err
	}
	for i, path := range altered {
		altered[i] = path.In(name)
	}
	if len(altered) > 0 {
		return schema.Refuse(About(c.Invalid([]string{"repos", name, "setup"},
			"setup changed tracked files: make it leave them alone (npm ci, not npm install), or list them under `exclude`"), altered))
	}
	baseline := s.Baselines[name]
	baseline.SetupFiles, err = c.keepSetupFiles(made)
	s.Baselines[name] = baseline
	return err
}

func (c *Campaign) keepBase(m evidence.Manifest) (string, error) {
	digest, err := c.Put(m.Encode())
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.rememberBase(digest, m)
	}
	return digest, err
}

// withBaselines returns a copy of s whose baselines can be changed.
func (s *State) withBaselines() *State {
	next := *s
	next.Baselines = maps.Clone(s.Baselines)
	return &next
}

// ChangedPaths lists the files of one repository in which the snapshot differs from the baseline.
func (snap *Snapshot) ChangedPaths(repo string) (paths []evidence.Path) {
	for _, change := range snap.Source.Tree(repo).Changes {
		paths = append(paths, change.Path)
	}
	return paths
}

// Lay returns a git tree: a commit's, with the given files as the snapshot has them. They go
// through a private copy that is proved against the manifest, so no later edit can slip in.
// It refuses files that git will not store.
func (c *Campaign) Lay(ctx context.Context, snap *Snapshot, repo, commit string, paths []evidence.Path) (tree string, err error) {
	checkout, err := c.checkout(ctx, repo)
	if err != nil {
		return "", err
	}
	tree, err = lay(ctx, checkout.Repo, snap, repo, commit, paths)
	return tree, unstorable(err, repo, Command("git", "-C", snap.Dirs[repo], "status"))
}

func lay(ctx context.Context, in git.Repo, snap *Snapshot, repo, commit string, paths []evidence.Path) (tree string, err error) {
	temp, err := os.MkdirTemp("", "runagent-lay-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(temp) }()
	paths = slices.Sorted(slices.Values(paths))
	var wanted evidence.Manifest
	for _, entry := range snap.Manifests[repo] {
		if _, ok := slices.BinarySearch(paths, entry.Path); ok {
			wanted = append(wanted, entry)
		}
	}
	if err := evidence.Mirror(ctx, snap.Dirs[repo], temp, wanted); err != nil {
		return "", err
	}
	return in.Lay(ctx, commit, temp, evidence.Strings(paths))
}

// InSubmodules refuses changes beneath a submodule, which a commit of this repository cannot hold.
func (c *Campaign) InSubmodules(ctx context.Context, s *State, snap *Snapshot, repo string) error {
	files, err := c.SubmoduleFiles(ctx, repo, s.Baselines[repo].Commit, snap.ChangedPaths(repo))
	if err != nil || len(files) == 0 {
		return err
	}
	stash := Command("git", "-C", snap.Dirs[repo], "submodule", "foreach", "--recursive", "git", "stash", "push", "--include-untracked")
	return schema.Refuse(About(schema.Because(schema.ScopeViolation, stash,
		"these changes lie inside a submodule and cannot land from here: stash or restore them, and list that repository under `repos` to work on it"), files))
}

// SubmoduleFiles returns, as REPO/PATH, those of the paths that lie in a submodule of a commit.
func (c *Campaign) SubmoduleFiles(ctx context.Context, repo, commit string, paths []evidence.Path) ([]evidence.Path, error) {
	checkout, err := c.checkout(ctx, repo)
	if err != nil || len(paths) == 0 {
		return nil, err
	}
	submodules, err := checkout.Submodules(ctx, commit)
	return Overlapping(repo, paths, submodules), err
}

// Overlapping returns, as REPO/PATH, the paths that are among others, or above or beneath one of them.
func Overlapping(repo string, paths []evidence.Path, others []string) (files []evidence.Path) {
	hit := overlaps(others)
	for _, path := range paths {
		if hit(path) {
			files = append(files, path.In(repo))
		}
	}
	return files
}

func overlaps(others []string) func(evidence.Path) bool {
	exact, folders := map[string]bool{}, map[string]bool{}
	for _, other := range others {
		exact[other] = true
		for dir := other; dir != "."; dir = filepath.Dir(dir) {
			folders[dir] = true
		}
	}
	return func(path evidence.Path) bool {
		hit := folders[string(path)]
		for dir := string(path); dir != "." && !hit; dir = filepath.Dir(dir) {
			hit = exact[dir]
		}
		return hit
	}
}
