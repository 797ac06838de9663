package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/confine"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/project"
	"github.com/runagent/runagent/internal/sandbox"
)

// reuse is a `setup` with `setup_inputs`, in a new checkout.
//
// What is kept is built apart, from the inputs alone, so it cannot hold source. That alone does not
// make it right: a script may quietly do less without the source, or leave part of its work in a cache.
// So it is given out only after a trial, in which `setup` made the same files in a whole checkout.
// One that fills caches has a trial for each set of them.
type reuse struct {
	job
	shelf shelf
	// entry is the folder on the shelf for these inputs.
	entry  string
	inputs evidence.Manifest
	// found is the checkout as it came, and related the digest of the other files that the script seems to depend on.
	found   listing
	related string
	// set is the folder of the build caches.
	set string
}

// reuseOrRun leaves the checkout as [job.run] would.
func (j job) reuseOrRun(ctx context.Context) error {
	r, why, err := j.newReuse(ctx)
	if err != nil {
		return fmt.Errorf("read the setup_inputs of %s: %w", j.repo, err)
	} else if why != "" {
		return j.runBecause(ctx, why)
	}
	if done, err := r.unpack(ctx); done || err != nil {
		return err
	}
	if r.shelf.refusal(r.entry) == "" {
		turn, err := r.shelf.lock(ctx)
		if err != nil {
			return fmt.Errorf("wait for another setup of %s: %w", j.repo, err)
		}
		defer turn.Release()
		if r.shelf.refusal(r.entry) == "" && !r.ready() {
			return r.trial(ctx)
		}
		turn.Release() // Another checkout has settled it meanwhile.
		if done, err := r.unpack(ctx); done || err != nil {
			return err
		}
	}
	return j.runBecause(ctx, r.shelf.refusal(r.entry))
}

func (j job) runBecause(ctx context.Context, why string) error {
	err := j.run(ctx)
	if err == nil && why != "" {
		j.note("the result of this setup is not reused, because " + why)
	}
	return err
}

func (j job) note(text string) { _, _ = fmt.Fprintln(j.log, "runagent:", text) }

// obstacle says why no result may be reused whatever the files are, or is "".
func (j job) obstacle() string {
	switch {
	case j.state.Fork():
		return "a fork shares nothing"
	case j.site.Config.Sandbox == confine.NoSandbox:
		return "there is no sandbox to hide the source from it"
	case j.site.Config.Repos[j.repo].Teardown != "":
		return "it has a teardown"
	case j.caches == confine.RunCaches && j.state.Baselines[j.repo].SetupDue:
		return "the checkout has been set up before"
	case project.ActsOutside(j.script, j.dir()):
		return "it seems to deal with a service, or with files outside its checkout"
	}
	return ""
}

// newReuse reads the checkout, or says why nothing can be reused there.
func (j job) newReuse(ctx context.Context) (r *reuse, why string, err error) {
	if why := j.obstacle(); why != "" {
		return nil, why, nil
	}
	r = &reuse{job: j}
	if r.found, err = list(j.dir()); err != nil {
		return nil, "the checkout cannot be read: " + err.Error(), nil
	}
	repo := j.site.Config.Repos[j.repo]
	dependsOn := project.DependsOn(j.script, j.dir())
	linked := project.LinkedPrograms(j.dir(), maps.Keys(r.found))
	var inputs, related []evidence.Path
	for _, name := range slices.Sorted(maps.Keys(r.found)) {
		mode := r.found[name].mode
		copied := slices.ContainsFunc(repo.Copy, func(path string) bool { return disk.LiesIn(name, path) })
		switch {
		case mode.IsDir():
		case !copied && !evidence.Match(repo.SetupInputs, evidence.Path(name)):
			if dependsOn(name) || linked(name) {
				related = append(related, evidence.Path(name))
			}
		case mode.IsRegular():
			inputs = append(inputs, evidence.Path(name))
		default:
			return nil, "its input " + name + " is not a plain file", nil
		}
	}
	others, err := evidence.Hash(ctx, j.dir(), related)
	if err == nil {
		r.inputs, err = evidence.Hash(ctx, j.dir(), inputs)
	}
	if err != nil {
		return nil, "its inputs cannot be read: " + err.Error(), ctx.Err()
	}
	r.related = others.Digest()
	set, kept, err := confine.CacheDirs(j.site, confine.On(j.site, j.state), j.caches)
	r.set = set
	r.shelf = shelf{filepath.Join(kept, j.repo)}
	r.entry = filepath.Join(r.shelf.dir, r.identity())
	return r, "", err
}

// identity is the digest of all that shapes the result.
func (r *reuse) identity() string {
	cfg := r.site.Config
	// To install or upgrade a program changes the time of its folder.
	home, _ := os.UserHomeDir()
	var changed []int64
	for _, path := range append(filepath.SplitList(os.Getenv("PATH")), filepath.Join(home, ".npmrc"), filepath.Join(home, ".yarnrc")) {
		if info, err := os.Stat(path); err == nil && filepath.IsAbs(path) {
			changed = append(changed, info.ModTime().UnixNano())
		}
	}
	const format = 1
	inherited := sandbox.Environ("", sandbox.PassedNames(cfg.Env))
	return digestOf(format, r.script, r.inputs.Digest(), cfg.Env, inherited, changed, cfg.Sandbox, cfg.AllowDomains, cfg.Writable)
}

