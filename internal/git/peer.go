package git

import (
	"context"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

// Peer is another repository with which a branch is shared: one of the user's remotes, reached with the
// user's own credentials, or else an address.
type Peer struct {
	Name string
	Remote
}

func (r Repo) ask(ctx context.Context, peer Peer, command []string, refs ...string) (string, error) {
	if peer.Name == "" {
		return r.reach(ctx, peer.Remote, slices.Concat(command, []string{"--", peer.URL}, refs)...)
	}
	out, err := output(r.writing(ctx, slices.Concat(command, []string{"--", peer.Name}, refs)...), nil)
	if err != nil && ctx.Err() == nil {
		return out, &peerError{onOneLine(ctx, err), shellquote.Join("git", "-C", r.Dir, "ls-remote", "--heads", "--", peer.Name)}
	}
	return out, err
}

// peerError is a failure to reach one of the user's remotes.
type peerError struct {
	error
	next string
}

// Next returns a command that shows whether the remote answers, and may ask for a password.
func (e *peerError) Next() string { return e.next }

// FetchShared points ref at the peer's branch and returns the commit, or "" if it has no such branch.
func (r Repo) FetchShared(ctx context.Context, from Peer, branch, ref string) (string, error) {
	out, err := r.ask(ctx, from, []string{"ls-remote"}, "refs/heads/"+branch)
	if err != nil || !strings.Contains(out, "\trefs/heads/"+branch+"\n") {
		return "", err
	}
	fetch := []string{"fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap="}
	if _, err := r.ask(ctx, from, fetch, "+refs/heads/"+branch+":"+ref); err != nil {
		return "", err
	}
	return r.RefTip(ctx, ref)
}

// PushShared fast-forwards the peer's branch to a commit.
func (r Repo) PushShared(ctx context.Context, to Peer, commit, branch string) error {
	_, err := r.ask(ctx, to, []string{"push", "--quiet", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"}, commit+":refs/heads/"+branch)
	return err
}

// Remotes lists the names of the remotes. First come the one to which git would push the branch, and origin.
func (r Repo) Remotes(ctx context.Context, branch string) ([]string, error) {
	out, err := r.line(ctx, "remote")
	if err != nil {
		return nil, err
	}
	settings, err := r.config(ctx)
	names := strings.Fields(out)
	for _, preferred := range []string{
		"origin", settings.get("branch." + branch + ".remote"), settings.get("remote.pushdefault"), settings.get("branch." + branch + ".pushremote"),
	} {
		if i := slices.Index(names, preferred); i >= 0 {
			names = slices.Insert(slices.Delete(names, i, i+1), 0, preferred)
		}
	}
	return names, err
}

// PathSetting returns a path from the user's git configuration, or "".
func (r Repo) PathSetting(ctx context.Context, key string) (string, error) {
	if settings, err := r.config(ctx); err == nil && settings.get(strings.ToLower(key)) == "" { // That answer is usually at hand.
		return "", nil
	}
	if all, err := r.config(ctx); err == nil && all.get(strings.ToLower(key)) == "" { // That usually starts no git.
		return "", nil
	}
	return r.userSetting(ctx, "path", key)
}
