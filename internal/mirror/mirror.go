// Package mirror keeps bare copies of repositories, and reads exact commits from them.
// It runs no hook, filter or attribute of theirs, and stores no credential.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	gogit "github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/plumbing/transport/http"

	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/git"
)

// Mirror is one open copy, for one goroutine. Others wait until it is closed.
type Mirror struct {
	dir  string
	repo *gogit.Repository
	lock *disk.Lock
}

// maxPacks bounds what fetches leave, since each pack slows every lookup.
const maxPacks = 500

// Open starts afresh if the copy is missing, was cut off in a fetch, or has grown slow.
func Open(ctx context.Context, dir string) (*Mirror, error) {
	lock, err := disk.Acquire(ctx, dir+".lock")
	if err != nil {
		return nil, err
	}
	m := &Mirror{dir: dir, lock: lock}
	packs, _ := os.ReadDir(filepath.Join(dir, "objects", "pack"))
	m.repo, err = gogit.PlainOpen(dir)
	if _, missing := os.Stat(m.fetching()); err != nil || missing == nil || len(packs) > 2*maxPacks {
		if err = os.RemoveAll(dir); err == nil {
			m.repo, err = gogit.PlainInit(dir, true)
		}
	}
	if err != nil {
		lock.Release()
		return nil, err
	}
	return m, nil
}

// Close may be called again.
func (m *Mirror) Close() { m.lock.Release() }

func (m *Mirror) fetching() string { return filepath.Join(m.dir, "fetching") }

// Tip fetches a ref, and returns its commit. The remote's URL may also be a path.
func (m *Mirror) Tip(ctx context.Context, from git.Remote, ref string) (string, error) {
	// Hex keeps a branch a/b from clashing with a deleted branch a.
	name := fmt.Sprintf("refs/mirror/%.100x", ref)
	if err := m.fetch(ctx, from, ref, name); err != nil {
		return "", err
	}
	tip, err := m.repo.ResolveRevision(plumbing.Revision(name))
	if err != nil {
		return "", fmt.Errorf("fetch %s: %w", ref, err)
	}
	return tip.String(), nil
}

// Fetch gets exactly this commit. ref should lead to it, and is tried if the server sends no commit by its id.
func (m *Mirror) Fetch(ctx context.Context, from git.Remote, commit, ref string) error {
	if !plumbing.IsHash(commit) {
		return fmt.Errorf("%.80q is not a SHA-1 commit id", commit)
	}
	if _, err := m.commit(commit); err == nil {
		return nil
	}
	if m.fetch(ctx, from, commit, fmt.Sprintf("refs/mirror/%.100x", ref)) != nil {
		if _, err := m.Tip(ctx, from, ref); err != nil {
			return err
		}
	}
	if _, err := m.commit(commit); err != nil {
		return fmt.Errorf("the commit %.12s cannot be fetched, and %s does not lead to it", commit, ref)
	}
	return nil
}

func (m *Mirror) fetch(ctx context.Context, from git.Remote, source, target string) error {
	options := &gogit.FetchOptions{RefSpecs: []config.RefSpec{config.RefSpec("+" + source + ":" + target)}, Tags: gogit.NoTags, Force: true}
	options.Auth = auth(from)
	if err := os.WriteFile(m.fetching(), nil, 0o644); err != nil {
		return err
	}
	err := gogit.NewRemote(m.repo.Storer, &config.RemoteConfig{Name: "origin", URLs: []string{from.URL}}).FetchContext(ctx, options)
	if err != nil && !errors.Is(err, gogit.NoErrAlreadyUpToDate) {
		return errors.Join(fmt.Errorf("fetch %s: %w", source, err), os.Remove(m.fetching()))
	}
	return os.Remove(m.fetching())
}

func auth(remote git.Remote) transport.AuthMethod {
	if remote.Password == "" {
		return nil
	}
	return &http.BasicAuth{Username: remote.User, Password: remote.Password}
}

func (m *Mirror) commit(id string) (*object.Commit, error) {
	return m.repo.CommitObject(plumbing.NewHash(id))
}

// maxFile bounds a file that is read or compared.
const maxFile = 1 << 20

// File returns the first of the paths that the commit has, and its content; or "" if it has none.
// A link, or a folder that is a link or a submodule, is an error. Content stops one byte past maxFile.
func (m *Mirror) File(commit string, paths ...string) (name string, content []byte, err error) {
	c, err := m.commit(commit)
	if err != nil {
		return "", nil, err
	}
	for _, name := range paths {
		file, err := c.File(name)
		if errors.Is(err, object.ErrFileNotFound) {
			continue
		} else if err != nil {
			return name, nil, err
		} else if file.Mode == filemode.Symlink {
			return name, nil, fmt.Errorf("%s is a symbolic link: put the file itself there", name)
		}
		r, err := file.Reader()
		if err != nil {
			return name, nil, err
		}
		content, err = io.ReadAll(io.LimitReader(r, maxFile+1))
		return name, content, errors.Join(err, r.Close())
	}
	return "", nil, checkFolders(c, paths)
}

// checkFolders keeps a file that a checkout would show from passing for a missing one.
func checkFolders(c *object.Commit, paths []string) error {
	tree, err := c.Tree()
	if err != nil {
		return err
	}
	for _, name := range paths {
		if folder, err := tree.FindEntry(path.Dir(name)); err == nil && (folder.Mode == filemode.Symlink || folder.Mode == filemode.Submodule) {
			return fmt.Errorf("%s is a symbolic link or a submodule: put the folder itself there", path.Dir(name))
		}
	}
	return nil
}
