package board

import (
	"reflect"
	"slices"
	"time"

	"github.com/runagent/runagent/cmd/runagent/internal/review"
)

// reviewsAge is how often the reviews are read again.
const reviewsAge = 2 * time.Second

// readReviews reports whether they changed.
func (r *reader) readReviews(now time.Time) bool {
	if now.Sub(r.reviewsRead) < reviewsAge {
		return false
	}
	before := r.reviews
	r.reviews, r.reviewsErr = review.Standings(r.Campaign)
	r.reviewsRead = time.Now()
	return !reflect.DeepEqual(before, r.reviews)
}

type pull struct {
	review.Standing
	Phase phase
}

func reviewsOf(s *snapshot) any {
	var pulls []pull
	for _, r := range s.reviews {
		p := pull{r, waiting}
		switch {
		case r.NeedsPerson:
			p.Phase = person
		case r.Result == review.Running:
			p.Phase = working
		case r.Stands:
			p.Phase = promoted
		case r.Result == review.Skipped:
			p.Phase = cancelled
		}
		pulls = append(pulls, p)
	}
	slices.SortStableFunc(pulls, func(a, b pull) int { return slices.Index(phases, a.Phase) - slices.Index(phases, b.Phase) })
	return pulls
}
