package board

import (
	"cmp"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// sections make the page, in this order. Each has a template page/NAME.html, which gets what
// its view returns. A section is sent to an open page whenever its markup changes.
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
	{"contracts", contractsOf},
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

// need is one thing for a person to do. Contract is nil where it concerns a pull request or the whole campaign.
type need struct {
	Contract *contract
	Reason   schema.Reason
	Pull     string
}

type needs struct {
	Shown       []need
	Total, More int
}

const shownNeeds = 50

// needsOf puts damage first, and last the proposals, which hold up no work that was begun.
func needsOf(s *snapshot) any {
	var all []need
	for _, reason := range s.problems {
		all = append(all, need{Reason: reason})
	}
	for _, k := range s.everything() {
		if k.Phase == person {
			all = append(all, need{Contract: k, Reason: k.Reason})
		}
	}
	for _, r := range s.reviews {
		if r.NeedsPerson {
			all = append(all, need{Pull: r.Pull, Reason: schema.Because(schema.Code(r.Result), r.Next, "%s", r.Summary())})
		}
	}
	rank := func(n need) int {
		if n.Contract == nil || n.Contract.Damaged {
			return 0
		} else if n.Contract.Action != campaign.ToAccept {
			return 1
		}
		return 2
	}
	slices.SortStableFunc(all, func(a, b need) int { return cmp.Compare(rank(a), rank(b)) })
	shown := min(len(all), shownNeeds)
	return needs{all[:shown], len(all), len(all) - shown}
}

// place is one contract in drive's queue.
type place struct {
	*contract
	Position int
}

// queueOf is empty unless a drive is at work.
func queueOf(s *snapshot) any {
	queue := slices.DeleteFunc(slices.Clone(s.Contracts), func(k *contract) bool {
		return !s.Driven || !k.Open() || k.Phase == person || !state.InQueue(k.State, k.read.Step)
	})
	slices.SortStableFunc(queue, func(a, b *contract) int { return state.CompareInQueue(a.State, b.State) })
	var places []place
	for i, k := range queue {
		places = append(places, place{k, i + 1})
	}
	return places
}

func contractsOf(s *snapshot) any { return byInterest(s.Contracts) }

func byInterest(all []*contract) []*contract {
	return slices.SortedStableFunc(slices.Values(all), func(a, b *contract) int {
		return cmp.Compare(slices.Index(phases, a.Phase), slices.Index(phases, b.Phase))
	})
}
