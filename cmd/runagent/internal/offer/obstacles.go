package offer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/forge"
)

// obstacle is one thing that keeps a pull request from being merged.
type obstacle struct {
	kind, text string
}

func (l *look) obstruct(kind, format string, args ...any) {
	l.obstacles = append(l.obstacles, obstacle{kind, fmt.Sprintf(format, args...)})
}

// hold notes an obstacle that neither a rebase nor time removes.
func (l *look) hold(format string, args ...any) { l.obstruct(state.HeldUp, format, args...) }

// patience is how long after a change to a pull request its CI and the approver may take to be heard from.
const patience = 10 * time.Minute

// expect notes an obstacle that another program should soon remove. A person hears of it only if none does.
func (l *look) expect(format string, args ...any) {
	if time.Since(l.forge.Updated) < patience {
		l.obstruct(state.ChecksRunning, format, args...)
	} else {
		l.hold(format, args...)
	}
}

// sumUp gives the most pressing kind of obstacle, and the words for the first few of that kind.
func sumUp(all []obstacle) (kind, detail string) {
	const named = 4
	for _, kind := range []string{state.Conflicting, state.HeldUp, state.ChecksRunning} {
		var texts []string
		for _, o := range all {
			if o.kind == kind && !slices.Contains(texts, o.text) {
				texts = append(texts, o.text)
			}
		}
		if len(texts) > named {
			texts = append(texts[:named], fmt.Sprintf("and %d more", len(texts)-named))
		}
		if len(texts) > 0 {
			return kind, strings.Join(texts, "; ")
		}
	}
	return "", ""
}

func (l *look) readState() {
	if l.forge.Base != l.landing.Branch {
		l.hold("its base was changed to %q, and the work was proved for %q: change it back", l.forge.Base, l.landing.Branch)
	}
	if l.forge.Draft {
		l.hold("it is a draft")
	}
}

// readConflict compares the offered commit with the target branch. Where the forge is unsure, git decides.
func (l *look) readConflict(ctx context.Context) error {
	if l.now.Pushed != "" || l.now.Unpublished || l.forge.Base != l.landing.Branch {
		return nil
	}
	at, err := placeOf(ctx, l.c, l.a, l.now.Repo)
	if err != nil {
		return err
	}
	if l.tip, err = l.targetTip(ctx, at, l.landing.Branch); err != nil || l.tip == l.landing.From {
		return err
	}
	if on, err := at.IsAncestor(ctx, l.landing.From, l.tip); err != nil {
		return err
	} else if !on {
		l.obstruct(state.Conflicting, "%s was rewritten, and no longer holds its base %.12s", l.landing.Branch, l.landing.From)
		return nil
	}
	if l.forge.Mergeable == forge.Clean {
		return nil
	}
	_, conflicts, err := at.Merge(ctx, l.landing.From, l.landing.To, l.tip)
	if len(conflicts) > 0 {
		l.obstruct(state.Conflicting, "it conflicts with %s in %s", l.landing.Branch, state.SomeOf(slices.Compact(evidence.Paths(conflicts))))
	} else if l.forge.Mergeable == forge.Conflicted && l.forge.Head == l.now.Head { // Its answer can lag.
		l.obstruct(state.Conflicting, "the forge finds a conflict with %s", l.landing.Branch)
	}
	return err
}

// readChecks reads the head's checks, and what the branch's protection demands.
func (l *look) readChecks(ctx context.Context) error {
	checks, err := l.a.Checks(ctx, l.forge.Repo, l.forge.Head)
	if errors.Is(err, forge.ErrForbidden) { // A token from before checks were read still follows all else.
		l.hold("not all its checks can be read: %s", firstLine(err.Error()))
	} else if err != nil {
		return err
	}
	rule, err := l.a.Protection(ctx, l.forge.Repo, l.forge.Base)
	if err != nil {
		return err
	}
	slices.SortFunc(checks, func(a, b forge.Check) int { return cmp.Compare(a.Name, b.Name) })
	for _, check := range checks {
		description := fmt.Sprintf("%.200s", firstLine(l.a.Scrub(check.Description)))
		switch {
		case check.State == forge.CheckPassed:
		case check.Name == forge.ReviewStatus:
			if rule.Requires(check.Name) || !rule.Known && check.State == forge.CheckFailed {
				l.awaitApprover(check.State, description)
			}
		case check.State == forge.CheckFailed:
			l.hold("the check %.100q failed (%s)", check.Name, description)
			l.addFailure(ctx, check)
		case rule.Requires(check.Name) || !rule.Known:
			l.obstruct(state.ChecksRunning, "the check %.100q is running", check.Name)
		}
	}
	l.readRule(rule, checks)
	return nil
}

// readRule notes what the branch's protection demands and the head lacks.
func (l *look) readRule(rule forge.Protection, checks []forge.Check) {
	for _, name := range rule.RequiredChecks {
		one := rule
		one.RequiredChecks = []string{name}
		switch {
		case slices.ContainsFunc(checks, func(check forge.Check) bool { return one.Requires(check.Name) }):
		case name == forge.ReviewStatus:
			l.awaitApprover(forge.CheckPending, "the approver has not looked at it yet")
		default:
			l.expect("the required check %.100q has not reported", name)
		}
	}
	if rule.UpToDate && l.tip != "" && l.tip != l.landing.From {
		l.hold("it is behind %s, which demands that it be up to date: use \"Update branch\" on the forge", l.landing.Branch)
	}
}

// awaitApprover says what the approver's status needs in order to succeed.
func (l *look) awaitApprover(now forge.CheckState, description string) {
	const lacking = "the status " + forge.ReviewStatus + " is not green (%s): "
	switch optedIn := l.c.Config.Forge.OptedIn; {
	case now == forge.CheckFailed:
		l.hold(lacking+"a writer may approve it, or `%s` has it reviewed again", description, campaign.Command("runagent", "review", "pr", l.now.Name))
	case len(optedIn) == 0:
		l.hold(lacking+"a writer must approve it, since nobody is in forge.opted_in", description)
	case !slices.ContainsFunc(optedIn, l.forge.Asks):
		l.hold(lacking+"a writer may approve it, or `%s` lets the approver judge it", description, Command(l.s.ID, optedIn[0]))
	default:
		l.expect(lacking+"`runagent review serve` or `review sync` reviews it", description)
	}
}
