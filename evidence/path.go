package evidence

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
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

// Match reports whether any of the globs covers p. In a glob, * stays within one name and
// ** spans folders. A glob that names a folder, that is, one that ends in a slash or in a name
// without wildcards ("src", "src/", "./src", "**/testdata"), covers everything beneath it.
// "." and "**" cover everything; an empty glob covers nothing.
func Match(globs []string, p Path) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		matches, _ := matchGlob(glob, p)
		return matches
	})
}

// matchFolder reports whether one of the globs covers everything that could lie beneath p.
func matchFolder(globs []string, p Path) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		_, beneath := matchGlob(glob, p)
		return beneath
	})
}

func matchGlob(glob string, p Path) (matches, beneath bool) {
	if glob == "" {
		return false, false
	}
	for strings.HasPrefix(glob, "./") {
		glob = glob[2:]
	}
	if glob == "" || glob == "." || glob == "**" {
		return true, true
	}
	glob, folder := strings.CutSuffix(glob, "/")
	if plain := strings.TrimSuffix(glob, "/**"); !strings.ContainsAny(plain, `*?[{\`) {
		return p.within(Path(plain)), p.within(Path(plain))
	}
	last := glob[strings.LastIndexByte(glob, '/')+1:]
	if last != "**" && (folder || !strings.ContainsAny(last, "*?[")) {
		if matches, _ = doublestar.Match(glob, string(p)); matches {
			return true, true
		}
		glob, last = glob+"/**", "**"
	}
	matches, _ = doublestar.Match(glob, string(p)) // A malformed glob matches nothing.
	return matches, matches && last == "**"
}
