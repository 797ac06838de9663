package doctor

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/attest"
	"github.com/runagent/runagent/internal/core/keys"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/statement"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/launch"
	"github.com/runagent/runagent/schema"
)

// commit says which of a repository's hooks run on landing and which do not, and tries its signature.
// It is silent about one that has neither.
func (e *exam) commit(ctx context.Context, c *campaign.Campaign, name string, by campaign.Caller) {
	at, err := c.Checkout(ctx, name)
	if e.Take(err); err != nil {
		return
	}
	repo, enabled := git.Repo{Dir: at.Dir}, c.Config.Repos[name].Commit.Hooks
	revision := "HEAD"
	if _, tip, err := site.Of(c).NewTarget(ctx, name); err == nil {
		revision = tip
	}
	hooks, err := repo.Hooks(ctx, revision)
	if err != nil || enabled && len(hooks.Runnable) > 0 {
		e.probe("hooks of "+name, "these run on the commit that lands: "+strings.Join(hooks.Names(), ", "), err)
	}
	for _, sentence := range hooks.NotRun(enabled) {
		e.report(launch.Finding{Subject: "hooks of " + name, Note: true, Detail: sentence})
	}
	if signs, err := repo.Signs(ctx); err != nil {
		e.probe("signature of "+name, "", err)
	} else if signs {
		e.probe("signature of "+name, "git can sign the commit that lands", trySigning(ctx, repo, at.CommonDir, name, by))
	}
}

// attestation signs a statement that is kept nowhere, if the user has named an SSH key for that.
func (e *exam) attestation(ctx context.Context, c *campaign.Campaign) {
	if named, err := keys.SSHFile(ctx, c.Home); !c.Config.Attest || named == "" && err == nil {
		return
	}
	signer, err := (&attest.Attester{Site: site.Of(c)}).Signer(ctx)
	if err != nil {
		e.probe("statements", "", err)
		return
	}
	if _, err = new(statement.Statement).Sign(signer); err != nil {
		err = schema.Refuse(schema.Because(schema.SigningFailed, "ssh-add -l", "work would land with no statement: %v", err))
	}
	e.probe("statements", "they are signed with the SSH key "+signer.Fingerprint, err)
}

// trySigning signs a commit that is kept nowhere.
func trySigning(ctx context.Context, repo git.Repo, commonDir, name string, by campaign.Caller) error {
	store, err := os.MkdirTemp("", "runagent-doctor-")
	if err != nil {
		return err
	}
	defer func() { _ = disk.RemoveAll(store) }()
	if repo, err = repo.Borrow(commonDir, store); err != nil {
		return err
	}
	_, err = repo.CommitAsUser(ctx, git.UserCommit{Tree: "HEAD^{tree}", Message: "A trial by runagent doctor\n", Fallback: by.Person, Sign: true})
	if unsigned, ok := errors.AsType[*git.SignError](err); ok {
		return schema.Refuse(schema.Because(schema.SigningFailed, campaign.Command("git", "-C", repo.Dir, "config", "--show-origin", "--get-regexp", "^(gpg|user.signingkey|commit.gpgsign)"),
			"nothing would land: commit.gpgSign is set in %s, and %v. Make the key usable, as for `git commit`", name, unsigned))
	}
	return err
}
