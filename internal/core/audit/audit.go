// Package audit tells which commits of a repository's history are proved by a statement, or signed by a
// person. It needs no campaign and no network, and writes nothing. It trusts only the keys that it is given.
package audit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/statement"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// Proof is what stands behind a commit.
type Proof string

// The proofs.
const (
	// Tree says that exactly this step, from that tree to this one, was checked and approved.
	Tree Proof = "tree"
	// Change says that this very change was, but on another base; or that it was merged by lines or by hand.
	Change Proof = "change"
	// Person says that there is no statement, but the signature of an allowed signer.
	Person Proof = "person"
	None   Proof = "none"
)

// Request says what to audit, and whom to trust.
type Request struct {
	Repo git.Repo
	// Range is A..B, or a revision from which to go back to the root. "" is HEAD.
	Range   string
	Keys    []statement.Key
	Signers Signers
	// Strict takes [Change] for no.
	Strict bool
	// Path, if set, is a file from the top of the repository. Only the commits behind its lines then count.
	Path string
}

// Commit is one commit, with its proof.
type Commit struct {
	Commit  string `json:"commit"`
	Subject string `json:"subject"`
	Proof   Proof  `json:"proof"`
	// Contract is that of the last of its Landings, or "".
	Contract string `json:"contract"`
	// Landings has more than one if the commit merges or squashes several.
	Landings []Landing `json:"landings,omitempty"`
	// Person is the allowed signer.
	Person string `json:"person,omitempty"`
	// Reason says why the proof is none, or only change. Paths are then the files that nothing covers.
	Reason string          `json:"reason,omitempty"`
	Paths  []evidence.Path `json:"paths,omitempty"`
	// MorePaths counts those that Paths has no room for.
	MorePaths int `json:"more_paths,omitempty"`

	// proofs are those behind Landings.
	proofs []*proof
}

// Landing is what a statement says of one promotion.
type Landing struct {
	Contract  string            `json:"contract"`
	Workers   []statement.Actor `json:"workers"`
	Reviewers []statement.Actor `json:"reviewers"`
	// Signer is the fingerprint of the key.
	Signer string `json:"signer"`
}

// Report is the result of an audit.
type Report struct {
	// Commits are newest first.
	Commits []*Commit `json:"commits"`
	// Lines is set for a path.
	Lines []Lines  `json:"lines,omitzero"`
	Notes []string `json:"notes,omitempty"`
}

const help = "runagent audit --help"

// Run audits. The report comes with the refusal too, unless the audit could not be done.
func Run(ctx context.Context, req Request) (*Report, error) {
	a := &auditor{Request: req}
	tip, except, err := a.resolveRange(ctx)
	if err != nil {
		return nil, err
	}
	chain, err := a.Repo.Chain(ctx, tip, except, 0)
	if err != nil {
		return nil, fmt.Errorf("list the commits: %w", err)
	}
	report := &Report{}
	if report.Commits, err = a.prove(ctx, chain); err != nil {
		return nil, a.unlessPartial(ctx, err)
	}
	if err := a.checkMerges(ctx, chain, report.Commits); err != nil {
		return nil, a.unlessPartial(ctx, err)
	}
	if err := a.checkStart(ctx, except, chain, report.Commits); err != nil {
		return nil, a.unlessPartial(ctx, err)
	}
	report.Notes = slices.Concat(a.Signers.notes, a.shelf.notes())
	if err := a.readCommits(ctx, report.Commits); err != nil {
		return nil, err
	}
	if a.Path != "" {
		if err := a.blame(ctx, tip, report); err != nil {
			return nil, err
		}
	}
	if !a.hasBranch {
		report.Notes = append(report.Notes, noBranch)
	}
	if len(chain) == 0 {
		report.Notes = append(report.Notes, "the range has no commits, so nothing was audited: in A..B, A is the older one")
	}
	if a.shelf.otherKey != "" && slices.ContainsFunc(report.Commits, func(c *Commit) bool { return c.Proof == None }) {
		report.Notes = append(report.Notes, fmt.Sprintf("some statements are signed with a key that no --key gives, such as %.60q", a.shelf.otherKey))
	}
	return report, a.refusal(ctx, report.Commits)
}

type auditor struct {
	Request
	shelf     *shelf
	hasBranch bool
	// cutShort says that a proof was lost to the edge of a shallow clone.
	cutShort bool
	// awaited is a contract that a commit's trailer names, and that no statement does.
	awaited string
}

