package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/disk"
)

// Pin is what a working tree says of one submodule's commit.
type Pin struct {
	// Staged is the commit in the index. CheckedOut is the submodule's own HEAD, or "" if it has none.
	Staged, CheckedOut string
}

// Pins returns the submodules in the index by path, and those of the ones that are checked out, at any
// depth. It does not look at or into a path that skip accepts. Where there are none, it seldom starts git.
func (r Repo) Pins(ctx context.Context, skip func(path string) bool) (map[string]Pin, error) {
	if !r.mayIndexGitlinks() {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, listLimit)
	defer cancel()
	out, err := output(r.listCommand(ctx, "ls-files", "-z", "--stage"), nil)
	if err != nil {
		return nil, err
	}
	pins := map[string]Pin{}
	for line := range strings.SplitSeq(out, "\x00") {
		rest, isGitlink := strings.CutPrefix(line, modeGitlink+" ")
		commit, _, _ := strings.Cut(rest, " ")
		_, path, _ := strings.Cut(rest, "\t")
		if !isGitlink || checkPaths([]string{path}) != nil || skip(path) {
			continue
		}
		sub, head, err := r.CheckedOutSubmodule(ctx, path)
		if err != nil {
			return nil, err
		}
		if pins[path] = (Pin{Staged: commit, CheckedOut: head}); head == "" {
			continue
		}
		nested, err := sub.Pins(ctx, func(inner string) bool { return skip(path + "/" + inner) })
		if err != nil {
			return nil, err
		}
		for inner, pin := range nested {
			pins[path+"/"+inner] = pin
		}
	}
	return pins, nil
}

// CheckedOutSubmodule returns the repository at a path and its HEAD, or "" if no commit is checked out
// there. It goes by the .git that is there now, which need not be the one that AddWorktree left.
func (r Repo) CheckedOutSubmodule(ctx context.Context, path string) (sub Repo, head string, err error) {
	sub = Repo{Dir: filepath.Join(r.Dir, path), GitDir: ".git"}
	if !isFilled(r.Dir, path) {
		return sub, "", nil
	}
	if dir := sub.indexFolder(); dir != "" {
		if head = readLine(filepath.Join(dir, "HEAD")); isObjectID(head) {
			return sub, head, nil
		}
	}
	if head, err = sub.Head(ctx); errors.Is(err, ErrNoCommit) {
		return sub, "", nil
	}
	return sub, head, err
}

// indexFolder returns the folder with this working tree's HEAD and index, or "" if only git can tell.
func (r Repo) indexFolder() string {
	dir := cmp.Or(r.GitDir, ".git")
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(r.Dir, dir)
	}
	if target, isLink := strings.CutPrefix(readLine(dir), "gitdir: "); isLink && filepath.IsAbs(target) {
		dir = target
	} else if isLink {
		dir = r.Dir + "/" + target // Join would resolve ".." without regard to symlinks.
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil || !exists(filepath.Join(resolved, "HEAD")) {
		return ""
	}
	return resolved
}

// mayIndexGitlinks spares a tree without submodules the start of git. Only its no is certain.
func (r Repo) mayIndexGitlinks() bool {
	dir := r.indexFolder()
	entries, err := os.ReadDir(dir)
	return err != nil || slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		isIndex := entry.Name() == "index" || strings.HasPrefix(entry.Name(), "sharedindex.")
		return isIndex && mayHoldGitlink(filepath.Join(dir, entry.Name()))
	})
}

// mayHoldGitlink looks for a gitlink's mode in a file of gitformat-index(5). Before version 4, entries
// are padded so that every mode starts four bytes past a multiple of eight.
func mayHoldGitlink(indexFile string) bool {
	if info, err := os.Stat(indexFile); err != nil || !info.Mode().IsRegular() {
		return false // Git finds no entry there either, and would wait for ever on a named pipe.
	}
	data, err := os.ReadFile(indexFile)
	mode := []byte{0, 0, 0xe0, 0}
	if err != nil || bytes.HasPrefix(data, []byte("DIRC\x00\x00\x00\x04")) {
		return err != nil || bytes.Contains(data, mode)
	}
	for at := 4; at+len(mode) <= len(data); at += 8 {
		if [4]byte(data[at:]) == [4]byte(mode) {
			return true
		}
	}
	return false
}

// CommittedPins returns, by path, the commit that a commit or tree names for each submodule. It goes
// on into those that are checked out in r and have that commit.
func (r Repo) CommittedPins(ctx context.Context, tree string) (map[string]string, error) {
	links, err := r.gitlinks(ctx, tree)
	if err != nil {
		return nil, err
	}
	pins := map[string]string{}
	for path, link := range links {
		pins[path] = link.id
		sub, filled := r.submoduleAt(path)
		if !filled || !sub.HasCommit(ctx, link.id) {
			continue
		}
		nested, err := sub.CommittedPins(ctx, link.id)
		if err != nil {
			return nil, fmt.Errorf("submodule %q: %w", path, err)
		}
		for inner, commit := range nested {
			pins[path+"/"+inner] = commit
		}
	}
	return pins, nil
}

