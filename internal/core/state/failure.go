package state

import (
	"fmt"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/schema"
)

// ReachedAdvice explains a failure to read source that checks may not, and gives the fix.
func ReachedAdvice(path string, inCandidate bool) string {
	if inCandidate {
		return fmt.Sprintf("it reached for %s in the candidate, and a check reads only its own scratch checkout: use paths relative to that", path)
	}
	return fmt.Sprintf("it reached for %s, your own checkout's source, and a check reads only its own scratch checkout. "+
		"An editable install, a copied venv or a workspace link leads there: give the repository a `setup` that installs the project from "+
		"the scratch checkout, such as `python3 -m venv .venv && .venv/bin/pip install -e .` or `npm ci`, and have the command use that install", path)
}

// misconfigured reports whether the command failed through how the campaign is set up, which no worker can mend.
func (e Evidence) misconfigured() bool {
	return e.Reached != "" && !e.ReachedCandidate || e.Hook && e.Exit == commandNotFound || e.Missing != "" || e.neverReports()
}

// neverReports reports whether the command succeeds and leaves no report, on the baseline as on the work.
func (e Evidence) neverReports() bool {
	return e.Exit == 0 && e.Tests != nil && e.Tests.Problem != "" && e.Comparison != nil && e.Comparison.Inherited
}

// commandNotFound is the shell's exit code for a program that is missing.
const commandNotFound = 127

// Failure words a result that did not pass.
func (e Evidence) Failure() schema.Reason {
	next, what := remedy.Command("runagent", "logs", e.Log), "criterion "+e.Criterion
	if repo, name, _ := strings.Cut(e.Criterion, ":"); e.Hook {
		what = "the " + name + " hook of " + repo
	}
	if e.Machine != "" {
		what += ", on the machine " + e.Machine + ","
	}
	switch {
	case len(e.Altered) > 0 && e.Hook:
		return remedy.About(schema.Because(schema.CheckFailed, next,
			"%s edited %s, and only reviewed bytes land: make the same edits in the work", what, SomeOf(e.Altered)), e.Altered)
	case len(e.Altered) > 0:
		return remedy.About(schema.Because(schema.CheckFailed, next,
			"%s changed bound files, so it yields no evidence: make it leave them alone, or list them under `exclude`", what), e.Altered)
	case e.TimedOut:
		return schema.Because(schema.CheckFailed, next, "%s ran past check_timeout", what)
	case e.Reached != "":
		return schema.Because(schema.CheckFailed, next, "%s failed, as %s", what, ReachedAdvice(e.Reached, e.ReachedCandidate)).About(e.Reached)
	case e.Missing != "":
		return schema.Because(schema.CheckFailed, next,
			"%s needs the program %s, which is not there: install it, or have `setup` install it", what, e.Missing)
	case e.Hook && e.Exit == commandNotFound:
		return schema.Because(schema.CheckFailed, next,
			"%s did not find a program: a scratch checkout has no ignored files, so have the repository's `setup` install it, and promote again", what)
	case e.Hook:
		return schema.Because(schema.CheckFailed, next, "%s refused the commit, with exit code %d", what, e.Exit)
	case e.neverReports():
		return schema.Because(schema.CheckFailed, next,
			"%s leaves no usable report, on the baseline or on the work: %s. Correct its `run` or its `report`, and amend the contract", what, e.Tests.Problem)
	case e.Exit != 0 && e.Tests.failures() != "":
		return schema.Because(schema.CheckFailed, next, "%s failed with exit code %d, as %s", what, e.Exit, e.Tests.failures())
	}
	if code, why := e.shortfall(); code != "" && e.Exit == 0 {
		return schema.Because(code, next, "%s %s", what, why)
	}
	return schema.Because(schema.CheckFailed, next, "%s failed with exit code %d", what, e.Exit)
}

// SomeOf names the first of some files, and counts the others.
func SomeOf(files []evidence.Path) string {
	if len(files) == 1 {
		return string(files[0])
	}
	return fmt.Sprintf("%s and %d more", files[0], len(files)-1)
}
