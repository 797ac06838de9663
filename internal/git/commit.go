package git

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// ErrNoIdentity means that git has not been told who the user is.
var ErrNoIdentity = errors.New("git has no user.name and user.email")

// ownIdentity signs the commits that nobody authored, and works where the user has no identity.
var ownIdentity = identity(ownName, ownEmail)

const ownName, ownEmail = "runagent", "runagent@localhost"

func identity(name, email string) []string {
	return []string{"GIT_AUTHOR_NAME=" + name, "GIT_AUTHOR_EMAIL=" + email, "GIT_COMMITTER_NAME=" + name, "GIT_COMMITTER_EMAIL=" + email}
}

// asUser keeps git from making up an address from the host's name.
func (r Repo) asUser(ctx context.Context, args ...string) *exec.Cmd {
	if os.Getenv("EMAIL") == "" {
		args = append([]string{"-c", "user.useConfigOnly=true"}, args...)
	}
	return r.writing(ctx, args...)
}

func (r Repo) asRunagent(ctx context.Context, args ...string) *exec.Cmd {
	cmd := r.writing(ctx, args...)
	cmd.Env = append(cmd.Env, ownIdentity...)
	return cmd
}

// identified runs a command that needs an identity, and returns its one line.
func identified(cmd *exec.Cmd, stdin string) (string, error) {
	out, err := output(cmd, strings.NewReader(stdin))
	if err != nil && (strings.Contains(err.Error(), "identity unknown") || strings.Contains(err.Error(), "empty ident name")) {
		return "", fmt.Errorf("%s: %w", cmd.Dir, ErrNoIdentity)
	}
	return strings.TrimSuffix(out, "\n"), err
}

// Person returns the user as git would name a commit's author, "Name <email>", or ErrNoIdentity.
func (r Repo) Person(ctx context.Context) (string, error) {
	ident, err := identified(r.asUser(ctx, "var", "GIT_AUTHOR_IDENT"), "")
	return ident[:strings.LastIndexByte(ident, '>')+1], err
}

// SignError says why git could not sign a commit.
type SignError struct{ Cause string }

func (e *SignError) Error() string { return "git could not sign the commit: " + e.Cause }

// Signs reports whether `git commit` signs here.
func (r Repo) Signs(ctx context.Context) (bool, error) {
	if config, err := r.config(ctx); err != nil || config.get("commit.gpgsign") == "" {
		return false, err
	}
	value, err := r.userSetting(ctx, "bool", "commit.gpgSign")
	return value == "true", err
}

// UserCommit is a commit to make in the user's name.
type UserCommit struct {
	// An empty Parent makes a root commit.
	Tree, Parent, Message string
	// Merges, if set, is a second parent.
	Merges string
	// Fallback, as "Name <email>", stands in where the repository has no identity.
	Fallback string
	Sign     bool
}

