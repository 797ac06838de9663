package launch

import (
	"context"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/instructions"
	"github.com/runagent/runagent/internal/git"
)

// instructions reads a repository's own. They come from a commit, never from the candidate, where an earlier run
// could have planted them. The commit's manifest, if it is known, spares asking git for a repository that has none.
func (l *launcher) instructions(ctx context.Context, name, commit string, known evidence.Manifest) (string, error) {
	mayHold := func(file evidence.Entry) bool { return instructions.MayHold(string(file.Path)) }
	if commit == "" || known != nil && !slices.ContainsFunc(known, mayHold) {
		return "", nil
	}
	checkout, err := l.c.Checkout(ctx, name)
	if err != nil {
		return "", err
	}
	repo := git.Repo{Dir: checkout.Dir}
	files, read, err := repo.Reader(ctx, commit, instructions.Limit)
	if err != nil {
		return "", err
	}
	folders := instructions.InScope(files, l.s.Contract.Write[name])
	if pull := l.s.Pull; pull != nil && pull.Repo == name { // It has no scope, and its baseline is the pull request's head.
		changed, err := repo.ChangedPaths(ctx, pull.BaseCommit, l.s.Baselines[name].Commit)
		if err != nil && l.s.Pinned() {
			return "", err
		}
		folders = instructions.Above(changed)
	}
	return instructions.Gather(read, folders)
}
