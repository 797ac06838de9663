package ledger

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
)

type speaker interface{ say() string }

type greeting struct{ To string }

func (g greeting) say() string { return "hello " + g.To }

type farewell struct{}

func (farewell) say() string { return "goodbye" }

func TestJournalReadsWhatItWroteAndStopsAtTheUnknown(t *testing.T) {
	for _, bad := range []struct {
		name, recordType string
		data             any
		problem          string
	}{
		{"a newer version's type", "farewell", farewell{}, `"farewell" is unknown`},
		{"data of another shape", "greeting", 7, `decode a record of type "greeting"`},
	} {
		t.Run(bad.name, func(t *testing.T) {
			store := Store{t.TempDir()}
			journal := Journal[speaker]{"greeting": reflect.TypeFor[greeting]()}
			var heard []string
			hear := func(_ Record, entry speaker) { heard = append(heard, entry.say()) }

			must(t, journal.Append(store, stream, greeting{"a"}, hear))
			if journal.Append(store, stream, farewell{}, hear) == nil {
				t.Error("a value whose type has no name was appended")
			}
			_, err := store.Append(stream, noon, bad.recordType, bad.data)
			must(t, err)
			must(t, journal.Append(store, stream, greeting{"b"}, hear))

			damage, ok := errors.AsType[*CorruptError](journal.Read(store, stream, hear))
			if !ok || damage.File != store.File(stream) || damage.Line != 2 || !strings.Contains(damage.Problem, bad.problem) {
				t.Errorf("damage = %v, want %s at line 2", damage, bad.problem)
			}
			if want := []string{"hello a", "hello b", "hello a"}; !slices.Equal(heard, want) {
				t.Errorf("applied %q, want %q", heard, want)
			}
		})
	}
}
