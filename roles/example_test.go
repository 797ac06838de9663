package roles_test

import (
	"fmt"

	"github.com/runagent/runagent/roles"
)

// A pilot proposes contracts, and only a lead accepts them.
func ExampleKind_May() {
	for _, kind := range []roles.Kind{roles.Lead, roles.Pilot, roles.Worker} {
		fmt.Println(kind, kind.May(roles.Submit), kind.May(roles.Accept))
	}
	// Output:
	// lead true true
	// pilot true false
	// worker false false
}
