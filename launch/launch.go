// Package launch admits, reserves and runs one role, and judges the outcome.
package launch

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/core/versions"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Request says which run is wanted.
type Request struct {
	By   campaign.Caller
	Role string
	// Contract may be empty for a lead, an architect or a pilot.
	Contract string
	// Prompt is added to the rendered prompt.
	Prompt string
	// Resume continues this role's last session on the contract.
	Resume bool
	// Integrated reviews the canonical checkouts instead of the candidate.
	Integrated bool
	// Review, if set, is judged in place of a contract.
	Review *Review
	// Issue, if set, is what a pilot proposes a contract for.
	Issue *campaign.Issue

	// Plan, if set, has a pilot work towards a plan. Prompt is then the lead's answer to the round before.
	Plan *campaign.Round
	// Terminal, if set, lets the person in By lead the run. Resume then means the last session if it can be resumed.
	Terminal *Terminal
	// Serve answers the calls that the run makes over its socket.
	Serve func(ctx context.Context, run campaign.RunStart, request []byte) []byte
	// OnEvent, if set, hears what the run does, from one goroutine at a time.
	OnEvent func(Event)
}

// Review is a pull request or a branch to judge. Its run may only give a verdict, and needs no checkpoint.
type Review struct {
	ID       string
	Briefing roles.PullBriefing
	// Sealed puts the run in the sealed sandbox, whatever its role says.
	Sealed bool
}

// Event is something that the named run did.
type Event struct {
	Run string
	campaign.Event
}

// launcher carries one request from admission to the outcome.
type launcher struct {
	Request
	c     *campaign.Campaign
	s     *campaign.State
	mode  mode
	role  campaign.Role
	start campaign.RunStart
	// given is what the role gets on every run, and briefing what it gets on this one.
	given    provenance
	briefing string
	session  string
	// follows is the run whose session this one continues if it can, or "".
	follows string
	// firstTurn is what the agent did before it was reminded of its checkpoint, if it was.
	firstTurn *campaign.Report
	// snap is the source that the run reads, or nil while its candidate is still to be made.
	snap *campaign.Snapshot
	// baselines are where its skills and subagents come from, or nil until they are looked for.
	baselines []baseline
	// seat is nil for a run on this machine.
	seat campaign.Seat
}

// Preview returns the prompt that a launch would send, and what is known of its run. It refuses
// as the launch would, and makes neither a record nor a worktree.
func Preview(ctx context.Context, c *campaign.Campaign, req Request) (run *campaign.Run, prompt string, err error) {
	l, err := newLauncher(c, req)
	if err != nil {
		return nil, "", err
	}
	if l.s, err = c.State(req.Contract); err != nil {
		return nil, "", err
	}
	l.mode = modeOf(req, l.s)
	if err := l.admit(ctx); err != nil {
		return nil, "", err
	}
	if l.snap == nil {
		if err := c.CheckInputs(ctx, l.s.Contract); err != nil {
			return nil, "", err
		}
	}
	if err := l.brief(ctx); err != nil {
		return nil, "", err
	}
	run = &campaign.Run{RunStart: l.start}
	if l.snap != nil {
		run.Binding = l.snap.Binding
	}
	return run, l.fullPrompt(), nil
}

// Run launches a role and returns its run once every process of it has ended. If the run is not
// complete, the error is a refusal with its reasons. If it never started, the run is nil.
// When ctx ends the agent is stopped, and the outcome is still recorded.
//
// A worker that is given a direction meanwhile is stopped, and goes on in a new run. Run returns the last.
func Run(ctx context.Context, c *campaign.Campaign, req Request) (*campaign.Run, error) {
	l, err := newLauncher(c, req)
	if err != nil {
		return nil, err
	}
	custody, err := c.Take(ctx, req.Contract)
	if err != nil {
		return nil, err
	}
	defer custody.Release()
	run, err := l.launch(ctx, custody)
	for run != nil && run.Redirected && ctx.Err() == nil {
		next, failure := goOn(ctx, c, req, custody, run)
		if next == nil {
			return run, remedy.All(err, failure)
		}
		run, err = next, failure
	}
	return run, err
}

// goOn launches the run that takes up the session of one that was stopped for a direction.
func goOn(ctx context.Context, c *campaign.Campaign, req Request, custody *campaign.Custody, stopped *campaign.Run) (*campaign.Run, error) {
	req.Resume = false
	l, err := newLauncher(c, req)
	if err == nil {
		if l.follows = stopped.ID; stopped.SessionID == nil { // It was stopped before it could name its session.
			l.follows = stopped.Resumes
		}
		custody.State, err = c.State(req.Contract)
	}
	if err != nil {
		return nil, err
	}
	return l.launch(ctx, custody)
}

