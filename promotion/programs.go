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

// requirePrograms refuses, on a cluster's machine, if a criterion failed for a program that the machine lacks.
// That says nothing of the work, so it must be no evidence.
func (checks *checker) requirePrograms(ctx context.Context, place *scratch, criterion campaign.Criterion, e campaign.Evidence) error {
	if !checks.hosted || e.Exit == 0 || e.TimedOut || len(e.Altered) > 0 {
		return nil
	}
	log := checks.c.LogTail(checks.s.NextLog(), logWindow)
	if e.Exit != commandNotFound && !strings.Contains(log, "] Error 127") { // make has its own exit code.
		return nil
	}
	return checks.requireInstalled(ctx, place, "criterion "+criterion.ID, criterion.Run, log)
}

// requireSetupPrograms is [checker.requirePrograms] after a setup that failed.
func (checks *checker) requireSetupPrograms(ctx context.Context, place *scratch) error {
	if !checks.hosted {
		return nil
	}
	var scripts []string
	for _, name := range checks.c.Config.RepoNames() {
		scripts = append(scripts, checks.c.Config.Repos[name].Setup)
	}
	log := checks.c.LogTail(checks.s.ID+".setup", logWindow)
	if lines := strings.Split(strings.TrimSpace(log), "\n"); notFound().MatchString(lines[len(lines)-1]) {
		return checks.requireInstalled(ctx, place, "`setup`", strings.Join(scripts, "\n"), log)
	}
	return nil
}

// requireInstalled refuses if a program that the command missed is indeed not to be found here. One that
// only the work's own changes name, such as a slip in a new script, is left for the worker to mend.
func (checks *checker) requireInstalled(ctx context.Context, place *scratch, what, command, log string) error {
	if strings.Contains(command, "PATH=") { // It may look for a program that the work should have made.
		return nil
	}
	dir := place.dirs[slices.Min(slices.Collect(maps.Keys(place.dirs)))]
	for _, name := range missingPrograms(command, log) {
		word := regexp.MustCompile(`(^|[^\w.-])` + regexp.QuoteMeta(name) + `($|[^\w-])`)
		if !word.MatchString(command) && checks.workNames(place, word) {
			continue
		}
		// In the sandbox, since that has a PATH and a view of its own.
		exit, timedOut, err := setup.Shell(ctx, site.Of(checks.c), place.in, dir, campaign.Command("command", "-v", "--", name), io.Discard)
		if err != nil {
			return err
		} else if exit != 0 && !timedOut {
			return schema.Refuse(schema.Because(schema.ClusterFailed, "runagent drive",
				"%s needs the program %s, which is not there: install it on a machine, or have `setup` install it", what, name))
		}
	}
	return nil
}

// workNames reports whether a file that the work changed, of at most 1 MiB, has the word.
func (checks *checker) workNames(place *scratch, word *regexp.Regexp) bool {
	for repo, dir := range place.dirs {
		for _, path := range checks.snap.ChangedPaths(repo) {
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
