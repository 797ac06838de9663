package old

import (
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/schema"
)

// Pull is the pull request that a review contract is about. Such a contract's baseline is the
// pull request's head. It writes nothing and is never promoted.
type Pull struct {
	// Name is OWNER/REPO#N, and Repo that repository's name in the campaign.
	Name  string `json:"name"`
	Repo  string `json:"repo"`
	URL   string `json:"url"`
	Title string `json:"title"`
	// Head is "" while it is unknown, and HeadRepo also once that is deleted.
	Head     string `json:"head"`
	HeadRepo string `json:"head_repo"`
	Branch   string `json:"branch"`
	Base     string `json:"base"`
	// BaseCommit is where Head left Base. It is "" until the commits have been fetched.
	BaseCommit string `json:"base_commit"`
	// Mergeable is null where the forge had not said.
	Mergeable          *bool `json:"mergeable"`
	MaintainersMayPush bool  `json:"maintainers_may_push"`
	// Fork says that the head is in another repository, or an unknown one. ManualStart says that
	// only a person starts anything on the contract. Once set, each is for good.
	Fork        bool `json:"fork"`
	ManualStart bool `json:"manual_start"`
}

// LinkedRecord ties a review contract to its pull request, or tells of a new head or base.
type LinkedRecord struct {
	By   Caller `json:"by"`
	Pull Pull   `json:"pull"`
}

// relinked tells of the last change to a pull request's head or base.
type relinked struct {
	// verdicts and runs count those from before it.
	verdicts, runs int
	// unseen says that a fork has commits that no person asked to have reviewed.
	unseen bool
}

// ClosedRecord ends a review contract whose pull request is closed.
type ClosedRecord struct {
	By Caller `json:"by"`
}

func (r LinkedRecord) apply(s *State, _ time.Time) {
	if old := s.Pull; old != nil {
		r.Pull.Fork, r.Pull.ManualStart = r.Pull.Fork || old.Fork, old.ManualStart
		if old.Head != r.Pull.Head || old.Base != r.Pull.Base {
			s.relinked = relinked{len(s.Verdicts), len(s.Runs), r.Pull.Fork && r.By.Automatic}
			s.voidApprovals()
		}
	}
	s.Pull = &r.Pull
}

func (ClosedRecord) apply(s *State, _ time.Time) { s.closed = true }

// Fork reports whether the contract is about a stranger's code, which runs only in the sealed sandbox.
func (s *State) Fork() bool { return s.Pull != nil && s.Pull.Fork }

// PullMoved reports whether the candidate is still at an earlier head of the pull request.
func (s *State) PullMoved() bool {
	return s.Pull != nil && s.Pinned() && s.Baselines[s.Pull.Repo].Commit != s.Pull.Head
}

// PullVerdict returns the verdict that stands for the pull request's present head and base, or nil.
func PullVerdict(s *State) *Verdict {
	if s.Pull == nil || s.PullMoved() {
		return nil
	}
	for i, v := range slices.Backward(s.Verdicts) {
		run := s.Run(v.By.Run)
		counts := v.Verdict != Approve || !v.void && (run == nil || run.Outcome == Complete)
		current := i >= s.relinked.verdicts && !slices.Contains(s.Runs[:s.relinked.runs], run)
		if current && counts && v.Source.Binding == s.Identity.Source.Binding && v.ContractDigest == s.Digest {
			return &s.Verdicts[i]
		}
	}
	return nil
}

// StartToken reports whether a program may still start the contract's one review. A run takes the
// token, and gives it back if it fails without a verdict.
func (s *State) StartToken() bool {
	return s.Pull != nil && !s.Pull.ManualStart && !s.relinked.unseen && len(s.Verdicts) == 0 &&
		!slices.ContainsFunc(s.Runs, func(r *Run) bool { return r.Outcome == Complete || r.Outcome == Running })
}

// RequireAutomatic refuses a program that would start anything on a marked contract.
func RequireAutomatic(s *State, cfg config.Config) []schema.Reason {
	if s.Pull == nil || !s.Pull.ManualStart {
		return nil
	}
	from := "a repository that is deleted or could not be read"
	if repo, _, _ := strings.Cut(s.Pull.Name, "#"); s.Pull.HeadRepo == repo {
		from = "a repository that could not be read at first"
	} else if s.Pull.HeadRepo != "" {
		from = "the fork " + s.Pull.HeadRepo
	}
	return []schema.Reason{schema.Because(schema.ManualStartRequired, s.reviewCommand(cfg, Subject{}),
		"%s comes from %s, so it waits for a person to start it", s.Pull.Name, from)}
}

func (s *State) nextOnPull(cfg config.Config) *Step {
	review := &Step{Action: ToReview, Role: s.Reviewer(cfg), NeedsPerson: true}
	switch v := PullVerdict(s); {
	case v != nil:
		return &Step{Action: ToClose, Reason: schema.Because(schema.ManualStartRequired, remedy.Command("runagent", "diff", s.ID),
			"%s said %s on the head %.12s of %s: %s", v.By, v.Verdict, s.Pull.Head, s.Pull.Name, v.Reason)}
	case s.Pull.BaseCommit == "":
		review.Reason = s.unfetched()
	case s.Pull.ManualStart:
		review.Reason = RequireAutomatic(s, cfg)[0]
	case s.StartToken() && review.Role != "":
		review.NeedsPerson, review.Automatic = false, true
		review.Reason = schema.Because(schema.VerdictMissing, s.reviewCommand(cfg, Subject{}), "%s has not been reviewed", s.Pull.Name)
	default:
		review.Reason = schema.Because(schema.ManualStartRequired, s.reviewCommand(cfg, Subject{}),
			"no verdict stands for the head %.12s of %s, and a review starts by itself only once", s.Pull.Head, s.Pull.Name)
	}
	return review
}

// NeverLands refuses a review contract.
func (s *State) NeverLands() []schema.Reason {
	if s.Pull == nil {
		return nil
	}
	return []schema.Reason{schema.Because(schema.NotAuthorized, remedy.Command("runagent", "status", s.ID),
		"%s only reviews %s: it writes nothing, and is never promoted. Merge that on the forge", s.ID, s.Pull.Name)}
}

// PullTarget is the baseline of a review contract in its pull request's repository.
func PullTarget(s *State) (branch, head string, err error) {
	if s.Pull.BaseCommit == "" {
		err = schema.Refuse(s.unfetched())
	}
	return s.Pull.Base, s.Pull.Head, err
}

func (s *State) unfetched() schema.Reason {
	return schema.Because(schema.BaselineMoved, remedy.Command("runagent", "contract", "from-pr", s.Pull.Name), "the commits of %s could not be fetched yet", s.Pull.Name)
}
