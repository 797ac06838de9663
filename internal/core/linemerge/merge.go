package linemerge

import (
	"context"
	"fmt"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// Merge is the clean result of [Plan].
type Merge struct {
	work Work
	// settled are the work's paths that are not laid over the tip: it has the same there, or they are merged.
	settled map[evidence.Path]bool
	files   []mergedFile
}

// mergedFile is a record's entry, less its digests, with the texts that those will name.
type mergedFile struct {
	state.MergedFile
	texts
	mode   string
	result []byte
}

// Mode is the value of the key `merge` that allows a merge by lines.
const Mode = "lines"

// Tree stores the tree that lands: the tip's, with the merged files and the rest of the work. If
// the tip holds all of that already, it returns the tip's commit.
func (m *Merge) Tree(ctx context.Context) (tree string, err error) {
	w := m.work
	checkout, err := w.Site.Checkout(ctx, w.Repo)
	if err != nil {
		return "", err
	}
	rest := slices.DeleteFunc(w.Snapshot.ChangedPaths(w.Repo), func(path evidence.Path) bool { return m.settled[path] })
	if tree = w.Tip; len(rest) > 0 {
		if tree, err = candidate.Lay(ctx, w.Site, w.State, w.Snapshot, w.Repo, w.Tip, rest); err != nil {
			return "", err
		}
	}
	var results []git.Text
	for _, file := range m.files {
		results = append(results, git.Text{Path: string(file.Path), Mode: file.mode, Data: file.result})
	}
	if tree, err = checkout.WithTexts(ctx, tree, results); err != nil {
		return "", fmt.Errorf("store the merged files of %s: %w", w.Repo, err)
	}
	if differing, err := checkout.ChangedPaths(ctx, w.Tip, tree); err != nil || len(differing) == 0 {
		return w.Tip, err
	}
	return tree, nil
}

// Record returns the merged files for a promotion's record, and with keep stores their texts. landed
// is a checkout of [Merge.Tree]. It refuses files that git converts on their way out, as with a
// filter: a verifier could not tie those texts to the bytes that were reviewed and checked.
func (m *Merge) Record(landed evidence.Manifest, keep bool) (files []state.MergedFile, err error) {
	w := m.work
	all := manifests{reviewed: w.Snapshot.Manifests[w.Repo], landed: landed}
	if all.baseline, err = w.Site.Base(w.State.Baselines[w.Repo].Manifest); err != nil {
		return nil, err
	}
	var converted []evidence.Path
	for _, file := range m.files {
		if !all.agree(file.MergedFile, file.texts, file.result) {
			converted = append(converted, file.Path.In(w.Repo))
		}
	}
	if len(converted) > 0 {
		return nil, schema.Refuse(remedy.About(remedy.Rebase(w.State.ID).Because(schema.Conflict,
			"the target branch of %s has changed these files too, and git does not check them out as it stores them, "+
				"so they are not merged by lines", w.Repo), converted))
	}
	for _, file := range m.files {
		file.Baseline = evidence.Digest(file.baseline)
		file.Reviewed = evidence.Digest(file.reviewed)
		file.Tip = evidence.Digest(file.tip)
		files = append(files, file.MergedFile)
		for _, text := range [][]byte{file.baseline, file.reviewed, file.tip} {
			if keep && err == nil {
				_, err = w.Site.Put(text)
			}
		}
	}
	return files, err
}
