package sandbox

import (
	"os"
	"path/filepath"
	"strings"
)

// places is Resolve for the paths of one policy, which share most of their folders.
type places map[string]string

func (seen places) resolve(path string) string {
	path, err := filepath.Abs(path)
	if place, ok := seen[path]; ok || err != nil {
		return place
	}
	place := filepath.Join(seen.resolve(filepath.Dir(path)), filepath.Base(path))
	if _, err := os.Readlink(place); err == nil {
		place = Resolve(place)
	}
	seen[path] = place
	return place
}

// Resolve returns the place that a path leads to, or will lead to once it has been made.
func Resolve(path string) string {
	const maxLinks = 40
	path, _ = filepath.Abs(path)
	return resolve(path, maxLinks)
}

func resolve(path string, links int) string {
	if found, err := filepath.EvalSymlinks(path); err == nil {
		return found
	}
	if path == filepath.Dir(path) {
		return path
	}
	dir := resolve(filepath.Dir(path), links)
	path = filepath.Join(dir, filepath.Base(path))
	target, err := os.Readlink(path)
	if err != nil || links == 0 {
		return path
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(dir, target)
	}
	return resolve(target, links-1)
}

// Within reports whether path is tree or lies beneath it. Both are clean and absolute.
func Within(tree, path string) bool {
	return path == tree || strings.HasPrefix(path, strings.TrimSuffix(tree, "/")+"/")
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
