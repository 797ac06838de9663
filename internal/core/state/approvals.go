package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/lazy"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// approvers says whose approval one subject needs. The zero value is content with anyone independent.
type approvers struct {
	reviewers []string
	// whyPerson is empty unless a person must approve. files are the changes under `manual_approval`.
	whyPerson []string
	files     []evidence.Path
}

func (e *Evaluation) findApprovers() approvers {
	s := e.facts.State
	if s.Pull != nil {
		return approvers{}
	}
	required := Required(s)
	needed := approvers{reviewers: required.Reviewers}
	files, known := e.changedUnder(required.ManualApproval)
	if len(files) > 0 {
		needed.files = files
		needed.whyPerson = []string{"it changes " + SomeOf(files) + ", under `manual_approval`"}
	} else if !known {
		needed.whyPerson = []string{"it could not be compared with a baseline, so it may change files under `manual_approval`"}
	}
	needed.whyPerson = append(needed.whyPerson, e.doubts()...)
	return needed
}

// voids reports whether the start of a run voids an earlier approval by this caller. Where several
// approvals are needed, a review voids only its own role's, or they could never stand together.
func (needed approvers) voids(run *Run, by Caller) bool {
	switch {
	case !needed.isReview(run):
		return false
	case len(needed.reviewers) > 1:
		return run.Role == by.Role || by.Role != "" && !slices.Contains(needed.reviewers, by.Role)
	}
	return len(needed.whyPerson) == 0 || !isPerson(by)
}

// isReview is true also of the run of an architect who must approve, unless that only decides a surprise.
func (needed approvers) isReview(run *Run) bool {
	return run.Kind == roles.Reviewer || run.Integrated || run.Scope == roles.Write && slices.Contains(needed.reviewers, run.Role)
}

// countSessionsOnce discounts a required reviewer's approval that comes from the session of another's.
func (s *State) countSessionsOnce(weighed []WeighedVerdict, reviewers []string) {
	approvedIn := map[string]Caller{}
	for i, w := range weighed {
		if !w.approves() || !slices.Contains(reviewers, w.By.Role) {
			continue
		}
		sessions := s.sessions(w.By.Run)
		for _, session := range sessions {
			if other, taken := approvedIn[session]; taken && other.Role != w.By.Role {
				weighed[i].Why = "it shares a session with the approval by " + other.String()
				weighed[i].Counts = false
				weighed[i].dependent = true
			}
		}
		if weighed[i].Counts {
			for _, session := range sessions {
				approvedIn[session] = w.By
			}
		}
	}
}

// randomID matches a random UUID, or a token as long. Two sessions do not get one such id by chance.
var randomID = lazy.Regexp(`(?i)[\da-f]{8}-[\da-f]{4}-[47][\da-f]{3}-[\da-f]{4}-[\da-f]{12}|[\da-z]{24}`)

// session tells a run's session from all others, or is "". An ACP agent is asked for a new session, in a
// home that no other role sees, and some count from 1 in each. A random id that comes twice is one session,
// which the agent has kept elsewhere.
func (r *Run) session() string {
	switch {
	case r.SessionID == nil:
		return ""
	case r.Runner == "acp" && (!randomID().MatchString(*r.SessionID) || strings.Contains(*r.SessionID, "000000000000")):
		return "acp/" + r.Role + "/" + *r.SessionID
	}
	return *r.SessionID
}

// sessions lists the sessions of a run and of those that it resumes, as an agent may give a resumed session a new id.
func (s *State) sessions(id string) (sessions []string) {
	for _, run := range slices.Backward(s.Runs) {
		if run.ID != id {
			continue
		}
		if id = run.Resumes; run.SessionID != nil {
			sessions = append(sessions, run.session())
		}
	}
	return sessions
}

// approvedBy reports whether an approval by a run of the role counts, or a person has overruled the
// role's latest review. Asking it again could only bring the same objection.
func (e *Evaluation) approvedBy(role string) bool {
	s := e.facts.State
	reviews := func(run *Run) bool { return run.Role == role && e.approvers.isReview(run) }
	for i, w := range e.Verdicts {
		switch {
		case w.By.Run == "" || w.By.Role != role:
		case w.approves():
			return true
		case w.Verdict.Verdict == Approve || s.outdated(w.Verdict, e.Subject) != "":
		case !slices.ContainsFunc(s.weighedIn(i).Runs[w.given.runs:], reviews) && slices.ContainsFunc(e.Verdicts[i+1:], isPersonsApproval):
			return true
		}
	}
	return false
}

