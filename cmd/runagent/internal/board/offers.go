package board

import (
	"cmp"
	"slices"

	"github.com/runagent/runagent/internal/core/state"
)

// offersOf lists the open contracts that have been offered on the forge.
func offersOf(s *snapshot) any {
	return slices.DeleteFunc(byInterest(s.Contracts), func(k *contract) bool { return !k.Open() || k.State.Offer == nil })
}

// pullState says how an offered pull request stood when runagent last looked at the forge.
func pullState(pull state.OfferedPull) string {
	switch {
	case pull.Ending == state.MergedOtherwise:
		return "merged, but not as offered"
	case pull.Ending != "":
		return string(pull.Ending)
	case pull.Name == "":
		return "not opened yet"
	case pull.Unpublished:
		return "open, and still to be updated"
	case pull.Pushed != "" && !pull.OnlyUpdated:
		return "open, with someone else's commits"
	case pull.Obstacle != "":
		return "open: " + cmp.Or(pull.Detail, pull.Obstacle)
	}
	return "open"
}
