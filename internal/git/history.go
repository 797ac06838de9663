package git

import (
	"context"
	"slices"
	"strings"
)

// Commits lists the commits that to has and from lacks, oldest first.
func (r Repo) Commits(ctx context.Context, from, to string) ([]string, error) {
	out, err := r.line(ctx, "rev-list", "--reverse", from+".."+to)
	return strings.Fields(out), err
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

// IsAncestor reports whether commit a is b or one of its ancestors.
func (r Repo) IsAncestor(ctx context.Context, a, b string) (bool, error) {
	if _, known := r.recall(isAncestor(a, b)); known || r.objects(0).leadsTo(b, a) {
		return true, nil
	}
	_, err := r.about(ctx, []string{a, b}, isAncestor(a, b)...)
	if saidNo(err) {
		return false, nil
	}
	return err == nil, err
}

func isAncestor(a, b string) []string {
	return []string{"merge-base", "--is-ancestor", "--end-of-options", a, b}
}

// OnBranch reports whether a commit is the branch's tip or one of its ancestors. One that the
// repository lacks is not; a git that fails is an error, and never a no.
func (r Repo) OnBranch(ctx context.Context, commit, branch string) (bool, error) {
	on, err := r.IsAncestor(ctx, commit, "refs/heads/"+branch)
	if err != nil {
		if _, missing := r.line(ctx, "rev-parse", "-q", "--verify", "--end-of-options", commit+"^{commit}"); saidNo(missing) {
			return false, nil
		}
	}
	return on, err
}

// HasCommit reports whether the repository holds that commit.
func (r Repo) HasCommit(ctx context.Context, id string) bool {
	_, err := r.line(ctx, "cat-file", "-e", "--end-of-options", id+"^{commit}")
	return err == nil
}

// Reachable reports whether some ref leads to the commit. Refs that match a glob in except do not count.
func (r Repo) Reachable(ctx context.Context, commit string, except ...string) (bool, error) {
	args := []string{"rev-list", "-n1", commit, "--not"}
	for _, glob := range except {
		args = append(args, "--exclude="+glob)
	}
	out, err := r.line(ctx, append(args, "--glob=refs/*", "--")...)
	return out == "" && err == nil, err
}

// NearestTag returns the tag by which `git describe --tags` would name a commit, or "".
func (r Repo) NearestTag(ctx context.Context, commit string) string {
	tag, _ := r.line(ctx, "describe", "--tags", "--abbrev=0", "--end-of-options", commit) // It fails where there is none.
	return tag
}

// Tag gives HEAD an annotated tag by "runagent".
func (r Repo) Tag(ctx context.Context, name string) error {
	_, err := output(r.asRunagent(ctx, "tag", "--annotate", "--no-sign", "--message", name, "--", name), nil)
	return err
}

// Authors lists, as "Name <email>", the authors of the commits that head has and all of known lack.
func (r Repo) Authors(ctx context.Context, head string, known ...string) ([]string, error) {
	args := []string{"log", "--no-show-signature", "--format=%an <%ae>", "--end-of-options", head}
	for _, commit := range known {
		args = append(args, "^"+commit)
	}
	out, err := r.line(ctx, append(args, "--")...)
	authors := strings.FieldsFunc(out, func(r rune) bool { return r == '\n' })
	slices.Sort(authors)
	return slices.Compact(authors), err
}

// TreeOf returns the id of a commit's tree.
func (r Repo) TreeOf(ctx context.Context, commit string) (string, error) {
	return r.line(ctx, "rev-parse", "--verify", "--end-of-options", commit+"^{tree}")
}
