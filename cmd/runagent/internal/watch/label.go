package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/forge"
)

// WatchesIssues reports whether any watch has a label.
func WatchesIssues(cfg campaign.Config) bool {
	return slices.ContainsFunc(cfg.Watches, func(w campaign.Watch) bool { return w.Label != "" })
}

// labelled is an open issue that has a watch's label, and has never had a contract.
type labelled struct {
	forge.Issue
	watch campaign.Watch
	// tried says that this pass has come to it, and pending that a later one may still propose its contract.
	tried, pending bool
}

// pass is one look at the labelled issues.
type pass struct {
	Proposer
	issues   map[string]*labelled
	proposed []string
	errs     []error
}

// Labelled proposes a contract for each open issue on which a writer has put a watch's label, unless it has
// ever had one. It goes on past errors, and returns the new contracts' ids. With nothing new, it makes one
// request for each watch.
func (p Proposer) Labelled(ctx context.Context) (proposed []string, err error) {
	known, err := site.IssueContracts(site.Of(p.Campaign))
	if err != nil {
		return nil, err
	}
	this := pass{Proposer: p, issues: map[string]*labelled{}}
	var order []string
	for _, watch := range p.Campaign.Config.Watches {
		if watch.Label == "" {
			continue
		}
		listed, err := p.Forge.LabelledIssues(ctx, strings.ToLower(watch.Repo), watch.Label)
		this.errs = append(this.errs, err)
		for _, found := range listed {
			next := &labelled{Issue: found, watch: watch}
			if name := found.String(); known[name] == "" && this.issues[name] == nil && !p.stillPassedOver(next) {
				this.issues[name] = next
				order = append(order, name)
			}
		}
	}
	for _, name := range order {
		this.take(ctx, name)
	}
	return this.proposed, p.Forge.Failed(errors.Join(this.errs...))
}

// take proposes the contract of a labelled issue, after those of the labelled issues that it depends on.
// It reports whether that is still to come.
func (p *pass) take(ctx context.Context, name string) (pending bool) {
	next := p.issues[name]
	if next == nil || ctx.Err() != nil {
		return false
	} else if next.tried {
		return next.pending // In a cycle this is still false, so that one of its issues goes first.
	}
	next.tried = true
	for _, first := range snapshot(next.Issue, p.Forge.Scrub).DependsOn {
		pending = p.take(ctx, first) || pending
	}
	if !pending {
		var err error
		pending, err = p.proposeOnce(ctx, next)
		p.errs = append(p.errs, err)
	}
	next.pending = pending
	return pending
}

func (p *pass) proposeOnce(ctx context.Context, next *labelled) (pending bool, err error) {
	lock, err := p.tryLock(next.Ref)
	if errors.Is(err, disk.ErrHeld) {
		return true, nil // Another process is at it.
	} else if err != nil {
		return true, err
	}
	defer lock.Release()
	if s, err := p.contractOf(next.String()); s != nil || err != nil {
		return false, err
	}
	issue, err := p.vouchedFor(ctx, next)
	if issue == nil {
		return err != nil, err
	}
	pilot := cmp.Or(next.watch.Role, UsualPilot(p.Campaign.Config))
	if issue.MaybeEdited {
		pilot = "" // No agent reads this text before a person has.
	}
	s, err := p.propose(ctx, *issue, pilot, time.Time{})
	if s != nil {
		p.proposed = append(p.proposed, s.ID)
	}
	return s == nil, err
}

// vouchedFor reads an issue afresh, as earlier pilots may have taken long. It returns nil unless the
// issue is still open, and a writer was the last to put its label on.
func (p Proposer) vouchedFor(ctx context.Context, next *labelled) (_ *campaign.Issue, err error) {
	if next.Issue, err = p.Forge.Issue(ctx, next.Ref); err != nil || !next.Open || !next.HasLabel(next.watch.Label) {
		return nil, err
	}
	events, err := p.Forge.IssueEvents(ctx, next.Ref)
	if err != nil {
		return nil, err
	}
	labeller, unchanged := labelling(next.Issue, events, next.watch.Label)
	if writes, err := p.Forge.CanWrite(ctx, next.Repo, labeller); err != nil {
		return nil, err
	} else if !writes {
		return nil, p.passOver(next, labeller)
	}
	if !unchanged {
		if unchanged, err = p.Forge.CanWrite(ctx, next.Repo, next.Author.Login); err != nil {
			return nil, err
		}
	}
	issue := snapshot(next.Issue, p.Forge.Scrub)
	issue.LabelledBy = labeller
	issue.MaybeEdited = !unchanged
	return &issue, nil
}

// labelling returns who last put a label on, or "", and whether the issue is as it was when they last acted on it.
// An edit of the text shows only in the issue's time, which a forge may set a second after the event's.
func labelling(issue forge.Issue, events []forge.IssueEvent, label string) (login string, unchanged bool) {
	for _, event := range events {
		if strings.EqualFold(event.Labelled, label) {
			login = event.Actor.Login
		}
	}
	return login, slices.ContainsFunc(events, func(event forge.IssueEvent) bool {
		return event.Actor.Login == login && !issue.Updated.After(event.Time.Add(time.Second))
	})
}

// mark stands for an issue as it is now, under one watch.
func (l *labelled) mark() string { return fmt.Sprintln(l.Updated.Unix(), l.watch.Label) }

// passOver remembers an issue whose label does not count, and says so once.
func (p Proposer) passOver(issue *labelled, labeller string) error {
	file := p.file(issue.Ref, "passed-over")
	if before, _ := os.ReadFile(file); string(before) != issue.mark() {
		p.Note(fmt.Sprintf("%s gets no contract: its label %s was put on by %s, and not by someone who may write. "+
			"Take the label off and put it on again, or run `runagent contract from-issue %[1]s`",
			issue.Ref, issue.watch.Label, cmp.Or(labeller, "someone unknown")))
	}
	return disk.WriteFile(file, []byte(issue.mark()))
}

// stillPassedOver spares the requests about an issue that has not changed, so that strangers cannot use up the
// rate limit. A fresh issue can change again within its second, and after an hour its labeller may have new rights.
func (p Proposer) stillPassedOver(issue *labelled) bool {
	file := p.file(issue.Ref, "passed-over")
	mark, _ := os.ReadFile(file)
	info, err := os.Stat(file)
	return err == nil && string(mark) == issue.mark() &&
		info.ModTime().Sub(issue.Updated) > time.Minute && time.Since(info.ModTime()) < time.Hour
}
