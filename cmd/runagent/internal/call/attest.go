package call

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/offer"
	"github.com/runagent/runagent/internal/core/attest"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/statement"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// Attester signs for a campaign. sshKey may be "".
func Attester(c *campaign.Campaign, sshKey string) *attest.Attester {
	return &attest.Attester{Site: site.Of(c), Bundle: c.SignBundle, SSHKey: sshKey}
}

// CatchUp signs and pushes the statements that a crash or a failure has left owed.
func CatchUp(ctx context.Context, c *campaign.Campaign) error {
	var found schema.Findings
	_, err := Attester(c, "").CatchUp(ctx)
	found.Take(err)
	found.Take(offer.PushEvidence(ctx, c))
	return found.Err()
}

// Attestation asks to sign promotions, and to push the evidence branches.
type Attestation struct {
	Contracts []string
	// All takes every promoted contract.
	All    bool
	SSHKey string
	Push   bool
	// Remote, if set, replaces each repository's usual one.
	Remote string
}

// Shared is what became of one repository's evidence branch.
type Shared struct {
	Repo   string `json:"repo"`
	Remote string `json:"remote"`
	// Pushed is false if the remote lacked nothing.
	Pushed bool `json:"pushed"`
}

// AttestReply is the result of an [Attestation].
type AttestReply struct {
	Answer
	Statements []attest.Attested `json:"statements"`
	Shared     []Shared          `json:"shared,omitempty"`
	Notes      []string          `json:"notes,omitempty"`
}

// Attest signs what is asked for and what is owed. It pushes what it could sign, though another contract was refused.
func Attest(ctx context.Context, c *campaign.Campaign, req Attestation) (*AttestReply, error) {
	reply := &AttestReply{Statements: []attest.Attested{}}
	var found schema.Findings
	ids := slices.Concat(req.Contracts, attest.Owed(site.Of(c)))
	if req.All {
		all, err := c.Contracts()
		found.Take(err)
		for _, id := range all {
			s, err := c.State(id)
			if found.Take(err); err == nil && s.Promotion != nil {
				ids = append(ids, id)
			}
		}
	}
	signed, err := Attester(c, req.SSHKey).Attest(ctx, ids...)
	reply.Statements = append(reply.Statements, signed...)
	if found.Take(err); err == nil {
		for _, id := range req.Contracts {
			if !slices.ContainsFunc(signed, func(a attest.Attested) bool { return a.Contract == id }) {
				reply.Notes = append(reply.Notes, id+" made no commit that its review is about, so it has no statement")
			}
		}
	}
	if req.Push {
		found.Take(share(ctx, c, req.Remote, reply))
	}
	return reply, found.Err()
}

// share pushes each repository's evidence branch to the user's own remote or, where there is none, to the forge.
func share(ctx context.Context, c *campaign.Campaign, remote string, reply *AttestReply) error {
	var found schema.Findings
	due := attest.Unpushed(site.Of(c))
	for _, name := range c.Config.RepoNames() {
		repo := git.Repo{Dir: c.Config.Repos[name].Dir()}
		branch, _ := repo.Branch(ctx) // It only orders the remotes.
		remotes, err := repo.Remotes(ctx, cmp.Or(c.Config.Repos[name].Branch, branch))
		if remote != "" {
			remotes = slices.DeleteFunc(remotes, func(other string) bool { return other != remote })
		}
		shared := Shared{Repo: name}
		switch {
		case err != nil:
		case len(remotes) > 0:
			shared.Remote = remotes[0]
			shared.Pushed, err = attest.Share(ctx, site.Of(c), name, git.Peer{Name: shared.Remote})
			if tips, unread := repo.BranchTips(ctx, statement.Branch); err == nil && unread == nil && len(tips) == 0 {
				reply.Notes = append(reply.Notes, name+" has no statements yet. `runagent attest --all --push` signs earlier promotions")
			}
		case remote == "" && c.Config.ForgeRepo(name) != "":
			shared.Remote = c.Config.ForgeRepo(name)
			shared.Pushed, err = offer.ShareEvidence(ctx, c, name)
		default:
			reply.Notes = append(reply.Notes, name+" has no "+strings.TrimSpace("remote "+remote)+", so its statements stay here")
			continue
		}
		if _, refused := errors.AsType[schema.Refusal](err); err != nil && !refused {
			err = fmt.Errorf("share the evidence of %s with %s: %w", name, shared.Remote, err)
		}
		if found.Take(err); err == nil {
			reply.Shared = append(reply.Shared, shared)
		}
	}
	if found.Err() == nil && reply.Shared == nil {
		return schema.Refuse(schema.Because(schema.InvalidInput, "git remote --verbose",
			"no repository has a %s to push the branch %s to: add one", strings.TrimSpace("remote "+remote), statement.Branch))
	}
	for _, s := range due {
		if found.Err() == nil && remote == "" && !slices.ContainsFunc(s.Promotion.Repos, func(l campaign.Landing) bool { return !onForge(ctx, c, l, reply.Shared) }) {
			found.Take(attest.Pushed(site.Of(c), s.ID))
		}
	}
	return found.Err()
}

// onForge reports whether the evidence of a landing went to the forge, and not to some other remote.
func onForge(ctx context.Context, c *campaign.Campaign, l campaign.Landing, shared []Shared) bool {
	name := c.Config.ForgeRepo(l.Repo)
	remote := git.Repo{Dir: c.Config.Repos[l.Repo].Dir()}.RemoteFor(ctx, strings.ToLower(name))
	return l.From == l.To || slices.ContainsFunc(shared, func(s Shared) bool { return s.Repo == l.Repo && (s.Remote == name || s.Remote == remote) })
}

// requireOwn refuses the id of a contract whose records are in another clone.
func requireOwn(ctx context.Context, c *campaign.Campaign, id string) error {
	if landed := site.LandedElsewhere(ctx, site.Of(c), id); landed != "" {
		return schema.Refuse(schema.Because(schema.InvalidInput, "runagent audit --help",
			"%s %s. Its records are in that clone; here, an audit tells who worked on it and approved it", id, landed))
	}
	return nil
}

// noteAttested adds to the campaign's status what has landed from other clones, and what is still to be signed or pushed.
func noteAttested(ctx context.Context, c *campaign.Campaign, reply *Reply) {
	landings, err := site.AttestedLandings(ctx, site.Of(c))
	if err != nil {
		reply.Notes = append(reply.Notes, "what has landed from other clones is not known: "+schema.Reasons(err)[0].Message)
	}
	promotedHere := map[string]bool{}
	for _, status := range reply.Contracts {
		promotedHere[status.ID] = status.State == campaign.Promoted
	}
	reply.Landed = slices.DeleteFunc(landings, func(l site.Attested) bool { return promotedHere[l.Contract] })
	if !c.Config.Attest || attest.Busy(site.Of(c)) {
		return
	}
	if owed := attest.Owed(site.Of(c)); len(owed) > 0 {
		reply.Notes = append(reply.Notes, fmt.Sprintf("promotions that have no statement yet: %d, such as %s. `runagent attest --all` signs them", len(owed), owed[0]))
	}
	if due := attest.Unpushed(site.Of(c)); len(due) > 0 {
		reply.Notes = append(reply.Notes, fmt.Sprintf("merged offers whose statements are not pushed yet: %d, such as %s. `runagent attest --push` does that", len(due), due[0].ID))
	}
}
