// Package attest signs a statement of each promotion, and puts it on the evidence branch of each
// repository that the promotion changed.
package attest

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/runagent/runagent/internal/core/keys"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/core/statement"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// Attester signs for one campaign.
type Attester struct {
	Site *site.Site
	// Bundle returns the file that `runagent export` would write.
	Bundle func(ctx context.Context, id string) ([]byte, error)
	// SSHKey, if set, is the file of the key to sign with, in place of the usual one.
	SSHKey string

	signer *statement.Signer
}

// Attested is one statement.
type Attested struct {
	Contract string `json:"contract"`
	Repo     string `json:"repo"`
	// Commit is "" for a tree that a person was still to commit.
	Commit string `json:"commit,omitempty"`
	Tree   string `json:"tree"`
	// Signer is the key's fingerprint, and Added is false if the branch had the statement already.
	Signer string `json:"signer"`
	Added  bool   `json:"added"`
}

// Signer returns the key to sign with: the one that was named, the user's SSH key, or runagent's own.
func (a *Attester) Signer(ctx context.Context) (_ *statement.Signer, err error) {
	if a.signer != nil {
		return a.signer, nil
	}
	file := a.SSHKey
	if file == "" {
		if file, err = keys.SSHFile(ctx, a.Site.Home); err != nil {
			return nil, err
		}
	}
	if file == "" {
		key, err := keys.SigningKey(a.Site.Home)
		if err == nil {
			a.signer, err = statement.OwnSigner(key)
		}
		return a.signer, err
	}
	signer, err := statement.SSHSigner(file)
	if err != nil {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent attest --help", "%s: %s", file, schema.Reasons(err)[0].Message).About(file))
	}
	a.signer = signer
	return signer, nil
}

func (a *Attester) sign(about *statement.Statement) ([]byte, error) {
	signed, err := about.Sign(a.signer)
	if err != nil {
		return nil, schema.Refuse(schema.Because(schema.SigningFailed, remedy.Command("runagent", "attest", about.Contract),
			"the statement of %s was not signed: %v", about.Contract, err))
	}
	return signed, nil
}

// branch is one repository's evidence branch, and what is to be added to it.
type branch struct {
	repo git.Repo
	// files are by contract.
	files map[string][]statement.File
	due   []statement.Signed
}

// batch is one call of [Attester.Attest].
type batch struct {
	*Attester
	branches map[string]*branch
	done     []Attested
}

// Attest signs each promotion that this key has not signed yet. It goes on past a contract that fails,
// and returns the statements that are on the branches, with all the reasons.
func (a *Attester) Attest(ctx context.Context, ids ...string) ([]Attested, error) {
	if len(ids) == 0 {
		return []Attested{}, nil
	}
	if _, err := a.Signer(ctx); err != nil {
		return nil, err
	}
	if err := a.Site.Store.Prepare(); err != nil {
		return nil, err
	}
	lock, err := disk.Acquire(ctx, lockFile(a.Site))
	if err != nil {
		return nil, err
	}
	defer lock.Release()
	b := &batch{Attester: a, branches: map[string]*branch{}, done: []Attested{}}
	var found schema.Findings
	var settled []string
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		err := b.prepare(ctx, id)
		if found.Take(err); err == nil || isFinal(err) {
			settled = append(settled, id)
		}
	}
	for _, name := range a.Site.Config.RepoNames() {
		if branch := b.branches[name]; branch != nil && len(branch.due) > 0 {
			if err := add(ctx, branch); err != nil {
				found.Take(err)
				return nil, found.Err()
			}
		}
	}
	found.Take(settle(a.Site, settled))
	return b.done, found.Err()
}

// isFinal reports whether a promotion can get no statement, however often that is tried.
func isFinal(err error) bool {
	refusal, refused := errors.AsType[schema.Refusal](err)
	return refused && !slices.ContainsFunc(refusal, func(r schema.Reason) bool {
		return r.Code == schema.SigningFailed || r.Code == schema.Fault || r.Code == schema.InvalidInput || r.Code == schema.LedgerCorrupt
	})
}

func add(ctx context.Context, b *branch) error {
	if err := requireNotCheckedOut(ctx, b.repo); err != nil {
		return err
	}
	return statement.Add(ctx, b.repo, b.due)
}

