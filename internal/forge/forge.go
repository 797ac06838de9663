// Package forge is the little of GitHub and Gitea that the approver needs, in one shape.
//
// Every call reads fresh, follows all pages and gives up within a bounded time. Reads and writes
// that can safely be repeated are retried as the forge asks; a write that creates something never
// is, unless the forge turned it away unread. After a rate limit, a Forge sends nothing until that ends.
// It also remembers ETags, so a program gets it from [Shared].
package forge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/git"
)

// Options say where a forge is and who we are there.
type Options struct {
	Kind string
	// URL is where people browse it, or its API's address. For GitHub, "" is github.com.
	URL string
	// Either Token is set, or for GitHub an App's id and its private key in PEM.
	Token  string
	AppID  int64
	AppKey []byte
	// Timeout bounds one request, with its answer; 0 is 30 seconds.
	Timeout time.Duration
	// Reviewers, unless nil, are the only logins about which [Pull.Reviewers] must be exact. That saves Gitea a request.
	Reviewers []string
}

// Forge is safe for concurrent use. A repo is "owner/name".
type Forge interface {
	Issues

	// Access says who we are and what we may do in a repository.
	Access(ctx context.Context, repo string) (Access, error)
	// May finds out whether we have a right in a repository. It changes nothing there.
	May(ctx context.Context, repo string, right Right) (Permission, error)
	// Installed lists the repositories that an App is installed on. With a token there are none.
	Installed(ctx context.Context) ([]string, error)
	// Remote says how to fetch a repository, and which its default branch is.
	Remote(ctx context.Context, repo string) (Remote, error)
	// CanWrite reports whether someone may push to a repository.
	CanWrite(ctx context.Context, repo, login string) (bool, error)

	// OpenPulls costs one request for each page, and need not know Mergeable. On Gitea it keeps the
	// old Head of a pull request that was pushed to while it was closed.
	OpenPulls(ctx context.Context, repo string) ([]Pull, error)
	Pull(ctx context.Context, ref Ref) (Pull, error)
	// Propose opens a pull request from one of the repository's own branches. It is sent once, so
	// after an error the pull request may exist all the same: OpenPulls tells.
	Propose(ctx context.Context, repo, branch, base, title, body string) (Pull, error)
	// Describe replaces the description.
	Describe(ctx context.Context, ref Ref, body string) error
	// RequestReview asks these people for a review, besides those who were asked before.
	RequestReview(ctx context.Context, ref Ref, logins []string) error
	// RemoveLabel succeeds if the label is already gone.
	RemoveLabel(ctx context.Context, ref Ref, label string) error

	// Reviews lists the submitted ones, oldest first. It costs one request for each page, and seldom more.
	Reviews(ctx context.Context, ref Ref) ([]Review, error)
	// Outdated lists the ids of the reviews that came before the last change of base. On GitHub, where
	// a review's Commit can move, it also has those before the last push, or force push to the base.
	Outdated(ctx context.Context, ref Ref) ([]int64, error)
	// Approve fails unless the forge answers with a standing approval.
	Approve(ctx context.Context, ref Ref, head, body string) (Review, error)
	// Dismiss succeeds only if the review no longer stands, also if it was dismissed or deleted before.
	Dismiss(ctx context.Context, ref Ref, id int64, message string) error
	// DismissedAsStale reports whether the forge itself dismissed a review, because the head or the merge base
	// had changed. It is false for a person's dismissal, and for ours.
	DismissedAsStale(ctx context.Context, ref Ref, id int64) (bool, error)

	// Comments lists those on the conversation, oldest first.
	Comments(ctx context.Context, ref Ref) ([]Comment, error)
	// Comment replaces the text of a comment, or with id 0 adds one. It returns the id.
	Comment(ctx context.Context, ref Ref, id int64, body string) (int64, error)
	// Reactions lists those on the pull request itself.
	// On GitHub that takes a permission of its own, so expect ErrForbidden.
	Reactions(ctx context.Context, ref Ref) ([]Reaction, error)
	// LineComments lists those of submitted reviews, oldest first.
	LineComments(ctx context.Context, ref Ref) ([]LineComment, error)

	// Checks lists the newest check of each name on a commit, by name: its statuses, and GitHub's check runs.
	// If we may read only one of those kinds, it lists that one and wraps ErrForbidden.
	Checks(ctx context.Context, repo, commit string) ([]Check, error)
	// CheckLog returns the end of the log of a check that Checks listed: printable text of at most
	// MaxCheckLog bytes, or "" where the forge gives us none.
	CheckLog(ctx context.Context, repo string, check Check) (string, error)
	// SetStatus reports the Name, State, Description and URL of status on a commit. A long description is cut.
	// GitHub takes 1,000 reports of one name on a commit, so do not repeat what stands.
	SetStatus(ctx context.Context, repo, commit string, status Check) error
	// Protection reads as much of a branch's rules as we may.
	Protection(ctx context.Context, repo, branch string) (Protection, error)
}

