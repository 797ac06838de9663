package mirror

import (
	"context"
	"errors"
	"fmt"

	gogit "github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/storage/memory"

	"github.com/runagent/runagent/internal/git"
)

// Branches returns the tip of each branch of a remote, by name. It costs one request, and needs no mirror.
func Branches(ctx context.Context, from git.Remote) (map[string]string, error) {
	remote := gogit.NewRemote(memory.NewStorage(), &config.RemoteConfig{Name: "origin", URLs: []string{from.URL}})
	refs, err := remote.ListContext(ctx, &gogit.ListOptions{Auth: auth(from)})
	if err != nil {
		return nil, fmt.Errorf("list the branches: %w", err)
	}
	tips := map[string]string{}
	for _, ref := range refs {
		if name := ref.Name(); name.IsBranch() {
			tips[name.String()[len("refs/heads/"):]] = ref.Hash().String()
		}
	}
	return tips, nil
}

// MergeBase returns the commit that [Mirror.Diff] compares head with. It is "" if the two share no
// history, or if the mirror lacks one of them.
func (m *Mirror) MergeBase(base, head string) (string, error) {
	tip, baseErr := m.commit(base)
	to, headErr := m.commit(head)
	if err := errors.Join(baseErr, headErr); err != nil {
		return "", unlessMissing(err)
	}
	shared, err := to.MergeBase(tip)
	if err != nil || len(shared) == 0 {
		return "", err
	}
	return shared[0].Hash.String(), nil
}

// Contains reports whether commit is tip or one of its ancestors. A commit that the mirror lacks is neither.
func (m *Mirror) Contains(tip, commit string) (bool, error) {
	newer, tipErr := m.commit(tip)
	older, commitErr := m.commit(commit)
	if err := errors.Join(tipErr, commitErr); err != nil {
		return false, unlessMissing(err)
	}
	return older.IsAncestor(newer)
}

func unlessMissing(err error) error {
	if errors.Is(err, plumbing.ErrObjectNotFound) {
		return nil
	}
	return err
}
