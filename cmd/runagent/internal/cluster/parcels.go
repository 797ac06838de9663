package cluster

import (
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
	"github.com/runagent/runagent/internal/core/confine"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/git"
)

// shipment is an order, and where the coordinator has each blob that it names. Nothing else can be fetched.
type shipment struct {
	order
	blobs map[string]blob
	// folders are where the parcels come from, by PLACE/NAME.
	folders map[string]string
}

func (p parcel) key() string { return string(p.Place) + "/" + p.Name }

// ship gathers a job's files. temp is an empty folder that lasts as long as the job.
func ship(ctx context.Context, job campaign.Job, temp string) (*shipment, error) {
	c, s := job.Campaign, job.State
	terms, err := c.Terms(s, job.Role)
	if err != nil {
		return nil, err
	}
	sh := &shipment{
		order: order{
			Terms: terms, Role: job.Role, Scope: job.Scope, Sealed: job.Sealed, Tools: job.Tools,
			Binding: job.Source.Binding, Tags: map[string]string{},
		},
		blobs: map[string]blob{}, folders: map[string]string{},
	}
	home, err := homeFiles(ctx, job)
	checkouts := map[string][]evidence.Path{sh.Terms.Home: home}
	errs := []error{err}
	if job.Change != "" {
		files, err := beneath(job.Change, ".")
		errs = append(errs, err, sh.addFiles(ctx, inChange, "", job.Change, files))
	}
	for _, tree := range job.Source.Source.Repos {
		name := tree.Name
		sh.Source.Repos = append(sh.Source.Repos, evidence.Tree{Name: name, Digest: tree.Digest, Exclude: tree.Exclude, Pins: tree.Pins})
		sh.add(inSource, name, job.Source.Dirs[name], job.Source.Manifests[name])
		if s.Pull == nil {
			files, err := copied(ctx, c.Config.Repos[name])
			checkouts[name], errs = append(checkouts[name], files...), append(errs, err)
		}
		if job.Role != "" {
			errs = append(errs, sh.addArtifacts(ctx, job, name))
		}
		errs = append(errs, sh.addBaseline(ctx, job, name, filepath.Join(temp, "baseline", name)))
	}
	for _, name := range slices.Sorted(maps.Keys(checkouts)) {
		dir := c.Config.Repos[name].Dir()
		if name == sh.Terms.Home {
			dir = c.Home
		}
		errs = append(errs, sh.addFiles(ctx, inCheckout, name, dir, checkouts[name]))
	}
	return sh, errors.Join(errs...)
}

// addArtifacts adds the ignored files that an agent expects beside the source.
func (sh *shipment) addArtifacts(ctx context.Context, job campaign.Job, name string) error {
	var artifacts []evidence.Path
	for _, file := range job.State.Identity.Artifacts {
		if file.Repo == name && job.Source.Manifests[name].State(file.Path) == "" {
			artifacts = append(artifacts, file.Path)
		}
	}
	return sh.addFiles(ctx, besideSource, name, job.Source.Dirs[name], artifacts)
}

// addBaseline adds enough of the baseline for `git diff` and `git describe`.
func (sh *shipment) addBaseline(ctx context.Context, job campaign.Job, name, temp string) error {
	checkout, err := job.Campaign.Checkout(ctx, name)
	if err != nil {
		return err
	}
	repo, baseline := git.Repo{Dir: checkout.Dir}, job.State.Baselines[name].Commit
	sh.Tags[name] = repo.NearestTag(ctx, baseline)
	changed := job.Source.ChangedPaths(name)
	if len(changed) == 0 {
		return nil
	}
	for _, path := range changed {
		sh.Changed = append(sh.Changed, path.In(name))
	}
	if err := os.MkdirAll(temp, 0o700); err != nil {
		return err
	}
	if err := repo.ExportFiles(ctx, baseline, temp, evidence.Strings(changed)); err != nil {
		return err
	}
	return sh.addFiles(ctx, inBaseline, name, temp, changed)
}

// homeFiles are the inputs and the role's program and, as scripts need their neighbours, what git does not ignore in campaign/.
func homeFiles(ctx context.Context, job campaign.Job) (files []evidence.Path, err error) {
	c := job.Campaign
	for _, input := range job.State.Inputs {
		files = append(files, input.Path)
	}
	if command := c.Config.Roles[job.Role].Command; len(command) > 0 && strings.Contains(command[0], "/") && filepath.IsLocal(command[0]) {
		files = append(files, evidence.Path(filepath.Clean(command[0])))
	}
	listing, err := git.Repo{Dir: c.Home}.ListFolder(ctx, "campaign")
	private := append(confine.KeyFiles(site.Of(c)), campaign.ConfigFile(c.Home))
	for _, path := range listing.Paths {
		if !strings.HasPrefix(path, "campaign/runtime/") && !strings.HasSuffix(path, "/") && !slices.Contains(private, c.Path(path)) {
			files = append(files, evidence.Path(path))
		}
	}
	return files, err
}

// copied lists the files that a repository's `copy` brings, which are none of its source.
func copied(ctx context.Context, repo campaign.Repo) ([]evidence.Path, error) {
	files, err := beneath(repo.Dir(), repo.Copy...)
	for _, path := range repo.Copy {
		source, unlisted := git.Repo{Dir: repo.Dir()}.SourceAt(ctx, filepath.Clean(path))
		files = slices.DeleteFunc(files, func(file evidence.Path) bool { return source[string(file)] })
		err = errors.Join(err, unlisted)
	}
	return files, err
}

// beneath lists the files and symlinks at or beneath some paths of a folder.
func beneath(dir string, paths ...string) (files []evidence.Path, err error) {
	for _, top := range paths {
		err = errors.Join(err, fs.WalkDir(os.DirFS(dir), filepath.Clean(top), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Name() == ".git" && entry.IsDir() {
				return fs.SkipDir
			} else if err == nil && entry.Name() != ".git" && entry.Type()&^fs.ModeSymlink == 0 {
				files = append(files, evidence.Path(path))
			}
			return err
		}))
	}
	return files, err
}

func (sh *shipment) addFiles(ctx context.Context, to place, name, dir string, files []evidence.Path) error {
	if len(files) == 0 && to != inChange {
		return nil
	}
	m, err := evidence.Hash(ctx, dir, files)
	sh.add(to, name, dir, m)
	return err
}

func (sh *shipment) add(to place, name, dir string, m evidence.Manifest) {
	text := m.Encode()
	p := parcel{to, name, evidence.Digest(text)}
	sh.Parcels, sh.blobs[p.Manifest], sh.folders[p.key()] = append(sh.Parcels, p), blob{data: text}, dir
	for _, entry := range m {
		sh.blobs[hashOf(entry.State())] = blob{dir: dir, path: entry.Path}
	}
}
