package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/agent"
	"github.com/runagent/runagent/internal/core/confine"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/ports"
	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/internal/socket"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// execute runs the reserved agent, and records an outcome whatever happens to it.
func (l *launcher) execute(ctx context.Context) (*campaign.Run, error) {
	l.emit(campaign.Event{Kind: "start", Text: string(l.start.Scope)})
	log, unopened := l.c.CreateLog(l.start.ID)
	if unopened == nil {
		defer func() { _ = log.Close() }() // Ending the run has synced it.
	}
	task := l.task()
	dog := l.watch(ctx, nil)
	facts, fault := l.turn(ctx, dog, func() (campaign.Report, error) {
		if unopened != nil {
			return campaign.Report{}, unopened
		} else if l.seat != nil {
			return l.seat.Work(dog.ctx, task, l.link(dog, log))
		}
		return l.runHere(dog.ctx, task, l.link(dog, log))
	})
	var after campaign.Aftermath
	run, err := l.c.EndRun(context.WithoutCancel(ctx), l.Contract, l.start.ID, func(seen campaign.Aftermath) campaign.RunResult {
		if after = seen; l.seat == nil && facts.finishedWork() && seen.Reasons == nil &&
			(l.Terminal != nil || facts.unsaved(seen) != nil && !l.raisedSurprise()) {
			return campaign.RunResult{Outcome: campaign.Running}
		}
		return l.judge(facts, seen)
	})
	if err == nil && run.Outcome == campaign.Running { // Only its handoff is missing.
		dog = l.watch(ctx, dog)
		first := facts
		facts, fault = l.turn(ctx, dog, func() (campaign.Report, error) {
			if l.Terminal != nil {
				return first.result, l.askForHandoff(dog, first, after)
			}
			return l.remind(dog.ctx, first.result, task, l.link(dog, log))
		})
		run, err = l.c.EndRun(context.WithoutCancel(ctx), l.Contract, l.start.ID, func(seen campaign.Aftermath) campaign.RunResult {
			return l.judge(facts, seen)
		})
	}
	if err != nil {
		return nil, err
	}
	return run, fault
}

// judge heeds a person who has stopped the run while it was ending for a direction, so that no new run follows it.
func (l *launcher) judge(facts ending, seen campaign.Aftermath) campaign.RunResult {
	if facts.redirected && l.c.StopAsked(l.start.ID) {
		facts.asked, facts.redirected = true, false
		facts.stopped = []schema.Reason{schema.Because(schema.AgentUnfinished, l.again(), "the run was stopped; the work so far is kept")}
	}
	return facts.judge(seen)
}

// turn lets the agent work until it or the watchdog ends that, and gathers the facts.
func (l *launcher) turn(ctx context.Context, dog *watchdog, work func() (campaign.Report, error)) (ending, error) {
	result, fault := work()
	result.Unreachable = result.Unreachable && !l.reachedBefore()
	facts := ending{run: l.start, result: result, stopped: dog.finish(result)}
	if gone := lost(fault); gone != nil && facts.stopped == nil {
		facts.stopped = gone
		if result.GivenBack {
			facts.interrupted = true
			facts.result.Errors = nil // Being stopped makes some CLIs report one.
		}
		fault = nil
	} else if facts.stopped != nil {
		if gone != nil {
			fault = nil
		}
		facts.asked, facts.redirected = dog.asked, dog.redirected
		facts.interrupted = ctx.Err() != nil
		// Being stopped makes some CLIs report an error, which is not the agent's own.
		facts.result.Errors = result.Errors[:min(dog.errors, len(result.Errors))]
	}
	if result.Reminded && fault == nil {
		_, fault = l.c.Put([]byte(reminder))
	}
	if fault = setupRefusal(l.c, l.Role, fault); fault != nil {
		facts.result.Reminded = false // The fault must show.
		facts.result.Errors = append(facts.result.Errors, schema.Reasons(fault)[0].Message)
	}
	facts.drift = l.drift(context.WithoutCancel(ctx))
	return facts, fault
}

