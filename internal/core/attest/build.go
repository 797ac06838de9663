package attest

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/core/statement"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/internal/lazy"
	"github.com/runagent/runagent/schema"
)

// describe says what the records show of a promoted contract, less its steps. It refuses one whose
// checks or approval no longer count, as an earlier release may have let through.
func (a *Attester) describe(ctx context.Context, s *state.State) (*statement.Statement, error) {
	e := state.Evaluate(state.Facts{State: s})
	if against := slices.Concat(e.Against(state.ChecksPassed), e.Against(state.IsApproved)); len(against) > 0 {
		return nil, schema.Refuse(schema.Because(against[0].Code, remedy.Command("runagent", "verify-evidence", s.ID),
			"%s is promoted, but its records do not prove it, so it gets no statement: %s", s.ID, against[0].Message))
	}
	bundle, err := a.Bundle(ctx, s.ID)
	if err != nil {
		return nil, err
	}
	last, _, err := a.Site.Store.Last(site.Stream(s.ID))
	if err != nil {
		return nil, err
	}
	about := &statement.Statement{
		Contract: s.ID, ContractDigest: s.Digest, Time: last.Time.UTC().Truncate(time.Second), Workers: []statement.Actor{},
		Bundle: statement.Digests{SHA256: fmt.Sprintf("%x", sha256.Sum256(bundle)), BLAKE3: evidence.Digest(bundle)},
	}
	for _, criterion := range s.Contract.Criteria {
		met := statement.Criterion{ID: criterion.ID, Result: "reviewed"}
		if i := slices.IndexFunc(e.Checks, func(check state.Check) bool { return check.Criterion.ID == criterion.ID }); i >= 0 {
			result := e.Checks[i].Result
			met.Result = "passed"
			met.Flaky = state.FlakyAfter(s, result) != ""
			if result.Tests != nil {
				met.TestsPassed = result.Tests.Passed
			}
		}
		about.Criteria = append(about.Criteria, met)
	}
	for _, run := range s.Runs {
		if run.Changed {
			about.Workers = withActor(about.Workers, actorOf(run))
		}
	}
	for _, person := range state.Editors(s, s.Promotion.Reviewed.Binding) {
		about.Workers = withActor(about.Workers, statement.Actor{Person: person})
	}
	for _, approval := range e.Approvals() {
		reviewer := statement.Actor{Person: approval.By.Person, Role: approval.By.Role}
		if run := s.Run(approval.By.Run); run != nil {
			reviewer = actorOf(run)
		}
		about.Reviewers = withActor(about.Reviewers, reviewer)
	}
	return about, nil
}

func withActor(actors []statement.Actor, actor statement.Actor) []statement.Actor {
	if slices.Contains(actors, actor) {
		return actors
	}
	return append(actors, actor)
}

// hasPath matches a file or an address, also after a prefix such as "gguf:". It does not match "maker/model".
var hasPath = lazy.Regexp(`(^|[^\w.-])(\.*/|~)`)

func actorOf(run *state.Run) statement.Actor {
	actor := statement.Actor{Role: run.Role, Runner: run.Runner}
	if run.ObservedModel != nil {
		actor.Model = *run.ObservedModel
	}
	if hasPath().MatchString(actor.Model) {
		actor.Model = path.Base(actor.Model) // A local model may be named by its file.
	}
	actor.Model = fmt.Sprintf("%.100s", actor.Model)
	return actor
}

// step reads from git what a landing did. It returns nil if that changed nothing, or if nothing tells what was reviewed.
func (a *Attester) step(ctx context.Context, repo git.Repo, s *state.State, l state.Landing) (_ *statement.Step, err error) {
	from, to := state.LandedSpan(l)
	st := &statement.Step{Repo: l.Repo, Branch: l.Branch, ByHand: s.Promotion.Integrated, ByLines: len(l.Merged) > 0}
	st.ByLines = st.ByLines || slices.ContainsFunc(state.Merges(s), func(m state.PullMerge) bool {
		return m.Repo == l.Repo && m.Commit == l.MergeCommit && len(m.ByLines) > 0
	})
	if from == to && !st.ByHand {
		return nil, nil
	}
	if !repo.HasCommit(ctx, to) {
		return nil, schema.Refuse(schema.Because(schema.SourceChanged, remedy.Command("git", "-C", repo.Dir, "reflog", l.Branch),
			"%s gets no statement, as its commit %.12s is no longer in %s", s.ID, to, l.Repo))
	}
	if st.After.Commit = to; len(l.Uncommitted) > 0 {
		to, st.After.Commit = l.Tree, ""
	} else if st.ByHand {
		if from, err = mergedByHandOnto(ctx, repo, s.Baselines[l.Repo].Commit, to, a.unbound(l.Repo)); err != nil || from == "" {
			return nil, err
		}
	}
	changes, err := repo.Changes(ctx, git.Span{From: from, To: to})
	if err != nil || len(changes) == 0 {
		return nil, err
	}
	st.Changes = statement.ChangesOf(changes)
	st.Before.Commit = from
	if st.Before.Tree, err = repo.TreeOf(ctx, from); err != nil {
		return nil, err
	}
	if st.After.Tree, err = repo.TreeOf(ctx, to); err != nil {
		return nil, err
	}
	st.Root, err = repo.Root(ctx, from)
	return st, err
}

// unbound returns globs for the files that a commit may have otherwise than an integrated review saw them. No review
// sees what is excluded, and a promotion does not note which of the campaign's own files are still to be committed.
func (a *Attester) unbound(repo string) []string {
	own := "campaign/runtime"
	if repo == config.HomeRepo(*a.Site.Config) {
		own = "campaign"
	}
	return append([]string{own}, a.Site.Config.Exclude[repo]...)
}

// mergedByHandOnto returns the parent of a commit that was promoted as integrated, or "" unless the reviewer
// saw each file that it changes. The reviewer saw what differs from the baseline, less what is unbound.
func mergedByHandOnto(ctx context.Context, repo git.Repo, baseline, commit string, unbound []string) (string, error) {
	parents, err := repo.Parents(ctx, commit)
	if err != nil || len(parents) == 0 || baseline == "" || !repo.HasCommit(ctx, baseline) {
		return "", err
	}
	reviewed, err := repo.ChangedPaths(ctx, baseline, commit)
	if err != nil {
		return "", err
	}
	own, err := repo.ChangedPaths(ctx, parents[0], commit)
	slices.Sort(reviewed)
	unseen := func(path string) bool {
		_, differs := slices.BinarySearch(reviewed, path)
		return !differs || evidence.Match(unbound, evidence.Path(path))
	}
	if err != nil || slices.ContainsFunc(own, unseen) {
		return "", err
	}
	return parents[0], nil
}
