package site

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/git"
)

// Committed is the folder campaign/ as a branch of the home repository has it.
type Committed struct {
	Branch string
	// ConfigFile is the configuration's path from the home repository.
	ConfigFile string

	tree string
}

// Committed returns where the campaign is read from while the home repository has a commit checked
// out that lacks it. That is the target branch of the newest accepted contract, or else the branch
// on which the campaign was last used, or else main or master. No other branch is tried: it may be
// a stranger's, and a configuration names programs to run.
//
// It returns nil if the checkout has a configuration, if the user deleted one, and if no such branch has one.
func (c *Site) Committed(ctx context.Context) *Committed {
	if c.Standalone || config.File(c.Home) != "" || disk.Gone(filepath.Join(c.Home, ".git")) {
		return nil
	}
	if c.committedAt(ctx, "HEAD") != nil {
		return nil
	}
	targets := c.newestTargets()
	for _, branch := range slices.Compact(slices.Sorted(maps.Values(targets))) {
		found := c.committedOn(ctx, branch)
		// Only the configuration says which of a contract's repositories is the home repository.
		probe := New(c.Home)
		if found != nil && probe.parseCommitted(ctx, found) == nil && targets[config.HomeRepo(*probe.Config)] == branch {
			return found
		}
	}
	lastUsed, _ := os.ReadFile(c.lastBranchFile())
	for _, branch := range append(strings.Fields(string(lastUsed)), "main", "master") {
		if found := c.committedOn(ctx, branch); found != nil {
			return found
		}
	}
	return nil
}

// committedOn is committedAt for a branch, under its new name if it was renamed.
func (c *Site) committedOn(ctx context.Context, branch string) *Committed {
	home := git.Repo{Dir: c.Home}
	if _, err := home.Tip(ctx, branch); errors.Is(err, git.ErrNoCommit) {
		if branch, _ = home.RenamedTo(ctx, branch); branch == "" { // A reflog that cannot be read names none.
			return nil
		}
	}
	return c.committedAt(ctx, "refs/heads/"+branch)
}

// committedAt returns nil unless git can read a configuration at the revision.
func (c *Site) committedAt(ctx context.Context, revision string) *Committed {
	folder, _ := git.Repo{Dir: c.Home}.FolderAt(ctx, revision, "campaign")
	for _, name := range folder.Names {
		if config.IsFileName(name) {
			return &Committed{strings.TrimPrefix(revision, "refs/heads/"), "campaign/" + name, folder.Tree}
		}
	}
	return nil
}

// newestTargets returns the target branches of the last accepted contract, by repository, if there is one.
func (c *Site) newestTargets() map[string]string {
	for _, note := range slices.Backward(readableNotes(c.Store.File(indexStream))) {
		records, _ := c.Store.Read(Stream(note.Contract)) // A command that needs a damaged contract reports it.
		if s, err := state.Fold(note.Contract, "", records); err == nil && s.Branches != nil {
			return s.Branches
		}
	}
	return nil
}

func (c *Site) lastBranchFile() string { return c.Runtime("branch") }

// RememberBranch notes the branch that is checked out, if that is where the configuration was read.
func (c *Site) RememberBranch(ctx context.Context) error {
	if config.File(c.Home) == "" || disk.Gone(filepath.Join(c.Home, ".git")) {
		return nil
	}
	branch, _ := git.Repo{Dir: c.Home}.Branch(ctx) // The home repository need not be one of the campaign's, or sound.
	if noted, _ := os.ReadFile(c.lastBranchFile()); branch == "" || string(noted) == branch+"\n" {
		return nil
	}
	return disk.WriteFile(c.lastBranchFile(), []byte(branch+"\n"))
}

// parseCommitted makes a branch's configuration the site's. A role's program in campaign/ is then
// the one that [Site.ExportPrograms] writes.
func (c *Site) parseCommitted(ctx context.Context, from *Committed) error {
	text, err := git.Repo{Dir: c.Home}.FileIn(ctx, from.tree, filepath.Base(from.ConfigFile))
	if err != nil {
		return fmt.Errorf("read %s from the branch %s: %w", from.ConfigFile, from.Branch, err)
	}
	if err := c.ParseConfig(from.ConfigFile, strings.NewReader(text)); err != nil {
		return err
	}
	config.ReadFrom(c.Config, from.Branch)
	for _, role := range c.Config.Roles {
		if len(role.Command) == 0 || !strings.Contains(role.Command[0], "/") {
			continue
		}
		if program := config.Path(*c.Config, role.Command[0]); disk.LiesIn(program, c.Dir()) && disk.Gone(program) {
			role.Command[0] = c.Runtime("programs", from.tree, strings.TrimPrefix(program, c.Dir()))
		}
	}
	return nil
}

// ExportPrograms writes the copy of campaign/ in which a role's command lies, if it does. A script
// may need the files beside it.
func (c *Site) ExportPrograms(ctx context.Context, role config.Role) error {
	dir := c.programsOf(role)
	if dir == "" || !disk.Gone(dir) {
		return nil
	}
	if err := c.Store.Prepare(); err != nil {
		return c.Corrupt(err)
	}
	if err := disk.MkdirAll(filepath.Dir(dir)); err != nil {
		return err
	}
	temp, err := os.MkdirTemp(filepath.Dir(dir), ".tmp-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(temp) }()
	home := git.Repo{Dir: c.Home}
	paths, err := home.PathsOf(ctx, filepath.Base(dir))
	if err == nil {
		err = home.ExportFiles(ctx, filepath.Base(dir), temp, paths)
	}
	if err == nil {
		err = os.Rename(temp, dir)
	}
	if err != nil && disk.Gone(dir) { // Another launch may have been first.
		return fmt.Errorf("copy campaign/ from its branch: %w", err)
	}
	return nil
}

// programsOf returns the copy of campaign/ in which a role's command lies, or "".
func (c *Site) programsOf(role config.Role) string {
	if len(role.Command) == 0 {
		return ""
	}
	rest, copied := strings.CutPrefix(role.Command[0], c.Runtime("programs")+"/")
	if !copied {
		return ""
	}
	tree, _, _ := strings.Cut(rest, "/")
	return c.Runtime("programs", tree)
}

// AsCheckedOut returns a text about a role with campaign/ in place of the copy that holds its command.
func (c *Site) AsCheckedOut(role config.Role, text []byte) string {
	if dir := c.programsOf(role); dir != "" {
		return strings.ReplaceAll(string(text), dir, c.Dir())
	}
	return string(text)
}

// AwaitCheckout waits a little for git to finish changing the home repository's files. In the
// middle of a switch they are neither one branch's nor the other's.
func (c *Site) AwaitCheckout() {
	for deadline := time.Now().Add(5 * time.Second); time.Now().Before(deadline); {
		locked := !disk.Gone(filepath.Join(c.Home, ".git", "index.lock"))
		if time.Sleep(50 * time.Millisecond); !locked {
			return
		}
	}
}
