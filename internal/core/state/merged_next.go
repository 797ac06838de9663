package state

import (
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/schema"
)

// nextAfterMerge is the step that follows the merge of an offer, or nil if there is nothing to say of one.
func (s *State) nextAfterMerge(cfg config.Config) *Step {
	if len(s.Live()) > 0 || !IsMerged(s) {
		return nil
	}
	if obstacle := s.mergeObstacle(cfg); obstacle != nil {
		return decide(*obstacle)
	} else if s.Stage() == Blocked {
		return decide(s.WhileBlocked()[0])
	}
	return &Step{Action: ToCheckMerge, Automatic: true, Reason: schema.Because(schema.EvidenceMissing,
		remedy.Command("runagent", "promote", s.ID), "it was merged, and is promoted once the checks have passed on the merged commit")}
}

// IsMerged reports whether what becomes of an open contract now depends on the merge of its pull
// requests, and no longer on its candidate.
func IsMerged(s *State) bool {
	merges := s.standingMerges()
	if len(merges) == 0 || s.Closed() || s.Recorded().Integrated {
		return false
	}
	unmerged := func(pull OfferedPull) bool {
		return pull.Ending != Merged && pull.Ending != MergedOtherwise && !HasMerge(s, pull.Name)
	}
	return slices.ContainsFunc(merges, func(m PullMerge) bool { return !m.proved() }) ||
		s.mergedOffer() != nil || s.Offer != nil && !slices.ContainsFunc(s.Offer.Pulls, unmerged)
}

// MergedPromotion returns the promotion that the merges call for, whose Landed is still the offered tree.
// It refuses for all that stands against that, but for the checks on the merged commits.
func MergedPromotion(s *State, cfg config.Config) (*Promotion, error) {
	if !IsMerged(s) {
		return nil, schema.Refuse(s.Busy())
	} else if reasons := RequireIdle(s, Caller{}); reasons != nil {
		return nil, schema.Refuse(reasons...)
	} else if obstacle := s.unprovedMerge(cfg); obstacle != nil {
		return nil, schema.Refuse(*obstacle)
	}
	return &s.mergedOffer().Promotion, schema.Refuse(s.WhileBlocked()...)
}

// MergeFindings gives the reasons why what was merged for a contract that is not promoted is no proved work.
func MergeFindings(s *State, cfg config.Config) (reasons []schema.Reason) {
	if s.Stage() == Cancelled {
		for _, merge := range s.standingMerges() {
			if !merge.proved() {
				reasons = append(reasons, schema.Because(merge.code(), remedy.Command("runagent", "status", s.ID), "%s", Unproved(merge)))
			}
		}
	} else if obstacle := s.mergeObstacle(cfg); obstacle != nil {
		reasons = append(reasons, *obstacle)
	}
	return reasons
}

// mergeObstacle says why the merges cannot be promoted without a person, or returns nil.
func (s *State) mergeObstacle(cfg config.Config) *schema.Reason {
	if !IsMerged(s) {
		return nil
	} else if obstacle := s.unprovedMerge(cfg); obstacle != nil {
		return obstacle
	}
	return s.failedMerge(cfg)
}

func (m PullMerge) code() schema.Code {
	if m.AgainstGate != "" {
		return schema.VerdictRejected
	}
	return schema.ManualStartRequired
}

// unprovedMerge says why no check could make the merges proved work, or returns nil.
func (s *State) unprovedMerge(cfg config.Config) *schema.Reason {
	const wayOn = "Rebase the contract, so that the branch as it is now gets checked, reviewed and if need be repaired; or cancel it"
	merges := s.standingMerges()
	for _, merge := range merges {
		if merge.proved() {
			continue
		}
		reason := schema.Because(merge.code(), s.afterPulling(cfg, "rebase", s.ID), "%s. %s", strings.TrimSuffix(Unproved(merge), "."), wayOn)
		if merge.AgainstGate == "" && cfg.Land != config.LandByPull {
			reason.Message = Unproved(merge) + ": pull it and prove it as integrated work, or cancel the contract"
			reason.Next = s.afterPulling(cfg, "checkpoint", "--contract", s.ID, "--integrated", "--summary", "merged on the forge")
		}
		return new(remedy.About(reason, merge.Unreviewed))
	}
	offer := s.mergedOffer()
	if offer == nil {
		return new(schema.Because(schema.ManualStartRequired, s.afterPulling(cfg, "rebase", s.ID),
			"the commits that were merged belong to different offers, and did not pass the gate together. %s", wayOn))
	}
	// A surprise is only to be resolved. It hides any other reason until then.
	if why := s.withdrawnFrom(*offer, cfg); why != "" && s.Stage() != Blocked {
		return new(schema.Because(schema.VerdictRejected, s.afterPulling(cfg, "rebase", s.ID),
			"%s was merged, but is not promoted, as %s. %s", merges[0].Name, strings.TrimSuffix(why, "."), wayOn))
	}
	return nil
}

// failedMerge words the first check that has failed on the merged commits, or returns nil.
func (s *State) failedMerge(cfg config.Config) *schema.Reason {
	if s.merging.checked == "" {
		return nil
	}
	for _, check := range s.checks(s.merging.checked) {
		if check.Result == nil || check.Passed {
			continue
		}
		var commits []string
		for _, merge := range s.standingMerges() {
			commits = append(commits, merge.Name+" as "+merge.Commit[:min(12, len(merge.Commit))])
		}
		failure := check.Result.Failure()
		reason := schema.Because(schema.CheckFailed, s.afterPulling(cfg, "rebase", s.ID),
			"on the merged commit (%s), %s (see `%s`), so the branch may be broken. Rebase the contract to have that repaired, "+
				"or to prove the branch once someone has mended it. If the failure was by chance, `%s` checks again; or cancel the contract",
			strings.Join(commits, ", "), failure.Message, failure.Next, remedy.Command("runagent", "promote", s.ID))
		reason.Paths = failure.Paths
		return &reason
	}
	return nil
}

// afterPulling is a runagent command that needs the merged branches. It first pulls those that runagent does not fetch itself.
func (s *State) afterPulling(cfg config.Config, words ...string) string {
	var commands []string
	for _, merge := range s.standingMerges() {
		if repo, listed := cfg.Repos[merge.Repo]; listed && !config.OnForge(cfg, merge.Repo) {
			commands = append(commands, PullCommand(repo.Dir(), s.Branches[merge.Repo]))
		}
	}
	return strings.Join(append(slices.Compact(commands), remedy.Command(append([]string{"runagent"}, words...)...)), " && ")
}
