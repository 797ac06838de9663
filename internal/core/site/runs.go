package site

import (
	"encoding/json"
	"os"
	"sync"

	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
)

// worthSaving is how many contracts [Site.Runs] must have read to save their runs for the next process.
const worthSaving = 50

// Runs returns those of all contracts, and those without one, with only what tells of their provider and their cost.
// They may come from a file that is no record, so they are for advice: no budget and no gate may rest on them.
func (c *Site) Runs() ([]*state.Run, error) {
	file, cache := c.Runtime("runs.v1.json"), &c.briefRuns
	cache.Lock()
	if cache.byContract == nil {
		if data, err := os.ReadFile(file); err == nil && json.Unmarshal(data, &cache.byContract) != nil {
			cache.byContract = nil
		}
	}
	cache.Unlock()
	runs, read, err := cache.update(c, briefRun)
	if read >= worthSaving {
		cache.Lock()
		defer cache.Unlock()
		if data, err := json.Marshal(cache.byContract); err == nil {
			_ = disk.WriteFile(file, data) // Without it, the next process reads the records.
		}
	}
	return runs, err
}

// briefRun keeps what [state.Halt] reads, and the digest of the configuration.
func briefRun(run *state.Run) *state.Run {
	brief := *run
	brief.RunStart = state.RunStart{
		ID: run.ID, Role: run.Role, Runner: run.Runner, Model: run.Model, Interactive: run.Interactive, ConfigDigest: run.ConfigDigest,
	}
	brief.SessionID, brief.Denied, brief.Binding, brief.LogDigest = nil, nil, "", ""
	if !state.TurnedAway(run) {
		brief.Reasons = nil
	}
	return &brief
}

// runCache spares reading the contracts whose records have not changed.
type runCache struct {
	sync.Mutex
	byContract map[string]cachedRuns
}

// cachedRuns are a contract's runs when its records had this stamp.
type cachedRuns struct {
	Stamp Stamp        `json:"stamp"`
	Runs  []*state.Run `json:"runs"`
}

// update returns what keep makes of each run, and how many contracts it had to read.
// A run whose launcher died counts as ended.
func (cache *runCache) update(c *Site, keep func(*state.Run) *state.Run) (all []*state.Run, read int, damage error) {
	ids, err := c.Contracts()
	if err != nil {
		return nil, 0, err
	}
	cache.Lock()
	defer cache.Unlock()
	current := make(map[string]cachedRuns, len(ids)+1)
	for _, id := range append(ids, "") {
		now := c.Stamp(id)
		cached, known := cache.byContract[id]
		if !known || cached.Stamp != now {
			s, err := c.Fold(id)
			if err != nil {
				damage = err
				continue
			}
			cached, read = cachedRuns{Stamp: now}, read+1
			for _, run := range s.Runs {
				cached.Runs = append(cached.Runs, keep(run))
			}
		}
		current[id] = cached
		for _, run := range cached.Runs {
			if run.Outcome == state.Running && !disk.Held(c.RunLock(run.ID)) {
				run = &state.Run{RunStart: run.RunStart, RunResult: state.RunResult{Outcome: state.Incomplete}}
			}
			all = append(all, run)
		}
	}
	if cache.byContract = current; damage != nil {
		return nil, read, damage
	}
	return all, read, nil
}