func isPersonsApproval(w WeighedVerdict) bool { return w.approves() && isPerson(w.By) }

// missingReviewers lists, in turn, the required reviewers whose approval is missing.
func (e *Evaluation) missingReviewers() []string {
	return slices.DeleteFunc(slices.Clone(e.approvers.reviewers), e.approvedBy)
}

func (e *Evaluation) missesPerson() bool {
	return len(e.approvers.whyPerson) > 0 && !slices.ContainsFunc(e.Verdicts, isPersonsApproval)
}

// missesAnyone reports whether no approval counts, where no reviewers are named.
func (e *Evaluation) missesAnyone() bool {
	return len(e.approvers.reviewers) == 0 && len(e.Approvals()) == 0
}

// RequiredApprovals names, for people to read, those whose approval the subject needs. It is empty if anyone's will do.
func RequiredApprovals(e *Evaluation) (names []string) {
	for _, role := range e.approvers.reviewers {
		name := "the reviewer " + role
		approved := func(w WeighedVerdict) bool { return w.By.Run != "" && w.By.Role == role }
		if e.approvedBy(role) && !slices.ContainsFunc(e.Approvals(), approved) {
			name = "a person who overruled " + name
		}
		names = append(names, name)
	}
	if len(e.approvers.whyPerson) > 0 {
		names = append(names, "a person")
	}
	return names
}

// missingApproval gives a reason for each objection, in order, and then for each approval that is missing.
// A person's comes last.
func (e *Evaluation) missingApproval() (reasons []schema.Reason) {
	s, cfg := e.facts.State, e.facts.Config
	for _, w := range e.objections() {
		reasons = append(reasons, s.afterObjection(cfg, e.Subject, w.Verdict.Verdict).Because(schema.VerdictRejected,
			"%s said %s: %s. Change the work, or overrule this as a person with `runagent verdict approve`",
			w.By, w.Verdict.Verdict, strings.TrimSuffix(w.Reason, ".")))
	}
	var missing []schema.Reason
	if e.missesAnyone() {
		missing = e.withoutAnyone()
	}
	for _, role := range e.missingReviewers() {
		missing = append(missing, e.withoutReviewer(role)...)
	}
	if e.missesPerson() {
		missing = append(missing, e.withoutPerson())
	}
	if len(reasons) > 0 { // No further review is worth asking for while an objection stands.
		missing = slices.DeleteFunc(missing, func(reason schema.Reason) bool { return reason.Code == schema.VerdictMissing })
	}
	return append(reasons, missing...)
}

func (e *Evaluation) withoutAnyone() (reasons []schema.Reason) {
	next := e.facts.State.reviewCommand(e.facts.Config, e.Subject)
	missing := schema.Because(schema.VerdictMissing, next, "nobody has approved this work yet")
	for _, w := range e.Verdicts {
		if w.Verdict.Verdict != Approve {
			continue
		}
		missing.Message = "the last approval does not count: " + w.Why
		if w.dependent {
			reasons = append(reasons, notIndependent(w, next))
			missing.Message = "nobody else has approved this work"
		}
	}
	return append(reasons, missing)
}

func notIndependent(w WeighedVerdict, next string) schema.Reason {
	return schema.Because(schema.NotIndependent, next, "the approval by %s does not count: %s", w.By, w.Why)
}

func (e *Evaluation) withoutReviewer(role string) []schema.Reason {
	if reason, unable := e.unableToApprove(role); unable {
		return []schema.Reason{reason}
	}
	next := e.Subject.Command("launch", "--role", role, "--contract", e.facts.State.ID)
	missing := schema.Because(schema.VerdictMissing, next, "the approval of the reviewer %s is missing", role)
	switch last := e.lastApproval(func(by Caller) bool { return by.Role == role }); {
	case last == nil:
	case last.By.Run == "":
		missing.Message += ": a verdict through `runagent mcp --role` comes from no run, so it has no session of its own"
	case last.dependent:
		return []schema.Reason{notIndependent(*last, next), missing}
	default:
		missing.Message += ": its last one does not count, as " + last.Why
	}
	return []schema.Reason{missing}
}

