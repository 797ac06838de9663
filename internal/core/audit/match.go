package audit

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/statement"
	"github.com/runagent/runagent/internal/git"
)

// match gives each commit of a chain, which is newest first, the proof of its statements, or none.
//
// A proof covers one commit: the one that it names if that is in the history, and else the oldest that has
// its change. So where the chain does not tell whether an earlier commit has used a proof, more history is read.
// If only is not nil, the newest commit needs a proof for just those paths.
func (a *auditor) match(ctx context.Context, chain []git.Link, only map[string]bool) ([]*Commit, error) {
	audited := len(chain)
	if audited == 0 {
		return []*Commit{}, nil
	}
	for {
		links := slices.Clone(chain)
		slices.Reverse(links)
		m := newMatcher(a.shelf, links)
		m.only = only
		if links[0].Parent == "" {
			var err error
			if m.shallow, err = a.isEdge(ctx, links[0].Commit); err != nil {
				return nil, err
			}
		}
		if err := a.Repo.EachChange(ctx, links, m.take); err != nil {
			return nil, fmt.Errorf("read what the commits change: %w", err)
		}
		if !m.needsHistory {
			slices.Reverse(m.commits)
			commits := m.commits[:audited]
			a.cutShort = a.cutShort || slices.ContainsFunc(commits, func(c *Commit) bool { return c.Reason == atEdge || c.Reason == mayBeUsed })
			return commits, nil
		}
		earlier, err := a.Repo.Chain(ctx, links[0].Parent, "", max(3*len(chain), 64))
		if err != nil {
			return nil, fmt.Errorf("list the commits before the range: %w", err)
		}
		chain = append(chain, earlier...)
	}
}

// isEdge reports whether a commit for which git shows no parent has one.
func (a *auditor) isEdge(ctx context.Context, commit string) (edge bool, err error) {
	err = a.Repo.EachObject(ctx, []string{commit}, 1<<10, func(_ int, content []byte, _ bool) {
		_, rest, _ := strings.Cut(string(content), "\n") // The parents follow the tree.
		edge = strings.HasPrefix(rest, "parent ")
	})
	return edge, err
}

const (
	atEdge    = "the clone is shallow, and lacks its parent"
	mayBeUsed = "the clone is shallow, so an earlier commit may have used its statement"
)

// matcher hands out the proofs along a chain, oldest commit first. It does no I/O.
type matcher struct {
	*shelf
	links []git.Link
	// place has each commit's index in links, and -1 for the parent of the first.
	place map[string]int
	// shallow says that the first link is the edge of a shallow clone.
	shallow bool
	// only, if it is not nil, has the paths that count in the last link.
	only map[string]bool

	commits []*Commit
	usedBy  map[*proof]string
	// needsHistory says that the commits before links could change the result.
	needsHistory bool
}

func newMatcher(sh *shelf, links []git.Link) *matcher {
	m := &matcher{shelf: sh, links: links, place: map[string]int{}, usedBy: map[*proof]string{}}
	if links[0].Parent != "" {
		m.place[links[0].Parent] = -1
	}
	for i, link := range links {
		m.place[link.Commit] = i
	}
	return m
}

func (m *matcher) has(commit string) bool {
	_, has := m.place[commit]
	return has
}

// placed reports whether the chain goes back to before any use of a proof.
func (m *matcher) placed(p *proof) bool {
	return m.has(p.after.Commit) || m.has(p.before.Commit) || m.has(p.root)
}

// wholeHistory reports whether the chain starts at the true root.
func (m *matcher) wholeHistory() bool { return m.links[0].Parent == "" && !m.shallow }

// exact reports whether commit i has the proof's tree. If it has the proof's change too, its parent has the tree before.
func (m *matcher) exact(p *proof, i int) bool { return p.after.Tree == m.links[i].Tree }

// objection says why commit i cannot use a proof, or is "".
func (m *matcher) objection(p *proof, i int) string {
	own, landed := m.place[p.after.Commit]
	base, onBase := m.place[p.before.Commit]
	switch {
	case landed && own == i:
	case landed:
		return usedFor(p, p.after.Commit)
	case m.usedBy[p] != "":
		return usedFor(p, m.usedBy[p])
	case onBase && base >= i:
		return fmt.Sprintf("the statement of %s has this change, but is about a later step", p.Contract)
	case m.wholeHistory() && !m.placed(p) && !m.exact(p, i):
		return fmt.Sprintf("the statement of %s has this change, but is about another repository", p.Contract)
	}
	return ""
}

func usedFor(p *proof, commit string) string {
	return fmt.Sprintf("the statement of %s has this change, but it proves %.12s, and counts only once", p.Contract, commit)
}

