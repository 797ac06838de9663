package review

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/launch"
	"github.com/runagent/runagent/schema"
)

// Diagnose checks the identity, and in each repository the right to dismiss and the policy. It changes nothing on the forge.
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
	detail := strings.Join([]string{e.settings.Kind, "at", e.account.Address, "as", e.settings.Login}, " ")
	if secret := config.WebhookSecret(c.Config); secret.Given() {
		if _, err := account.Secret(secret); err != nil {
			detail += "; `review serve` would not start, as " + schema.Reasons(err)[0].Message
		}
	}
	say("forge", detail, err)
	for _, repo := range e.repoNames() {
		unproved, err := e.verify(ctx, repo)
		if say("forge repository "+repo, cmp.Or(unproved, "may approve and dismiss"), e.Failed(err)); err == nil {
			source, err := e.checkPolicy(ctx, repo)
			say("policy of "+repo, source, e.Failed(err))
			report(e.checkProtection(ctx, repo))
			e.noteRights(ctx, repo, report)
		}
	}
	if disabled, err := e.disabled(ctx); len(disabled) > 0 || err != nil {
		say("forge installation", "disabled until `runagent review enable OWNER/REPO`: "+strings.Join(disabled, ", "), e.Failed(err))
	}
	return found.Err()
}

func (e *Engine) checkPolicy(ctx context.Context, repo string) (source string, err error) {
	m, err := e.trusted(ctx, repo)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s at %.12s", cmp.Or(m.policyFile, "the defaults, with no file"), m.policyCommit), m.malformed
}

// checkProtection only advises: the approver works without a required status, but cannot close every gap.
func (e *Engine) checkProtection(ctx context.Context, repo string) launch.Finding {
	found := launch.Finding{Subject: "protection of " + repo, Note: true}
	remote, err := e.forge.Remote(ctx, repo)
	var protection forge.Protection
	if err == nil {
		protection, err = e.forge.Protection(ctx, repo, remote.DefaultBranch)
	}
	const why = "an approval alone can outlast a push, and let unreviewed commits be merged"
	switch branch := remote.DefaultBranch; {
	case err != nil:
		found.Detail = fmt.Sprintf("cannot tell whether it requires the status %s: %s", forge.ReviewStatus, e.failure(err).Reason)
	case protection.Awaits(forge.ReviewStatus):
		found.OK, found.Note, found.Detail = true, false, fmt.Sprintf("%s requires the status %s", branch, forge.ReviewStatus)
	case !protection.Known:
		found.Detail = fmt.Sprintf("the token may not read whether %s requires the status %s. Make sure that it does: %s", branch, forge.ReviewStatus, why)
	default:
		found.Detail = fmt.Sprintf("%s does not require the status %s. Add it to the branch's required checks: %s", branch, forge.ReviewStatus, why)
	}
	return found
}
