package git

import (
	"context"
	"strings"
)

// Commits lists the commits that to has and from lacks, oldest first.
func (r Repo) Commits(ctx context.Context, from, to string) ([]string, error) {
	out, err := r.line(ctx, "rev-list", "--reverse", from+".."+to)
	return strings.Fields(out), err
}

// Keep points a ref at any object, so that git does not collect it.
func (r Repo) Keep(ctx context.Context, ref, object string) error {
	_, err := output(r.asRunagent(ctx, "update-ref", "--no-deref", "--", ref, object), nil)
	return err
}

// FirstFile returns the content of the first of the named files that a commit holds, or "".
// Symlinks within the commit are followed.
func (r Repo) FirstFile(ctx context.Context, commit string, names ...string) (string, error) {
	for _, name := range names {
		cmd := r.command(ctx, "cat-file", "--batch=%(objecttype)", "--follow-symlinks")
		out, err := output(cmd, strings.NewReader(commit+":"+name+"\n"))
		if content, ok := strings.CutPrefix(out, "blob\n"); ok || err != nil {
			return strings.TrimSuffix(content, "\n"), err
		}
	}
	return "", nil
}

// MergeBase returns the newest commit that two commits share, or "" if they share none.
func (r Repo) MergeBase(ctx context.Context, a, b string) (string, error) {
	id, err := r.line(ctx, "merge-base", "--end-of-options", a, b)
	if saidNo(err) {
		return "", nil
	}
	return id, err
}

// Version returns git's version, such as 2.39.5.
func Version(ctx context.Context) (string, error) {
	out, err := Repo{}.line(ctx, "version")
	version, _, _ := strings.Cut(strings.TrimPrefix(out, "git version "), " ")
	return version, err
}

// Commit returns the commit that a name such as main or HEAD~2 stands for, or "" if there is none.
// ref is its full name, if it is a ref.
func (r Repo) Commit(ctx context.Context, name string) (id, ref string, err error) {
	if id, err = r.line(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", name+"^{commit}"); saidNo(err) {
		return "", "", nil
	} else if err != nil {
		return "", "", err
	}
	ref, err = r.line(ctx, "rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", name)
	return id, ref, err
}

// Message returns a commit's message.
func (r Repo) Message(ctx context.Context, commit string) (string, error) {
	return r.line(ctx, "show", "--no-patch", "--no-show-signature", "--format=%B", "--end-of-options", commit)
}

// Dirty reports whether the working tree has changes or new files that are not committed.
func (r Repo) Dirty(ctx context.Context) (bool, error) {
	out, err := r.line(ctx, "--no-optional-locks", "status", "--porcelain")
	return out != "", err
}