// launch makes one run of a contract in custody.
func (l *launcher) launch(ctx context.Context, custody *campaign.Custody) (_ *campaign.Run, err error) {
	c, req := l.c, l.Request
	l.s = custody.State
	l.mode = modeOf(req, l.s)
	if err := l.admit(ctx); err != nil {
		return nil, err
	}
	if l.s.PullMoved() {
		if err := c.FollowPull(ctx, req.By, custody); err != nil {
			return nil, err
		}
		l.s = custody.State
		if err := l.admit(ctx); err != nil {
			return nil, err
		}
	}
	if l.snap == nil {
		if l.snap, err = candidate.Pin(ctx, site.Of(c), req.By, custody); err != nil {
			return nil, err
		}
		l.s = custody.State
	}
	if l.remote() {
		if err := l.place(ctx); err != nil {
			return nil, err
		}
		defer l.seat.Leave()
	}
	if err := l.brief(ctx); err != nil {
		return nil, err
	}
	release, err := l.reserve(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	run, err := l.execute(ctx)
	if err != nil {
		return run, err
	}
	return run, schema.Refuse(run.Reasons...)
}

func newLauncher(c *campaign.Campaign, req Request) (*launcher, error) {
	role, err := c.Role(req.Role)
	if err != nil {
		return nil, err
	}
	start := campaign.RunStart{By: req.By, Role: req.Role, Kind: role.Kind, Runner: role.Runner, Model: role.Model, Integrated: req.Integrated}
	switch {
	case req.Review != nil && (req.Contract != "" || req.Integrated || req.Resume || !role.Kind.May(roles.Judge)):
		return nil, schema.Refuse(schema.Because(schema.NotAuthorized, "runagent doctor", "a review is judged by a role that gives verdicts, in a new session and with no contract"))
	case req.Issue != nil && (req.Contract != "" || req.Integrated || req.Resume || req.Review != nil || role.Kind != roles.Pilot):
		return nil, schema.Refuse(schema.Because(schema.NotAuthorized, "runagent contract from-issue --help",
			"an issue is read by a pilot, in a new session and with no contract"))
	case req.Plan != nil && (req.Contract != "" || req.Integrated || req.Resume || req.Review != nil || req.Issue != nil || role.Kind != roles.Pilot):
		return nil, schema.Refuse(schema.Because(schema.NotAuthorized, "runagent plan --help", "a plan is made by a pilot, with no contract"))
	case req.Terminal != nil && (req.Contract == "" || req.Integrated || !state.Writes(role.Kind) || req.By != campaign.Caller{Person: req.By.Person}):
		return nil, schema.Refuse(schema.Because(schema.NotAuthorized, "runagent open --help",
			"a person opens a contract's candidate, as a role that may write: %s is a %s", req.Role, role.Kind))
	case req.Issue != nil:
		start.Issue = req.Issue
	case req.Review != nil:
		start.Review = req.Review.ID
	case req.Contract == "" && (role.Kind.NeedsContract() || req.Integrated):
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent status", "this launch needs a contract: add --contract ID"))
	case req.Integrated && !role.Kind.May(roles.Judge):
		return nil, schema.Refuse(schema.Because(schema.NotAuthorized, campaign.Command("runagent", "launch", "--role", req.Role, "--contract", req.Contract),
			"--integrated is for reviews, and a %s gives no verdicts", role.Kind))
	}
	l := &launcher{Request: req, c: c, role: role, start: start}
	l.start.Plan, l.start.Interactive = req.Plan, req.Terminal != nil
	if req.Plan != nil {
		l.follows = req.Plan.Answers
	}
	if l.shell() {
		l.start.Runner, l.start.Model = "command", ""
	}
	return l, nil
}

// reserve stores what the agent will get, then records the run if, under the lock, the contract
// and the worktrees' HEADs are still those that it was admitted on.
func (l *launcher) reserve(ctx context.Context) (release func(), err error) {
	for _, data := range []string{l.fullPrompt(), l.given.prompt, string(l.given.config)} {
		if _, err := l.c.Put([]byte(data)); err != nil {
			return nil, fmt.Errorf("store the run's prompt and configuration: %w", err)
		}
	}
	if l.start.From, err = l.mode.source(l); err != nil {
		return nil, fmt.Errorf("store the source that the run begins from: %w", err)
	}
	if l.start.Scope == roles.Write {
		versions.Keep(site.Of(l.c), l.s, l.snap)
	}
	l.start.Tag = rand.Text()[:16]
	return l.c.StartRun(ctx, l.Contract, &l.start, func(now *campaign.State) error {
		if err := l.afford(now); err != nil {
			return err
		}
		return l.mode.readmit(ctx, l, now)
	})
}

// again is the command that makes this request anew.
func (l *launcher) again() string { return state.LaunchCommand(l.start, l.Contract) }

func digest(text string) string { return evidence.Digest([]byte(text)) }
