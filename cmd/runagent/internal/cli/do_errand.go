package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/schedule"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

type doResult struct {
	offerResult
	// Contract is the only one, or the try that was chosen.
	Contract *campaign.Status `json:"contract,omitempty"`
	// Work has an entry for each try, or for the one contract, as it stood before the landing.
	Work []call.Work `json:"work,omitempty"`
	// Dependants are those of a contract that is reverted.
	Dependants []call.Dependant `json:"dependants,omitzero"`
}

// errand drives the contracts of one request, shows what came of them, and lands the one that the person chooses.
type errand struct {
	*app
	person call.Person
	ids    []string
	yes    bool
	result *doResult
}

// maxLandings bounds how often work is taken on again after its landing was refused.
const maxLandings = 5

func (e *errand) run(ctx context.Context) error {
	for refused := 0; ; {
		stuck, err := e.drive(ctx)
		if err != nil {
			return err
		}
		if landed := e.result.Contract; landed != nil && landed.Promotion != nil {
			e.result.Promotion = landed.Promotion
			e.out.line("%s %s", bold.of("%s", landed.ID), green.of("is promoted"))
			return nil
		}
		if ctx.Err() != nil {
			return schema.Refuse(schema.Because(schema.AgentUnfinished, call.CarryOn(e.ids[0]),
				"interrupted: the work so far is kept, and the same command carries on"))
		}
		e.printWork(e.result.Work)
		ready := slices.DeleteFunc(slices.Clone(e.result.Work), func(work call.Work) bool { return !work.Ready })
		if len(ready) == 0 {
			return e.stopped(stuck)
		}
		chosen, direction := e.choose(ctx, ready)
		switch {
		case chosen == nil:
			return e.notLanded(ready)
		case direction != "":
			if err := e.person.Do(ctx, call.Request{Op: call.Tell, Contract: chosen.Contract, Text: direction}).Err(); err != nil {
				return err
			}
			continue
		}
		e.ids = []string{chosen.Contract}
		err = e.land(ctx, *chosen)
		if refused++; err == nil || refused == maxLandings || !e.canGoOn(ctx, err) {
			return err
		}
		e.printNotes([]string{"it has not landed: " + schema.Reasons(err)[0].Message})
	}
}

// errandWatcher leaves out why a contract needs a person, since the errand ends with that.
type errandWatcher struct{ *driveWatcher }

func (w errandWatcher) Still(left schedule.Remaining) {
	if !left.NeedsPerson {
		w.driveWatcher.Still(left)
	}
}

// drive takes each contract as far as it goes without a person, and notes the result. stuck says why each has not landed.
func (e *errand) drive(ctx context.Context) (stuck, err error) {
	watcher := errandWatcher{&driveWatcher{p: e.err}}
	report, stuck := schedule.Drive(ctx, e.person.Campaign, schedule.Options{By: e.person.By, Only: e.ids, Jobs: len(e.ids), Watcher: watcher})
	if watcher.erase(); report == nil {
		return nil, stuck
	}
	if e.person.Campaign, err = e.person.Campaign.Reopen(); err != nil { // The landing must follow any edit that the drive has.
		return nil, err
	}
	ctx = context.WithoutCancel(ctx)
	e.result.Work = nil
	for _, id := range e.ids {
		work, status, err := e.person.WorkOn(ctx, id)
		if err != nil {
			return nil, err
		}
		if e.result.Work = append(e.result.Work, work); len(e.ids) == 1 || status.Promotion != nil {
			e.result.Contract = status
		}
	}
	return stuck, nil
}

// stopped is the answer where no contract is ready to land.
func (e *errand) stopped(stuck error) error {
	status := e.result.Contract
	switch {
	case status != nil && status.Step == nil:
		return schema.Refuse(schema.Because(schema.NotAccepted, campaign.Command("runagent", "status", status.ID), "%s is %s", status.ID, status.State))
	case status != nil && stuck == nil:
		return schema.Refuse(status.Step.Reason)
	case stuck == nil:
		return schema.Refuse(schema.Because(schema.NotAccepted, "runagent status", "none of the tries is open and accepted"))
	}
	e.out.line("It has stopped, for the reason below. Once that is settled, `%s` carries on.", call.CarryOn(e.ids[0]))
	if !outsideTheWork(status, stuck) {
		e.out.line("`%s` steers the worker, and `%s` changes the checks and the scope.",
			campaign.Command("runagent", "tell", e.ids[0], "TEXT"), campaign.Command("runagent", "contract", "edit", e.ids[0]))
	}
	return stuck
}

