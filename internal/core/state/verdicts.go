package state

import (
	"fmt"
	"slices"
	"time"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
)

// Verdict is a judgement of one change under one version of the contract.
type Verdict struct {
	By             Caller    `json:"by"`
	Verdict        Judgement `json:"verdict"`
	Reason         string    `json:"reason"`
	Findings       []Finding `json:"findings,omitempty"`
	ContractDigest string    `json:"contract_digest,omitempty"`
	Source         SourceRef `json:"source,omitzero"`
	Integrated     bool      `json:"integrated,omitempty"`
	Time           time.Time `json:"time,omitzero"`

	given moment
}

// moment is how far a contract had come when a verdict was given.
type moment struct {
	replaced
	// runs counts those that had started, and directions those that its author knew.
	runs, directions int
	// baselines joins the digests of the baselines' manifests.
	baselines string
}

// replaced counts how often each thing that a reviewer could read was replaced.
type replaced struct{ inputs, artifacts, pull int }

func (s *State) now() moment {
	now := moment{replaced: s.replaced, runs: len(s.Runs), directions: len(s.directions)}
	for _, name := range s.RepoNames() {
		now.baselines += s.Baselines[name].Manifest + " "
	}
	return now
}

// WeighedVerdict is a verdict, with whether it counts for the source that was evaluated.
type WeighedVerdict struct {
	Verdict
	Counts bool
	// Why is the reason that it does not count.
	Why string
	// Answered marks a rejection or escalation after which a person approved, whichever files.
	Answered bool

	// dependent marks an approval that fails only because its author had a hand in the work, or in another approval.
	dependent bool
}

func (w WeighedVerdict) approves() bool { return w.Counts && w.Verdict.Verdict == Approve }

func (s *State) weighVerdicts(of Subject, needed approvers) []WeighedVerdict {
	weighed := make([]WeighedVerdict, len(s.Verdicts))
	for i, verdict := range slices.Backward(s.Verdicts) {
		w := WeighedVerdict{Verdict: verdict, Why: s.outdated(verdict, of)}
		if verdict.Verdict != Approve {
			w.answer(s.Verdicts[i+1:])
		} else if w.Why == "" {
			w.Why, w.dependent = s.weighedIn(i).doubt(verdict, of, needed)
			w.contradict(weighed[i+1:])
		}
		w.Counts = w.Why == ""
		weighed[i] = w
	}
	s.countSessionsOnce(weighed, needed.reviewers)
	return weighed
}

// answer looks among the later verdicts for a person's approval, which alone overrules an objection.
func (w *WeighedVerdict) answer(later []Verdict) {
	for _, other := range later {
		if other.Verdict != Approve || other.By.Run != "" || other.By.Kind != "" {
			continue
		}
		w.Answered = true
		if w.Why == "" && other.Source.Binding == w.Source.Binding && other.ContractDigest == w.ContractDigest {
			w.Why = other.By.String() + " overruled it"
		}
	}
}

// contradict keeps an amendment that is taken back from reviving an approval of files that were objected to meanwhile.
func (w *WeighedVerdict) contradict(later []WeighedVerdict) {
	for _, other := range later {
		objects := other.Verdict.Verdict != Approve && !other.Answered && other.Source.Binding == w.Source.Binding
		if w.Why == "" && objects && other.ContractDigest != w.ContractDigest {
			w.Why = fmt.Sprintf("%s has said %s of the same files since", other.By, other.Verdict.Verdict)
		}
	}
}

// outdated says why a verdict is not about the subject, or "".
func (s *State) outdated(verdict Verdict, of Subject) string {
	startedBefore := func(run *Run) bool { return run.ID == verdict.By.Run }
	switch {
	case s.PullMoved() || verdict.given.pull != s.replaced.pull || slices.ContainsFunc(s.Runs[:s.relinked.runs], startedBefore):
		return "the pull request has changed since"
	case verdict.Source.Binding != of.Binding:
		return "the files have changed since"
	case verdict.ContractDigest != s.Digest:
		return "the contract was amended since"
	}
	return ""
}

