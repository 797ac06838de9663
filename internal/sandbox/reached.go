package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/lazy"
)

var (
	// failedToRead matches how programs say that they could not read a file or load a module.
	failedToRead = lazy.Regexp(`(?i)permission denied|EACCES|no such file|ENOENT|not found|(can't|cannot|could not) (find|open|read|resolve)|no module named`)
	pythonModule = lazy.Regexp(`No module named '(\w+)'`)
	pathEnd      = lazy.Regexp("[\\s'\"`:,;)]|$")
)

// Reached returns a path of Source that a failed command tried to read, going by its output, or "".
// The kernel does not say what it denied. dir is where the command ran.
func (p *Policy) Reached(output, dir string) string {
	if p == nil || len(p.Source) == 0 {
		return ""
	}
	var complaints string
	for line := range strings.Lines(output) {
		if failedToRead().MatchString(line) {
			complaints += line
		}
	}
	if complaints == "" {
		return ""
	}
	if named := p.sourceIn(complaints); len(named) > 0 {
		return named[0]
	}
	if linked := p.linkedSource(complaints, dir, map[string]bool{}); linked != "" {
		return linked
	}
	return p.editableSource(complaints, dir)
}

// isSource reports whether a path without links exists, and is source that cannot be read.
func (p *Policy) isSource(path string) bool {
	_, err := os.Lstat(path)
	return err == nil && deepest(p.Source, path) > deepest(p.BesideSource, path)
}

// deepest returns the length of the longest of the trees that holds path, or 0.
func deepest(trees []string, path string) (length int) {
	for _, tree := range trees {
		if len(tree) > length && Within(tree, path) {
			length = len(tree)
		}
	}
	return length
}

// sourceIn returns the source that a text names by absolute path.
func (p *Policy) sourceIn(text string) (paths []string) {
	for _, tree := range p.Source {
		for _, rest := range strings.Split(text, tree)[1:] {
			if path := Resolve(tree + rest[:pathEnd().FindStringIndex(rest)[0]]); p.isSource(path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// linkedSource returns where a symlink beneath dir leads, if that is source and the complaints name
// the link. It follows links to what lies beside the source, such as a shared node_modules.
func (p *Policy) linkedSource(complaints, dir string, seen map[string]bool) (found string) {
	seen[dir] = true
	_ = filepath.WalkDir(dir, func(link string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() != fs.ModeSymlink {
			return nil
		}
		target := Resolve(link)
		named := regexp.MustCompile(`(^|[\s'"/])` + regexp.QuoteMeta(strings.ToValidUTF8(entry.Name(), "?")) + `[\s'"/:]`)
		if p.isSource(target) && named.MatchString(complaints) {
			found = target
		} else if !seen[target] && deepest(p.Source, target) > 0 && !p.isSource(target) && isFolder(target) {
			found = p.linkedSource(complaints, target, seen)
		}
		if found != "" {
			return fs.SkipAll
		}
		return nil
	})
	return found
}

// editableSource returns the source of a missing Python module, if an editable install leads there.
// In the sealed sandbox that source is absent, so Python names no path.
func (p *Policy) editableSource(complaints, dir string) string {
	module := pythonModule().FindStringSubmatch(complaints)
	if module == nil || !p.Sealed() {
		return ""
	}
	own, _ := filepath.Glob(dir + "/*/pyvenv.cfg") // At worst, the pattern finds nothing.
	venvs := []string{os.Getenv("VIRTUAL_ENV")}
	for _, file := range own {
		venvs = append(venvs, filepath.Dir(file))
	}
	for _, venv := range slices.DeleteFunc(venvs, func(venv string) bool { return venv == "" }) {
		files, _ := filepath.Glob(venv + "/lib/python*/site-packages/*.p[ty]*")
		for _, file := range files {
			if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() || info.Size() > 64<<10 {
				continue
			}
			text, _ := os.ReadFile(file)
			for _, path := range p.sourceIn(string(text)) {
				if filepath.Base(path) == module[1] || p.isSource(filepath.Join(path, module[1])) || p.isSource(filepath.Join(path, module[1]+".py")) {
					return path
				}
			}
		}
	}
	return ""
}
