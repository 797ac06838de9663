package audit

import (
	"crypto/ed25519"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/runagent/runagent/internal/core/statement"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// history is a repository with a first commit, which has the tag start.
type history struct {
	*testing.T
	repo           git.Repo
	trusted, other *statement.Signer
}

func TestMain(m *testing.M) {
	for _, variable := range []string{
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=Dev", "GIT_AUTHOR_EMAIL=dev@example.invalid",
		"GIT_COMMITTER_NAME=Dev", "GIT_COMMITTER_EMAIL=dev@example.invalid",
	} {
		name, value, _ := strings.Cut(variable, "=")
		_ = os.Setenv(name, value) // The names are valid.
	}
	m.Run()
}

func newHistory(t *testing.T, initFlags string) *history {
	h := &history{T: t, repo: git.Repo{Dir: filepath.Join(t.TempDir(), "repo")}}
	h.check(os.Mkdir(h.repo.Dir, 0o755))
	var err error
	h.trusted, err = statement.OwnSigner(ed25519.NewKeyFromSeed(make([]byte, 32)))
	h.check(err)
	h.other, err = statement.OwnSigner(ed25519.NewKeyFromSeed([]byte(strings.Repeat("x", 32))))
	h.check(err)
	h.sh("git init -qb main " + initFlags + "; echo 0 > a; echo 0 > b; commit start; git tag start")
	return h
}

func (h *history) check(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

// sh runs a script, in which `commit MESSAGE` commits all files.
func (h *history) sh(script string) {
	h.Helper()
	cmd := exec.Command("sh", "-ec", `commit() { git add -A; git commit -q --allow-empty -m "$1"; }; `+script)
	cmd.Dir = h.repo.Dir
	if out, err := cmd.CombinedOutput(); err != nil {
		h.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// attest signs HEAD as a contract's landing, and tags it with that name.
func (h *history) attest(contract string, signer *statement.Signer, alter func(*statement.Step, *[]byte)) {
	h.Helper()
	h.sh("git tag -f " + contract)
	chain, err := h.repo.Chain(h.Context(), "HEAD", "", 0)
	h.check(err)
	changes, err := h.repo.Changes(h.Context(), git.Span{From: chain[1].Commit, To: chain[0].Commit})
	h.check(err)
	about := &statement.Statement{Contract: contract, Workers: []statement.Actor{{Role: "worker", Runner: "claude", Model: "model-" + contract}}}
	about.Steps = []statement.Step{{
		Root: chain[len(chain)-1].Commit, Changes: statement.ChangesOf(changes),
		Before: statement.Point{Commit: chain[1].Commit, Tree: chain[1].Tree}, After: statement.Point{Commit: chain[0].Commit, Tree: chain[0].Tree},
	}}
	if alter != nil {
		alter(&about.Steps[0], nil)
	}
	content, err := about.Sign(signer)
	h.check(err)
	if alter != nil {
		alter(&statement.Step{}, &content)
	}
	h.check(statement.Add(h.Context(), h.repo, []statement.Signed{{Statement: about, Content: content}}))
}

// play takes one step for each line: "land ID SCRIPT", "sign ID" for HEAD with a word on how, or a script.
func (h *history) play(steps string) {
	h.Helper()
	for line := range strings.Lines(steps) {
		words := append(strings.SplitN(strings.TrimSpace(line), " ", 3), "", "")
		switch {
		case words[0] == "land":
			h.sh(words[2] + "; commit '" + words[1] + "\n\nRunagent-Contract: " + words[1] + "'")
			h.attest(words[1], h.trusted, nil)
		case words[0] != "sign":
			h.sh(line)
		case words[2] == "by another":
			h.attest(words[1], h.other, nil)
		default:
			h.attest(words[1], h.trusted, func(step *statement.Step, content *[]byte) {
				step.ByLines = words[2] == "by lines"
				if words[2] == "and edit" && content != nil { // It swaps two letters of the signature.
					at := strings.Index(string(*content), `"sig":"`) + 7
					(*content)[at] = map[bool]byte{true: 'B', false: 'A'}[(*content)[at] == 'A']
				}
			})
		}
	}
}

// audit sums a report up, oldest commit first, and then gives the reasons.
func (h *history) audit(req Request) (proofs, reasons string) {
	h.Helper()
	req.Repo = h.repo
	req.Keys = append(req.Keys, h.trusted.Key)
	report, err := Run(h.Context(), req)
	if report == nil {
		h.Fatal(err)
	}
	for _, c := range report.Commits {
		proofs = strings.TrimSpace(strings.TrimSuffix(fmt.Sprint(c.Proof, ":", c.Contract, c.Person), ":") + " " + proofs)
	}
	if refused := strings.Contains(proofs, "none") || req.Strict && strings.Contains(proofs, "change"); refused != (err != nil) {
		h.Errorf("%s came with the error %v", proofs, err)
	}
	return proofs, fmt.Sprint(schema.Reasons(err))
}

const (
	landX = "land x echo 1 > a\n"
	// aside leaves x on no branch, and main at the start.
	aside = landX + "git reset -q --hard start\n"
	// moved is aside, with main moved on by y.
	moved = aside + "land y echo 1 > b\n"
	// pulled has y on main, which then merges x and z.
	pulled = landX + "land z echo 2 > a\ngit reset -q --hard start\nland y echo 1 > b\ngit merge -q z -m Merge"
	// backToX, with a second parent and a bracket, fast-forwards main to a merge that looks like the step to x.
	backToX = "git merge -q --ff-only $(git commit-tree x^{tree} -m Merge -p start -p "
	pin     = "git update-index --add --cacheinfo 160000,"
)

func TestProofs(t *testing.T) {
	for i, c := range []struct{ name, steps, revisions, want, reason string }{
		{"fast-forwards", landX + "land y rm b; ln -s a 'é\"\377'", "start..", "tree:x tree:y", ""},
		{"back to the root", landX, "", "none tree:x", "first commit"},
		{"a gap does not end the walk", landX + "echo 1 > c; commit mine\nland y echo 1 > b", "start..", "tree:x none tree:y", "[c]"},
		{"a merge commit", aside + "git merge -q --no-ff x -m Merge", "start..", "tree:x", ""},
		{"a squash", aside + "git merge -q --squash x; commit Squash", "start..", "tree:x", ""},
		{"a rebase", moved + "git cherry-pick x", "start..", "tree:y change:x", ""},
		{"a merge on a moved base", moved + "git merge -q x -m Merge", "HEAD~1..", "change:x", ""},
		{"a rebase of two", landX + "land z echo 2 > a\ngit reset -q --hard start\nland y echo 1 > b\ngit cherry-pick x z", "HEAD~1..", "change:z", ""},
		{"a squash of two", landX + "land z echo 2 > a; echo 1 > c\ngit reset -q --soft start; commit Squash", "start..", "change:z", ""},
		{"merged by lines", "echo 1 > a; commit x\nsign x by lines", "start..", "change:x", ""},
		{"landed again under a new contract", landX + "land undo echo 0 > a\nland again echo 1 > a", "start..", "tree:x tree:undo tree:again", ""},

		{"other blobs under a copied trailer", aside + "echo 2 > a; git commit -qa -C x", "start..", "none", "differs from the statement of x in these files [a]"},
		{"a copied trailer", landX + "echo 1 > c; git add c; git commit -q -C x", "x..", "none", "trailer proves nothing"},
		{"an extra file in a squash", aside + "git merge -q --squash x; echo 1 > c; commit Squash", "start..", "none", "[c]"},
		{"an extra file in a merge", moved + "git merge -q --no-commit x; echo 1 > c; commit Merge", "y..", "none", "[c]"},
		{"half of a change", "land x echo 1 > a; echo 1 > b\ngit reset -q --hard start; echo 1 > a; commit Half", "start..", "none", "[a]"},
		{"a mode", aside + "echo 1 > a; chmod +x a; commit x", "start..", "none", "[a]"},
		{"whitespace", aside + "echo '1 ' > a; commit x", "start..", "none", "[a]"},
		{"a pin that .gitmodules hides", `printf '[submodule "s"]\npath = s\nignore = all\n' > .gitmodules; commit Modules; git tag base` + "\n" + landX +
			pin + strings.Repeat("1", 40) + ",s; git commit -q --amend -C x", "base..", "none", "[s]"},
		{"an earlier tree", landX + "land y echo 1 > b\necho 0 > b; commit Back", "y..", "none", noStatement},
		{"an empty folder", moved + `git cherry-pick x; tree=$({ git ls-tree HEAD; printf '040000 tree %s\tc\n' $(git mktree < /dev/null); } | git mktree); ` +
			"git reset -q $(git commit-tree -p y -m x $tree)", "y..", "none", "[c]"},
		{"folders come and go", "land x mkdir -p d/e; echo 1 > d/e/f\nland y rm -r d; echo 1 > d\nland z rm d; mkdir d; echo 1 > d/f", "start..", "tree:x tree:y tree:z", ""},
		{"a pull that merges", pulled, "start..", "tree:y change:z", ""},
		{"a pull that merges the range's start", pulled, "z..", "tree:y change:z", ""},
		{"a pull that merges past the range's start", pulled, "x..", "tree:y change:z", ""},
		{"a merge that goes back", landX + "land y echo 1 > b\n" + backToX + "y)", "start..", "none", "does not keep what they made of these files"},
		{"a merge that goes back behind a revert", landX + "land y echo 1 > b\ngit revert --no-edit y; " + backToX + "HEAD)", "start..", "none", "[b]"},
		{"a merge that drops a person's commit", landX + "echo 1 > b; commit Mine; git tag before; " + backToX + "before)", "before..", "none", "where the range starts"},
		{"a merge that drops a person's revert", landX + "git revert --no-edit x; git tag before; " + backToX + "before)", "before..", "none", "where the range starts"},
		{"a branch that only ends like the evidence's", landX + "git update-ref refs/remotes/up/my/runagent-evidence runagent-evidence; git branch -qD runagent-evidence",
			"start..", "none", "there is no branch"},
		{"a remote with a slash", landX + "git remote add up/my ../none; git update-ref refs/remotes/up/my/runagent-evidence runagent-evidence; git branch -qD runagent-evidence",
			"start..", "tree:x", ""},
		{"an empty commit", landX + "commit Nothing", "x..", "none", "changes no file"},
		{"a second use", landX + "git revert --no-edit x; git cherry-pick x", "start..", "tree:x none none", "counts only once"},
		{"a second use, after the range's start", moved + "git cherry-pick x; git revert --no-edit x; git cherry-pick x", "HEAD~1..", "none", "counts only once"},
		{"a second use after a squash of two", landX + "land z echo 1 > c\ngit reset -q --soft start; commit Squash; git revert --no-edit z; git cherry-pick z",
			"HEAD~1..", "none", "counts only once"},
		{"two signatures are one proof", aside + "git checkout -q x\nsign x\ngit checkout -q main; git merge -q --squash x; commit S; git revert --no-edit x; git cherry-pick x",
			"start..", "tree:x none none", ""},
		{"the same change before its proof", "echo 1 > a; commit Mine; echo 0 > a; commit Undo\n" + landX + "git commit -q --amend -m Squashed",
			"start..", "none none tree:x", "a later step"},
		{"another repository", landX + "git checkout -q --orphan other start; echo 1 > c; commit Other; git cherry-pick x", "HEAD~1..", "none", "another repository"},
		{"another key", "echo 1 > a; commit x\nsign x by another", "start..", "none", "another key"},
		{"another key's statement does not hide ours", landX + "git commit -q --amend -m Squashed\nsign x by another", "start..", "tree:x", ""},
		{"an edited statement", "echo 1 > a; commit x\nsign x and edit", "start..", "none", "was edited"},
		{"a statement that was not pushed", landX + "git tag old runagent-evidence\nland y echo 1 > b\ngit branch -f runagent-evidence old",
			"start..", "tree:x none", "has no statement of y"},
		{"a rebase that combines two changes to a file", "seq 9 > a; commit List; git tag base\nland x sed -i s/1/one/ a\ngit reset -q --hard base\n" +
			"land y sed -i s/9/nine/ a\ngit cherry-pick x", "base..", "tree:y none", "statement of x is about other content"},
		{"a replacement ref", aside + "echo 2 > a; commit Mine; git replace HEAD x", "start..", "none", "[a]"},
		{"no evidence branch", landX + "git branch -qD runagent-evidence", "start..", "none", "there is no branch runagent-evidence"},
		{"a branch under a remote", landX + "git update-ref refs/remotes/up/runagent-evidence runagent-evidence; git branch -qD runagent-evidence\nland y echo 1 > b",
			"start..", "tree:x tree:y", ""},
		{"a shallow clone", landX + "land y echo 1 > b\ngit rev-parse x > .git/shallow", "", "none tree:y", "this clone is shallow"},
		{"a shallow clone that may hide a use", moved + "commit Gap; git cherry-pick x; git rev-parse y > .git/shallow", "HEAD~1..", "none", "may have used"},
	} {
		if i%4 != 0 && os.Getenv("CI") == "" { // A plain `go test` has time only for a sample.
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			h := newHistory(t, "")
			h.play(c.steps)
			if got, reasons := h.audit(Request{Range: c.revisions}); got != c.want || !strings.Contains(reasons, c.reason) {
				t.Errorf("got %q, want %q and %q in: %s", got, c.want, c.reason, reasons)
			}
		})
	}
}

func TestNotes(t *testing.T) {
	t.Parallel()
	h := newHistory(t, "")
	h.play("echo 1 > a; commit x\nsign x by another\necho 1 > b; commit y\nsign y by another\ngit reset -q --soft start; commit Squash")
	for revisions, want := range map[string]string{"start..": h.other.Fingerprint, "main..start": "nothing was audited"} {
		report, _ := Run(t.Context(), Request{Repo: h.repo, Range: revisions, Keys: []statement.Key{h.trusted.Key}})
		if len(report.Notes) != 1 || !strings.Contains(report.Notes[0], want) {
			t.Errorf("%s has the notes %q, want %q", revisions, report.Notes, want)
		}
	}
}

func TestTagCannotChooseTheRange(t *testing.T) {
	t.Parallel()
	h := newHistory(t, "")
	h.play(landX + "echo 2 > a; commit Mine; git config core.warnAmbiguousRefs false; git tag main x; git update-ref refs/tags/HEAD x")
	if _, err := Run(t.Context(), Request{Repo: h.repo, Range: "start..main", Keys: []statement.Key{h.trusted.Key}}); !strings.Contains(fmt.Sprint(err), "ambiguous") {
		t.Errorf("got %v", err)
	}
	for _, revisions := range []string{"start..", "start..refs/heads/main"} {
		if got, reasons := h.audit(Request{Range: revisions}); got != "tree:x none" {
			t.Errorf("%s gave %q: %s", revisions, got, reasons)
		}
	}
}

func TestStrictAndSHA256(t *testing.T) {
	t.Parallel()
	h := newHistory(t, "--object-format=sha256")
	h.play(moved + "git cherry-pick x")
	if got, reasons := h.audit(Request{Range: "start..", Strict: true}); got != "tree:y change:x" || !strings.Contains(reasons, "another base") {
		t.Errorf("got %q: %s", got, reasons)
	}
}

func TestPersons(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("ssh-keygen"); err != nil {
		t.Skip(err)
	}
	h := newHistory(t, "")
	h.sh(`for key in dev stranger; do ssh-keygen -q -t ed25519 -N '' -f ../$key; done
		git config gpg.format ssh; git config user.signingKey ../dev; git config commit.gpgSign true
		echo 1 > a; GIT_COMMITTER_DATE=2001-01-01T00:00:00Z commit Mine
		echo 2 > a; commit 'Squash

    runagent-contract: x'
		echo 3 > a; git -c user.signingKey=../stranger commit -qam Theirs
		echo 4 > a; commit Honest; git reset -q --hard $(git cat-file commit HEAD | sed s/Honest/Forged/ | git hash-object -t commit -w --stdin)`)
	public, err := os.ReadFile(filepath.Join(h.repo.Dir, "../dev.pub"))
	h.check(err)
	for options, want := range map[string]string{
		"": "person:dev@example.invalid", `namespaces="file,g*",valid-after="20000101"`: "person:dev@example.invalid",
		`namespaces="file"`: "none", `namespaces="*,!git"`: "none", `valid-before="20020101Z"`: "none", `valid-after="29990101"`: "none", "cert-authority": "none",
	} {
		var signers Signers
		h.check(signers.Add("# The team\n\ndev@example.invalid "+options+" "+string(public), time.Now()))
		got, reasons := h.audit(Request{Range: "start..", Signers: signers})
		if got != want+" none none none" || !strings.Contains(reasons, "does not verify") || !strings.Contains(reasons, "does not list") {
			t.Errorf("with %q, got %q: %s", options, got, reasons)
		}
	}
	for _, line := range []string{string(public), "dev unknown " + string(public), `dev valid-before="soon" ` + string(public), "dev"} {
		if err := new(Signers).Add("\n"+line, time.Now()); err == nil || !strings.Contains(err.Error(), "line 2") {
			t.Errorf("%q gave %v", line, err)
		}
	}
}

func TestLines(t *testing.T) {
	t.Parallel()
	h := newHistory(t, "")
	h.sh("git config blame.ignoreRevsFile missing")
	h.play("land x seq 3 >> a\necho 1 > c; commit Elsewhere\nland y git mv a 'é d'; echo end >> 'é d'")
	report, err := Run(t.Context(), Request{Repo: h.repo, Range: "start..", Keys: []statement.Key{h.trusted.Key}, Path: "é d"})
	h.check(err)
	var got []string
	for _, lines := range report.Lines {
		got = append(got, fmt.Sprint(lines.First, "-", lines.Last, " ", lines.Proof))
		for _, l := range lines.Landings {
			got = append(got, l.Workers[0].Model)
		}
	}
	if want := "1-1 |2-4 tree|model-x|5-5 tree|model-y"; strings.Join(got, "|") != want || len(report.Commits) != 2 {
		t.Errorf("got %q and %d commits, want %q and 2", got, len(report.Commits), want)
	}
}

func TestBranchPastALimitIsRefused(t *testing.T) {
	const name = "x.0123456789ab.0.json"
	for what, tree := range map[string]string{
		"more than 16 MiB": `tree=$(printf '100644 blob %s\t` + name + `' $(head -c 17000000 /dev/zero | git hash-object -w --stdin) | git mktree)`,
		"paths are too long": `tree=$(git mktree < /dev/null)
			for depth in $(seq 4); do tree=$(for n in $(seq 12); do printf '040000 tree %s\t%0900d\n' $tree $n; done | git mktree); done`,
		"files and folders": `tree=$(git mktree < /dev/null)
			for depth in $(seq 10); do tree=$(for n in $(seq 10); do printf '040000 tree %s\t%s\n' $tree $n; done | git mktree); done`,
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			h := newHistory(t, "")
			h.sh(tree + "; git branch runagent-evidence $(git commit-tree -m Large $tree)")
			if _, err := Run(t.Context(), Request{Repo: h.repo}); err == nil || schema.Reasons(err)[0].Code != schema.InvalidInput || !strings.Contains(err.Error(), what) {
				t.Errorf("got %v", err)
			}
		})
	}
}

// TestShare has two clones push in turn, after someone has overwritten a statement on the remote.
func TestShare(t *testing.T) {
	t.Parallel()
	first := newHistory(t, "")
	first.sh("git clone -q --bare . ../remote; git remote add origin ../remote; git clone -q ../remote ../second")
	second := *first
	second.repo.Dir = filepath.Join(first.repo.Dir, "../second")
	share := func(h *history, want bool) {
		t.Helper()
		if pushed, err := statement.Share(t.Context(), h.repo, git.Peer{Name: "origin"}); err != nil || pushed != want {
			t.Fatalf("pushed is %v: %v", pushed, err)
		}
	}
	share(first, false)
	first.play(landX)
	second.play("land y echo 1 > b")
	share(first, true)
	share(&second, true)
	share(first, false)
	first.sh(`git clone -qb runagent-evidence ../remote ../vandal; cd ../vandal; echo junk > "$(find . -name 'x.*')"; git commit -qam Junk; git push -q`)
	share(first, true)
	share(&second, false)
	second.sh("git pull -q --rebase ../repo main")
	if got, reasons := second.audit(Request{Range: "start.."}); got != "tree:x change:y" {
		t.Errorf("got %q: %s", got, reasons)
	}
}
