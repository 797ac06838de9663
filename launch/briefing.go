package launch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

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
func (l *launcher) brief(ctx context.Context) (err error) {
	if l.Review != nil {
		l.tell(l.Review.Briefing.Render())
		return nil
	}
	b := roles.Briefing{Role: l.Role, Kind: l.role.Kind, Scope: l.start.Scope, Integrated: l.Integrated, ContractID: l.Contract, Request: l.Prompt}
	if b.Repos, err = l.repos(ctx); err != nil {
		return err
	}
	if l.Contract != "" {
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(l.s.Contract); err != nil {
			return err
		}
		b.Contract = text.Bytes()
		for _, input := range l.s.Contract.Inputs {
			b.Inputs = append(b.Inputs, l.c.Path(input))
		}
	}
	if p := l.s.Pull; p != nil {
		b.Pull = &roles.Pull{Name: p.Name, Repo: p.Repo, Title: p.Title, Base: p.Base, From: p.BaseCommit, Fork: p.Fork}
	}
	if l.snap != nil && !l.canonical() {
		restore, allowed := state.ToRestore(l.c.Config, candidate.Unfolded(site.Of(l.c), l.s), l.snap.Source)
		b.Restore = listed(restore)
		b.Allowed = listed(allowed)
		b.Conflicts = listed(l.s.Identity.Conflicts)
		b.FailedChecks = l.obstacles(ctx)
	}
	l.history(&b)
	l.tell(b.Render())
	return nil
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

func (l *launcher) tell(briefing string) {
	if l.seat != nil {
		briefing = l.seat.Translate(briefing)
	}
	l.briefing = agent.Redact(masked(l.c, l.role), briefing)
	l.start.PromptDigest = digest(l.fullPrompt())
}

func (l *launcher) fullPrompt() string {
	return agent.Spec{RolePrompt: l.given.prompt, Prompt: l.briefing}.FullPrompt()
}

// repos describes the folders that the run sees. Instructions come from a commit, never from
// the candidate, where an earlier run could have planted them.
func (l *launcher) repos(ctx context.Context) (repos []roles.Repo, err error) {
	names := l.c.Config.RepoNames()
	if l.s.Pinned() && !l.canonical() {
		names = l.s.RepoNames()
	}
	folder, err := l.c.Folder(l.s)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		checkout, err := l.c.Checkout(ctx, name)
		if err != nil {
			return nil, err
		}
		repo := roles.Repo{
			Name: name, Dir: filepath.Join(folder, "candidate", name), Baseline: l.s.Baselines[name].Commit,
			Write: l.s.Contract.Write[name], Architecture: l.c.Config.Architecture[name],
		}
		if l.canonical() {
			repo.Dir = checkout.Dir
		}
		if repo.Baseline == "" && l.canonical() {
			repo.Baseline, err = git.Repo{Dir: checkout.Dir}.Head(ctx)
		} else if repo.Baseline == "" {
			_, repo.Baseline, err = l.c.Target(ctx, l.s, name)
		}
		if err != nil {
			return nil, err
		}
		base, err := l.c.Base(l.s.Baselines[name].Manifest)
		if err != nil {
			return nil, err
		}
		files := slices.DeleteFunc([]string{"AGENTS.md", "CLAUDE.md"}, func(f string) bool { return base != nil && base.State(evidence.Path(f)) == "" })
		trusted := repo.Baseline
		if p := l.s.Pull; p != nil && p.Repo == name { // The baseline is the author's.
			trusted, files = p.BaseCommit, []string{"AGENTS.md", "CLAUDE.md"}
		}
		if repo.Instructions, err = (git.Repo{Dir: checkout.Dir}).FirstFile(ctx, trusted, files...); err != nil {
			return nil, err
		}
		repos = append(repos, repo)
	}
	return repos, nil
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
	for _, k := range slices.Backward(l.s.Checkpoints) {
		run := l.s.Run(k.By.Run)
		onWork := run == nil || run.Scope == roles.Write
		if l.Contract == "" && k.By.Role != l.Role || note != nil && !onWork {
			continue
		}
		text := k.Summary
		if k.Next != "" {
			text += "\nNext: " + k.Next
		}
		for _, file := range k.Artifacts {
			text += "\nArtifact: " + l.c.FilePath(l.s, file)
		}
		if note == nil {
			note = &roles.Note{Title: "by " + k.By.String(), Text: text}
		} else {
			note.Text += "\n\nBefore that, by " + k.By.String() + ":\n" + text
		}
		if onWork || l.Contract == "" {
			break
		}
	}
	return note
}
