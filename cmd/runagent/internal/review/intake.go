package review

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/review/policy"
	"github.com/runagent/runagent/cmd/runagent/internal/review/post"
	"github.com/runagent/runagent/internal/forge"
)

func (e *Engine) repo(name string) (campaign.ForgeRepo, bool) {
	repo, ok := e.repos()[strings.ToLower(name)]
	return repo, ok
}

// trigger is the label that asks for a review, or "" where every pull request gets one.
func (e *Engine) trigger(name string) string {
	if repo, _ := e.repo(name); repo.Mode == "label" {
		return repo.Label
	}
	return ""
}

// These rules hold back an offer that the campaign does not stand behind, and a head in someone else's fork.
const (
	offerRule = "offer"
	forkRule  = "fork"
)

// unwanted says why a pull request is not for review, if that shows without asking the forge.
func (e *Engine) unwanted(p forge.Pull, own *own) (rule, why string) {
	_, listed := e.repo(p.Repo)
	label := e.trigger(p.Repo)
	switch {
	case !p.Open:
		return "open", "the pull request is closed"
	case !listed:
		return "repository", fmt.Sprintf("%s is disabled: add it to forge.repos, or run `runagent review enable %[1]s`", p.Repo)
	case own != nil && own.withdrawn != "":
		return offerRule, "the campaign has withdrawn this offer, so do not merge it: " + e.scrub(own.withdrawn)
	case own != nil && own.unproved && own.takenUp:
		return offerRule, "its head or base is not what the campaign has proved: a commit is reviewed once `runagent drive` has proved it"
	case own != nil && !own.optedIn:
		return "opt-in", "it is the campaign's own, and nobody in forge.opted_in is asked to review it"
	case own != nil:
	case label != "" && !slices.ContainsFunc(p.Labels, func(l string) bool { return strings.EqualFold(l, label) }):
		return "label", fmt.Sprintf("the pull request lacks the label %q: add it to ask for a review", label)
	case p.Draft:
		return "draft", "the pull request is a draft: mark it ready to ask for a review"
	}
	return "", ""
}

func (e *Engine) sight(p forge.Pull) sight {
	own := e.owned(p)
	rule, _ := e.unwanted(p, own)
	v := sight{
		Head: p.Head, Base: p.Base, Open: p.Open, Merged: p.Merged, Wanted: rule == "",
		Title: post.Line(e.scrub(p.Title)), URL: p.URL, Updated: p.Updated,
	}
	if own != nil && p.Open {
		v.Withdrawn, v.Unproved = post.Line(e.scrub(own.withdrawn)), own.unproved
	}
	return v
}

// intake returns the outcome of a pull request that is not to be assessed, and otherwise nil.
// byPerson says that a person has asked for a review of this head.
func (e *Engine) intake(ctx context.Context, p forge.Pull, own *own, byPerson bool) *Outcome {
	stop := func(result Result, rule, why string) *Outcome {
		o := because(result, "%s", why)
		o.DecidedBy, o.Rules = rule, []policy.Rule{{Name: rule, Reason: why}}
		return &o
	}
	if rule, why := e.unwanted(p, own); rule == offerRule && own.withdrawn != "" {
		return stop(Refused, rule, why)
	} else if rule != "" {
		return stop(Skipped, rule, why)
	}
	// Asked anew each time: we must not give what we could not take back.
	if lacks, _, err := e.access(ctx, p.Repo); err != nil {
		return new(e.failure(err))
	} else if lacks != "" {
		return stop(Skipped, accessRule, lacks)
	} else if own != nil {
		return nil
	}
	if rule := policy.Author(p.Author, e.bots()); !rule.Passed {
		return stop(Refused, rule.Name, rule.Reason)
	}
	if may, err := e.forge.CanWrite(ctx, p.Repo, p.Author.Login); err != nil {
		return new(e.failure(err))
	} else if !may {
		return stop(Skipped, "permission", fmt.Sprintf("%s may not write to %s, so a person must review this", p.Author.Login, p.Repo))
	}
	if inOthersFork(p) && !byPerson {
		return stop(Skipped, forkRule, fmt.Sprintf("its head is in %s, which is not %s's own, so a person must start the review: `runagent review pr %s`",
			forkOf(p), p.Author.Login, p.Ref))
	}
	return nil
}

// forkOf says where a pull request's head is, or returns "" for the repository's own branch.
func forkOf(p forge.Pull) string {
	switch {
	case p.HeadRepo == p.Repo:
		return ""
	case p.HeadRepo != "":
		return "the fork " + p.HeadRepo
	case p.HeadBranch != "":
		return "a fork that was deleted"
	}
	return "no branch: they were pushed to refs/for/"
}

// inOthersFork reports whether the author's right to write says nothing of who pushed the head.
// Only its author can push to a pull request that was made through refs/for/.
func inOthersFork(p forge.Pull) bool {
	owner, _, _ := strings.Cut(p.HeadRepo, "/")
	throughRefs := p.HeadRepo == "" && p.HeadBranch == ""
	return p.HeadRepo != p.Repo && !throughRefs && !strings.EqualFold(owner, p.Author.Login)
}

// bots are the logins that are programs, whatever the forge calls them.
func (e *Engine) bots() []string {
	return slices.DeleteFunc([]string{e.settings.Login, e.settings.Builder.Login}, func(login string) bool { return login == "" })
}
