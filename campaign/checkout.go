package campaign

import (
	"context"
	"errors"

	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// Checkout is where a canonical checkout lies.
type Checkout struct {
	// Dir is its top, and CommonDir its .git folder, which its worktrees share.
	Dir, CommonDir string
}

// Checkout finds the canonical checkout of a repository, or refuses if it is none.
func (c *Campaign) Checkout(ctx context.Context, name string) (Checkout, error) {
	found, err := c.checkout(ctx, name)
	return Checkout{Dir: found.Dir, CommonDir: found.CommonDir}, err
}

// checkout is a canonical checkout to run git in.
type checkout struct {
	git.Repo
	CommonDir string
}

func (c *Campaign) checkout(ctx context.Context, name string) (checkout, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, ok := c.checkouts[name]; ok {
		return known, nil
	}
	repo, ok := c.Config.Repos[name]
	if !ok {
		return checkout{}, c.invalid([]string{"repos"}, "the repository %q is in use by a contract: add it again", name)
	}
	top, common, err := git.Find(ctx, repo.dir)
	switch {
	case errors.Is(err, git.ErrNoRepo):
		return checkout{}, c.invalid([]string{"repos", name}, "%s is not a git repository: correct the path, or run git init there", repo.dir)
	case err != nil:
		return checkout{}, err
	case top.Dir != repo.dir:
		return checkout{}, c.invalid([]string{"repos", name}, "%s is inside a repository: name its top folder, %s", repo.dir, top.Dir)
	}
	c.checkouts[name] = checkout{top, common}
	return c.checkouts[name], nil
}

// CheckRepos refuses unless every repository exists and has a commit.
func (c *Campaign) CheckRepos(ctx context.Context) error {
	var found schema.Findings
	for _, name := range c.Config.RepoNames() {
		checkout, err := c.checkout(ctx, name)
		if err == nil {
			_, err = checkout.Head(ctx)
		}
		if errors.Is(err, git.ErrNoCommit) {
			reason := c.Invalid([]string{"repos", name}, "the repository %s has no commit yet: make one", checkout.Dir)
			reason.Next = Command("git", "-C", checkout.Dir, "commit", "--allow-empty", "-m", "Start")
			err = schema.Refuse(reason)
		}
		found.Take(err)
	}
	return found.Err()
}
