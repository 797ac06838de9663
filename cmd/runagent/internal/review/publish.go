package review

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/runagent/runagent/internal/forge"
)

// readPlan reads the records of a commit, and of each pull request that they or numbers name.
// The commit's come last, so that they have every success that was recorded before an approval ended.
func readPlan(read func(forge.Ref) (*state, error), repo, head string, numbers []int) (_ statusPlan, err error) {
	pulls := map[int]*state{}
	for {
		for _, number := range numbers {
			if pulls[number], err = read(forge.Ref{Repo: repo, Number: number}); err != nil {
				return statusPlan{}, err
			}
		}
		c, err := read(commitRef(repo, head))
		if err != nil {
			return statusPlan{}, err
		}
		if numbers = union(c.pulls, numbers); len(numbers) == len(pulls) {
			return planStatus(&c.commitState, head, pulls), nil
		}
	}
}

// mustWrite reports whether a plan calls for a request now. Where the repository is disabled or the
// token may not write statuses, only a withdrawal does.
func (e *Engine) mustWrite(repo string, p statusPlan) bool {
	_, enabled := e.repo(repo)
	_, barred := e.barred.Load(repo)
	return p.owed() && (p.withdraws() || enabled && (!barred || !p.forbidden))
}

// owesStatus reports whether publish has anything to write.
func (e *Engine) owesStatus(ref forge.Ref, s *state) bool {
	read := func(other forge.Ref) (*state, error) {
		if other == ref {
			return s, nil
		}
		return e.journal.read(other)
	}
	for head := range s.heads {
		if p, err := readPlan(read, ref.Repo, head, []int{ref.Number}); err != nil || e.mustWrite(ref.Repo, p) {
			return true
		}
	}
	return false
}

// publish makes the status of a pull request's head, and of its earlier heads, what the ledger calls for.
// What it could not write stays owed.
func (e *Engine) publish(ctx context.Context, ref forge.Ref) error {
	s, err := e.locked(ctx, ref)
	if err != nil {
		return err
	}
	var errs []error
	for _, head := range slices.Sorted(maps.Keys(s.heads)) {
		p, err := e.publishOn(ctx, ref, head)
		if err != nil {
			errs = append(errs, fmt.Errorf("the status %s of %.12s is not up to date: %w", forge.ReviewStatus, head, err))
		} else if !slices.Contains(p.open, ref.Number) && !p.owed() {
			_, err = e.journal.update(ctx, ref, func(s *state) entry {
				if _, held := s.heads[head]; !held || s.seen.Open && s.seen.Head == head {
					return nil
				}
				return released{head}
			})
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// publishOn writes one commit's status until the ledger, read after the write, calls for no other.
func (e *Engine) publishOn(ctx context.Context, ref forge.Ref, head string) (p statusPlan, err error) {
	numbers := []int{ref.Number}
	plan := func() (statusPlan, error) {
		return readPlan(func(ref forge.Ref) (*state, error) { return e.locked(ctx, ref) }, ref.Repo, head, numbers)
	}
	var wrote, refreshed bool
	for range 10 {
		if p, err = plan(); err != nil {
			return p, err
		}
		done := !e.mustWrite(ref.Repo, p) || wrote && p.shows(p.want) && !p.unjoined()
		switch {
		case p.forbidden && !done:
			if allowed, err := e.mayPublish(ctx, ref.Repo, head, p); !allowed {
				return p, err
			}
		case done && !wrote:
			return p, nil
		}
		// A success rests on fresh reads. So does holding one back for another pull request's sake.
		if p.passing && !refreshed && !p.withdraws() {
			sharing, err := e.refreshSharing(ctx, ref.Repo, head, p.open)
			if err != nil {
				return p, err
			}
			numbers, refreshed = union(numbers, sharing), true
			continue
		} else if done {
			return p, nil
		}
		if err := e.write(ctx, ref.Repo, head, p, plan); err != nil {
			return p, err
		}
		wrote = true
	}
	return p, errOvertaken
}

// write records a status before it asks the forge, so that whoever withdraws it knows that it may land.
func (e *Engine) write(ctx context.Context, repo, head string, p statusPlan, plan func() (statusPlan, error)) error {
	stream := commitRef(repo, head)
	s, err := e.journal.update(ctx, stream, func(*state) entry { return publishing{p.want, append([]int{}, p.open...)} })
	if err != nil {
		return err
	}
	if p.want.passes() { // It may have been withdrawn just before the record, by a process that saw no need to write.
		if now, err := plan(); err != nil || !now.want.passes() {
			return err
		}
	}
	err = e.setStatus(ctx, repo, head, p.want)
	if err != nil && !errors.Is(err, forge.ErrForbidden) {
		return err
	}
	answer := published{Serial: s.lastWrite.serial, Forbidden: err != nil}
	_, err = e.journal.update(context.WithoutCancel(ctx), stream, func(*state) entry { return answer })
	return err
}

// mayPublish tries again a token that was forbidden, with a status that is safe to leave unrecorded.
// The lack of the right is an error only while a success must be withdrawn.
func (e *Engine) mayPublish(ctx context.Context, repo, head string, p statusPlan) (bool, error) {
	err := e.setStatus(ctx, repo, head, status{forge.CheckPending, "not reviewed yet"})
	if errors.Is(err, forge.ErrForbidden) && !p.withdraws() {
		return false, nil
	}
	return err == nil, err
}

func (e *Engine) setStatus(ctx context.Context, repo, head string, v status) error {
	err := e.forge.SetStatus(ctx, repo, head, forge.Check{Name: forge.ReviewStatus, State: v.State, Description: v.Description})
	if errors.Is(err, forge.ErrForbidden) {
		if _, known := e.barred.Swap(repo, true); !known {
			e.log.Warn("the token may not write commit statuses", "repo", repo)
		}
	}
	return err
}

// refreshSharing brings the ledger up to date about each pull request that has a head, by the
// ledger's word or the forge's, and returns their numbers.
func (e *Engine) refreshSharing(ctx context.Context, repo, head string, known []int) ([]int, error) {
	listed, err := e.forge.OpenPulls(ctx, repo)
	if err != nil {
		return nil, err
	}
	var open []int
	for _, pull := range listed {
		if open = append(open, pull.Number); pull.Head == head {
			known = union(known, []int{pull.Number})
		}
	}
	for _, number := range known {
		pull, _, err := e.look(ctx, forge.Ref{Repo: repo, Number: number}, !slices.Contains(open, number))
		if err == nil && pull.Open {
			err = e.observe(ctx, pull, false)
		}
		if err != nil {
			return nil, err
		}
	}
	return known, nil
}
