// Package forgetest gives tests a forge to act on: a real Gitea, or a fake of GitHub.
package forgetest

import (
	"cmp"
	"testing"

	"github.com/runagent/runagent/internal/forge"
)

// World is a forge, and what its people do there.
//
// Its users are owner (repository admin), dev (write), outsider (read, works from a fork),
// gate (repository admin), builder (write) and rabbit (write; another review bot).
//
// Methods fail the test on error, return only once the forge's API shows the change, and bypass Traffic.
type World interface {
	Issues

	// Kind is forge.GitHub or forge.Gitea.
	Kind() string
	// URL is what runagent is configured with. Its requests are counted and can be made to fail.
	URL() string
	// Token is a user's access token.
	Token(login string) string

	// NewRepo makes a new "acme/NAME" whose default branch is main.
	NewRepo(files map[string]string) string
	// Commit adds a commit as dev and returns its id. Content "" deletes a file.
	// With from, a branch or a commit, the branch starts there. Either may have been pushed with git.
	Commit(repo, branch, from string, files map[string]string) string
	// Clone makes a clone at dir, with main checked out. Its origin is the address that Remote gives. A
	// credential helper in its configuration answers as outsider, so it can fetch but not push.
	Clone(repo, dir string)
	// Open opens a pull request from one of the repository's own branches.
	Open(repo, author, branch, base, title, body string) forge.Ref
	// OpenFork opens a pull request against main, by outsider and from a fork.
	OpenFork(repo string, files map[string]string) forge.Ref
	// OpenForkFrom is OpenFork with a chosen author and name for the branch.
	OpenForkFrom(repo, author, branch string, files map[string]string) forge.Ref
	// PushFork adds a commit to a pull request from a fork, as its author, and returns its id.
	PushFork(ref forge.Ref, files map[string]string) string
	// DeleteFork deletes the fork that a pull request comes from.
	DeleteFork(ref forge.Ref)
	// Retarget changes the base branch.
	Retarget(ref forge.Ref, base string)
	// SetDraft makes it a draft, or ready for review.
	SetDraft(ref forge.Ref, draft bool)
	// SetOpen reopens or closes it.
	SetOpen(ref forge.Ref, open bool)
	// Merge merges it as owner, with a merge commit or squashed, and deletes its branch unless that is a fork's.
	// As an admin, owner overrides protection.
	Merge(ref forge.Ref, squash bool)
	// TryMerge is Merge by rabbit, whom protection binds. It reports false if the forge refuses.
	TryMerge(ref forge.Ref, squash bool) bool
	// UpdateBranch merges its base into its branch, as owner with the forge's button.
	UpdateBranch(ref forge.Ref)
	// Rewind forces a branch to a commit that the repository has, as dev.
	Rewind(repo, branch, commit string)
	// Protect replaces the rule for merges into a branch. Commit and Rewind still work there.
	Protect(repo, branch string, rule Rule)
	// SetStatus reports a commit status.
	SetStatus(repo, commit, login, name string, state forge.CheckState, description string)
	// CommentOnLine submits a review of the head that has no text, and one comment on a line of a changed file.
	CommentOnLine(ref forge.Ref, login, path string, line int, body string)
	// RequestReview asks a user for a review, or withdraws that, as owner.
	RequestReview(ref forge.Ref, login string, on bool)
	// SetLabel adds or removes a label, which need not exist yet.
	SetLabel(ref forge.Ref, label string, on bool)
	// SetPermission gives a user admin, write or read.
	SetPermission(repo, login, permission string)
	// Review submits a review of the head and returns its id.
	Review(ref forge.Ref, login string, state forge.State, body string) int64
	// Dismiss dismisses a review, as owner.
	Dismiss(ref forge.Ref, id int64)
	// React adds a reaction, such as "eyes", to the pull request itself.
	React(ref forge.Ref, login, content string)
	// Hook delivers the repository's pull-request events to url from now on.
	Hook(repo, url, secret string)

	// Approvals lists a user's standing approvals. Like Comments, Body and Labels, it tells what is true
	// without going through package forge.
	Approvals(ref forge.Ref, login string) []forge.Review
	// Comments lists the texts of a user's comments on the conversation, oldest first.
	Comments(ref forge.Ref, login string) []string
	// Status is the newest commit status of a name. Its state is "" if there is none.
	Status(repo, commit, name string) (state forge.CheckState, description string)
	// Head is its head commit.
	Head(ref forge.Ref) string
	// Body is its description.
	Body(ref forge.Ref) string
	// Labels lists the names of its labels.
	Labels(ref forge.Ref) []string

	// Traffic is what passes through URL.
	Traffic() *Traffic
}

// Rule is the protection of a branch.
type Rule struct {
	// Approvals is how many writers must approve. With any, a writer's request for changes blocks.
	Approvals int
	// Checks must pass on the head. Gitea takes patterns, and takes a list that is empty but not nil for all checks.
	Checks []string
	// DismissStale has the forge dismiss approvals at a push, and GitHub also when the merge base changes.
	DismissStale bool
	// UpToDate demands that the head contains the branch's tip. GitHub minds it only along with Checks.
	UpToDate      bool
	SignedCommits bool
	// Ruleset makes it one of GitHub's rulesets. Gitea has only one kind of rule.
	Ruleset bool
}

// statusWord is what both forges call a state.
func statusWord(t testing.TB, state forge.CheckState) string {
	t.Helper()
	word := map[forge.CheckState]string{forge.CheckPending: "pending", forge.CheckPassed: "success", forge.CheckFailed: "failure"}[state]
	if word == "" {
		t.Fatalf("a status cannot be %q", state)
	}
	return word
}

func checkState(word string) forge.CheckState {
	return cmp.Or(map[string]forge.CheckState{"pending": forge.CheckPending, "success": forge.CheckPassed}[word], forge.CheckFailed)
}

// Each runs a test on each kind of forge, as the subtests "github" and "gitea".
// A package that uses it calls Stop from its TestMain.
func Each(t *testing.T, test func(t *testing.T, w World)) {
	t.Helper()
	t.Run(forge.GitHub, func(t *testing.T) { test(t, GitHub(t)) })
	t.Run(forge.Gitea, func(t *testing.T) { test(t, Gitea(t)) })
}
