package git

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/zeebo/blake3"
)

// systemFilesInEtc reports whether git is a Linux distribution's own. Any other keeps its system's files where it likes.
func systemFilesInEtc() bool {
	program, _ := exec.LookPath("git")
	info, err := os.Lstat(program)
	return runtime.GOOS == "linux" && (program == "/usr/bin/git" || program == "/bin/git") && err == nil && info.Mode().IsRegular()
}

// userFile is where git looks for one of the user's files under the XDG rules.
func userFile(name string) string {
	return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), os.Getenv("HOME")+"/.config"), "git", name)
}

// configSources returns a digest of all that git's configuration is read from, but for what that includes.
// It is "" where the sources are not known for sure.
func (r Repo) configSources() string {
	dir := r.plainDir()
	if dir == "" || !systemFilesInEtc() {
		return ""
	}
	variables := slices.DeleteFunc(os.Environ(), func(variable string) bool { return !strings.HasPrefix(variable, "GIT_CONFIG_") })
	hash := blake3.New()
	_, _ = fmt.Fprintf(hash, "%q", variables)
	for _, file := range []string{
		cmp.Or(os.Getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"), cmp.Or(os.Getenv("GIT_CONFIG_GLOBAL"), os.Getenv("HOME")+"/.gitconfig"),
		userFile("config"), dir + "/config", dir + "/config.worktree",
	} {
		if file == os.DevNull {
			continue
		}
		content, err := readRegular(file)
		if !filepath.IsAbs(file) || err != nil && !isMissing(err) {
			return ""
		}
		_, _ = fmt.Fprintf(hash, "%s\x00%d\x00%s", file, len(content), content)
	}
	return string(hash.Sum(nil))
}
