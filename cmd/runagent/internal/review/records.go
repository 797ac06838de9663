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
	"endorsed":       reflect.TypeFor[endorsed](),
	"rechecked":      reflect.TypeFor[rechecked](),
	"voided":         reflect.TypeFor[voided](),
	"listed":         reflect.TypeFor[listed](),
	"released":       reflect.TypeFor[released](),
	"publishing":     reflect.TypeFor[publishing](),
	"published":      reflect.TypeFor[published](),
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
	Wanted bool `json:"wanted"`
	// Withdrawn says why the campaign no longer lets its own pull request land, and Unproved that
	// the head or the base is not what it offered.
	Withdrawn string    `json:"withdrawn,omitempty"`
	Unproved  bool      `json:"unproved,omitempty"`
	Title     string    `json:"title"`
	URL       string    `json:"url"`
	Updated   time.Time `json:"updated"`
}

// shows reports whether the pull request has this head and base.
func (v sight) shows(head, base string) bool { return v.Head == head && v.Base == base }

func (v sight) like(o sight) bool {
	return v.shows(o.Head, o.Base) && v.Open == o.Open && v.Merged == o.Merged && v.Wanted == o.Wanted &&
		v.Withdrawn == o.Withdrawn && v.Unproved == o.Unproved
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
	// ByPerson says that a person asked for it by a command.
	ByPerson bool `json:"by_person,omitempty"`
}

// approving is written before the forge is asked, because its answer may never be saved.
type approving struct {
	Review    string `json:"review"`
	MergeBase string `json:"merge_base,omitempty"`
}

// saved notes an approval of ours that stands on the forge. Review is "" for one that no review here answers for.
type saved struct {
	ID        int64  `json:"id"`
	Review    string `json:"review,omitempty"`
	Head      string `json:"head"`
	Base      string `json:"base"`
	MergeBase string `json:"merge_base,omitempty"`
	// Tips are those with which it was found to hold, if it was.
	Tips tips `json:"tips,omitzero"`
}

type dismissed struct {
	ID int64 `json:"id"`
	// Displaced says that no person did it: a late approval of ours, as on Gitea, or the forge itself.
	Displaced bool `json:"displaced,omitempty"`
	// Unexplained says that a second record will tell whether it was displaced.
	Unexplained bool `json:"unexplained,omitempty"`
}

// endorsed notes someone else's approval, with the head and base that it had when it was first listed.
type endorsed struct {
	ID    int64  `json:"id"`
	Login string `json:"login"`
	Head  string `json:"head"`
	Base  string `json:"base"`
	// Outdated says that it came before the pull request had them, so that it never counts.
	Outdated bool `json:"outdated,omitempty"`
}

// rechecked says that an approval, ours or another's, holds with the branches at these tips.
type rechecked struct {
	ID        int64  `json:"id"`
	MergeBase string `json:"merge_base"`
	Tips      tips   `json:"tips"`
}

// voided says that an approval, ours or another's, no longer counts, though the head and base are the same.
type voided struct {
	ID     int64  `json:"id"`
	Reason string `json:"reason"`
	// MergeBase is the present one, if another's approval ended because the base was rewound.
	MergeBase string `json:"merge_base,omitempty"`
}

// listed says that the records have every review up to this change of the pull request.
type listed struct {
	Updated time.Time `json:"updated"`
}

// released says that the status of a commit that is no longer the head needs nothing more.
type released struct {
	Head string `json:"head"`
}

// publishing is written to a commit's stream before the forge is asked to show a status.
type publishing struct {
	status
	// Pulls are the open pull requests that have the commit as their head.
	Pulls []int `json:"pulls"`
}

// published is the forge's answer to the stream's publishing record of this number, from 1.
type published struct {
	Serial    int  `json:"serial"`
	Forbidden bool `json:"forbidden,omitempty"`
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
