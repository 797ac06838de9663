package campaign

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/sandbox"
)

// sealedFixture opens a campaign in a SHA-256 repository that has a submodule.
func sealedFixture(t *testing.T, config string) *Campaign {
	t.Helper()
	if err := sandbox.CanSeal(t.Context()); err != nil {
		t.Skip(err)
	}
	work := sandbox.Resolve(t.TempDir())
	t.Setenv("HOME", work+"/home")
	t.Setenv("XDG_STATE_HOME", "")
	t.Setenv("PATH", "/usr/bin:/bin")
	script := exec.Command("sh", "-ec", `mkdir -p home sub repo/campaign; git config --global user.name T; git config --global user.email t@example.invalid
		cd sub; git init -q --object-format=sha256; echo .env > .gitignore; git add .; git commit -qm Inner
		cd ../repo; git init -q --object-format=sha256; git -c protocol.file.allow=always submodule -q add ../sub
		printf 'version: 1\nrepos: {r: .}\nroles: {r: {kind: reviewer, runner: command, command: [sh], sandbox: none}}\n%s\n' "$1" > campaign/campaign.yaml; git add .gitmodules; git commit -qm Outer
		echo planted > sub/.env; git -C sub remote set-url origin https://me:planted@forge.invalid/r`, "sh", config)
	script.Dir = work
	if out, err := script.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	c, err := Open(work + "/repo")
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func sealedShell(t *testing.T, c *Campaign, in Confinement, dir, script string) string {
	t.Helper()
	var out strings.Builder
	if exit, _, err := c.Shell(t.Context(), in, dir, script, &out); exit != 0 || err != nil {
		t.Fatalf("%s: exit %d, %v: %s", script, exit, err, &out)
	}
	return strings.TrimSpace(out.String())
}

func TestForkIsSealedAndSharesNoCache(t *testing.T) {
	c := sealedFixture(t, "sandbox: none\nwritable: [~/.m2]")
	fork := state.InFolder(&State{ID: "pr", Pull: &Pull{Fork: true}}, os.Getenv("HOME")+"/.local/state/runagent/repo/pr")
	folder, _ := c.Folder(fork)
	for _, role := range []string{"", "r"} {
		in, err := c.Confine(t.Context(), fork, role)
		if in.Name != "sealed" || err != nil {
			t.Fatalf("role %q gets %q, %v", role, in.Name, err)
		}
		if cache := sealedShell(t, c, in, "/", `mkdir -p "$GOCACHE" ~/.m2; echo > ~/.m2/jar; echo "$GOCACHE"`); !sandbox.Within(folder, cache) {
			t.Errorf("the cache %s is not the contract's own", cache)
		}
	}
	if _, err := os.Stat(filepath.Join(os.Getenv("HOME"), ".m2", "jar")); err == nil {
		t.Error("a fork wrote the user's cache")
	}
}

func TestSealedCheckoutHasHistoryAndNoSecret(t *testing.T) {
	c := sealedFixture(t, "")
	in, err := c.Seal(t.Context(), &State{}, "", SeesCheckouts)
	if err != nil {
		t.Fatal(err)
	}
	const script = `git log --format=%s; git -C sub log --format=%s; git status --short; grep -rs planted . || echo none`
	if got := sealedShell(t, c, in, c.Home, script); got != "Outer\nInner\nnone" {
		t.Errorf("got %q", got)
	}
}

func TestOwnTokenIsWithheldUnderAnInheritedName(t *testing.T) {
	c := sealedFixture(t, "sandbox: sealed")
	t.Setenv("LC_SLACK", "planted")
	c.Config.Digest.TokenEnv = "LC_SLACK"
	in, err := c.Confine(t.Context(), &State{}, "")
	if err != nil {
		t.Fatal(err)
	}
	if env := sealedShell(t, c, in, "/", "env"); strings.Contains(env, "planted") {
		t.Errorf("got %s", env)
	}
}