func (a *auditor) resolveRange(ctx context.Context) (tip, except string, err error) {
	from, to, isRange := strings.Cut(a.Range, "..")
	if strings.HasPrefix(to, ".") {
		return "", "", schema.Refuse(schema.Because(schema.InvalidInput, help, "the range %q has three dots: write A..B, or one revision", a.Range))
	} else if !isRange {
		from, to = "", from
	}
	resolve := func(revision string) (string, error) {
		if revision == "" {
			revision = "HEAD"
		}
		commit, err := a.Repo.Resolve(ctx, revision)
		if errors.Is(err, git.ErrAmbiguous) { // git would take the tag, which anyone may have pushed.
			return "", schema.Refuse(schema.Because(schema.InvalidInput, "git show-ref",
				"%q is ambiguous, as when a tag is named like a branch or a commit: write it in full, as in refs/heads/main", revision))
		} else if !errors.Is(err, git.ErrNoCommit) {
			return commit, err
		}
		if shallow, _ := a.Repo.IsShallow(ctx); shallow {
			return "", schema.Refuse(schema.Because(schema.InvalidInput, unshallow, "%q names no commit of this clone, which is shallow", revision))
		}
		return "", schema.Refuse(schema.Because(schema.InvalidInput, help,
			"%q names no commit of this repository. If it is a second key, give it a --key of its own", revision))
	}
	if tip, err = resolve(to); err == nil && isRange {
		except, err = resolve(from)
	}
	return tip, except, err
}

// prove matches the commits with the statements. A statement that names a commit comes before all others,
// so where each commit has its own, the rest of the branch is not read.
func (a *auditor) prove(ctx context.Context, chain []git.Link) (commits []*Commit, err error) {
	var files []statement.File
	if files, a.hasBranch, err = statement.List(ctx, a.Repo); err != nil {
		return nil, err
	}
	a.shelf = newShelf()
	if own, others := namedAfter(chain, files); own != nil {
		if err := statement.Read(ctx, a.Repo, own, a.Keys, a.shelf.add); err != nil {
			return nil, err
		}
		lacksOwn := func(c *Commit) bool { return len(c.proofs) != 1 || c.proofs[0].after.Commit != c.Commit }
		if commits, err = a.match(ctx, chain, nil); err != nil || len(others) == 0 || !slices.ContainsFunc(commits, lacksOwn) {
			return commits, err
		}
		files = others
	}
	if err := statement.Read(ctx, a.Repo, files, a.Keys, a.shelf.add); err != nil {
		return nil, err
	}
	return a.match(ctx, chain, nil)
}

// namedAfter parts the files that are named after the commits from the others. own is nil unless each commit has one.
func namedAfter(chain []git.Link, files []statement.File) (own, others []statement.File) {
	hasFile := map[string]bool{}
	for _, link := range chain {
		hasFile[link.Commit[:12]] = false
	}
	for _, file := range files {
		if _, audited := hasFile[file.Commit]; audited {
			hasFile[file.Commit] = true
			own = append(own, file)
		} else {
			others = append(others, file)
		}
	}
	if slices.Contains(slices.Collect(maps.Values(hasFile)), false) {
		return nil, files
	}
	return own, others
}

// unlessPartial returns err, or in a partial clone what most likely caused it.
func (a *auditor) unlessPartial(ctx context.Context, err error) error {
	if _, refused := errors.AsType[schema.Refusal](err); !refused && a.Repo.IsPartial(ctx) {
		return schema.Refuse(schema.Because(schema.EvidenceMissing, "git fetch --refetch --no-filter",
			"this is a partial clone that lacks trees, or files of the branch %s, and an audit fetches nothing", statement.Branch))
	}
	return err
}

const (
	noBranch  = "there is no branch " + statement.Branch + ", here or under a remote"
	unshallow = "git fetch --unshallow"
	// shownCommits bounds the commits that get a reason of their own. The report has them all.
	shownCommits = 20
)

// refusal gives first what is wrong with the clone, and then each commit that is not proved.
func (a *auditor) refusal(ctx context.Context, commits []*Commit) error {
	unproved := slices.DeleteFunc(slices.Clone(commits), func(c *Commit) bool { return c.Proof != None && (c.Proof != Change || !a.Strict) })
	if len(unproved) == 0 {
		return nil
	}
	var found schema.Findings
	if a.cutShort {
		found.Add(schema.Because(schema.EvidenceMissing, unshallow, "this clone is shallow, so it lacks history that the audit needs"))
	}
	if !a.hasBranch || a.awaited != "" {
		lack := noBranch
		if a.hasBranch {
			lack = fmt.Sprintf("the branch %s, as this clone has it, has no statement of %s", statement.Branch, a.awaited)
		}
		remotes, _ := a.Repo.Remotes(ctx, "") // Without an answer, origin is the best guess.
		remote := append(remotes, "origin")[0]
		found.Add(schema.Because(schema.EvidenceMissing,
			shellquote.Join("git", "fetch", remote, statement.Branch+":refs/remotes/"+remote+"/"+statement.Branch),
			"%s. If the remote has none either, whoever landed the work must run `runagent attest --all --push`", lack))
	}
	for _, c := range unproved[:min(len(unproved), shownCommits)] {
		what := "has no proof"
		if c.Proof == Change {
			what = "is proved only as a change, and the audit is strict"
		}
		found.Add(schema.Because(schema.EvidenceMissing, "git show --first-parent --stat "+c.Commit[:12],
			"%.12s %s: %s", c.Commit, what, c.Reason).About(evidence.Strings(c.Paths)...))
	}
	if rest := len(unproved) - shownCommits; rest > 0 {
		found.Add(schema.Because(schema.EvidenceMissing, help, "%d more commits are not proved. To start at a later commit, give a range", rest))
	}
	return found.Err()
}
