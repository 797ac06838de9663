package yardstick

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
)

// Key names all that a criterion's result on the files with this binding depends on. repo is where the command runs.
func Key(cfg config.Config, s *state.State, binding, repo string, criterion config.Criterion) string {
	text := fmt.Appendf(nil, "runagent-baseline 1\n%s %s %q %q %q %q %q %s\n", binding, s.InputsDigest(), repo, criterion.Run, criterion.Report,
		slices.Sorted(slices.Values(cfg.Env)), cfg.Sandbox, cfg.CheckTimeout)
	for _, name := range cfg.RepoNames() {
		text = fmt.Appendf(text, "%q %q %q\n", name, cfg.Repos[name].Setup, cfg.Repos[name].Copy)
	}
	return evidence.Digest(text)
}

// SecondKey is that of the second run on the same terms.
func SecondKey(key string) string { return evidence.Digest([]byte(key + " again")) }

// Shelf keeps runs by key, with all their names. It is a cache: what is missing or damaged is run again.
type Shelf struct{ Site *site.Site }

// shelfSize is how many runs are kept.
const shelfSize = 200

func (sh Shelf) file(key string) string { return sh.Site.Runtime("baselines", key+".json") }

// Lock keeps others from making the same runs meanwhile. They wait, and then find them.
func (sh Shelf) Lock(ctx context.Context, keys []string) (release func(), err error) {
	var paths []string
	for _, key := range keys {
		paths = append(paths, sh.Site.Runtime("locks", "baselines", key[:2])) // This bounds the number of lock files.
	}
	slices.Sort(paths)
	if release, err = disk.AcquireAll(ctx, slices.Compact(paths)); err != nil {
		return nil, fmt.Errorf("wait for another check of the baseline: %w", err)
	}
	return release, nil
}

// Get returns a kept run whose log is still as it was, or nil.
func (sh Shelf) Get(key string) *Run {
	var run Run
	if data, err := os.ReadFile(sh.file(key)); err != nil || json.Unmarshal(data, &run) != nil {
		return nil
	}
	if digest, err := sh.Site.LogDigest(run.Result.Log); err != nil || digest != run.Result.LogDigest {
		return nil
	}
	_ = os.Chtimes(sh.file(key), time.Time{}, time.Now()) // The least recently used go first.
	return &run
}

// Put keeps a run whose log is sealed, unless it tells more of the machine than of the files.
func (sh Shelf) Put(key string, run Run) error {
	if run.SetupFailed || run.Result.Missing != "" || run.Result.Reached != "" {
		return nil
	}
	data, err := json.Marshal(run)
	if err != nil {
		return err
	}
	if err := disk.MkdirAll(filepath.Dir(sh.file(key))); err != nil {
		return err
	}
	if err := disk.WriteFile(sh.file(key), data); err != nil {
		return fmt.Errorf("keep the result of %s: %w", run.Result.Criterion, err)
	}
	sh.trim()
	return nil
}

// trim removes the oldest runs. One that stays only takes room.
func (sh Shelf) trim() {
	entries, _ := os.ReadDir(sh.Site.Runtime("baselines"))
	if len(entries) <= shelfSize {
		return
	}
	used := map[string]time.Time{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			used[entry.Name()] = info.ModTime()
		}
	}
	slices.SortFunc(entries, func(a, b os.DirEntry) int { return used[b.Name()].Compare(used[a.Name()]) })
	for _, entry := range entries[shelfSize:] {
		_ = os.Remove(sh.Site.Runtime("baselines", entry.Name()))
	}
}