// requireNotCheckedOut refuses to move a branch under a working tree, whose next commit would delete the new statements.
func requireNotCheckedOut(ctx context.Context, repo git.Repo) error {
	at, checkedOut, err := repo.CheckedOut(ctx, statement.Branch)
	if err != nil || !checkedOut {
		return err
	}
	return schema.Refuse(schema.Because(schema.Conflict, remedy.Command("git", "-C", at.Dir, "switch", "--detach"),
		"the branch %s is checked out in %s, so runagent does not move it", statement.Branch, at.Dir))
}

func promoted(c *site.Site, id string) (*state.State, error) {
	s, err := c.State(id)
	if err == nil && s.Promotion == nil {
		err = schema.Refuse(schema.Because(schema.EvidenceMissing, remedy.Command("runagent", "status", id),
			"%s is %s, and only a promoted contract gets a statement", id, s.Stage()))
	}
	return s, err
}

// prepare signs the statements that a contract lacks.
func (b *batch) prepare(ctx context.Context, id string) error {
	s, err := promoted(b.Site, id)
	if err != nil {
		return err
	}
	var about *statement.Statement
	for _, l := range s.Promotion.Repos {
		if l.From == l.To && !s.Promotion.Integrated {
			continue
		}
		branch, err := b.branchOf(ctx, l.Repo)
		if err != nil {
			return err
		}
		attested := Attested{Contract: id, Repo: l.Repo, Signer: b.signer.Fingerprint}
		// This comes first, as the commit of a landing that was rebased since may be gone.
		if known, err := b.signedBefore(ctx, branch, s, l); err != nil {
			return err
		} else if known != nil {
			attested.Commit, attested.Tree = known.Commit, known.Tree
			b.done = append(b.done, attested)
			continue
		}
		st, err := b.step(ctx, branch.repo, s, l)
		if err != nil {
			return err
		} else if st == nil {
			continue
		}
		if about == nil {
			if about, err = b.describe(ctx, s); err != nil {
				return err
			}
		}
		one := *about
		one.Steps = []statement.Step{*st}
		signed, err := b.sign(&one)
		if err != nil {
			return err
		}
		branch.due = append(branch.due, statement.Signed{Statement: &one, Content: signed})
		attested.Commit, attested.Tree, attested.Added = st.After.Commit, st.After.Tree, true
		b.done = append(b.done, attested)
	}
	return nil
}

func (b *batch) branchOf(ctx context.Context, repo string) (*branch, error) {
	if known := b.branches[repo]; known != nil {
		return known, nil
	}
	checkout, err := b.Site.Checkout(ctx, repo)
	if err != nil {
		return nil, err
	}
	branch := &branch{repo: git.Repo{Dir: checkout.Dir}, files: map[string][]statement.File{}}
	files, _, err := statement.List(ctx, branch.repo)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		branch.files[file.Contract] = append(branch.files[file.Contract], file)
	}
	b.branches[repo] = branch
	return branch, nil
}

// signedBefore returns where a landing led, if the branch has this key's statement of it.
func (b *batch) signedBefore(ctx context.Context, branch *branch, s *state.State, l state.Landing) (after *statement.Point, err error) {
	err = statement.Read(ctx, branch.repo, branch.files[s.ID], []statement.Key{b.signer.Key}, func(_ statement.File, opened statement.Opened, _ error) {
		if !opened.Verified || opened.ContractDigest != s.Digest {
			return
		}
		for _, st := range opened.Steps {
			if st.Repo == l.Repo && cmp.Or(st.After.Commit, st.After.Tree) == cmp.Or(uncommittedTree(l), state.LandedCommit(l)) {
				after = &st.After
			}
		}
	})
	return after, err
}

func uncommittedTree(l state.Landing) string {
	if len(l.Uncommitted) == 0 {
		return ""
	}
	return l.Tree
}

// Share joins a repository's evidence branch with a peer's, and pushes it. It reports whether the peer lacked anything.
func Share(ctx context.Context, c *site.Site, repo string, peer git.Peer) (pushed bool, err error) {
	checkout, err := c.Checkout(ctx, repo)
	if err != nil {
		return false, err
	}
	if err := c.Store.Prepare(); err != nil {
		return false, err
	}
	lock, err := disk.Acquire(ctx, c.Runtime("locks", "evidence", repo))
	if err != nil {
		return false, err
	}
	defer lock.Release()
	if err := requireNotCheckedOut(ctx, git.Repo{Dir: checkout.Dir}); err != nil {
		return false, err
	}
	return statement.Share(ctx, git.Repo{Dir: checkout.Dir}, peer)
}
