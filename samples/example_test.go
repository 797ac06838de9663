package samples_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/runagent/runagent/samples"
	"github.com/runagent/runagent/schema"
)

// The starting contract is valid as it stands, and writes to the repository that it was made for.
func ExampleContract() {
	var contract struct {
		ID    string
		Write map[string][]string
	}
	if _, err := schema.Read("contract", "example.yaml", bytes.NewReader(samples.Contract("engine")), &contract); err != nil {
		log.Panic(err)
	}
	fmt.Println(contract.ID, contract.Write)
	// Output:
	// example map[engine:[README.md]]
}
