package call

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/runagent/runagent/campaign"
)

// newPlaces points out the write globs that start in a place which does not exist. The work may be
// meant to create it, so that is no refusal; but a slip there would cost a run.
func newPlaces(cfg campaign.Config, k campaign.Contract) (notes []string) {
	for _, repo := range slices.Sorted(maps.Keys(k.Write)) {
		for _, glob := range k.Write[repo] {
			place := glob
			if strings.ContainsAny(glob, `*?[{\`) {
				place, _ = doublestar.SplitPattern(glob)
			}
			if _, err := os.Lstat(filepath.Join(cfg.Repos[repo].Dir(), place)); os.IsNotExist(err) {
				notes = append(notes, fmt.Sprintf("%s has no %s yet: if %q in %s is a slip, correct it", repo, place, glob, k.ID))
			}
		}
	}
	return notes
}

// replacedCriteria points out where a contract's own criterion takes the place of a standing one.
func replacedCriteria(cfg campaign.Config, k campaign.Contract) (notes []string) {
	for _, standing := range cfg.Criteria {
		if !slices.ContainsFunc(k.Criteria, func(own campaign.Criterion) bool { return own.ID == standing.ID && own.Run == standing.Run }) {
			notes = append(notes, fmt.Sprintf("%s has its own criterion %s, so the standing one does not apply: rename it to have both", k.ID, standing.ID))
		}
	}
	return notes
}
