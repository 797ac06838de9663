package launch

import (
	"context"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// admission decides from the ledger alone whether a kind may start, and with which scope.
// No checkpoint's age takes part: last month's starts today's run.
func admission(s *campaign.State, kind roles.Kind, integrated bool) (roles.Scope, []schema.Reason) {
	if s.ID == "" {
		return roles.ReadDecide, nil
	}
	reasons := s.WhileAccepted()
	scope, may := kind.Scope(s.Stage() == campaign.Blocked)
	if !may {
		reasons = append(reasons, s.WhileBlocked()...)
	}
	if scope == roles.Write || integrated {
		reasons = append(reasons, s.NeverLands()...)
	}
	if integrated {
		scope = roles.ReadDecide
	}
	if scope == roles.Write {
		reasons = append(reasons, s.WhileLanding()...)
	}
	return scope, reasons
}

// admit gathers every reason not to start, before anything is made or spent.
func (l *launcher) admit(ctx context.Context) error {
	var found schema.Findings
	scope, reasons := admission(l.s, l.role.Kind, l.Integrated)
	found.Add(reasons...)
	found.Take(l.afford(l.s))
	l.start.Scope, l.start.ContractDigest = scope, l.s.Digest
	if l.Contract != "" && slices.ContainsFunc(l.s.Live(), l.c.Alive) {
		found.Add(l.s.Busy())
	}
	var err error
	if l.given, err = l.resolve(ctx, l.c); err != nil {
		found.Take(err)
	} else {
		l.start.RolePromptDigest, l.start.ConfigDigest = digest(l.given.prompt), digest(string(l.given.config))
		l.start.Sandbox = l.given.sandbox
		if l.Resume {
			found.Add(l.resume()...)
		}
	}
	if l.Review != nil {
		l.snap = &campaign.Snapshot{}
		return found.Err()
	}
	if !l.s.Pinned() {
		found.Take(l.c.CheckRepos(ctx))
	}
	found.Take(l.c.DependenciesPending(ctx, l.s))
	if len(l.s.WhileAccepted()) == 0 || l.Contract == "" {
		found.Take(l.observe(ctx))
	}
	return found.Err()
}

// afford passes the boundary for automatic launches, and notes what the budgets leave for the run.
func (l *launcher) afford(s *campaign.State) (err error) {
	actions := []campaign.Action{campaign.ToReview}
	if l.Review == nil {
		actions = append(actions, campaign.ToWork, campaign.ToResolve)
	}
	if err := l.c.AdmitAutomatic(l.By, s, l.Role, actions...); err != nil {
		return err
	}
	l.start.AllowanceUSD, err = l.c.Allowance(s, l.Role)
	return err
}

// observe reads the source. Only a write-scope run needs it to be as last recorded: a run that
// reads and decides must be able to look at whatever went wrong.
func (l *launcher) observe(ctx context.Context) (err error) {
	if !l.canonical() && !l.s.Pinned() {
		return nil
	}
	var found schema.Findings
	if !l.canonical() {
		found.Take(candidate.HeadsMoved(ctx, site.Of(l.c), l.s, false))
	}
	l.snap, err = l.c.Observe(ctx, l.s, l.canonical())
	found.Take(err)
	// A dry run can meet a write-scope run that has no outcome yet, whose end will record the source.
	unrecorded := slices.ContainsFunc(l.s.Live(), func(r *campaign.Run) bool { return r.Scope == roles.Write })
	if err == nil && l.start.Scope == roles.Write && !unrecorded {
		found.Take(candidate.SourceChanged(site.Of(l.c), l.s, l.s.Identity.Source, l.snap))
		found.Take(l.c.FilesChanged(ctx, l.s, l.snap.Subject))
	} else if err == nil && l.role.Kind == roles.Reviewer {
		found.Take(l.c.UnrecordedFor(l.By, l.s, l.snap))
	}
	return found.Err()
}

// resume picks this role's last session on this contract. A session remembers the instructions
// and the authority that it began with, so both must be the same.
func (l *launcher) resume() []schema.Reason {
	for _, run := range slices.Backward(l.s.Runs) {
		if run.Role != l.Role || run.SessionID == nil {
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
			l.start.Resumes, l.session = run.ID, *run.SessionID
			return nil
		}
		return []schema.Reason{schema.Because(schema.ConfigChanged, l.again(),
			"the session of run %s had another %s, so it cannot be resumed: start a new one", run.ID, what).About(l.given.files...)}
	}
	return []schema.Reason{schema.Because(schema.InvalidInput, l.again(), "the role %s has no session here to resume", l.Role)}
}
