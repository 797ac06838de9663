package promotion

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/linemerge"
	"github.com/runagent/runagent/internal/core/queue"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// targets reads each tip, and refuses where the work cannot simply be laid over it. The user's
// own files are looked at under the lock; where it will not come to that, last says to look now.
func (p *promoter) targets(ctx context.Context, last bool) (repos []campaign.Landing, err error) {
	var found schema.Findings
	var moving []campaign.Landing
	p.tips = map[string]string{}
	p.merges = map[string]*linemerge.Merge{}
	for _, name := range p.s.RepoNames() {
		l := campaign.Landing{Repo: name}
		if l.Branch, l.From, err = p.c.Target(ctx, p.s, name); err != nil {
			return nil, err
		}
		l.From = cmp.Or(p.forecast[queue.Branch{Repo: name, Name: l.Branch}], l.From)
		if l.From, err = p.offerBase(ctx, l); err != nil {
			return nil, err
		}
		l.To = l.From
		p.tips[name] = l.From
		repos = append(repos, l)
		if _, done := p.landed[name]; done {
			// Only the very bytes that landed may be passed over.
			reviewed, err := p.c.Source(p.s.Landing.Reviewed)
			if found.Take(err); err == nil && reviewed.Tree(name).Digest != p.snap.Source.Tree(name).Digest {
				found.Add(remedy.Rebase(p.Contract).Because(schema.BaselineMoved, "the work in %s has changed since it landed on %s", name, l.Branch))
			}
			continue
		}
		found.Take(p.conflicts(ctx, l))
		if err := candidate.InSubmodules(ctx, site.Of(p.c), p.s, p.snap, name); err != nil {
			found.Take(err) // A submodule's files would all look like the user's.
		} else {
			moving = append(moving, l)
		}
	}
	if p.publisher == nil && !p.ahead() && len(p.changedOnForge()) == 0 && (last || found.Err() != nil) {
		for _, l := range moving {
			found.Take(p.overlap(ctx, p.begun(l)))
		}
	}
	return repos, found.Err()
}

// conflicts refuses the files that the tip has changed too, since nobody has reviewed a merge of
// them. With `merge: lines` it refuses only those that do not merge cleanly, and notes the merge.
func (p *promoter) conflicts(ctx context.Context, l campaign.Landing) error {
	baseline, paths := p.s.Baselines[l.Repo].Commit, p.snap.ChangedPaths(l.Repo)
	if baseline == l.From || len(paths) == 0 {
		return nil
	}
	checkout, err := checkoutOf(ctx, p.c, l.Repo)
	if err != nil {
		return err
	}
	rebase := remedy.Rebase(p.Contract)
	if on, err := checkout.IsAncestor(ctx, baseline, l.From); err != nil {
		return err
	} else if !on {
		return schema.Refuse(rebase.Because(schema.BaselineMoved, "%s of %s was rewritten, and no longer holds the baseline %.12s", l.Branch, l.Repo, baseline))
	}
	moved, err := checkout.ChangedPaths(ctx, baseline, l.From)
	if err != nil {
		return err
	}
	files, how := candidate.Overlapping(l.Repo, paths, moved), ""
	if len(files) > 0 && p.c.Config.Merge == linemerge.Mode {
		work := linemerge.Work{Site: site.Of(p.c), State: p.s, Snapshot: p.snap, Repo: l.Repo, Tip: l.From, Moved: moved}
		if p.merges[l.Repo], files, err = linemerge.Plan(ctx, work); err != nil {
			return err
		}
		how = ", and they do not merge cleanly by lines"
	}
	if len(files) > 0 {
		return schema.Refuse(campaign.About(rebase.Because(schema.Conflict,
			"%s of %s has changed, moved or deleted these files since the baseline%s", l.Branch, l.Repo, how), files))
	}
	return nil
}

// begun returns the step that an interrupted promotion began from the same tip, or else l.
func (p *promoter) begun(l campaign.Landing) campaign.Landing {
	if p.s.Landing != nil {
		for _, earlier := range p.s.Landing.Repos {
			if earlier.Repo == l.Repo && earlier.From == l.From {
				return earlier
			}
		}
	}
	return l
}

// build commits the work over each tip, sets To in repos, and returns a checkout of the result.
func (p *promoter) build(ctx context.Context, repos []campaign.Landing, work string) (*campaign.Snapshot, error) {
	dirs, manifests := map[string]string{}, map[string]evidence.Manifest{}
	var drafts []draft
	tips := map[string]string{}
	for i, l := range repos {
		paths := p.snap.ChangedPaths(l.Repo)
		if earlier, done := p.landed[l.Repo]; done {
			// The record names that commit, so its tree is what is checked, whatever has followed it.
			paths, repos[i] = nil, earlier
			l.From = earlier.To
		}
		tips[l.Repo] = l.From
		if len(paths) == 0 && l.From == p.s.Baselines[l.Repo].Commit && !p.c.Config.Repos[l.Repo].Prepared() {
			dirs[l.Repo], manifests[l.Repo] = p.snap.Dirs[l.Repo], p.snap.Manifests[l.Repo]
			continue
		}
		tree, err := p.treeToLand(ctx, l, paths)
		if err != nil {
			return nil, err
		}
		dir, m, err := exportBeside(ctx, p.c, p.snap, l.Repo, tree, filepath.Join(work, l.Repo))
		if err != nil {
			return nil, err
		}
		dirs[l.Repo] = dir
		manifests[l.Repo] = m.Without(p.c.Config.Exclude[l.Repo])
		if merge := p.merges[l.Repo]; merge != nil {
			if repos[i].Merged, err = merge.Record(manifests[l.Repo], !p.preview); err != nil {
				return nil, err
			}
		}
		if tree != l.From {
			drafts = append(drafts, draft{&repos[i], tree, workOf(p.s, p.snap, m.Digest())})
		}
	}
	if len(p.snap.Source.Changed()) == 0 {
		p.note(p.Contract + " changes no file, so no commit is made")
	}
	result, err := candidate.DescribeOnTips(ctx, site.Of(p.c), p.s, dirs, manifests, tips)
	for _, d := range drafts {
		if err == nil {
			err = p.commit(ctx, d, result, repos)
		}
	}
	return result, err
}

// treeToLand returns the tip with the paths as the work has them, or merged. Where there is nothing
// to commit, it returns the tip's commit.
func (p *promoter) treeToLand(ctx context.Context, l campaign.Landing, paths []evidence.Path) (string, error) {
	if merge := p.merges[l.Repo]; merge != nil {
		return merge.Tree(ctx)
	} else if len(paths) == 0 {
		return l.From, nil
	}
	return candidate.Lay(ctx, site.Of(p.c), p.s, p.snap, l.Repo, l.From, paths)
}

// checkoutOf returns a canonical checkout to run git in.
func checkoutOf(ctx context.Context, c *campaign.Campaign, repo string) (git.Repo, error) {
	checkout, err := c.Checkout(ctx, repo)
	return git.Repo{Dir: checkout.Dir}, err
}
