package promotion

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/internal/message"
	"github.com/runagent/runagent/schema"
)

// draft is a commit that is to land, before its hooks and its signature.
type draft struct {
	// landing's To is set once the commit is made.
	landing *campaign.Landing
	tree    string
	work    message.Work
}

// workOf is what a commit's message says of the reviewed snapshot. digest is the manifest digest of its tree.
func workOf(s *campaign.State, reviewed *campaign.Snapshot, digest string) message.Work {
	work := message.Work{ID: s.Contract.ID, Goal: s.Contract.Goal, Title: s.Contract.Title, Digest: digest, Reviewed: reviewed.Binding}
	work.CloseNothing = s.Issue != nil
	_, work.Requested = state.RequestOf(s)
	if handoff := s.Handoff(reviewed.Subject); handoff != nil {
		work.Summary = handoff.Summary
	}
	return work
}

// commit makes a draft the commit that `git commit` would make in that repository. result is a
// checkout of all that lands. A preview runs no hook, and signs nothing.
func (p *promoter) commit(ctx context.Context, d draft, result *campaign.Snapshot, repos []campaign.Landing) error {
	l, settings := d.landing, p.c.Config.Repos[d.landing.Repo].Commit
	d.work.CloseNothing = d.work.CloseNothing || p.publisher != nil // Only the description closes an issue.
	request, _ := state.RequestOf(p.s)
	d.work.Reverts = request.Undo[l.Repo].To
	checkout, err := checkoutOf(ctx, p.c, l.Repo)
	if err != nil {
		return err
	}
	commit := git.UserCommit{Tree: d.tree, Parent: l.From, Message: message.Write(settings.Message, d.work), Fallback: p.By.Person}
	if l.To, err = p.placeOnOffer(ctx, checkout, *l, &commit); l.To != "" || err != nil {
		return err
	}
	// Settings can depend on the working tree and on its branch.
	if holder, checkedOut, err := checkout.CheckedOut(ctx, l.Branch); err != nil {
		return err
	} else if checkedOut {
		checkout = holder
	}
	hooks, err := checkout.Hooks(ctx, l.From)
	if err != nil {
		return fmt.Errorf("find the hooks of %s: %w", l.Repo, err)
	}
	for _, sentence := range hooks.NotRun(settings.Hooks) {
		p.note(l.Repo + ": " + sentence)
	}
	if !p.preview && settings.Hooks && len(hooks.Runnable) > 0 {
		if err := site.Of(p.c).KeepInGit(ctx, l.Repo, d.tree); err != nil {
			return err
		}
		if commit.Message, err = p.runHooks(ctx, d, hooks, commit.Message, result, repos); err != nil {
			return err
		}
	}
	if !p.preview {
		if commit.Sign, err = checkout.Signs(ctx); err != nil {
			return fmt.Errorf("read commit.gpgSign of %s: %w", l.Repo, err)
		}
	}
	l.To, err = checkout.CommitAsUser(ctx, commit)
	if unsigned, ok := errors.AsType[*git.SignError](err); ok {
		next := campaign.Command("runagent", "promote", p.Contract)
		if p.publisher != nil {
			next += " --pr"
		}
		return schema.Refuse(schema.Because(schema.SigningFailed, next,
			"nothing has landed: commit.gpgSign is set in %s, and %v. Make the key usable, as for `git commit`, and promote again", l.Repo, unsigned))
	}
	if err != nil || p.preview {
		return err
	}
	return site.Of(p.c).KeepInGit(ctx, l.Repo, l.To)
}

// origins has each scratch checkout of the result stand on its tip, as the commit that lands does.
func (p *promoter) origins(repos []campaign.Landing) map[string]origin {
	origins := map[string]origin{}
	for _, l := range repos {
		changed := p.snap.ChangedPaths(l.Repo)
		for _, file := range l.Merged {
			changed = append(changed, file.Path)
		}
		slices.Sort(changed)
		origins[l.Repo] = origin{commit: l.From, changed: slices.Compact(changed)}
	}
	return origins
}
