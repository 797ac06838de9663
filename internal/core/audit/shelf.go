package audit

import (
	"cmp"
	"fmt"

	"github.com/runagent/runagent/internal/core/statement"
	"github.com/runagent/runagent/internal/git"
)

// proof is one step that a trusted key has signed. It covers one commit, however many keys have signed it.
type proof struct {
	Landing
	root          string
	before, after statement.Point
	changes       []git.FileChange
	// inexact says why it is not about exactly its step, or is "".
	inexact string
}

type changeID = [32]byte

// fileState is one path with what it holds.
type fileState struct{ path, content string }

// shelf has the statements, by what they change.
type shelf struct {
	all      []*proof
	byChange map[changeID][]*proof
	// byCommit has the proofs by the commit that they name.
	byCommit map[string]*proof
	// byStart has each proof under every file as it finds that. It is made when it is first needed.
	byStart map[fileState][]*proof
	// untrusted says, of each change that only an untrusted statement has, what is wrong with that.
	untrusted map[changeID]string
	// contracts has each one that a statement names, and whether any such statement is trusted.
	contracts map[string]bool
	// otherKey is one of the keys that have signed statements and are not trusted, or "".
	otherKey string
	// unreadable counts the files that are no statements, of which firstUnreadable is one.
	unreadable      int
	firstUnreadable string
}

func newShelf() *shelf {
	return &shelf{
		byChange: map[changeID][]*proof{}, byCommit: map[string]*proof{}, untrusted: map[changeID]string{}, contracts: map[string]bool{},
	}
}

func (sh *shelf) add(file statement.File, opened statement.Opened, err error) {
	if err != nil {
		sh.unreadable++
		sh.firstUnreadable = cmp.Or(sh.firstUnreadable, fmt.Sprintf("%.200q: %.200s", file.Path, err))
		return
	}
	sh.contracts[opened.Contract] = sh.contracts[opened.Contract] || opened.Verified
	if !opened.Verified && !opened.Known {
		sh.otherKey = cmp.Or(sh.otherKey, opened.Signer)
	}
	for _, step := range opened.Steps {
		changes := step.FileChanges()
		switch id := statement.ChangeID(changes); {
		case len(changes) == 0:
		case opened.Verified:
			sh.trust(id, opened, step, changes)
		case opened.Known:
			sh.untrusted[id] = fmt.Sprintf("its statement %.200q was edited: the signature does not verify", file.Path)
		case sh.untrusted[id] == "":
			sh.untrusted[id] = fmt.Sprintf("its statement is signed with another key, %.60q, which no --key gives", opened.Signer)
		}
	}
}

func (sh *shelf) trust(id changeID, opened statement.Opened, step statement.Step, changes []git.FileChange) {
	p := &proof{
		Landing: Landing{Contract: opened.Contract, Workers: opened.Workers, Reviewers: opened.Reviewers, Signer: opened.Signer},
		root:    step.Root, before: step.Before, after: step.After, changes: changes,
	}
	if step.ByHand {
		p.inexact = "it was merged by hand, and checked in that person's own checkout"
	} else if step.ByLines {
		p.inexact = "it was merged by lines after its review"
	}
	for _, known := range sh.byChange[id] {
		if known.before == p.before && known.after == p.after {
			if known.inexact != "" && p.inexact == "" {
				*known = *p
			}
			return
		}
	}
	sh.all = append(sh.all, p)
	sh.byCommit[p.after.Commit] = p
	sh.byStart = nil
	sh.byChange[id] = append(sh.byChange[id], p)
}

// startingFrom returns the proofs that change a file from this content.
func (sh *shelf) startingFrom(file fileState) []*proof {
	if sh.byStart == nil {
		sh.byStart = map[fileState][]*proof{}
		for _, p := range sh.all {
			for _, change := range p.changes {
				start := fileState{change.Path, change.Before}
				sh.byStart[start] = append(sh.byStart[start], p)
			}
		}
	}
	return sh.byStart[file]
}

func (sh *shelf) notes() []string {
	if sh.unreadable == 0 {
		return nil
	}
	return []string{fmt.Sprintf("files of the branch %s that could not be read as statements: %d, such as %s", statement.Branch, sh.unreadable, sh.firstUnreadable)}
}
