// Package linemerge merges an approved change onto a tip that changed the same files, as
// `merge: lines` allows, and repeats such a merge for whoever verifies it.
package linemerge

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/git"
)

// texts are the three versions of one file, as git holds them.
type texts struct{ baseline, reviewed, tip []byte }

// merge runs no merge driver. A union counts as clean only if it is the baseline with what each side added.
func (t texts) merge(ctx context.Context, union bool) (merged []byte, clean bool, err error) {
	merged, clean, err = git.MergeTexts(ctx, t.baseline, t.tip, t.reviewed, union)
	if !clean || !union {
		return merged, clean, err
	}
	baseline, reviewed, tip, all := lines(t.baseline), lines(t.reviewed), lines(t.tip), lines(merged)
	onlyAdded := holdsInOrder(reviewed, baseline) && holdsInOrder(tip, baseline)
	keptBoth := holdsInOrder(all, reviewed) && holdsInOrder(all, tip) && len(all) <= len(reviewed)+len(tip)-len(baseline)
	return merged, onlyAdded && keptBoth && !tearsApart(all, tip, reviewed, baseline), nil
}

// tearsApart reports whether a union has parted a line that only the first side added from the next,
// which both added. Git keeps one copy of a common ending, so the first side's entry would lose its own.
func tearsApart(union, first, second, baseline []string) bool {
	addedByFirst, addedBySecond := added(first, baseline), added(second, baseline)
	adjacent := map[[2]string]bool{}
	for i := 1; i < len(union); i++ {
		adjacent[[2]string{union[i-1], union[i]}] = true
	}
	for i := 1; i < len(first); i++ {
		line, next := first[i-1], first[i]
		own := addedByFirst[line] > 0 && addedBySecond[line] <= 0
		common := addedByFirst[next] > 0 && addedBySecond[next] > 0 && strings.TrimSpace(next) != ""
		if own && common && !adjacent[[2]string{line, next}] {
			return true
		}
	}
	return false
}

// added counts how many more of each line a side has than the baseline.
func added(side, baseline []string) map[string]int {
	counts := map[string]int{}
	for _, line := range side {
		counts[line]++
	}
	for _, line := range baseline {
		counts[line]--
	}
	return counts
}

// lines leaves the line ends out, so that adding to a file with no final one only adds lines.
func lines(text []byte) (all []string) {
	for line := range strings.Lines(string(text)) {
		all = append(all, strings.TrimRight(line, "\r\n"))
	}
	return all
}

// holdsInOrder reports whether longer is shorter with lines added.
func holdsInOrder(longer, shorter []string) bool {
	for _, line := range shorter {
		i := slices.Index(longer, line)
		if i < 0 {
			return false
		}
		longer = longer[i+1:]
	}
	return true
}

// isCheckoutOf reports whether a manifest's entry is the regular file that holds text, with its
// line ends as they are or, as git checks text out for Windows, all CRLF.
func isCheckoutOf(entryState string, text []byte) bool {
	kind, sum, _ := strings.Cut(entryState, ":")
	if kind != "file" && kind != "exec" {
		return false
	}
	return sum == evidence.Digest(text) || sum == evidence.Digest(bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")))
}
