package main

import (
	"os"
	"testing"
)

func TestReferenceIsCurrent(t *testing.T) {
	want, err := reference()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile("../../../../docs/commands.md"); err != nil || string(got) != want {
		t.Errorf("docs/commands.md is stale (read error: %v). At the top of the repository, run:\n\t%s", err, regenerate)
	}
}
