package review

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/schema"
)

// survey compares the open pull requests with the ledger, and calls visit for each that needs a
// closer look. It goes on past errors, so that one repository cannot hold up another's retractions,
// but stops at a rate limit. docs/pull-requests.md says what it costs when nothing has changed.
func (e *Engine) survey(ctx context.Context, visit func(forge.Ref, request) error) (open int, err error) {
	e.barred.Clear()
	known, err := e.journal.refs()
	errs := []error{err}
	limited := func(err error) bool {
		errs = append(errs, err)
		return errors.Is(err, forge.ErrRateLimited)
	}
	listed, complete := map[forge.Ref]bool{}, map[string]bool{}
	unreachable := false
	for _, repo := range e.repoNames() {
		pulls, err := e.forge.OpenPulls(ctx, repo)
		if complete[repo] = err == nil; limited(err) {
			return len(listed), errors.Join(errs...)
		}
		if unreachable = errors.Is(err, forge.ErrUnreachable) || errors.Is(err, forge.ErrUnauthorized); unreachable {
			continue
		}
		facts := repoFacts{
			access:   sync.OnceValues(func() (string, error) { return e.verify(ctx, repo) }),
			branches: sync.OnceValues(func() (branches, error) { return e.branches(ctx, repo) }),
		}
		for _, pull := range pulls {
			if listed[pull.Ref] { // Pages shift while they are read.
				continue
			}
			listed[pull.Ref] = true
			asked, err := e.triage(ctx, pull, facts)
			if limited(err) || asked != nil && limited(visit(pull.Ref, *asked)) {
				return len(listed), errors.Join(errs...)
			}
		}
	}
	// These are closed now, or in a repository that is disabled or could not be listed.
	for _, ref := range slices.DeleteFunc(known, func(ref forge.Ref) bool { return listed[ref] }) {
		s, err := e.journal.read(ref)
		if errs = append(errs, err); err != nil {
			continue
		}
		_, enabled := e.repo(ref.Repo)
		standing := s.seen.Open && (len(s.approvals) > 0 || s.hasApproval())
		if standing || !unreachable && (s.seen.Open && (enabled || e.unsettled(ref, s)) || e.owesStatus(ref, s)) {
			if limited(visit(ref, request{unlisted: complete[ref.Repo]})) {
				break
			}
		}
	}
	return len(listed), errors.Join(errs...)
}

// repoFacts are asked for at most once in a survey.
type repoFacts struct {
	access   func() (unproved string, err error)
	branches func() (branches, error)
}

// triage says how to look at a listed pull request, or returns nil if it needs no closer look.
func (e *Engine) triage(ctx context.Context, pull forge.Pull, repo repoFacts) (*request, error) {
	s, err := e.journal.read(pull.Ref)
	switch {
	case s == nil:
		return nil, err
	case err != nil || !e.sight(pull).like(s.seen) || e.unsettled(pull.Ref, s) || s.mayLift():
		return &request{}, err
	case s.last().DecidedBy == accessRule:
		if _, err = repo.access(); err == nil {
			return &request{force: true}, nil
		}
	}
	if s.hasApproval() {
		all, branchesErr := repo.branches()
		if err = errors.Join(err, branchesErr); errors.Is(err, forge.ErrRateLimited) {
			return nil, err
		} else if branchesErr == nil && s.stale(e.tipsOf(pull, all)) {
			return &request{}, err
		}
	} else if pull.Updated.Equal(s.listed) {
		return nil, err
	}
	// Someone may have approved, or dismissed an approval. Gitea's list can show an old head, so
	// there the pull request itself is read too.
	if e.settings.Kind == forge.Gitea {
		return &request{checked: true}, err
	}
	err = errors.Join(err, e.observe(ctx, pull, true))
	if s, readErr := e.journal.read(pull.Ref); readErr == nil && e.unsettled(pull.Ref, s) {
		return &request{checked: true}, err
	}
	return nil, err
}

func (e *Engine) unsettled(ref forge.Ref, s *state) bool {
	return s.due(e.maxAttempts, e.now()) || e.abandoned(s) || len(s.pending()) > 0 || s.owesSweep() || s.unreported() ||
		s.unexplained != 0 || e.owesStatus(ref, s)
}

// Synced is what one pass did.
type Synced struct {
	// Open counts the pull requests that the forge listed.
	Open    int       `json:"open"`
	Reviews []*Review `json:"reviews"`
}

// Sync makes one pass. Every retraction comes before any judge, and then jobs reviews run at a time.
func (e *Engine) Sync(ctx context.Context, jobs int) (Synced, error) {
	var tasks []*task
	open, err := e.survey(ctx, func(ref forge.Ref, asked request) error {
		t, err := e.begin(ctx, ref, asked)
		if t != nil {
			tasks = append(tasks, t)
			return t.limited
		}
		return err
	})
	done := Synced{Open: open, Reviews: make([]*Review, len(tasks))}
	failures := make([]error, len(tasks))
	var group errgroup.Group
	group.SetLimit(jobs)
	for i, t := range tasks {
		group.Go(func() error {
			done.Reviews[i], failures[i] = e.finish(ctx, t)
			if r := done.Reviews[i]; failures[i] == nil && r.Result == Error {
				failures[i] = schema.Refuse(schema.Because(schema.ReviewFailed, campaign.Command("runagent", "review", "pr", r.Pull), "%s: %s", r.Pull, r.Reason))
			} else if r.DecidedBy == accessRule {
				failures[i] = staysDisabled(t.pull.Repo, r.Reason)
			} else if failures[i] == nil {
				failures[i] = r.unpublished
			}
			return nil
		})
	}
	_ = group.Wait()
	return done, errors.Join(append([]error{err}, failures...)...)
}
