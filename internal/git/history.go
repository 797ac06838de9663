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
	_, err := r.line(ctx, "update-ref", ref, object)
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

// CommitAs makes a commit by a person, given as "Name <email>", and moves no ref.
func (r Repo) CommitAs(ctx context.Context, person, tree, parent, message string) (string, error) {
	name, email, _ := strings.Cut(strings.TrimSuffix(person, ">"), " <")
	cmd := r.command(ctx, "commit-tree", tree, "-p", parent)
	cmd.Env = append(cmd.Env, "GIT_AUTHOR_NAME="+name, "GIT_AUTHOR_EMAIL="+email, "GIT_COMMITTER_NAME="+name, "GIT_COMMITTER_EMAIL="+email)
	out, err := output(cmd, strings.NewReader(message))
	return strings.TrimSpace(out), err
}
