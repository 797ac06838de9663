package evidence_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/runagent/runagent/evidence"
)

// A manifest's digest follows the bytes: it changes with one of them, and returns when that is put back.
func ExampleHash() {
	dir, err := os.MkdirTemp("", "example-")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	with := func(content string) evidence.Manifest {
		if err := os.WriteFile(filepath.Join(dir, "round.sh"), []byte(content), 0o644); err != nil {
			log.Panic(err)
		}
		manifest, err := evidence.Hash(context.Background(), dir, []evidence.Path{"round.sh"})
		if err != nil {
			log.Panic(err)
		}
		return manifest
	}

	approved, edited, restored := with("x + 4"), with("x + 5"), with("x + 4")
	fmt.Println("same after the edit:", edited.Digest() == approved.Digest())
	for _, change := range approved.Changes(edited) {
		fmt.Println("changed:", change.Path)
	}
	fmt.Println("same once restored:", restored.Digest() == approved.Digest())
	// Output:
	// same after the edit: false
	// changed: round.sh
	// same once restored: true
}
