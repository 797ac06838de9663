package setup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/confine"
	"github.com/runagent/runagent/internal/disk"
)

// buildApart runs `setup` where there are only its inputs, and puts what it makes on the shelf.
func (r *reuse) buildApart(ctx context.Context) error {
	top := r.shelf.workshop()
	if err := disk.RemoveAll(top); err != nil {
		return err
	}
	defer func() { _ = disk.RemoveAll(top) }()
	in, folder, err := confine.Apart(ctx, r.site, top)
	if err != nil {
		return err
	}
	dir := filepath.Join(folder, r.repo)
	gitDir := filepath.Join(dir, ".git")
	if err := evidence.Mirror(ctx, r.dir(), dir, r.inputs); err != nil {
		return err
	}
	if err := emptyRepository(gitDir); err != nil {
		return err
	}
	inputs, err := list(dir)
	if err != nil {
		return err
	}
	gitFiles, err := list(gitDir)
	if err != nil {
		return err
	}
	log, err := r.site.CreateLog(r.logID + "-apart")
	if err != nil {
		return err
	}
	confine.LendPackages(in, dir)
	exit, timedOut, err := Shell(ctx, r.site, in.Writing(dir), dir, r.script, log)
	if err := errors.Join(err, log.Close()); err != nil {
		return err
	} else if exit != 0 || timedOut {
		return fmt.Errorf("it fails with only its setup_inputs: see %s", log.Name())
	}
	made, err := inputs.added(dir)
	if err != nil {
		return err
	}
	config, err := gitSettings(gitDir, gitFiles)
	if err != nil {
		return err
	}
	packed := filepath.Join(top, archiveName)
	if err := pack(packed, dir, made, config); err != nil {
		return err
	}
	if err := os.MkdirAll(r.entry, 0o700); err != nil {
		return err
	}
	return os.Rename(packed, filepath.Join(r.entry, archiveName))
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
