package site

import (
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/state"
)

// Objects holds what records cite: a campaign's folder, or a bundle. It proves whatever it returns
// against the digest that was asked for.
type Objects interface {
	Source(ref state.SourceRef) (evidence.Source, error)
	Base(digest string) (evidence.Manifest, error)
}

// CompareBaselines tells s what a rebase has changed beneath the work that was approved before it.
// If an object is damaged, the approval does not count, and an audit says why.
func CompareBaselines(from Objects, s *state.State) {
	for _, approved := range state.ToCompare(s) {
		if files, err := overwritten(from, s, approved); err == nil {
			state.SetOverwritten(s, approved, files)
		}
	}
}

// ReadChanges tells s which files the work changes, if `manual_approval` needs to know. If an object is
// damaged, the work needs a person's approval, and an audit says why.
func ReadChanges(from Objects, s *state.State) {
	for of, ref := range state.ToMatch(s) {
		if source, err := from.Source(ref); err == nil {
			state.SetSource(s, of, source)
		}
	}
}

// overwritten lists the files in which the present baseline differs both from the approved source
// and from the baseline that its reviewer saw.
func overwritten(from Objects, s *state.State, approved state.SourceRef) (files []evidence.Path, err error) {
	source, err := from.Source(approved)
	if err != nil {
		return nil, err
	}
	for _, tree := range source.Repos {
		then, err := from.Base(tree.Base)
		if err != nil {
			return nil, err
		}
		now, err := from.Base(s.Baselines[tree.Name].Manifest)
		if err != nil {
			return nil, err
		}
		work, err := tree.Manifest(then)
		if err != nil {
			return nil, err
		}
		for _, moved := range then.Without(tree.Exclude).Changes(now.Without(tree.Exclude)) {
			if moved.State != work.State(moved.Path) {
				files = append(files, moved.Path.In(tree.Name))
			}
		}
	}
	return files, nil
}
