package machines

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

// The coordinators. A campaign may have one of each at a time.
const (
	Drive = "drive"
	Serve = "serve"
)

// Machine is one line of `cluster machines`.
type Machine struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// Running counts its jobs now, and Jobs is its --jobs.
	Running int       `json:"running"`
	Jobs    int       `json:"jobs,omitempty"`
	Version string    `json:"version,omitempty"`
	Seen    time.Time `json:"seen,omitzero"`
}

// View is what one running coordinator sees.
type View struct {
	// Machines are those that it has heard from lately.
	Machines []Machine `json:"machines"`
	// Complete says that it has been up for long enough to have heard from all.
	Complete bool `json:"complete"`
	// Stall is why none of its jobs can start, if so.
	Stall *schema.Reason `json:"stall,omitempty"`
}

// NoneJoined is the reason why a job cannot start, where drained machines are all that may have joined.
func NoneJoined(drained bool) schema.Reason {
	if drained {
		return schema.Because(schema.ClusterFailed, "runagent cluster machines", "every joined machine is drained, so any run or check is left waiting for a machine")
	}
	return schema.Because(schema.ClusterFailed, "runagent cluster invite", "no machine has joined, so any run or check is left waiting for a machine")
}

func viewFile(c *campaign.Campaign, coordinator string) string {
	return site.Of(c).Runtime("cluster", coordinator+".json")
}

func viewLock(c *campaign.Campaign, coordinator string) string {
	return site.Of(c).Runtime("locks", "coordinator-"+coordinator)
}

// Announce makes a coordinator's view count until release is called, or its process ends.
func Announce(ctx context.Context, c *campaign.Campaign, coordinator string) (release func(), err error) {
	if err := site.Of(c).Store.Prepare(); err != nil {
		return nil, err
	} else if err := os.MkdirAll(filepath.Dir(viewFile(c, coordinator)), 0o755); err != nil {
		return nil, err
	} else if err := Publish(c, coordinator, View{}); err != nil { // That of its last life is still there.
		return nil, err
	}
	lock, err := disk.Acquire(ctx, viewLock(c, coordinator))
	if err != nil {
		return nil, err
	}
	return lock.Release, nil
}

// Publish replaces a coordinator's view. It is not synced, as it counts for nothing after a crash.
func Publish(c *campaign.Campaign, coordinator string, view View) error {
	file := viewFile(c, coordinator)
	data, err := json.Marshal(view)
	if err == nil {
		err = os.WriteFile(file+".new", data, 0o644)
	}
	if err != nil {
		return fmt.Errorf("note which machines have joined: %w", err)
	}
	return os.Rename(file+".new", file)
}

// Views returns those of the coordinators that are running, by name.
func Views(c *campaign.Campaign) map[string]View {
	views := map[string]View{}
	if c.Config.Cluster.Address == "" {
		return views
	}
	for _, name := range []string{Drive, Serve} {
		var view View
		if data, err := os.ReadFile(viewFile(c, name)); err == nil && json.Unmarshal(data, &view) == nil && disk.Held(viewLock(c, name)) {
			views[name] = view
		}
	}
	return views
}

// Explain gives the real obstacle to each contract whose next step a running drive cannot hand to a
// machine. It returns the note for a person, if any coordinator is stalled.
func Explain(c *campaign.Campaign, all ...*campaign.Status) (notes []string) {
	views := Views(c)
	if stall := views[Drive].Stall; stall != nil {
		idle := !slices.ContainsFunc(views[Drive].Machines, func(m Machine) bool { return m.Running > 0 })
		for _, status := range all {
			step := status.Step
			status.Checking = status.Checking && !idle // The check has only asked for a machine.
			if step != nil && step.Automatic && !status.Checking && (step.Role != "" || step.Action == campaign.ToCheck) {
				step.NeedsPerson = true
				step.Reason = *stall
			}
		}
	}
	for _, name := range []string{Drive, Serve} {
		if stall := views[name].Stall; stall != nil {
			return []string{Note(*stall)}
		}
	}
	return nil
}

// Note words a stall in one line.
func Note(stall schema.Reason) string { return fmt.Sprintf("%s (next: %s)", stall.Message, stall.Next) }
