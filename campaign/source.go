package campaign

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/internal/ledger"
	"github.com/runagent/runagent/schema"
)

// Snapshot is a source that was just read from disk, byte by byte.
type Snapshot struct {
	Subject
	Source evidence.Source
	// Dirs and Manifests are keyed by repository.
	Dirs      map[string]string
	Manifests map[string]evidence.Manifest
}

// Worktrees returns the candidate's folders by repository. It is empty before the first launch.
func (s *State) Worktrees() map[string]string {
	dirs := map[string]string{}
	for name := range s.Baselines {
		dirs[name] = filepath.Join(s.folder, "candidate", name)
	}
	return dirs
}

// worktree returns one repository of the candidate, or refuses if it is gone.
func (c *Campaign) worktree(ctx context.Context, s *State, name string) (git.Repo, error) {
	checkout, err := c.checkout(ctx, name)
	if err != nil {
		return git.Repo{}, err
	}
	repo := git.Worktree(checkout.CommonDir, s.Baselines[name].Worktree, s.Worktrees()[name])
	for _, dir := range []string{repo.Dir, repo.GitDir} {
		if info, err := os.Lstat(dir); err == nil && info.IsDir() {
			continue
		}
		if s.Closed() {
			return repo, c.goneForGood(ctx, s, name, dir)
		}
		return repo, schema.Refuse(schema.Because(schema.BaselineMoved, Command("runagent", "rebase", s.ID),
			"the worktree of %s is gone: put %s back, or rebase to start that repository afresh", name, dir).About(dir))
	}
	return repo, nil
}

// goneForGood refuses a closed contract's missing worktree, which no rebase can make again. It
// leads to the work that [Campaign.Clean] saved, in whichever repository.
func (c *Campaign) goneForGood(ctx context.Context, s *State, name, dir string) error {
	var places, diffs []string
	for _, each := range s.RepoNames() {
		if _, listed := c.Config.Repos[each]; !listed {
			continue
		}
		checkout, err := c.checkout(ctx, each)
		if err != nil {
			return err
		}
		refs, _, err := checkout.cleanedRefs(ctx, s)
		if err != nil {
			return err
		}
		for _, ref := range refs {
			places = append(places, ref.Name+" of "+each)
			diffs = append(diffs, Command("git", "-C", checkout.Dir, "diff", s.Baselines[each].Commit, ref.Name))
		}
	}
	if places == nil {
		return schema.Refuse(schema.Because(schema.BaselineMoved, Command("runagent", "status", s.ID),
			"%s is %s and its worktree of %s is gone; no ref holds saved work of it", s.ID, s.Stage(), name).About(dir))
	}
	return schema.Refuse(schema.Because(schema.BaselineMoved, strings.Join(diffs, " && "),
		"%s is %s and its worktree of %s is gone; clean saved its work in %s", s.ID, s.Stage(), name, strings.Join(places, " and ")).About(dir))
}

// Observe reads the candidate or, when integrated, the canonical checkouts. It writes nothing.
func (c *Campaign) Observe(ctx context.Context, s *State, integrated bool) (*Snapshot, error) {
	names := s.RepoNames()
	if integrated {
		names = c.Config.RepoNames()
	} else if !s.Pinned() {
		return nil, schema.Refuse(schema.Because(schema.EvidenceMissing, s.WorkCommand(c.Config),
			"%s has no candidate yet: the first launch or rebase makes it", s.ID))
	}
	dirs, manifests := map[string]string{}, map[string]evidence.Manifest{}
	for _, name := range names {
		checkout, err := c.checkout(ctx, name)
		repo := checkout.Repo
		if err == nil && !integrated {
			repo, err = c.worktree(ctx, s, name)
		}
		if err != nil {
			return nil, err
		}
		base, err := c.Base(s.Baselines[name].Manifest)
		if err != nil {
			return nil, err
		}
		dirs[name] = repo.Dir
		manifests[name], err = evidence.Scan(ctx, repo.Dir, evidence.ScanOptions{GitDir: repo.GitDir, Baseline: base, Exclude: c.Config.Exclude[name]})
		if err != nil {
			return nil, err
		}
		if !integrated {
			if manifests[name], err = c.withoutSetupFiles(s, name, manifests[name]); err != nil {
				return nil, err
			}
		}
	}
	snap, err := c.Describe(s, dirs, manifests)
	if err == nil {
		snap.Integrated = integrated
	}
	return snap, err
}

// Describe binds manifests that have their exclusions applied, and relates them to the baseline.
func (c *Campaign) Describe(s *State, dirs map[string]string, manifests map[string]evidence.Manifest) (*Snapshot, error) {
	snap := &Snapshot{Source: evidence.Source{Version: 1}, Dirs: dirs, Manifests: manifests}
	for _, name := range c.Config.RepoNames() {
		m, ok := manifests[name]
		if !ok {
			continue
		}
		tree := evidence.Tree{Name: name, Digest: m.Digest(), Exclude: c.Config.Exclude[name], Base: s.Baselines[name].Manifest}
		base, err := c.Base(tree.Base)
		if err != nil {
			return nil, err
		}
		tree.Changes = base.Without(tree.Exclude).Changes(m)
		snap.Source.Repos = append(snap.Source.Repos, tree)
	}
	snap.Binding = snap.Source.Binding()
	return snap, nil
}

