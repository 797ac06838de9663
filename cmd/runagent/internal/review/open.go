package review

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/launch"
	"github.com/runagent/runagent/schema"
)

// Options say where reviews are recorded, and how their judge is launched.
type Options struct {
	Campaign *campaign.Campaign
	By       campaign.Caller
	// Serve returns the function that answers a judge's calls, and OnEvent may hear what it does.
	Serve   func(*campaign.Campaign) func(context.Context, campaign.RunStart, []byte) []byte
	OnEvent func(launch.Event)
	Log     *slog.Logger
	// onJudge hears of each review that asked the judge, with the error if that could not answer.
	onJudge func(review string, err error)
	// InJob says that a CI job runs the command: it is no person's act, and no sync follows it.
	InJob bool
}

func newAssessor(o Options) (*assessor, error) {
	c := o.Campaign
	if c.Config.Judge() == "" {
		return nil, schema.Refuse(c.Invalid([]string{"roles"}, "a review needs a judge: add a role of kind reviewer"))
	}
	o.onJudge = func(string, error) {}
	return &assessor{o, journalOf(c), account.Scrubber(c.Config)}, nil
}

// Open returns the engine for a campaign's forge. It makes no request.
func Open(o Options) (*Engine, error) {
	c, settings := o.Campaign, o.Campaign.Config.Forge
	if settings.Kind == "" {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent review --help",
			"the campaign has no forge: add `forge` to campaign/campaign.yaml, or give `review pr` the flag --forge"))
	}
	a, err := newAssessor(o)
	if err != nil {
		return nil, err
	}
	approver, err := account.Gate(c)
	if err != nil {
		return nil, err
	}
	e := &Engine{
		settings: settings, maxAttempts: c.Config.MaxAttempts, forge: approver.Forge, account: approver, journal: a.journal, enabled: journalOf(c).enabled,
		assessor: a, scrub: a.scrub, now: time.Now, log: cmp.Or(o.Log, slog.New(slog.DiscardHandler)),
	}
	e.byPerson, e.inJob = !o.By.Automatic && !o.InJob, o.InJob
	e.branches, e.measure = e.listBranches, e.measureInMirror
	e.assess = func(ctx context.Context, t *task) Outcome {
		ctx, stop := e.untilSuperseded(ctx, t)
		defer stop()
		s, err := e.subject(ctx, t)
		if err != nil {
			return a.failed(ctx, because(Error, ""), err)
		}
		return a.assess(ctx, s)
	}
	return e, nil
}

// Failed words errors of the forge as a refusal, each in one scrubbed line.
func (e *Engine) Failed(err error) error { return e.account.Failed(err) }

// NotFound refuses a pull request that the forge does not show.
func (e *Engine) NotFound(ref forge.Ref, help string) error { return e.account.NotFound(ref, help) }
