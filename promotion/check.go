// Package promotion runs checks, verifies evidence, keeps the gate and lands work.
package promotion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/confine"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/project"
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
	// OnNote, if set, is told what a person should know though it stops nothing, such as a hook that does not run.
	OnNote func(string)
	// OnProof, if set, is told by [Verify] which checks passed and which verdicts count.
	OnProof func(Proof)
}

func (req Request) note(text string) {
	if req.OnNote != nil {
		req.OnNote(text)
	}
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
	if err := candidate.Unlandable(ctx, site.Of(c), s, snap); err != nil {
		return nil, err
	}
	k := &checker{c: c, s: s, snap: snap, req: req, results: []campaign.Evidence{}}
	err = k.check(ctx)
	return k.results, err
}

// checker runs a contract's commands on one snapshot, and hands each result to record.
type checker struct {
	c    *campaign.Campaign
	s    *campaign.State
	snap *campaign.Snapshot
	req  Request
	// origins are for the scratch checkout, and may be nil.
	origins map[string]origin
	record  func(campaign.Evidence) error
	// results are those recorded on this machine, and failures word the ones that did not pass.
	results  []campaign.Evidence
	failures schema.Findings
}

func (k *checker) check(ctx context.Context) error {
	if len(k.s.Contract.Commands()) == 0 {
		return nil
	}
	run := k.runThere
	if k.c.Cluster == nil || !k.s.Pinned() {
		in, err := confine.Sandbox(ctx, site.Of(k.c), k.s, "")
		if err != nil {
			return err
		}
		run = func(ctx context.Context) error { return k.runHere(ctx, in) }
	}
	release, err := k.c.HoldScratch(ctx, k.s)
	if err != nil {
		return err
	}
	defer release()
	if err := k.recordHere(ctx); err != nil {
		return err
	}
	if err := run(ctx); err != nil {
		return err
	}
	return k.failures.Err()
}

// recordHere has the results go into the ledger, as evidence about the snapshot.
func (k *checker) recordHere(ctx context.Context) error {
	if err := k.c.InputsChanged(ctx, k.s, k.snap.Subject); err != nil {
		return err
	}
	ref, err := k.c.Keep(k.snap)
	k.record = func(e campaign.Evidence) error {
		e.By = k.req.By
		e.ContractDigest = k.s.Digest
		e.InputsDigest = k.s.InputsDigest()
		e.Source = ref
		e.Integrated = k.snap.Integrated
		if err := k.c.AddEvidence(ctx, k.s, e); err != nil {
			return err
		}
		if k.results = append(k.results, k.s.Evidence[len(k.s.Evidence)-1]); !e.Passed {
			k.failures.Add(e.Failure())
		}
		return nil
	}
	return err
}

func (k *checker) announce(criterion campaign.Criterion) {
	if k.req.OnCheck != nil {
		k.req.OnCheck(criterion)
	}
}

func (k *checker) runHere(ctx context.Context, in campaign.Confinement) (err error) {
	for due := k.s.Contract.Commands(); len(due) > 0 && err == nil; {
		place := &scratch{c: k.c, s: k.s, snap: k.snap, in: in, origins: k.origins, note: k.req.note}
		err = place.use(ctx, func(ctx context.Context, setup schema.Refusal) error {
			if setup != nil {
				return cmp.Or(k.blameWork(ctx, place, due[0], setup[0]), error(setup))
			}
			for len(due) > 0 {
				k.announce(due[0])
				e, err := place.run(ctx, due[0], k.s.NextLog())
				if err != nil {
					return err
				}
				due = due[1:]
				// After one that altered files, the next command gets a new checkout.
				if err := k.finish(ctx, e); err != nil || len(e.Altered) > 0 {
					return err
				}
			}
			return nil
		})
	}
	return err
}

// blameWork records a failed setup as the criterion's failure if the work changed what setup
// installs from, as by adding a dependency without locking it. The worker is then told, and can mend it.
func (k *checker) blameWork(ctx context.Context, place *scratch, criterion campaign.Criterion, why schema.Reason) error {
	blamed := slices.ContainsFunc(k.snap.Source.Repos, func(tree evidence.Tree) bool {
		setup := k.c.Config.Repos[tree.Name].Setup
		return setup != "" && project.InstallsFrom(setup, place.dirs[tree.Name], evidence.Strings(k.snap.ChangedPaths(tree.Name)))
	})
	if !blamed || why.Code != schema.CheckFailed || k.snap.Integrated {
		return nil
	}
	log, err := k.c.CreateLog(k.s.NextLog())
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(log, "runagent: the criterion did not run, because %s\n%s\n", why.Message, strings.Join(why.Paths, "\n"))
	if err := errors.Join(err, log.Close()); err != nil {
		return err
	}
	return k.finish(ctx, campaign.Evidence{Criterion: criterion.ID, Sandbox: place.in.Name, Exit: 1})
}

// finish decides whether a command passed, seals its log and records it.
func (k *checker) finish(ctx context.Context, e campaign.Evidence) (err error) {
	if err := k.c.InputsChanged(ctx, k.s, k.snap.Subject); err != nil {
		return err
	}
	e.Log = k.s.NextLog()
	e.Passed = passed(e)
	e.Altered = remedy.Brief(e.Altered)
	if e.LogDigest, err = k.c.SealLog(e.Log); err != nil {
		return err
	}
	return k.record(e)
}
