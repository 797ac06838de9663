package git

import (
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	// mostFiles is how many are laid or examined without git. Each object that is written costs a sync.
	mostFiles = 16
	// layAsks is how many packed folders that may ask for. Each is cheaper than reading a whole tree into an index.
	layAsks = 4
)

// plainSettings reports whether nothing outside the tree has a say in how a file or an object is stored.
func (o *objects) plainSettings(ctx context.Context) bool {
	if o.gitDir == "" || !systemFilesInEtc() ||
		slices.ContainsFunc([]string{"/etc/gitattributes", userFile("attributes"), o.gitDir + "/info/attributes"}, exists) {
		return false
	}
	config, err := o.repo.config(ctx)
	return err == nil && !slices.ContainsFunc(config, func(s setting) bool {
		return strings.HasPrefix(s.key, "extensions.") || s.key == "core.autocrlf" && s.value != "false" ||
			slices.Contains([]string{"core.attributesfile", "attr.tree", "core.sharedrepository", "core.createobject"}, s.key)
	})
}

// byFolder divides paths into the names at the top, and the paths within each folder there.
func byFolder(paths []string) (names []string, beneath map[string][]string) {
	beneath = map[string][]string{}
	for _, path := range paths {
		if name, rest, deeper := strings.Cut(path, "/"); deeper {
			beneath[name] = append(beneath[name], rest)
		} else {
			names = append(names, name)
		}
	}
	return names, beneath
}

// withoutAttributes reports whether the paths surely have no attribute, neither by the files in dir nor by tree.
func (o *objects) withoutAttributes(ctx context.Context, tree, dir string, paths []string) bool {
	if len(paths) > mostFiles || !o.plainSettings(ctx) {
		return false
	}
	files := []string{".gitattributes"}
	for folder := range parentSet(paths) {
		files = append(files, folder+"/.gitattributes")
	}
	if slices.ContainsFunc(files, func(file string) bool { return exists(filepath.Join(dir, file)) }) {
		return false
	}
	found, err := o.fileIDs(ctx, tree, files)
	return err == nil && len(found) == 0
}

// plainPath reports whether git takes a path on every file system, whatever it is told to protect.
func plainPath(path string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyz0123456789._-+@/"
	path = strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, path)
	return strings.Trim(path, letters) == "" && !strings.Contains("/"+path+"/", "/.git.") && !strings.Contains("/"+path+"/", "/.git/")
}

// lay is [Repo.Lay] for a few small, regular files that are stored as they are.
func (o *objects) lay(ctx context.Context, base, from string, paths []string) (string, error) {
	if slices.ContainsFunc(paths, func(path string) bool { return !plainPath(path) }) || !o.withoutAttributes(ctx, base, from, paths) {
		return "", errNotPlain
	}
	tree, err := o.layFolder(ctx, base, from, "", paths)
	if tree == "" {
		return "", errNotPlain
	}
	return tree, err
}

// layFolder lays the paths within one folder, whose own path is prefix. It returns "" if nothing is left there.
func (o *objects) layFolder(ctx context.Context, base, from, prefix string, paths []string) (string, error) {
	entries, err := o.folder(ctx, base)
	if err != nil {
		return "", err
	}
	names, beneath := byFolder(paths)
	for _, name := range names {
		if old := entries[name].mode; beneath[name] != nil || old != "" && old != modeFile && old != modeExecutable {
			return "", errNotPlain
		}
		if entries[name], err = o.storeFile(from, prefix+name); err != nil {
			return "", err
		}
	}
	for name, inner := range beneath {
		file, tree := entries[name].split()
		if file.id != "" {
			return "", errNotPlain
		}
		if tree, err = o.layFolder(ctx, tree, from, prefix+name+"/", inner); err != nil {
			return "", err
		}
		entries[name] = treeEntry{modeTree, tree}
	}
	maps.DeleteFunc(entries, func(_ string, entry treeEntry) bool { return entry.id == "" })
	if len(entries) == 0 {
		return "", nil
	}
	inTreeOrder := func(a, b string) int { return strings.Compare(entries[a].sortName(a), entries[b].sortName(b)) }
	var content []byte
	for _, name := range slices.SortedFunc(maps.Keys(entries), inTreeOrder) {
		if content, err = hex.AppendDecode(fmt.Appendf(content, "%s %s\x00", entries[name].mode, name), []byte(entries[name].id)); err != nil {
			return "", err
		}
	}
	return o.write(plumbing.TreeObject, content)
}

// storeFile returns the zero entry for a file that is absent.
func (o *objects) storeFile(from, path string) (entry treeEntry, err error) {
	info, err := lstatIn(from, path)
	if err != nil || info == nil {
		return entry, err
	} else if !info.Mode().IsRegular() {
		return entry, errNotPlain
	}
	content, err := readRegular(filepath.Join(from, path))
	if err != nil {
		return entry, err
	}
	if entry.mode = modeFile; info.Mode()&0o100 != 0 {
		entry.mode = modeExecutable
	}
	entry.id, err = o.write(plumbing.BlobObject, content)
	return entry, err
}

// commit is [Repo.CommitTree] into a store of runagent's own, for a tree and a parent that are known to be there.
func (o *objects) commit(ctx context.Context, tree, message, parent string) (string, error) {
	dated := os.Getenv("GIT_AUTHOR_DATE")+os.Getenv("GIT_COMMITTER_DATE") != ""
	if kind, _, err := o.loose(tree); err != nil || kind != plumbing.TreeObject || o.repo.store == "" || !isObjectID(parent) ||
		dated || !utf8.ValidString(message) || strings.Contains(message, "\x00") || !o.plainSettings(ctx) {
		return "", errNotPlain
	}
	now := time.Now()
	by := fmt.Sprintf("%s <%s> %d %s", ownName, ownEmail, now.Unix(), now.Format("-0700"))
	return o.write(plumbing.CommitObject, fmt.Appendf(nil, "tree %s\nparent %s\nauthor %s\ncommitter %[3]s\n\n%s", tree, parent, by, message))
}
