// Package promotion runs checks, verifies evidence, keeps the gate and lands work.
package promotion

import (
	"context"
	"os"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/confine"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/core/yardstick"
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
	// OnCompare, if set, is told of each further run of a criterion's command. where ends the
	// sentence "it runs", as "on the baseline" does.
	OnCompare func(criterion campaign.Criterion, where string)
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

// checker runs a contract's commands on one snapshot, and records each result as evidence.
type checker struct {
	c    *campaign.Campaign
	s    *campaign.State
	snap *campaign.Snapshot
	req  Request
	// origins are for the scratch checkout, and may be nil.
	origins map[string]origin
	// tentative says that a failure ends the checks and is not recorded, since the work will be tried
	// again in its turn. The tree may hold others' work, and the failure be theirs.
	tentative bool
	// ofMerge says that the snapshot is of the merged commits.
	ofMerge bool

	// source is the snapshot as records cite it.
	source campaign.SourceRef
	// begun is the log of the last command that was started.
	begun string
	// pending are the results that wait for the baseline's, and those that follow one, in order.
	pending []*measurement
	// results are those recorded, and failures word the ones that did not pass.
	results  []campaign.Evidence
	failures schema.Findings
}

func (checks *checker) check(ctx context.Context) error {
	if len(checks.s.Contract.Commands()) == 0 {
		return nil
	}
	work := &runner{
		c: checks.c, s: checks.s, snap: checks.snap, origins: checks.origins, criteria: checks.s.Contract.Commands(),
		blamesWork: !checks.snap.Integrated && !checks.tentative,
		note:       checks.req.note, nextLog: checks.nextLog, onStart: checks.announce, onRestart: checks.startOver,
		onResult: func(criterion campaign.Criterion, run yardstick.Run) error { return checks.take(ctx, criterion, run) },
	}
	if err := work.confine(ctx); err != nil {
		return err
	}
	release, err := checks.c.HoldScratch(ctx, checks.s)
	if err != nil {
		return err
	}
	defer release()
	defer checks.dropUncitedLogs()
	if err := checks.begin(ctx); err != nil {
		return err
	}
	if err := work.run(ctx); err != nil {
		return err
	}
	if err := checks.recordPending(ctx, work.in); err != nil {
		return err
	}
	return checks.failures.Err()
}

// begin stores the snapshot, which the results will be about.
func (checks *checker) begin(ctx context.Context) (err error) {
	if err := checks.c.InputsChanged(ctx, checks.s, checks.snap.Subject); err != nil {
		return err
	}
	checks.source, err = checks.c.Keep(checks.snap)
	return err
}

// nextLog names the log of the next command on the work.
func (checks *checker) nextLog() string {
	return state.Serial(checks.s.ID, "c", len(checks.s.Evidence)+len(checks.pending)+1)
}

func (checks *checker) announce(criterion campaign.Criterion) {
	checks.begun = checks.nextLog()
	if checks.req.OnCheck != nil {
		checks.req.OnCheck(criterion)
	}
}

// dropUncitedLogs removes the logs of results that were left waiting, and that of a command that was
// tentative, and failed or was ended. One that stays is set aside by the next check.
func (checks *checker) dropUncitedLogs() {
	if checks.tentative && checks.begun == checks.nextLog() {
		_ = os.Remove(checks.c.LogFile(checks.begun))
	}
	for _, m := range checks.pending {
		_ = os.Remove(checks.c.LogFile(m.Work.Result.Log))
	}
	checks.pending = nil
}

func (checks *checker) startOver() {
	checks.dropUncitedLogs()
	checks.results = checks.results[:0]
	checks.failures = schema.Findings{}
}

// take records a result on the work, unless it must first be compared with the baseline's.
func (checks *checker) take(ctx context.Context, criterion campaign.Criterion, run yardstick.Run) error {
	m := &measurement{criterion: criterion, Facts: yardstick.Facts{Work: run}}
	m.purpose = checks.purposeOf(criterion, run)
	if (m.purpose == notCompared && len(checks.pending) == 0) || (checks.tentative && !run.Succeeded()) {
		return checks.record(ctx, run.Result)
	}
	checks.pending = append(checks.pending, m)
	return nil
}

// recordPending compares the results that wait with the baseline's, and records them.
func (checks *checker) recordPending(ctx context.Context, in campaign.Confinement) error {
	if len(checks.pending) == 0 {
		return nil
	}
	baseline, err := checks.compare(ctx, in)
	if err != nil {
		return err
	}
	for len(checks.pending) > 0 {
		m := checks.pending[0]
		if err := checks.record(ctx, m.Work.Result); err != nil {
			return err
		}
		checks.pending = checks.pending[1:]
		if err := baseline.keepForLater(m, checks.results[len(checks.results)-1]); err != nil {
			return err
		}
	}
	return nil
}

// record decides whether a command passed, closes its log and puts the result in the ledger.
func (checks *checker) record(ctx context.Context, e campaign.Evidence) (err error) {
	if err := checks.c.InputsChanged(ctx, checks.s, checks.snap.Subject); err != nil {
		return err
	}
	e.Passed = state.Passes(e)
	e.Altered = remedy.Brief(e.Altered)
	if checks.tentative && !e.Passed {
		return schema.Refuse(e.Failure())
	}
	if e.LogDigest, err = checks.c.SealLog(e.Log); err != nil {
		return err
	}
	e.By = checks.req.By
	e.ContractDigest = checks.s.Digest
	e.InputsDigest = checks.s.InputsDigest()
	e.Source = checks.source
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
