package review

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/review/post"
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
}

func newAssessor(o Options) (*assessor, error) {
	c := o.Campaign
	if c.Config.Judge() == "" {
		return nil, schema.Refuse(c.Invalid([]string{"roles"}, "a review needs a judge: add a role of kind reviewer"))
	}
	var secrets []string
	f := c.Config.Forge
	for _, variable := range append([]string{f.TokenEnv, f.WebhookSecretEnv, f.Builder.TokenEnv}, c.Config.Roles[c.Config.Judge()].Env...) {
		secrets = append(secrets, strings.TrimSpace(os.Getenv(variable)))
	}
	return &assessor{o, journalOf(c), post.Scrubber(secrets...)}, nil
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
	options := forge.Options{Kind: settings.Kind, URL: settings.URL, AppID: settings.App.ID, Timeout: time.Duration(settings.Timeout)}
	if settings.App.ID == 0 {
		options.Token, err = secret(settings.TokenEnv, "the forge's token")
	} else if options.AppKey, err = os.ReadFile(c.Path(settings.App.KeyFile)); err != nil {
		err = schema.Refuse(c.Invalid([]string{"forge", "app", "key_file"}, "cannot read the App's private key: %v", err))
	}
	if err != nil {
		return nil, err
	}
	e := &Engine{settings: settings, maxAttempts: c.Config.MaxAttempts, journal: a.journal, assessor: a, scrub: a.scrub, now: time.Now, log: cmp.Or(o.Log, slog.New(slog.DiscardHandler))}
	if e.forge, err = forge.New(options); err != nil {
		return nil, schema.Refuse(c.Invalid([]string{"forge"}, "%v", err))
	}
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

func secret(variable, what string) (string, error) {
	value := strings.TrimSpace(os.Getenv(variable))
	if value == "" {
		return "", schema.Refuse(schema.Because(schema.InvalidInput, fmt.Sprintf("read -rs %[1]s && export %[1]s", variable), "%s is not set: it must hold %s", variable, what))
	}
	return value, nil
}
