package pointers

import (
	"cmp"
	"slices"

	"github.com/runagent/runagent/evidence"
)

// choose keeps the lines that fit, and counts the others. The rules take turns, a weighty one more often.
// Among one rule's lines, those that repeat a file or a text wait for all that do not. So a flood
// of one kind, in one file or of one text pushes out only itself.
func choose(lines []Line) (chosen []Line, leftOut []Count) {
	type ranked struct {
		Line
		repeats int
		turn    float64
	}
	type key struct {
		rule *rule
		file evidence.Path
		text string
	}
	byPlace := func(a, b Line) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Number, b.Number)) }
	slices.SortStableFunc(lines, byPlace)
	all, seen := make([]ranked, len(lines)), map[key]int{}
	for i, line := range lines {
		text, file := key{rule: line.rule, text: line.Text}, key{rule: line.rule, file: line.File}
		all[i] = ranked{Line: line, repeats: seen[file] + mostLines*seen[text]}
		if seen[text]++; seen[text] == 1 {
			seen[file]++
		}
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return a.repeats - b.repeats })
	turns := map[*rule]int{}
	for i, line := range all {
		turns[line.rule]++
		all[i].turn = float64(turns[line.rule]) / float64(line.rule.weight)
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Compare(a.turn, b.turn) })

	counts := map[evidence.Path]int{}
	for i, line := range all {
		if i < mostLines {
			chosen = append(chosen, line.Line)
		} else {
			counts[line.File]++
		}
	}
	for file, n := range counts {
		leftOut = append(leftOut, Count{file, n})
	}
	slices.SortStableFunc(chosen, func(a, b Line) int { return cmp.Or(cmp.Compare(b.rule.weight, a.rule.weight), byPlace(a, b)) })
	slices.SortFunc(leftOut, func(a, b Count) int { return cmp.Or(b.Lines-a.Lines, cmp.Compare(a.File, b.File)) })
	return chosen, leftOut
}
