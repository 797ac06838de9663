package state

import (
	"fmt"
	"strings"
	"testing"
)

// directed writes records from words: "tell", "person" for their approval of the files b, or a run that knows one
// direction, as ROLE:FILES IT LEAVES:VERDICT ON b:OUTCOME.
func directed(words string) string {
	var history strings.Builder
	binding := "b"
	for i, word := range strings.Fields(words) {
		if record, found := map[string]string{"tell": `told {"by":{"person":"P"},"text":"t"}` + "\n", "person": personApprove}[word]; found {
			history.WriteString(record)
			continue
		}
		id, parts := fmt.Sprint("a.r", i+1), strings.Split(word, ":")
		role, left, verdict, outcome := parts[0], parts[1], parts[2], parts[3]
		fmt.Fprintf(&history, `run-started {"id":%q,"role":%q,"directions":1,"from":{"binding":%q}}`+"\n", id, role, binding)
		if verdict != "" {
			fmt.Fprintf(&history, `verdict {"by":{"run":%q,"role":%q},"verdict":%q,`+onWork, id, role, verdict)
		}
		identity := fmt.Sprintf(`,"identity":{"source":{"binding":%q}}`, left)
		if role == "reviewer" {
			identity = ""
		}
		fmt.Fprintf(&history, `checkpoint {"by":{"run":%q},"source":{"binding":%q}}`+"\n", id, left)
		fmt.Fprintf(&history, `run-ended {"run":%q,"outcome":%q,"binding":%q,"changed":%t%s}`+"\n", id, outcome, left, left != binding, identity)
		binding = left
	}
	return history.String()
}

func TestOnlyAWorkerHearsADirection(t *testing.T) {
	for history, want := range map[string]bool{
		"tell worker:b::complete":                         true,
		"tell worker:b::incomplete":                       false,
		"tell tell worker:b::complete":                    false,
		"tell reviewer:b:approve:complete":                false,
		"tell arch:b:approve:complete":                    false,
		"tell arch:b::complete":                           true,
		"tell arch:c:reject:complete":                     true,
		"tell arch:b:approve:complete worker:b::complete": true,
	} {
		if s := looked(t, provedHistory+directed(history)).State; (s.unheard(panel) == nil) != want {
			t.Errorf("%s: %+v", history, Directions(s))
		}
	}
}

func TestADirectionWithdrawsAnOffer(t *testing.T) {
	const heard = "tell worker:b::complete "
	for history, withdrawn := range map[string]bool{
		"":                                    false,
		"tell":                                true,
		"tell person":                         true,
		heard:                                 true,
		heard + "reviewer:b:approve:complete": false,
		heard + "reviewer:b:approve:failed":   true,
		heard + "worker:b:approve:complete":   true,
		"tell person worker:b::complete":      false,
		"tell person worker:c::complete":      true,
		heard + "arch:b:approve:complete arch:c::complete": false,
	} {
		s := looked(t, provedHistory+directed(history)).State
		s.Offer = &Offer{Promotion: Promotion{ContractDigest: s.Digest, Reviewed: SourceRef{Binding: "b"}}}
		if got := Withdrawn(s, panel); strings.Contains(got, "given a direction") != withdrawn || (got != "") != withdrawn {
			t.Errorf("%s: %q", history, got)
		}
	}
}

func TestMergesBeforeThePromotion(t *testing.T) {
	s := looked(t, provedHistory+`merged {"repo":"q","name":"o/q#1","offered":["early"]}
merged {"repo":"r","name":"o/r#1","offered":["late"]}
promoted {"repos":[{"repo":"q","from":"m","to":"m"},{"repo":"r","from":"c","to":"late"}]}
`).State
	if _, merges := BeforePromotion(s); len(merges) != 1 || merges[0].Name != "o/q#1" {
		t.Errorf("%+v", merges)
	}
}
