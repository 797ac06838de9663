package project

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"
)

// Tree is the committed files of a repository, which are all that a new worktree has.
type Tree struct {
	// Paths are from the top, with slashes, and sorted.
	Paths []string
	// Read returns the content of one of Paths.
	Read func(name string) (string, error)
}

func (t Tree) has(dir string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, found := slices.BinarySearch(t.Paths, path.Join(dir, name))
		return found
	})
}

// beneath lists the files in dir and its subfolders, by their paths from dir.
func (t Tree) beneath(dir string) (names []string) {
	if dir == "." {
		return t.Paths
	}
	first, _ := slices.BinarySearch(t.Paths, dir+"/")
	for _, file := range t.Paths[first:] {
		name, ok := strings.CutPrefix(file, dir+"/")
		if !ok {
			break
		}
		names = append(names, name)
	}
	return names
}

// holding lists the folders with a file whose name matches one of the patterns, parents first.
func (t Tree) holding(patterns ...string) (dirs []string) {
	for _, file := range t.Paths {
		if named(file, patterns...) {
			dirs = append(dirs, path.Dir(file))
		}
	}
	slices.Sort(dirs)
	slices.SortStableFunc(dirs, func(a, b string) int { return depth(a) - depth(b) })
	return slices.Compact(dirs)
}

// text returns a file without its byte order mark and carriage returns, or "" if there is none.
func (t Tree) text(dir, name string) (string, error) {
	if !t.has(dir, name) {
		return "", nil
	}
	text, err := t.Read(path.Join(dir, name))
	return strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n"), err
}

// mentions reports whether one of the files can be read and holds word.
func (t Tree) mentions(word, dir string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		text, _ := t.text(dir, name)
		return strings.Contains(text, word)
	})
}

var decoders = map[string]func([]byte, any) error{".json": json.Unmarshal, ".toml": toml.Unmarshal, ".yaml": yaml.Unmarshal}

// decode reads a JSON, TOML or YAML file into value, which a missing file leaves as it is.
func (t Tree) decode(dir, name string, value any) error {
	if !t.has(dir, name) {
		return nil
	}
	text, err := t.text(dir, name)
	if err == nil {
		err = decoders[path.Ext(name)]([]byte(text), value)
	}
	if err != nil {
		return fmt.Errorf("%s cannot be read (%w)", path.Join(dir, name), err)
	}
	return nil
}

// ignores reports whether the committed .gitignore files cover name. A person's own rules do not
// count, because other machines lack them.
func (t Tree) ignores(name string, isDir bool) bool {
	var patterns []gitignore.Pattern
	parts := strings.Split(name, "/")
	for i := range parts {
		text, _ := t.text(path.Join(parts[:i]...), ".gitignore")
		for line := range strings.SplitSeq(text, "\n") {
			if line != "" && !strings.HasPrefix(line, "#") {
				patterns = append(patterns, gitignore.ParsePattern(line, parts[:i]))
			}
		}
	}
	return gitignore.NewMatcher(patterns).Match(parts, isDir)
}

// named reports whether the last element of file matches one of the patterns.
func named(file string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, path.Base(file))
		return matched
	})
}

// within reports whether name is dir or lies beneath it.
func within(name, dir string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}

// relative returns the path from dir of a name beneath it.
func relative(name, dir string) string { return strings.TrimPrefix(name, dir+"/") }

// depth counts the folders in dir's path, and is 0 for the top.
func depth(dir string) int { return strings.Count(path.Join(dir, "file"), "/") }