// reachedBefore reports whether the role, as it is configured now, has ever had an answer from its provider.
// Its address is right then, and the provider or the network is down.
func (l *launcher) reachedBefore() bool {
	runs, _ := site.Of(l.c).Runs() // The next launch reports damage.
	return l.firstTurn != nil || slices.ContainsFunc(runs, func(run *campaign.Run) bool {
		return run.Role == l.Role && run.ConfigDigest == l.start.ConfigDigest && (run.Tokens != nil || run.Outcome == campaign.Complete)
	})
}

func (l *launcher) task() campaign.Task {
	task := campaign.Task{Run: l.start, RolePrompt: l.given.prompt, Briefing: l.briefing}
	for name := range l.snap.Dirs {
		if l.start.Scope == roles.Write && l.s.MayNeedToWrite(l.snap.Source, name) {
			task.Writes = append(task.Writes, name)
		}
	}
	return task
}

func (l *launcher) link(dog *watchdog, log io.Writer) campaign.Link {
	return campaign.Link{Log: log, OnEvent: dog.event, OnOutput: dog.heard, Call: func(ctx context.Context, request []byte) []byte {
		defer dog.calling()()
		return l.Serve(ctx, l.start, request)
	}}
}

func (l *launcher) runHere(ctx context.Context, task campaign.Task, link campaign.Link) (result campaign.Report, err error) {
	var handIns handIns
	server, err := socket.Listen(handIns.watch(link.Call))
	if err != nil {
		return result, fmt.Errorf("listen for the run's calls: %w", err)
	}
	// Closing waits for calls in flight, so none is recorded after the run's end.
	defer func() { err = errors.Join(err, server.Close()) }()
	defer func() { _ = disk.RemoveAll(task.Run.TempDir()) }()
	spec, err := l.spec(context.WithoutCancel(ctx), task, server)
	if err != nil {
		return result, err
	}
	reserved, release, err := ports.Reserve(ctx)
	if err != nil {
		return result, fmt.Errorf("reserve the run's ports: %w", err)
	}
	defer release()
	spec.Env = append(spec.Env, ports.Variable(reserved))
	spec.Log = link.Log
	spec.OnOutput = link.OnOutput
	spec.HandedIn = handIns.last
	spec.OnEvent = func(e agent.Event) { link.OnEvent(campaign.Event(e)) }
	r, err := agent.Run(ctx, spec)
	if l.shell() {
		r.CostUSD = new(0.0)
	}
	return campaign.Report{
		Exit: r.Exit, Succeeded: r.Succeeded, Errors: r.Errors, Denied: r.Denied, SessionID: r.SessionID, Model: r.Model, CostUSD: r.CostUSD,
		Tokens: (*campaign.Tokens)(r.Tokens), RateLimited: r.RateLimited, Unauthorized: r.Unauthorized, RetryAt: r.RetryAt, OverBudget: r.OverBudget,
		Unavailable: r.Unavailable, Unreachable: r.Unreachable, Exhausted: r.Exhausted, CostEstimated: r.CostEstimated,
	}, err
}

