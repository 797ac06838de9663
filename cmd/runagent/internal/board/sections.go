package board

import (
	"cmp"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/core/state"
)

// sections make the page, in this order. Each has a template page/NAME.html, which gets what
// its view returns. Only the table of contracts, which follows them, depends on what a page asks for.
var sections = []struct {
	name string
	view func(*snapshot) any
}{
	{"summary", summaryOf},
	{"needs", needsOf},
	{"queue", queueOf},
	{"graph", graphOf},
	{"timeline", timelineOf},
	{"spend", spendOf},
	{"offers", offersOf},
	{"reviews", reviewsOf},
}

type count struct {
	Phase phase
	N     int
	// From and Width place it on a bar, in percent.
	From, Width float64
}

type summary struct {
	*snapshot
	Counts []count
	// Wanted counts the contracts that are meant to land.
	Promoted, Wanted, Ready int
}

func summaryOf(s *snapshot) any {
	n := map[phase]int{}
	for _, k := range s.Contracts {
		n[k.Phase]++
	}
	view := summary{snapshot: s, Promoted: n[promoted], Ready: n[ready]}
	for _, k := range s.Contracts {
		if k.Phase != cancelled && k.State.Pull == nil {
			view.Wanted++
		}
	}
	from := 0.0
	for _, p := range []phase{promoted, working, ready, waiting, person, cancelled} {
		if n[p] > 0 {
			width := percent(float64(n[p]), float64(len(s.Contracts)))
			view.Counts = append(view.Counts, count{p, n[p], from, width})
			from += width
		}
	}
	return view
}

// place is one contract in drive's queue.
type place struct {
	*contract
	Position int
}

type queue struct {
	Places []place
	More   int
}

const shownPlaces = 50

// queueOf is empty unless a drive is at work.
func queueOf(s *snapshot) any {
	queued := slices.DeleteFunc(slices.Clone(s.Contracts), func(k *contract) bool {
		return !s.Driven || !k.Open() || k.Phase == person || !state.InQueue(k.State, k.read.Step)
	})
	slices.SortStableFunc(queued, func(a, b *contract) int { return state.CompareInQueue(a.State, b.State) })
	view := queue{More: max(len(queued)-shownPlaces, 0)}
	for i, k := range queued[:len(queued)-view.More] {
		view.Places = append(view.Places, place{k, i + 1})
	}
	return view
}

// pageRows is how many more rows the table of contracts gets at a time.
const pageRows = 100

type table struct {
	Rows []*contract
	// More counts the matches that have no row yet, and Next is the number of rows to ask for.
	More, Next int
	Empty      bool
}

// tableOf lists at most so many of the contracts that have all the filter's words.
func tableOf(s *snapshot, filter string, rows int) table {
	matches := byInterest(s.Contracts)
	if words := strings.Fields(strings.ToLower(filter)); len(words) > 0 {
		matches = slices.DeleteFunc(matches, func(k *contract) bool {
			has := k.Words()
			return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(has, word) })
		})
	}
	rows = min(rows, len(matches))
	return table{Rows: matches[:rows], More: len(matches) - rows, Next: rows + pageRows, Empty: len(s.Contracts) == 0}
}

func byInterest(all []*contract) []*contract {
	return slices.SortedStableFunc(slices.Values(all), func(a, b *contract) int {
		return cmp.Compare(slices.Index(phases, a.Phase), slices.Index(phases, b.Phase))
	})
}
