package machines

import (
	"os"
	"path/filepath"
	"testing"
)

func TestWhoIsLetIn(t *testing.T) {
	file := filepath.Join(t.TempDir(), "roster.json")
	coordinator, person := &Store{file: file}, &Store{file: file}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	want := func(who Credential, state State) {
		t.Helper()
		refusal := coordinator.Admit(t.Context(), who)
		roster, err := coordinator.Read()
		if must(err); roster.StateOf(who) != state || (refusal != nil) != (state == Revoked) {
			t.Errorf("%v is %s with %v, and not %s", who, roster.StateOf(who), refusal, state)
		}
	}
	good, bad, older := Credential{Name: "good", Key: "a"}, Credential{Name: "bad", Key: "b"}, Credential{}
	for _, who := range []Credential{good, bad, older} {
		want(who, Joined)
	}
	must(person.Set(t.Context(), "bad", Revoked))
	must(person.Set(t.Context(), "bad", Drained))
	roster, err := person.Read()
	must(err)
	for who, state := range map[Credential]State{
		good: Joined, bad: Revoked, older: Revoked,
		{Name: "renamed", Key: "b"}: Revoked, {Name: "renamed", Key: "c"}: Revoked, {Name: "good", Key: "b"}: Revoked,
		{Name: "bad", Key: "b", Admission: roster.Admission}: Revoked,
		{Name: "new", Key: "d", Admission: roster.Admission}: Joined,
	} {
		want(who, state)
	}
	must(person.Set(t.Context(), "bad", Joined))
	want(bad, Revoked)
	want(Credential{Name: "bad", Key: "e", Admission: roster.Admission}, Joined)
	must(person.Set(t.Context(), "good", Drained))
	must(person.Mend(t.Context()))
	want(good, Drained)

	must(os.WriteFile(file, []byte(`{"version":1,`), 0o600))
	if coordinator.Admit(t.Context(), good) == nil {
		t.Error("a damaged roster lets a machine in")
	}
	must(person.Mend(t.Context()))
	want(bad, Revoked)
}
