package forge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// ReviewStatus is the name of the commit status that tells the approver's result.
const ReviewStatus = "runagent/review"

// CheckState is how a check stands.
type CheckState string

// The states. A check that was skipped has passed, and one that was cancelled has failed.
const (
	CheckPending CheckState = "pending"
	CheckPassed  CheckState = "passed"
	CheckFailed  CheckState = "failed"
)

// Check is a commit status, or one of GitHub's check runs.
type Check struct {
	// ID tells it from the other reports about the same commit, such as an earlier run under the same name.
	ID int64
	// Name and Description are the reporter's text. So is URL, which is for people and is never fetched.
	Name, Description, URL string
	State                  CheckState
	// Author reported it, which takes the right to write. An App and the forge's own Actions are bots.
	Author User
	// Commit is what it is about.
	Commit string

	// job says that the forge's own Actions ran it, and so may have its log.
	job bool
	// output is the report that a check run carries itself.
	output string
}

// statusWords are what both forges call the states of a commit status.
var statusWords = map[CheckState]string{CheckPending: "pending", CheckPassed: "success", CheckFailed: "failure"}

// statusState reads the state of a commit status. A word that we do not know is no pass.
func statusState(word string) CheckState {
	switch word {
	case "success", "skipped", "warning": // Gitea 1.25 merges on a warning.
		return CheckPassed
	case "failure", "error":
		return CheckFailed
	}
	return CheckPending
}

// postable checks a status before it is sent, and cuts its description to the 140 characters that GitHub takes.
func postable(commit string, status Check) (Check, error) {
	const most = 140
	if err := checkCommit(commit); err != nil {
		return Check{}, err
	}
	if strings.TrimSpace(status.Name) == "" || statusWords[status.State] == "" {
		return Check{}, fmt.Errorf("a status needs a name and a state, but has %q and %q", status.Name, status.State)
	}
	// GitHub refuses a description with a character of four bytes, such as an emoji.
	text := []rune(oneLine(strings.Map(func(r rune) rune {
		if r > 0xffff {
			return ' '
		}
		return r
	}, status.Description)))
	if len(text) > most {
		text = append(text[:most-3], []rune("...")...)
	}
	status.Description = string(text)
	return status, nil
}

// checkCommit keeps a branch's name from standing for whatever commit is its tip by then.
func checkCommit(id string) error {
	if !isCommit(id) {
		return fmt.Errorf("%q is not a commit id", id)
	}
	return nil
}

// newest keeps the latest check for each key, sorted by key. Both forges count ids upwards.
func newest(checks []Check, key func(Check) string) []Check {
	latest := map[string]Check{}
	for _, check := range checks {
		if known, ok := latest[key(check)]; !ok || check.ID > known.ID {
			latest[key(check)] = check
		}
	}
	var kept []Check
	for _, k := range slices.Sorted(maps.Keys(latest)) {
		kept = append(kept, latest[k])
	}
	return kept
}

// worstOfEachName leaves one check for each name, sorted by name. Where a status and a check run share a name,
// GitHub wants both to pass, so the one must not hide the failure of the other. Of equals, the first stays.
func worstOfEachName(checks []Check) []Check {
	order := map[CheckState]int{CheckFailed: 0, CheckPending: 1, CheckPassed: 2}
	slices.SortStableFunc(checks, func(a, b Check) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), order[a.State]-order[b.State])
	})
	return slices.CompactFunc(checks, func(a, b Check) bool { return a.Name == b.Name })
}

// Protection is what a branch demands before a pull request is merged into it.
type Protection struct {
	// Known says that RequiredChecks is complete. The forge may show us only some of the rules, or none.
	Known bool
	// RequiredChecks are names, or with Patterns set, patterns for names.
	RequiredChecks []string
	// Patterns is Gitea's way: "*" stands for any text, slashes included.
	Patterns bool
	// SignedCommits demands that commits are signed, and UpToDate that the head contains the branch's tip.
	SignedCommits, UpToDate bool
	// AdminOnly says that there is a rule of which only an admin may read whether it demands those two.
	AdminOnly bool
}

// Requires reports whether the failure of a check of that name blocks a merge.
func (p Protection) Requires(name string) bool {
	if !p.Patterns {
		return p.Awaits(name)
	}
	// doublestar's "*" would stop at a slash.
	flat := strings.NewReplacer("/", "\x00").Replace
	return slices.ContainsFunc(p.RequiredChecks, func(pattern string) bool {
		matches, _ := doublestar.Match(flat(pattern), flat(name)) // Gitea ignores a malformed pattern too.
		return matches
	})
}

// Awaits reports whether a merge is also blocked while no check of that name has been reported.
// A pattern does not promise that, as any other check that it matches satisfies it.
func (p Protection) Awaits(name string) bool {
	return slices.ContainsFunc(p.RequiredChecks, func(required string) bool {
		return required == name || !p.Patterns && strings.EqualFold(required, name)
	})
}
