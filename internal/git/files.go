package git

import (
	"os"
	"path/filepath"
	"strings"
)

// Starting git costs far more than reading one of its small files. The functions here
// answer for the plainest layout only, and return "" for any other, such as packed refs, reftable
// or a .git that is a file. The caller then asks git.

func isObjectID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

// readLine returns the line of a small regular file. It opens nothing else, because a FIFO would block.
func readLine(path string) string {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 8<<10 {
		return ""
	}
	data, _ := os.ReadFile(path)
	if line, whole := strings.CutSuffix(string(data), "\n"); whole {
		return line
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !isMissing(err)
}

// plainDir returns the .git folder of a main working tree whose refs are files.
func (r Repo) plainDir() string {
	dir := filepath.Join(r.Dir, ".git")
	if r.GitDir != "" || !filepath.IsAbs(dir) || !exists(dir+"/HEAD") || exists(dir+"/commondir") || exists(dir+"/reftable") {
		return ""
	}
	return dir
}

// plainHead returns the branch that such a tree has checked out, and its tip.
func (r Repo) plainHead() (branch, tip string) {
	dir := r.plainDir()
	if dir == "" {
		return "", ""
	}
	branch, ok := strings.CutPrefix(readLine(dir+"/HEAD"), "ref: refs/heads/")
	if !ok || checkPaths([]string{branch}) != nil {
		return "", ""
	}
	if tip = readLine(dir + "/refs/heads/" + branch); !isObjectID(tip) {
		return "", ""
	}
	return branch, tip
}

// DetachedAt reports whether a linked worktree's HEAD file names just that commit. A no proves
// nothing: [Repo.Head] knows the other ways to keep a HEAD.
func (r Repo) DetachedAt(commit string) bool {
	return r.GitDir != "" && holdsLine(filepath.Join(r.GitDir, "HEAD"), commit)
}

// holdsLine reports whether path is a regular file of just that line.
func holdsLine(path, line string) bool {
	return line != "" && readLine(path) == line
}
