package promotion

import (
	"context"
	"fmt"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
)

// Difference is what a contract's work changes.
type Difference struct {
	// Files are all that differ from the baseline in any byte, as REPO/PATH. That includes
	// changes, such as line endings, that git leaves out of Patch.
	Files []evidence.Path `json:"files"`
	Patch string          `json:"patch"`
}

// maxPatch bounds the text of a diff.
const maxPatch = 8 << 20

// Diff compares the source as it is now with the baseline.
func Diff(ctx context.Context, c *campaign.Campaign, req Request) (*Difference, error) {
	s, err := c.State(req.Contract)
	if err != nil {
		return nil, err
	}
	diff := &Difference{Files: []evidence.Path{}}
	if !s.Pinned() && !req.Integrated {
		return diff, nil
	}
	snap, err := c.Observe(ctx, s, req.Integrated)
	if err != nil {
		return nil, err
	}
	var patch cappedText
	for _, tree := range snap.Source.Repos {
		files, err := diffRepo(ctx, c, s, snap, tree.Name, &patch)
		if err != nil {
			return nil, err
		}
		for _, path := range files {
			diff.Files = append(diff.Files, path.In(tree.Name))
		}
	}
	if diff.Patch = patch.text.String(); patch.dropped > 0 {
		diff.Patch += fmt.Sprintf("\n[%d more bytes are not shown: read the files themselves]\n", patch.dropped)
	}
	return diff, nil
}

func diffRepo(ctx context.Context, c *campaign.Campaign, s *campaign.State, snap *campaign.Snapshot, repo string, patch *cappedText) ([]evidence.Path, error) {
	paths := snap.ChangedPaths(repo)
	if len(paths) == 0 {
		return nil, nil
	}
	checkout, err := c.Checkout(ctx, repo)
	if err != nil {
		return nil, err
	}
	baseline, pinned := s.Baselines[repo]
	if !pinned {
		if baseline.Commit, err = checkout.Head(ctx); err != nil {
			return nil, err
		}
	}
	tree, err := c.Lay(ctx, snap, repo, baseline.Commit, paths)
	if err != nil {
		return nil, err
	}
	if !pinned {
		differing, err := checkout.ChangedPaths(ctx, baseline.Commit, tree)
		if paths = evidence.Paths(differing); err != nil {
			return nil, err
		}
	}
	return paths, checkout.Diff(ctx, baseline.Commit, tree, patch, repo)
}

type cappedText struct {
	text    strings.Builder
	dropped int
}

func (t *cappedText) Write(p []byte) (int, error) {
	n := min(len(p), maxPatch-t.text.Len())
	t.text.Write(p[:n])
	t.dropped += len(p) - n
	return len(p), nil
}
