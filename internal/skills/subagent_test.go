package skills

import (
	"os"
	"path/filepath"
	"testing"
)

func TestSubagentWhoseDescriptionIsNoYAML(t *testing.T) {
	const description = "Use when: it\u00e2\u0080\u0099s late" // An apostrophe that was encoded twice.
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "helper.md"), []byte("---\ndescription: "+description+"\n---\nHelp.\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	var set Set
	if err := set.AddSubagents(Folder(dir), "mine", "."); err != nil || len(set.Items) != 1 {
		t.Fatalf("AddSubagents: %v, %+v", err, set)
	}
	if got, err := set.Items[0].Subagent(); err != nil || got.Description != description || got.Prompt != "Help." {
		t.Errorf("Subagent() = %+v, %v", got, err)
	}
}
