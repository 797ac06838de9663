package instructions

import (
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// files are a commit's. A content of "-> TARGET" is a symlink.
type files map[string]string

func (f files) read(path string) (string, bool, error) {
	content, found := f[path]
	if !found {
		return "", false, fs.ErrNotExist
	}
	content, link := strings.CutPrefix(content, "-> ")
	return content, link, nil
}

var rulesAndGaps = regexp.MustCompile(`RULE-\w+|left out: \w+ \w+ \w+`)

func TestGather(t *testing.T) {
	for name, test := range map[string]struct {
		files
		want string
	}{
		"none": {files{"README.md": "RULE-no"}, ""},
		"every name": {files{"GEMINI.md": "RULE-d", ".claude/CLAUDE.md": "RULE-c", "CLAUDE.md": "RULE-b", "AGENTS.md": "RULE-a"},
			"RULE-a RULE-b RULE-c RULE-d"},
		"an import of a file that is given anyway": {files{"AGENTS.md": "RULE-a", "CLAUDE.md": "@AGENTS.md\nRULE-b"}, "RULE-a RULE-b"},
		"a link and a copy":                        {files{"AGENTS.md": "RULE-a\n", "CLAUDE.md": "-> AGENTS.md", "GEMINI.md": "\ufeffRULE-a\r\n"}, "RULE-a"},
		"a linked folder":                          {files{".claude": "-> tools/ai", "tools/ai/CLAUDE.md": "@more.md", "tools/ai/more.md": "RULE-a"}, "RULE-a"},
		"imports of imports, in a circle": {files{"CLAUDE.md": "@./docs/a.md", "docs/a.md": "RULE-a @b.md", "docs/b.md": "RULE-b @../CLAUDE.md"},
			"RULE-a RULE-b"},
		"imports in sentences": {files{"CLAUDE.md": "See @a.md, (@b.md) and @my\\ c.md#top.\r\n", "a.md": "RULE-a", "b.md": "RULE-b", "my c.md": "RULE-c"},
			"RULE-a RULE-b RULE-c"},
		"no imports": {files{"CLAUDE.md": "me@a.md `@a.md` @someone @docs\n````\n```\n@a.md\n````\n@b.md", "a.md": "RULE-no", "b.md": "RULE-b", "docs/x": ""},
			"RULE-b"},
		"outside": {files{"CLAUDE.md": "@../a @/etc/passwd @~/b @link", "link": "-> /etc/hosts", "etc/passwd": "RULE-no"},
			strings.TrimSpace(strings.Repeat("left out: it leads outside ", 4))},
		"secrets": {files{"CLAUDE.md": "@.env @link @notes", ".env": "RULE-no", "link": "-> id_rsa", "id_rsa": "RULE-no", "notes": "-----BEGIN PRIVATE KEY RULE-no"},
			strings.TrimSpace(strings.Repeat("left out: it may hold ", 3))},
		"a picture":        {files{"CLAUDE.md": "@a.png", "a.png": "\x89PNG\x00RULE-no"}, "left out: it is not"},
		"a link to itself": {files{"AGENTS.md": "-> AGENTS.md", "CLAUDE.md": "RULE-a"}, "RULE-a"},
		"too much": {files{"AGENTS.md": "RULE-a", "CLAUDE.md": "RULE-no" + strings.Repeat(".", Limit), "GEMINI.md": "RULE-b"},
			"RULE-a left out: the instructions would RULE-b"},
		"nested": {files{"src/a/CLAUDE.md": "RULE-c", "src/AGENTS.md": "RULE-b", "AGENTS.md": "RULE-a", "docs/AGENTS.md": "RULE-no", "src/vendor/x/AGENTS.md": "RULE-no"},
			"RULE-a RULE-b RULE-c"},
		"the same words for two folders": {files{"src/a/AGENTS.md": "RULE-a", "src/b/AGENTS.md": "RULE-a", "src/b/CLAUDE.md": "RULE-a"}, "RULE-a RULE-a"},
	} {
		text, err := Gather(test.read, InScope(slices.Collect(maps.Keys(test.files)), []string{"src/**"}))
		if got := strings.Join(rulesAndGaps.FindAllString(text, -1), " "); got != test.want || err != nil {
			t.Errorf("%s: got %q (%v), want %q", name, got, err, test.want)
		}
	}
}

func TestReaches(t *testing.T) {
	for glob, want := range map[string]bool{
		"**": true, ".": true, "src": true, "./src/": true, "src/a/b/c.go": true, "src/*/*.go": true, "**/*.md": true, "{src/a,lib}/**": true, "{src,lib}/a": true,
		"*.md": false, "src/b/**": false, "src/*.go": false, "lib": false, "srcs/**": false,
	} {
		if got := reaches(glob, "src/a"); got != want {
			t.Errorf("%s reaches src/a: %v", glob, got)
		}
	}
}
