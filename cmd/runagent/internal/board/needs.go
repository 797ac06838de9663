package board

import (
	"cmp"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/schema"
)

// need is one thing for a person to do. Contract is nil where it concerns a pull request or the whole campaign.
type need struct {
	Contract *contract
	Reason   schema.Reason
	Cause    string
	Pull     string
	// Others counts the further contracts that the very same reason holds up.
	Others int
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
		all = append(all, need{Reason: reason, Cause: string(reason.Code)})
	}
	listed := map[[2]string]int{}
	for _, k := range s.everything() {
		if k.Phase != person {
			continue
		}
		reason := [2]string{k.Reason.Message, k.Reason.Next}
		if i, again := listed[reason]; again {
			all[i].Others++
			continue
		}
		listed[reason] = len(all)
		all = append(all, need{Contract: k, Reason: k.Reason, Cause: k.Cause()})
	}
	for _, r := range s.reviews {
		if r.NeedsPerson {
			all = append(all, need{Pull: r.Pull, Cause: string(r.Result), Reason: schema.Because(schema.Code(r.Result), r.Next, "%s", r.Summary())})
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