// CommitAsUser stores a commit with this repository's own author and committer. It moves no ref.
// A signature that cannot be made is a *SignError.
func (r Repo) CommitAsUser(ctx context.Context, c UserCommit) (string, error) {
	id, err := r.commitTree(ctx, c, nil, c.Parent, c.Merges)
	if errors.Is(err, ErrNoIdentity) && c.Fallback != "" {
		name, email, _ := strings.Cut(strings.TrimSuffix(c.Fallback, ">"), " <")
		id, err = r.commitTree(ctx, c, identity(name, email), c.Parent, c.Merges)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() && c.Sign {
		// Git's words differ by version and format, so the same commit without a signature tells.
		c.Sign = false
		if _, other := r.CommitAsUser(ctx, c); other != nil {
			return "", other
		}
		return "", &SignError{strings.TrimRight(strings.Join(strings.Fields(whatGitSaid(err)), " "), "?.")}
	}
	return id, err
}

// CommitTree stores a commit by "runagent". It moves no ref.
func (r Repo) CommitTree(ctx context.Context, tree, message string, parents ...string) (string, error) {
	if r.store != "" && len(parents) == 1 {
		if id, err := r.objects(0).commit(ctx, tree, message, parents[0]); err == nil {
			return id, nil
		}
	}
	return r.commitTree(ctx, UserCommit{Tree: tree, Message: message}, ownIdentity, parents...)
}

// commitTree passes over an empty parent. It notes what git need not be asked about the commit.
// by holds the variables that replace the user's identity.
func (r Repo) commitTree(ctx context.Context, c UserCommit, by []string, parents ...string) (string, error) {
	args := []string{"-c", "i18n.commitEncoding=UTF-8", "commit-tree"}
	if c.Sign {
		args = append(args, "-S")
	}
	for _, parent := range parents {
		if parent != "" {
			args = append(args, "-p", parent)
		}
	}
	cmd := r.asUser(ctx, append(args, "--", c.Tree)...)
	cmd.Env = append(cmd.Env, by...)
	if c.Sign { // Outside the terminal's process group, a prompt for a passphrase would stop for ever.
		cmd.SysProcAttr = nil
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
		cmd.WaitDelay = time.Second
	}
	id, err := identified(cmd, c.Message)
	if err != nil {
		return "", err
	}
	if listing, known := r.recall(listTree(c.Tree)); known {
		r.remember(listTree(id), listing)
	}
	for _, parent := range parents {
		if isObjectID(parent) {
			r.remember(isAncestor(parent, id), "")
		}
	}
	return id, nil
}

// SaveCommit stores a commit by "runagent", and points ref at it so that git keeps it.
func (r Repo) SaveCommit(ctx context.Context, ref, tree, parent, message string) (string, error) {
	id, err := r.CommitTree(ctx, tree, message, parent)
	if err != nil {
		return "", err
	}
	return id, r.Keep(ctx, ref, id)
}

// Merge merges two commits with exactly that base, whatever their history. Conflicts are left in
// the tree with markers: git's own, or else those of a note that offers both sides. It needs git 2.38.
// No configured merge driver runs, since one may drop either side's change and still report success.
func (r Repo) Merge(ctx context.Context, base, ours, theirs string) (tree string, conflicts []string, err error) {
	// Both sides become children of base, under refs that merge-tree then uses as labels.
	folder := "runagent/merge-" + strings.ToLower(rand.Text()[:8])
	left, right := folder+"/ours", folder+"/theirs"
	defer func() {
		drop := strings.NewReader("delete refs/" + left + "\ndelete refs/" + right + "\n")
		_, _ = output(r.command(context.WithoutCancel(ctx), "update-ref", "--stdin"), drop)
	}()
	for label, commit := range map[string]string{left: ours, right: theirs} {
		if _, err := r.SaveCommit(ctx, "refs/"+label, commit+"^{tree}", base, label+"\n"); err != nil {
			return "", nil, err
		}
	}
	config, err := r.config(ctx)
	if err != nil {
		return "", nil, err
	}
	// A new file stays where it was put, even if the other side moved its folder.
	options := []string{"-c", "merge.directoryRenames=false"}
	for _, s := range config {
		if strings.HasPrefix(s.key, "merge.") && strings.HasSuffix(s.key, ".driver") {
			options = append(options, "--config-env="+s.key+"=RUNAGENT_PLAIN_MERGE")
		}
	}
	merge := r.whole(ctx, append(options, "merge-tree", "--write-tree", "-z", "--no-messages", left, right)...)
	merge.Env = append(merge.Env, "RUNAGENT_PLAIN_MERGE=git merge-file --marker-size=%L -L "+left+" -L base -L "+right+" %A %O %B || exit 1")
	out, err := output(merge, nil)
	fields := splitNUL(out)
	if err == nil && len(fields) == 1 {
		return fields[0], nil, nil
	} else if !saidNo(err) || len(fields) < 2 {
		return "", nil, errors.Join(fmt.Errorf("cannot merge %s and %s", ours, theirs), err)
	}
	unsettled := parseConflicts(fields[1:])
	for _, each := range unsettled {
		conflicts = append(conflicts, each.path)
	}
	if tree, err = r.markConflicts(ctx, fields[0], folder, unsettled); err != nil {
		return "", nil, fmt.Errorf("mark the conflicts of %s and %s: %w", ours, theirs, err)
	}
	return tree, conflicts, nil
}
