package promotion

import (
	"testing"

	"github.com/runagent/runagent/evidence"
)

func TestNamesNewTests(t *testing.T) {
	before := evidence.Manifest{{Path: "tests/old.rs"}}
	now := evidence.Manifest{{Path: "tests/cargo.rs"}, {Path: "tests/new.rs"}, {Path: "tests/old.rs"}}
	for command, want := range map[string]bool{
		"run tests/new.rs":      true,
		"run tests/old.rs":      false,
		"run tests/":            false,
		"cargo test --test new": true,
		"cargo test --test old": false,
		"cargo test":            false,
		"node --test new":       false,
	} {
		if got := namesNewTests(command, before, now, []string{"tests"}); got != want {
			t.Errorf("%s: got %v", command, got)
		}
	}
}
