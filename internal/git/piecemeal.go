package git

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// ErrOnlyWhole means that only a whole checkout tells what a tree's files hold.
var ErrOnlyWhole = errors.New("the tree must be checked out whole")

// Piecemeal is a tree of which any files can be checked out alone, with the bytes that a whole
// checkout would give them. Those then depend only on the file's blob and on [Piecemeal.Rules].
type Piecemeal struct {
	// Paths are the sorted paths of the tree's files.
	Paths []string

	repo    Repo
	tree    string
	entries map[string]treeEntry
	index   tempIndex
	// settings and conversions are all that git consults on a file's way out of its blob.
	settings    string
	conversions map[string]conversion
}

// CountFiles returns the number of a tree's files and submodules.
func (r Repo) CountFiles(ctx context.Context, tree string) (int, error) {
	entries, err := r.treeEntries(ctx, tree)
	return len(entries), err
}

// Piecemeal prepares a tree, or fails with [ErrOnlyWhole] if it has a submodule or a filter, whose
// program may give anything, if objects are replaced, or if two of its names could be one file.
// also names files of another tree, for [Piecemeal.Rules]. The caller closes the result.
func (r Repo) Piecemeal(ctx context.Context, tree string, also []string) (_ *Piecemeal, err error) {
	p := &Piecemeal{repo: r, tree: tree}
	if p.index, err = r.newTempIndex(""); err != nil {
		return nil, err
	}
	p.index.repo.Dir = filepath.Join(p.index.temp, "empty") // So that attributes come from the tree.
	group, both := errgroup.WithContext(ctx)
	group.Go(func() error { return p.readSettings(both) })
	group.Go(func() error { return p.readTree(both, also) })
	if err := group.Wait(); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Close removes the temporary files.
func (p *Piecemeal) Close() { p.index.remove() }

func (p *Piecemeal) readSettings(ctx context.Context) (err error) {
	if p.settings, err = Version(ctx); err != nil {
		return err
	}
	config, err := p.repo.config(ctx)
	if err != nil {
		return err
	}
	for _, s := range config {
		if strings.HasPrefix(s.key, "core.") || strings.HasPrefix(s.key, "attr.") {
			p.settings += fmt.Sprintf(" %q=%q", s.key, s.value)
		}
	}
	replaced, err := p.repo.line(ctx, "for-each-ref", "--count=1", "refs/replace")
	if ignoreCase := config.get("core.ignorecase"); err == nil && (replaced != "" || ignoreCase != "" && ignoreCase != "false") {
		return ErrOnlyWhole
	}
	return err
}

func (p *Piecemeal) readTree(ctx context.Context, also []string) (err error) {
	if err := os.Mkdir(p.index.repo.Dir, 0o700); err != nil {
		return err
	}
	if p.entries, err = p.index.load(ctx, p.tree, p.repo.treeEntries); err != nil {
		return err
	}
	for _, entry := range p.entries {
		if entry.mode == modeGitlink {
			return ErrOnlyWhole
		}
	}
	p.Paths = slices.Sorted(maps.Keys(p.entries))
	gone := slices.DeleteFunc(slices.Clone(also), p.Has)
	if p.conversions, err = p.index.conversions(ctx, slices.Concat(p.Paths, gone)); err != nil {
		return err
	}
	for _, applied := range p.conversions {
		if applied.filter != "" {
			return ErrOnlyWhole
		}
	}
	return nil
}

// Has reports whether the tree has a file at a path.
func (p *Piecemeal) Has(name string) bool { return p.entries[name].id != "" }

// Rules returns a digest of git's version, its settings and the attributes of some files. While
// that stays the same, so does a checkout of each of their blobs.
func (p *Piecemeal) Rules(files []string) string {
	hash := sha256.New()
	_, _ = hash.Write([]byte(p.settings))
	for _, file := range files {
		if c, found := p.conversions[file]; found {
			_, _ = hash.Write([]byte(strings.Join([]string{"", file, c.filter, c.encoding, c.ident, c.lineEndings}, "\x00")))
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// Write checks files out into an empty folder.
func (p *Piecemeal) Write(ctx context.Context, dir string, files []string) error {
	if len(files) == 0 {
		return nil
	}
	// With --prefix the files land outside the folder in which git looks for attributes.
	_, err := p.index.run(ctx, joinNUL(files), "checkout-index", "--prefix="+dir+"/", "-z", "--stdin")
	return err
}

// WriteIndex gives the linked worktree that p is of an index which says that its files are the
// tree's. The caller has proved that.
func (p *Piecemeal) WriteIndex() error {
	// Each `git status` reads again the files that are from the same second as the index.
	const worthWaiting = 10_000
	if len(p.Paths) > worthWaiting {
		if info, err := os.Lstat(filepath.Join(p.repo.Dir, p.Paths[0])); err == nil {
			time.Sleep(min(time.Until(info.ModTime().Truncate(time.Second).Add(time.Second)), time.Second))
		}
	}
	return writeIndex(p.repo.Dir, p.repo.GitDir, p.entries, len(p.tree)/2, nil)
}