// unableToApprove says why no launch of a required reviewer could give an approval that counts.
func (e *Evaluation) unableToApprove(role string) (schema.Reason, bool) {
	s, cfg := e.facts.State, e.facts.Config
	code, why := schema.VerdictMissing, "the campaign no longer has such a role that gives verdicts"
	if run := s.changedBy(role); run != nil {
		code, why = schema.NotIndependent, "it changed this candidate, in run "+run.ID
	} else if len(cfg.Roles) == 0 || cfg.Roles[role].Kind.May(roles.Judge) { // A bundle comes with no roles at all.
		return schema.Reason{}, false
	}
	reason := schema.Because(code, remedy.Command("runagent", "contract", "amend", s.ID, "--drop-reviewer", role),
		"the reviewer %s must approve, and cannot: %s. A person can take it out of the contract", role, why)
	if slices.Contains(s.campaignRequires.Reviewers, role) {
		reason.Message += fmt.Sprintf(" with `%s`, once it is out of the campaign's `reviewers`; or submit the work anew", reason.Next)
		reason.Next = e.Subject.Command("diff", s.ID)
	}
	return reason, true
}

func (e *Evaluation) withoutPerson() schema.Reason {
	s := e.facts.State
	text := "a person must approve this work: " + strings.Join(e.approvers.whyPerson, "; ")
	switch last := e.lastApproval(func(by Caller) bool { return by.Run == "" }); {
	case last == nil:
	case !isPerson(last.By):
		text += ". A verdict through MCP is not a person's"
	default:
		text += fmt.Sprintf(". The approval by %s does not count, as %s", last.By, last.Why)
	}
	if editors := union(s.editors[e.Subject.Binding], nil); editors != nil {
		text += ". It must be someone other than " + strings.Join(editors, " and ") + ", who changed files by hand"
	}
	return remedy.About(schema.Because(schema.VerdictMissing, s.approveCommand(e.Subject), "%s", text), e.approvers.files)
}

// lastApproval returns the newest approval by such a caller, whether or not it counts, or nil.
func (e *Evaluation) lastApproval(wanted func(Caller) bool) *WeighedVerdict {
	for _, w := range slices.Backward(e.Verdicts) {
		if w.Verdict.Verdict == Approve && wanted(w.By) {
			return &w
		}
	}
	return nil
}

// nextReview is the step for checked work that lacks an approval and has no objection. The reviewers
// take turns, and a person is asked last, so that nobody reads what a reviewer would have sent back.
func (e *Evaluation) nextReview() *Step {
	s, reviewers := e.facts.State, e.missingReviewers()
	for _, role := range reviewers {
		if reason, unable := e.unableToApprove(role); unable { // The way out is an amendment, which voids the others' approvals.
			return decide(reason)
		}
	}
	step := &Step{Action: ToReview, Reason: e.Against(IsApproved)[0]}
	var later []string
	switch {
	case len(reviewers) > 0:
		step.Role = reviewers[0]
		later = reviewers[1:]
	case e.missesAnyone():
		step.Role = s.Reviewer(e.facts.Config)
	}
	if step.Role == "" && e.missesPerson() {
		return &Step{Action: ToReview, NeedsPerson: true, Reason: e.withoutPerson()}
	}
	step.Automatic = step.Role != ""
	step.NeedsPerson = !step.Automatic
	if n := len(s.Runs); n > 0 && s.gaveNoVerdict(s.Runs[n-1], e.Subject) {
		if silent := s.Runs[n-1]; len(reviewers) == 0 {
			step.Reason.Message = "run " + silent.ID + " gave no verdict"
		} else if silent.Role == step.Role {
			step.Reason.Message = "the approval of the reviewer " + step.Role + " is missing: run " + silent.ID + " gave no verdict"
		}
	}
	if e.missesPerson() {
		later = append(later, "a person")
	}
	if len(later) > 0 {
		step.Reason.Message += "; after that, it needs the approval of " + strings.Join(later, ", then ")
	}
	return step
}

// lacksSinceOffer names an approval that the campaign has come to require since the offer, and that is missing, or returns "".
func (e *Evaluation) lacksSinceOffer() string {
	s := e.facts.State
	offered := s.Offer.Promotion
	person := ""
	added := map[string][]string{}
	for repo, globs := range Required(s).ManualApproval {
		added[repo] = without(globs, offered.ManualApproval[repo])
	}
	if files, known := e.changedUnder(unionByRepo(added, nil)); e.missesPerson() && (len(files) > 0 || !known) {
		person = "a person"
	}
	return cmp.Or(strings.Join(without(e.missingReviewers(), offered.Reviewers), " and "), person)
}
