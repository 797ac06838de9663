package testreport

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/excerpt"
)

// separator stands between a package, file or suite and the name of a test in it.
const separator = "::"

// result is one appearance of a test in a report.
type result struct {
	outcome   Outcome
	undefined bool
	output    string
}

// A tally gathers what a reader finds, and gives each test its name.
type tally struct {
	withoutRoot      *strings.Replacer
	results          map[string][]result
	broken           map[string]string // the excerpt, by part
	crashed, parents map[string]bool
	count            int // of results and broken parts
	failed           int
	unplaced         bool
}

func newTally(root string) *tally {
	var pairs []string
	if root = filepath.Clean(root); filepath.IsAbs(root) && root != "/" {
		forms := []string{root, disk.Physical(root)}
		// One form may hold the other, as /private/tmp holds /tmp.
		slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) })
		for _, form := range forms {
			inGo := strings.ReplaceAll(form, " ", "_") // as the name of a subtest has it
			pairs = append(pairs, form+"/", "", form, ".", inGo+"/", "", inGo, ".")
		}
	}
	return &tally{
		withoutRoot: strings.NewReplacer(pairs...),
		results:     map[string][]result{},
		broken:      map[string]string{},
		crashed:     map[string]bool{},
		parents:     map[string]bool{},
	}
}

// name makes one line of valid UTF-8 that does not depend on where the checkout is.
func (t *tally) name(text string) string {
	text = strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, t.withoutRoot.Replace(text)))
	if len(text) <= maxName {
		return text
	}
	digest := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%s…%x", strings.ToValidUTF8(text[:maxName-40], ""), digest[:16])
}

func (t *tally) excerpt(output string) string {
	return strings.Clone(excerpt.Of(strings.ToValidUTF8(t.withoutRoot.Replace(withoutColour(output)), "\uFFFD")))
}

// qualify puts a name into a part, which may be empty.
func qualify(part, name string) string {
	if part == "" {
		return name
	}
	return part + separator + name
}

// add records a test of a part.
func (t *tally) add(part, name string, r result) {
	t.count++
	output := r.output
	r.output = ""
	if r.outcome == Failed {
		if t.failed++; t.failed <= maxExcerpts {
			r.output = t.excerpt(output)
		}
	}
	name = t.name(qualify(part, name))
	t.results[name] = append(t.results[name], r)
}

func (t *tally) partName(part string) string { return cmp.Or(t.name(part), describe("the tests")) }

// addCrashed records a part whose run was cut short, or failed outside its tests.
func (t *tally) addCrashed(part, output string) {
	t.crashed[t.partName(part)] = true
	t.addBroken(part, output)
}

// addBroken records a part that did not build or load.
func (t *tally) addBroken(part, output string) {
	part = t.partName(part)
	if _, known := t.broken[part]; known {
		return
	}
	t.count++
	t.broken[part] = ""
	if len(t.broken) <= maxExcerpts {
		t.broken[part] = t.excerpt(output)
	}
}

// report numbers the repeats of a name with the best outcomes first. So their order does not matter, and
// when one of them goes or is skipped, the last number shows it.
func (t *tally) report() *Report {
	report := &Report{
		Tests:    make(map[string]Outcome, t.count),
		Broken:   slices.Sorted(maps.Keys(t.broken)),
		Crashed:  slices.Sorted(maps.Keys(t.crashed)),
		Parents:  slices.Sorted(maps.Keys(t.parents)),
		Failures: map[string]string{},
		Unplaced: t.unplaced,
	}
	for name, results := range t.results {
		slices.SortStableFunc(results, func(a, b result) int { return a.rank() - b.rank() })
		number := 1
		for i, r := range results {
			key := name
			for i > 0 && t.results[key] != nil { // A test may really be called "name #2".
				number++
				key = fmt.Sprintf("%s #%d", name, number)
			}
			report.Tests[key] = r.outcome
			if r.undefined {
				report.Undefined = append(report.Undefined, key)
			}
			if r.output != "" {
				report.Failures[key] = r.output
			}
		}
	}
	slices.Sort(report.Undefined)
	for part, output := range t.broken {
		if output != "" {
			report.Failures[part] = output
		}
	}
	if len(report.Failures) == 0 {
		report.Failures = nil
	}
	return report
}

// rank puts Failed before Skipped, so that a repeat that is mended passes under the number that failed.
func (r result) rank() int {
	switch {
	case r.outcome == Passed:
		return 0
	case r.undefined:
		return 1
	case r.outcome == Failed:
		return 2
	}
	return 3
}
