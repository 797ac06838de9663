package promotion

import (
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/setup"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/lazy"
	"github.com/runagent/runagent/schema"
)

// commandNotFound is the shell's exit code for a program that is missing.
const commandNotFound = 127

// notFound matches how dash, bash, env and make say that a program is missing. One group has its name.
var notFound = lazy.Regexp(`(?m)(?:: ([\w./+@-]+): (?:command )?not found|` +
	`^(?:\S*/)?(?:env|make(?:\[\d+\])?|(?:ba)?sh(?:: line \d+)?): \W{0,3}?([\w./+@-]+)\W{0,3}: No such file or directory)\r?$`)

var firstWord = lazy.Regexp(`^\s*([\w./+@-]+)(?:\s|$)`)

// missingPrograms lists what a failed command seems to have missed, the last one first. A relative
// path is left out: that is a file which the work should have made.
func missingPrograms(command, log string) (names []string) {
	for _, match := range slices.Backward(notFound().FindAllStringSubmatch(log, -1)) {
		names = append(names, cmp.Or(match[1], match[2]))
	}
	if match := firstWord().FindStringSubmatch(command); match != nil && names == nil { // Its errors may go elsewhere.
		names = append(names, match[1])
	}
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return strings.Contains(name, "/") && !filepath.IsAbs(name) })
	return names[:min(len(names), 3)]
}

// noModule matches how Python says that one of the usual tools is not installed.
var noModule = lazy.Regexp(`(?m)^\S*python[\d.]*: No module named (pytest|tox|nox|coverage|mypy|ruff|flake8|black|pylint)\r?$`)

// noteMissing sets Missing on a result that failed for a program which is not installed, as that says nothing
// of the work. On a cluster's machine it refuses instead, so that another may have the checks.
func (r *runner) noteMissing(ctx context.Context, place *scratch, criterion campaign.Criterion, e *campaign.Evidence) (err error) {
	if e.Exit == 0 || e.TimedOut || len(e.Altered) > 0 {
		return nil
	}
	log := r.c.LogTail(e.Log, logWindow)
	if e.Exit == commandNotFound || strings.Contains(log, "] Error 127") { // make has its own exit code.
		e.Missing, err = r.notInstalled(ctx, place, criterion.Run, log)
	} else if match := noModule().FindStringSubmatch(log); match != nil && strings.Count(log, "\n") <= 5 {
		e.Missing = match[1]
	}
	if r.hosted && e.Missing != "" {
		return lacks("criterion "+criterion.ID, e.Missing)
	} else if e.Missing != "" && r.changesSetup(place) { // The work may have taken it away.
		e.Missing = ""
	}
	return err
}

func lacks(what, program string) error {
	return schema.Refuse(schema.Because(schema.ClusterFailed, "runagent drive",
		"%s needs the program %s, which is not there: install it on a machine, or have `setup` install it", what, program))
}

// requireSetupPrograms refuses, on a cluster's machine, if a setup failed for a program that the machine lacks.
func (r *runner) requireSetupPrograms(ctx context.Context, place *scratch) error {
	if !r.hosted {
		return nil
	}
	var scripts []string
	for _, name := range r.c.Config.RepoNames() {
		scripts = append(scripts, r.c.Config.Repos[name].Setup)
	}
	log := r.c.LogTail(r.s.ID+".setup", logWindow)
	if lines := strings.Split(strings.TrimSpace(log), "\n"); !notFound().MatchString(lines[len(lines)-1]) {
		return nil
	}
	program, err := r.notInstalled(ctx, place, strings.Join(scripts, "\n"), log)
	if program != "" {
		return lacks("`setup`", program)
	}
	return err
}

// notInstalled returns a program that the command missed and that is indeed not to be found here, or "". One
// that only the work's own changes name, such as a slip in a new script, is left for the worker to mend.
func (r *runner) notInstalled(ctx context.Context, place *scratch, command, log string) (string, error) {
	if strings.Contains(command, "PATH=") { // It may look for a program that the work should have made.
		return "", nil
	}
	dir := place.dirs[slices.Min(slices.Collect(maps.Keys(place.dirs)))]
	for _, name := range missingPrograms(command, log) {
		word := regexp.MustCompile(`(^|[^\w.-])` + regexp.QuoteMeta(name) + `($|[^\w-])`)
		if !word.MatchString(command) && r.workNames(place, word) {
			continue
		}
		// In the sandbox, since that has a PATH and a view of its own.
		exit, timedOut, err := setup.Shell(ctx, site.Of(r.c), place.in, dir, campaign.Command("command", "-v", "--", name), io.Discard)
		if err != nil {
			return "", err
		} else if exit != 0 && !timedOut {
			return name, nil
		}
	}
	return "", nil
}

// workNames reports whether a file that the work changed, of at most 1 MiB, has the word.
func (r *runner) workNames(place *scratch, word *regexp.Regexp) bool {
	for repo, dir := range place.dirs {
		for _, path := range r.snap.ChangedPaths(repo) {
			file := filepath.Join(dir, string(path))
			if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() || info.Size() > logWindow {
				continue
			}
			if content, _ := os.ReadFile(file); word.Match(content) {
				return true
			}
		}
	}
	return false
}
