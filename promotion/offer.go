package promotion

import (
	"context"
	"slices"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/git"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// Publisher takes an offer to a forge.
type Publisher interface {
	// Accepts refuses a commit on From that could not become a pull request of that commit alone.
	Accepts(ctx context.Context, l campaign.Landing) error
	// Publish pushes the recorded offer, and opens its pull requests. It can be repeated.
	Publish(ctx context.Context, s *campaign.State) error
}

// Offer passes the same gate as [Promote] and makes the same commits, but moves no branch: it
// records the commits, and hands them to a publisher. Work that is already on offer keeps its commits.
// A program may offer only with `land: pull-request`.
func Offer(ctx context.Context, c *campaign.Campaign, req Request, to Publisher) error {
	if req.By.Person == "" || req.By.Kind != "" {
		return schema.Refuse(schema.Because(schema.NotAuthorized, "runagent status", "only a person offers work as a pull request"))
	}
	if s, err := c.State(req.Contract); err == nil && state.IsMerged(s) {
		_, err = promoteMerged(ctx, c, req, false)
		return err
	}
	custody, err := c.Take(ctx, req.Contract)
	if err != nil {
		return err
	}
	defer custody.Release()
	p := &promoter{Request: req, c: c, s: custody.State, publisher: to}
	if p.s.Promotion != nil {
		return alreadyLanded(c, p.s)
	} else if err := remedy.All(c.AdmitAutomatic(req.By, p.s, "", campaign.ToOffer), schema.Refuse(p.s.WhileLanding()...), p.requireTakenUp()); err != nil {
		return err
	}
	if state.OfferIsCurrent(p.s) {
		facts := surveyForGate(ctx, c, p.s, false)
		facts.note(state.TargetsClear, nil) // The commits are made, and the forge merges them.
		err = facts.gate()
	} else {
		_, err = p.attempt(ctx)
	}
	if err != nil {
		return err
	}
	s, err := c.State(req.Contract)
	if err != nil {
		return err
	}
	return to.Publish(ctx, s)
}

// alreadyLanded refuses to call work offered that landed on a branch here, and never had a pull request.
func alreadyLanded(c *campaign.Campaign, s *campaign.State) error {
	if s.Promotion.ByPull {
		return nil
	}
	next := campaign.Command("runagent", "status", s.ID)
	if i := slices.IndexFunc(s.Promotion.Repos, moves); i >= 0 {
		l := s.Promotion.Repos[i]
		next = campaign.Command("git", "-C", c.Config.Repos[l.Repo].Dir(), "branch", s.ID, l.To)
	}
	return schema.Refuse(schema.Because(schema.NotAccepted, next, "no pull request was opened: %s has landed on your own branch already. "+
		"Give its commit a branch, and push that yourself. With `land: pull-request` in the configuration, drive offers work instead", s.ID))
}

// requireTakenUp refuses while a pull request has a commit whose changes the work lacks.
func (p *promoter) requireTakenUp() error {
	var found schema.Findings
	for _, repo := range p.s.RepoNames() {
		if pushed := state.ToTakeUp(p.s, repo); pushed != nil {
			found.Add(remedy.Rebase(p.Contract).Because(schema.BaselineMoved,
				"someone pushed %.12s to the contract's branch in %s, and runagent does not push over it: a rebase takes it into the work", pushed.Head, repo))
		}
	}
	return found.Err()
}

// pullsChanged reports whether someone has pushed to a pull request, or closed one, since the attempt began.
func (p *promoter) pullsChanged(now *campaign.State) bool {
	return len(now.WhileOffered()) < len(p.s.WhileOffered()) || slices.ContainsFunc(now.RepoNames(), func(repo string) bool {
		before, _ := state.Included(p.s, repo)
		after, _ := state.Included(now, repo)
		return before != after || state.ToTakeUp(now, repo) != nil
	})
}

// changedOnForge lists the changed repositories whose work goes through pull requests alone.
func (p *promoter) changedOnForge() []string {
	return slices.DeleteFunc(p.s.RepoNames(), func(repo string) bool {
		return !config.OnForge(p.c.Config, repo) || len(p.snap.ChangedPaths(repo)) == 0
	})
}

// requireRightWay refuses, with `land: pull-request`, to land here what goes to the forge, and to offer what does not.
func (p *promoter) requireRightWay() error {
	if p.c.Config.Land != config.LandByPull || p.Integrated || p.preview {
		return nil
	}
	switch repos := p.changedOnForge(); {
	case p.publisher == nil && len(repos) > 0:
		return schema.Refuse(schema.Because(schema.NotAuthorized, campaign.Command("runagent", "promote", p.Contract, "--pr"),
			"with `land: pull-request`, work on %s is offered on the forge, and moves no branch here", repos[0]))
	case p.publisher != nil && len(repos) == 0 && len(p.s.WhileOffered()) == 0:
		return schema.Refuse(remedy.Promote(p.Contract).Because(schema.InvalidInput,
			"%s changes nothing on the forge, so there is no pull request to open", p.Contract))
	}
	return nil
}

// offerBase returns the commit that the work is laid on. l.From is the target's tip. A pull request keeps
// its base while it can: a repair then shows as nothing else, and a commit that someone pushed can be proved as it is.
func (p *promoter) offerBase(ctx context.Context, l campaign.Landing) (string, error) {
	included, _ := state.Included(p.s, l.Repo)
	if p.publisher == nil || included.Base == "" || included.Base == l.From {
		return l.From, nil
	}
	checkout, err := checkoutOf(ctx, p.c, l.Repo)
	if err != nil {
		return "", err
	}
	for _, span := range []git.Span{{From: p.s.Baselines[l.Repo].Commit, To: included.Base}, {From: included.Base, To: l.From}} {
		if leads, err := checkout.IsAncestor(ctx, span.From, span.To); err != nil || !leads {
			return l.From, err
		}
	}
	return included.Base, nil
}

// placeOnOffer returns the pull request's head if that is the commit to be made in all but name.
// Otherwise, where the head holds someone else's commits, it gives the commit that head as a parent.
func (p *promoter) placeOnOffer(ctx context.Context, checkout git.Repo, l campaign.Landing, commit *git.UserCommit) (same string, err error) {
	included, shared := state.Included(p.s, l.Repo)
	if p.publisher == nil || included.Head == "" {
		return "", nil
	}
	tree, err := checkout.TreeOf(ctx, included.Head)
	if err != nil {
		return "", err
	}
	retitled := p.s.Offer.Promotion.ContractDigest != p.s.Digest && !shared
	if tree == commit.Tree && included.Base == l.From && !retitled {
		return included.Head, nil
	}
	if shared {
		commit.Parent = included.Head
		if hasBase, err := checkout.IsAncestor(ctx, l.From, included.Head); err != nil || !hasBase {
			commit.Merges = l.From
			return "", err
		}
	}
	return "", nil
}

func moves(l campaign.Landing) bool { return l.From != l.To }

// offerable comes before the checks on the result, which take time.
func (p *promoter) offerable(ctx context.Context, repos []campaign.Landing) error {
	if err := p.requireNoneLeftBehind(repos); err != nil {
		return err
	}
	var found schema.Findings
	if !slices.ContainsFunc(repos, moves) {
		found.Add(schema.Because(schema.InvalidInput, campaign.Command("runagent", "promote", p.Contract), "%s changes nothing, so there is no pull request to open", p.Contract))
	}
	for _, l := range repos {
		if moves(l) {
			found.Take(p.publisher.Accepts(ctx, l))
		}
	}
	return found.Err()
}

// requireNoneLeftBehind refuses while a repository that the work no longer changes has an open pull request.
// The new offer would not follow it, and it could be merged unnoticed with the earlier work.
func (p *promoter) requireNoneLeftBehind(repos []campaign.Landing) error {
	next := campaign.Command("runagent", "promote", p.Contract)
	if slices.ContainsFunc(repos, moves) {
		next += " --pr"
	}
	var found schema.Findings
	for _, l := range repos {
		if pull, _ := p.s.Offer.Part(l.Repo); pull != nil && pull.Name != "" && pull.Ending == "" && !moves(l) {
			found.Add(schema.Because(schema.ManualStartRequired, next,
				"the work no longer changes %s, but %s still offers the earlier change: close %s first", l.Repo, pull.Name, pull.URL))
		}
	}
	return found.Err()
}

// offer keeps the commits from being collected, and records them if the gate still passes.
func (p *promoter) offer(ctx context.Context, promotion campaign.Promotion, again func(*campaign.State) error) error {
	for _, l := range promotion.Repos {
		checkout, err := checkoutOf(ctx, p.c, l.Repo)
		if err == nil && moves(l) {
			err = checkout.Keep(ctx, "refs/runagent/offered/"+p.Contract, l.To)
		}
		if err != nil {
			return err
		}
	}
	return p.c.MakeOffer(ctx, p.Contract, promotion, again)
}
