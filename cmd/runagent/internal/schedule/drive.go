package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/follow"
	"github.com/runagent/runagent/internal/core/queue"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/launch"
	"github.com/runagent/runagent/schema"
)

// Options say how to drive.
type Options struct {
	// By is the person in whose name drive acts.
	By   campaign.Caller
	Jobs int
	// Only, if set, names the contracts to drive, for which the caller has a [Claim]. They are taken as far as
	// their landing, which is the caller's to do. Such a drive works beside any other.
	Only []string
	// Follow waits for new work until the context ends.
	Follow bool
	// Sync is the time between two looks at the forge. OnForge, if set, hears how each went.
	Sync    time.Duration
	OnForge func(error)
	// OnConfiguration, if set, hears after each change whether the configuration can be read.
	OnConfiguration func(error)
	// Watcher hears what happens, from one goroutine.
	Watcher Watcher
	// Coordinate, if set, gives the campaign a cluster once this is its only drive. say is for any
	// goroutine, and stalled for that of a contract's job which cannot get a machine.
	Coordinate func(say func(string), stalled func(contract string, why schema.Reason)) (stop func(), err error)
}

// scanEvery is how soon drive notices what other processes recorded.
const scanEvery = 500 * time.Millisecond

// driver is the state of one drive. Only its loop touches it.
type driver struct {
	Options
	follow.Follower
	running map[string]Task
	// claimed holds the contracts that another command is driving.
	claimed map[string]bool
	// queue holds the promotions that are running.
	queue queue.Queue
	// contracts and fallbacks are paused by refusals that this drive has met.
	contracts map[string]refusal
	fallbacks map[Task]pause
	// configured is when this drive began, or last saw the configuration change.
	configured time.Time
	// toldOfRole has the roles whose outage has been told of, and whether as one that needs a person.
	toldOfRole map[string]bool
	// told is the last thing said of each contract that stands still.
	told map[string]string
	// noted holds the notes that have been shown.
	noted  map[string]bool
	rows   map[string]*Row
	report Report

	// events are what jobs and notices hand to the loop, in order.
	events chan func()
	notes  chan string
	// notifying lets one notify command run at a time, and notices waits for all.
	notifying sync.Mutex
	notices   sync.WaitGroup
	// cleaner's cleans are among the notices too.
	cleaner cleaner
	forge   forgeWatch
	// interrupt ends only when the caller gives up, so the last notices go out after the loop.
	interrupt context.Context
}

// refusal pauses a contract for as long as its records keep this size.
type refusal struct {
	pause
	size  int64
	tries int
}

func newDriver(c *campaign.Campaign, opts Options) *driver {
	opts.By.Automatic = true
	plan := nextStep
	if opts.Only != nil {
		plan = nextStepBeforeLanding
	}
	return &driver{
		Options: opts, Follower: follow.Follower{Campaign: c, Plan: plan},
		running: map[string]Task{}, contracts: map[string]refusal{}, fallbacks: map[Task]pause{},
		configured: time.Now(), toldOfRole: map[string]bool{},
		told: map[string]string{}, noted: map[string]bool{}, rows: map[string]*Row{}, events: make(chan func(), 256), notes: make(chan string, 64),
		forge:  forgeWatch{retracted: map[string]string{}},
		report: Report{Promoted: []string{}, Remaining: []Remaining{}},
	}
}

// Preview returns what a drive would start first. It writes nothing.
func Preview(ctx context.Context, c *campaign.Campaign, opts Options) (*Report, error) {
	d := newDriver(c, opts)
	if err := d.refresh(ctx, true); err != nil {
		return nil, err
	}
	next := plan(d.facts())
	d.report.Tasks = append([]Task{}, next.start...)
	_ = d.conclude(next) // That contracts remain is no refusal of a preview.
	return &d.report, nil
}

// Drive works until nothing more can be done. It refuses with the reason of each accepted
// contract that is not promoted then. When ctx ends, runs are stopped and their work is kept.
func Drive(ctx context.Context, c *campaign.Campaign, opts Options) (*Report, error) {
	if opts.Only == nil {
		release, err := c.TakeDrive()
		if err != nil {
			return nil, err
		}
		defer release()
	}
	d := newDriver(c, opts)
	d.Settle = true
	d.interrupt = ctx
	if opts.Coordinate != nil {
		stop, err := opts.Coordinate(func(note string) {
			select {
			case d.notes <- note:
			default: // The loop has ended.
			}
		}, d.stalled)
		if err != nil {
			return nil, err
		}
		defer stop()
	}
	if opts.Only == nil {
		if err := call.CatchUp(ctx, c); err != nil {
			d.Watcher.Warn(err)
		}
	}
	work, stop := context.WithCancel(ctx)
	defer stop()
	err := d.loop(work)
	stop()
	ctx = context.WithoutCancel(ctx)
	for len(d.running) > 0 {
		(<-d.events)()
	}
	go func() {
		d.notices.Wait()
		close(d.events)
	}()
	for event := range d.events {
		event()
	}
	if err == nil {
		err = d.refresh(ctx, true)
	}
	if err != nil {
		return nil, err
	}
	return &d.report, d.conclude(plan(d.facts()))
}

