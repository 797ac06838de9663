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
	// sources are those that pages were shown, by revision.
	sources map[string]*evidence.Source
}

type examined struct {
	*examination
	read  *follow.Contract
	until time.Time
	// since has the comparisons with earlier revisions.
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
		x.sources[e.revision] = &e.snap.Source
		if x.keepsVersions {
			versions.Keep(site.Of(c), k.State, e.snap)
		}
	}
	x.examined[k.ID] = &examined{e, k.read, time.Now().Add(max(2*time.Second, 20*time.Since(e.ReadAt))), map[string]*since{}}
	return x.examined[k.ID]
}

// compare returns what has changed since a revision, or nil if that is the examined one.
func (x *examiner) compare(c *campaign.Campaign, k *contract, e *examined, revision string) *since {
	if e.snap == nil || revision == "" || revision == e.revision {
		return nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if e.since[revision] == nil {
		if len(e.since) >= keptComparisons {
			clear(e.since)
		}
		e.since[revision] = e.compareWith(x.ctx, c, k, revision, x.sources[revision])
	}
	return e.since[revision]
}

// wait returns once no source is being read, and so no temporary file is left.
func (x *examiner) wait() {
	x.mu.Lock()
	defer x.mu.Unlock()
}