// outsideTheWork reports whether a budget or a provider has stopped the errand, which no direction can mend.
func outsideTheWork(status *campaign.Status, stuck error) bool {
	if slices.ContainsFunc(schema.Reasons(stuck), func(reason schema.Reason) bool { return reason.Code == schema.BudgetSpent }) {
		return true
	}
	return status != nil && len(status.Runs) > 0 && state.TurnedAway(status.Runs[len(status.Runs)-1])
}

func (e *errand) notLanded(ready []call.Work) error {
	why := "is ready, and has not landed"
	if !e.canAsk() {
		why = "is ready to land, which takes a person's yes or --yes"
	}
	if status := e.result.Contract; status != nil && status.Step != nil && status.Step.Automatic {
		why += fmt.Sprintf(". It is an accepted contract like any other, so `runagent drive` lands it unless you run `%s`",
			campaign.Command("runagent", "contract", "cancel", status.ID))
	}
	var reasons []schema.Reason
	for _, work := range ready {
		reasons = append(reasons, schema.Because(schema.ManualStartRequired, campaign.Command("runagent", "promote", work.Contract), "%s %s", work.Contract, why))
	}
	return schema.Refuse(reasons...)
}

// choose returns the work to land or, with a direction, to send back to its worker. It is nil if the person wants neither.
func (e *errand) choose(ctx context.Context, ready []call.Work) (chosen *call.Work, direction string) {
	if e.yes {
		return &ready[0], ""
	}
	question := "Land it? [y]es, [N]o, show the [d]iff, or [t]ell the worker something:"
	if len(e.result.Work) > 1 {
		question = "Land which? Its number, d NUMBER for its diff, t NUMBER to tell its worker something, or Enter for none:"
	}
	e.dropTypedAhead()
	for e.canAsk() && ctx.Err() == nil {
		verb, about := e.parse(strings.Fields(strings.ToLower(e.ask(ctx, question))))
		switch {
		case verb == "n":
			return nil, ""
		case about == nil && len(e.result.Work) > 1:
			e.err.line("Name a try by its number, from 1 to %d.", len(e.result.Work))
		case about == nil:
			e.err.line("Answer y, n, d or t.")
		case verb == "y" && about.Ready:
			return about, ""
		case verb == "y":
			e.err.line("%s cannot land: %s", about.Contract, about.Obstacle)
		case verb == "d":
			e.page(ctx, "", func(p *printer) { printDiff(p, about.Diff) })
		case verb == "t":
			if direction = e.ask(ctx, "Tell the worker:"); direction != "" {
				return about, direction
			}
		}
	}
	return nil, ""
}

// parse reads an answer as y, n, d or t, with the work that it is about. That is nil if the answer does not say.
func (e *errand) parse(answer []string) (verb string, about *call.Work) {
	all := e.result.Work
	verbs := map[string]string{"y": "y", "yes": "y", "n": "n", "no": "n", "q": "n", "none": "n", "d": "d", "diff": "d", "t": "t", "tell": "t"}
	if verb = "y"; len(answer) == 0 {
		return "n", nil
	} else if known, ok := verbs[answer[0]]; ok {
		verb, answer = known, answer[1:]
	}
	for i, work := range all {
		names := []string{strconv.Itoa(i + 1), strings.ToLower(work.Contract), strings.ToLower(work.Worker)}
		if len(all) == 1 && len(answer) == 0 || len(all) > 1 && len(answer) == 1 && slices.Contains(names, answer[0]) {
			return verb, &all[i]
		}
	}
	return verb, nil
}

// land promotes or offers the very files that were shown.
func (e *errand) land(ctx context.Context, shown call.Work) error {
	c := e.person.Campaign
	if err := e.landing(ctx, e.person, call.Promotion{Contract: shown.Contract, Revision: shown.Revision}, nil); err != nil {
		return err
	}
	switch landed := e.app.result.(type) {
	case *offerResult:
		e.result.offerResult = *landed
	case *promoteResult:
		e.result.promoteResult = *landed
	}
	ctx = context.WithoutCancel(ctx)
	s, err := c.State(shown.Contract)
	if err != nil {
		return err
	}
	if s.Promotion != nil && c.Config.AutoClean && c.Here != s.ID {
		for _, warning := range schedule.AutoClean(ctx, c, e.person.By, s) {
			e.warn(warning.Error())
		}
	}
	e.result.Contract, err = c.Status(ctx, s.ID)
	return err
}

// canGoOn reports whether the work can go on by itself after its landing was refused. It rebases if that is what it takes.
func (e *errand) canGoOn(ctx context.Context, refusal error) bool {
	if ctx.Err() != nil {
		return false
	}
	if call.CuredByRebase(refusal) {
		_, _, err := e.person.Rebase(ctx, e.ids[0])
		return err == nil
	}
	status, err := e.person.Campaign.Status(ctx, e.ids[0])
	return err == nil && status.Step != nil && status.Step.Automatic && !schedule.Lands(status.Step.Action)
}
