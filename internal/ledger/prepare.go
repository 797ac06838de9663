package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/disk"
)

// LostError reports a store that once had records, and has none left.
type LostError struct {
	// Mark is the file that remembers them. Without it the store is simply new.
	Mark string
}

func (e *LostError) Error() string {
	return "the records are gone, though " + e.Mark + " says that there were some"
}

// Prepare makes sure that git ignores the store's folder, and that `git clean` spares it. Call it
// before anything is written there. It fails with a *LostError, so that no write covers up a loss.
func (s Store) Prepare() error {
	if err := s.CheckPresent(); err != nil {
		return err
	}
	if err := writeIfMissing(filepath.Join(s.Dir, ".gitignore"), "*\n"); err != nil {
		return fmt.Errorf("make git ignore %s: %w", s.Dir, err)
	}
	s.protect()
	return nil
}

// CheckPresent fails with a *LostError if the store's records were removed. It writes nothing.
func (s Store) CheckPresent() error {
	// The mark is read first, because a writer makes it second.
	gitDir := s.gitDir()
	if gitDir == "" || disk.Gone(filepath.Join(gitDir, markFile)) || s.hasStreams() {
		return nil
	}
	return &LostError{filepath.Join(gitDir, markFile)}
}

// markFile lies in the git folder, which outlives any cleaning, and which a clone does not copy.
const markFile = "runagent-has-records"

func (s Store) hasStreams() bool {
	_, err := os.Stat(filepath.Join(s.Dir, "ledger"))
	return !errors.Is(err, fs.ErrNotExist)
}

// top is the working tree that a store lies in, two folders down.
func (s Store) top() string { return filepath.Dir(filepath.Dir(s.Dir)) }

// gitDir returns the git folder of that working tree, or "" if it is none.
func (s Store) gitDir() string {
	dotGit := filepath.Join(s.top(), ".git")
	info, err := os.Stat(dotGit)
	switch {
	case err == nil && info.IsDir():
		return dotGit
	case err == nil && info.Mode().IsRegular():
		return pathIn(dotGit, "gitdir: ")
	}
	return ""
}

// pathIn returns the existing path that one of git's one-line files leads to, or "".
func pathIn(file, prefix string) string {
	text, err := os.ReadFile(file)
	path := strings.TrimPrefix(strings.TrimRight(string(text), "\r\n"), prefix)
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(file), path)
	}
	if err != nil || disk.Gone(path) {
		return ""
	}
	return path
}

// protect leaves the mark, and makes the store an empty repository, which `git clean -xfd` and
// `git stash --all` pass over. A git folder that cannot be written stops no record: the next write tries again.
func (s Store) protect() {
	gitDir := s.gitDir()
	if gitDir == "" {
		return
	}
	name, _ := filepath.Rel(s.top(), s.Dir) // One is above the other.
	if s.hasStreams() {
		_ = writeIfMissing(filepath.Join(gitDir, markFile), "runagent has kept records in "+name+".\n")
	}
	// git does not read the .gitignore of an inner repository, and `git add -A` fails on one that
	// is not ignored. Behind a link the store may lie in a repository whose rules are not ours to change.
	behindLink := disk.Physical(s.Dir) != filepath.Join(disk.Physical(s.top()), name)
	if behindLink || exclude(gitDir, "/"+name+"/") != nil {
		return
	}
	// It is bare, so that no git command that is run inside takes the records for its files.
	// HEAD is last, because it completes the repository.
	inner := filepath.Join(s.Dir, ".git")
	for _, file := range [][2]string{
		{"config", "[core]\n\trepositoryformatversion = 0\n\tbare = true\n"},
		{"objects/.keep", ""},
		{"refs/.keep", ""},
		{"HEAD", "ref: refs/heads/none\n"},
	} {
		if writeIfMissing(filepath.Join(inner, file[0]), file[1]) != nil {
			return
		}
	}
}

// exclude adds a line to a repository's own ignore rules, unless they have it.
func exclude(gitDir, line string) error {
	if commonDir := pathIn(filepath.Join(gitDir, "commondir"), ""); commonDir != "" {
		gitDir = commonDir
	}
	file := filepath.Join(gitDir, "info", "exclude")
	rules, _ := os.ReadFile(file) // Appending reports a file that cannot be used.
	if slices.Contains(strings.Fields(string(rules)), line) {
		return nil
	}
	if len(rules) > 0 && rules[len(rules)-1] != '\n' {
		line = "\n" + line
	}
	return fill(file, os.O_APPEND, []byte(line+"\n"))
}

func writeIfMissing(file, text string) error {
	if _, err := os.Stat(file); err == nil {
		return nil
	}
	return disk.WriteFile(file, []byte(text))
}
