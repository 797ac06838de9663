package launch

import (
	"context"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// scopeOn returns the scope of a kind's runs on a contract, and what in its stage speaks against one.
func scopeOn(s *campaign.State, kind roles.Kind) (roles.Scope, []schema.Reason) {
	reasons := s.WhileAccepted()
	scope, may := kind.Scope(s.Stage() == campaign.Blocked)
	if !may {
		reasons = append(reasons, s.WhileBlocked()...)
	}
	return scope, reasons
}

// admit gathers every reason not to start, before anything is made or spent.
func (l *launcher) admit(ctx context.Context) error {
	var found schema.Findings
	scope, reasons := l.mode.scope(l.s, l.role.Kind)
	found.Add(reasons...)
	found.Take(l.afford(l.s))
	l.start.Scope = scope
	l.start.ContractDigest = l.s.Digest
	if l.mode.traits().alone && slices.ContainsFunc(l.s.Live(), l.c.Alive) {
		found.Add(l.s.Busy())
	}
	var err error
	if l.given, err = l.resolve(ctx, l.c); err != nil {
		found.Take(err)
	} else {
		l.start.RolePromptDigest = digest(l.given.prompt)
		l.start.ConfigDigest = digest(string(l.given.config))
		l.start.Sandbox = l.given.sandbox
		if l.Resume && l.Terminal == nil {
			found.Add(l.resume()...)
		} else if l.Resume && !l.shell() || l.follows != "" {
			l.resume() // If it cannot, the briefing is enough for a new session.
		}
	}
	found.Take(l.mode.observe(ctx, l))
	return found.Err()
}

// prerequisites finds the repositories and the dependencies that are not ready.
func (l *launcher) prerequisites(ctx context.Context) (found schema.Findings) {
	if !l.s.Pinned() {
		found.Take(l.c.CheckRepos(ctx))
	}
	found.Take(l.c.DependenciesPending(ctx, l.s))
	return found
}

// afford passes the boundary for automatic launches, and notes what the budgets leave for the run.
func (l *launcher) afford(s *campaign.State) (err error) {
	if l.Issue != nil {
		err = state.AdmitPilot(l.c.Config, l.By, s, l.Role, *l.Issue)
	} else {
		err = l.c.AdmitAutomatic(l.By, s, l.Role, l.mode.traits().steps...)
	}
	if err != nil || l.shell() { // A shell costs nothing.
		return err
	}
	l.start.AllowanceUSD, err = l.c.Allowance(s, l.Role)
	return err
}

// read sets l.snap to the candidate, or to the canonical checkouts. Only a write-scope run needs it to
// be as last recorded: a run that reads and decides must be able to look at whatever went wrong.
func (l *launcher) read(ctx context.Context, checkouts bool) (err error) {
	if l.snap, err = l.c.Observe(ctx, l.s, checkouts); err != nil {
		return err
	}
	var found schema.Findings
	// A dry run can meet a write-scope run that has no outcome yet, whose end will record the source.
	unrecorded := slices.ContainsFunc(l.s.Live(), func(r *campaign.Run) bool { return r.Scope == roles.Write })
	if l.start.Scope == roles.Write && !unrecorded {
		found.Take(candidate.SourceChanged(site.Of(l.c), l.s, l.s.Identity.Source, l.snap))
		found.Take(l.c.FilesChanged(ctx, l.s, l.snap.Subject))
	} else if l.role.Kind == roles.Reviewer {
		found.Take(l.c.UnrecordedFor(l.By, l.s, l.snap))
	}
	return found.Err()
}

// resume picks this role's last session on this contract, or that of the run which this one follows. A session remembers the instructions
// and the authority that it began with, so both must be the same.
func (l *launcher) resume() []schema.Reason {
	for _, run := range slices.Backward(l.s.Runs) {
		if run.Role != l.Role || run.SessionID == nil || run.Issue != nil {
			continue // A session that has read an issue must not go on where its proposals are tied to none.
		}
		if l.follows != "" && run.ID != l.follows {
			continue
		}
		what := ""
		switch {
		case run.Machine != "":
			what = "machine"
		case run.Scope != l.start.Scope || run.Integrated != l.Integrated:
			what = "scope"
		case run.RolePromptDigest != l.start.RolePromptDigest:
			what = "role prompt"
		case run.ConfigDigest != l.start.ConfigDigest:
			what = "configuration"
		default:
			l.start.Resumes = run.ID
			l.session = *run.SessionID
			return nil
		}
		return []schema.Reason{schema.Because(schema.ConfigChanged, l.again(),
			"the session of run %s had another %s, so it cannot be resumed: start a new one", run.ID, what).About(l.given.files...)}
	}
	return []schema.Reason{schema.Because(schema.InvalidInput, l.again(), "the role %s has no session here to resume", l.Role)}
}
