package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// nearest returns the n known names that are closest to name, the closest first.
func nearest(name string, known []string, n int) []string {
	name = strings.ToLower(name[:min(len(name), 200)])
	distance := func(other string) int { return levenshtein.ComputeDistance(name, strings.ToLower(other)) }
	sorted := slices.SortedStableFunc(slices.Values(known), func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
	return sorted[:min(n, len(sorted))]
}

// didYouMean is the end of a message about a misspelt name. It is empty when nothing is close.
func didYouMean(name string, known []string) string {
	for _, near := range nearest(name, known, 1) {
		if len(name) <= 2*len(near) && levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(near)) <= max(2, len(near)/3) {
			return fmt.Sprintf(" (did you mean %q?)", near)
		}
	}
	return ""
}
