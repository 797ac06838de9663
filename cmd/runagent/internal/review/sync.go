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
// closer look. When nothing changed, it costs a request for each page and for each standing approval.
// It goes on past errors, so that one repository cannot hold up another's retractions.
func (e *Engine) survey(ctx context.Context, visit func(ref forge.Ref, force bool)) (open int, err error) {
	known, err := e.journal.refs()
	errs, listed := []error{err}, map[forge.Ref]bool{}
	unreachable := false
	for _, repo := range e.repoNames() {
		pulls, err := e.forge.OpenPulls(ctx, repo)
		errs = append(errs, err)
		if unreachable = errors.Is(err, forge.ErrUnreachable) || errors.Is(err, forge.ErrUnauthorized); unreachable {
			continue
		}
		verified := sync.OnceValue(func() bool {
			_, err := e.verify(ctx, repo)
			errs = append(errs, err)
			return err == nil
		})
		for _, pull := range pulls {
			if listed[pull.Ref] { // Pages shift while they are read.
				continue
			}
			listed[pull.Ref] = true
			s, err := e.journal.read(pull.Ref)
			// A standing approval gets one request. Gitea's list can show an old head, so there it is for
			// the pull request itself. On GitHub it finds out whether a person has dismissed the approval.
			reread := err == nil && s.valid() != nil && e.settings.Kind == forge.Gitea
			if err == nil && s.valid() != nil && !reread && e.sight(pull).like(s.seen) {
				if _, err = e.sweep(ctx, pull.Ref); err == nil {
					s, err = e.journal.read(pull.Ref)
				}
			}
			switch {
			case s == nil:
			case reread || !e.sight(pull).like(s.seen) || e.unsettled(s):
				visit(pull.Ref, false)
			case s.last().DecidedBy == accessGate && verified():
				visit(pull.Ref, true)
			}
			errs = append(errs, err)
		}
	}
	// These are closed now, or in a repository that is disabled or could not be listed.
	for _, ref := range slices.DeleteFunc(known, func(ref forge.Ref) bool { return listed[ref] }) {
		s, err := e.journal.read(ref)
		errs = append(errs, err)
		if _, enabled := e.repo(ref.Repo); err == nil && s.seen.Open && (len(s.approvals) > 0 || !unreachable && (enabled || e.unsettled(s))) {
			visit(ref, false)
		}
	}
	return len(listed), errors.Join(errs...)
}

func (e *Engine) unsettled(s *state) bool {
	return s.due(e.maxAttempts) || e.abandoned(s) || len(s.pending()) > 0 || s.owesSweep() || s.unreported()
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
	var errs []error
	open, err := e.survey(ctx, func(ref forge.Ref, force bool) {
		t, err := e.begin(ctx, ref, force)
		if errs = append(errs, err); t != nil {
			tasks = append(tasks, t)
		}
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
			} else if r.DecidedBy == accessGate {
				failures[i] = staysDisabled(t.pull.Repo, r.Reason)
			}
			return nil
		})
	}
	_ = group.Wait()
	return done, errors.Join(slices.Concat([]error{err}, errs, failures)...)
}
