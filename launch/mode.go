package launch

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/agent"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/confine"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// mode is what a run is about. It answers all that differs between one kind of run and another.
type mode interface {
	traits() traits
	// scope decides from the records alone whether a kind may start, and with which scope.
	// No checkpoint's age takes part: last month's starts today's run.
	scope(s *campaign.State, kind roles.Kind) (roles.Scope, []schema.Reason)
	// observe sets l.snap to the source that the run reads. It leaves nil a candidate that is still to be made.
	observe(ctx context.Context, l *launcher) error
	// briefing is this run's part of the prompt.
	briefing(ctx context.Context, l *launcher) (string, error)
	// source is what the run's record says that it began from.
	source(l *launcher) (campaign.SourceRef, error)
	// readmit refuses, under the lock, if the state is no longer the one that the run was admitted on.
	readmit(ctx context.Context, l *launcher, now *campaign.State) error
	// grant says where the run starts, and which folders it reads and writes.
	grant(l *launcher, spec *agent.Spec, writes []string)
}

// traits are a mode's answers that need no work.
type traits struct {
	// steps are those that drive may launch it for.
	steps []campaign.Action
	// alone says that no other run may be live beside it.
	alone bool
	// portable says that it may run on a cluster. What reads the canonical checkouts stays here.
	portable bool
	// sealed puts it in the sealed sandbox whatever its role says, and sight is what it sees when it is there.
	sealed bool
	sight  confine.Sight
	// noSecrets keeps from it the values that `env` passes by name.
	noSecrets bool
	// change is the folder that it is given in place of a source.
	change string
}

var anyStep = []campaign.Action{campaign.ToReview, campaign.ToWork, campaign.ToResolve}

// modeOf returns the mode of a request about the state s.
func modeOf(req Request, s *campaign.State) mode {
	switch {
	case req.Review != nil:
		return judging{Review: *req.Review}
	case req.Issue != nil:
		return onIssue{}
	case req.Plan != nil:
		return planning{}
	case req.Contract == "":
		return noContract{}
	case req.Integrated:
		return integrated{}
	case s.Pull != nil:
		return onPull{}
	}
	return onCandidate{}
}

// onContract is what the modes with a contract share.
type onContract struct{}

func (onContract) source(l *launcher) (campaign.SourceRef, error) { return l.c.Keep(l.snap) }

func (onContract) readmit(_ context.Context, l *launcher, now *campaign.State) error {
	scope, reasons := l.mode.scope(now, l.role.Kind)
	same := scope == l.start.Scope && now.Digest == l.s.Digest && now.InputsDigest() == l.s.InputsDigest() && !now.PullMoved()
	if len(reasons) == 0 && !same {
		return schema.Refuse(schema.Because(schema.ConfigChanged, l.again(), "the contract changed while the run was being prepared"))
	}
	return schema.Refuse(reasons...)
}

func (onContract) grant(l *launcher, spec *agent.Spec, writes []string) {
	spec.Dir = l.snap.Dirs[l.s.Contract.StartRepo(slices.Sorted(maps.Keys(l.snap.Dirs)))]
	l.grantSource(spec, writes)
}

// onCandidate works on a contract's candidate, or reviews it.
type onCandidate struct{ onContract }

func (onCandidate) traits() traits {
	return traits{steps: anyStep, alone: true, portable: true, sight: confine.SeesCandidate}
}

func (onCandidate) scope(s *campaign.State, kind roles.Kind) (roles.Scope, []schema.Reason) {
	scope, reasons := scopeOn(s, kind)
	if scope == roles.Write {
		reasons = slices.Concat(reasons, s.NeverLands(), s.WhileLanding())
	}
	return scope, reasons
}

func (onCandidate) observe(ctx context.Context, l *launcher) error {
	found := l.prerequisites(ctx)
	if !l.s.Pinned() || len(l.s.WhileAccepted()) > 0 {
		return found.Err()
	}
	found.Take(candidate.HeadsMoved(ctx, site.Of(l.c), l.s, false))
	found.Take(l.read(ctx, false))
	return found.Err()
}

func (m onCandidate) readmit(ctx context.Context, l *launcher, now *campaign.State) error {
	return remedy.All(m.onContract.readmit(ctx, l, now), candidate.HeadsMoved(ctx, site.Of(l.c), now, false))
}

func (onCandidate) briefing(ctx context.Context, l *launcher) (string, error) {
	b, err := l.briefOnCandidate(ctx)
	return b.Render(), err
}

// onPull reviews the candidate of a review contract, whose baseline is a pull request's head.
type onPull struct{ onCandidate }

func (onPull) briefing(ctx context.Context, l *launcher) (string, error) {
	b, err := l.briefOnCandidate(ctx)
	if err != nil {
		return "", err
	}
	pull := l.s.Pull
	b.Pull = &roles.Pull{Name: pull.Name, Repo: pull.Repo, Title: pull.Title, Base: pull.Base, From: pull.BaseCommit, Fork: pull.Fork}
	for i, repo := range b.Repos {
		if repo.Name == pull.Repo { // The baseline's instructions are the author's.
			b.Repos[i].Instructions, err = l.instructions(ctx, repo.Name, pull.BaseCommit, nil)
		}
	}
	return b.Render(), err
}

