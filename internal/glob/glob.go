// Package glob checks the globs that people write in contracts, configuration and review policies.
package glob

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

var (
	// separator finds a backslash that escapes no bracket, brace or question mark.
	separator = regexp.MustCompile(`\\[^\[\]{}?]`)
	pasted    = regexp.MustCompile(`^[\pZ“”‘’]|[\pZ”]$`)
	literal   = strings.NewReplacer("[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`, "?", `\?`, "*", "[*]")
)

// Literal returns the glob that matches a path, whatever characters that has.
func Literal(path string) string { return literal.Replace(path) }

// Check says what is wrong with a glob, and the fix. It refuses the spellings that would silently
// match nothing, because a glob that guards files would then guard none.
func Check(glob string) error {
	var why string
	switch plain := strings.TrimSuffix(strings.TrimPrefix(glob, "./"), "/"); {
	case separator.MatchString(glob):
		why = "has a backslash: separate folders with /"
	case !doublestar.ValidatePattern(glob) || !filepath.IsLocal(glob) || strings.HasPrefix(glob, "~/"):
		why = "is not a glob inside the repository: write it from the top, as in src/**"
	case strings.HasPrefix(glob, "!"):
		why = "starts with !, and a glob cannot take files away: list only what is meant"
	case pasted.MatchString(glob):
		why = "has a space or a curly quote around it: remove that"
	case plain != "" && plain != path.Clean(plain):
		why = fmt.Sprintf("would match nothing: write %q", path.Clean(plain))
	default:
		return nil
	}
	return fmt.Errorf("%q %s", glob, why)
}
