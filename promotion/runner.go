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
	"github.com/runagent/runagent/internal/core/yardstick"
	"github.com/runagent/runagent/internal/project"
	"github.com/runagent/runagent/schema"
)

// runner runs some criteria on one snapshot, here or on a cluster's machine. It records nothing.
// Whoever uses it holds the contract's scratch checkout.
type runner struct {
	c        *campaign.Campaign
	s        *campaign.State
	snap     *campaign.Snapshot
	criteria []campaign.Criterion
	// origins are for the scratch checkout, and may be nil.
	origins map[string]origin
	// in is not needed where the commands run elsewhere.
	in campaign.Confinement
	// hosted says that this is one of a cluster's machines, so another may have a program that it lacks.
	hosted bool
	// blamesWork lets a failed setup be a criterion's result.
	blamesWork bool

	note func(string)
	// nextLog names the log of the next command. It changes only with a result.
	nextLog  func() string
	onStart  func(campaign.Criterion)
	onResult func(campaign.Criterion, yardstick.Run) error
	// onRestart, if set, is told that the results so far will come again.
	onRestart func()
}

func (r *runner) elsewhere() bool { return r.c.Cluster != nil && r.s.Pinned() }

// confine sets in, and refuses if there is no sandbox for commands that run here.
func (r *runner) confine(ctx context.Context) (err error) {
	if !r.elsewhere() {
		r.in, err = checkSandbox(ctx, r.c, r.s)
	}
	return err
}

func (r *runner) run(ctx context.Context) error {
	if r.elsewhere() {
		return r.runThere(ctx)
	}
	return r.runHere(ctx)
}

func (r *runner) runHere(ctx context.Context) (err error) {
	for due := r.criteria; len(due) > 0 && err == nil; {
		place := &scratch{c: r.c, s: r.s, snap: r.snap, in: r.in, origins: r.origins, note: r.note}
		err = place.use(ctx, func(ctx context.Context, setup schema.Refusal) error {
			if setup != nil {
				if err := r.requireSetupPrograms(ctx, place); err != nil {
					return err
				}
				return cmp.Or(r.blameWork(place, due[0], setup[0]), error(setup))
			}
			for len(due) > 0 {
				criterion := due[0]
				r.onStart(criterion)
				run, err := place.run(ctx, criterion, r.nextLog())
				if err != nil {
					return err
				}
				if err := r.noteMissing(ctx, place, criterion, &run.Result); err != nil {
					return err
				}
				due = due[1:]
				// After one that altered files, the next command gets a new checkout.
				if err := r.onResult(criterion, run); err != nil || len(run.Result.Altered) > 0 {
					return err
				}
			}
			return nil
		})
	}
	return err
}

// changesSetup reports whether the work changed what a `setup` installs from.
func (r *runner) changesSetup(place *scratch) bool {
	return slices.ContainsFunc(r.snap.Source.Repos, func(tree evidence.Tree) bool {
		setup := r.c.Config.Repos[tree.Name].Setup
		changed := r.snap.ChangedPaths(tree.Name)
		if from, given := r.origins[tree.Name]; given { // The snapshot has the tip's changes too.
			changed = from.changed
		}
		return setup != "" && project.InstallsFrom(setup, place.dirs[tree.Name], evidence.Strings(changed))
	})
}

// blameWork makes a failed setup the criterion's failure if the work changed what setup installs
// from, as by adding a dependency without locking it. The worker is then told, and can mend it.
func (r *runner) blameWork(place *scratch, criterion campaign.Criterion, why schema.Reason) error {
	if !r.blamesWork || why.Code != schema.CheckFailed || !r.changesSetup(place) {
		return nil
	}
	run, err := notRun(r.c, r.nextLog(), criterion, why)
	if err != nil {
		return err
	}
	run.Result.Sandbox = place.in.Name
	return r.onResult(criterion, run)
}

// notRun is the result of a criterion whose setup failed. Its log says why.
func notRun(c *campaign.Campaign, logID string, criterion campaign.Criterion, why schema.Reason) (yardstick.Run, error) {
	run := yardstick.Run{SetupFailed: true, Result: campaign.Evidence{Criterion: criterion.ID, Exit: 1, Log: logID}}
	log, err := c.CreateLog(logID)
	if err != nil {
		return run, err
	}
	_, err = fmt.Fprintf(log, "runagent: the criterion did not run, because %s\n%s\n", why.Message, strings.Join(why.Paths, "\n"))
	return run, errors.Join(err, log.Close())
}
