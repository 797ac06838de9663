package setup

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/runagent/runagent/internal/disk"
)

// shelf is the folder with the kept results of one repository's `setup`. Each entry is a folder that
// is named after the inputs. It holds an archive and the marks of its trials, or else a refusal.
// All of it can be made again, so a failure to write here costs only time.
type shelf struct{ dir string }

const (
	refusalName = "refused"
	// Two archives serve the target branch, and one contract that changes a lock file.
	mostArchives = 2
	mostEntries  = 16
)

// lock is held to build, try or drop an entry. Reading needs none, as an archive that is open stays whole.
func (s shelf) lock(ctx context.Context) (*disk.Lock, error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	return disk.Acquire(ctx, filepath.Join(s.dir, "lock"))
}

// workshop is where the holder of the lock builds a result.
func (s shelf) workshop() string { return filepath.Join(s.dir, "workshop") }

// refusal says why an entry's result is never reused, or is "".
func (s shelf) refusal(entry string) string {
	why, _ := os.ReadFile(filepath.Join(entry, refusalName))
	return string(why)
}

func (s shelf) refuse(entry, why string) {
	_ = disk.RemoveAll(entry)
	_ = disk.WriteFile(filepath.Join(entry, refusalName), []byte(why))
}

func markUsed(entry string) { _ = os.Chtimes(entry, time.Time{}, time.Now()) }

// trim drops the entries that were used longest ago, and what a killed build has left.
func (s shelf) trim() {
	_ = disk.RemoveAll(s.workshop())
	found, _ := os.ReadDir(s.dir)
	var entries []os.FileInfo
	for _, entry := range found {
		if info, err := entry.Info(); err == nil && info.IsDir() {
			entries = append(entries, info)
		}
	}
	slices.SortFunc(entries, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	archives := 0
	for i, info := range entries {
		entry := filepath.Join(s.dir, info.Name())
		packed := !disk.Gone(filepath.Join(entry, archiveName))
		if packed {
			archives++
		}
		if i >= mostEntries || packed && archives > mostArchives {
			_ = disk.RemoveAll(entry)
		}
	}
}
