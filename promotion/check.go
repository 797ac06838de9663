// Package promotion runs checks, verifies evidence, keeps the gate and lands work.
package promotion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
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
	checks := &checker{c: c, s: s, snap: snap, req: req, results: []campaign.Evidence{}}
	err = checks.check(ctx)
	return checks.results, err
}

// checkSandbox returns the confinement of a contract's checks.
func checkSandbox(ctx context.Context, c *campaign.Campaign, s *campaign.State) (campaign.Confinement, error) {
	return confine.Sandbox(ctx, site.Of(c), confine.On(site.Of(c), s), "")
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
	// tentative says that a failure ends the checks and is not recorded, since the work will be tried
	// again in its turn. The tree may hold others' work, and the failure be theirs.
	tentative bool
	// hosted says that this is one of a cluster's machines, so another may have a program that it lacks.
	hosted bool
	// ofMerge says that the snapshot is of the merged commits.
	ofMerge bool
	// begun is the log of the last command that was started.
	begun string
	// results are those recorded on this machine, and failures word the ones that did not pass.
	results  []campaign.Evidence
	failures schema.Findings
}

func (checks *checker) check(ctx context.Context) error {
	if len(checks.s.Contract.Commands()) == 0 {
		return nil
	}
	run := checks.runThere
	if checks.c.Cluster == nil || !checks.s.Pinned() {
		in, err := checkSandbox(ctx, checks.c, checks.s)
		if err != nil {
			return err
		}
		run = func(ctx context.Context) error { return checks.runHere(ctx, in) }
	}
	release, err := checks.c.HoldScratch(ctx, checks.s)
	if err != nil {
		return err
	}
	defer release()
	defer checks.dropUncitedLog()
	if err := checks.recordHere(ctx); err != nil {
		return err
	}
	if err := run(ctx); err != nil {
		return err
	}
	return checks.failures.Err()
}

// recordHere has the results go into the ledger, as evidence about the snapshot.
func (checks *checker) recordHere(ctx context.Context) error {
	if err := checks.c.InputsChanged(ctx, checks.s, checks.snap.Subject); err != nil {
		return err
	}
	ref, err := checks.c.Keep(checks.snap)
	checks.record = func(e campaign.Evidence) error {
		e.By = checks.req.By
		e.ContractDigest = checks.s.Digest
		e.InputsDigest = checks.s.InputsDigest()
		e.Source = ref
		e.Integrated = checks.snap.Integrated
		e.OfMerge = checks.ofMerge
		if err := checks.c.AddEvidence(ctx, checks.s, e); err != nil {
			return err
		}
		if checks.results = append(checks.results, checks.s.Evidence[len(checks.s.Evidence)-1]); !e.Passed {
			checks.failures.Add(e.Failure())
		}
		return nil
	}
	return err
}

// dropUncitedLog removes the log of a command that was tentative, and failed or was ended.
func (checks *checker) dropUncitedLog() {
	if checks.tentative && checks.begun == checks.s.NextLog() {
		_ = os.Remove(checks.c.LogFile(checks.begun)) // One that stays is set aside by the next check.
	}
}

func (checks *checker) announce(criterion campaign.Criterion) {
	checks.begun = checks.s.NextLog()
	if checks.req.OnCheck != nil {
		checks.req.OnCheck(criterion)
	}
}

func (checks *checker) runHere(ctx context.Context, in campaign.Confinement) (err error) {
	for due := checks.s.Contract.Commands(); len(due) > 0 && err == nil; {
		place := &scratch{c: checks.c, s: checks.s, snap: checks.snap, in: in, origins: checks.origins, note: checks.req.note}
		err = place.use(ctx, func(ctx context.Context, setup schema.Refusal) error {
			if setup != nil {
				if err := checks.requireSetupPrograms(ctx, place); err != nil {
					return err
				}
				return cmp.Or(checks.blameWork(ctx, place, due[0], setup[0]), error(setup))
			}
			for len(due) > 0 {
				checks.announce(due[0])
				e, err := place.run(ctx, due[0], checks.s.NextLog())
				if err != nil {
					return err
				}
				if err := checks.requirePrograms(ctx, place, due[0], e); err != nil {
					return err
				}
				due = due[1:]
				// After one that altered files, the next command gets a new checkout.
				if err := checks.finish(ctx, e); err != nil || len(e.Altered) > 0 {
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
func (checks *checker) blameWork(ctx context.Context, place *scratch, criterion campaign.Criterion, why schema.Reason) error {
	blamed := slices.ContainsFunc(checks.snap.Source.Repos, func(tree evidence.Tree) bool {
		setup := checks.c.Config.Repos[tree.Name].Setup
		changed := checks.snap.ChangedPaths(tree.Name)
		if from, given := checks.origins[tree.Name]; given { // The snapshot has the tip's changes too.
			changed = from.changed
		}
		return setup != "" && project.InstallsFrom(setup, place.dirs[tree.Name], evidence.Strings(changed))
	})
	if !blamed || why.Code != schema.CheckFailed || checks.snap.Integrated || checks.tentative {
		return nil
	}
	log, err := checks.c.CreateLog(checks.s.NextLog())
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(log, "runagent: the criterion did not run, because %s\n%s\n", why.Message, strings.Join(why.Paths, "\n"))
	if err := errors.Join(err, log.Close()); err != nil {
		return err
	}
	return checks.finish(ctx, campaign.Evidence{Criterion: criterion.ID, Sandbox: place.in.Name, Exit: 1})
}

// finish decides whether a command passed, closes its log and records it.
func (checks *checker) finish(ctx context.Context, e campaign.Evidence) (err error) {
	if err := checks.c.InputsChanged(ctx, checks.s, checks.snap.Subject); err != nil {
		return err
	}
	e.Log = checks.s.NextLog()
	e.Passed = passed(e)
	e.Altered = remedy.Brief(e.Altered)
	if checks.tentative && !e.Passed {
		return schema.Refuse(e.Failure())
	}
	if e.LogDigest, err = checks.c.SealLog(e.Log); err != nil {
		return err
	}
	return checks.record(e)
}
