package git

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	modeTree  = "40000"
	emptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
)

// header returns the first value of a commit's header.
func header(commit, name string) string {
	headers, _, _ := strings.Cut("\n"+commit, "\n\n")
	_, value, _ := strings.Cut(headers, "\n"+name+" ")
	value, _, _ = strings.Cut(value, "\n")
	return value
}

// sortName is what orders an entry in a tree.
func (e treeEntry) sortName(name string) string {
	if e.mode == modeTree {
		return name + "/"
	}
	return name
}

// folder returns the entries of one tree, or of a commit's, by name. The id "" has none.
// It takes only a tree that git would write the same way again.
func (o *objects) folder(ctx context.Context, id string) (map[string]treeEntry, error) {
	entries := map[string]treeEntry{}
	if id == "" {
		return entries, nil
	}
	rest, err := o.rawTree(ctx, id)
	for last := ""; err == nil && rest != ""; {
		head, tail, _ := strings.Cut(rest, "\x00")
		mode, name, _ := strings.Cut(head, " ")
		if len(tail) < sha1.Size || !slices.Contains([]string{modeTree, modeFile, modeExecutable, modeSymlink, modeGitlink}, mode) {
			return nil, errNotPlain
		}
		entry := treeEntry{mode, hex.EncodeToString([]byte(tail[:sha1.Size]))}
		if entry.sortName(name) <= last || entries[name].id != "" || entry.id == emptyTree || name == "" || strings.Contains(name, "/") {
			return nil, errNotPlain
		}
		entries[name] = entry
		last = entry.sortName(name)
		rest = tail[sha1.Size:]
	}
	return entries, err
}

// split returns an entry as what is no folder and as a folder's id, of which at most one is set.
func (e treeEntry) split() (file treeEntry, tree string) {
	if e.mode == modeTree {
		return treeEntry{}, e.id
	}
	return e, ""
}

// compare calls visit, in no order, for each file, symlink and gitlink that differs between two trees.
func (o *objects) compare(ctx context.Context, prefix, from, to string, visit func(path string, before, after treeEntry)) error {
	before, err := o.folder(ctx, from)
	if err != nil {
		return err
	}
	after, err := o.folder(ctx, to)
	if err != nil {
		return err
	}
	names := maps.Clone(before)
	maps.Copy(names, after)
	for name := range names {
		oldFile, oldTree := before[name].split()
		newFile, newTree := after[name].split()
		if oldFile != newFile {
			visit(prefix+name, oldFile, newFile)
		}
		if oldTree != newTree {
			if err := o.compare(ctx, prefix+name+"/", oldTree, newTree, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

// entries is [Repo.treeEntries].
func (o *objects) entries(ctx context.Context, tree string) (map[string]treeEntry, error) {
	if tree == "" {
		return nil, errNotPlain
	}
	entries := map[string]treeEntry{}
	return entries, o.compare(ctx, "", "", tree, func(path string, _, entry treeEntry) { entries[path] = entry })
}

// version is an entry as a [FileChange] has it.
func (e treeEntry) version() string { return strings.TrimSpace(e.mode + " " + e.id) }

// changes returns those of a span, sorted by path. It leaves gitlinks to git, which can be told to ignore them.
func (o *objects) changes(ctx context.Context, span Span) (changes []FileChange, err error) {
	plain := span.From != "" && span.To != ""
	err = o.compare(ctx, "", span.From, span.To, func(path string, before, after treeEntry) {
		plain = plain && before.mode != modeGitlink && after.mode != modeGitlink
		changes = append(changes, FileChange{Path: path, Before: before.version(), After: after.version()})
	})
	if err != nil || !plain {
		return nil, errNotPlain
	}
	slices.SortFunc(changes, func(a, b FileChange) int { return strings.Compare(a.Path, b.Path) })
	return changes, nil
}

// spanChanges is [Repo.SpanChanges].
func (o *objects) spanChanges(ctx context.Context, spans []Span) (all map[string][]FileChange, err error) {
	all = map[string][]FileChange{}
	for _, span := range spans {
		if all[span.To], err = o.changes(ctx, span); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// fileIDs is [Repo.FileIDs].
func (o *objects) fileIDs(ctx context.Context, commit string, paths []string) (map[string]string, error) {
	if commit == "" || len(paths) > mostReads {
		return nil, errNotPlain
	}
	ids := map[string]string{}
	for _, path := range paths {
		var file treeEntry
		tree := commit
		for name := range strings.SplitSeq(path, "/") {
			entries, err := o.folder(ctx, tree)
			if err != nil {
				return nil, err
			}
			file, tree = entries[name].split()
		}
		if file.id != "" {
			ids[path] = file.version()
		}
	}
	return ids, nil
}

// leadsTo reports whether a few first parents lead from a commit back to another. A no proves nothing.
func (o *objects) leadsTo(commit, ancestor string) bool {
	const mostSteps = 32
	if exists(o.gitDir + "/shallow") { // Git may be told that a commit has no parents.
		return false
	}
	for range mostSteps {
		kind, content, err := o.loose(commit)
		if err != nil || kind != plumbing.CommitObject {
			return false
		} else if commit == ancestor {
			return true
		}
		commit = header(content, "parent")
	}
	return false
}
