// Package promotion runs checks, verifies evidence, keeps the gate and lands work.
package promotion

import (
	"context"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Request names the work that an operation is about.
type Request struct {
	By       campaign.Caller
	Contract string
	// Integrated means the canonical checkouts, and not the candidate.
	Integrated bool
	// OnCheck, if set, is told of each criterion as its command starts.
	OnCheck func(campaign.Criterion)
}

// Check runs the contract's commands in a scratch checkout that holds only the bound files, and
// records each result as evidence. It refuses if any did not pass, and returns the results too.
func Check(ctx context.Context, c *campaign.Campaign, req Request) ([]campaign.Evidence, error) {
	if err := req.By.May(roles.Check); err != nil {
		return nil, err
	}
	s, err := c.State(req.Contract)
	if err != nil {
		return nil, err
	}
	if err := schema.Refuse(s.WhileAccepted()...); err != nil {
		return nil, err
	}
	if err := c.AdmitAutomatic(req.By, s, "", campaign.ToCheck); err != nil {
		return nil, err
	}
	snap, err := c.Observe(ctx, s, req.Integrated)
	if err != nil {
		return nil, err
	}
	if err := c.UnrecordedFor(req.By, s, snap); err != nil {
		return nil, err
	}
	return check(ctx, c, s, req, snap)
}

// checker runs a contract's commands on one snapshot, and hands each result to record.
type checker struct {
	c       *campaign.Campaign
	s       *campaign.State
	snap    *campaign.Snapshot
	onCheck func(campaign.Criterion)
	record  func(campaign.Evidence) error
}

func check(ctx context.Context, c *campaign.Campaign, s *campaign.State, req Request, snap *campaign.Snapshot) (results []campaign.Evidence, err error) {
	results = []campaign.Evidence{}
	if len(s.Contract.Commands()) == 0 {
		return results, nil
	}
	k := &checker{c: c, s: s, snap: snap, onCheck: req.OnCheck}
	run := k.runThere
	if c.Cluster == nil || !s.Pinned() {
		in, err := c.Confine(ctx, s, "")
		if err != nil {
			return nil, err
		}
		run = func(ctx context.Context) error { return k.runHere(ctx, in) }
	}
	release, err := c.HoldScratch(ctx, s)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := c.InputsChanged(ctx, s, snap.Subject); err != nil {
		return nil, err
	}
	ref, err := c.Keep(snap)
	if err != nil {
		return nil, err
	}
	var found schema.Findings
	k.record = func(e campaign.Evidence) error {
		e.By, e.ContractDigest, e.InputsDigest, e.Source, e.Integrated = req.By, s.Digest, s.InputsDigest(), ref, snap.Integrated
		if err := c.AddEvidence(ctx, s, e); err != nil {
			return err
		}
		if results = append(results, e); !e.Passed {
			found.Add(e.Failure())
		}
		return nil
	}
	if err := run(ctx); err != nil {
		return results, err
	}
	return results, found.Err()
}

func (k *checker) announce(criterion campaign.Criterion) {
	if k.onCheck != nil {
		k.onCheck(criterion)
	}
}

func (k *checker) runHere(ctx context.Context, in campaign.Confinement) (err error) {
	var place *scratch
	for _, criterion := range k.s.Contract.Commands() {
		if place == nil {
			if place, err = newScratch(ctx, k.c, k.s, k.snap, in); err != nil {
				return err
			}
		}
		k.announce(criterion)
		e := campaign.Evidence{Criterion: criterion.ID, Sandbox: in.Name}
		if err := place.run(ctx, criterion, &e); err != nil {
			return err
		}
		if err := k.finish(ctx, e); err != nil {
			return err
		}
		if len(e.Altered) > 0 {
			place = nil // The next command must not see what this one did.
		}
	}
	return nil
}

// finish decides whether a command passed, seals its log and records it.
func (k *checker) finish(ctx context.Context, e campaign.Evidence) (err error) {
	if err := k.c.InputsChanged(ctx, k.s, k.snap.Subject); err != nil {
		return err
	}
	e.Log, e.Passed = k.s.NextLog(), e.Exit == 0 && !e.TimedOut && len(e.Altered) == 0
	if e.LogDigest, err = k.c.SealLog(e.Log); err != nil {
		return err
	}
	return k.record(e)
}
