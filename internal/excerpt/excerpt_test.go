package excerpt

import (
	"strings"
	"testing"
)

func TestOf(t *testing.T) {
	usage := strings.Repeat("x", 600)
	for output, want := range map[string]string{
		" \n":                                    "(no output)",
		"one\ntwo\n":                             "one\ntwo",
		"cause\n" + usage + usage + "\nresult\n": "cause\n…\nresult",
		"x" + strings.Repeat("é", 600):           "x" + strings.Repeat("é", 249) + "\n…\n" + strings.Repeat("é", 250),
	} {
		if got := Of(output); got != want {
			t.Errorf("Of(%.20q) = %q", output, got)
		}
	}
}
