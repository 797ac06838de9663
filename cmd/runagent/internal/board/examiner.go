package board

import (
	"context"
	"sync"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/follow"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/versions"
)

// examiner keeps the examinations that open pages ask for. It reads one source at a time, however many pages there are.
type examiner struct {
	// ctx is the server's and no request's, so that a page that leaves spoils nothing that is kept.
	ctx context.Context
	// keepsVersions lets it store the files that it reads, so that a later change to them can be shown.
	keepsVersions bool

	mu       sync.Mutex
	examined map[string]*examined
	// sources are those that pages were shown, by binding.
	sources map[string]*evidence.Source
}

type examined struct {
	*examination
	read  *follow.Contract
	until time.Time
	// since has the comparisons with earlier files, by their binding.
	since map[string]*since
}

// The most contracts, earlier states of one, and sources that are remembered.
const keptExaminations, keptComparisons, keptSources = 16, 4, 1000

// examine reads a source again if asked to, and on a new record. Otherwise it spends at most a
// twentieth of the time on it: an edit by hand leaves no record, and hashing a large tree is slow.
func (x *examiner) examine(c *campaign.Campaign, k *contract, again bool) *examined {
	x.mu.Lock()
	defer x.mu.Unlock()
	known := x.examined[k.ID]
	if known != nil && !again && known.read == k.read && time.Now().Before(known.until) {
		return known
	}
	if x.examined == nil || len(x.examined) > keptExaminations {
		x.examined = map[string]*examined{}
	}
	if x.sources == nil || len(x.sources) > keptSources {
		x.sources = map[string]*evidence.Source{}
	}
	e := examine(x.ctx, c, k)
	if e.snap != nil {
		x.sources[e.snap.Binding] = &e.snap.Source
		if x.keepsVersions {
			versions.Keep(site.Of(c), k.State, e.snap)
		}
	}
	x.examined[k.ID] = &examined{e, k.read, time.Now().Add(max(2*time.Second, 20*time.Since(e.ReadAt))), map[string]*since{}}
	return x.examined[k.ID]
}

// compare returns what has changed since the files with a binding, or nil if those are the examined ones.
func (x *examiner) compare(c *campaign.Campaign, k *contract, e *examined, binding string) *since {
	if e.snap == nil || binding == "" || binding == e.snap.Binding {
		return nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if e.since[binding] == nil {
		if len(e.since) >= keptComparisons {
			clear(e.since)
		}
		e.since[binding] = e.compareWith(x.ctx, c, k, binding, x.sources[binding])
	}
	return e.since[binding]
}

// wait returns once no source is being read, and so no temporary file is left.
func (x *examiner) wait() {
	x.mu.Lock()
	defer x.mu.Unlock()
}