// doubt says why an approval of the subject's files does not count, or "".
func (s *State) doubt(approval Verdict, of Subject, needed approvers) (why string, dependent bool) {
	if why := s.superseded(approval, of, needed); why != "" {
		return why, false
	}
	if why := s.dependence(approval.By, of.Binding); why != "" {
		return why, true
	}
	switch run := s.Run(approval.By.Run); {
	case approval.By.Run == "":
	case run == nil || run.Outcome != Complete:
		return "its run did not complete", false
	case run.From.Binding != of.Binding:
		return "its run made these changes itself", true
	}
	return "", false
}

// superseded says what happened after an approval that its author could not know, or "".
func (s *State) superseded(approval Verdict, of Subject, needed approvers) string {
	then := approval.given
	for _, run := range s.Runs[then.runs:] {
		if needed.voids(run, approval.By) {
			return "a new review, run " + run.ID + ", was started since"
		}
	}
	switch {
	case then.directions != len(s.directions):
		return "the worker was given a direction since"
	case then.inputs != s.replaced.inputs:
		return "the inputs have changed since"
	case then.artifacts != s.replaced.artifacts:
		return "an artifact was replaced since"
	case of.Integrated || then.baselines == s.now().baselines:
		return ""
	}
	switch files, compared := s.overwritten[approval.Source]; {
	case !compared:
		return "the work was rebased since"
	case len(files) > 0:
		return fmt.Sprintf("the target branch has changed %s since, and the work would now overwrite that", SomeOf(files))
	}
	return ""
}

// ToCompare lists the sources that were approved on earlier baselines, and whose files are the
// ones recorded last. Such an approval counts only once [SetOverwritten] has been told of its source.
func ToCompare(s *State) (sources []SourceRef) {
	recorded := s.Identity.Source.Binding
	if s.Promotion != nil {
		recorded = s.Promotion.Reviewed.Binding
	}
	for _, verdict := range s.Verdicts {
		if verdict.Verdict == Approve && verdict.Source.Binding == recorded && verdict.given.baselines != s.now().baselines {
			sources = append(sources, verdict.Source)
		}
	}
	return sources
}

// SetOverwritten notes the files that a source changes, and that held something else at its own
// baseline than they hold at the present one.
func SetOverwritten(s *State, source SourceRef, files []evidence.Path) {
	if s.overwritten == nil {
		s.overwritten = map[SourceRef][]evidence.Path{}
	}
	s.overwritten[source] = files
}

// dependence says why an approval by this caller would not be independent, or "".
func (s *State) dependence(by Caller, binding string) string {
	if by.Run == "" {
		if slices.ContainsFunc(s.editors[binding], func(editor string) bool { return samePerson(editor, by.Person) }) {
			return "they made some of these changes by hand"
		}
		return ""
	}
	judge := s.Run(by.Run)
	for _, author := range s.Runs {
		switch {
		case !author.Changed:
		case author.Role == by.Role:
			return "its role changed this candidate, in run " + author.ID
		case judge != nil && judge.SessionID != nil && author.SessionID != nil && judge.session() == author.session():
			return "it shares a session with run " + author.ID + ", which changed this candidate"
		}
	}
	return ""
}

// Approvals returns the approvals that count.
func (e *Evaluation) Approvals() []WeighedVerdict {
	return slices.DeleteFunc(slices.Clone(e.Verdicts), func(w WeighedVerdict) bool { return !w.approves() })
}

// objections returns the rejections and escalations that count.
func (e *Evaluation) objections() []WeighedVerdict {
	return slices.DeleteFunc(slices.Clone(e.Verdicts), func(w WeighedVerdict) bool { return !w.Counts || w.Verdict.Verdict == Approve })
}

// PullVerdict returns the newest verdict that counts for a review contract's pull request, or nil.
func (e *Evaluation) PullVerdict() *Verdict {
	for _, w := range slices.Backward(e.Verdicts) {
		if w.Counts && e.facts.State.Pull != nil {
			return &w.Verdict
		}
	}
	return nil
}

// afterObjection is the way on from an objection. Pasting it must not overrule a rejection.
func (s *State) afterObjection(cfg config.Config, of Subject, objection Judgement) remedy.Remedy {
	switch {
	case objection != Reject:
		return remedy.Run(s.approveCommand(of))
	case of.Integrated || s.Worker(cfg) == "":
		return remedy.Run(of.Command("diff", s.ID))
	}
	return remedy.Run(s.WorkCommand(cfg))
}

func (s *State) approveCommand(of Subject) string {
	return of.Command("verdict", "approve", "--contract", s.ID, "--reason", "reviewed by hand")
}
