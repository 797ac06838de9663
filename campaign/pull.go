package campaign

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/forge/forgename"
	"github.com/runagent/runagent/roles"
)

// reviewPrefix begins the id of every review contract.
const reviewPrefix = "pr-"

// ReviewContracts returns the review contracts that are not closed: all, or the one with this id.
func (c *Campaign) ReviewContracts(id string) ([]*State, error) {
	if id != "" && !strings.HasPrefix(id, reviewPrefix) {
		return nil, nil
	}
	return c.site.Unclosed(cmp.Or(id, reviewPrefix), func(s *State) bool { return s.Pull != nil && (id == "" || s.ID == id) })
}

// ReviewContract returns a pull request's newest review contract, or nil, and the id for another.
func (c *Campaign) ReviewContract(repo, ref string) (newest *State, free string, err error) {
	parsed, _ := forgename.ParseRef(ref)
	for n := 1; ; n++ {
		id := fmt.Sprintf("%s%s-%d", reviewPrefix, strings.TrimRight(repo[:min(len(repo), 40)], "."), parsed.Number)
		if n > 1 {
			id += fmt.Sprint("-", n)
		}
		s, err := c.site.Fold(id)
		switch {
		case err != nil:
			return nil, "", err
		case s.Records == 0 || s.Records == 1 && s.Contract.Goal == reviewGoal(ref): // Its link was never written.
			return newest, id, nil
		case s.Pull != nil && s.Pull.Name == ref:
			newest = s
		}
	}
}

func reviewGoal(ref string) string { return "Review the pull request " + ref + "." }

// LinkPull makes the accepted review contract of a pull request, once, or brings it up to date.
// A program's contract for a fork is marked before it is accepted. A pull request that is open
// again gets a new one, as does, from a person, one whose contract was cancelled. role may be "".
func (c *Campaign) LinkPull(ctx context.Context, by Caller, pull Pull, role string) (s *State, err error) {
	if err := remedy.All(by.May(roles.Accept), c.CheckRepos(ctx)); err != nil {
		return nil, err
	}
	pull.ManualStart = pull.Fork && by.Automatic
	err = c.site.Locked(ctx, func() (err error) {
		var id string
		if s, id, err = c.ReviewContract(pull.Repo, pull.Name); err != nil {
			return err
		} else if s == nil || s.Stage() == Closed || s.Stage() == Cancelled && !by.Automatic {
			if s, err = c.submitReview(id, by, pull.Name, role); err != nil {
				return err
			}
		}
		if old := s.Pull; s.Closed() || old != nil && (pull.Head == "" ||
			old.Head == pull.Head && old.Base == pull.Base && (old.BaseCommit != "" || pull.BaseCommit == "")) {
			return nil
		}
		if pull.BaseCommit != "" {
			if err := c.site.KeepInGit(ctx, pull.Repo, pull.Head, pull.BaseCommit); err != nil {
				return err
			}
		}
		return c.site.Append(s, state.LinkedRecord{By: by, Pull: pull})
	})
	if err != nil || s.Stage() != Proposed {
		return s, err
	}
	if err := c.Accept(ctx, by, s.ID); err != nil {
		return nil, err
	}
	return c.State(s.ID)
}

func (c *Campaign) submitReview(id string, by Caller, ref, role string) (*State, error) {
	s, err := c.site.Fold(id)
	if err == nil && s.Records == 0 {
		k := Contract{Version: 1, ID: id, Goal: reviewGoal(ref), Write: map[string][]string{}, Roles: Cast{Reviewer: role}, Criteria: []Criterion{
			{ID: "review", Text: "The change is correct and safe, and does what it says. `runagent diff` shows it."},
		}}
		err = c.site.Append(s, state.SubmittedRecord{By: by, Contract: k, Digest: state.DigestOf(k)})
	}
	if err != nil {
		return nil, err
	}
	return s, c.site.NoteInIndex(s)
}

// ClosePull closes a review contract whose pull request is closed. It refuses while a run is live.
func (c *Campaign) ClosePull(ctx context.Context, by Caller, id string) error {
	custody, err := c.Take(ctx, id)
	if err != nil {
		return err
	}
	defer custody.Release()
	return c.site.Update(ctx, id, func(s *State) (state.Record, error) {
		if s.Closed() || s.Pull == nil {
			return nil, site.ErrUnchanged
		}
		return state.ClosedRecord{By: by}, nil
	})
}
