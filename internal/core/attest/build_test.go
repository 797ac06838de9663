package attest

import (
	"testing"

	"github.com/runagent/runagent/internal/core/state"
)

func TestModelHasNoPathOfTheMachine(t *testing.T) {
	for observed, want := range map[string]string{
		"maker/model-4.5:free": "maker/model-4.5:free", "/models/small": "small", "~/models/small": "small", "../models/small": "small",
		"gguf:/models/small": "small", "local//models/small": "small", "http://localhost:8080/small": "small",
	} {
		var run state.Run
		if run.ObservedModel = &observed; actorOf(&run).Model != want {
			t.Errorf("%s gave %s, want %s", observed, actorOf(&run).Model, want)
		}
	}
}