// Keep stores a snapshot's changes, so that a record can cite them.
func (c *Campaign) Keep(snap *Snapshot) (SourceRef, error) {
	data, err := json.Marshal(snap.Source)
	if err != nil {
		return SourceRef{}, err
	}
	object, err := c.Put(data)
	return SourceRef{Binding: snap.Binding, Object: object}, err
}

// Base returns a stored manifest. The digest "" gives none.
func (c *Campaign) Base(digest string) (evidence.Manifest, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m, ok := c.bases[digest]; ok || digest == "" {
		return m, nil
	}
	data, err := c.Object(digest)
	if err != nil {
		return nil, err
	}
	m, err := evidence.ParseManifest(data)
	if err != nil {
		return nil, c.badObject(digest, err)
	}
	c.rememberBase(digest, m)
	return m, nil
}

// rememberBase keeps the baselines in use, and never all that a walk or a drive meets.
// The caller holds c.mu.
func (c *Campaign) rememberBase(digest string, m evidence.Manifest) {
	const roomForFiles = 20_000
	files := len(m)
	for _, kept := range c.bases {
		files += len(kept) + 1
	}
	if files > roomForFiles && len(c.bases) >= 2*len(c.Config.Repos) {
		clear(c.bases)
	}
	c.bases[digest] = m
}

// Source returns a stored source, proved against its binding.
func (c *Campaign) Source(ref SourceRef) (src evidence.Source, err error) {
	data, err := c.Object(ref.Object)
	if err != nil {
		return src, err
	}
	if err := json.Unmarshal(data, &src); err != nil || src.Version != 1 || src.Binding() != ref.Binding {
		return src, c.badObject(ref.Object, fmt.Errorf("it is not a source of version 1 with the binding %s", ref.Binding))
	}
	return src, nil
}

func (c *Campaign) badObject(digest string, err error) error {
	return c.corrupt(&ledger.CorruptError{File: c.runtime("objects", digest[:2], digest), Problem: err.Error()})
}

// differences lists the files, as REPO/PATH, in which a snapshot differs from a stored source.
func (c *Campaign) differences(from SourceRef, to *Snapshot) ([]evidence.Path, error) {
	if from.Binding == to.Binding {
		return nil, nil
	}
	src, err := c.Source(from)
	if err != nil {
		return nil, err
	}
	var files []evidence.Path
	for _, now := range to.Source.Repos {
		then := src.Tree(now.Name)
		if then.Digest == now.Digest || then.Name == "" {
			continue
		}
		base, err := c.Base(then.Base)
		if err != nil {
			return nil, err
		}
		m, err := then.Manifest(base)
		if err != nil {
			return nil, c.badObject(from.Object, err)
		}
		for _, change := range m.Without(now.Exclude).Changes(to.Manifests[now.Name].Without(then.Exclude)) {
			files = append(files, change.Path.In(now.Name))
		}
	}
	return files, nil
}

// SourceChanged refuses a snapshot that is not the given source, and names the files.
func (c *Campaign) SourceChanged(s *State, from SourceRef, to *Snapshot) error {
	if from.Binding == to.Binding {
		return nil
	}
	files, err := c.differences(from, to)
	if err != nil {
		return err
	}
	what := "these files are not as last recorded: undo the edits, or answer for them with a checkpoint"
	if len(files) == 0 {
		what = "`repos` or `exclude` is not as last recorded: undo that, or answer for it with a checkpoint"
	}
	return schema.Refuse(About(schema.Because(schema.SourceChanged, s.CheckpointCommand(to.Subject), "%s", what), files))
}

// maxPaths bounds the files that one reason names.
const maxPaths = 1000

// About returns a reason with the files that it concerns, cut to a bearable number.
func About(reason schema.Reason, files []evidence.Path) schema.Reason {
	if len(files) > maxPaths {
		reason.Message += fmt.Sprintf(" (the first %d of %d files)", maxPaths, len(files))
		files = files[:maxPaths]
	}
	return reason.About(evidence.Strings(files)...)
}

// HeadsMoved refuses unless each worktree's HEAD is its baseline or, if descendants are
// allowed, has it as an ancestor.
func (c *Campaign) HeadsMoved(ctx context.Context, s *State, descendants bool) error {
	var found schema.Findings
	for _, name := range s.RepoNames() {
		repo, err := c.worktree(ctx, s, name)
		if err != nil {
			found.Take(err)
			continue
		}
		baseline := s.Baselines[name].Commit
		if repo.DetachedAt(baseline) {
			continue
		}
		head, _ := repo.Head(ctx) // A HEAD that cannot be read is not the baseline either.
		ok := head == baseline
		if !ok && descendants && head != "" {
			ok, err = repo.IsAncestor(ctx, baseline, head)
			found.Take(err)
		}
		if !ok {
			found.Add(schema.Because(schema.BaselineMoved, Command("runagent", "rebase", s.ID),
				"HEAD of the %s worktree is %.12s, not the baseline %.12s", name, head, baseline).About(repo.Dir))
		}
	}
	for _, name := range c.Config.RepoNames() {
		if s.Pinned() && !slices.Contains(s.RepoNames(), name) && s.Contract.uses(name) {
			found.Add(schema.Because(schema.BaselineMoved, Command("runagent", "rebase", s.ID), "the candidate has no worktree of %s yet", name))
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return found.Err()
}

func (k Contract) uses(repo string) bool {
	return len(k.Write[repo]) > 0 || slices.ContainsFunc(k.Criteria, func(c Criterion) bool { return c.Repo == repo })
}
