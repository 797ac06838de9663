package cluster

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/zeebo/blake3"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/schema"
)

// relay carries what a job does to its coordinator, in order.
type relay struct {
	*visit
	task campaign.Task
	// link outlasts the work by what it takes to hand that in.
	link context.Context

	// mu guards what waits to be sent.
	mu      sync.Mutex
	pending report
	size    int
	log     *blake3.Hasher

	// sending keeps reports in single file, and guards the rest.
	sending sync.Mutex
	seq     int
	sent    map[string]evidence.Manifest
	// broken is why no report is taken any more, and stop then ends the work.
	broken error
	stop   context.CancelFunc
}

func newRelay(v *visit, task campaign.Task) *relay {
	return &relay{visit: v, task: task, log: blake3.New(), sent: v.job.Source.Manifests}
}

// maxPending is how much output may wait before the program that prints it does.
const maxPending = 1 << 20

// carry does the work and hands it in. A run that comes too late for that is put aside.
func (r *relay) carry(ctx context.Context, do work) error {
	link, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	defer context.AfterFunc(r.m.life, func() { time.AfterFunc(maxSilence, hangUp) })()
	r.link = link
	working, stop := context.WithCancel(ctx)
	r.stop = stop
	go func() {
		for tick := time.Tick(250 * time.Millisecond); working.Err() == nil; <-tick {
			_ = r.flush(nil) // A failure stops the work.
		}
	}()
	result, err := do(working, r.task, campaign.Link{
		Log: r, Call: r.call,
		OnEvent:  func(e campaign.Event) { r.add(frame{Event: &e}) },
		OnResult: func(e campaign.Evidence) error { r.add(frame{Result: &e}); return nil },
		OnTests:  func(report []byte) error { r.add(frame{Tests: report}); return nil },
		OnOutput: func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.pending.Heard = true
		},
	})
	ending := end{Result: result, Log: hex.EncodeToString(r.log.Sum(nil))}
	if r.m.life.Err() != nil {
		ending.Cut = cutByShutdown
	} else if working.Err() != nil {
		ending.Cut = "its workflow was ended in Temporal"
	}
	stop()
	failed := r.flush(func(last *report) error {
		// Source that cannot be read still ends the run, with that as its reason.
		if unread := r.attach(last, nil); unread != nil {
			last.Source, err = nil, unread
		}
		if err == nil && last.Source != nil {
			err = r.requireSamePins(r.link)
		}
		ending.Reasons = r.reasons(err)
		last.End = &ending
		return nil
	})
	if _, refused := errors.AsType[schema.Refusal](failed); failed == nil || refused && !shutOut(failed) || r.Role == "" {
		return failed
	}
	return errors.Join(failed, r.putAside(ending))
}

func (r *relay) Write(p []byte) (int, error) {
	r.add(frame{Log: slices.Clone(p)})
	return len(p), nil
}

func (r *relay) add(f frame) {
	r.mu.Lock()
	_, _ = r.log.Write(f.Log)
	r.pending.Frames, r.size = append(r.pending.Frames, f), r.size+len(f.Log)
	full := r.size > maxPending
	r.mu.Unlock()
	if full {
		_ = r.flush(nil) // A failure stops the work.
	}
}

// flush sends what waits, with whatever complete adds.
func (r *relay) flush(complete func(*report) error) error {
	r.sending.Lock()
	defer r.sending.Unlock()
	var next report
	if complete != nil && r.broken == nil {
		if err := complete(&next); err != nil {
			return err
		}
	}
	r.mu.Lock()
	next.Heard, next.Frames = r.pending.Heard, r.pending.Frames
	r.pending, r.size = report{}, 0
	r.mu.Unlock()
	if r.broken != nil || complete == nil && !next.Heard && next.Frames == nil {
		return r.broken
	}
	r.seq++
	next.Seq = r.seq
	var stop bool
	err := r.up.send(r.link, "/report", next, r.blobs(next.Source), &stop)
	if r.broken = err; err != nil || stop {
		r.stop()
	}
	if err == nil && next.End != nil {
		r.broken = errOver
	}
	return err
}

// attach adds a run's source to a report, with the files at these absolute paths.
func (r *relay) attach(to *report, artifacts []string) (err error) {
	if r.Role == "" || r.job.Change != "" {
		return nil
	}
	for range 3 { // A process of the run may still be writing.
		var d delta
		var now map[string]evidence.Manifest
		if d, now, err = r.scan(r.link, r.sent); err != nil {
			return err
		} else if d.Artifacts, err = r.ignored(now, artifacts); err != nil {
			return err
		} else if err = r.keep(d); err == nil {
			to.Source, r.sent = &d, now
			return nil
		}
	}
	return err
}

// ignored picks, by repository, those of the paths that are files in the source's folders and are not bound.
func (r *relay) ignored(bound map[string]evidence.Manifest, paths []string) (map[string][]evidence.Change, error) {
	found := map[string][]evidence.Change{}
	for name, dir := range r.job.Source.Dirs {
		var inside []evidence.Path
		for _, path := range paths {
			if rel, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(rel) && rel != "." && bound[name].State(evidence.Path(rel)) == "" {
				inside = append(inside, evidence.Path(rel))
			}
		}
		m, err := evidence.Hash(r.link, dir, inside)
		if err != nil {
			return nil, err
		}
		found[name] = evidence.Manifest{}.Changes(m)
	}
	return found, nil
}

// each visits the files that a delta brings.
func (d *delta) each(visit func(repo string, path evidence.Path, hash string)) {
	for _, byRepo := range []map[string][]evidence.Change{d.Changes, d.Artifacts} {
		for repo, changes := range byRepo {
			for _, change := range changes {
				if change.State != "" {
					visit(repo, change.Path, hashOf(change.State))
				}
			}
		}
	}
}

// keep copies the files into the mirror, where they hold still while they are sent.
func (r *relay) keep(d delta) (err error) {
	d.each(func(repo string, path evidence.Path, hash string) {
		if err == nil {
			err = blob{dir: r.job.Source.Dirs[repo], path: path}.read(func(_ int64, content io.Reader) error { return r.up.store.put(hash, content) })
		}
	})
	return err
}

func (r *relay) blobs(d *delta) map[string]blob {
	blobs := map[string]blob{}
	if d != nil {
		d.each(func(_ string, _ evidence.Path, hash string) { blobs[hash] = r.up.store.blob(hash) })
	}
	return blobs
}

// call hands in the source first, since every call is about it. It is never sent twice.
func (r *relay) call(ctx context.Context, data []byte) []byte {
	var req call.Request
	var reply json.RawMessage
	err := json.Unmarshal(data, &req)
	req.Redact(r.job.Campaign.Config, r.Role) // Only this machine knows the values.
	var artifacts []string
	for _, path := range req.Artifacts {
		artifacts = append(artifacts, path, filepath.Join(req.Dir, path), filepath.Join(r.job.Source.Dirs[r.Terms.Home], path))
	}
	if err == nil {
		err = r.flush(func(next *report) error { return r.attach(next, artifacts) })
	}
	if err == nil {
		err = r.up.once(ctx, "/call", req, nil, &reply)
	}
	if err != nil {
		var refusal call.Reply
		refusal.Set(err)
		reply, _ = json.Marshal(refusal) // It holds only text.
	}
	return reply
}
