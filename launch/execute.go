package launch

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/agent"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/socket"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// execute runs the reserved agent, and records an outcome whatever happens to it.
func (l *launcher) execute(ctx context.Context) (*campaign.Run, error) {
	l.emit(agent.Event{Kind: "start", Text: string(l.start.Scope)})
	watched, stopWatching := l.watch(ctx)
	ownErrors := 0
	result, fault := l.runAgent(watched, func(e agent.Event) {
		if e.Kind == agent.KindError && watched.Err() == nil {
			ownErrors++
		}
		l.emit(e)
	})
	facts := ending{run: l.start, result: result, stopped: l.stopReason(watched)}
	stopWatching()
	if facts.stopped != nil {
		// Being stopped makes some CLIs report an error, which is not the agent's own.
		facts.result.Errors = result.Errors[:min(ownErrors, len(result.Errors))]
	}

	ctx = context.WithoutCancel(ctx)
	fault = setupRefusal(l.c, l.Role, fault)
	if fault != nil {
		facts.result.Errors = append(facts.result.Errors, schema.Reasons(fault)[0].Message)
	}
	facts.drift = l.drift(ctx)
	run, err := l.c.EndRun(ctx, l.Contract, l.start.ID, facts.judge)
	if err != nil {
		return nil, err
	}
	return run, fault
}

func (l *launcher) runAgent(ctx context.Context, on func(agent.Event)) (result agent.Result, err error) {
	server, err := socket.Listen(func(ctx context.Context, request []byte) []byte { return l.Serve(ctx, l.start, request) })
	if err != nil {
		return result, err
	}
	// Closing waits for calls in flight, so none is recorded after the run's end.
	defer func() { err = errors.Join(err, server.Close()) }()
	defer func() { _ = disk.RemoveAll(l.start.TempDir()) }()
	spec, err := l.spec()
	if err != nil {
		return result, err
	}
	log, err := l.c.CreateLog(l.start.ID)
	if err != nil {
		return result, err
	}
	spec.Log, spec.OnEvent, spec.Env = log, on, append(spec.Env, server.Env()...)
	result, err = agent.Run(ctx, spec)
	return result, errors.Join(err, log.Close())
}

// spec makes the run's folders, and grants it the worktrees that its scope allows.
func (l *launcher) spec() (spec agent.Spec, err error) {
	folder, err := l.c.Folder(l.s)
	if err != nil {
		return spec, err
	}
	self, err := os.Executable()
	if err != nil {
		return spec, err
	}
	spec = roleSpec(l.c, l.role)
	spec.RolePrompt, spec.Prompt, spec.Resume = l.given.prompt, l.briefing, l.session
	spec.Label, spec.Tag = l.c.Home, l.start.Tag
	spec.State = filepath.Join(folder, "roles", l.Role)
	spec.Temp, spec.Bin = filepath.Join(l.start.TempDir(), "tmp"), filepath.Join(l.start.TempDir(), "bin")
	spec.Env = []string{"RUNAGENT_RUN=" + l.start.ID, "RUNAGENT_ROLE=" + l.Role, "RUNAGENT_CONTRACT=" + l.Contract, "RUNAGENT_INPUTS=" + l.c.Home}

	names := slices.Sorted(maps.Keys(l.snap.Dirs))
	if spec.Dir = l.snap.Dirs[l.s.Contract.StartRepo(names)]; l.Contract == "" || spec.Dir == "" {
		spec.Dir = l.c.Home
	}
	spec.Read = []string{l.c.Home}
	for _, name := range names {
		spec.Read = append(spec.Read, l.snap.Dirs[name])
		if l.start.Scope == roles.Write && l.s.MayNeedToWrite(l.snap.Source, name) {
			spec.Write = append(spec.Write, l.snap.Dirs[name])
		}
	}
	for _, dir := range []string{spec.State, spec.Temp, spec.Bin} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return spec, err
		}
	}
	return spec, os.Symlink(self, filepath.Join(spec.Bin, "runagent"))
}

func (l *launcher) emit(e agent.Event) {
	if l.OnEvent != nil {
		l.OnEvent(Event{Run: l.start.ID, Kind: e.Kind, Text: e.Text, CostUSD: e.CostUSD})
	}
}

// watch returns a context that ends when the run must, with a refusal as its cause.
func (l *launcher) watch(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := func(code schema.Code, format string, args ...any) {
		cancel(schema.Refuse(schema.Because(code, l.again(), format+"; the work so far is kept", args...)))
	}
	go func() {
		deadline, poll := time.After(time.Duration(l.role.Timeout)), time.Tick(100*time.Millisecond)
		for {
			select {
			case <-ctx.Done():
				return
			case <-deadline:
				stop(schema.Timeout, "the run reached the role's timeout of %s", l.role.Timeout)
			case <-poll:
				if l.c.StopAsked(l.start.ID) {
					stop(schema.AgentUnfinished, "the run was stopped")
				}
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

func (l *launcher) stopReason(watched context.Context) []schema.Reason {
	if watched.Err() == nil {
		return nil
	}
	if refusal, ok := errors.AsType[schema.Refusal](context.Cause(watched)); ok {
		return refusal
	}
	return []schema.Reason{schema.Because(schema.AgentUnfinished, l.again(), "the run was interrupted; the work so far is kept")}
}