// integrated reviews a contract's work as it was merged by hand into the canonical checkouts.
type integrated struct{ onContract }

func (integrated) traits() traits {
	return traits{steps: anyStep, alone: true, sight: confine.SeesCheckouts}
}

func (integrated) scope(s *campaign.State, kind roles.Kind) (roles.Scope, []schema.Reason) {
	_, reasons := scopeOn(s, kind)
	return roles.ReadDecide, append(reasons, s.NeverLands()...)
}

func (integrated) observe(ctx context.Context, l *launcher) error {
	found := l.prerequisites(ctx)
	if len(l.s.WhileAccepted()) == 0 {
		found.Take(l.read(ctx, true))
	}
	return found.Err()
}

func (integrated) briefing(ctx context.Context, l *launcher) (string, error) {
	b, err := l.briefOnContract(ctx, l.c.Config.RepoNames(), l.inCheckout)
	b.Integrated = true
	return b.Render(), err
}

// noContract looks at the canonical checkouts, as a lead, an architect or a pilot may.
type noContract struct{}

func (noContract) traits() traits { return traits{steps: anyStep, sight: confine.SeesCheckouts} }

func (noContract) scope(*campaign.State, roles.Kind) (roles.Scope, []schema.Reason) {
	return roles.ReadDecide, nil
}

func (noContract) observe(ctx context.Context, l *launcher) error {
	found := l.prerequisites(ctx)
	found.Take(l.read(ctx, true))
	return found.Err()
}

func (noContract) briefing(ctx context.Context, l *launcher) (string, error) {
	b, err := l.briefOn(ctx, l.c.Config.RepoNames(), l.inCheckout)
	b.Checkpoint = nil
	for _, checkpoint := range l.s.Checkpoints {
		// All roles' runs share these records, and each goes on from its own. A run on an issue is about that alone.
		if run := l.s.Run(checkpoint.By.Run); checkpoint.By.Role == l.Role && (run == nil || run.Issue == nil) {
			b.Checkpoint = l.noteOf(checkpoint)
		}
	}
	return b.Render(), err
}

// source stores nothing for a confined run: it cannot change the checkouts, so its person may go on working there.
func (noContract) source(l *launcher) (campaign.SourceRef, error) {
	if l.start.Sandbox == confine.NoSandbox {
		return l.c.Keep(l.snap)
	}
	return campaign.SourceRef{Binding: l.snap.Binding}, nil
}

func (noContract) readmit(context.Context, *launcher, *campaign.State) error { return nil }

func (noContract) grant(l *launcher, spec *agent.Spec, _ []string) { l.grantSource(spec, nil) }

// onIssue looks at the canonical checkouts, to propose the contract of an issue.
type onIssue struct{ noContract }

func (onIssue) traits() traits { return traits{sight: confine.SeesCheckouts, noSecrets: true} }

func (onIssue) briefing(ctx context.Context, l *launcher) (string, error) {
	b, err := l.briefOn(ctx, l.c.Config.RepoNames(), l.inCheckout)
	b.Checkpoint = nil
	return b.Render(), err
}

func (m onIssue) grant(l *launcher, spec *agent.Spec, writes []string) {
	// What one issue's text talks a pilot into must not reach the next pilot.
	spec.State = filepath.Join(l.start.TempDir(), "state")
	m.noContract.grant(l, spec, writes)
}

// planning looks at the canonical checkouts, to propose the contracts of a plan.
type planning struct{ noContract }

func (planning) briefing(ctx context.Context, l *launcher) (string, error) {
	b, err := l.briefOn(ctx, l.c.Config.RepoNames(), l.inCheckout)
	if err != nil {
		return "", err
	}
	spec, err := l.c.Object(l.Plan.Spec)
	if err != nil {
		return "", err
	}
	b.Checkpoint, b.Plan = nil, &roles.Plan{Spec: string(spec)}
	for _, id := range l.Plan.Proposals {
		s, err := l.c.State(id)
		if err != nil {
			return "", err
		}
		b.Plan.Proposals = append(b.Plan.Proposals, string(contractText(s.Contract)))
	}
	return b.Render(), nil
}

// judging gives a verdict on a proposed change. It has no contract, and sees nothing of the campaign.
type judging struct {
	noContract
	Review
}

func (m judging) traits() traits {
	return traits{
		steps: []campaign.Action{campaign.ToReview}, portable: true,
		sealed: m.Sealed, sight: confine.SeesNothing, noSecrets: true, change: m.Briefing.Dir,
	}
}

func (judging) observe(_ context.Context, l *launcher) error {
	l.snap = &campaign.Snapshot{}
	return nil
}

func (m judging) briefing(context.Context, *launcher) (string, error) {
	return m.Briefing.Render(), nil
}

func (judging) source(*launcher) (campaign.SourceRef, error) { return campaign.SourceRef{}, nil }

func (m judging) grant(l *launcher, spec *agent.Spec, _ []string) {
	// What one author's text talks a judge into must not reach the next judge.
	spec.State = filepath.Join(l.start.TempDir(), "state")
	spec.Dir = m.Briefing.Dir
	spec.Read = []string{spec.Dir}
	if spec.Policy != nil {
		spec.Policy.ReadOnly = append(spec.Policy.ReadOnly, spec.Dir)
	}
}
