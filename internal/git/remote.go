package git

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Remote is a repository's address over HTTP, and who asks.
type Remote struct{ URL, User, Password string }

// reach keeps the password out of the arguments, the repository and the user's credential helper,
// and sends it to no other address.
func (r Repo) reach(ctx context.Context, remote Remote, args ...string) (string, error) {
	cmd := r.writing(ctx, append([]string{
		"--config-env=http.extraHeader=RUNAGENT_GIT_HEADER", "-c", "credential.helper=", "-c", "http.followRedirects=false",
		"-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=60",
	}, args...)...)
	cmd.Env = append(cmd.Env, "GIT_ASKPASS=true",
		"RUNAGENT_GIT_HEADER=Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte(remote.User+":"+remote.Password)))
	out, err := output(cmd, nil)
	return out, onOneLine(ctx, err)
}

// onOneLine joins the lines of an error, as a server's cause may be on any of them.
func onOneLine(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	return errors.New(strings.Join(strings.Fields(strings.ReplaceAll(err.Error(), "remote:", "")), " "))
}

// RemoteFor returns the name of a remote whose address ends in repo, a lowercase "owner/name", or "".
func (r Repo) RemoteFor(ctx context.Context, repo string) string {
	out, _ := r.line(ctx, "remote", "--verbose") // Without an answer, there is none.
	for line := range strings.Lines(out) {
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		address := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(fields[1]), "/"), ".git")
		if strings.HasSuffix(address, "/"+repo) || strings.HasSuffix(address, ":"+repo) {
			return fields[0]
		}
	}
	return ""
}

// RemoteAddresses lists the addresses of the remotes, origin's first. They may hold passwords.
func (r Repo) RemoteAddresses(ctx context.Context) (addresses []string) {
	out, _ := r.line(ctx, "remote", "--verbose") // Without an answer, there are none.
	for line := range strings.Lines(out) {
		switch fields := strings.Fields(line); {
		case len(fields) < 3 || fields[2] != "(fetch)":
		case fields[0] == "origin":
			addresses = slices.Insert(addresses, 0, fields[1])
		default:
			addresses = append(addresses, fields[1])
		}
	}
	return addresses
}

// Fetch points ref at a remote's ref or commit, and returns the commit. It changes no other ref.
func (r Repo) Fetch(ctx context.Context, from Remote, source, ref string) (string, error) {
	_, err := r.reach(ctx, from, "fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--no-recurse-submodules", "--", from.URL, "+"+source+":"+ref)
	if err != nil {
		return "", err
	}
	return r.line(ctx, "rev-parse", "--verify", "--end-of-options", ref+"^{commit}")
}

// RemoteTip returns the commit of a remote's branch, or "" if it has no such branch.
func (r Repo) RemoteTip(ctx context.Context, from Remote, branch string) (string, error) {
	out, err := r.reach(ctx, from, "ls-remote", "--", from.URL, "refs/heads/"+branch)
	for line := range strings.Lines(out) {
		if commit, ok := strings.CutSuffix(line, "\trefs/heads/"+branch+"\n"); ok {
			return commit, err
		}
	}
	return "", err
}

// Push sets a remote's branch to a commit, only if it is still at was; "" means that it must not exist.
// The LFS objects go first: a branch that has pointers without them cannot be cloned.
func (r Repo) Push(ctx context.Context, to Remote, commit, branch, was string) error {
	ref := "refs/heads/" + branch
	if err := r.pushLFS(ctx, to, commit, ref); err != nil {
		return fmt.Errorf("nothing was pushed, as the LFS objects could not be uploaded: %w", err)
	}
	_, err := r.reach(ctx, to, "push", "--quiet", "--no-follow-tags", "--no-signed", "--recurse-submodules=no", "--force-with-lease="+ref+":"+was, "--", to.URL, commit+":"+ref)
	return err
}
