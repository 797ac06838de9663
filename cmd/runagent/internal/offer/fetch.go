package offer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// place is one repository, here and on the forge.
type place struct {
	git.Repo
	name   string
	remote git.Remote
	// defaultBranch is the forge's.
	defaultBranch string
	// Each fetch goes to the ref incoming first, while it holds the file lock. Both are this campaign's own.
	incoming, lock string
}

func placeOf(ctx context.Context, c *campaign.Campaign, a account.Account, repo string) (at place, err error) {
	if at.name = c.Config.ForgeRepo(repo); at.name == "" {
		return at, schema.Refuse(c.Invalid([]string{"forge", "repos"}, "the work changes %s, which is not on the forge: add `OWNER/NAME: {repo: %[1]s}` to forge.repos", repo))
	}
	checkout, err := c.Checkout(ctx, repo)
	if err != nil {
		return at, err
	}
	at.Dir = checkout.Dir
	at.incoming = "refs/runagent/forge/incoming/" + evidence.Digest([]byte(c.Home))[:8]
	at.lock = site.Of(c).Runtime("locks", "fetch", repo)
	remote, err := a.Remote(ctx, at.name)
	at.remote = remote.Remote
	at.defaultBranch = remote.DefaultBranch
	return at, cmp.Or(err, site.Of(c).Store.Prepare())
}

// fetch points one of runagent's own refs at a branch of the forge, and returns the commit. The ref
// moves only once the commit's LFS objects are here too, so that work can be checked out from it.
func (at place) fetch(ctx context.Context, branch, ref string) (string, error) {
	lock, err := disk.Acquire(ctx, at.lock)
	if err != nil {
		return "", err
	}
	defer lock.Release()
	commit, err := at.Fetch(ctx, at.remote, "refs/heads/"+branch, at.incoming)
	if err != nil {
		return "", fmt.Errorf("fetch the branch %s of %s: %w", branch, at.name, err)
	}
	if known, err := at.RefTip(ctx, ref); known == commit || err != nil {
		return commit, err
	}
	if err := at.FetchLFS(ctx, at.remote, commit); err != nil {
		return "", err
	}
	return commit, at.Keep(ctx, ref, commit)
}

func (at place) fetchTarget(ctx context.Context, branch string) (string, error) {
	return at.fetch(ctx, branch, site.ForgeRefs+branch)
}

// fetches reports whether the campaign's baselines come from the forge.
func fetches(c *campaign.Campaign) bool { return c.Config.Land == config.LandByPull }

// FetchTargets brings up to date, with `land: pull-request`, the forge's branches on which work builds.
func (f *Follower) FetchTargets(ctx context.Context) (err error) {
	for _, repo := range f.c.Config.RepoNames() {
		if config.OnForge(f.c.Config, repo) {
			err = errors.Join(err, f.fetchTargetsOf(ctx, repo))
		}
	}
	return err
}

func (f *Follower) fetchTargetsOf(ctx context.Context, repo string) error {
	at, err := placeOf(ctx, f.c, f.a, repo)
	if err != nil {
		return err
	}
	usual := cmp.Or(f.c.Config.Repos[repo].Branch, at.defaultBranch)
	if _, err := at.fetchTarget(ctx, usual); err != nil {
		return err
	}
	if usual == at.defaultBranch {
		err = at.Link(ctx, site.ForgeHead, site.ForgeRefs+usual)
	}
	fetched := []string{usual, ""}
	open, _ := site.Of(f.c).Unclosed("", func(s *campaign.State) bool { return !s.Closed() }) // Other commands report damage.
	for _, s := range open {
		if branch := s.Branches[repo]; !slices.Contains(fetched, branch) {
			fetched = append(fetched, branch)
			err = errors.Join(err, at.fetchOrDrop(ctx, branch))
		}
	}
	return err
}

// fetchOrDrop forgets a target branch that the forge does not have. Its contracts then say that it is gone.
func (at place) fetchOrDrop(ctx context.Context, branch string) error {
	_, err := at.fetchTarget(ctx, branch)
	if err != nil {
		if tip, unknown := at.RemoteTip(ctx, at.remote, branch); tip == "" && unknown == nil {
			return at.Drop(ctx, site.ForgeRefs+branch)
		}
	}
	return err
}

// targetTip is the tip of a target branch on the forge. With `land: pull-request`, the look has just fetched it.
func (f *Follower) targetTip(ctx context.Context, at place, branch string) (string, error) {
	if fetches(f.c) {
		if tip, err := at.RefTip(ctx, site.ForgeRefs+branch); tip != "" || err != nil {
			return tip, err
		}
	}
	return at.fetchTarget(ctx, branch)
}

// Fetched reports whether each repository whose baselines come from the forge has been fetched at some time.
func Fetched(ctx context.Context, c *campaign.Campaign) bool {
	return !slices.ContainsFunc(c.Config.RepoNames(), func(repo string) bool {
		if !config.OnForge(c.Config, repo) {
			return false
		}
		checkout, err := site.Of(c).Checkout(ctx, repo)
		if err != nil {
			return false
		}
		refs, _ := checkout.Refs(ctx, site.ForgeRefs)
		return len(refs) == 0
	})
}