// spec makes the run's folders, and grants it the worktrees that its scope allows.
func (l *launcher) spec(ctx context.Context, task campaign.Task, server *socket.Server) (spec agent.Spec, err error) {
	folder, err := l.c.Folder(l.s)
	if err != nil {
		return spec, err
	}
	self, err := os.Executable()
	if err != nil {
		return spec, err
	}
	role := l.program(l.c)
	spec = roleSpec(l.c, role)
	if l.Terminal != nil {
		spec.Terminal = &agent.Terminal{Keys: l.Terminal.Keys, Screen: l.Terminal.Screen}
	}
	if !l.mode.traits().noSecrets && !l.sealed(l.c) { // Whatever is sealed gets no value that `env` passes by name.
		spec.PassEnv = masked(l.c, role)
	}
	spec.RolePrompt = task.RolePrompt
	spec.Prompt = task.Briefing
	spec.Resume = l.session
	spec.Earlier = l.earlier()
	if spec.BudgetUSD = l.budget(); spec.BudgetUSD > 0 && l.firstTurn != nil && l.firstTurn.CostUSD != nil {
		spec.BudgetUSD = max(spec.BudgetUSD-*l.firstTurn.CostUSD, 0.0001) // 0 would be no cap.
	}
	spec.Label = l.c.Home
	spec.Tag = l.start.Tag
	spec.State = filepath.Join(folder, "roles", l.Role)
	spec.Temp = filepath.Join(l.start.TempDir(), "tmp")
	spec.Bin = filepath.Join(l.start.TempDir(), "bin")
	spec.MCP = []string{filepath.Join(spec.Bin, "runagent"), "mcp"}
	spec.Env = slices.Concat(server.Env(), []string{
		"RUNAGENT_RUN=" + l.start.ID, "RUNAGENT_ROLE=" + l.Role, "RUNAGENT_KIND=" + string(l.role.Kind),
		"RUNAGENT_CONTRACT=" + l.Contract, "RUNAGENT_INPUTS=" + l.c.Home,
	})
	// The candidate may have been made since admission.
	confinement, err := l.confine(ctx)
	if spec.Policy = sandbox.PolicyOf(confinement); err != nil {
		return spec, err
	} else if spec.Policy != nil {
		spec.Policy.ReadOnly = append(spec.Policy.ReadOnly, server.Dir(), server.Path(), spec.Bin, self)
	}
	spec.Env = append(spec.Env, confinement.Env...)
	spec.AllowDomains = confinement.AllowDomains

	l.mode.grant(l, &spec, task.Writes)
	for _, dir := range []string{spec.State, spec.Temp, spec.Bin} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return spec, fmt.Errorf("make the run's folders: %w", err)
		}
	}
	if err := l.equip(ctx, &spec); err != nil {
		return spec, err
	}
	return spec, os.Symlink(self, filepath.Join(spec.Bin, "runagent"))
}

func (l *launcher) confine(ctx context.Context) (campaign.Confinement, error) {
	at := site.Of(l.c)
	if l.sealed(l.c) {
		return confine.Sealed(ctx, at, confine.On(at, l.s), l.Role, l.mode.traits().sight)
	}
	return confine.Sandbox(ctx, at, confine.On(at, l.s), l.Role)
}

// grantSource lets the run read the home repository and the source, and write the named repositories.
// It starts in the home repository unless it has another place.
func (l *launcher) grantSource(spec *agent.Spec, writes []string) {
	spec.Dir = cmp.Or(spec.Dir, l.c.Home)
	spec.Read = []string{l.c.Home}
	for _, name := range slices.Sorted(maps.Keys(l.snap.Dirs)) {
		spec.Read = append(spec.Read, l.snap.Dirs[name])
		if slices.Contains(writes, name) {
			spec.Write = append(spec.Write, l.snap.Dirs[name])
		}
	}
}

// budget is the lower of the role's cap and the run's allowance, or 0 if there is neither.
func (l *launcher) budget() float64 {
	return min(cmp.Or(l.role.BudgetUSD, l.start.AllowanceUSD), cmp.Or(l.start.AllowanceUSD, l.role.BudgetUSD))
}

// earlier sums what the resumed session has used. One unknown part makes the sum unknown.
func (l *launcher) earlier() agent.Usage {
	used := agent.Usage{CostUSD: new(0.0), Tokens: &agent.Tokens{}}
	runs := l.s.Runs
	if first := l.firstTurn; first != nil {
		turn := campaign.RunResult{SessionID: &l.session, CostUSD: first.CostUSD, CostEstimated: first.CostEstimated, Tokens: first.Tokens}
		runs = append(slices.Clone(runs), &campaign.Run{RunStart: l.start, RunResult: turn})
	}
	for _, run := range runs {
		if l.session == "" || run.Role != l.Role || run.SessionID == nil || *run.SessionID != l.session {
			continue
		}
		if run.Resumes == "" { // The session begins here, even if its agent had given the id before.
			used = agent.Usage{CostUSD: new(0.0), Tokens: &agent.Tokens{}}
		}
		if run.CostUSD == nil || run.CostEstimated || used.CostUSD == nil {
			used.CostUSD = nil
		} else {
			*used.CostUSD += *run.CostUSD
		}
		if run.Tokens == nil || used.Tokens == nil {
			used.Tokens = nil
		} else {
			used.Tokens.Input += run.Tokens.Input
			used.Tokens.Output += run.Tokens.Output
		}
	}
	return used
}

func (l *launcher) emit(e campaign.Event) {
	if l.OnEvent != nil {
		l.OnEvent(Event{Run: l.start.ID, Event: e})
	}
}
