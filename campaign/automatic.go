package campaign

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// AdmitAutomatic is the boundary that every automatic launch, check, rebase and promotion passes
// before it makes or spends anything. It lets through only the step that the ledger calls for
// now, whatever the caller planned. role is "" where the step is no run. A person always passes.
func (c *Campaign) AdmitAutomatic(by Caller, s *State, role string, actions ...Action) error {
	if !by.Automatic {
		return nil
	}
	if s.ID == "" && role == c.Config.Judge() && slices.Equal(actions, []Action{ToReview}) {
		return nil // The judge of a pull request, which the gate has admitted.
	} else if s.ID == "" {
		return schema.Refuse(schema.Because(schema.ManualStartRequired, Command("runagent", "launch", "--role", role), "only a person starts a run without a contract"))
	}
	if reasons := s.whileManual(c.Config); reasons != nil {
		return schema.Refuse(reasons...)
	}
	step := s.plan(c.Config, nil, time.Now())
	if step == nil {
		return schema.Refuse(s.whileOpen()...)
	}
	if step.Automatic && step.Role == role && slices.Contains(actions, step.Action) {
		return nil
	}
	return schema.Refuse(schema.Because(schema.ManualStartRequired, step.Reason.Next, "only a person may start this now: %s", step.Reason.Message))
}

// UnrecordedFor refuses an automatic caller bytes that nobody has answered for.
func (c *Campaign) UnrecordedFor(by Caller, s *State, snap *Snapshot) error {
	if !by.Automatic {
		return nil
	}
	return c.SourceChanged(s, s.Identity.Source, snap)
}

// touch gives the contract its attempts anew, if a person acted.
func (s *State) touch(by Caller) {
	if by.Run == "" && !by.Automatic {
		s.untried, s.stopped = len(s.Runs), ""
	}
}

// attempts returns the role's runs that count towards max_attempts. Those that ended through no
// fault of the agent's do not, nor does one that raised a surprise.
func (s *State) attempts(step *Step) (runs []*Run) {
	for _, run := range s.Runs[s.untried:] {
		surprised := slices.ContainsFunc(s.Surprises, func(u Surprise) bool { return u.By.Run == run.ID })
		switch {
		case run.Role != step.Role || run.Interrupted || run.turnedAway():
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

func (r *Run) turnedAway() bool { return r.Outcome != Complete && (r.RateLimited || r.Unauthorized) }

// maxTurnedAway bounds the runs in a row that meet a rate limit.
const maxTurnedAway = 20

// limit leaves a run to a person once more of the same would only spend money.
func (s *State) limit(cfg Config, step *Step) {
	if !step.Automatic || step.Role == "" {
		return
	}
	tried, why := s.attempts(step), ""
	switch n := len(tried); {
	case s.stopped != "":
		why = "a person stopped run " + s.stopped
	case step.Action == ToWork && n >= 2 && tried[n-1].idle() && tried[n-2].idle():
		why = "two attempts in a row changed nothing"
	case step.Action == ToResolve && n > 0 && tried[n-1] == s.Runs[len(s.Runs)-1] && tried[n-1].Outcome == Complete:
		why = step.Role + " left it open"
	case n >= cfg.MaxAttempts:
		why = fmt.Sprintf("%s has used %d of %d attempts", step.Role, n, cfg.MaxAttempts)
	case s.limitedInARow() >= maxTurnedAway:
		why = fmt.Sprintf("%d runs in a row met a rate limit", maxTurnedAway)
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
		if strings.HasSuffix(hook.Criterion, ":"+git.CommitMsg) {
			where = "the contract's `title` or `commit.message`"
		}
		step.Reason.Message += "; if the cause is outside the work, as in " + where + ", mend it and run `" + Command("runagent", "promote", s.ID) + "`"
	} else if step.Reason.Code == schema.CheckFailed && len(step.Reason.Paths) == 0 {
		step.Reason.Message += "; if the cause is outside the work, as in `setup` or `copy`, mend it and run `" + Command("runagent", "check", s.ID) + "`"
	}
}

func (s *State) limitedInARow() (n int) {
	for _, run := range slices.Backward(s.Runs[s.untried:]) {
		if !run.turnedAway() || !run.RateLimited {
			break
		}
		n++
	}
	return n
}

// Parked returns the role whose last run here met a rate limit, and when to try it again: at the
// time that the provider named, or else after a pause that doubles from 5 seconds to 30 minutes.
func (s *State) Parked() (role string, until time.Time) {
	if len(s.Runs) == 0 {
		return "", until
	}
	switch last := s.Runs[len(s.Runs)-1]; {
	case !last.turnedAway() || !last.RateLimited:
		return "", until
	case last.RetryAt != nil && last.RetryAt.After(last.Started):
		return last.Role, *last.RetryAt
	default:
		doublings := min(max(s.limitedInARow()-1, 0), 10)
		return last.Role, last.Ended.Add(min(5*time.Second<<doublings, 30*time.Minute))
	}
}

// Hold records why an automatic step could not be taken, so that `status` says it until the next
// record. It records nothing if the contract has moved on since it had this many records.
func (c *Campaign) Hold(ctx context.Context, by Caller, seen *State, reasons []schema.Reason) error {
	return c.update(ctx, seen.ID, func(s *State) (entry, error) {
		if s.Closed() || s.Records != seen.Records || reflect.DeepEqual(s.held, reasons) {
			return nil, errUnchanged
		}
		return held{By: by, Reasons: reasons}, nil
	})
}

// TakeDrive takes the sole right to drive the campaign, or refuses.
func (c *Campaign) TakeDrive() (release func(), err error) {
	if err := c.prepare(); err != nil {
		return nil, err
	}
	// The children of a drive that was just killed keep its lock for an instant.
	for patience := time.Now().Add(time.Second); time.Now().Before(patience); time.Sleep(20 * time.Millisecond) {
		if lock, err := disk.Try(c.driveLock()); !errors.Is(err, disk.ErrHeld) {
			return lock.Release, err
		}
	}
	return nil, schema.Refuse(schema.Because(schema.RunActive, "runagent status", "another `runagent drive` is at work on this campaign, and takes up new contracts by itself"))
}

// Driven reports whether a drive is at work on the campaign.
func (c *Campaign) Driven() bool { return disk.Held(c.driveLock()) }

func (c *Campaign) driveLock() string { return c.runtime("locks", "drive") }
