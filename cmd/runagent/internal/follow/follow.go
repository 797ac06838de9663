// Package follow keeps a campaign's configuration and contracts current in memory, for a program
// that stays up while other processes change them. It reads again only what may have changed.
package follow

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// Contract is a contract as last read. It never changes: the follower replaces it with another.
type Contract struct {
	// ID is "" for the runs that have no contract.
	ID string
	// Stamp is that of its records. Its Size changes with each new one.
	site.Stamp
	// State is nil if the records cannot be read.
	State *campaign.State
	// Step is nil if the contract is closed.
	Step *campaign.Step
	// Err is why it could not be read or planned. Step then asks for a person.
	Err error
	// Dead are the ids of the runs that have no outcome and no launcher.
	Dead []string

	// generation is the configuration's when the records were read.
	generation int
}

// Follower follows one campaign. It is not safe for concurrent use.
type Follower struct {
	// Campaign has the last configuration that could be opened.
	Campaign *campaign.Campaign
	// Broken is why the campaign cannot be opened now, or nil.
	Broken error
	// Plan returns the next step of an open contract.
	Plan func(context.Context, *campaign.Campaign, *campaign.State) (*campaign.Step, error)
	// Settle lets a read close the runs whose launcher died. Without it the follower writes nothing.
	Settle bool

	configFile []byte
	// generation counts the changes of the configuration.
	generation int
	contracts  map[string]*Contract
	// sorted is the result of Contracts, or nil after a change.
	sorted []*Contract
}

// Contract returns a contract as last read, or nil. The id "" gives the runs that have no contract.
func (f *Follower) Contract(id string) *Contract { return f.contracts[id] }

// Contracts returns all contracts as last read, oldest first. The caller must not change the slice.
func (f *Follower) Contracts() []*Contract {
	if f.sorted == nil {
		f.sorted = slices.DeleteFunc(slices.Collect(maps.Values(f.contracts)), func(c *Contract) bool { return c.ID == "" })
		slices.SortFunc(f.sorted, func(a, b *Contract) int {
			return cmp.Or(a.submitted().Compare(b.submitted()), cmp.Compare(a.ID, b.ID))
		})
	}
	return f.sorted
}

func (c *Contract) submitted() time.Time {
	if c.State == nil {
		return time.Time{}
	}
	return c.State.Submitted
}

// Scan finds what other processes did. It leaves alone the contracts that skip, if not nil, names.
// The error is that of listing the contracts; those that were known are followed all the same.
func (f *Follower) Scan(ctx context.Context, skip func(id string) bool) error {
	listed, err := f.Campaign.Contracts()
	ids := slices.Concat([]string{""}, listed, slices.Collect(maps.Keys(f.contracts)))
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		switch known := f.contracts[id]; {
		case skip != nil && skip(id):
		case known == nil || f.outdated(known):
			f.Read(ctx, id)
		case f.waitsForGit(known):
			f.put(f.planned(ctx, *known))
		}
	}
	return err
}

// outdated reports whether a contract's records must be read again. Damage is looked at every
// time, since its repair may be in another file.
func (f *Follower) outdated(known *Contract) bool {
	if known.Err != nil || known.generation != f.generation || known.Stamp != site.Of(f.Campaign).Stamp(known.ID) {
		return true
	}
	dead := f.dead(known.State)
	return !slices.Equal(dead, known.Dead) || f.Settle && dead != nil
}

// waitsForGit reports whether a contract waits for a dependency in a way that can end with no new
// record, as when a person puts promoted work on the target branch. An open dependency must gain a
// record first, so waiting for one costs nothing.
func (f *Follower) waitsForGit(known *Contract) bool {
	if known.Step == nil || known.Step.Reason.Code != schema.DependencyPending {
		return false
	}
	return known.Step.NeedsPerson || !slices.ContainsFunc(known.State.Contract.DependsOn, func(id string) bool {
		return f.contracts[id] != nil && f.contracts[id].open()
	})
}

func (c *Contract) open() bool { return c.State != nil && c.Step != nil }

// Read reads one contract anew. One that cannot be read needs a person, and stops no other.
func (f *Follower) Read(ctx context.Context, id string) *Contract {
	before := f.contracts[id]
	now := f.put(f.read(ctx, id))
	if before != nil && (before.open() != now.open() || !sameError(before.Err, now.Err)) {
		f.Replan(ctx, func(other *Contract) bool {
			request, _ := state.RequestOf(other.State)
			return slices.Contains(other.State.Contract.DependsOn, id) || slices.Contains(request.Rivals, id)
		})
	}
	return f.contracts[id]
}

func (f *Follower) read(ctx context.Context, id string) Contract {
	contract := Contract{ID: id, Stamp: site.Of(f.Campaign).Stamp(id), generation: f.generation}
	var err error
	if f.Settle {
		contract.State, err = f.Campaign.Settle(ctx, id)
	} else {
		contract.State, err = f.Campaign.State(id)
	}
	if err != nil {
		return failed(contract, err)
	}
	// A run that ends as it should adds its record before it lets go of its lock.
	if dead := f.dead(contract.State); dead != nil && f.Campaign.Size(id) == contract.Size {
		contract.Dead = dead
	}
	return f.planned(ctx, contract)
}

// Replan works out again, from the records as last read, the step of each open contract that due names.
func (f *Follower) Replan(ctx context.Context, due func(*Contract) bool) {
	for _, known := range f.contracts {
		if known.open() && due(known) {
			f.put(f.planned(ctx, *known))
		}
	}
}

func (f *Follower) planned(ctx context.Context, contract Contract) Contract {
	if contract.ID == "" || contract.State.Closed() {
		return contract
	}
	if contract.Step, contract.Err = f.Plan(ctx, f.Campaign, contract.State); contract.Err != nil {
		return failed(contract, contract.Err)
	}
	return contract
}

func failed(c Contract, err error) Contract {
	c.Err = err
	c.Step = &campaign.Step{Action: campaign.ToDecide, NeedsPerson: true, Reason: schema.Reasons(err)[0]}
	return c
}

// put keeps the known contract if the new one says the same, so that a caller can compare pointers.
func (f *Follower) put(contract Contract) *Contract {
	known := f.contracts[contract.ID]
	if known != nil && reflect.DeepEqual(*known, contract) {
		return known
	}
	if f.contracts == nil {
		f.contracts = map[string]*Contract{}
	}
	f.contracts[contract.ID] = &contract
	f.sorted = nil
	return &contract
}

func (f *Follower) dead(s *campaign.State) (ids []string) {
	for _, run := range s.Live() {
		if !f.Campaign.Alive(run) {
			ids = append(ids, run.ID)
		}
	}
	return ids
}
