package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var (
	// ErrNoRepo means that a folder is missing, or is in no working tree.
	ErrNoRepo = errors.New("not in a git working tree")
	// ErrNoCommit means that HEAD or a branch names no commit.
	ErrNoCommit = errors.New("no such commit")
)

// Find returns the working tree that holds dir, and the git folder that it shares with the
// repository's other working trees. Both paths are absolute and free of symlinks.
func Find(ctx context.Context, dir string) (top Repo, commonDir string, err error) {
	resolved, err := realPath(dir)
	if err != nil {
		return Repo{}, "", err
	}
	if info, err := os.Stat(resolved); err != nil || !info.IsDir() {
		return Repo{}, "", fmt.Errorf("%s: %w", dir, ErrNoRepo)
	}
	// A campaign's records pose as a repository, only so that `git clean` spares them.
	if home, _, inside := strings.Cut(resolved+"/", "/campaign/runtime/"); inside && exists(home+"/campaign/runtime/.git") {
		resolved = home + "/campaign"
	}
	// Only the last answer is a path of the user's, so a newline in it does no harm.
	out, err := Repo{Dir: resolved}.line(ctx, "rev-parse", "--is-inside-work-tree", "--show-cdup", "--path-format=absolute", "--git-common-dir")
	if err != nil && !strings.Contains(err.Error(), "not a git repository") {
		return Repo{}, "", err
	}
	answers := strings.SplitN(out, "\n", 3)
	if len(answers) < 3 || answers[0] != "true" {
		return Repo{}, "", fmt.Errorf("%s: %w", dir, ErrNoRepo)
	}
	return Repo{Dir: filepath.Join(resolved, answers[1])}, answers[2], nil
}

