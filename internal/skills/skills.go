// Package skills reads skills and subagents from a commit or a folder, and writes a run's copy of them.
package skills

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// The limits on all the skills of a run together, and again on its subagents.
const (
	maxFiles = 2000
	maxBytes = 32 << 20
	maxDepth = 12
)

var errTooLarge = fmt.Errorf("it does not fit in the %d files and %d MiB that a run may be given", maxFiles, maxBytes>>20)

// Item is a skill or a subagent.
type Item struct {
	Name string `json:"name"`
	// From says where it was found, and Digest covers its files as the run gets them.
	From   string `json:"from"`
	Digest string `json:"sha256"`

	files []file
}

type file struct {
	path       string
	executable bool
	data       []byte
}

// Set gathers skills, or subagents. Of two with one name, it keeps the first.
type Set struct {
	Items []Item
	// LeftOut has a line for each that could not be taken, with the reason.
	LeftOut []string
	// SubagentKeys are the keys of front matter that a subagent keeps beside its name and description.
	// They may only take tools away, or set limits.
	SubagentKeys []string

	used usage
}

type usage struct{ files, bytes int }

// AddSkills takes each folder in dir that has a SKILL.md, or dir itself if it has one. label names the source.
// Like AddSubagents, it returns an error only if the source cannot be read.
func (s *Set) AddSkills(from Source, label, dir string) error {
	return s.search(from, label, dir, 0, func(at string, n node) (name string, err error) {
		if !slices.Contains(n.names, "SKILL.md") {
			return "", nil
		}
		name = path.Base(path.Join(label, at))
		return name, s.add(from, label, at, name, name, name+"/SKILL.md", skillKeys)
	})
}

// AddSubagents takes each Markdown file beneath dir that starts with front matter, and each in Codex's TOML.
func (s *Set) AddSubagents(from Source, label, dir string) error {
	keys := append([]string{"name", "description"}, s.SubagentKeys...)
	return s.search(from, label, dir, 0, func(at string, n node) (name string, err error) {
		ending := path.Ext(at)
		name = strings.TrimSuffix(strings.TrimSuffix(path.Base(at), ending), ".agent")
		if n.dir || ending != ".md" && ending != ".toml" || strings.EqualFold(name, "README") {
			return "", nil
		}
		return name, s.add(from, label, at, name, name+".md", name+".md", keys)
	})
}

// search offers take what is at a path, and then what is beneath it unless take names it.
func (s *Set) search(from Source, label, at string, depth int, take func(string, node) (string, error)) error {
	_, n, err := follow(from, at)
	name := ""
	if err == nil && n.exists {
		name, err = take(at, n)
	}
	if _, unusable := errors.AsType[unusableError](err); unusable || errors.Is(err, errTooLarge) {
		s.LeftOut = append(s.LeftOut, fmt.Sprintf("%s: %v", path.Join(label, at), err))
		return nil
	}
	if err != nil || name != "" || depth == 3 {
		return err
	}
	for _, inner := range n.names {
		if err := s.search(from, label, path.Join(at, inner), depth+1, take); err != nil {
			return err
		}
	}
	return nil
}

// add takes the file or folder at a path, to be written as `as`. Its file main keeps only keys of its front matter.
func (s *Set) add(from Source, label, at, name, as, main string, keys []string) error {
	if slices.ContainsFunc(s.Items, func(old Item) bool { return strings.EqualFold(old.Name, name) }) {
		return nil
	}
	if !filepath.IsLocal(name) || name == "." {
		return unusableError("it has no name")
	}
	used := s.used
	files, err := gather(from, at, as, &used)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(files, func(f file) bool { return f.path == main })
	if i < 0 {
		return unusableError(main + " is not a file")
	}
	if as == main && path.Ext(at) == ".toml" {
		if files[i].data, err = fromCodex(files[i].data); err != nil {
			return err
		}
	}
	if files[i].data, err = keepKeys(files[i].data, name, keys); err != nil {
		return err
	}
	if item := newItem(name, path.Join(label, at), files); as != main || !item.takesNoTasks() {
		s.used, s.Items = used, append(s.Items, item)
	}
	return nil
}

func newItem(name, from string, files []file) Item {
	sum := sha256.New()
	for _, f := range files {
		_, _ = fmt.Fprintf(sum, "%q %t %d\n%s", f.path, f.executable, len(f.data), f.data) // A hash takes all.
	}
	return Item{Name: name, From: from, Digest: fmt.Sprintf("%x", sum.Sum(nil)), files: files}
}

// gather reads the files at a path, with what its links lead to in their place.
func gather(from Source, at, as string, used *usage) (files []file, err error) {
	resolved, n, err := follow(from, at)
	switch used.files++; {
	case err != nil || !n.exists:
		return nil, err
	case used.files > maxFiles:
		return nil, errTooLarge
	case strings.Count(as, "/") > maxDepth:
		return nil, unusableError(fmt.Sprintf("it is more than %d folders deep, or has a link to itself", maxDepth))
	case !n.dir:
		data, fits, err := from.read(resolved, maxBytes-used.bytes)
		if err == nil && !fits {
			err = errTooLarge
		}
		used.bytes += len(data)
		return []file{{as, n.executable, data}}, err
	}
	for _, name := range n.names {
		inner, err := gather(from, path.Join(resolved, name), as+"/"+name, used)
		if err != nil {
			return nil, err
		}
		files = append(files, inner...)
	}
	return files, nil
}

// Write makes dir hold the items, and nothing else.
func Write(dir string, items []Item) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	for _, item := range items {
		for _, f := range item.files {
			to, mode := filepath.Join(dir, f.path), os.FileMode(0o600)
			if f.executable {
				mode = 0o700
			}
			if err := errors.Join(os.MkdirAll(filepath.Dir(to), 0o700), os.WriteFile(to, f.data, mode)); err != nil {
				return fmt.Errorf("copy %s for the run: %w", item.From, err)
			}
		}
	}
	return nil
}
