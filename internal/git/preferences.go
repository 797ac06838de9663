package git

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

// preference asks git as the user's own would be asked, with all their variables.
func (r Repo) preference(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = r.Dir
	out, err := output(cmd, nil)
	return strings.TrimSpace(out), err
}

// Editor returns the shell command with which git would edit a file, or "" if it knows none.
func (r Repo) Editor(ctx context.Context) string {
	editor, _ := r.preference(ctx, "var", "GIT_EDITOR")
	return editor
}

// DiffPager returns the shell command through which `git diff` would go on a terminal, or "" for none.
func (r Repo) DiffPager(ctx context.Context) string {
	if on, _ := r.preference(ctx, "config", "--type=bool", "pager.diff"); on == "false" {
		return ""
	} else if own, _ := r.preference(ctx, "config", "pager.diff"); on == "" && own != "" && os.Getenv("GIT_PAGER") == "" {
		return own
	}
	if pager, _ := r.preference(ctx, "var", "GIT_PAGER"); pager != "cat" {
		return pager
	}
	return ""
}

// ColoursDiff reports whether `git diff` would use colour. auto says whether its output could show that.
func (r Repo) ColoursDiff(ctx context.Context, auto bool) bool {
	colours, _ := r.preference(ctx, "config", "--get-colorbool", "color.diff", strconv.FormatBool(auto))
	return colours == "true"
}
