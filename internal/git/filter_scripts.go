package git

import (
	"context"
	"errors"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

// A filter runs at the top of the working tree, so its command may use any file of the project.

// scriptedFilters names the configured filters, less the two that are known to use no such file.
func (r Repo) scriptedFilters(ctx context.Context) (map[string]bool, error) {
	config, err := r.config(ctx)
	filters := map[string]bool{}
	for _, s := range config {
		if name, isFilter := strings.CutPrefix(s.key, "filter."); isFilter && name != "" {
			name = strings.TrimSuffix(name, path.Ext(name))
			if name != "lfs" && !strings.HasPrefix(name, "git-crypt") {
				filters[name] = true
			}
		}
	}
	return filters, err
}

// underScripts returns those of the files that such a filter applies to, by the attributes in dir or else in tree.
func (r Repo) underScripts(ctx context.Context, tree, dir string, files []string) ([]string, error) {
	scripted, err := r.scriptedFilters(ctx)
	if err != nil || len(scripted) == 0 {
		return nil, err
	}
	applied, err := r.conversions(ctx, tree, dir, files)
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !scripted[applied[file].filter] }), err
}

// Furnish gives the filters of some paths what they may need in dir, which holds only those
// paths: every other file of the tree that has no filter itself. Most repositories need none.
func (r Repo) Furnish(ctx context.Context, tree, dir string, paths []string) error {
	if filtered, err := r.underScripts(ctx, tree, dir, paths); err != nil || len(filtered) == 0 {
		return err
	}
	entries, err := r.treeEntries(ctx, tree)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(entries)), touchedBy(paths))
	applied, err := r.conversions(ctx, tree, dir, others)
	if err != nil {
		return err
	}
	return r.ExportFiles(ctx, tree, dir, slices.DeleteFunc(others, func(file string) bool { return applied[file].filter != "" }))
}

// refiltered returns the laid files that their filter would store otherwise without the rest of the work.
func (t roundTrip) refiltered(ctx context.Context, files []string) (map[string]bool, error) {
	filtered, err := t.repo.underScripts(ctx, t.Tree, t.From, files)
	if err != nil || len(filtered) == 0 || len(filtered) == len(t.Paths) {
		return nil, err
	}
	dir, err := os.MkdirTemp(t.temp, "")
	if err != nil {
		return nil, err
	}
	for _, file := range filtered {
		if err := os.MkdirAll(path.Dir(path.Join(dir, file)), 0o755); err != nil {
			return nil, err
		}
		if err := os.Link(path.Join(t.From, file), path.Join(dir, file)); err != nil {
			return nil, err
		}
	}
	if err := t.repo.Furnish(ctx, t.Base, dir, filtered); err != nil {
		return nil, err
	}
	alone, err := t.repo.Lay(ctx, t.Base, dir, filtered)
	if _, refused := errors.AsType[*UnstorableError](err); refused {
		alone = t.Base // The filter works only with the work's files.
	} else if err != nil {
		return nil, err
	}
	differing, err := t.repo.ChangedPaths(ctx, alone, t.Tree)
	found := map[string]bool{}
	for _, file := range differing {
		_, found[file] = slices.BinarySearch(filtered, file)
	}
	return found, err
}
