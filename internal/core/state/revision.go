package state

import (
	"strings"

	"github.com/runagent/runagent/evidence"
)

// Revision names the diff that a person is shown of a subject, as BINDING@BASELINES. The binding alone does not: after
// a rebase the same files may overwrite what the branch has gained. Integrated work lands on no other baseline.
func Revision(s *State, of Subject) string { return revision(of, s.now().baselines) }

// RevisionJudged is the [Revision] that a recorded verdict was about.
func RevisionJudged(v Verdict) string {
	return revision(Subject{Binding: v.Source.Binding, Integrated: v.Integrated}, v.given.baselines)
}

// RevisionOf is the [Revision] that a source had when it was read.
func RevisionOf(source evidence.Source, integrated bool) string {
	var baselines strings.Builder
	for _, tree := range source.Repos {
		baselines.WriteString(tree.Base + " ")
	}
	return revision(Subject{Binding: source.Binding(), Integrated: integrated}, baselines.String())
}

func revision(of Subject, baselines string) string {
	if of.Integrated {
		return of.Binding
	}
	return of.Binding + "@" + evidence.Digest([]byte(baselines))
}

// BindingIn returns the binding that a revision begins with.
func BindingIn(revision string) string {
	binding, _, _ := strings.Cut(revision, "@")
	return binding
}
