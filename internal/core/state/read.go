package state

import (
	"reflect"

	"github.com/runagent/runagent/internal/ledger"
)

// Journal names every kind of record in a contract's or the campaign's stream.
var Journal = ledger.Journal[Record]{
	"submitted":       reflect.TypeFor[SubmittedRecord](),
	"amended":         reflect.TypeFor[AmendedRecord](),
	"accepted":        reflect.TypeFor[AcceptedRecord](),
	"budgeted":        reflect.TypeFor[BudgetedRecord](),
	"told":            reflect.TypeFor[Direction](),
	"cancelled":       reflect.TypeFor[CancelledRecord](),
	"held":            reflect.TypeFor[HeldRecord](),
	"requeued":        reflect.TypeFor[RequeuedRecord](),
	"pinned":          reflect.TypeFor[PinnedRecord](),
	"rebasing":        reflect.TypeFor[RebasingRecord](),
	"run-started":     reflect.TypeFor[RunStart](),
	"run-ended":       reflect.TypeFor[RunEndedRecord](),
	"checkpoint":      reflect.TypeFor[CheckpointRecord](),
	"surprise":        reflect.TypeFor[SurpriseRecord](),
	"decision":        reflect.TypeFor[DecisionRecord](),
	"evidence":        reflect.TypeFor[Evidence](),
	"baseline-result": reflect.TypeFor[BaselineResult](),
	"verdict":         reflect.TypeFor[Verdict](),
	"landing":         reflect.TypeFor[LandingRecord](),
	"landing-dropped": reflect.TypeFor[LandingDroppedRecord](),
	"linked":          reflect.TypeFor[LinkedRecord](),
	"closed":          reflect.TypeFor[ClosedRecord](),
	"offered":         reflect.TypeFor[OfferedRecord](),
	"feedback":        reflect.TypeFor[FeedbackRecord](),
	"replied":         reflect.TypeFor[RepliedRecord](),
	"merged":          reflect.TypeFor[MergedRecord](),
	"promoted":        reflect.TypeFor[PromotedRecord](),
}

// Fold replays a contract's records. file names them in an error.
func Fold(id, file string, records []ledger.Record) (*State, error) {
	s := &State{ID: id}
	if err := Journal.Replay(file, records, func(r ledger.Record, data Record) { Apply(s, r, data) }); err != nil {
		return nil, err
	}
	return s, nil
}