// Errors wrap these.
var (
	// ErrNotFound is for something that does not exist, or that we may not see.
	ErrNotFound = errors.New("not found")
	// ErrUnauthorized is for a token that the forge does not know.
	ErrUnauthorized = errors.New("unauthorized")
	// ErrForbidden is for something that the token, or its user, may not do.
	ErrForbidden = errors.New("forbidden")
	// ErrRateLimited is for a request that met a rate limit. The error's text says until when that lasts.
	ErrRateLimited = errors.New("rate limit exceeded")
	// ErrUnreachable is for a request that could not be sent, or whose answer broke off.
	ErrUnreachable = errors.New("the connection to the forge failed")
)

// isCommit reports whether id is a whole SHA-1 or SHA-256 in lower case.
func isCommit(id string) bool {
	return (len(id) == 40 || len(id) == 64) && strings.Trim(id, "0123456789abcdef") == ""
}

// withToken reaches a repository beneath a forge's address. Both forges ignore the user beside a token.
func withToken(web, repo, token string) git.Remote {
	return git.Remote{URL: web + "/" + repo + ".git", User: "x-access-token", Password: token}
}

// checkBranch keeps a name from being read as OWNER:BRANCH, which is a fork's.
func checkBranch(branch string) error {
	if branch == "" || strings.Contains(branch, ":") {
		return fmt.Errorf("%q is not the name of a branch", branch)
	}
	return nil
}

// Access is what a forge says about us.
type Access struct {
	// Login is "" where the forge does not tell, as for the token of a GitHub Actions job.
	Login string
	// Lacks says why we could not approve or dismiss, and how to mend that; "" if nothing speaks against it.
	Lacks string
	// Unproved says what the forge would not let us check, if anything.
	Unproved string
}

// Remote is a repository as git reaches it. Password is a secret, and may expire within the hour.
type Remote struct {
	git.Remote
	DefaultBranch string
}

// User is an account. Login is "" for a deleted one.
type User struct {
	Login string
	// Bot is the forge's own word; Gitea has none.
	Bot bool
}

// Mergeable is what a forge says about conflicts. It works that out some time after a push.
type Mergeable int

// The answers.
const (
	Checking Mergeable = iota
	Clean
	Conflicted
	// ConflictedOrChecking is Gitea's "no", which it also gives while it checks and for a draft.
	ConflictedOrChecking
)

// Pull is a pull request.
type Pull struct {
	Ref
	URL, Title, Body string
	Author           User
	Open, Draft      bool
	Merged           bool
	Labels           []string
	// Reviewers are the logins of the people whose review is requested now, without teams. A review ends
	// the request. On Gitea only Pull is exact: OpenPulls and events also name people who have reviewed,
	// and of several who are asked at once, the events name only the first.
	Reviewers []string
	// Head is a commit, and Base the name of a branch. Once it is merged or closed, Head as Pull gives it
	// no longer follows the branch. Where Gitea has lost which head it merged, it is the commit that the merge made.
	Head, Base string
	// MergeCommit is the base branch's commit that the merge made, and "" until then. After a merge by rebase it is the last of several.
	MergeCommit string
	// MergedAt is when it was merged, in whole seconds by the forge's clock, and zero until then.
	MergedAt time.Time
	// HeadRepo is in lower case, and equals Repo only for the repository's own branches. It is "" once
	// a fork is deleted. HeadBranch is the name there. Both are "" for a push to Gitea's refs/for/ (AGit).
	HeadRepo, HeadBranch string
	// MaintainersMayPush is the author's leave to push to a fork's branch. GitHub's OpenPulls does not know it.
	MaintainersMayPush bool
	Mergeable          Mergeable
	// Updated has whole seconds, so it cannot order everything.
	Updated time.Time
}

// Asks reports whether someone's review is requested. Logins ignore case.
func (p Pull) Asks(login string) bool {
	return slices.ContainsFunc(p.Reviewers, func(asked string) bool { return strings.EqualFold(asked, login) })
}

// State is what a review says.
type State string

// The states. A review on GitHub forgets its state when it is dismissed.
const (
	Approved         State = "approved"
	ChangesRequested State = "changes-requested"
	Commented        State = "commented"
	Dismissed        State = "dismissed"
)

// Review is a submitted review.
type Review struct {
	ID     int64
	Author User
	State  State
	Body   string
	// Commit may be "", and on GitHub it can move to a head that the reviewer never saw.
	Commit string
	// WasApproval says that it is an approval which has been dismissed. On GitHub it is sure to be set only
	// after a request for changes by the same author.
	WasApproval bool
}

// Comment is a comment on a pull request's conversation.
type Comment struct {
	ID     int64
	Author User
	Body   string
}

// LineComment is a comment on a line of a pull request's diff, or a reply to one.
type LineComment struct {
	ID, Review int64
	Author     User
	// Path and Line are where it was written, in the diff of Commit. Line is 0 for a comment on a whole file.
	Path         string
	Line         int
	Body, Commit string
	// Resolved says that someone has marked its conversation as settled. On GitHub it can be a minute old.
	Resolved bool
}

// Reaction is an emoji by its name, such as "eyes".
type Reaction struct {
	Author  User
	Content string
	Created time.Time
}

// Event is what a webhook delivery hints at. Both fields are unset if it is of no concern.
type Event struct {
	// Delivery is the forge's id for it, the same when it is sent again.
	Delivery, Action string
	// Pull is the pull request as the delivery shows it.
	Pull *Pull
	// Installation says that an App's repositories changed.
	Installation bool
}
