// Package pool keeps a few used checkouts of each large repository, and makes new ones out of them by
// changing only what differs. It trusts nothing in them: a file stays only if all its bytes have just
// been read, and it is in every other way as a new one would be.
//
// The pool only ever saves time. Where it fails or cannot prove a result, the caller starts afresh.
package pool

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
)

// slots is how many checkouts of one repository are kept: a candidate, a scratch checkout and a result.
const slots = 3

// fewestFiles is the size below which a fresh checkout is as quick as proving a used one. Tests lower it.
var fewestFiles = 500

var errEmpty = errors.New("the pool has no checkout")

// Pool holds the spare checkouts of one repository. The zero value holds none and takes none.
type Pool struct {
	c    *site.Site
	repo string
	// dir has a folder for each slot. It lies beside the contracts' folders, where every sandbox hides it.
	dir string
	// baseline is the digest of the manifest whose paths [Pool.Give] keeps, or "" for the last that was recorded.
	baseline string
}

// Of returns the pool that a contract may use. A fork has none.
func Of(c *site.Site, s *state.State, repo string) Pool {
	if s.Fork() {
		return Pool{}
	}
	p := Shared(c, repo)
	p.baseline = s.Baselines[repo].Manifest
	return p
}

// Shared returns the pool for checkouts of what is on a target branch, or about to land there.
func Shared(c *site.Site, repo string) Pool {
	own, err := c.OwnFolder()
	if err != nil || c.Standalone || !supported {
		return Pool{}
	}
	return Pool{c: c, repo: repo, dir: filepath.Join(filepath.Dir(own), "_pool", repo)}
}

// slot is a place for one checkout, under a lock.
type slot struct {
	*disk.Lock
	// ready is where the checkout waits. It is worked on in busy, so that whatever a process that
	// died has left half done is there, and is removed by the next that holds the lock.
	ready, busy string
}

// claim locks a slot that is full, or one that is empty. It waits for none.
func (p Pool) claim(full bool) (claimed *slot) {
	for n := 1; n <= slots; n++ {
		name := strconv.Itoa(n)
		s := &slot{ready: filepath.Join(p.dir, name), busy: filepath.Join(p.dir, name+".busy")}
		wanted := func() bool { return claimed == nil && disk.Gone(s.ready) != full }
		if !wanted() && disk.Gone(s.busy) {
			continue
		}
		var err error
		if s.Lock, err = disk.Try(p.c.Runtime("locks", "pool", p.repo+"."+name)); err != nil {
			continue
		}
		if disk.RemoveAll(s.busy) == nil && wanted() && os.MkdirAll(s.busy, 0o700) == nil {
			claimed = s
		} else {
			s.Release()
		}
	}
	return claimed
}

func (s *slot) close() {
	_ = disk.RemoveAll(s.busy)
	s.Release()
}

// Give takes the baseline's files out of a checkout that holds no unsaved work, if there is room.
// All else, such as ignored files and .git, stays in dir, under other names, for the caller to remove.
func (p Pool) Give(ctx context.Context, dir string) {
	if p.dir == "" || !disk.IsFolder(dir) {
		return
	}
	keep, err := p.c.Base(cmp.Or(p.baseline, p.lastRecord().Manifest))
	if err != nil || len(keep) < fewestFiles {
		return
	}
	checkout, err := p.c.Checkout(ctx, p.repo)
	if err != nil {
		return
	}
	// Locking the repository would leave git-crypt's secrets here in the clear.
	if decrypts, err := checkout.Decrypts(ctx); err != nil || decrypts {
		return
	}
	s := p.claim(false)
	if s == nil {
		return
	}
	defer s.close()
	files := filepath.Join(s.busy, "files")
	// A shell or a server that is still in it would go on to write in another contract's checkout.
	if inUse(dir) || os.Rename(dir, files) != nil || os.Mkdir(dir, 0o700) != nil {
		return
	}
	if _, err := (&sieve{want: keep, trash: dir}).sift(ctx, files); err == nil {
		_ = os.Rename(files, s.ready)
	}
}

// GiveAll is [Pool.Give] for each checkout in dir that is named after its repository.
func GiveAll(ctx context.Context, c *site.Site, s *state.State, dir string) {
	for _, name := range c.Config.RepoNames() {
		Of(c, s, name).Give(ctx, filepath.Join(dir, name))
	}
}

// supply writes files into an empty folder: at least those that are missing.
type supply func(dir string, missing evidence.Manifest) error

// take moves a spare checkout into dst, which holds none of its names. It keeps the files that are
// as want has them, and adds what is supplied. If it fails, dst has gained nothing.
func (p Pool) take(ctx context.Context, dst string, want evidence.Manifest, more supply) error {
	if p.dir == "" {
		return errEmpty
	}
	s := p.claim(true)
	if s == nil {
		return errEmpty
	}
	defer s.close()
	used, files, trash := filepath.Join(s.busy, "used"), filepath.Join(s.busy, "files"), filepath.Join(s.busy, "trash")
	if err := errors.Join(os.Rename(s.ready, used), moveChildren(used, files), os.Mkdir(trash, 0o700)); err != nil {
		return err
	}
	model, err := newModel(s.busy)
	if err != nil {
		return err
	}
	missing, err := (&sieve{want: want, trash: trash, model: model}).sift(ctx, files)
	if err != nil {
		return err
	}
	// A name of its own, because a git that has outlived its runagent may still write to the last one.
	added, err := os.MkdirTemp(s.busy, "added")
	if err != nil {
		return err
	}
	if err := more(added, missing); err != nil {
		return err
	}
	if err := model.merge(added, files); err != nil {
		return err
	}
	return moveChildren(files, dst)
}

// moveChildren leaves the top folder behind, and with it all that was done to that.
func moveChildren(from, to string) error {
	children, err := os.ReadDir(from)
	if err = errors.Join(err, os.MkdirAll(to, 0o777)); err != nil {
		return err
	}
	for i, child := range children {
		if err := os.Rename(filepath.Join(from, child.Name()), filepath.Join(to, child.Name())); err != nil {
			for _, moved := range children[:i] {
				err = errors.Join(err, disk.RemoveAll(filepath.Join(to, moved.Name())))
			}
			return err
		}
	}
	return nil
}

// Mirror is [evidence.Mirror], which starts from a spare checkout if dst is missing.
func (p Pool) Mirror(ctx context.Context, src, dst string, m evidence.Manifest) error {
	fromSource := func(dir string, missing evidence.Manifest) error { return evidence.Mirror(ctx, src, dir, missing) }
	if len(m) >= fewestFiles && disk.Gone(dst) && p.take(ctx, dst, m, fromSource) == nil {
		return nil
	}
	return evidence.Mirror(ctx, src, dst, m)
}
