package offer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/schema"
)

// Check refuses unless the builder could push to each of the campaign's repositories on the forge, and
// runagent's commits could be merged there. It changes nothing on the forge. The notes say what else the
// builder lacks, and what could not be checked.
func Check(ctx context.Context, c *campaign.Campaign) (notes []string, err error) {
	builder, err := account.Builder(c)
	if err != nil {
		return nil, err
	}
	if fetches(c) && len(c.Config.Forge.OptedIn) == 0 {
		notes = append(notes, "nobody is in forge.opted_in, so offers ask nobody for a review, and the approver judges none of them")
	}
	for _, name := range c.Config.RepoNames() {
		if c.Config.ForgeRepo(name) != "" {
			more, failure := checkRepo(ctx, c, builder, name)
			notes, err = append(notes, more...), errors.Join(err, failure)
		}
	}
	return notes, builder.Failed(err)
}

func checkRepo(ctx context.Context, c *campaign.Campaign, builder account.Account, name string) (notes []string, err error) {
	repo := c.Config.ForgeRepo(name)
	if err := mayPush(ctx, c, builder, repo); err != nil {
		return nil, err
	}
	for _, wanted := range []struct {
		right forge.Right
		what  string
	}{
		{forge.PushWorkflows, "push a change to " + forge.WorkflowFolder},
		{forge.WriteComments, "write on its pull requests"},
		{forge.ReadChecks, "read CI's checks, as it must where the approver's token is not at hand"},
	} {
		may, err := builder.May(ctx, repo, wanted.right)
		switch {
		case err != nil:
			return notes, err
		case may.Lacks != "":
			notes = append(notes, fmt.Sprintf("in %s it may not %s: %s", repo, wanted.what, may.Lacks))
		case may.Unproved != "":
			notes = append(notes, fmt.Sprintf("not checked: whether it may %s in %s (%s)", wanted.what, repo, may.Unproved))
		}
	}
	at, err := placeOf(ctx, c, builder, name)
	if err != nil {
		return notes, err
	}
	remote, err := builder.Remote(ctx, repo)
	if err != nil {
		return notes, err
	}
	branch := cmp.Or(c.Config.Repos[name].Branch, remote.DefaultBranch)
	checked, err := requireSignature(ctx, c, builder, at, branch)
	if err == nil && !checked {
		notes = append(notes, fmt.Sprintf("not checked: whether %s of %s demands signed commits, which only an admin can read. "+
			"runagent's are unsigned while commit.gpgSign is not set in %s", branch, repo, name))
	}
	return notes, err
}

// mayPush refuses a token that is not the builder's, or with which the forge would take no push.
func mayPush(ctx context.Context, c *campaign.Campaign, builder account.Account, repo string) error {
	login := c.Config.Forge.Builder.Login
	access, err := builder.Access(ctx, repo)
	if err != nil {
		return err
	}
	if access.Login != "" && !strings.EqualFold(access.Login, login) {
		return schema.Refuse(c.Invalid([]string{"forge", "builder"}, "%s belongs to %s, but the builder's login is set to %s: correct one of them",
			config.BuilderToken(c.Config).Source(), access.Login, login))
	}
	may, err := builder.May(ctx, repo, forge.Push)
	if errors.Is(err, forge.ErrNotFound) {
		may.Lacks, err = "it does not exist or is hidden from the token: check the name, and give the account and its token the right to write", nil
	}
	if err != nil || may.Lacks == "" {
		return err
	}
	return schema.Refuse(schema.Because(schema.NotAuthorized, "runagent doctor", "the builder %s may not write to %s: %s", login, repo, may.Lacks))
}

// mayOffer refuses a commit that the builder could not push, or that nobody could merge for want of a signature.
func (p *publisher) mayOffer(ctx context.Context, at place, l campaign.Landing) error {
	if err := mayPush(ctx, p.c, p.builder, at.name); err != nil {
		return err
	}
	_, unsigned := requireSignature(ctx, p.c, p.builder, at, l.Branch)
	paths, err := at.ChangedPaths(ctx, l.From, l.To)
	workflows := slices.DeleteFunc(paths, func(path string) bool { return !strings.HasPrefix(path, forge.WorkflowFolder) })
	if err != nil || len(workflows) == 0 {
		return errors.Join(unsigned, err)
	}
	may, err := p.builder.May(ctx, at.name, forge.PushWorkflows)
	if may.Lacks != "" { // Where the forge does not tell, the push does.
		err = p.refuseWorkflows(at, workflows, may.Lacks)
	}
	return errors.Join(unsigned, err)
}

func (p *publisher) refuseWorkflows(at place, paths []string, cure string) error {
	return schema.Refuse(schema.Because(schema.NotAuthorized, Command(p.contract, p.reviewers...),
		"the work changes %s, and %s takes no workflow from the builder's token (%s): %s, and offer again",
		paths[0], at.name, config.BuilderToken(p.c.Config).Source(), cure).About(paths...))
}

// explainPush words a push that GitHub refused for a workflow. Any other error, and nil, stays as it is.
func (p *publisher) explainPush(at place, err error) error {
	if err == nil {
		return nil
	}
	refused := regexp.MustCompile("refusing to allow .* workflow `([^`]+)` without").FindStringSubmatch(err.Error())
	if refused == nil {
		return err
	}
	return p.refuseWorkflows(at, refused[1:], `give it the permission "Workflows: Read and write", or a classic token the scope "workflow"`)
}

// requireSignature refuses if a branch demands signed commits, and runagent's would be unsigned.
// checked is false if they would be, and the forge does not show us the whole rule.
func requireSignature(ctx context.Context, c *campaign.Campaign, builder account.Account, at place, branch string) (checked bool, err error) {
	checkout := at.Repo
	// As for the commit itself, the settings are those of the working tree that has the branch.
	if holder, checkedOut, err := at.CheckedOut(ctx, branch); err != nil {
		return false, err
	} else if checkedOut {
		checkout = holder
	}
	if signs, err := checkout.Signs(ctx); signs || err != nil {
		return true, err
	}
	rule, err := builder.Protection(ctx, at.name, branch)
	if errors.Is(err, forge.ErrNotFound) { // A missing branch has its own refusal.
		return true, nil
	} else if err != nil {
		return false, err
	}
	if rule.AdminOnly && !rule.SignedCommits {
		// The approver is often an admin. An offer does not need its token, so a failure here is no obstacle.
		if approver, err := account.Gate(c); err == nil {
			if whole, err := approver.Protection(ctx, at.name, branch); err == nil {
				rule = whole
			}
		}
	}
	if !rule.SignedCommits {
		return rule.Known && !rule.AdminOnly, nil
	}
	return true, schema.Refuse(schema.Because(schema.SigningFailed, campaign.Command("git", "-C", checkout.Dir, "config", "commit.gpgSign", "true"),
		"%s of %s demands signed commits, and runagent's would be unsigned: set commit.gpgSign, with a user.signingKey that the forge knows as yours",
		branch, at.name))
}
