package campaign

import (
	"context"
	"io"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/confine"
	"github.com/runagent/runagent/internal/core/setup"
	"github.com/runagent/runagent/internal/core/state"
)

// Pin makes the candidate of a contract that has none, at the tips of its target branches, and
// pins the inputs.
//
// Deprecated: only runagent's own operations need it.
func (c *Campaign) Pin(ctx context.Context, by Caller, custody *Custody) (*Snapshot, error) {
	return candidate.Pin(ctx, c.site, by, custody)
}

// Lay returns a git tree: a commit's, with the given files as the snapshot has them.
//
// Deprecated: only runagent's own operations need it.
func (c *Campaign) Lay(ctx context.Context, snap *Snapshot, repo, commit string, paths []evidence.Path) (tree string, err error) {
	checkout, err := c.site.Checkout(ctx, repo)
	if err != nil {
		return "", err
	}
	tree, err = candidate.LayIn(ctx, checkout.Repo, snap, repo, commit, paths)
	return tree, candidate.Unstorable(err, repo, Command("git", "-C", snap.Dirs[repo], "status"))
}

// InSubmodules refuses changes beneath a submodule, which a commit of this repository cannot hold.
//
// Deprecated: only runagent's own operations need it.
func (c *Campaign) InSubmodules(ctx context.Context, s *State, snap *Snapshot, repo string) error {
	return candidate.InSubmodules(ctx, c.site, s, snap, repo)
}

// SubmoduleFiles returns, as REPO/PATH, those of the paths that lie in a submodule of a commit.
//
// Deprecated: only runagent's own operations need it.
func (c *Campaign) SubmoduleFiles(ctx context.Context, repo, commit string, paths []evidence.Path) ([]evidence.Path, error) {
	return candidate.SubmoduleFiles(ctx, c.site, repo, commit, paths)
}

// Overlapping returns, as REPO/PATH, the paths that are among others, or above or beneath one of them.
//
// Deprecated: only runagent's own operations need it.
func Overlapping(repo string, paths []evidence.Path, others []string) (files []evidence.Path) {
	return candidate.Overlapping(repo, paths, others)
}

// Conflicted refuses a contract whose last rebase left conflicts.
//
// Deprecated: only runagent's own operations need it.
func (c *Campaign) Conflicted(s *State) error { return state.Conflicted(c.Config, s) }

// ToRestore lists the files that must be restored before the source can land: those changed
// outside the scope, and those left from a scope violation.
//
// Deprecated: only runagent's own operations need it.
func (c *Campaign) ToRestore(s *State, src evidence.Source) (files, allowed []evidence.Path) {
	return state.ToRestore(c.Config, s, src)
}

// OutOfScope refuses a source that has files to restore.
//
// Deprecated: only runagent's own operations need it.
func (c *Campaign) OutOfScope(s *State, src evidence.Source) error {
	return state.OutOfScope(c.Config, s, src)
}

// Describe binds manifests that have their exclusions applied, and relates them to the baseline.
//
// Deprecated: only runagent's own operations need it.
func (c *Campaign) Describe(s *State, dirs map[string]string, manifests map[string]evidence.Manifest) (*Snapshot, error) {
	return candidate.Describe(c.site, s, dirs, manifests)
}

// SourceChanged refuses a snapshot that is not the given source, and names the files.
//
// Deprecated: only runagent's own operations need it.
func (c *Campaign) SourceChanged(s *State, from SourceRef, to *Snapshot) error {
	return candidate.SourceChanged(c.site, s, from, to)
}

// HeadsMoved refuses unless each worktree's HEAD is its baseline or, if descendants are
// allowed, has it as an ancestor.
//
// Deprecated: only runagent's own operations need it.
func (c *Campaign) HeadsMoved(ctx context.Context, s *State, descendants bool) error {
	return candidate.HeadsMoved(ctx, c.site, s, descendants)
}

// Unlandable refuses a snapshot with changes that no commit may hold: a symlink that leads outside
// the bound trees, or a file that git refuses to store.
//
// Deprecated: only runagent's own operations need it.
func (c *Campaign) Unlandable(ctx context.Context, s *State, snap *Snapshot) error {
	return candidate.Unlandable(ctx, c.site, s, snap)
}

// Confine returns the sandbox for a role's run, or with role "" for a check.
//
// Deprecated: only runagent's own operations need it.
func (c *Campaign) Confine(ctx context.Context, s *State, role string) (Confinement, error) {
	return confine.Sandbox(ctx, c.site, confine.On(c.site, s), role)
}

// KeyFiles are the private keys that the configuration names.
//
// Deprecated: only runagent's own operations need it.
func (c *Campaign) KeyFiles() (files []string) { return confine.KeyFiles(c.site) }

// Seals reports whether a role's runs on a contract are sealed, or with role "" its checks and setup.
//
// Deprecated: only runagent's own operations need it.
func (c *Campaign) Seals(s *State, role string) bool {
	return confine.IsSealed(c.site, confine.On(c.site, s), role)
}

// Seal returns the sealed sandbox for a role's run, whatever the configuration says.
//
// Deprecated: only runagent's own operations need it.
func (c *Campaign) Seal(ctx context.Context, s *State, role string, sight Sight) (Confinement, error) {
	return confine.Sealed(ctx, c.site, confine.On(c.site, s), role, sight)
}

// Setup prepares new checkouts, keyed by repository: first each one's `copy`, then each `setup`.
//
// Deprecated: only runagent's own operations need it.
func (c *Campaign) Setup(ctx context.Context, s *State, dirs map[string]string) error {
	return setup.Run(ctx, c.site, s, dirs)
}

// Teardown runs each `teardown` in the checkouts, keyed by repository, in the reverse order of
// [Campaign.Setup].
//
// Deprecated: only runagent's own operations need it.
func (c *Campaign) Teardown(ctx context.Context, s *State, dirs map[string]string) (notes []string) {
	return setup.Teardown(ctx, c.site, s, dirs)
}

// Shell runs a criterion's or a setup's command in dir, one of the checkouts side by side in its
// parent folder, confined, with a clean environment and for at most check_timeout.
//
// Deprecated: only runagent's own operations need it.
func (c *Campaign) Shell(ctx context.Context, in Confinement, dir, script string, output io.Writer) (exit int, timedOut bool, err error) {
	return setup.Shell(ctx, c.site, in, dir, script, output)
}
