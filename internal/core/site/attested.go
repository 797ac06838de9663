package site

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/core/statement"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// Attested is a landing that a repository's evidence branch names. Only an audit, which has keys, can tell if that is true.
type Attested struct {
	Contract string `json:"contract"`
	Repo     string `json:"repo"`
	// Commit is abbreviated, and is the one that landed, before any rebase.
	Commit string `json:"commit"`
}

// AttestedLandings lists those of all repositories, by contract. It goes on past a branch that cannot be read.
func AttestedLandings(ctx context.Context, c *Site) (landings []Attested, err error) {
	for _, name := range c.Config.RepoNames() {
		files, _, unread := statement.List(ctx, git.Repo{Dir: c.Config.Repos[name].Dir()})
		err = cmp.Or(err, unread)
		for _, file := range files {
			landings = append(landings, Attested{Contract: file.Contract, Repo: name, Commit: file.Commit})
		}
	}
	slices.SortFunc(landings, func(a, b Attested) int {
		return cmp.Or(cmp.Compare(a.Contract, b.Contract), cmp.Compare(a.Repo, b.Repo), cmp.Compare(a.Commit, b.Commit))
	})
	return slices.Compact(landings), err
}

// LandedElsewhere says where an id that has no records here has landed, or is "". A branch that cannot be read stops no work.
func LandedElsewhere(ctx context.Context, c *Site, id string) string {
	if !state.ValidID(id) || c.Exists(id) {
		return ""
	}
	landings, _ := AttestedLandings(ctx, c)
	i := slices.IndexFunc(landings, func(l Attested) bool { return l.Contract == id })
	if i < 0 {
		return ""
	}
	return fmt.Sprintf("has landed from another clone, in %s as %s, as the branch %s says", landings[i].Repo, landings[i].Commit, statement.Branch)
}

// RequireNotLanded refuses an id that has landed from another clone.
func RequireNotLanded(ctx context.Context, c *Site, id string) error {
	landed := LandedElsewhere(ctx, c, id)
	if landed == "" {
		return nil
	}
	return schema.Refuse(schema.Because(schema.InvalidInput, remedy.Command("runagent", "status"),
		"the id %q is taken by a contract that %s: choose another id", id, landed))
}