func (r Repo) commonDir(ctx context.Context) (string, error) {
	if dir := r.plainDir(); dir != "" {
		return realPath(dir)
	}
	return r.line(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
}

// Head returns the commit that is checked out, or ErrNoCommit.
func (r Repo) Head(ctx context.Context) (string, error) {
	if _, tip := r.plainHead(); tip != "" {
		return tip, nil
	}
	id, err := r.line(ctx, "rev-parse", "-q", "--verify", "HEAD^{commit}")
	if saidNo(err) {
		return "", fmt.Errorf("HEAD of %s: %w", r.Dir, ErrNoCommit)
	}
	return id, err
}

// Branch returns the branch that is checked out, or "" if HEAD is detached.
func (r Repo) Branch(ctx context.Context) (string, error) {
	if branch, _ := r.plainHead(); branch != "" {
		return branch, nil
	}
	ref, err := r.line(ctx, "symbolic-ref", "-q", "HEAD")
	if saidNo(err) {
		return "", nil
	}
	return strings.TrimPrefix(ref, "refs/heads/"), err
}

// Tip returns a branch's commit, or ErrNoCommit. The name is taken literally: it is never a tag,
// nor an expression such as main~1.
func (r Repo) Tip(ctx context.Context, branch string) (string, error) {
	if current, tip := r.plainHead(); tip != "" && current == branch {
		return tip, nil
	}
	if tip, err := r.RefTip(ctx, "refs/heads/"+branch); tip != "" || err != nil {
		return tip, err
	}
	return "", fmt.Errorf("branch %q of %s: %w", branch, r.Dir, ErrNoCommit)
}

// RefTip returns the commit of the ref with exactly this full name, or "" if there is none.
func (r Repo) RefTip(ctx context.Context, ref string) (string, error) {
	out, err := r.line(ctx, "for-each-ref", "--format=%(objectname) %(refname)", ref)
	for line := range strings.SplitSeq(out, "\n") {
		if id, name, _ := strings.Cut(line, " "); name == ref {
			return id, err
		}
	}
	return "", err
}

// Drop deletes a ref, if it exists.
func (r Repo) Drop(ctx context.Context, ref string) error {
	_, err := output(r.asRunagent(ctx, "update-ref", "--no-deref", "-d", "--", ref), nil)
	return err
}

// Link makes one ref stand for another.
func (r Repo) Link(ctx context.Context, ref, target string) error {
	_, err := output(r.asRunagent(ctx, "symbolic-ref", "--", ref, target), nil)
	return err
}

// CheckedOut returns the working tree, main or linked, that has the branch checked out.
// One whose folder is gone does not count.
func (r Repo) CheckedOut(ctx context.Context, branch string) (Repo, bool, error) {
	if current, err := r.Branch(ctx); err != nil {
		return Repo{}, false, err
	} else if current == branch && branch != "" {
		return r, true, nil
	}
	out, err := r.line(ctx, "worktree", "list", "--porcelain", "-z")
	if err != nil {
		return Repo{}, false, err
	}
	var dir string
	for _, field := range splitNUL(out) {
		if path, ok := strings.CutPrefix(field, "worktree "); ok {
			dir = path
		}
		if field != "branch refs/heads/"+branch {
			continue
		}
		if _, err := os.Stat(dir); isMissing(err) {
			continue
		}
		// For a submodule, git lists its git folder in place of its working tree.
		top, err := Repo{Dir: dir}.line(ctx, "rev-parse", "--show-toplevel")
		return Repo{Dir: top}, err == nil, err
	}
	return Repo{}, false, nil
}

// Keep points a ref at any object, so that git does not collect it.
func (r Repo) Keep(ctx context.Context, ref, object string) error {
	_, err := output(r.asRunagent(ctx, "update-ref", "--no-deref", "--", ref, object), nil)
	return err
}

// KeepEach gives each object the ref folder+ID. It starts no git for those that plainly have it.
func (r Repo) KeepEach(ctx context.Context, folder string, objects ...string) error {
	var updates strings.Builder
	for _, id := range slices.Compact(slices.Sorted(slices.Values(objects))) {
		if dir := r.plainDir(); id != "" && (dir == "" || !holdsLine(filepath.Join(dir, folder+id), id)) {
			fmt.Fprintf(&updates, "update %s%s %s\n", folder, id, id)
		}
	}
	if updates.Len() == 0 {
		return nil
	}
	// Contracts that start together all keep the same tip, and must wait their turn.
	update := r.asRunagent(ctx, "-c", "core.filesRefLockTimeout=10000", "update-ref", "--no-deref", "--stdin")
	_, err := output(update, strings.NewReader(updates.String()))
	return err
}

// MoveRef points a ref at a commit, and fails unless it is at from. With from "", the ref must be new.
func (r Repo) MoveRef(ctx context.Context, ref, from, to string) error {
	_, err := output(r.asRunagent(ctx, "update-ref", "--no-deref", "--", ref, to, from), nil)
	return err
}

// RenamedTo returns the branch whose reflog says that it once had the given name, or "".
func (r Repo) RenamedTo(ctx context.Context, branch string) (string, error) {
	entry, err := r.line(ctx, "log", "--walk-reflogs", "--max-count=1", "--no-show-signature", "--format=%gD",
		"--fixed-strings", "--grep-reflog=renamed refs/heads/"+branch+" to ", "--branches", "--")
	name, _, _ := strings.Cut(strings.TrimPrefix(entry, "refs/heads/"), "@{")
	return name, err
}

// Ref is a ref, with the commit that it names.
type Ref struct{ Name, Commit, Tree, Subject string }

// Refs lists the refs that match any of the patterns of `git for-each-ref`.
func (r Repo) Refs(ctx context.Context, patterns ...string) (refs []Ref, err error) {
	args := []string{"for-each-ref", "--sort=version:refname", "--format=%(refname) %(objectname) %(tree) %(subject)", "--"}
	out, err := r.line(ctx, append(args, patterns...)...)
	if err != nil || out == "" {
		return nil, err
	}
	for line := range strings.SplitSeq(out, "\n") {
		fields := strings.SplitN(line, " ", 4)
		if len(fields) < 4 {
			return nil, fmt.Errorf("git in %s listed the ref %q", r.Dir, line)
		}
		refs = append(refs, Ref{fields[0], fields[1], fields[2], fields[3]})
	}
	return refs, nil
}
