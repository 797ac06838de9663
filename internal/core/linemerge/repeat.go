package linemerge

import (
	"cmp"
	"context"
	"fmt"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
)

// Archive holds what a promotion cites: a campaign's folder, or a bundle.
type Archive interface {
	site.Objects
	Object(digest string) ([]byte, error)
}

// manifests are one repository's files at the baseline, as reviewed and as landed.
type manifests struct{ baseline, reviewed, landed evidence.Manifest }

// agree reports whether the texts are the baseline's and the reviewed file, and merged is the file that landed.
func (m manifests) agree(file state.MergedFile, t texts, merged []byte) bool {
	atBaseline := m.baseline.State(cmp.Or(file.RenamedFrom, file.Path))
	addedByBoth := atBaseline == "" && len(t.baseline) == 0
	reviewed := cmp.Or(m.reviewed.State(file.Path), m.reviewed.State(file.RenamedFrom))
	return (addedByBoth || isCheckoutOf(atBaseline, t.baseline)) &&
		isCheckoutOf(reviewed, t.reviewed) && isCheckoutOf(m.landed.State(file.Path), merged)
}

// Repeat merges each of a promotion's merged files again from its stored texts. It returns, as
// REPO/PATH, those for which that does not lead from the reviewed file to the one that landed.
func Repeat(ctx context.Context, from Archive, p *state.Promotion) (wrong []evidence.Path, err error) {
	for _, l := range p.Repos {
		if len(l.Merged) == 0 {
			continue
		}
		var m manifests
		if m.baseline, m.reviewed, err = readManifests(from, p.Reviewed, l.Repo); err != nil {
			return nil, err
		}
		if _, m.landed, err = readManifests(from, cmp.Or(p.Offered, p.Landed), l.Repo); err != nil {
			return nil, err
		}
		for _, file := range l.Merged {
			t, err := readTexts(from, file)
			if err != nil {
				return nil, err
			}
			merged, clean, err := t.merge(ctx, file.Union)
			if err != nil {
				return nil, fmt.Errorf("repeat the merge of %s: %w", file.Path.In(l.Repo), err)
			} else if !clean || !m.agree(file, t, merged) {
				wrong = append(wrong, file.Path.In(l.Repo))
			}
		}
	}
	return wrong, nil
}

// readManifests returns one repository of a stored source, and its baseline.
func readManifests(from Archive, ref state.SourceRef, repo string) (baseline, files evidence.Manifest, err error) {
	source, err := from.Source(ref)
	if err != nil {
		return nil, nil, err
	}
	if baseline, err = from.Base(source.Tree(repo).Base); err != nil {
		return nil, nil, err
	}
	files, err = source.Tree(repo).Manifest(baseline)
	return baseline, files, err
}

func readTexts(from Archive, file state.MergedFile) (t texts, err error) {
	if t.baseline, err = from.Object(file.Baseline); err != nil {
		return t, err
	}
	if t.reviewed, err = from.Object(file.Reviewed); err != nil {
		return t, err
	}
	t.tip, err = from.Object(file.Tip)
	return t, err
}

// OtherOnTip returns, as REPO/PATH, the merged files whose recorded text on the tip is not what the
// commit l.From holds in a clone.
func OtherOnTip(ctx context.Context, clone git.Repo, l state.Landing) (wrong []evidence.Path, err error) {
	onTip, err := clone.Blobs(ctx, l.From)
	if err != nil {
		return nil, err
	}
	for _, file := range l.Merged {
		var text []byte
		blob := cmp.Or(onTip(string(file.Path)), onTip(string(file.RenamedFrom)))
		if blob.IsFile() {
			if text, _, err = clone.ReadBlob(ctx, blob.ID, roomForTexts); err != nil {
				return nil, err
			}
		}
		if !blob.IsFile() || evidence.Digest(text) != file.Tip {
			wrong = append(wrong, file.Path.In(l.Repo))
		}
	}
	return wrong, nil
}
