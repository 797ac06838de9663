package promotion

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/project"
	"github.com/runagent/runagent/schema"
)

// spoiledText replaces a source file. No language reads it as a program.
const spoiledText = ")( \"spoiled by runagent doctor --checks\n"

// outcome is what became of a criterion on spoiled source.
type outcome int

const (
	passes outcome = iota
	fails
	// setupFailed is for one that failed only where `setup` had failed before it.
	setupFailed
)

// trySpoiled is try on spoiled checkouts. Where `setup` itself fails on those, a criterion may fail
// for that alone. It is then tried with the files spoiled after a whole setup, and with them empty,
// which most builds accept.
func (p *trial) trySpoiled(ctx context.Context, stage string, criteria []campaign.Criterion) ([]outcome, error) {
	outcomes, err := p.outcomes(ctx, stage, criteria, nil)
	if err != nil || !slices.Contains(outcomes, setupFailed) {
		return outcomes, err
	}
	again := &trial{c: p.c, s: p.s, report: p.report}
	if err := again.checkOutTips(ctx, filepath.Join(p.work, "_"+stage)); err != nil {
		return nil, err
	}
	overwrite := func(dirs map[string]string, files map[string]evidence.Manifest, text string) (err error) {
		for name, dir := range dirs {
			if err == nil {
				files[name], err = overwriteFiles(ctx, dir, files[name], p.origins[name].changed, text)
			}
		}
		return err
	}
	later, err := again.outcomes(ctx, stage+"-after-setup", criteria, func(place *scratch) error { return overwrite(place.dirs, place.files, spoiledText) })
	if err != nil || !slices.Contains(later, passes) {
		return later, err
	}
	again.origins = p.origins
	if err := overwrite(again.dirs, again.manifests, ""); err != nil {
		return nil, err
	}
	outcomes, err = again.outcomes(ctx, stage+"-empty", criteria, nil)
	for i := range outcomes {
		if later[i] == fails {
			outcomes[i] = fails
		}
	}
	return outcomes, err
}

// outcomes is try whatever becomes of `setup`. afterSetup, which may be nil, is called before the criteria.
func (p *trial) outcomes(ctx context.Context, stage string, criteria []campaign.Criterion, afterSetup func(*scratch) error) ([]outcome, error) {
	failing := fails
	results, err := p.try(ctx, stage, criteria, func(place *scratch, setup schema.Refusal) error {
		if setup != nil {
			failing = setupFailed
		}
		if afterSetup == nil {
			return nil
		}
		return afterSetup(place)
	})
	outcomes := make([]outcome, len(results))
	for i, e := range results {
		e.Altered = nil // That is no sign that it noticed the spoiled source.
		if !state.Passes(e) {
			outcomes[i] = failing
		}
	}
	return outcomes, err
}

// spoil overwrites the source files that are wanted, and counts them.
func (p *trial) spoil(ctx context.Context, wanted func(path string) bool) (count int, err error) {
	for name, dir := range p.dirs {
		isSource, from := p.sourceOf(name), p.origins[name]
		for _, entry := range p.manifests[name] {
			if !strings.HasPrefix(entry.State(), "link:") && isSource(entry.Path) && wanted(string(entry.Path)) {
				from.changed = append(from.changed, entry.Path)
				count++
			}
		}
		p.origins[name] = from
		if p.manifests[name], err = overwriteFiles(ctx, dir, p.manifests[name], from.changed, spoiledText); err != nil {
			return 0, err
		}
	}
	return count, nil
}

// overwriteFiles puts a text in some of the files of a checkout, and returns its new manifest.
func overwriteFiles(ctx context.Context, dir string, m evidence.Manifest, paths []evidence.Path, text string) (evidence.Manifest, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	for _, path := range paths {
		if err := root.WriteFile(string(path), []byte(text), 0o644); err != nil {
			return nil, err
		}
	}
	return evidence.Hash(ctx, dir, m.Paths())
}

// sourceOf returns a test for a repository's source: all but its tests, its configuration, and
// the scripts that the commands start.
func (p *trial) sourceOf(name string) func(evidence.Path) bool {
	tests := project.TestGlobs(p.c.Config.Tests, name)
	commands := []string{p.c.Config.Repos[name].Setup, p.c.Config.Repos[name].Teardown}
	for _, criterion := range p.s.Contract.Commands() {
		commands = append(commands, criterion.Run)
	}
	scripts := project.Scripts(strings.Join(commands, "\n"), p.dirs[name])
	return func(path evidence.Path) bool {
		return !evidence.Match(tests, path) && !project.IsConfiguration(string(path)) && !slices.Contains(scripts, string(path))
	}
}
