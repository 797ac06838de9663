package review

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/runagent/runagent/cmd/runagent/internal/review/policy"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/mirror"
)

// tips are the two commits, besides its head, that an approval depends on: the tip of the base, and
// that of the default branch, which has the policy.
type tips struct {
	Base   string `json:"base"`
	Policy string `json:"policy"`
}

// branches are the tips of a repository's branches, by name.
type branches struct {
	tips          map[string]string
	defaultBranch string
}

// tipsOf also notes that a push to either branch calls for a sync.
func (e *Engine) tipsOf(pull forge.Pull, b branches) tips {
	e.minded.Store(forge.Branch{Repo: pull.Repo, Name: pull.Base}, true)
	e.minded.Store(forge.Branch{Repo: pull.Repo, Name: b.defaultBranch}, true)
	return tips{b.tips[pull.Base], b.tips[b.defaultBranch]}
}

// coverage is what is known about an approval, ours or another's, apart from its head and base.
type coverage struct {
	// mergeBase is the commit that its reviewer's diff began at, or "" if that is not known yet.
	mergeBase string
	// checked is where the branches were when it last held. It is zero until it has.
	checked tips
	// void is for good, so that dismissing needs no lock.
	void bool
}

// question asks how a pull request stands with the branches as they are now.
type question struct {
	pull forge.Pull
	// mergeBase is what was reviewed against. Without it, defaultTip may be where the default branch was then.
	mergeBase, defaultTip string
	// ours has the policy's rules run again.
	ours bool
}

// measurement answers a question.
type measurement struct {
	tips tips
	// mergeBase is the present one, and reviewed the one that was reviewed against, if the base still contains that.
	mergeBase, reviewed string
	// undoes says that the base has taken in some of the head's commits since, and that the others take back part of those.
	undoes bool
	// rule is the first that the change no longer passes, or nil.
	rule *policy.Rule
	// bots are the logins that the policy lists.
	bots []string
}

// These say why a change of the base ends an approval.
const (
	rewritten = "the base was rewound or rewritten, so the pull request brings in commits that were not reviewed"
	undone    = "the base has taken in commits that the pull request partly undoes, which its diff did not show"
)

