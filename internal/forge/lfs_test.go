package forge_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/forge/forgetest"
	"github.com/runagent/runagent/internal/git"
)

// lfsClone is a repository that uses LFS, with the main branch of a forge's.
type lfsClone struct {
	git.Repo
	t *testing.T
}

func newLFSClone(t *testing.T, from git.Remote) lfsClone {
	c := lfsClone{git.Repo{Dir: t.TempDir()}, t}
	c.sh("git init -q; git lfs install --local --skip-repo; git config user.name Test; git config user.email test@example.invalid")
	tip, err := c.Fetch(t.Context(), from, "refs/heads/main", "refs/heads/fetched")
	if err != nil {
		t.Fatal(err)
	}
	c.sh("git checkout -q --detach " + tip)
	return c
}

func (c lfsClone) sh(script string) string {
	c.t.Helper()
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir = c.Dir
	out, err := cmd.Output()
	if err != nil {
		c.t.Fatalf("%s: %v", script, err)
	}
	return strings.TrimSpace(string(out))
}

func (c lfsClone) commit(script string) string {
	return c.sh(script + "; git add -A; git commit -qm Change; git rev-parse HEAD")
}

func TestLFSObjectsGoBeforeTheBranch(t *testing.T) {
	w, ctx := forgetest.Gitea(t), t.Context()
	path := "/usr/bin:/bin"
	for _, program := range []string{"git", "git-lfs"} {
		found, err := exec.LookPath(program)
		if err != nil {
			t.Skip(program, "is not installed")
		}
		path = filepath.Dir(found) + ":" + path
	}
	t.Setenv("PATH", path)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	repo := w.NewRepo(map[string]string{"art/.gitattributes": "*.png filter=lfs -text\n"})
	builder, err := forge.New(forge.Options{Kind: w.Kind(), URL: w.URL(), Token: w.Token("builder")})
	if err != nil {
		t.Fatal(err)
	}
	reached, err := builder.Remote(ctx, repo)
	if err != nil {
		t.Fatal(err)
	}
	remote := reached.Remote
	var asked, authorized atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		if r.Header.Get("Authorization") != "" {
			authorized.Add(1)
		}
		w.Header().Set("Lfs-Authenticate", "Basic")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer other.Close()

	own := newLFSClone(t, remote)
	first, head := own.commit("echo first > art/a.png"), own.commit("echo second > art/a.png")
	settings := own.sh("cat .git/config")
	// The checkout's own file must not lead the upload astray either.
	own.sh("git config -f .lfsconfig lfs.url " + other.URL + "; git config -f .lfsconfig lfs.allowincompletepush true")
	if err := own.Push(ctx, remote, head, "offer", ""); err != nil {
		t.Fatal(err)
	}
	fresh := newLFSClone(t, remote)
	if _, err := fresh.Fetch(ctx, remote, "refs/heads/offer", "refs/runagent/offer"); err != nil {
		t.Fatal(err)
	}
	for commit, want := range map[string]string{first: "first", head: "second"} {
		if err := fresh.FetchLFS(ctx, remote, commit); err != nil {
			t.Fatal(err)
		}
		if got := fresh.sh("git checkout -q " + commit + "; cat art/a.png"); got != want {
			t.Errorf("a clone has %q in place of %q", got, want)
		}
	}

	refused := func(commit, cause string) {
		t.Helper()
		if err := own.Push(ctx, remote, commit, "offer", head); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %q, got %v", cause, err)
		}
		if tip, err := own.RemoteTip(ctx, remote, "offer"); tip != head {
			t.Fatalf("the branch is at %s, %v", tip, err)
		}
	}
	next := own.sh("echo third > art/b.png; git add art; git commit -qm Third; git rev-parse HEAD")
	redirected := own.commit(":")
	own.sh("git checkout -q " + next + "; git config -f .lfsconfig lfs.allowincompletepush true")
	refused(redirected, "names the server")
	if asked.Load() > 0 {
		t.Error("a server that only the work names was asked")
	}
	w.Traffic().Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "/info/lfs/") {
			http.Redirect(w, r, other.URL+r.URL.Path, http.StatusTemporaryRedirect)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	refused(next, "nothing was pushed")
	w.Traffic().Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "/info/lfs/") {
			r.SetBasicAuth("builder", "expired")
		}
		next.ServeHTTP(w, r)
	})
	refused(next, "does not accept the token")
	w.Traffic().Intercept(nil)
	if now := own.sh("cat .git/config"); now != settings {
		t.Errorf("the configuration became:\n%s", now)
	}
	own.sh("git config lfs.url " + other.URL)
	before := asked.Load()
	refused(redirected, "nothing was pushed")
	if asked.Load() == before || authorized.Load() > 0 {
		t.Errorf("another server was asked %d times, %d of them with a password", asked.Load(), authorized.Load())
	}
	own.sh("git config --unset lfs.url; rm -r art/b.png .git/lfs/objects")
	refused(next, fmt.Sprintf("%x", sha256.Sum256([]byte("third\n"))))
	if files := own.sh("grep -rl " + remote.Password + ` .git "$HOME" || :`); files != "" {
		t.Errorf("the token is in %s", files)
	}
}
