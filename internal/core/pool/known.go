package pool

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/git"
)

// record says what a fresh checkout of one commit holds, and under which [git.Piecemeal.Rules].
type record struct {
	Version int    `json:"version"`
	Commit  string `json:"commit"`
	Rules   string `json:"rules"`
	// Manifest is the digest of one of the campaign's objects.
	Manifest string `json:"manifest"`
}

func (p Pool) recordFile() string { return filepath.Join(p.dir, "known.json") }

// lastRecord returns the zero record, which has no files, if none can be read.
func (p Pool) lastRecord() (last record) {
	if data, err := os.ReadFile(p.recordFile()); err != nil || json.Unmarshal(data, &last) != nil || last.Version != 1 {
		return record{}
	}
	return last
}

// Known is a tree of which it is known, for most files, what a fresh checkout would give.
type Known struct {
	pool Pool
	git  *git.Piecemeal
	// same are the files that have the recorded commit's blob and rules, and others the paths of the rest.
	same   evidence.Manifest
	others []string
}

// Open returns nil unless the record tells of the tree, as repo would check it out now. The caller closes the result.
func (p Pool) Open(ctx context.Context, repo git.Repo, tree string) *Known {
	if p.dir == "" {
		return nil
	}
	last := p.lastRecord()
	files, err := p.c.Base(last.Manifest)
	if err != nil || len(files) == 0 {
		return nil
	}
	changed, err := repo.ChangedPaths(ctx, last.Commit, tree)
	// Git reports `-text` and `text=unset` alike, so equal rules would not prove that such an edit changes nothing.
	attributes := func(path string) bool { return strings.EqualFold(filepath.Base(path), ".gitattributes") }
	if err != nil || slices.ContainsFunc(changed, attributes) {
		return nil
	}
	paths := evidence.Strings(files.Paths())
	k := &Known{pool: p}
	if k.git, err = repo.Piecemeal(ctx, tree, paths); err != nil {
		return nil
	}
	if k.git.Rules(paths) != last.Rules {
		k.Close()
		return nil
	}
	slices.Sort(changed)
	for _, path := range k.git.Paths {
		i, recorded := slices.BinarySearch(paths, path)
		if _, differs := slices.BinarySearch(changed, path); recorded && !differs {
			k.same = append(k.same, files[i])
		} else {
			k.others = append(k.others, path)
		}
	}
	return k
}

// Close removes the temporary files.
func (k *Known) Close() { k.git.Close() }

// Manifest returns what `runagent manifest` would find in a fresh checkout. Only the files that are not known are checked out.
func (k *Known) Manifest(ctx context.Context) (evidence.Manifest, error) {
	dir, err := os.MkdirTemp("", "runagent-known-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	return k.write(ctx, dir, nil)
}

// CheckOut makes a fresh checkout's files out of a spare one's, and returns their manifest. If it fails, dir has gained nothing.
func (k *Known) CheckOut(ctx context.Context, dir string) (m evidence.Manifest, err error) {
	err = k.pool.take(ctx, dir, k.same, func(added string, missing evidence.Manifest) (err error) {
		m, err = k.write(ctx, added, missing)
		return err
	})
	return m, err
}

// write checks out the files that are not known, and some that are, reads them, and returns the whole tree's manifest.
func (k *Known) write(ctx context.Context, dir string, known evidence.Manifest) (evidence.Manifest, error) {
	paths := slices.Sorted(slices.Values(slices.Concat(k.others, evidence.Strings(known.Paths()))))
	if err := k.git.Write(ctx, dir, paths); err != nil {
		return nil, err
	}
	written, err := evidence.Hash(ctx, dir, evidence.Paths(paths))
	if err != nil {
		return nil, err
	}
	unexpected := func(e evidence.Entry) bool { return written.State(e.Path) != e.State() }
	if len(written) != len(paths) || slices.ContainsFunc(known, unexpected) {
		_ = os.Remove(k.pool.recordFile())
		return nil, fmt.Errorf("git has not checked out what %s led to expect", k.pool.recordFile())
	}
	m := slices.Concat(k.same, written.Without([]string{"campaign/runtime"}))
	slices.SortFunc(m, func(a, b evidence.Entry) int { return cmp.Compare(a.Path, b.Path) })
	return slices.Compact(m), nil
}

// Filling is one new worktree on its way to becoming a baseline.
type Filling struct {
	// Files is the worktree's manifest if the pool has filled it, and otherwise nil.
	Files evidence.Manifest

	pool     Pool
	worktree git.Repo
	commit   string
	// before has the rules from before the files were written, or is nil if there is nothing to remember.
	before *git.Piecemeal
}

// Filling begins one.
func (p Pool) Filling() *Filling { return &Filling{pool: p} }

// Fill is for [git.Repo.AddWorktreeFrom] of checkout.
func (f *Filling) Fill(ctx context.Context, checkout, worktree git.Repo, commit string) bool {
	if f.pool.dir == "" {
		return false
	}
	f.worktree = worktree
	f.commit = commit
	k := f.pool.Open(ctx, worktree, commit)
	if k == nil {
		if n, _ := checkout.CountFiles(ctx, commit); n >= fewestFiles { // The checkout meets the same fault.
			f.before = rulesOf(ctx, worktree, commit)
		}
		return false
	}
	defer k.Close()
	f.before = k.git
	files, err := k.CheckOut(ctx, worktree.Dir)
	// Without an index, git writes every file again.
	if err == nil && k.git.WriteIndex() == nil {
		f.Files = files
	}
	return f.Files != nil
}

// rulesOf returns a tree that is good only for its rules, or nil.
func rulesOf(ctx context.Context, repo git.Repo, commit string) *git.Piecemeal {
	tree, err := repo.Piecemeal(ctx, commit, nil)
	if err != nil {
		return nil
	}
	tree.Close()
	return tree
}

// Remember records the stored manifest of the worktree, before anything has run there.
func (f *Filling) Remember(ctx context.Context, manifest string) {
	if f.before == nil {
		return
	}
	files, err := f.pool.c.Base(manifest)
	if err != nil {
		return
	}
	paths := evidence.Strings(files.Paths())
	rules := f.before.Rules(paths)
	if f.Files == nil { // A whole checkout takes long enough for somebody to change a setting meanwhile.
		if after := rulesOf(ctx, f.worktree, f.commit); after == nil || after.Rules(paths) != rules {
			return
		}
	}
	if data, err := json.Marshal(record{Version: 1, Commit: f.commit, Rules: rules, Manifest: manifest}); err == nil {
		_ = disk.WriteFile(f.pool.recordFile(), data)
	}
}
