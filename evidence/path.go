package evidence

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Path is a slash-separated relative path. It may hold any bytes that a file name can.
type Path string

// MarshalText returns p as it is, unless it is not valid UTF-8 or starts with a double quote.
// Then it is quoted as a Go string, because JSON would replace the invalid bytes.
func (p Path) MarshalText() ([]byte, error) {
	if !utf8.ValidString(string(p)) || strings.HasPrefix(string(p), `"`) {
		return strconv.AppendQuoteToASCII(nil, string(p)), nil
	}
	return []byte(p), nil
}

// UnmarshalText reverses [Path.MarshalText].
func (p *Path) UnmarshalText(text []byte) error {
	name := string(text)
	if strings.HasPrefix(name, `"`) {
		var err error
		if name, err = strconv.Unquote(name); err != nil {
			return fmt.Errorf("quoted path %q: %w", text, err)
		}
	}
	*p = Path(name)
	return nil
}

// valid reports whether p is clean, stays inside its tree and out of .git.
func (p Path) valid() bool {
	for name := range strings.SplitSeq(string(p), "/") {
		if name == "" || name == "." || name == ".." || name == ".git" {
			return false
		}
	}
	return strings.IndexByte(string(p), 0) < 0
}

// within reports whether p is folder or lies beneath it.
func (p Path) within(folder Path) bool {
	return strings.HasPrefix(string(p), string(folder)) && (len(p) == len(folder) || p[len(folder)] == '/')
}

// In spells p as a file of a repository.
func (p Path) In(repo string) Path { return Path(repo) + "/" + p }

// Split undoes [Path.In].
func (p Path) Split() (repo string, path Path) {
	repo, rest, _ := strings.Cut(string(p), "/")
	return repo, Path(rest)
}

// Strings converts paths for a message or for git.
func Strings(paths []Path) []string {
	out := make([]string, len(paths))
	for i, p := range paths {
		out[i] = string(p)
	}
	return out
}

// Paths undoes [Strings].
func Paths(names []string) []Path {
	out := make([]Path, len(names))
	for i, name := range names {
		out[i] = Path(name)
	}
	return out
}
