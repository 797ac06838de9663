package ledger

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/runagent/runagent/internal/disk"
)

// Prepare makes sure that git ignores the store's folder. Call it before anything is written there.
func (s Store) Prepare() error {
	ignore := filepath.Join(s.Dir, ".gitignore")
	if _, err := os.Stat(ignore); err == nil {
		return nil
	}
	if err := disk.WriteFile(ignore, []byte("*\n")); err != nil {
		return fmt.Errorf("make git ignore %s: %w", s.Dir, err)
	}
	return nil
}
