package review

import (
	"reflect"
	"time"

	"github.com/runagent/runagent/internal/ledger"
)

// entry is the data of one record in a pull request's stream. state.go says what each does.
type entry interface {
	apply(s *state, at time.Time)
}

func (s *state) applyRecord(record ledger.Record, data entry) { data.apply(s, record.Time) }

var recordTypes = ledger.Journal[entry]{
	"delivered":      reflect.TypeFor[delivered](),
	"seen":           reflect.TypeFor[seen](),
	"review-started": reflect.TypeFor[started](),
	"approving":      reflect.TypeFor[approving](),
	"approval":       reflect.TypeFor[saved](),
	"dismissed":      reflect.TypeFor[dismissed](),
	"swept":          reflect.TypeFor[swept](),
	"review-ended":   reflect.TypeFor[ended](),
	"reported":       reflect.TypeFor[reported](),
	"enabled":        reflect.TypeFor[enabled](),
	"told":           reflect.TypeFor[told](),
}

// sight is a pull request at one moment, as far as it matters here.
type sight struct {
	Head   string `json:"head"`
	Base   string `json:"base"`
	Open   bool   `json:"open"`
	Merged bool   `json:"merged,omitempty"`
	// Wanted says that nothing known without further requests speaks against reviewing it.
	Wanted  bool      `json:"wanted"`
	Title   string    `json:"title"`
	URL     string    `json:"url"`
	Updated time.Time `json:"updated"`
}

// shows reports whether the pull request has this head and base.
func (v sight) shows(head, base string) bool { return v.Head == head && v.Base == base }

func (v sight) like(o sight) bool {
	return v.shows(o.Head, o.Base) && v.Open == o.Open && v.Merged == o.Merged && v.Wanted == o.Wanted
}

// delivered is a webhook's hint.
type delivered struct {
	Delivery string `json:"delivery"`
	Action   string `json:"action"`
	Pull     sight  `json:"pull"`
}

// seen is a change found by asking the forge.
type seen struct {
	Pull sight `json:"pull"`
}

type started struct {
	Review string `json:"review"`
	Pull   sight  `json:"pull"`
	Skips  bool   `json:"skips,omitempty"`
}

// approving is written before the forge is asked, because its answer may never be saved.
type approving struct {
	Review string `json:"review"`
}

// saved notes an approval of ours that stands on the forge. Review is "" for one that no review here answers for.
type saved struct {
	ID     int64  `json:"id"`
	Review string `json:"review,omitempty"`
	Head   string `json:"head"`
	Base   string `json:"base"`
}

type dismissed struct {
	ID int64 `json:"id"`
	// Displaced says that a late approval of ours did it, as on Gitea, and no person.
	Displaced bool `json:"displaced,omitempty"`
}

// swept says that every approval of ours that the forge listed after Began is in these records.
type swept struct {
	Began time.Time `json:"began"`
}

type ended struct {
	Review string `json:"review"`
	Outcome
}

// reported says that a review's comment is posted, and the trigger label dealt with.
type reported struct {
	Review     string `json:"review"`
	Comment    int64  `json:"comment,omitempty"`
	Unlabelled bool   `json:"unlabelled,omitempty"`
}
