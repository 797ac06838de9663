package launch

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/skills"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// remote reports whether the agent runs on another machine.
func (l *launcher) remote() bool {
	return l.c.Cluster != nil && !l.Resume && l.Terminal == nil && l.mode.traits().portable
}

// place waits for a machine, before the run is reserved and its time begins.
func (l *launcher) place(ctx context.Context) (err error) {
	job := campaign.Job{
		Campaign: l.c, State: l.s, Source: l.snap, Change: l.mode.traits().change,
		Role: l.Role, Scope: l.start.Scope, Sealed: l.sealed(l.c), Tools: l.given.packed,
	}
	if l.seat, err = l.c.Cluster.Place(ctx, job); err != nil {
		return err
	}
	host := l.seat.Host()
	l.given.sandbox = host.Sandbox
	l.given.config = host.Config
	l.start.Machine = host.Machine
	l.start.Job = host.Job
	l.start.Sandbox = host.Sandbox
	l.start.ConfigDigest = digest(string(host.Config))
	return nil
}

// lost returns the reason if an error says that the run's machine is gone.
func lost(err error) []schema.Reason {
	if refusal, ok := errors.AsType[schema.Refusal](err); ok && refusal[0].Code == schema.Abandoned {
		return refusal
	}
	return nil
}

// Hosted is the far side of a run whose launcher is on another machine.
type Hosted struct{ l *launcher }

// Host refuses unless a job's role could run on this machine, and says what it would get here.
// The job is about a stand-in campaign.
func Host(ctx context.Context, job campaign.Job) (*Hosted, campaign.Host, error) {
	req := Request{Role: job.Role, Contract: job.State.ID}
	if job.Change != "" {
		req.Review = &Review{Sealed: job.Sealed, Briefing: roles.PullBriefing{Dir: job.Change}}
	}
	l := &launcher{
		Request: req, c: job.Campaign, s: job.State, mode: modeOf(req, job.State),
		role: job.Campaign.Config.Roles[job.Role], snap: job.Source,
	}
	var host campaign.Host
	var err error
	role := l.equipped(l.c)
	if l.given.tools, err = readTools(ctx, l.c, l.Role, role, nil); err != nil {
		return &Hosted{l}, host, err
	}
	if l.given.tools.Bundle, err = skills.Unpack(job.Tools); err != nil {
		return &Hosted{l}, host, err
	}
	host.Sandbox, host.Config, err = resolveConfig(ctx, l.c, l.Role, role, job.Scope, l.sealed(l.c), l.given.tools)
	return &Hosted{l}, host, err
}

// Run runs the agent until it or ctx ends. It judges nothing.
func (h *Hosted) Run(ctx context.Context, task campaign.Task, link campaign.Link) (campaign.Report, error) {
	h.l.start = task.Run
	// The records are on another machine, so the calls must tell whether there was a checkpoint or a surprise.
	var accounted atomic.Bool
	call := link.Call
	link.Call = func(ctx context.Context, request []byte) []byte {
		reply := call(ctx, request)
		var answer struct{ Checkpoint, Surprise *struct{} }
		if json.Unmarshal(reply, &answer) == nil && (answer.Checkpoint != nil || answer.Surprise != nil) {
			accounted.Store(true)
		}
		return reply
	}
	result, err := h.l.runHere(ctx, task, link)
	if err == nil && ctx.Err() == nil && !accounted.Load() && (ending{run: task.Run, result: result}).finishedWork() {
		result, err = h.l.remind(ctx, result, task, link)
	}
	return result, setupRefusal(h.l.c, h.l.Role, err)
}
