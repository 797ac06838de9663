package state

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/schema"
)

// touch gives the contract its attempts anew, if a person acted. The queue does not wait for a person.
func (s *State) touch(by Caller) {
	if by.Run == "" && !by.Automatic {
		s.untried, s.stopped = len(s.Runs), ""
		s.queue.turn = time.Time{}
	}
}

// attempts returns the runs of the role and its fallbacks that count towards max_attempts. Those that ended
// through no fault of the agent's do not, nor does one that raised a surprise.
func (s *State) attempts(cfg config.Config, step *Step) (runs []*Run) {
	takers := append(s.sharers(cfg, step.Action, step.Role), step.Role)
	for _, run := range s.Runs[s.untried:] {
		surprised := slices.ContainsFunc(s.Surprises, func(u Surprise) bool { return u.By.Run == run.ID })
		switch {
		case !slices.Contains(takers, run.Role) || run.Interrupted || run.Redirected || TurnedAway(run):
		case step.Action != ToResolve && surprised:
		case step.Action == ToReview && s.Pull == nil && run.From.Binding != s.Identity.Source.Binding:
		default:
			runs = append(runs, run)
		}
	}
	return runs
}

// idle is false of a run whose machine was lost, as its changes may have been too.
func (r *Run) idle() bool {
	return !r.Changed && !slices.ContainsFunc(r.Reasons, func(why schema.Reason) bool { return why.Code == schema.Abandoned })
}

// limit leaves a run to a person once more of the same would only spend money.
func (s *State) limit(cfg config.Config, step *Step) {
	if !step.Automatic || step.Role == "" {
		return
	}
	tried, why := s.attempts(cfg, step), ""
	switch n := len(tried); {
	case s.stopped != "":
		why = "a person stopped run " + s.stopped
	case step.Action == ToWork && n >= 2 && tried[n-1].idle() && tried[n-2].idle():
		why = "two attempts in a row changed nothing"
	case step.Action == ToResolve && n > 0 && tried[n-1] == s.Runs[len(s.Runs)-1] && tried[n-1].Outcome == Complete:
		why = tried[n-1].Role + " left it open"
	case n >= cfg.MaxAttempts && slices.ContainsFunc(tried, func(run *Run) bool { return run.Role != step.Role }):
		why = fmt.Sprintf("%s and its fallback have used %d of %d attempts", step.Role, n, cfg.MaxAttempts)
	case n >= cfg.MaxAttempts:
		why = fmt.Sprintf("%s has used %d of %d attempts", step.Role, n, cfg.MaxAttempts)
	case s.limitedInARow() >= maxTurnedAway:
		why = fmt.Sprintf("%d runs in a row met a rate limit, or were cut off by their provider", maxTurnedAway)
	default:
		return
	}
	step.Automatic, step.NeedsPerson = false, true
	step.Reason.Message += " (" + why + ")"
	// Another launch would fail the same way, so name the cause.
	if n := len(tried); n > 0 && s.stopped == "" && len(tried[n-1].Reasons) > 0 {
		if cause := tried[n-1].Reasons[0].Message; !strings.Contains(step.Reason.Message, cause) {
			step.Reason.Message += ": " + cause
		}
	}
	if hook := s.refusedCommit; hook != nil {
		where := "the hook or `setup`"
		if strings.HasSuffix(hook.Criterion, ":commit-msg") {
			where = "the contract's `title` or `commit.message`"
		}
		step.Reason.Message += "; if the cause is outside the work, as in " + where + ", mend it and run `" + remedy.Command("runagent", "promote", s.ID) + "`"
	} else if step.Reason.Code == schema.TestsWeakened {
		step.Reason.Message += "; to allow it, run `" + remedy.Command("runagent", "contract", "amend", s.ID, "--edits-tests") + "`"
	} else if step.Reason.Code == schema.CheckFailed && len(step.Reason.Paths) == 0 && len(ToRepair(s)) == 0 {
		step.Reason.Message += "; if the cause is outside the work, as in `setup` or `copy`, mend it and run `" + remedy.Command("runagent", "check", s.ID) + "`"
	}
}

func (s *State) limitedInARow() (n int) {
	for _, run := range slices.Backward(s.Runs[s.untried:]) {
		if !TurnedAway(run) {
			break
		} else if run.rationed() {
			n++
		}
	}
	return n
}

// AdmitAutomatic refuses a program any step but the one that the records call for now. [AdmitPilot] is
// its counterpart for a run on an issue.
func AdmitAutomatic(cfg config.Config, by Caller, s *State, role string, now time.Time, actions ...Action) error {
	if !by.Automatic {
		return nil
	}
	if s.ID == "" && role == cfg.Judge() && slices.Equal(actions, []Action{ToReview}) {
		return nil // The judge of a pull request, which the approver has admitted.
	} else if s.ID == "" {
		return schema.Refuse(schema.Because(schema.ManualStartRequired, remedy.Command("runagent", "launch", "--role", role), "only a person starts a run without a contract"))
	}
	if reasons := RequireAutomatic(s, cfg); reasons != nil {
		return schema.Refuse(reasons...)
	}
	step := s.Next(cfg, nil, now)
	if step == nil {
		return schema.Refuse(RequireOpen(s)...)
	}
	// Whether the step's own role is parked shows only in all contracts together, so that is the caller's to know.
	takes := step.Role == role || slices.Contains(Fallbacks(s, cfg, step.Action, step.Role), role)
	if step.Automatic && takes && slices.Contains(actions, step.Action) {
		return nil
	}
	return schema.Refuse(schema.Because(schema.ManualStartRequired, step.Reason.Next, "only a person may start this now: %s", step.Reason.Message))
}