func (d *driver) loop(ctx context.Context) error {
	tick := time.Tick(scanEvery)
	for scan := true; ctx.Err() == nil; {
		if err := d.refresh(ctx, scan); err != nil && ctx.Err() == nil {
			return err
		}
		if d.Broken != nil && !d.Follow && len(d.running) == 0 {
			return d.Broken
		}
		d.keepUp(ctx)
		if d.looksAtForge() && !d.forge.looked { // Work may have been merged while no drive was up.
			scan = d.wait(ctx, tick)
			continue
		}
		known := d.facts()
		d.tellOfOutages(known)
		next := plan(known)
		for _, task := range next.start {
			d.start(ctx, task)
		}
		d.cleanPromoted()
		for _, still := range next.still {
			if still.Step.Action != campaign.ToMerge || !d.awaitsForge() {
				d.tell(ctx, still)
			}
		}
		if scan {
			d.show(next)
		}
		if len(d.running) > 0 || next.patient || d.Follow || d.awaitsForge() {
			scan = d.wait(ctx, tick)
		} else if scan {
			return nil
		} else {
			scan = true // Only a fresh look may end the drive.
		}
	}
	return nil
}

// refresh reads what changed. A new configuration lifts every pause, since it may be the cure.
func (d *driver) refresh(ctx context.Context, scan bool) error {
	changed := d.Reopen()
	if changed {
		clear(d.contracts)
		clear(d.fallbacks)
		d.configured = time.Now()
		d.tellOfConfiguration()
	}
	if !scan && !changed {
		return nil
	}
	err := d.Scan(ctx, func(id string) bool {
		_, busy := d.running[id]
		return busy
	})
	d.claimed = d.claims()                 // After the scan, as a new contract is claimed before it is accepted.
	return cmp.Or(err, d.Contract("").Err) // Without the runs that have no contract, the spend is unknown.
}

// tellOfConfiguration speaks up even where no contract is open, since no issue is watched meanwhile either.
func (d *driver) tellOfConfiguration() {
	if d.OnConfiguration != nil {
		d.OnConfiguration(d.Broken)
	}
	if d.Follow && d.Broken != nil && d.interrupt != nil {
		d.Watcher.Warn(fmt.Errorf("nothing starts until the configuration is mended: %s", schema.Reasons(d.Broken)[0].Message))
	}
}

func (d *driver) facts() facts {
	f := facts{now: time.Now(), config: d.Campaign.Config, jobs: d.Jobs, open: d.open(), running: d.running, fallbacks: d.fallbacks, contracts: map[string]pause{}}
	d.pauseRoles(&f, d.outages())
	if f.config.BudgetUSD > 0 {
		f.runs = d.runs(d.running)
	}
	for id, r := range d.contracts {
		if d.Contract(id).Size == r.size {
			f.contracts[id] = r.pause
		}
	}
	if d.Broken != nil {
		for _, contract := range f.open {
			f.contracts[contract.ID] = pause{reasons: schema.Reasons(d.Broken)}
		}
	}
	return f
}

// wait returns once a job has ended or it is time to scan, as after a look at the forge, and says which.
func (d *driver) wait(ctx context.Context, tick <-chan time.Time) (scan bool) {
	for jobs := len(d.running); len(d.running) == jobs; {
		select {
		case <-ctx.Done():
			return false
		case <-tick:
			return true
		case event := <-d.events:
			looking := d.forge.look.running
			if event(); looking && !d.forge.look.running {
				return true
			}
		case note := <-d.notes:
			d.Watcher.Warn(errors.New(note))
		}
	}
	return false
}

func (d *driver) start(ctx context.Context, task Task) {
	row := &Row{Task: task, Started: time.Now()}
	onEvent := func(e launch.Event) { d.events <- func() { d.progress(row, e) } }
	j := &job{Task: task, person: operations(d.Campaign, d.By, onEvent), step: *d.Contract(task.Contract).Step}
	if task.Action == campaign.ToPromote {
		j.place = d.queue.Join()
		j.requeued = state.Requeued(d.Contract(task.Contract).State)
	}
	d.running[task.Contract] = task
	d.rows[task.Contract] = row
	go func() {
		j.do(ctx)
		d.events <- func() { d.end(ctx, j) }
	}()
}
