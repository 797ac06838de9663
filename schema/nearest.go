package schema

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known word that word most likely misspells, whatever its
// case, or "" when nothing is close. Of equally close words the first wins.
func Nearest(word string, known []string) string {
	word = strings.ToLower(word)
	best, least := "", 0
	for _, candidate := range known {
		lower := strings.ToLower(candidate)
		if len(word) > 2*len(lower)+2 {
			continue
		}
		distance := levenshtein.ComputeDistance(word, lower)
		longer, shorter := max(len(word), len(lower)), min(len(word), len(lower))
		typo := distance <= max(2, longer/3) && 2*distance <= longer
		prefix := shorter >= 3 && (strings.HasPrefix(word, lower) || strings.HasPrefix(lower, word))
		// Swapped letters cost two edits, so a word of the same length is favoured.
		score := 2*distance + min(1, longer-shorter)
		if (typo || prefix) && (best == "" || score < least) {
			best, least = candidate, score
		}
	}
	return best
}
