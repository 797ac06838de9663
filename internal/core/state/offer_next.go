package state

import (
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/schema"
)

// LandsByPull reports whether `land: pull-request` holds for a repository that the contract may change.
func LandsByPull(s *State, cfg config.Config) bool {
	for repo, globs := range s.Contract.Write {
		if len(globs) > 0 && config.OnForge(cfg, repo) {
			return true
		}
	}
	return false
}

// rebaseForOffer is the step that takes up someone's commit or ends a conflict, or nil if there is neither.
// It comes before a repair, so that one run of the worker sees all.
func (s *State) rebaseForOffer(cfg config.Config) *Step {
	rebase := func(code schema.Code, format string, args ...any) *Step {
		automatic := LandsByPull(s, cfg)
		return &Step{Action: ToRebase, Automatic: automatic, NeedsPerson: !automatic, Reason: remedy.Rebase(s.ID).Because(code, format, args...)}
	}
	for _, pull := range s.openPulls() {
		if ToTakeUp(s, pull.Repo) != nil {
			return rebase(schema.BaselineMoved, "someone pushed %.12s to %s, which is not proved yet: a rebase takes it into the work", pull.Pushed, pull.Name)
		}
	}
	for _, pull := range s.openPulls() {
		if pull.Obstacle == Conflicting && !s.offering.rebased {
			return rebase(schema.Conflict, "%s cannot be merged: %s", pull.Name, pull.Detail)
		}
	}
	return nil
}

// repairForOffer is the step that gives feedback to the worker, or nil. Where the worker cannot start by
// itself, a repair that is done already goes out first.
func (e *Evaluation) repairForOffer() *Step {
	s, cfg := e.facts.State, e.facts.Config
	reason, needed := s.repairNeeded()
	if !needed {
		return nil
	}
	step := e.work(reason)
	step.Automatic = step.Automatic && LandsByPull(s, cfg)
	step.NeedsPerson = !step.Automatic
	limited := *step
	if s.limit(cfg, &limited); !limited.Automatic && (!OfferIsCurrent(s) || len(ToReply(s)) > 0) {
		return nil
	}
	if pull := s.failedOnNewerBase(); pull != "" && limited.Automatic {
		return &Step{Action: ToRebase, Automatic: true, Reason: remedy.Rebase(s.ID).Because(schema.BaselineMoved,
			"a check of %s failed on a newer base than the candidate has, and the worker must see that", pull)}
	}
	return step
}

// failedOnNewerBase names a pull request whose failed check ran on files that the candidate lacks, or returns "".
func (s *State) failedOnNewerBase() string {
	if !OfferIsCurrent(s) {
		return ""
	}
	for _, pull := range s.openPulls() {
		failed := func(heard Heard) bool { return heard.Kind == FailedCheck && heard.Pull == pull.Name }
		if _, l := s.Offer.Part(pull.Repo); l.From != s.Baselines[pull.Repo].Commit && slices.ContainsFunc(ToRepair(s), failed) {
			return pull.Name
		}
	}
	return ""
}

// nextOnOffer is the step for approved work that is on offer, or is to be.
func (s *State) nextOnOffer(cfg config.Config) *Step {
	offer := func(format string, args ...any) *Step {
		step := &Step{Action: ToPromote, NeedsPerson: true}
		step.Reason = schema.Because(schema.ManualStartRequired, remedy.Command("runagent", "promote", s.ID, "--pr"), format, args...)
		if LandsByPull(s, cfg) {
			step.Action = ToOffer
			step.Automatic = s.landsByItself(cfg)
		}
		return step
	}
	if s.Offer == nil {
		return offer("ready to be offered as a pull request")
	}
	for _, pull := range s.Offer.Pulls {
		if pull.Ending != ClosedUnmerged {
			continue
		}
		others := ", promote it here,"
		if LandsByPull(s, cfg) {
			others = ""
		}
		return decide(offer("%s was closed without being merged: offer the work again%s or cancel the contract", pull.Name, others).Reason)
	}
	for _, pull := range s.Offer.Pulls {
		switch {
		case pull.Ending != "":
		case pull.Name == "":
			return offer("the pull request for %s is not open yet", pull.Repo)
		case pull.OnlyUpdated && s.Offered():
			return offer("the branch of %s was updated to %.12s, on which the checks are still to run", pull.Name, pull.Pushed)
		case pull.Unpublished:
			return offer("%s is not up to date yet", pull.Name)
		}
	}
	if !OfferIsCurrent(s) || len(ToReply(s)) > 0 {
		return offer("ready to update its pull request")
	}
	return s.awaitMerge()
}

// awaitMerge says what keeps each pull request from being merged. No person is asked while checks run.
func (s *State) awaitMerge() *Step {
	const sync = "runagent review sync"
	var urls, obstacles []string
	for _, pull := range s.openPulls() {
		urls = append(urls, pull.URL)
		if pull.Obstacle != "" {
			obstacles = append(obstacles, pull.URL+" cannot be merged yet: "+pull.Detail)
		}
	}
	step := &Step{Action: ToMerge, NeedsPerson: true}
	step.Reason = schema.Because(schema.ManualStartRequired, sync, "it waits for a merge, and the next sync then promotes it: %s", strings.Join(urls, " "))
	if len(obstacles) == 0 {
		return step
	}
	step.Reason.Message = strings.Join(obstacles, ". ")
	if !slices.ContainsFunc(s.openPulls(), func(pull OfferedPull) bool { return pull.Obstacle == HeldUp }) {
		step.Action = ToWait
		step.NeedsPerson = false
	}
	return step
}
