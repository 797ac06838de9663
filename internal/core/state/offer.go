package state

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/schema"
)

// Offer is work that passed the gate, and is to land through pull requests.
type Offer struct {
	Promotion Promotion `json:"promotion"`
	// Pulls has an entry for each repository that the work changes.
	Pulls []OfferedPull `json:"pulls"`
}

// OfferedPull is one repository's part of an offer.
type OfferedPull struct {
	Repo string `json:"repo"`
	// Head is the commit that runagent pushes.
	Head string `json:"head"`
	// Name (OWNER/REPO#N) and URL are "" until the pull request is open.
	Name string `json:"name,omitempty"`
	URL  string `json:"url,omitempty"`
	// Pushed is the pull request's head, if someone has made that another commit.
	Pushed string `json:"pushed,omitempty"`
	// PushedOn is where that commit left the target branch. OnlyUpdated says that it is the offered change
	// and no more, on a newer base.
	PushedOn    string `json:"pushed_on,omitempty"`
	OnlyUpdated bool   `json:"only_updated,omitempty"`
	// Shared says that Head has someone else's commits in its history, so that later ones go on top of it.
	Shared bool `json:"shared,omitempty"`
	// Unpublished says that Head is still to be pushed and described, or a review of it to be asked for.
	Unpublished bool `json:"unpublished,omitempty"`
	// Delivered says that an unpublished Head has reached the forge's branch, so that others may have built on it.
	Delivered bool `json:"delivered,omitempty"`
	// Obstacle is what kept it from being merged at the last look: "conflict", "checks-running" or "held-up".
	// The set may grow. Detail says it in words.
	Obstacle string `json:"obstacle,omitempty"`
	Detail   string `json:"detail,omitempty"`
	// Ending is "" while it is open.
	Ending Ending `json:"ending,omitempty"`
}

// The kinds of obstacle to an open pull request. A rebase ends Conflicting, time ends ChecksRunning, and HeldUp is all else.
const (
	Conflicting   = "conflict"
	ChecksRunning = "checks-running"
	HeldUp        = "held-up"
)

// Ending is how an offered pull request ended.
type Ending string

// Merged means with the offered change and no other, and MergedOtherwise with other changes or against the gate.
const (
	Merged          Ending = "merged"
	MergedOtherwise Ending = "merged-otherwise"
	ClosedUnmerged  Ending = "closed"
)

// OfferedRecord holds an offer as it stands after each change to it.
type OfferedRecord Offer

func (r OfferedRecord) apply(s *State, _ time.Time) {
	if s.Offer == nil || s.Offer.Promotion.Reviewed != r.Promotion.Reviewed || s.Offer.Promotion.ContractDigest != r.Promotion.ContractDigest {
		s.verdictsAtOffer = len(s.Verdicts)
	}
	s.noteOffer((*Offer)(&r))
	s.Offer = (*Offer)(&r)
	s.queue = queueing{}
	s.sources = append(s.sources, r.Promotion.Reviewed, r.Promotion.Landed)
	for _, pull := range r.Pulls {
		s.Pushed = append(s.Pushed, pull.Head)
	}
}

// WithPull returns the record of an offer in which one repository's pull request is replaced.
func WithPull(offer *Offer, pull OfferedPull) OfferedRecord {
	record := OfferedRecord{Promotion: offer.Promotion, Pulls: slices.Clone(offer.Pulls)}
	record.Pulls[slices.IndexFunc(offer.Pulls, func(p OfferedPull) bool { return p.Repo == pull.Repo })] = pull
	return record
}

// Part returns the offer's pull request in a repository, or nil, and the commit's place there.
func (o *Offer) Part(repo string) (*OfferedPull, Landing) {
	if o == nil { // A rebase can end an offer that was merged.
		return nil, Landing{}
	}
	i := slices.IndexFunc(o.Pulls, func(p OfferedPull) bool { return p.Repo == repo })
	if i < 0 {
		return nil, Landing{}
	}
	return &o.Pulls[i], o.Promotion.Repos[slices.IndexFunc(o.Promotion.Repos, func(l Landing) bool { return l.Repo == repo })]
}

// WhileOffered refuses to land here what an open pull request would land again.
func (s *State) WhileOffered() (reasons []schema.Reason) {
	for _, pull := range s.openPulls() {
		reasons = append(reasons, schema.Because(schema.Blocked, "runagent review sync",
			"%s is on offer as %s: merge that, or close it to land the work here, and then sync", s.ID, pull.URL))
	}
	return reasons
}

// Provenance says, a line each, what the ledger proves about the commits on offer. The lines
// quote the contract and the verdicts, so they are no more trusted than those.
func (s *State) Provenance() []string {
	p := s.Offer.Promotion
	lines := []string{fmt.Sprintf("Contract %s (%.12s): %s", s.ID, p.ContractDigest, s.Contract.Goal)}
	for _, direction := range s.directions {
		lines = append(lines, "The worker was also told: "+direction.Text)
	}
	for _, run := range s.Runs {
		if run.Changed {
			lines = append(lines, fmt.Sprintf("Written by run %s: the role %s on %s, with the sandbox %s", run.ID, run.Role, strings.TrimSpace(run.Runner+" "+run.Model), run.Sandbox))
		}
	}
	byHand := 0
	for _, mark := range s.Identity.ByHand {
		byHand += max(mark.Files, 1)
	}
	if slices.ContainsFunc(s.Runs, func(run *Run) bool { return run.Interactive && run.Changed }) {
		lines = append(lines, "A person was at the terminal of one of those runs")
	}
	if byHand > 0 {
		lines = append(lines, fmt.Sprintf("Edited by hand as well, in %d files", byHand))
	}
	work := Evaluate(Facts{State: s, Disk: &Snapshot{Subject: Subject{Binding: p.Reviewed.Binding}}})
	for _, check := range s.checks(p.Landed.Binding) {
		if check.Passed {
			lines = append(lines, fmt.Sprintf("Criterion %s passed on this tree (%.12s), with the command: %s",
				check.Criterion.ID, p.Landed.Binding, check.Criterion.Run))
		}
	}
	for _, criterion := range s.Contract.Criteria {
		if criterion.Run == "" {
			lines = append(lines, fmt.Sprintf("Criterion %s was the reviewer's to judge: %s", criterion.ID, criterion.Text))
		}
	}
	for _, approval := range work.Approvals() {
		lines = append(lines, fmt.Sprintf("Approved (%.12s) by %s: %s", p.Reviewed.Binding, approval.By, approval.Reason))
	}
	return lines
}

// Offered reports whether the offer is about the contract and the candidate as they are now.
func (s *State) Offered() bool {
	return s.Offer != nil && s.Offer.Promotion.ContractDigest == s.Digest && s.Offer.Promotion.Reviewed.Binding == s.Identity.Source.Binding
}

// PullCommand brings a local branch up to date with its remote.
func PullCommand(dir, branch string) string {
	return remedy.Command("git", "-C", dir, "switch", branch) + " && " + remedy.Command("git", "-C", dir, "pull", "--ff-only")
}
