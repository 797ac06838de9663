package confine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/internal/sandbox"
)

// hideSource keeps a check from every copy of the source but its scratch checkout. Through an
// editable install or a workspace link it would otherwise test those bytes, and vouch for the bound ones.
// It returns the inputs and git's objects, which a sealed check has to be shown.
func hideSource(ctx context.Context, c *site.Site, work Work, folder string, policy *sandbox.Policy) (needed []string, err error) {
	policy.Source = []string{sandbox.Resolve(filepath.Join(folder, "candidate")), sandbox.Resolve(filepath.Join(folder, "result"))}
	policy.BesideSource = []string{c.Dir()}
	for _, input := range work.Inputs {
		needed = append(needed, sandbox.Resolve(config.Path(*c.Config, input)))
	}
	var ignored []string
	for _, name := range c.Config.RepoNames() {
		checkout, err := c.Checkout(ctx, name)
		if err != nil {
			return nil, err
		}
		beside, err := checkout.BesideSource(ctx, checkout.CommonDir)
		if err != nil {
			return nil, fmt.Errorf("list the ignored files of %s: %w", name, err)
		}
		needed = append(needed, beside.Objects...)
		if c.Standalone { // A machine's checkouts hold only what checks are meant to read.
			continue
		}
		ignored = slices.Concat(ignored, beside.Ignored, untrackedInstalls(ctx, checkout.Repo, beside.Ignored))
		policy.Source = append(policy.Source, checkout.Dir, checkout.CommonDir)
		for _, top := range otherWorktrees(c, checkout) {
			// One that git cannot list is hidden whole.
			beside, _ := git.Repo{Dir: top}.BesideSource(ctx, checkout.CommonDir)
			ignored = append(ignored, beside.Ignored...)
			policy.Source = append(policy.Source, top)
		}
	}
	policy.BesideSource = slices.Concat(policy.BesideSource, needed, harmless(ignored, policy))
	return needed, nil
}

// Apart returns the sandbox of a `setup` that is to see no more of the project than what lies in the
// folder that it is given beneath top. Its caches are beneath top too, and are returned as caches.
// It can write the `writable` paths, but cannot read what runs and checks can write.
func Apart(ctx context.Context, c *site.Site, top string) (in Confinement, folder, caches string, err error) {
	work := Work{Folder: filepath.Join(top, "work")}
	if in, err = WithCaches(ctx, c, work, "", CheckCaches); err != nil {
		return in, "", "", err
	}
	policy := sandbox.PolicyOf(in)
	if policy == nil {
		return in, "", "", errors.New("without a sandbox, the source cannot be hidden")
	}
	// What a check may read beside the source includes git's objects, and the user's builds.
	policy.Source = slices.Concat(policy.Source, policy.BesideSource, []string{c.Home, c.Store.Dir}, everWritable(c))
	policy.BesideSource = nil
	caches = cacheSet(work.Folder, CheckCaches)
	policy.WriteOnly = slices.DeleteFunc(policy.Write, func(path string) bool { return path == caches })
	policy.Write = []string{caches}
	policy.Create = slices.Clone(policy.Write)
	if policy.Sealed() {
		policy.Seal.Read = nil
	}
	return in, filepath.Join(work.Folder, "scratch"), caches, nil
}

// untrackedInstalls lists the environments and packages in a checkout that git neither tracks nor
// ignores. People forget to ignore them, and they are no source.
func untrackedInstalls(ctx context.Context, repo git.Repo, ignored []string) (folders []string) {
	for _, name := range []string{os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX"), ".venv", "venv", "node_modules"} {
		folder := filepath.Join(repo.Dir, name)
		if filepath.IsAbs(name) {
			folder = sandbox.Resolve(name)
		}
		if folder == repo.Dir || !sandbox.Within(repo.Dir, folder) || !disk.IsFolder(folder) || slices.Contains(ignored, folder) {
			continue
		}
		if source, err := repo.SourceAt(ctx, strings.TrimPrefix(folder, repo.Dir+"/")); err == nil && source == nil {
			folders = append(folders, folder)
		}
	}
	return folders
}

// otherWorktrees lists the user's further working trees of a repository. Candidates are hidden already.
func otherWorktrees(c *site.Site, checkout site.Checkout) (tops []string) {
	stateDir, _ := site.StateDir() // Confining has failed before this if there is none.
	stateDir = sandbox.Resolve(stateDir)
	for _, top := range git.WorkingTrees(checkout.CommonDir) {
		if sandbox.Within(stateDir, top) {
			continue
		}
		if top = sandbox.Resolve(top); top != checkout.Dir && top != c.Home {
			tops = append(tops, top)
		}
	}
	return tops
}

// harmless leaves out the ignored paths that would open what is hidden, or stand in for the source.
func harmless(ignored []string, policy *sandbox.Policy) []string {
	if len(ignored) == 0 {
		return nil
	}
	var secrets []string
	for _, path := range policy.Hidden {
		secrets = append(secrets, sandbox.Resolve(path))
	}
	return slices.DeleteFunc(ignored, func(path string) bool {
		info, err := os.Lstat(path)
		switch {
		case err != nil || info.Mode().Type() == os.ModeSymlink: // Opening a link would open its target.
			return true
		case strings.Contains(path+"/", "/__pycache__/") || filepath.Ext(path) == ".pyc":
			return true // Python runs these without reading the source that they were compiled from.
		}
		return slices.Contains(policy.Source, path) || slices.ContainsFunc(secrets, func(tree string) bool { return sandbox.Within(tree, path) })
	})
}
