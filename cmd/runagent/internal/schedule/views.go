package schedule

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/schema"
)

// views keeps every contract folded, and reads again only those whose records grew.
type views struct {
	c *campaign.Campaign
	// config is the file's content when c was opened, and broken why it cannot be opened now.
	config []byte
	broken error
	// settle lets a read close the runs whose launcher died.
	settle bool

	all map[string]*view
	// open is the contracts that are not closed, oldest first.
	open []*view
	// loose are the runs without a contract.
	loose []*campaign.Run
}

// reopen follows the configuration, and reports whether it changed.
func (w *views) reopen() bool {
	config, _ := os.ReadFile(campaign.ConfigFile(w.c.Home)) // Open says what is wrong.
	if w.all != nil && bytes.Equal(config, w.config) {
		return false
	}
	var c *campaign.Campaign
	if c, w.broken = campaign.Open(w.c.Home); w.broken == nil {
		c.Cluster = w.c.Cluster
		w.c = c
	}
	w.config = config
	if w.all == nil {
		w.all = map[string]*view{}
	}
	return true
}

// scan finds what other processes did. It leaves alone the contracts that jobs are working on.
func (w *views) scan(ctx context.Context, busy map[string]Task, everything bool) error {
	sizes, err := w.c.Sizes()
	if err != nil {
		return err
	}
	for id := range w.all {
		sizes[id] = cmp.Or(sizes[id], -1)
	}
	known := len(w.all)
	for id, size := range sizes {
		v := w.all[id]
		if _, working := busy[id]; working {
			continue
		}
		if v == nil || v.size != size || v.step != nil && (everything || w.volatile(v)) {
			w.read(ctx, id)
		}
	}
	if len(w.all) != known {
		slices.SortFunc(w.open, func(a, b *view) int { return cmp.Or(submitted(a).Compare(submitted(b)), cmp.Compare(a.id, b.id)) })
	}
	loose, err := w.state(ctx, "")
	if err == nil {
		w.loose = loose.Runs
	}
	return err
}

func submitted(v *view) time.Time {
	if v.state == nil {
		return time.Time{}
	}
	return v.state.Submitted
}

// volatile reports whether a contract's step can change with no new record.
func (w *views) volatile(v *view) bool {
	return v.state == nil || v.step.NeedsPerson && v.step.Reason.Code == schema.DependencyPending ||
		slices.ContainsFunc(v.state.Live(), func(r *campaign.Run) bool { return !w.c.Alive(r) })
}

func (w *views) state(ctx context.Context, id string) (*campaign.State, error) {
	if w.settle {
		return w.c.Settle(ctx, id)
	}
	return w.c.State(id)
}

// read folds one contract anew. One that cannot be read needs a person, and stops no other.
func (w *views) read(ctx context.Context, id string) *view {
	v := w.all[id]
	if v == nil {
		v = &view{id: id}
		w.all[id] = v
	}
	wasOpen := v.step != nil
	var err error
	v.size = w.c.Size(id)
	if v.state, err = w.state(ctx, id); err == nil {
		err = w.plan(ctx, v)
	}
	if err != nil {
		v.state, v.step = nil, &campaign.Step{Action: campaign.ToDecide, NeedsPerson: true, Reason: schema.Reasons(err)[0]}
	}
	if !wasOpen && v.step != nil {
		w.open = append(w.open, v)
	} else if wasOpen && v.step == nil {
		w.closed(ctx, v)
	}
	return v
}

func (w *views) plan(ctx context.Context, v *view) error {
	var pending schema.Refusal
	if !v.state.Closed() {
		if err := w.c.DependenciesPending(ctx, v.state); err != nil && !errors.As(err, &pending) {
			return err
		}
	}
	v.step = v.state.Next(w.c.Config, pending, time.Now())
	return nil
}

// closed lets the contracts that waited for v go on.
func (w *views) closed(ctx context.Context, v *view) {
	w.open = slices.DeleteFunc(w.open, func(o *view) bool { return o == v })
	for _, o := range w.open {
		if o.state != nil && slices.Contains(o.state.Contract.DependsOn, v.id) && w.plan(ctx, o) != nil {
			o.size = 0 // The next scan reads it, and reports the error.
		}
	}
}

// runs returns every run of the campaign. A job's own run counts from the moment that it is planned.
func (w *views) runs(busy map[string]Task) []*campaign.Run {
	runs := slices.Clone(w.loose)
	for _, v := range w.all {
		if v.state != nil {
			runs = append(runs, v.state.Runs...)
		}
	}
	for _, task := range busy {
		if task.Role != "" {
			runs = append(runs, expected(task))
		}
	}
	return runs
}
