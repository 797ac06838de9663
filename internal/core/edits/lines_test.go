package edits

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestHunksTurnOneVersionIntoTheOther(t *testing.T) {
	version := rapid.SliceOfN(rapid.SampledFrom(strings.Split("|}|+++ new|@@ -1,1 +1,1 @@|-a|a|b|c|d|e|f|g|h|i|j|k", "|")), 0, 25)
	rapid.Check(t, func(t *rapid.T) {
		before := version.Draw(t, "before")
		after := slices.Concat(version.Draw(t, "head"), before[len(before)/4:], version.Draw(t, "tail"))
		var got []string
		at := 0
		for _, hunk := range Compare(before, after) {
			got = slices.Concat(got, before[at:hunk.Old.Start])
			if len(got) != hunk.New.Start {
				t.Fatalf("%+v starts at line %d", hunk, len(got))
			}
			got = slices.Concat(got, after[hunk.New.Start:hunk.New.End])
			at = hunk.Old.End
		}
		if got = slices.Concat(got, before[at:]); !slices.Equal(got, after) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestLinesReadAlikeHoweverTheFileWasSaved(t *testing.T) {
	for _, content := range []string{"a\nb\n", "a\nb", "a\r\nb\r\n", "\ufeffa\nb\n", "\xff\xfea\x00\n\x00b\x00"} {
		if got := Lines(content); !slices.Equal(got, []string{"a", "b"}) {
			t.Errorf("Lines(%q) = %q", content, got)
		}
	}
}
