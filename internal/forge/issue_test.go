package forge_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/forge/forgetest"
)

func TestIssues(t *testing.T) {
	t.Parallel()
	forgetest.Each(t, func(t *testing.T, w forgetest.World) {
		ctx := t.Context()
		f, err := forge.New(forge.Options{Kind: w.Kind(), URL: w.URL(), Token: w.Token("gate")})
		if err != nil {
			t.Fatal(err)
		}
		repo := w.NewRepo(map[string]string{"a.txt": "a\n"})
		first := w.OpenIssue(repo, "outsider", "First", "Its text.")
		w.Commit(repo, "change", "main", map[string]string{"b.txt": "b\n"})
		pull := w.Open(repo, "dev", "change", "main", "A change", "")
		second, closed := w.OpenIssue(repo, "dev", "Second", ""), w.OpenIssue(repo, "dev", "Closed", "")
		w.OpenIssue(repo, "dev", "Unlabelled", "")
		for _, ref := range []forge.Ref{second, closed, first} {
			w.LabelIssue(ref, "dev", "for agents")
		}
		w.LabelIssue(second, "dev", "a,b")
		w.SetLabel(pull, "for agents", true)
		w.CloseIssue(closed)

		for label, want := range map[string][]forge.Ref{"for agents": {first, second}, "For Agents": {first, second}, "a,b": {second}, "unknown": nil} {
			listed, err := f.LabelledIssues(ctx, repo, label)
			if err != nil || !slices.EqualFunc(listed, want, func(i forge.Issue, ref forge.Ref) bool { return i.Ref == ref }) {
				t.Errorf("the label %q gave %v, %v", label, listed, err)
			}
		}
		for ref, want := range map[forge.Ref]string{
			first: `"First" "Its text." outsider true false`, pull: `"A change" "" dev true true`, closed: `"Closed" "" dev false false`,
		} {
			i, err := f.Issue(ctx, ref)
			if got := fmt.Sprintf("%q %q %s %t %t", i.Title, i.Body, i.Author.Login, i.Open, i.IsPull); err != nil || got != want || i.Updated.IsZero() {
				t.Errorf("%s is %s, %v", ref, got, err)
			}
		}
		if _, err := f.Issue(ctx, forge.Ref{Repo: repo, Number: 99}); !errors.Is(err, forge.ErrNotFound) {
			t.Errorf("a missing issue gave %v", err)
		}

		// The last labelling is beyond the first page of either forge.
		for i := range map[string]int{forge.GitHub: 101, forge.Gitea: 51}[w.Kind()] {
			w.CommentOnIssue(first, "outsider", fmt.Sprint("Comment ", i))
		}
		w.UnlabelIssue(first, "for agents")
		w.LabelIssue(first, "rabbit", "for agents")
		events, err := f.IssueEvents(ctx, first)
		var labellers []string
		for _, event := range events {
			if event.Labelled == "for agents" && !event.Time.IsZero() {
				labellers = append(labellers, event.Actor.Login)
			}
		}
		if err != nil || !slices.Equal(labellers, []string{"dev", "rabbit"}) || events[1].Actor.Login != "outsider" {
			t.Errorf("it was labelled by %v, %v", labellers, err)
		}
	})
}
