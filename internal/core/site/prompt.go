package site

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Prompt returns a role's standing prompt, and the paths in the home repository that it was read
// from. They are read where the configuration is: in the checkout, or on the [Site.Committed] branch.
func (c *Site) Prompt(ctx context.Context, name string, role config.Role) (text string, files []string, err error) {
	root := c.Home
	if role.Prompt != "" {
		if from := c.Committed(ctx); from != nil {
			if root, err = os.MkdirTemp("", "runagent-prompt-"); err != nil {
				return "", nil, err
			}
			defer func() { _ = os.RemoveAll(root) }()
			if err := c.copyPrompt(ctx, from.Branch, role.Prompt, root); err != nil {
				return "", nil, fmt.Errorf("read the prompt of %s from the branch %s: %w", name, from.Branch, err)
			}
		}
	}
	dir := filepath.Join(root, "campaign")
	if filepath.IsLocal(role.Prompt) && disk.Gone(filepath.Join(dir, role.Prompt)) {
		return "", nil, c.Refuse([]string{"roles", name, "prompt"},
			"the prompt campaign/%s does not exist: give its path from campaign/, or leave it out", role.Prompt)
	}
	text, files, err = roles.Instructions(dir, role.Prompt, role.Kind)
	for i, file := range files {
		files[i], _ = filepath.Rel(root, file)
	}
	refusal, _ := errors.AsType[schema.Refusal](err)
	for i, reason := range refusal {
		refusal[i].Message = strings.ReplaceAll(reason.Message, root, c.Home)
		for j, path := range reason.Paths {
			reason.Paths[j] = strings.Replace(path, root, c.Home, 1)
		}
	}
	return text, files, err
}

// include finds what a prompt may need. [roles.Instructions] decides what it does need, and may have.
var include = regexp.MustCompile(`\{file:([^{}\n]*)\}`)

// copyPrompt puts a prompt and all that it leads to beneath root, as a checkout of the branch would
// have them. A file that the branch lacks is the checkout's, since a switch leaves untracked files alone.
func (c *Site) copyPrompt(ctx context.Context, branch, prompt, root string) error {
	home := git.Repo{Dir: c.Home}
	commit, err := home.Tip(ctx, branch)
	if err != nil {
		return err
	}
	committed, err := home.PathsOf(ctx, commit)
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	for queue := []string{filepath.Join("campaign", prompt)}; len(queue) > 0 && len(seen) < 10_000; queue = queue[1:] {
		path := queue[0]
		if seen[path] || !filepath.IsLocal(path) {
			continue
		}
		seen[path] = true
		entry := entryOnTheWay(committed, path)
		file := filepath.Join(root, entry)
		if entry == "" {
			file = filepath.Join(root, path)
			err = c.copyUntracked(ctx, path, file)
		} else if disk.Gone(file) {
			err = home.ExportFiles(ctx, commit, root, []string{entry})
		}
		if err != nil {
			return err
		}
		if target, err := os.Readlink(file); err == nil {
			queue = append(queue, filepath.Join(filepath.Dir(entry), target, strings.TrimPrefix(path, entry)))
			continue
		}
		text, _ := os.ReadFile(file) // Expanding the prompt reports a missing file.
		for _, match := range include.FindAllSubmatch(text, -1) {
			queue = append(queue, filepath.Join("campaign", strings.TrimSpace(string(match[1]))))
		}
	}
	return nil
}

// entryOnTheWay returns the one of the sorted entries that is path, or a link above it, or else "".
func entryOnTheWay(entries []string, path string) string {
	for ; path != "."; path = filepath.Dir(path) {
		if _, found := slices.BinarySearch(entries, path); found {
			return path
		}
	}
	return ""
}

// copyUntracked copies a file of the checkout, unless it is missing, far too large, or no prompt may hold it.
func (c *Site) copyUntracked(ctx context.Context, path, to string) error {
	if file, err := evidence.ReadArtifact(ctx, c.Home, path, nil); err != nil || file.Size > 16<<20 {
		return nil
	}
	data, err := os.ReadFile(filepath.Join(c.Home, path))
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Dir(to), 0o700), os.WriteFile(to, data, 0o600))
}
