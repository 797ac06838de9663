package pointers

import (
	"path"
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/lazy"
)

var (
	literal = lazy.Regexp(`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\b\d+(?:\.\d+)?\b`)
	branch  = lazy.Regexp(`==|\.equals?\(|^\s*case\b|^\s*[("\d].*=>|\bif\b.*\bin\s*[(\[{]`)
)

// testLiterals knows the strings and numbers on each line of the tests. It reads them when first asked.
type testLiterals struct {
	src source
	// byRepo gives, for each literal, those of every line that has it.
	byRepo map[string]map[string][][]string
	// own holds those that a changed file had at the baseline, and ofInline those of its inline tests.
	own      map[*change]map[string][][]string
	ofInline map[*change]map[string][][]string
}

func newTestLiterals(src source) *testLiterals {
	return &testLiterals{src, map[string]map[string][][]string{}, map[*change]map[string][][]string{}, map[*change]map[string][][]string{}}
}

func literalsOf(line string) (found []string) {
	const mostOnALine = 20
	for _, text := range literal().FindAllString(line, mostOnALine) {
		found = append(found, strings.Trim(text, `"'`))
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func index(into map[string][][]string, line string) {
	const mostLinesOfOne = 200
	all := literalsOf(line)
	for _, text := range all {
		if len(into[text]) < mostLinesOfOne {
			into[text] = append(into[text], all)
		}
	}
}

// isSpecialCase reports whether an added line compares with values that are all on one line of a test, and
// of which the file lacked one. A single value must be too long to be there by chance.
func (t *testLiterals) isSpecialCase(c *change, line string) bool {
	if !branch().MatchString(line) {
		return false
	}
	values := literalsOf(line)
	if len(values) == 0 || len(values) == 1 && len(values[0]) < 3 {
		return false
	}
	if t.own[c] == nil {
		t.readOwn(c)
	}
	i := slices.IndexFunc(values, func(value string) bool {
		return t.own[c][value] == nil && !slices.Contains([]string{"", "0", "1"}, value)
	})
	if i < 0 {
		return false
	}
	repo, _ := c.Path.Split()
	if t.byRepo[repo] == nil {
		t.readTests(repo, path.Dir(c.name))
	}
	return slices.ContainsFunc(slices.Concat(t.byRepo[repo][values[i]], t.ofInline[c][values[i]]), func(onLine []string) bool {
		return !slices.ContainsFunc(values, func(value string) bool { return !slices.Contains(onLine, value) })
	})
}

func (t *testLiterals) readOwn(c *change) {
	t.own[c] = map[string][][]string{}
	t.ofInline[c] = map[string][][]string{}
	var inline inlineTests
	if c.language == rust {
		inline = findInlineTests(c.Before)
	}
	for i, line := range c.Before {
		if inline.has(i) {
			index(t.ofInline[c], line)
		} else {
			index(t.own[c], line)
		}
	}
}

// readTests reads as many of a repository's tests as fit in a budget, those in the folder near first.
func (t *testLiterals) readTests(repo, near string) {
	t.byRepo[repo] = map[string][][]string{}
	var nearby, others []evidence.Path
	for _, file := range t.src.paths(repo) {
		switch {
		case languageOf(string(file), nil) == notCode || !evidence.Match(t.src.tests(repo), file):
		case path.Dir(string(file)) == near:
			nearby = append(nearby, file)
		default:
			others = append(others, file)
		}
	}
	budget := 1 << 20
	for _, file := range slices.Concat(nearby, others) {
		for _, line := range t.src.read(file.In(repo)) {
			if budget -= len(line) + 1; budget < 0 {
				return
			}
			index(t.byRepo[repo], line)
		}
	}
}
