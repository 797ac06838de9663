package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/runagent/runagent/cmd/runagent/internal/review/policy"
	"github.com/runagent/runagent/cmd/runagent/internal/review/post"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// Local reviews the commit that is checked out in dir against base, or else the default branch.
// It asks no forge and posts nothing. dirty says that uncommitted changes were left out.
func Local(ctx context.Context, o Options, dir, base string) (r *Review, dirty bool, err error) {
	a, err := newAssessor(o)
	if err != nil {
		return nil, false, err
	}
	repo, common, err := git.Find(ctx, dir)
	if errors.Is(err, git.ErrNoRepo) {
		err = schema.Refuse(schema.Because(schema.InvalidInput, "runagent review local --help", "this folder is in no git repository: run the command in the one to review"))
	}
	if err != nil {
		return nil, false, err
	}
	s, err := localSubject(ctx, repo, base)
	if err != nil {
		return nil, false, err
	}
	s.kind, s.mirror = cmp.Or(o.Campaign.Config.Forge.Kind, forge.GitHub), "local-"+evidence.Digest([]byte(common))[:12]
	if dirty, err = repo.Dirty(ctx); err != nil {
		return nil, false, err
	}
	release, pull := func() {}, s.facts.Pull
	defer func() { release() }()
	var held error
	_, err = a.journal.update(ctx, forge.Ref{}, func(now *state) entry {
		s.id = fmt.Sprintf("local.v%d", len(now.reviews)+1)
		if release, held = a.journal.hold(s.id); held != nil {
			return nil
		}
		return started{Review: s.id, Pull: sight{Head: pull.Head, Base: pull.Base, Title: post.Line(a.scrub(pull.Title))}}
	})
	if err = errors.Join(err, held); err != nil {
		return nil, dirty, err
	}
	outcome := a.assess(ctx, s)
	now, err := a.journal.update(context.WithoutCancel(ctx), forge.Ref{}, func(*state) entry { return ended{s.id, outcome} })
	if err != nil {
		return nil, dirty, err
	}
	return now.review(s.id), dirty, nil
}

func localSubject(ctx context.Context, repo git.Repo, base string) (s subject, err error) {
	first := func(problem string, names ...string) (r revision, name string) {
		for _, name := range names {
			if err == nil {
				if r.commit, r.ref, err = repo.Commit(ctx, name); r.commit != "" {
					return revision{r.commit, cmp.Or(r.ref, "HEAD")}, name
				}
			}
		}
		if err == nil {
			err = schema.Refuse(schema.Because(schema.InvalidInput, "git branch --all", "%s", problem))
		}
		return r, ""
	}
	s.head, _ = first("the repository has no commit yet", "HEAD")
	s.trusted, _ = first("the policy comes from the default branch, and there is no origin/HEAD, main or master: run `git remote set-head origin --auto`",
		"refs/remotes/origin/HEAD", "refs/heads/main", "refs/heads/master", "refs/remotes/origin/main", "refs/remotes/origin/master")
	s.base, base = first(fmt.Sprintf("--base %q names no commit", base), cmp.Or(base, s.trusted.ref))
	if err != nil {
		return s, err
	}
	message, err := repo.Message(ctx, s.head.commit)
	title, body, _ := strings.Cut(message, "\n")
	s.remote = git.Remote{URL: repo.Dir}
	s.facts = policy.Facts{Pull: forge.Pull{
		Title: title, Body: strings.TrimSpace(body), Author: forge.User{Login: "the local author"}, Head: s.head.commit,
		Base: strings.TrimPrefix(strings.TrimPrefix(base, "refs/heads/"), "refs/remotes/"),
	}}
	s.confirm = context.Context.Err
	s.mergeable = func(ctx context.Context, base string) (forge.Mergeable, error) {
		shared, err := repo.MergeBase(ctx, base, s.head.commit)
		if err != nil {
			return forge.Checking, err
		}
		if _, conflicts, err := repo.Merge(ctx, shared, base, s.head.commit); len(conflicts) > 0 || err != nil {
			return forge.Conflicted, err
		}
		return forge.Clean, nil
	}
	return s, err
}