// WithPins stores a tree that is another with these pins, by path. The commit "" removes a submodule.
func (r Repo) WithPins(ctx context.Context, tree string, pins map[string]string) (string, error) {
	if len(pins) == 0 {
		return tree, nil
	}
	index, err := r.newTempIndex(r.Dir)
	if err != nil {
		return "", err
	}
	defer index.remove()
	links, err := index.load(ctx, tree, r.gitlinks)
	if err != nil {
		return "", err
	}
	if _, err := index.run(ctx, indexInfo(links, pins), "update-index", "-z", "--index-info"); err != nil {
		return "", err
	}
	return index.run(ctx, nil, "write-tree", "--missing-ok")
}

// indexInfo is the input with which update-index turns the gitlinks that it has into the pins.
func indexInfo(links map[string]treeEntry, pins map[string]string) io.Reader {
	var lines strings.Builder
	for _, path := range slices.Sorted(maps.Keys(pins)) {
		if pins[path] != "" {
			fmt.Fprintf(&lines, "%s %s\t%s\x00", modeGitlink, pins[path], path)
		} else if link, found := links[path]; found {
			fmt.Fprintf(&lines, "0 %s\t%s\x00", link.id, path)
		}
	}
	return strings.NewReader(lines.String())
}

// Repin changes pins, as [Repo.WithPins] does, in the index and the last commit of a repository that
// is runagent's own: a scratch or a planted one. A submodule that has files there becomes a repository
// that reads the objects of from's copy. A new one stays plain files unless from has committed a copy.
func (r Repo) Repin(ctx context.Context, from Repo, pins map[string]string) error {
	if len(pins) == 0 {
		return nil
	}
	links, err := r.gitlinks(ctx, "HEAD")
	if err != nil {
		return err
	}
	pins = maps.Clone(pins)
	for path, commit := range pins {
		if isFolder, err := r.refillSubmodule(ctx, from, path, commit); err != nil {
			return fmt.Errorf("submodule %q: %w", path, err)
		} else if _, known := links[path]; !isFolder && !known {
			delete(pins, path)
		}
	}
	if _, err := output(r.command(ctx, "update-index", "-z", "--index-info"), indexInfo(links, pins)); err != nil {
		return err
	}
	return r.amend(ctx)
}

// refillSubmodule reports whether the path is then a folder that git takes for the submodule.
func (r Repo) refillSubmodule(ctx context.Context, from Repo, path, commit string) (bool, error) {
	if isFilled(r.Dir, path) {
		if err := disk.RemoveAll(filepath.Join(r.Dir, path, ".git")); err != nil {
			return false, err
		}
	}
	root, err := os.OpenRoot(r.Dir)
	if err != nil {
		return false, err
	}
	defer func() { _ = root.Close() }()
	if commit == "" || root.MkdirAll(path, 0o777) != nil {
		return false, nil //nolint:nilerr // A file has taken its place.
	}
	if isFilled(from.Dir, path) {
		var committed map[string]treeEntry // [Repo.BesideSource] lets a check read the objects of these alone.
		if committed, err = from.gitlinks(ctx, "HEAD"); committed[path].mode == modeGitlink {
			err = from.scratchSubmodule(ctx, r.Dir, path, commit)
		}
	}
	return isFilled(r.Dir, path) || requireEmpty(filepath.Join(r.Dir, path)) == nil, err
}

// amend replaces HEAD with a commit of the index. Unlike `git commit --amend`, it reads no file.
func (r Repo) amend(ctx context.Context) error {
	tree, err := r.IndexTree(ctx)
	if err != nil {
		return err
	}
	last, err := r.line(ctx, "log", "-1", "--no-show-signature", "--format=%P%n%B", "HEAD", "--")
	if err != nil {
		return err
	}
	parents, message, _ := strings.Cut(last, "\n")
	commit, err := r.CommitTree(ctx, tree, message, strings.Fields(parents)...)
	if err == nil {
		_, err = output(r.asRunagent(ctx, "update-ref", "HEAD", commit), nil)
	}
	return err
}

// InitFor makes an empty repository in dir whose ids are as long as this one, so that it can hold it as a pin.
func InitFor(ctx context.Context, dir, id string) error {
	format := "sha1"
	if len(id) == 64 {
		format = "sha256"
	}
	_, err := output(Repo{Dir: dir}.command(ctx, "init", "--quiet", "--template=", "--object-format="+format), nil)
	return err
}
