package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/disk"
)

// putAside sends all that the run changed, or else keeps it on this machine.
func (r *relay) putAside(ending end) (err error) {
	late := aside{Run: r.task.Run.ID, Machine: r.m.Name, End: ending}
	if late.Source, _, err = r.scan(context.WithoutCancel(r.link), r.job.Source.Manifests); err != nil {
		return err
	} else if err := r.keep(late.Source); err != nil {
		return err
	}
	if err := r.up.once(r.link, "/aside", late, r.blobs(&late.Source), nil); err == nil {
		return nil
	}
	dir := r.m.aside(filepath.Base(r.folder))
	r.m.Log.Warn("the coordinator did not take a run's work, so it is kept here", "run", late.Run, "folder", dir)
	return keepAside(dir, late, r.up.store, slices.Collect(maps.Keys(r.job.Source.Dirs)))
}

// putAside keeps a late result where a person can find it. It touches neither the ledger nor the candidate.
func (co *coordinator) putAside(r *http.Request) (a answer, err error) {
	temp, err := os.MkdirTemp("", "runagent-aside-")
	if err != nil {
		return a, err
	}
	defer func() { _ = disk.RemoveAll(temp) }()
	var late aside
	if err := unpack(r.Body, &late, store(temp)); err != nil {
		return a, err
	}
	s, err := co.c.State(campaign.ContractOf(late.Run))
	if err != nil {
		return a, err
	}
	run := s.Run(late.Run)
	if run == nil || run.Job != r.PathValue("job") {
		return a, errors.New("the ledger has no such attempt")
	}
	dir := co.c.AsideDir(run.ID)
	if err := keepAside(dir, late, store(temp), s.RepoNames()); err != nil {
		return a, err
	}
	co.Say(fmt.Sprintf("the result of run %s came late from %s, and does not count; it is kept in %s", run.ID, run.Machine, dir))
	return a, nil
}

// keepAside writes result.json, which lists every change, and beneath files/ those that are no deletion.
func keepAside(dir string, late aside, from store, repos []string) error {
	for _, name := range repos {
		var files []evidence.Change
		for _, change := range late.Source.Changes[name] {
			if change.State != "" {
				files = append(files, change)
			}
		}
		if _, err := (evidence.Manifest{}).Apply(files); err != nil {
			return err
		} else if err := from.lay(filepath.Join(dir, "files", name), files); err != nil {
			return err
		}
	}
	data, err := json.MarshalIndent(late, "", "  ")
	return errors.Join(err, disk.WriteFile(filepath.Join(dir, "result.json"), data))
}
