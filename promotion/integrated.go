package promotion

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/pins"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// integrated prepares the promotion of what a person merged by hand. It commits nothing, and notes which files
// are not committed yet, so that dependants can wait for them.
func (p *promoter) integrated(ctx context.Context, work string) (*campaign.Promotion, error) {
	var repos []campaign.Landing
	for _, tree := range p.snap.Source.Repos {
		l, err := p.uncommitted(ctx, tree.Name, filepath.Join(work, tree.Name))
		if err != nil {
			return nil, err
		}
		repos = append(repos, l)
	}
	return p.promotion(p.snap, repos)
}

// uncommitted describes one canonical checkout, and keeps the approved bytes that HEAD lacks.
func (p *promoter) uncommitted(ctx context.Context, repo, dir string) (l campaign.Landing, err error) {
	checkout, err := checkoutOf(ctx, p.c, repo)
	if err != nil {
		return l, err
	}
	l.Repo = repo
	if l.Branch, _, err = p.c.Target(ctx, p.s, repo); err != nil {
		return l, err
	}
	if l.From, err = checkout.Head(ctx); err != nil {
		return l, err
	}
	l.To = l.From
	paths, err := p.awaited(ctx, checkout, l, dir)
	if err != nil {
		return l, err
	}
	updates, nested, err := p.awaitedPins(ctx, checkout, l)
	if paths = append(paths, nested...); err != nil || len(paths)+len(updates) == 0 {
		return l, err
	}
	if files, err := candidate.SubmoduleFiles(ctx, site.Of(p.c), repo, l.To, paths); err != nil {
		return l, err
	} else if len(files) > 0 {
		return l, schema.Refuse(campaign.About(schema.Because(schema.ScopeViolation, campaign.Command("git", "-C", checkout.Dir, "status"),
			"these files of a submodule are not as %s has committed it: commit them there, then the submodule itself; the evidence still counts", repo), files))
	}
	if l.Tree, err = candidate.Lay(ctx, site.Of(p.c), p.s, p.snap, repo, l.To, paths); err != nil {
		return l, err
	}
	if l.Tree, err = checkout.WithPins(ctx, l.Tree, updates); err != nil {
		return l, fmt.Errorf("store the pins of %s: %w", repo, err)
	}
	differing, err := checkout.ChangedPaths(ctx, l.To, l.Tree)
	if l.Uncommitted = evidence.Paths(differing); err != nil || p.preview {
		return l, err
	}
	return l, checkout.Keep(ctx, "refs/runagent/integrated/"+p.Contract, l.Tree)
}

// awaited lists every changed tracked file, and the new files in the contract's scope. The lead's
// stray notes, the campaign's own files and those that a sparse checkout leaves out hold nobody up.
func (p *promoter) awaited(ctx context.Context, checkout git.Repo, l campaign.Landing, dir string) ([]evidence.Path, error) {
	committed, err := export(ctx, p.c, l.Repo, l.To, dir)
	if err != nil {
		return nil, err
	}
	var paths []evidence.Path
	for _, change := range committed.Without(p.c.Config.Exclude[l.Repo]).Changes(p.snap.Manifests[l.Repo]) {
		ours := l.Repo == p.c.HomeRepo() && evidence.Match([]string{"campaign"}, change.Path)
		if !ours && (committed.State(change.Path) != "" || evidence.Match(p.s.Contract.Write[l.Repo], change.Path)) {
			paths = append(paths, change.Path)
		}
	}
	own, err := checkout.Overlap(ctx, evidence.Strings(paths))
	return slices.DeleteFunc(paths, func(path evidence.Path) bool {
		_, found := slices.BinarySearch(own, string(path))
		return !found
	}), err
}

// awaitedPins is awaited for submodules. It returns the pins that a commit of the repository could
// change, and the paths of those that lie in one of its submodules.
func (p *promoter) awaitedPins(ctx context.Context, checkout git.Repo,
	l campaign.Landing) (updates map[string]string, nested []evidence.Path, err error) {
	tree := p.snap.Source.Tree(l.Repo)
	if tree.Pins == nil {
		return nil, nil, nil
	}
	committed, err := pins.Committed(ctx, checkout, l.To)
	if err != nil {
		return nil, nil, err
	}
	committed = pins.Bound(committed, p.snap.Manifests[l.Repo], tree.Exclude)
	updates = pins.Updates(committed, tree.Pins)
	maps.DeleteFunc(updates, func(name, _ string) bool {
		path := evidence.Path(name)
		return pins.Commit(committed, path) == "" && !evidence.Match(p.s.Contract.Write[l.Repo], path)
	})
	nested = slices.DeleteFunc(pins.Changed(committed, tree.Pins), func(path evidence.Path) bool {
		return pins.Holder(committed, path) == ""
	})
	return updates, nested, nil
}
