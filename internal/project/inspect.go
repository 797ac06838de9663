package project

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/git"
)

// recentCommits is how far back the style of messages is looked for.
const recentCommits = 20

// Inspect fills in what the HEAD of the checkout in top says about r.
func (r *Repo) Inspect(ctx context.Context, top string) error {
	repo := git.Repo{Dir: top}
	paths, err := repo.ListHead(ctx)
	if err != nil {
		return fmt.Errorf("list the files of %s: %w", r.Name, err)
	}
	slices.Sort(paths)
	tree := Tree{Paths: paths, Read: func(name string) (string, error) { return repo.FirstFile(ctx, "HEAD", name) }}
	r.Survey = Detect(tree, func(program string) bool {
		if program == "pytest" { // One that belongs to another Python is of no use to the project's venv.
			python := exec.CommandContext(ctx, "python3", "-B", "-c", "import pytest")
			python.Dir = "/" // Where no module of the project's can be imported.
			return python.Run() == nil
		}
		_, err := exec.LookPath(program)
		return err == nil
	})
	if Conventional(tree, recentMessages(ctx, repo)) {
		r.Message = ConventionalTemplate
	}
	for _, address := range repo.RemoteAddresses(ctx) {
		r.Forge = cmp.Or(r.Forge, forgeAt(address))
	}
	hooks, err := repo.Hooks(ctx, "HEAD")
	if err != nil {
		return fmt.Errorf("look for the git hooks of %s: %w", r.Name, err)
	}
	r.Hooks = len(hooks.Runnable) > 0
	r.Notes = append(r.Notes, hooks.Idle...)
	return nil
}

// recentMessages follows first parents until the history ends. The tip of a merged branch stands for its merge.
func recentMessages(ctx context.Context, repo git.Repo) (messages []string) {
	for i := range recentCommits {
		commit := fmt.Sprintf("HEAD~%d", i)
		message, err := repo.Message(ctx, commit)
		if err != nil {
			break
		}
		if strings.HasPrefix(message, "Merge ") {
			if merged, err := repo.Message(ctx, commit+"^2"); err == nil {
				message = merged
			}
		}
		messages = append(messages, message)
	}
	return messages
}

// Report returns sentences that tell a person what was found in r, and what is left for them to do.
func (r Repo) Report() []string {
	var found, notes []string
	tested := false
	for _, project := range r.Projects {
		what := project.Tool
		if project.Dir != "." {
			what += " in " + place(project.Dir)
		}
		if project.Test == "" {
			what += " with no test script"
		}
		found = append(found, what)
		tested = tested || project.Test != ""
	}
	if r.Hooks {
		found = append(found, "git hooks")
	}
	if r.Message != "" {
		found = append(found, "Conventional Commits")
	}
	if len(found) > 0 {
		notes = append(notes, "Recognised "+strings.Join(found, ", ")+".")
	}
	notes = append(notes, r.Notes...)
	for _, project := range r.Projects {
		if project.Advice != "" {
			notes = append(notes, project.unreported())
		}
	}
	if !tested {
		notes = append(notes, "No tests were recognised in the committed files. To hold every contract to yours, put this under "+
			"`criteria` in campaign/campaign.yaml: `- {id: tests, text: The tests pass., repo: "+Scalar(r.Name)+", run: make test}`. "+
			"So that a skipped or deleted test is noticed, "+anyRunnerAdvice+".")
	}
	for i, note := range notes {
		notes[i] = r.Name + ": " + note
	}
	return notes
}

// unreported warns of tests that do not count by name.
func (p Project) unreported() string {
	which := "the " + p.Tool + " tests in " + place(p.Dir)
	if p.Report != "" {
		which = "some of " + which
	}
	return "Only the exit code of " + which + " counts, so a skipped or deleted test goes unnoticed. To change that, " + p.Advice + "."
}
