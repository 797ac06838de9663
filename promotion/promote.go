package promotion

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/attest"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/landed"
	"github.com/runagent/runagent/internal/core/linemerge"
	"github.com/runagent/runagent/internal/core/queue"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// errTipMoved means that another commit reached a target branch first.
var errTipMoved = errors.New("a target branch moved")

// attempts bounds how often one promotion starts over on a new tip.
const attempts = 5

// Preview passes the gate and prepares the commits, but records nothing, runs no check or hook,
// signs nothing and moves no branch.
func Preview(ctx context.Context, c *campaign.Campaign, req Request) (*campaign.Promotion, error) {
	return promote(ctx, c, req, true)
}

// Promote lands a contract's work if it passes the gate. It finishes a promotion that was
// interrupted, and returns the earlier result for a contract that is already promoted. With `attest` it then
// signs the statements that are owed. A failure of that is a note, as the work has landed.
func Promote(ctx context.Context, c *campaign.Campaign, req Request) (*campaign.Promotion, error) {
	promotion, err := promote(ctx, c, req, false)
	if err == nil {
		attester := attest.Attester{Site: site.Of(c), Bundle: c.SignBundle}
		_, unsigned := attester.CatchUp(context.WithoutCancel(ctx))
		for _, reason := range schema.Reasons(unsigned) {
			req.note(fmt.Sprintf("a statement is missing: %s. Once that is mended, `runagent attest --all` signs it", reason.Message))
		}
	}
	return promotion, err
}

func promote(ctx context.Context, c *campaign.Campaign, req Request, preview bool) (*campaign.Promotion, error) {
	if req.By.Person == "" || req.By.Kind != "" {
		return nil, schema.Refuse(schema.Because(schema.NotAuthorized, "runagent status", "only a person promotes"))
	}
	if s, err := c.State(req.Contract); err == nil && state.IsMerged(s) && !req.Integrated {
		return promoteMerged(ctx, c, req, preview)
	}
	place := queue.PlaceIn(ctx)
	if place != nil {
		if promotion, err := promoteAhead(ctx, c, req, place); !errors.Is(err, errFirst) {
			return promotion, err
		}
	}
	custody, err := takeCustody(ctx, c, req)
	if err != nil {
		return nil, err
	}
	defer custody.Release()
	for range attempts {
		s, err := c.State(req.Contract)
		if err != nil {
			return nil, err
		}
		if s.Promotion != nil {
			return s.Promotion, nil
		}
		if state.IsMerged(s) && !req.Integrated { // It was merged just now, and must not land twice.
			return nil, schema.Refuse(s.Busy())
		}
		if err := schema.Refuse(s.WhileOffered()...); err != nil && !req.Integrated {
			return nil, err
		}
		p := &promoter{Request: req, c: c, s: s, preview: preview, place: place}
		if result, err := p.attempt(ctx); !errors.Is(err, errTipMoved) {
			return result, err
		}
	}
	return nil, schema.Refuse(schema.Because(schema.BaselineMoved, campaign.Command("runagent", "promote", req.Contract),
		"the target branch moved %d times while the result was being checked", attempts))
}

// takeCustody takes a contract that the caller may promote now.
func takeCustody(ctx context.Context, c *campaign.Campaign, req Request) (*campaign.Custody, error) {
	custody, err := c.Take(ctx, req.Contract)
	if err != nil {
		return nil, err
	}
	if err := c.AdmitAutomatic(req.By, custody.State, "", campaign.ToPromote, campaign.ToOffer); err != nil {
		custody.Release()
		return nil, err
	}
	return custody, nil
}

// promoter is one attempt to land on the tips as they are now, or as they are expected to be.
type promoter struct {
	Request
	c       *campaign.Campaign
	s       *campaign.State
	preview bool
	// landed holds the repositories that an interrupted promotion has already moved.
	landed map[string]campaign.Landing
	// tips are those that the attempt builds on, by repository.
	tips map[string]string
	snap *campaign.Snapshot
	// publisher is set where the work is offered, and no branch here moves.
	publisher Publisher
	// merges holds, by repository, the merge by lines of files that the tip has changed too.
	merges map[string]*linemerge.Merge
	// place is nil outside drive's queue. forecast is nil unless others are ahead in it.
	place    *queue.Place
	forecast queue.Tips
}

// survey gathers the facts for the gate, and returns the tips that the work would land on.
func (p *promoter) survey(ctx context.Context) (facts *survey, repos []campaign.Landing) {
	facts = surveyForGate(ctx, p.c, p.s, p.Integrated)
	if p.snap = facts.Disk; p.snap == nil || p.Integrated {
		return facts, nil
	}
	err := p.findLanded(ctx)
	if err == nil {
		// The user's own files are looked at under the lock, unless it will not come to that.
		facts.note(state.TargetsClear, nil)
		repos, err = p.targets(ctx, p.preview || facts.gate() != nil)
	}
	facts.note(state.TargetsClear, err)
	return facts, repos
}

// attempt is the same for a half-landed contract as for any other, but for the commits that have landed.
func (p *promoter) attempt(ctx context.Context) (*campaign.Promotion, error) {
	if p.s.Landing != nil && !p.preview {
		if err := p.dropEmptyLanding(ctx); err != nil {
			return nil, err
		}
	}
	promotion, err := p.prepare(ctx)
	if err != nil || p.preview {
		return promotion, err
	}
	return promotion, p.land(ctx, *promotion)
}

