package state

import (
	"maps"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/schema"
)

// Requirement says whose approval work needs. The zero value is content with anyone independent.
type Requirement struct {
	// Reviewers are roles that must each approve, in the order in which drive runs them.
	Reviewers []string
	// ManualApproval holds globs, by repository, whose change needs a person's approval.
	ManualApproval map[string][]string
}

func (r Requirement) and(reviewers []string, manualApproval map[string][]string) Requirement {
	return Requirement{union(r.Reviewers, reviewers), unionByRepo(r.ManualApproval, manualApproval)}
}

// SetRequirement tells s what the campaign requires now, which may be more than when the contract was submitted.
func SetRequirement(s *State, cfg config.Config) {
	s.campaignRequires = Requirement{cfg.Reviewers, cfg.ManualApproval}
}

// Required returns whose approval the contract needs: what it records, and what the campaign requires now.
// For a promoted contract it is what the gate demanded, and a review contract, which never lands, needs nobody's.
func Required(s *State) Requirement {
	if s.Pull != nil {
		return Requirement{}
	}
	required := s.campaignRequires
	if p := s.Promotion; p != nil {
		required = Requirement{p.Reviewers, p.ManualApproval}
	}
	required = required.and(s.Contract.Reviewers, s.Contract.ManualApproval)
	if own := s.Contract.Roles.Reviewer; own != "" && len(required.Reviewers) > 0 {
		required = required.and([]string{own}, nil)
	}
	return required
}

// WithCampaignGuards returns the contract with the campaign's `reviewers`, `manual_approval` and `protect`
// before its own. A contract that has them all already comes back unchanged.
func WithCampaignGuards(cfg config.Config, contract Contract) Contract {
	contract.Reviewers = union(cfg.Reviewers, contract.Reviewers)
	contract.ManualApproval = unionByRepo(cfg.ManualApproval, contract.ManualApproval)
	contract.Protect = unionByRepo(cfg.Protect, contract.Protect)
	return contract
}

// AdmitAmendment lets only a person take a reviewer, or a glob of `manual_approval` or `protect`, out of
// a contract. Otherwise an agent could lift the guards on its own work.
func AdmitAmendment(s *State, by Caller, amended Contract) (reasons []schema.Reason) {
	if isPerson(by) {
		return nil
	}
	keep := func(key string, before, after []string) {
		if dropped := without(before, after); len(dropped) > 0 {
			reasons = append(reasons, schema.Because(schema.NotAuthorized, remedy.Command("runagent", "status", s.ID),
				"only a person may take %q out of %s: keep that in the amended contract", dropped, key))
		}
	}
	next := *s
	next.Contract = amended
	keep("`reviewers`", Required(s).Reviewers, Required(&next).Reviewers)
	for _, repo := range slices.Sorted(maps.Keys(s.Contract.ManualApproval)) {
		keep("`manual_approval` for "+repo, s.Contract.ManualApproval[repo], amended.ManualApproval[repo])
	}
	for _, repo := range slices.Sorted(maps.Keys(s.Contract.Protect)) {
		keep("`protect` for "+repo, s.Contract.Protect[repo], amended.Protect[repo])
	}
	return reasons
}

// ToMatch returns the recorded sources whose changes must be matched with `manual_approval`. Until
// [SetSource] has been told of one, its work needs a person's approval.
func ToMatch(s *State) map[Subject]SourceRef {
	if len(Required(s).ManualApproval) == 0 {
		return nil
	}
	if p := s.Promotion; p != nil {
		return map[Subject]SourceRef{{Binding: p.Reviewed.Binding, Integrated: p.Integrated}: p.Reviewed}
	}
	sources := map[Subject]SourceRef{}
	if s.Offer != nil {
		offered := s.Offer.Promotion.Reviewed
		sources[Subject{Binding: offered.Binding}] = offered
	}
	for _, integrated := range []bool{false, true} {
		if ref, ok := s.LastSource(integrated); ok {
			sources[Subject{Binding: ref.Binding, Integrated: integrated}] = ref
		}
	}
	return sources
}

// SetSource notes how a subject differs from its baseline.
func SetSource(s *State, of Subject, source evidence.Source) {
	if s.stored == nil {
		s.stored = map[Subject]evidence.Source{}
	}
	s.stored[of] = source
}

// changedUnder lists the subject's added, changed and deleted files that match the globs. known is
// false if there may be others: the source was not read, or a repository has no baseline to compare with.
func (e *Evaluation) changedUnder(globs map[string][]string) (files []evidence.Path, known bool) {
	source := e.facts.State.stored[e.Subject]
	if disk := e.facts.Disk; disk != nil && len(disk.Source.Repos) > 0 {
		source = disk.Source
	}
	known = len(source.Repos) > 0 || len(globs) == 0
	for _, tree := range source.Repos {
		if len(globs[tree.Name]) > 0 && tree.Base == "" {
			known = false
			continue
		}
		for _, change := range tree.Changes {
			if evidence.Match(globs[tree.Name], change.Path) {
				files = append(files, change.Path.In(tree.Name))
			}
		}
	}
	return files, known
}

// union joins two lists in order, with each entry once.
func union(first, second []string) (all []string) {
	for _, entry := range slices.Concat(first, second) {
		if !slices.Contains(all, entry) {
			all = append(all, entry)
		}
	}
	return all
}

// unionByRepo has no key for a repository without globs, and is nil if none has any.
func unionByRepo(first, second map[string][]string) map[string][]string {
	all := map[string][]string{}
	for _, repo := range slices.AppendSeq(slices.Collect(maps.Keys(first)), maps.Keys(second)) {
		if globs := union(first[repo], second[repo]); globs != nil {
			all[repo] = globs
		}
	}
	if len(all) == 0 {
		return nil
	}
	return all
}

func without(list, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(entry string) bool { return slices.Contains(unwanted, entry) })
}
