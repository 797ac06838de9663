package glob

import (
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	for want, globs := range map[string][]string{
		"":                 {".", "./", "**", "src", "src/", "./src/**", "my é 😀/*.{c,h}", `app/\[id\]/**`, "~*", "./!a", "[*]"},
		"backslash":        {`src\**`, `src\lib`, `.\src`},
		"inside the repo":  {"", "/src", "../x", "~/x", "src/[", `src\`},
		"take files away":  {"!src/gen"},
		"curly quote":      {"“src/**”", "‘src’", "src ", "\u00a0src"},
		`write "src/a/**"`: {"src//a/**", "src/./a/**", "lib/../src/a/**"},
	} {
		for _, glob := range globs {
			if err := Check(glob); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v, want %q", glob, err, want)
			}
		}
	}
}