// prepare passes the gate, makes the commits and checks their trees. It moves no branch.
func (p *promoter) prepare(ctx context.Context) (*campaign.Promotion, error) {
	facts, repos := p.survey(ctx)
	if p.snap != nil { // The files on disk are the ones that land, and need not be those recorded last.
		draft := state.LandingRecord{Integrated: p.Integrated, Reviewed: state.SourceRef{Binding: p.snap.Binding}}
		if err := site.MeetsExpectation(ctx, p.s, draft); err != nil {
			return nil, err
		}
	}
	if err := facts.gate(); err != nil {
		return nil, err
	}
	if err := p.requireRightWay(); err != nil {
		return nil, err
	}
	work, release, err := workDir(p.c, p.s)
	if err != nil {
		return nil, err
	}
	defer release()
	if p.Integrated {
		return p.integrated(ctx, work)
	}
	result, err := p.build(ctx, repos, work)
	if err != nil {
		return nil, err
	}
	if p.publisher != nil {
		if err := p.offerable(ctx, repos); err != nil {
			return nil, err
		}
	}
	promotion, err := p.promotion(result, repos)
	if err != nil || p.preview {
		return promotion, err
	}
	p.expect(ctx, repos)
	if err := p.checkResult(ctx, result, p.origins(repos)); err != nil {
		return nil, err
	}
	return promotion, p.checkBesideLanded(ctx, result, repos, work)
}

func (p *promoter) promotion(result *campaign.Snapshot, repos []campaign.Landing) (out *campaign.Promotion, err error) {
	required := state.Required(p.s)
	out = &campaign.Promotion{
		By: p.By, ContractDigest: p.s.Digest, Integrated: p.Integrated, Repos: repos,
		Reviewers: required.Reviewers, ManualApproval: required.ManualApproval,
	}
	out.Reviewed.Binding, out.Landed.Binding = p.snap.Binding, result.Binding
	if p.preview {
		return out, nil
	}
	if out.Reviewed, err = p.c.Keep(p.snap); err != nil {
		return nil, err
	}
	out.Landed, err = p.c.Keep(result)
	return out, err
}

// land runs the gate again under the lock, and compares every tip before any branch moves.
func (p *promoter) land(ctx context.Context, promotion campaign.Promotion) error {
	again := func(s *campaign.State) error {
		if p.publisher != nil && (s.Digest != p.s.Digest || p.pullsChanged(s)) {
			return schema.Refuse(s.Busy())
		} else if s.Digest != p.s.Digest {
			return errTipMoved
		}
		facts := surveyForGate(ctx, p.c, s, p.Integrated)
		facts.Landing = promotion.Landed.Binding
		if facts.Disk != nil {
			facts.note(state.TargetsClear, p.ready(ctx, s, promotion, facts.Disk))
		}
		return facts.gate()
	}
	if p.publisher != nil {
		return p.offer(ctx, promotion, again)
	} else if p.Integrated {
		return p.c.Land(ctx, p.Contract, promotion, again, nil)
	}
	return p.c.Land(ctx, p.Contract, promotion, again, func() error { return p.move(ctx, promotion.Repos) })
}

// ready refuses unless the commits are still of the source as it is now, and every branch that is
// to move can be fast-forwarded.
func (p *promoter) ready(ctx context.Context, s *campaign.State, promotion campaign.Promotion, now *campaign.Snapshot) error {
	if err := candidate.SourceChanged(site.Of(p.c), s, promotion.Reviewed, now); err != nil || p.Integrated || p.publisher != nil {
		return err
	}
	var found schema.Findings
	for _, l := range promotion.Repos {
		if _, done := p.landed[l.Repo]; done && !slices.ContainsFunc(promotion.Repos, p.stillToMove) {
			continue
		}
		_, tip, err := p.c.Target(ctx, p.s, l.Repo)
		if err != nil {
			return err
		}
		if tip != p.tips[l.Repo] {
			return errTipMoved
		}
		if p.stillToMove(l) {
			found.Take(p.overlap(ctx, l))
		}
	}
	return found.Err()
}

// stillToMove reports whether a branch is to move, and an interrupted promotion has not moved it.
func (p *promoter) stillToMove(l campaign.Landing) bool {
	_, done := p.landed[l.Repo]
	return moves(l) && !done
}

// move fast-forwards the branches. Once it has begun, Ctrl-C waits.
func (p *promoter) move(ctx context.Context, repos []campaign.Landing) error {
	ctx = context.WithoutCancel(ctx)
	for _, l := range repos {
		if !p.stillToMove(l) {
			continue
		}
		checkout, err := checkoutOf(ctx, p.c, l.Repo)
		if err != nil {
			return err
		}
		if err := checkout.FastForward(ctx, l.Branch, l.From, l.To); errors.Is(err, git.ErrMoved) {
			return errTipMoved
		} else if err != nil {
			return fmt.Errorf("landing in %s stopped, and `runagent promote %s` will finish it: %w", l.Repo, p.Contract, err)
		}
	}
	return nil
}

// findLanded notes the commits that an interrupted promotion has put on their branches, and that are still there.
func (p *promoter) findLanded(ctx context.Context) error {
	p.landed = map[string]campaign.Landing{}
	if p.s.Landing == nil {
		return nil
	}
	for _, l := range p.s.Landing.Repos {
		if !moves(l) {
			continue
		}
		if on, err := landed.OnBranch(ctx, site.Of(p.c), l); err != nil {
			return fmt.Errorf("find out whether %.12s has landed in %s: %w", l.To, l.Repo, err)
		} else if on {
			p.landed[l.Repo] = l
		}
	}
	return nil
}

// dropEmptyLanding ends the state of being half landed where no branch has moved.
func (p *promoter) dropEmptyLanding(ctx context.Context) error {
	if err := p.findLanded(ctx); err != nil || len(p.landed) > 0 {
		return err
	}
	return p.c.DropLanding(ctx, p.Contract)
}
