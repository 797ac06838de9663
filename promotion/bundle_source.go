package promotion

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/linemerge"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// sources compares the given checkouts with the bundle, and reports whether every repository was
// given and matched.
func (r *report) sources(ctx context.Context, b *campaign.Bundle, req BundleRequest) bool {
	trees, err := b.Trees()
	r.Take(err)
	r.Take(unknownSources(trees, req.Sources))
	if len(req.Sources) == 0 {
		r.note("the source was not checked, nor any input or artifact: no --source REPO=DIR was given (repositories: %s)", repoNames(trees))
		return false
	}
	what := "the source last recorded"
	if b.State.Promotion != nil {
		what = landedTree(b.State.Promotion)
	}
	all, manifests := len(trees) > 0, map[string]evidence.Manifest{}
	for _, tree := range trees {
		dir, given := req.Sources[tree.Name]
		if !given {
			r.note("the source of %s was not checked: give --source %s=DIR", tree.Name, tree.Name)
			all = false
			continue
		}
		want, err := b.Manifest(tree)
		if err == nil {
			manifests[tree.Name], err = want, r.compareTree(ctx, b.State, tree, want, dir, what)
		}
		r.claim(err, "%s holds %s of %s (%d files, %.12s)", dir, what, tree.Name, len(want), tree.Digest)
		if len(tree.Exclude) > 0 {
			r.note("these paths of %s are excluded, and were not compared: %s", tree.Name, strings.Join(tree.Exclude, ", "))
		}
		all = all && err == nil
		r.mergedTips(ctx, b.State.Promotion, tree.Name, dir)
	}
	for _, f := range b.State.Inputs {
		r.file(ctx, req, "input", f, b.Home, manifests)
	}
	for _, f := range b.State.Identity.Artifacts {
		r.file(ctx, req, "artifact", f, cmp.Or(f.Repo, b.Home), manifests)
	}
	return all
}

// mergedTips compares the tip's side of each merge by lines with the commit that was the tip. The
// bundle alone shows only that the merge is right for the text which it gives as the tip's.
func (r *report) mergedTips(ctx context.Context, p *campaign.Promotion, repo, dir string) {
	if p == nil {
		return
	}
	for _, l := range p.Repos {
		if l.Repo != repo || len(l.Merged) == 0 {
			continue
		}
		checkout := git.Repo{Dir: dir}
		if !checkout.HasCommit(ctx, l.From) {
			r.note("the tip's side of the merged files of %s was not checked: %s lacks the commit %.12s", repo, dir, l.From)
			continue
		}
		wrong, err := linemerge.OtherOnTip(ctx, checkout, l)
		if len(wrong) > 0 {
			err = schema.Refuse(campaign.About(schema.Because(schema.SourceChanged, campaign.Command("git", "-C", dir, "show", l.To),
				"these files were merged onto another text than the commit %.12s has", l.From), wrong))
		}
		r.claim(err, "the files of %s were merged onto those of the commit %.12s", repo, l.From)
	}
}

func repoNames(trees []evidence.Tree) string {
	var names []string
	for _, tree := range trees {
		names = append(names, tree.Name)
	}
	return cmp.Or(strings.Join(names, ", "), "none yet")
}

func unknownSources(trees []evidence.Tree, dirs map[string]string) error {
	var reasons []schema.Reason
	for _, name := range slices.Sorted(maps.Keys(dirs)) {
		if (evidence.Source{Repos: trees}).Tree(name).Name == "" {
			reasons = append(reasons, schema.Because(schema.InvalidInput, verifyHelp, "--source names %q, which the bundle has no source of (repositories: %s)", name, repoNames(trees)))
		}
	}
	return schema.Refuse(reasons...)
}

func (r *report) compareTree(ctx context.Context, s *campaign.State, tree evidence.Tree, want evidence.Manifest, dir, what string) error {
	if _, missing := os.Lstat(filepath.Join(dir, ".git")); missing != nil {
		if top, _, err := git.Find(ctx, dir); err == nil {
			return schema.Refuse(schema.Because(schema.InvalidInput, verifyHelp,
				"%s is inside a repository: name its top folder, as in --source %s=%s", dir, tree.Name, top.Dir).About(dir))
		}
	}
	have, err := evidence.Scan(ctx, dir, evidence.ScanOptions{Baseline: want, Exclude: tree.Exclude})
	if err != nil {
		return err
	}
	compared := comparison{state: s, tree: tree, dir: dir, want: want, have: have, note: r.note}
	files, err := compared.differences(ctx)
	if err != nil || len(files) == 0 {
		return err
	}
	for i, path := range files {
		files[i] = path.In(tree.Name)
	}
	next := campaign.Command("git", "-C", dir, "status")
	if p := s.Promotion; p != nil {
		if i := slices.IndexFunc(p.Repos, func(l campaign.Landing) bool { return l.Repo == tree.Name }); i >= 0 {
			commit := state.LandedCommit(p.Repos[i])
			what += ", at commit " + commit
			if head, err := (git.Repo{Dir: dir}).Head(ctx); err == nil && head != commit {
				next = campaign.Command("git", "-C", dir, "checkout", "--detach", commit)
			} else if err == nil && !p.Integrated {
				clone := filepath.Join(dir, "..", tree.Name+"-clone")
				what += "; they are not committed there, so give --source a clone: " + clone
				next = campaign.Command("git", "clone", "--", dir, clone)
			}
		}
	}
	return schema.Refuse(campaign.About(schema.Because(schema.SourceChanged, next, "these files or submodules in %s differ from %s", dir, what), files))
}

// file checks an input or artifact by hash, if a given checkout has it.
func (r *report) file(ctx context.Context, req BundleRequest, kind string, f evidence.File, repo string, manifests map[string]evidence.Manifest) {
	bound, given := manifests[repo]
	if !given {
		r.note("the %s %q was not checked: its repository was not given", kind, f.Path)
		return
	}
	dir := req.Sources[repo]
	now, err := evidence.ReadArtifact(ctx, dir, string(f.Path), func(done, total int64) {
		if req.Progress != nil {
			req.Progress(string(f.Path), done, total)
		}
	})
	switch {
	case errors.Is(err, fs.ErrNotExist):
		r.note("the %s %q was not checked: it is not in %s", kind, f.Path, dir)
		return
	case err != nil || now.Hash == f.Hash && now.Size == f.Size:
	case strings.HasSuffix(bound.State(f.Path), now.Hash):
		// The work, or the target, changed a tracked file after it was cited. A true clone has this.
		r.note("the %s %q was not checked: the bound tree holds another version than the one cited (%.12s)", kind, f.Path, f.Hash)
		return
	default:
		err = schema.Refuse(schema.Because(schema.ArtifactChanged, campaign.Command("b3sum", "--", dir+"/"+string(f.Path)),
			"this %s in %s is not the one recorded, which has %d bytes and the hash %s", kind, dir, f.Size, f.Hash).About(string(f.Path.In(repo))))
	}
	r.claim(err, "the %s %q has its recorded hash (%.12s)", kind, f.Path, f.Hash)
}
