package schema_test

import (
	"fmt"
	"strings"

	"github.com/runagent/runagent/schema"
)

// A misspelt key is refused, with its line and the key that was meant.
func ExampleRead() {
	const file = `id: fix-rounding
goal: Round halves to even.
write: {engine: [src]}
criteria: [{id: tests, text: The suite passes., run: make test}]
depend_on: [add-floor]
`
	var contract struct{ ID, Goal string }
	_, err := schema.Read("contract", "fix.yaml", strings.NewReader(file), &contract)
	for _, reason := range schema.Reasons(err) {
		fmt.Println(reason.Code, reason.Message)
	}
	// Output:
	// invalid-input fix.yaml:5: unknown key "depend_on" in the file; did you mean "depends_on"?
}
