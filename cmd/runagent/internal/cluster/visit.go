package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/pins"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/setup"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/launch"
	"github.com/runagent/runagent/promotion"
	"github.com/runagent/runagent/schema"
)

// visit is one job on its machine.
type visit struct {
	order
	m  *machine
	up uplink
	// folder stands for the contract's own.
	folder, checkouts string
	// job is about the stand-in campaign, and its Source is the one that arrived.
	job campaign.Job
	// parcels and folders are by PLACE/NAME.
	parcels map[string]evidence.Manifest
	folders map[string]string
	gitDirs map[string]string
	// setupFiles are what `copy` and `setup` made here, and git does not ignore, by repository.
	setupFiles map[string]evidence.Manifest
	// tearDown does nothing until a run's setup has begun.
	tearDown func()
	fetched  int
}

// work runs the agent or the checks.
type work func(context.Context, campaign.Task, campaign.Link) (campaign.Report, error)

var errUnreachable = errors.New("the coordinator cannot be reached")

var jobForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^runagent-\w{1,64}$`) })

// do works on a job until it is done, or ctx ends.
func (m *machine) do(ctx context.Context, t ticket) error {
	if !jobForm().MatchString(t.Job) || m.invitation.Endpoints[t.Coordinator] == "" {
		return errors.New("its ticket is malformed")
	}
	v := &visit{
		m: m, up: m.uplink(t.Coordinator, "/jobs/"+t.Job), folder: filepath.Join(m.dir, t.Job), checkouts: filepath.Join(m.checkouts, t.Job),
		parcels: map[string]evidence.Manifest{}, folders: map[string]string{}, gitDirs: map[string]string{},
		setupFiles: map[string]evidence.Manifest{}, tearDown: func() {},
	}
	// A job outlives a coordinator that was killed, and must not keep a place for long.
	asking, cancel := context.WithTimeout(ctx, maxSilence)
	defer cancel()
	if err := v.up.send(asking, "/order", nil, nil, &v.order); asking.Err() != nil && ctx.Err() == nil {
		return errors.Join(errUnreachable, err)
	} else if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer m.whileAlive(v.up, stop)()
	lock, err := disk.Try(v.folder + ".lock")
	if err != nil {
		return err
	}
	defer lock.Release()
	defer m.remove(t.Job)
	defer func() { v.tearDown() }()
	do, host, err := v.prepare(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	host.Machine = m.Name
	var task campaign.Task
	if unheard := v.up.send(ctx, "/ready", ready{host, v.folders, v.reasons(err)}, nil, &task); err != nil || unheard != nil {
		return cmp.Or(err, unheard)
	} else if len(task.Writes) > 0 {
		if err := os.WriteFile(filepath.Join(v.folder, writerFile), []byte(task.Run.ID), 0o600); err != nil {
			return err
		}
	}
	about := []any{"job", t.Job, "contract", v.Terms.Contract.ID, "run", cmp.Or(task.Run.ID, "checks")}
	m.Log.Info("started", append(about, "blobs_fetched", v.fetched)...)
	running := m.running.WithLabelValues(kindOf(v.Role))
	running.Inc()
	err = newRelay(v, task).carry(ctx, do)
	running.Dec()
	m.Log.Info("ended", append(about, "counts", err == nil)...)
	return err
}

// reasons leaves out a command about a folder that is about to go.
func (v *visit) reasons(err error) []schema.Reason {
	reasons := slices.Clone(schema.Reasons(err))
	for i := range reasons {
		if strings.Contains(reasons[i].Next, filepath.Base(v.folder)) {
			reasons[i] = remedy.Run("runagent status").For(reasons[i])
		}
	}
	return reasons
}

// prepare lays the files out, and returns only once they have the order's binding.
func (v *visit) prepare(ctx context.Context) (do work, host campaign.Host, err error) {
	if err := v.fetch(ctx); err != nil {
		return nil, host, err
	}
	snap := &campaign.Snapshot{Source: v.Source, Dirs: map[string]string{}, Manifests: map[string]evidence.Manifest{}}
	snap.Binding = v.Binding
	for _, tree := range v.Source.Repos {
		key := parcel{Place: inSource, Name: tree.Name}.key()
		snap.Dirs[tree.Name] = v.folders[key]
		snap.Manifests[tree.Name] = v.parcels[key]
		if v.parcels[key].DigestWithPins(tree.Pins) != tree.Digest {
			return nil, host, altered("the manifest of " + tree.Name)
		} else if err := os.MkdirAll(v.where(inCheckout, tree.Name), 0o700); err != nil {
			return nil, host, err
		}
	}
	v.job = campaign.Job{
		Source: snap, Change: v.folders[parcel{Place: inChange}.key()], Role: v.Role, Scope: v.Scope, Sealed: v.Sealed, Tools: v.Tools,
	}
	if v.job.Change == "" && v.Source.Binding() != v.Binding {
		return nil, host, altered("the source")
	} else if v.job.Campaign, v.job.State, err = v.Terms.StandIn(v.folder, v.checkouts); err != nil {
		return nil, host, err
	}
	site.Of(v.job.Campaign).SecretFiles = v.m.secretFiles()
	if err := v.plant(ctx); err != nil {
		return nil, host, err
	}
	if v.Role == "" {
		check, err := promotion.HostChecks(ctx, v.job)
		return func(ctx context.Context, _ campaign.Task, link campaign.Link) (campaign.Report, error) {
			return campaign.Report{}, check(ctx, link)
		}, host, err
	}
	hosted, host, err := launch.Host(ctx, v.job)
	if err == nil {
		err = v.setUp(ctx)
	}
	return hosted.Run, host, err
}

// plant gives each repository a git folder whose one commit is the baseline, and tells the job's
// source how it differs from that.
func (v *visit) plant(ctx context.Context) error {
	snap := v.job.Source
	snap.Source.Repos = slices.Clone(snap.Source.Repos)
	for i, tree := range snap.Source.Repos {
		name, changed := tree.Name, map[evidence.Path]bool{}
		for _, file := range v.Changed {
			if repo, path := file.Split(); repo == name {
				changed[path] = true
				snap.Source.Repos[i].Changes = append(snap.Source.Repos[i].Changes, evidence.Change{Path: path, State: snap.Manifests[name].State(path)})
			}
		}
		if len(tree.Pins) > 0 {
			if err := git.InitFor(ctx, v.where(inCheckout, name), pins.Outermost(tree.Pins)[0].Commit); err != nil {
				return fmt.Errorf("make a repository for %s: %w", name, err)
			}
		}
		earlier := parcel{Place: inBaseline, Name: name}.key()
		repo, err := git.Plant(ctx, v.where(inCheckout, name), snap.Dirs[name], "The baseline of "+v.Terms.Contract.ID, map[string][]string{
			snap.Dirs[name]:    evidence.Strings(slices.DeleteFunc(snap.Manifests[name].Paths(), func(path evidence.Path) bool { return changed[path] })),
			v.folders[earlier]: evidence.Strings(v.parcels[earlier].Paths()),
		})
		if err == nil {
			err = repo.Repin(ctx, git.Repo{Dir: v.where(inCheckout, name)}, pins.Updates(nil, plantedPins(snap, tree)))
		}
		if tag := v.Tags[name]; err == nil && tag != "" {
			err = repo.Tag(ctx, tag)
		}
		if v.gitDirs[name] = repo.GitDir; err != nil {
			return err
		}
	}
	return nil
}

// plantedPins are those of the submodules that came without files. The others are plain files here.
func plantedPins(snap *campaign.Snapshot, tree evidence.Tree) []evidence.Pin {
	return slices.DeleteFunc(pins.Outermost(tree.Pins), func(pin evidence.Pin) bool {
		files := snap.Manifests[tree.Name]
		return pins.HasFiles(files, pin.Path) || files.State(pin.Path) != ""
	})
}

// requireSamePins refuses a run that moved, added or removed a submodule, as only files go back.
func (v *visit) requireSamePins(ctx context.Context) error {
	snap := v.job.Source
	var paths []evidence.Path
	for _, tree := range snap.Source.Repos {
		found, err := pins.Read(ctx, git.Repo{Dir: snap.Dirs[tree.Name], GitDir: v.gitDirs[tree.Name]}, tree.Exclude)
		if err != nil {
			return err
		}
		planted := plantedPins(snap, tree)
		for _, path := range pins.Changed(planted, pins.Outermost(found.Pins(planted))) {
			paths = append(paths, path.In(tree.Name))
		}
	}
	if paths == nil {
		return nil
	}
	next := campaign.Command("runagent", "diff", v.Terms.Contract.ID)
	return schema.Refuse(campaign.About(schema.Because(schema.ScopeViolation, next,
		"the run added, removed or moved the submodules %q, and only files come back from a machine: "+
			"commit such a change on the target branch yourself, and then rebase", evidence.Strings(paths)), paths))
}

// setUp runs `copy` and `setup`, which may add files of their own and may not change a bound one.
func (v *visit) setUp(ctx context.Context) error {
	c, snap := v.job.Campaign, v.job.Source
	v.tearDown = func() {
		for _, note := range setup.Teardown(ctx, site.Of(c), v.job.State, snap.Dirs) {
			v.m.Log.Warn(note)
		}
	}
	if !slices.ContainsFunc(slices.Collect(maps.Values(c.Config.Repos)), campaign.Repo.Prepared) {
		return nil
	} else if err := setup.Run(ctx, site.Of(c), v.job.State, snap.Dirs); err != nil {
		return err
	}
	d, now, err := v.scan(ctx, snap.Manifests)
	if err != nil {
		return err
	}
	var files []evidence.Path
	for name, changes := range d.Changes {
		v.setupFiles[name] = slices.DeleteFunc(now[name], func(e evidence.Entry) bool { return snap.Manifests[name].State(e.Path) != "" })
		for _, change := range changes {
			if snap.Manifests[name].State(change.Path) != "" {
				files = append(files, change.Path.In(name))
			}
		}
	}
	if files == nil {
		return nil
	}
	return schema.Refuse(campaign.About(schema.Because(schema.CheckFailed, campaign.Command("runagent", "diff", v.Terms.Contract.ID),
		"setup changed bound files: make it leave them alone, or list them under `exclude`"), files))
}

// scan reads the source as it is now, and says how it differs from earlier manifests.
func (v *visit) scan(ctx context.Context, earlier map[string]evidence.Manifest) (d delta, now map[string]evidence.Manifest, err error) {
	d.Changes, now = map[string][]evidence.Change{}, map[string]evidence.Manifest{}
	for _, tree := range v.Source.Repos {
		name := tree.Name
		now[name], err = evidence.Scan(ctx, v.job.Source.Dirs[name], evidence.ScanOptions{
			GitDir: v.gitDirs[name], Baseline: append(evidence.Manifest{}, v.job.Source.Manifests[name]...), Exclude: tree.Exclude,
		})
		if err != nil {
			return d, nil, err
		}
		now[name] = v.Terms.Contract.WithoutSetupFiles(name, now[name], v.setupFiles[name])
		d.Changes[name] = earlier[name].Changes(now[name])
	}
	d.Binding = v.bindingOf(now)
	return d, now, nil
}
