package git

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

// FetchLFS downloads the LFS objects that a checkout of a commit needs, and that the repository lacks.
// Where the commit has no use for LFS, it costs one local command.
func (r Repo) FetchLFS(ctx context.Context, from Remote, commit string) error {
	if uses, err := r.usesLFS(ctx, commit); err != nil || !uses {
		return err
	}
	server, err := r.lfsServer(ctx, from, commit, "lfs.url", "remote.origin.lfsurl")
	if err == nil {
		_, err = r.lfs(ctx, from, server, "", "fetch", from.URL, commit)
	}
	if err != nil {
		return fmt.Errorf("download the LFS objects of %.12s: %w", commit, onOneLine(ctx, err))
	}
	return nil
}

// pushLFS uploads the LFS objects of all the commits that a push of this one brings to a branch. It does
// the work of LFS's pre-push hook, which like all hooks is off.
func (r Repo) pushLFS(ctx context.Context, to Remote, commit, ref string) error {
	if uses, err := r.usesLFS(ctx, commit); err != nil || !uses {
		return err
	}
	bases, err := r.sharedWith(ctx, to, commit, ref)
	if err != nil {
		return err
	}
	var updates strings.Builder
	for _, base := range bases {
		fmt.Fprintln(&updates, commit, commit, ref, base)
	}
	prePush := func(server string, flags ...string) (string, error) {
		args := slices.Concat([]string{"pre-push"}, flags, []string{to.URL, to.URL})
		return r.lfs(ctx, to, server, updates.String(), args...)
	}
	server, err := r.lfsServer(ctx, to, commit, "lfs.pushurl", "remote.origin.lfspushurl", "lfs.url", "remote.origin.lfsurl")
	if err != nil {
		if due, dryErr := prePush(lfsOf(to), "--dry-run"); dryErr == nil && due == "" {
			return nil // With nothing to upload, the server does not matter.
		}
		return err
	}
	if said, err := prePush(server); err != nil {
		return onOneLine(ctx, fmt.Errorf("%.2000s %w", said, err)) // It lists missing objects on stdout.
	}
	return nil
}

// usesLFS reports whether a commit's attributes name the LFS filter, and LFS is installed. Without
// the program, git has made no pointer here and replaces none.
func (r Repo) usesLFS(ctx context.Context, commit string) (bool, error) {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		return false, nil
	}
	_, err := output(r.writing(ctx, "--no-literal-pathspecs", "grep", "--quiet", "--fixed-strings", "-e", "filter=lfs",
		commit, "--", ":(top,glob)**/.gitattributes"), nil)
	if saidNo(err) {
		return false, nil
	}
	return err == nil, err
}

// sharedWith returns the newest ancestors of a commit that are on the remote's branches other than ref,
// or else the id of all zeros. What ref has already may have been pushed without its objects.
func (r Repo) sharedWith(ctx context.Context, remote Remote, commit, ref string) (bases []string, err error) {
	heads, err := r.reach(ctx, remote, "ls-remote", "--heads", "--", remote.URL)
	if err != nil {
		return nil, err
	}
	revisions := []string{commit}
	for line := range strings.Lines(heads) {
		if tip, name, _ := strings.Cut(strings.TrimSpace(line), "\t"); name != ref {
			revisions = append(revisions, "^"+tip)
		}
	}
	list := r.command(ctx, "rev-list", "--boundary", "--ignore-missing", "--stdin")
	listed, err := output(list, strings.NewReader(strings.Join(revisions, "\n")+"\n"))
	for _, line := range strings.Fields(listed) {
		if base, isBoundary := strings.CutPrefix(line, "-"); isBoundary {
			bases = append(bases, base)
		}
	}
	if bases == nil && listed != "" {
		bases = []string{strings.Repeat("0", len(commit))}
	}
	return bases, err
}

// lfsOf is the address of a remote's own LFS server.
func lfsOf(remote Remote) string { return remote.URL + "/info/lfs" }

// lfsServer returns where a clone of a commit keeps its LFS objects: at the first of the keys that is set, or
// else with the remote. An agent may have written the commit's .lfsconfig, so another server than the remote's
// counts only if the user's own configuration or checkout names it too.
func (r Repo) lfsServer(ctx context.Context, remote Remote, commit string, keys ...string) (string, error) {
	setIn := func(source ...string) string {
		for _, key := range keys {
			// A missing file is no different from a missing key.
			if value, _ := r.line(ctx, slices.Concat([]string{"config"}, source, []string{"--get", key})...); value != "" {
				return strings.TrimRight(value, "/")
			}
		}
		return ""
	}
	own := setIn()
	server := cmp.Or(own, setIn("--no-includes", "--blob", commit+":.lfsconfig"))
	switch {
	case server == "" || strings.EqualFold(server, lfsOf(remote)):
		return lfsOf(remote), nil
	case server == own || server == setIn("--no-includes", "--blob", "HEAD:.lfsconfig"):
		return server, nil
	}
	if address, err := url.Parse(server); err == nil {
		server = address.Redacted()
	}
	return "", fmt.Errorf(".lfsconfig names the server %.100q, which your checkout does not. If you trust it, run `%s`",
		server, shellquote.Join("git", "-C", r.Dir, "config", "lfs.url", server))
}

// lfsHelper answers git's request for a credential from the environment. LFS writes each variable that
// begins with GIT_ to its log when it fails, so the password cannot travel as configuration.
// Once it is turned down there is no more answer, or LFS would try it again without end.
const lfsHelper = `!f() { case $1 in erase) : >"$RUNAGENT_GIT_REFUSED";; get) [ -e "$RUNAGENT_GIT_REFUSED" ] || ` +
	`printf 'username=%s\npassword=%s\n' "$RUNAGENT_GIT_USER" "$RUNAGENT_GIT_PASSWORD";; esac; }; f`

// lfs runs a command of LFS that talks to this server, whatever any .lfsconfig says. The remote's
// own server gets the remote's password, which no other address does. Any other gets the user's own login.
func (r Repo) lfs(ctx context.Context, remote Remote, server, stdin string, args ...string) (string, error) {
	dir, err := os.MkdirTemp("", "runagent-lfs-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	refused := filepath.Join(dir, "refused")
	settings := []string{
		"lfs.url=" + server, "lfs.pushurl=" + server, "lfs." + server + ".locksverify=false",
		"lfs.allowincompletepush=false", "lfs.skipdownloaderrors=false", "lfs.fetchrecentalways=false",
	}
	var login []string
	if address, err := url.Parse(remote.URL); err == nil && server == lfsOf(remote) {
		settings = append(settings, "lfs."+server+".access=basic", // Or LFS finds that out, and saves it in the repository.
			"credential.helper=", "credential."+address.Scheme+"://"+address.Host+".helper="+lfsHelper)
		login = []string{
			"GIT_ASKPASS=", "RUNAGENT_GIT_REFUSED=" + refused, "RUNAGENT_GIT_USER=" + remote.User, "RUNAGENT_GIT_PASSWORD=" + remote.Password,
		}
	}
	var options []string
	for _, setting := range settings {
		options = append(options, "-c", setting)
	}
	cmd := r.writing(ctx, slices.Concat(options, []string{"lfs"}, args)...)
	cmd.Env = append(cmd.Env, login...)
	out, err := output(cmd, strings.NewReader(stdin))
	if err != nil && exists(refused) {
		err = fmt.Errorf("%s does not accept the token: %w", server, err)
	}
	return out, err
}