func digestOf(values ...any) string {
	return evidence.Digest(fmt.Appendf(nil, "%#v", values))
}

// trialMarks names the two files that say that a result has passed its trial in a checkout like this
// one. The first is on the shelf. The second, for a `setup` that fills caches, goes when somebody empties their set.
func (r *reuse) trialMarks(kept *archive) (onShelf, inSet string) {
	var present []string
	for _, file := range kept.File {
		if _, ok := r.found[strings.TrimSuffix(file.Name, "/")]; ok {
			present = append(present, file.Name)
		}
	}
	set := ""
	if kept.FillsCaches {
		set = r.set
	}
	name := "tried-" + digestOf(r.entry, kept.ID, set, r.related, present)
	return filepath.Join(r.entry, name), filepath.Join(r.set, "setup", name)
}

func (r *reuse) tried(kept *archive) bool {
	onShelf, inSet := r.trialMarks(kept)
	_, missingOnShelf := os.Lstat(onShelf)
	_, missingInSet := os.Lstat(inSet)
	return missingOnShelf == nil && (missingInSet == nil || !kept.FillsCaches)
}

// ready reports whether there is a result for this checkout.
func (r *reuse) ready() bool {
	kept, err := openArchive(r.entry)
	if err != nil {
		return false
	}
	defer kept.close()
	return r.tried(kept)
}

// unpack gives the checkout the kept result, if there is one for it.
func (r *reuse) unpack(ctx context.Context) (done bool, err error) {
	kept, err := openArchive(r.entry)
	if err != nil {
		return false, nil
	}
	defer kept.close()
	if !r.tried(kept) {
		return false, nil
	}
	if err := kept.unpack(ctx, r.dir(), r.found); ctx.Err() != nil {
		return false, ctx.Err()
	} else if err != nil {
		r.note("the kept result of this setup is dropped: " + err.Error())
		_ = os.Remove(filepath.Join(r.entry, archiveName))
		return false, r.found.removeAdded(r.dir())
	}
	if r.caches == confine.CheckCaches && kept.GitConfig != "" { // A candidate's setup has a git folder that is thrown away.
		file := filepath.Join(r.dir(), ".git", "config")
		text, err := os.ReadFile(file)
		if err == nil {
			err = os.WriteFile(file, append(text, kept.GitConfig...), 0o666)
		}
		if err != nil {
			return false, fmt.Errorf("configure the scratch checkout of %s as its setup does: %w", r.repo, err)
		}
	}
	markUsed(r.entry)
	r.note("setup did not run here: it has run on the same setup_inputs, so its files were reused")
	return true, nil
}

// trial runs `setup` in the checkout, and notes whether the kept result, which it builds if there is
// none, can stand in for that from now on. The caller has the shelf's lock.
func (r *reuse) trial(ctx context.Context) error {
	before := map[string]listing{}
	for name, dir := range r.dirs {
		before[name], _ = list(dir) // What cannot be listed cannot be afterwards either.
	}
	if err := r.run(ctx); err != nil {
		return err
	}
	failure := r.compare(ctx, before)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if failure != nil { // The checkout is set up all the same.
		r.note("the result of this setup is not reused, because " + failure.Error())
		r.shelf.refuse(r.entry, failure.Error())
	}
	markUsed(r.entry)
	r.shelf.trim()
	return nil
}

// compare marks the kept result as tried if it is what `setup` has just made, and otherwise says why not.
func (r *reuse) compare(ctx context.Context, before map[string]listing) error {
	var made listing
	for name, dir := range r.dirs {
		added, err := before[name].added(dir)
		if err != nil {
			return err
		} else if name == r.repo {
			made = added
		} else if len(added) > 0 {
			return fmt.Errorf("it writes in %s", name)
		}
	}
	if len(made) == 0 {
		return errors.New("it makes no files")
	}
	kept, err := openArchive(r.entry)
	if err != nil {
		if err := r.shelve(ctx); err != nil {
			return err
		}
		if kept, err = openArchive(r.entry); err != nil {
			return err
		}
	}
	defer kept.close()
	content, shape := kept.differences(r.dir(), r.found, made)
	name := cmp.Or(shape...)
	if name == "" && len(content) > 0 {
		if name, err = r.unexplained(ctx, kept, content); err != nil {
			return err
		}
	}
	if name != "" {
		return fmt.Errorf("in another folder that holds only its setup_inputs, it makes %s otherwise or not at all", name)
	}
	onShelf, inSet := r.trialMarks(kept)
	if !kept.FillsCaches {
		return os.WriteFile(onShelf, nil, 0o600)
	}
	set, err := os.OpenRoot(r.set) // Commands could have left links that lead out.
	if err != nil {
		return err
	}
	defer func() { _ = set.Close() }()
	inSet = strings.TrimPrefix(inSet, r.set+"/")
	_ = set.Mkdir(filepath.Dir(inSet), 0o700)
	if mark, err := set.OpenFile(inSet, os.O_CREATE|os.O_EXCL, 0o600); err == nil { // Without it, there is another trial.
		_ = mark.Close()
	}
	return os.WriteFile(onShelf, nil, 0o600)
}
