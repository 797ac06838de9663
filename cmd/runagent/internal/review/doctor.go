package review

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/runagent/runagent/launch"
	"github.com/runagent/runagent/schema"
)

// Diagnose checks the identity, and in each repository the right to dismiss. It writes nothing.
func Diagnose(ctx context.Context, o Options, report func(launch.Finding)) error {
	c := o.Campaign
	var found schema.Findings
	say := func(subject, detail string, err error) {
		if found.Take(err); err != nil {
			detail = "see below"
		}
		report(launch.Finding{Subject: subject, OK: err == nil, Detail: detail})
	}
	e, err := Open(o)
	if err != nil {
		say("forge", "", err)
		return found.Err()
	}
	if e.settings.Login == "" {
		err = schema.Refuse(c.Invalid([]string{"forge"}, "the forge has no login, so an approval that a crash kept out of the ledger would never be dismissed: add it"))
	}
	detail := strings.Join([]string{e.settings.Kind, "at", cmp.Or(e.settings.URL, "github.com"), "as", e.settings.Login}, " ")
	if variable := e.settings.WebhookSecretEnv; variable != "" && os.Getenv(variable) == "" {
		detail += "; " + variable + " is not set, which `review serve` needs"
	}
	say("forge", detail, err)
	for _, repo := range slices.Sorted(maps.Keys(e.settings.Repos)) {
		lacks, unproved, err := e.access(ctx, repo)
		if err != nil {
			err = e.Failed(err)
		} else if lacks != "" {
			err = schema.Refuse(schema.Because(schema.NotAuthorized, "runagent doctor", "%s stays disabled: %s", repo, lacks))
		}
		say("forge repository "+repo, cmp.Or(unproved, "may approve and dismiss"), err)
	}
	if disabled, err := e.disabled(ctx); len(disabled) > 0 || err != nil {
		say("forge installation", "disabled until they are added to forge.repos: "+strings.Join(disabled, ", "), e.Failed(err))
	}
	return found.Err()
}

// disabled lists the repositories that an App is installed on, and that nobody has enabled.
func (e *Engine) disabled(ctx context.Context) ([]string, error) {
	installed, err := e.forge.Installed(ctx)
	return slices.DeleteFunc(installed, func(repo string) bool {
		_, enabled := e.repo(repo)
		return enabled
	}), err
}

// Failed words errors of the forge as a refusal, each in one scrubbed line.
func (e *Engine) Failed(err error) error {
	var found schema.Findings
	var take func(error)
	take = func(err error) {
		switch err := err.(type) { //nolint:errorlint // This takes a joined error apart.
		case nil:
		case schema.Refusal:
			found.Take(err)
		case interface{ Unwrap() []error }:
			for _, part := range err.Unwrap() {
				take(part)
			}
		default:
			found.Add(schema.Because(schema.ReviewFailed, "runagent doctor", "%s", e.failure(err).Reason))
		}
	}
	take(err)
	return found.Err()
}