// take decides about commit i, which makes these changes.
func (m *matcher) take(i int, changes []git.FileChange) {
	c := &Commit{Commit: m.links[i].Commit, Proof: None}
	m.commits = append(m.commits, c)
	if i == 0 && m.shallow {
		c.Reason = atEdge
		return
	} else if len(changes) == 0 {
		c.Reason = "it changes no file, so no statement is about it"
		return
	}
	id := statement.ChangeID(changes)
	proofs, uncovered := m.single(id, i), []string(nil)
	if proofs == nil {
		proofs, uncovered = m.compose(changes, i)
	}
	if m.only != nil && i == len(m.links)-1 {
		uncovered = slices.DeleteFunc(uncovered, func(path string) bool { return !m.only[path] })
	}
	if len(uncovered) > 0 || len(proofs) == 0 {
		c.Reason = m.whyNone(id, i, proofs)
		c.setPaths(uncovered)
		return
	}
	for _, p := range proofs {
		m.usedBy[p] = c.Commit
	}
	if slices.ContainsFunc(proofs, func(p *proof) bool { return !m.placed(p) }) && !m.wholeHistory() {
		if m.needsHistory = !m.shallow; m.shallow {
			c.Reason = mayBeUsed
			return
		}
	}
	c.prove(proofs, m.exact(proofs[0], i))
}

// single returns the best proof that has just the commit's change, or nil.
func (m *matcher) single(id changeID, i int) (best []*proof) {
	rank := func(p *proof) int {
		switch {
		case p.after.Commit == m.links[i].Commit:
			return 2
		case m.exact(p, i):
			return 1
		}
		return 0
	}
	for _, p := range m.byChange[id] {
		if m.objection(p, i) == "" && (best == nil || rank(p) > rank(best[0])) {
			best = []*proof{p}
		}
	}
	return best
}

// compose applies, one after another, the proofs that fit the commit's files, as when it merges or squashes
// several landings. uncovered are the files that do not end as the commit has them.
func (m *matcher) compose(changes []git.FileChange, i int) (proofs []*proof, uncovered []string) {
	now, goal := map[string]string{}, map[string]string{}
	var due []string
	for _, change := range changes {
		now[change.Path] = change.Before
		goal[change.Path] = change.After
		due = append(due, change.Path)
	}
	applied := map[*proof]bool{}
	fits := func(p *proof) bool {
		return !applied[p] && m.objection(p, i) == "" && !slices.ContainsFunc(p.changes, func(change git.FileChange) bool {
			content, changed := now[change.Path]
			return !changed || content != change.Before
		})
	}
	for ; len(due) > 0; due = due[1:] {
		path := due[0]
		if now[path] == goal[path] {
			continue
		}
		var next *proof
		for _, p := range m.startingFrom(fileState{path, now[path]}) {
			reachesGoal := func() bool {
				return slices.Contains(p.changes, git.FileChange{Path: path, Before: now[path], After: goal[path]})
			}
			if fits(p) && (next == nil || reachesGoal()) {
				next = p
			}
		}
		if next == nil {
			continue
		}
		applied[next] = true
		proofs = append(proofs, next)
		for _, change := range next.changes {
			now[change.Path] = change.After
			due = append(due, change.Path)
		}
	}
	for _, change := range changes {
		if now[change.Path] != change.After {
			uncovered = append(uncovered, change.Path)
		}
	}
	return proofs, uncovered
}

// noStatement is the reason where nothing on the branch comes near a commit.
const noStatement = "no statement has this change"

// whyNone explains a commit that is not covered. partial are the proofs that fit some of it.
func (m *matcher) whyNone(id changeID, i int, partial []*proof) string {
	switch same := m.byChange[id]; {
	case len(same) > 0:
		return m.objection(same[0], i)
	case m.untrusted[id] != "":
		return m.untrusted[id]
	case len(partial) > 0:
		return fmt.Sprintf("it differs from the statement of %s in these files", partial[len(partial)-1].Contract)
	case m.links[i].Parent == "":
		return "it is the first commit, and " + noStatement
	}
	return noStatement
}

// shownPaths bounds the files that a report names for one commit.
const shownPaths = 100

func (c *Commit) setPaths(paths []string) {
	shown := min(len(paths), shownPaths)
	c.Paths = evidence.Paths(paths[:shown])
	c.MorePaths = len(paths) - shown
}

func (c *Commit) prove(proofs []*proof, exact bool) {
	c.proofs = proofs
	for _, p := range proofs {
		c.Landings = append(c.Landings, p.Landing)
		c.Contract = p.Contract
	}
	c.Proof = Change
	switch {
	case len(proofs) > 1:
		c.Reason = fmt.Sprintf("it joins %d landings, each of which was checked and approved", len(proofs))
	case proofs[0].inexact != "":
		c.Reason = proofs[0].inexact
	case !exact:
		c.Reason = "it was checked on another base"
	default:
		c.Proof = Tree
	}
}