func (e *Engine) listBranches(ctx context.Context, repo string) (branches, error) {
	remote, err := e.forge.Remote(ctx, repo)
	if err != nil {
		return branches{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*e.assessor.requestTimeout())
	defer cancel()
	all, err := mirror.Branches(ctx, remote.Remote)
	return branches{all, remote.DefaultBranch}, err
}

func (e *Engine) measureInMirror(ctx context.Context, q question) (found measurement, err error) {
	s, err := e.change(ctx, q.pull, e.owned(q.pull))
	if err != nil {
		return found, err
	}
	err = e.assessor.inMirror(ctx, s, func(ctx context.Context, repo *mirror.Mirror, m material) (err error) {
		found.tips, found.bots = tips{m.base, m.policyCommit}, slices.Concat(m.policy.Bots, m.policy.ReviewingBots)
		if found.mergeBase, err = repo.MergeBase(m.base, q.pull.Head); err != nil || found.mergeBase == "" {
			return err
		}
		if q.mergeBase == "" && q.defaultTip != "" && s.base == s.trusted {
			if q.mergeBase, err = repo.MergeBase(q.defaultTip, q.pull.Head); err != nil {
				return err
			}
		}
		if q.mergeBase != found.mergeBase {
			if contained, err := repo.Contains(m.base, q.mergeBase); err != nil || !contained {
				return err
			}
			if found.undoes, err = repo.Undoes(ctx, q.mergeBase, found.mergeBase, q.pull.Head); err != nil {
				return err
			}
		}
		if found.reviewed = q.mergeBase; !q.ours {
			return nil
		} else if m.malformed != nil {
			found.rule = new(e.assessor.malformed(ctx, m))
			return nil
		}
		if s.facts.Diff, err = repo.Diff(ctx, m.base, q.pull.Head); err == nil {
			found.rule = m.policy.Objection(s.facts)
		}
		return err
	})
	return found, err
}

// stale reports whether an approval of the present head and base has yet to be checked against now.
func (s *state) stale(now tips) bool {
	if a := s.valid(); a != nil && a.checked != now {
		return true
	}
	return slices.ContainsFunc(s.currentEndorsements(), func(n *endorsement) bool { return n.checked != now })
}

// hasApproval reports whether an approval of the present head and base stands, ours or another's.
func (s *state) hasApproval() bool { return s.valid() != nil || len(s.currentEndorsements()) > 0 }

// recheck voids each approval that no longer covers what the pull request would bring in, and ours
// if the policy no longer allows it. It needs the mirror only if a branch has moved, and never a judge.
func (e *Engine) recheck(ctx context.Context, pull forge.Pull, s *state) error {
	all, err := e.branches(ctx, pull.Repo)
	if err != nil {
		return err
	}
	now := e.tipsOf(pull, all)
	var errs []error
	if a := s.valid(); a != nil && a.checked != now {
		errs = append(errs, e.recheckOurs(ctx, pull, a, s.review(a.Review)))
	}
	for _, n := range s.currentEndorsements() {
		if n.checked != now {
			errs = append(errs, e.recheckEndorsement(ctx, pull, n))
		}
	}
	return errors.Join(errs...)
}

// recheckOurs takes the review that posted the approval, which is nil for one from elsewhere.
func (e *Engine) recheckOurs(ctx context.Context, pull forge.Pull, a *approval, r *Review) error {
	q := question{pull: pull, mergeBase: a.mergeBase, ours: true}
	if r != nil {
		q.defaultTip = r.Policy // Older records have no merge base.
	}
	found, err := e.measure(ctx, q)
	switch {
	case err != nil:
		return err
	case found.reviewed == "" && a.mergeBase == "":
		return e.void(ctx, pull.Ref, a.ID, "nothing shows that the base still has the commit that it was compared with")
	case found.reviewed == "":
		return e.void(ctx, pull.Ref, a.ID, rewritten)
	case found.undoes:
		return e.void(ctx, pull.Ref, a.ID, undone)
	case found.rule != nil:
		return e.void(ctx, pull.Ref, a.ID, "the rule "+found.rule.Name+" no longer passes")
	}
	return e.record(ctx, pull.Ref, rechecked{a.ID, found.reviewed, found.tips})
}

func (e *Engine) recheckEndorsement(ctx context.Context, pull forge.Pull, n *endorsement) error {
	first := n.mergeBase == ""
	if first { // It counts from this check on, so a question that got no answer must not pass for a yes.
		if may, err := e.confirmRight(ctx, pull, n); !may {
			return err
		}
	}
	found, err := e.measure(ctx, question{pull: pull, mergeBase: cmp.Or(n.mergeBase, n.lastMergeBase)})
	if first && (n.lastMergeBase == "" || found.reviewed != "") {
		found.reviewed, found.undoes = found.mergeBase, false
	}
	switch {
	case err != nil:
		return err
	case found.reviewed == "":
		return e.voidWith(ctx, pull.Ref, voided{n.ID, rewritten, found.mergeBase})
	case found.undoes:
		return e.void(ctx, pull.Ref, n.ID, undone)
	case !policy.Author(forge.User{Login: n.Login}, found.bots).Passed:
		return e.void(ctx, pull.Ref, n.ID, "the policy lists "+n.Login+" as a bot")
	}
	return e.record(ctx, pull.Ref, rechecked{n.ID, found.reviewed, found.tips})
}

func (e *Engine) void(ctx context.Context, ref forge.Ref, id int64, why string) error {
	return e.voidWith(ctx, ref, voided{ID: id, Reason: why})
}

func (e *Engine) voidWith(ctx context.Context, ref forge.Ref, data voided) error {
	e.log.Info("void", "pull", ref.String(), "approval", data.ID, "reason", data.Reason)
	return e.record(ctx, ref, data)
}

func (e *Engine) record(ctx context.Context, ref forge.Ref, data entry) error {
	_, err := e.journal.update(ctx, ref, func(*state) entry { return data })
	return err
}

// coverageOf returns nil for an approval that the records do not have.
func (s *state) coverageOf(id int64) *coverage {
	if a := s.approval(id); a != nil {
		return &a.coverage
	} else if n := s.endorsement(id); n != nil {
		return &n.coverage
	}
	return nil
}

func (e rechecked) apply(s *state, _ time.Time) {
	// A process that read the branches too late cannot move what was reviewed against.
	if c := s.coverageOf(e.ID); c != nil && (c.mergeBase == "" || c.mergeBase == e.MergeBase) {
		c.mergeBase, c.checked = e.MergeBase, e.Tips
	}
}

func (e voided) apply(s *state, _ time.Time) {
	if a := s.valid(); a != nil && a.ID == e.ID {
		s.again = true
	}
	if c := s.coverageOf(e.ID); c != nil {
		c.void = true
	}
	if n := s.endorsement(e.ID); n != nil && e.MergeBase != "" && s.seen.shows(n.Head, n.Base) {
		s.compared = marker{n.Head, n.Base, e.MergeBase}
	}
}
