package landed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// Loss says that one repository's branch does not have a contract's promoted work.
type Loss struct {
	schema.Reason
	// Removed is set where runagent put a commit on the branch, and the branch has lost that commit.
	// Other work was reverted, or has yet to be pulled or committed.
	Removed bool
	// NoTrace says that the branch is known to have nothing of the work. Otherwise it may have some, in another form.
	NoTrace bool
	// final says that no command brings the work back, as when git no longer has the commit.
	final bool
}

// part is one repository's share of a promotion.
type part struct {
	id        string
	promotion *state.Promotion
	// From and To of Landing are the merge's, if a pull request was merged.
	// The Branch of Landing is the one that is looked at, and landedOn the one that got the commit.
	state.Landing
	landedOn string
}

// partsOf leaves out the repositories that the work did not change, or that the campaign no longer has.
func partsOf(c *site.Site, id string, promotion *state.Promotion) (parts []part) {
	for _, l := range promotion.Repos {
		if _, listed := c.Config.Repos[l.Repo]; listed && (l.From != l.To || promotion.Integrated) {
			l.From, l.To = state.LandedSpan(l)
			parts = append(parts, part{id, promotion, l, l.Branch})
		}
	}
	return parts
}

// place is a branch of a repository.
type place struct{ repo, branch string }

// Losses compares promoted contracts with the branches that they landed on, and returns what those
// lack, by contract. A branch that is gone is taken to be renamed or merged into the present target.
func Losses(ctx context.Context, c *site.Site, promotions map[string]*state.Promotion) (map[string][]Loss, error) {
	parts := map[place][]part{}
	for id, promotion := range promotions {
		for _, p := range partsOf(c, id, promotion) {
			at := place{p.Repo, p.Branch}
			parts[at] = append(parts[at], p)
		}
	}
	losses := map[string][]Loss{}
	for _, at := range sortedPlaces(parts) {
		branch, tip, err := c.BranchNow(ctx, at.repo, at.branch)
		if _, refused := errors.AsType[schema.Refusal](err); refused || err == nil && branch == "" {
			continue // There is no branch to compare with.
		} else if err == nil {
			err = look(ctx, c, place{at.repo, branch}, tip, parts[at], losses)
		}
		if err != nil {
			return nil, err
		}
	}
	return losses, nil
}

func sortedPlaces(parts map[place][]part) []place {
	return slices.SortedFunc(maps.Keys(parts), func(a, b place) int { return cmp.Or(cmp.Compare(a.repo, b.repo), cmp.Compare(a.branch, b.branch)) })
}

// OnBranch reports whether a branch has the commit of one landing, and has not reverted it.
func OnBranch(ctx context.Context, c *site.Site, l state.Landing) (bool, error) {
	checkout, err := c.Checkout(ctx, l.Repo)
	if err != nil {
		return false, err
	}
	tip, err := checkout.Tip(ctx, l.Branch)
	if errors.Is(err, git.ErrNoCommit) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if on, err := checkout.OnBranch(ctx, l.To, l.Branch); err != nil || !on {
		return false, err
	}
	all, err := fates(ctx, checkout.Repo, tip, []git.Span{{From: l.From, To: l.To}})
	return !all[l.To].reverted, err
}

// look adds to losses what a branch lacks of the parts.
func look(ctx context.Context, c *site.Site, at place, tip string, parts []part, losses map[string][]Loss) error {
	checkout, err := c.Checkout(ctx, at.repo)
	if err != nil {
		return err
	}
	var spans []git.Span
	for _, p := range parts {
		if !p.promotion.Integrated {
			spans = append(spans, git.Span{From: p.From, To: p.To})
		}
	}
	all, err := fates(ctx, checkout.Repo, tip, spans)
	if err != nil {
		return fmt.Errorf("look for promoted work on %s of %s: %w", at.branch, at.repo, err)
	}
	for _, p := range parts {
		p.Branch = at.branch
		loss := p.loss(checkout.Dir, all[p.To])
		if p.promotion.Integrated {
			if loss, err = p.integratedLoss(ctx, c, checkout, tip); err != nil {
				return fmt.Errorf("look for the work of %s on %s of %s: %w", p.id, at.branch, at.repo, err)
			}
		}
		if loss != nil && config.OnForge(*c.Config, at.repo) && !p.promotion.Integrated {
			loss = p.lossOnForge(checkout.Dir, tip, all[p.To])
		}
		if loss != nil {
			loss.NoTrace = all[p.To].leftNoTrace()
			losses[p.id] = append(losses[p.id], *loss)
		}
	}
	return nil
}

// onBranch is a git command in the checkout dir, on the part's branch.
func (p part) onBranch(dir string, words ...string) string {
	return remedy.Command("git", "-C", dir, "switch", p.Branch) + " && " + remedy.Command(append([]string{"git", "-C", dir}, words...)...)
}

func lossOf(next, format string, args ...any) *Loss {
	return &Loss{Reason: schema.Because(schema.SourceChanged, next, format, args...)}
}

// loss words the fate of a commit that runagent made, or returns nil if its work is there.
func (p part) loss(dir string, f fate) *Loss {
	switch {
	case f.reverted && f.revert != "":
		return lossOf(p.onBranch(dir, "revert", "--no-edit", f.revert), "%s was reverted on %s of %s, by commit %.12s", p.id, p.Branch, p.Repo, f.revert)
	case f.reverted:
		return lossOf(p.onBranch(dir, "cherry-pick", p.To), "%s was reverted on %s of %s", p.id, p.Branch, p.Repo)
	case !f.absent:
		return nil
	case p.promotion.ByPull:
		return lossOf(state.PullCommand(dir, p.Branch), "%s was merged on the forge, and %s of %s does not have it yet: pull it", p.id, p.Branch, p.Repo)
	}
	next := p.onBranch(dir, "cherry-pick", p.To) // A merge would bring back all that was dropped with it.
	if f.pruned {
		next = p.onBranch(dir, "log", "--grep", p.id)
	}
	loss := lossOf(next, "%s was promoted as commit %.12s, and %s of %s does not have that work: it was reset away or rewritten, or landed on another branch",
		p.id, p.To, p.Branch, p.Repo)
	loss.Removed = p.Branch == p.landedOn
	loss.final = f.pruned
	return loss
}

// lossOnForge is [part.loss] for work that the forge's branch lacks. Nothing done in the user's checkout changes that.
func (p part) lossOnForge(dir, tip string, f fate) *Loss {
	loss := lossOf(remedy.Command("git", "-C", dir, "log", "--oneline", "--max-count=20", tip),
		"%s landed as commit %.12s, and %s of %s on the forge does not have that work: it was never pushed, or the branch was rewritten. "+
			"It comes back only through a pull request", p.id, p.To, p.Branch, p.Repo)
	if f.reverted {
		loss.Message = fmt.Sprintf("%s was reverted on %s of %s on the forge, and comes back only through a pull request", p.id, p.Branch, p.Repo)
	}
	loss.final = true
	return loss
}
