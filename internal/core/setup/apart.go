package setup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/confine"
	"github.com/runagent/runagent/internal/disk"
)

// build is what `setup` made in a folder that held only its inputs.
type build struct {
	dir  string
	made listing
	// began is a moment before the folder was made.
	began time.Time
	label
}

// buildApart runs `setup` where there are only its inputs. What it made stays until the next build, or the shelf's trim.
func (r *reuse) buildApart(ctx context.Context) (b build, err error) {
	b.began = time.Now().Add(-time.Second) // The clock of files is coarse.
	top := r.shelf.workshop()
	if err := disk.RemoveAll(top); err != nil {
		return b, err
	}
	in, folder, caches, err := confine.Apart(ctx, r.site, top)
	if err != nil {
		return b, err
	}
	b.dir = filepath.Join(folder, r.repo)
	gitDir := filepath.Join(b.dir, ".git")
	if err := evidence.Mirror(ctx, r.dir(), b.dir, r.inputs); err != nil {
		return b, err
	}
	if err := emptyRepository(gitDir); err != nil {
		return b, err
	}
	inputs, inputsErr := list(b.dir)
	gitFiles, gitErr := list(gitDir)
	if err := errors.Join(inputsErr, gitErr); err != nil {
		return b, err
	}
	log, err := r.site.CreateLog(r.logID + "-apart")
	if err != nil {
		return b, err
	}
	confine.LendPackages(in, b.dir)
	exit, timedOut, err := Shell(ctx, r.site, in.Writing(b.dir), b.dir, r.script, log)
	if err := errors.Join(err, log.Close()); err != nil {
		return b, err
	} else if exit != 0 || timedOut {
		return b, fmt.Errorf("it fails with only its setup_inputs: see %s", log.Name())
	}
	if b.made, err = inputs.added(b.dir); err != nil {
		return b, err
	}
	cached, err := list(caches)
	b.FillsCaches = err != nil || slices.ContainsFunc(slices.Collect(maps.Values(cached)), func(s status) bool { return s.mode.IsRegular() })
	b.GitConfig, err = gitSettings(gitDir, gitFiles)
	return b, err
}

// shelve builds the result, and puts it on the shelf.
func (r *reuse) shelve(ctx context.Context) error {
	b, err := r.buildApart(ctx)
	if err != nil {
		return err
	}
	packed := filepath.Join(r.shelf.workshop(), archiveName)
	if err := pack(packed, b); err != nil {
		return err
	}
	if err := os.MkdirAll(r.entry, 0o700); err != nil {
		return err
	}
	return os.Rename(packed, filepath.Join(r.entry, archiveName))
}

// unexplained returns one of the differing files of which chance is not the cause, or "". It builds
// the result again to find out: a file with the time in it differs between any two builds.
func (r *reuse) unexplained(ctx context.Context, kept *archive, differing []string) (string, error) {
	again, err := r.buildApart(ctx)
	if err != nil {
		return "", err
	}
	varying, _ := kept.differences(again.dir, nil, again.made)
	for _, name := range differing {
		if !slices.Contains(varying, name) || !again.made[name].mode.IsRegular() {
			return name, nil
		}
		// What holds the path of this folder is right in no checkout.
		if text, err := os.ReadFile(filepath.Join(again.dir, name)); err != nil || bytes.Contains(text, []byte(r.shelf.workshop())) {
			return name, err
		}
	}
	return "", nil
}

// emptyRepository makes the least that git takes for one. A script that installs hooks does nothing without it.
func emptyRepository(gitDir string) error {
	var err error
	for _, folder := range []string{"objects", "refs", "hooks"} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(gitDir, folder), 0o777))
	}
	return errors.Join(err, os.WriteFile(filepath.Join(gitDir, "HEAD"), []byte("ref: refs/heads/main\n"), 0o666))
}

// gitSettings returns the configuration that a script has given an [emptyRepository], as husky does.
// It fails if the script has done more there, or what holds only in that place.
func gitSettings(gitDir string, before listing) (string, error) {
	added, err := before.added(gitDir)
	if err != nil || len(added) == 0 {
		return "", err
	}
	if config, ok := added["config"]; !ok || len(added) > 1 || !config.mode.IsRegular() || config.size > longestGitConfig {
		return "", errors.New("it writes in .git")
	}
	text, err := os.ReadFile(filepath.Join(gitDir, "config"))
	if strings.Contains(string(text), filepath.Dir(gitDir)) {
		return "", errors.New("it writes its own path in .git/config")
	}
	return string(text), err
}
