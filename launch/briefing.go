package launch

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/agent"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// brief renders this run's part of the prompt.
func (l *launcher) brief(ctx context.Context) error {
	briefing, err := l.mode.briefing(ctx, l)
	if err != nil {
		return fmt.Errorf("brief the role %s: %w", l.Role, err)
	}
	if l.seat != nil {
		briefing = l.seat.Translate(briefing)
	}
	l.briefing = agent.Redact(masked(l.c, l.role), briefing)
	l.start.PromptDigest = digest(l.fullPrompt())
	return nil
}

// locator returns the folder in which a run sees a repository, and the commit that stands for a
// baseline where none is pinned.
type locator func(ctx context.Context, repo string) (dir, commit string, err error)

func (l *launcher) inCandidate(ctx context.Context, repo string) (dir, commit string, err error) {
	folder, err := l.c.Folder(l.s)
	if commit = l.s.Baselines[repo].Commit; err == nil && commit == "" {
		_, commit, err = l.c.Target(ctx, l.s, repo)
	}
	return filepath.Join(folder, "candidate", repo), commit, err
}

func (l *launcher) inCheckout(ctx context.Context, repo string) (dir, commit string, err error) {
	checkout, err := l.c.Checkout(ctx, repo)
	if commit = l.s.Baselines[repo].Commit; err == nil && commit == "" {
		commit, err = git.Repo{Dir: checkout.Dir}.Head(ctx)
	}
	return checkout.Dir, commit, err
}

// briefOn describes the run, the repositories that it sees, and what earlier runs left.
func (l *launcher) briefOn(ctx context.Context, repos []string, locate locator) (b roles.Briefing, err error) {
	b = roles.Briefing{Role: l.Role, Kind: l.role.Kind, Scope: l.start.Scope, Request: l.Prompt}
	for _, name := range repos {
		repo := roles.Repo{Name: name, Write: l.s.Contract.Write[name], Architecture: l.c.Config.Architecture[name]}
		repo.Protected = state.ProtectedIn(l.c.Config, l.s, name)
		if repo.Dir, repo.Baseline, err = locate(ctx, name); err != nil {
			return b, err
		}
		base, err := l.c.Base(l.s.Baselines[name].Manifest)
		if err != nil {
			return b, err
		}
		if repo.Instructions, err = l.instructions(ctx, name, repo.Baseline, base); err != nil {
			return b, err
		}
		b.Repos = append(b.Repos, repo)
	}
	if issue := cmp.Or(l.Issue, l.s.Issue); issue != nil {
		b.Issue = &roles.Issue{Name: issue.Name, Author: issue.Author, Title: issue.Title, Text: issue.Text}
	}
	l.history(&b)
	return b, nil
}

// briefOnContract adds the contract and its inputs to [launcher.briefOn].
func (l *launcher) briefOnContract(ctx context.Context, repos []string, locate locator) (roles.Briefing, error) {
	b, err := l.briefOn(ctx, repos, locate)
	if err != nil {
		return b, err
	}
	b.ContractID = l.Contract
	b.Contract = contractText(l.s.Contract)
	b.Pointers = l.pointers(ctx)
	b.Findings = l.findings(ctx)
	for _, input := range l.s.Contract.Inputs {
		b.Inputs = append(b.Inputs, l.c.Path(input))
	}
	return b, nil
}

// contractText is a contract as a prompt shows it.
func contractText(contract campaign.Contract) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(contract) // It was read from JSON.
	return text.Bytes()
}

// briefOnCandidate adds what is wrong with the candidate to [launcher.briefOnContract].
func (l *launcher) briefOnCandidate(ctx context.Context) (roles.Briefing, error) {
	if l.snap == nil { // A dry run makes no candidate.
		return l.briefOnContract(ctx, l.c.Config.RepoNames(), l.inCandidate)
	}
	b, err := l.briefOnContract(ctx, l.s.RepoNames(), l.inCandidate)
	if err != nil {
		return b, err
	}
	b.Approved, err = l.approvedBefore(ctx)
	restore, allowed := state.ToRestore(l.c.Config, candidate.Unfolded(site.Of(l.c), l.s), l.snap.Source)
	b.Restore = listed(restore)
	b.Allowed = listed(allowed)
	b.Conflicts = listed(l.s.Identity.Conflicts)
	b.FailedChecks = append(l.obstacles(ctx), b.FailedChecks...)
	return b, err
}

// listed gives a briefing's lines for some files, or for their folders if they are too many.
func listed(files []evidence.Path) (lines []string) {
	if !remedy.TooMany(files) {
		return evidence.Strings(files)
	}
	rest := len(files)
	for _, group := range remedy.Groups(files) {
		line := string(group.Path)
		if len(group.Files) > 1 {
			line += fmt.Sprintf(" (%d of the files in it, such as %.200s)", len(group.Files), group.Files[0])
		}
		lines = append(lines, line)
		rest -= len(group.Files)
	}
	if rest > 0 {
		lines = append(lines, fmt.Sprintf("(and %d files elsewhere)", rest))
	}
	return lines
}

func (l *launcher) fullPrompt() string {
	return agent.Spec{RolePrompt: l.given.prompt, Prompt: l.briefing}.FullPrompt()
}

// obstacles are what is wrong with the candidate itself: files that cannot land, and a setup that is due.
func (l *launcher) obstacles(ctx context.Context) (notes []roles.Note) {
	refusal, _ := errors.AsType[schema.Refusal](candidate.Unlandable(ctx, site.Of(l.c), l.s, l.snap)) // A fault is left for the gate to meet.
	for _, reason := range refusal {
		notes = append(notes, roles.Note{Title: "files that cannot land", Text: reason.Message + "\n" + strings.Join(reason.Paths, "\n")})
	}
	for _, name := range l.s.RepoNames() {
		if l.s.Baselines[name].SetupDue && l.start.Scope == roles.Write {
			notes = append(notes, roles.Note{Title: "setup of " + name, Text: "It failed after the last rebase, so what it installed may be out of date. " +
				"If so, run it yourself, once any conflicts are repaired:\n" + l.c.Config.Repos[name].Setup + "\n\n" + l.c.LogTail(l.s.ID+".setup", 1000)})
		}
	}
	return notes
}

// lastCheckpoint gives the newest note, and with it the newest note on the work itself, which a
// resolver's or a reviewer's must not hide.
func (l *launcher) lastCheckpoint() *roles.Note {
	var note *roles.Note
	for _, checkpoint := range slices.Backward(l.s.Checkpoints) {
		run := l.s.Run(checkpoint.By.Run)
		onWork := run == nil || run.Scope == roles.Write
		if note == nil {
			note = l.noteOf(checkpoint)
		} else if onWork {
			earlier := l.noteOf(checkpoint)
			note.Text += "\n\nBefore that, " + earlier.Title + ":\n" + earlier.Text
		}
		if onWork {
			break
		}
	}
	return note
}

func (l *launcher) noteOf(checkpoint campaign.Checkpoint) *roles.Note {
	text := checkpoint.Summary
	if checkpoint.Next != "" {
		text += "\nNext: " + checkpoint.Next
	}
	for _, file := range checkpoint.Artifacts {
		text += "\nArtifact: " + l.c.FilePath(l.s, file)
	}
	return &roles.Note{Title: "by " + checkpoint.By.String(), Text: text}
}
