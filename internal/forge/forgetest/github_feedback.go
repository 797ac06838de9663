package forgetest

import (
	"cmp"
	"slices"

	"github.com/google/go-github/v88/github"

	"github.com/runagent/runagent/internal/forge"
)

// hubLineComment is a comment on a line, which belongs to a review.
type hubLineComment struct {
	*hubNote
	review *hubNote
	path   string
	line   int
	// replyTo is the first comment of its conversation, which alone says whether that is resolved.
	replyTo  int64
	resolved bool
}

// hubDismissal is the event that tells why a review was dismissed. GitHub's own at a push has a commit, and no message.
type hubDismissal struct {
	id, review             int64
	actor, message, commit string
	// was is the review's state before, if it was no approval.
	was string
}

// CommentOnLine implements World.
func (g *FakeGitHub) CommentOnLine(ref forge.Ref, login, path string, line int, body string) {
	defer g.lock()()
	g.addLineComment(g.pull(ref), "COMMENTED", &hubLineComment{hubNote: g.note(login, body), path: path, line: line})
}

// DraftOnLine is CommentOnLine in a review that is not submitted.
func (g *FakeGitHub) DraftOnLine(ref forge.Ref, login, path string, line int, body string) {
	defer g.lock()()
	g.addLineComment(g.pull(ref), "PENDING", &hubLineComment{hubNote: g.note(login, body), path: path, line: line})
}

// ApproveOnLine is CommentOnLine in a review that approves.
func (g *FakeGitHub) ApproveOnLine(ref forge.Ref, login, path string, line int, body string) {
	defer g.lock()()
	g.addLineComment(g.pull(ref), "APPROVED", &hubLineComment{hubNote: g.note(login, body), path: path, line: line})
}

func (g *FakeGitHub) addLineComment(p *hubPull, state string, comment *hubLineComment) {
	g.must(checkText(comment.body, true))
	review := g.note(comment.author, "")
	review.state, review.commit = state, p.head
	comment.review, comment.commit = review, p.head
	p.lineComments = append(p.lineComments, comment)
	g.addReview(p, review)
}

func (g *FakeGitHub) listLineComments(c *hubCall) (any, error) {
	visible := slices.DeleteFunc(slices.Clone(c.pull.lineComments), func(n *hubLineComment) bool {
		return n.review.state == "PENDING" && n.author != c.login
	})
	return hubPage(c, visible, func(n *hubLineComment) *github.PullRequestComment {
		shown := &github.PullRequestComment{
			ID: new(n.id), PullRequestReviewID: new(n.review.id), User: g.showUser(n.author), Body: new(n.body), CreatedAt: hubTime(n.created),
			Path: new(n.path), OriginalLine: new(n.line), OriginalCommitID: new(n.commit), CommitID: new(c.pull.head),
		}
		if n.replyTo != 0 {
			shown.InReplyTo = new(n.replyTo)
		}
		if n.commit == c.pull.head { // After a push it counts as outdated, and has no line.
			shown.Line = new(n.line)
		}
		return shown
	}), nil
}

// dismissStale is GitHub's own dismissal of the approvals, where the base's protection asks for it.
// The event names whoever pushed or merged, as if that person had dismissed.
func (g *FakeGitHub) dismissStale(p *hubPull, why hubDismissal) {
	if !g.quirks.DismissStale && !p.repo.rules[p.base].DismissStale {
		return
	}
	for _, review := range p.reviews {
		if review.state == "APPROVED" {
			review.state = "DISMISSED"
			why.id, why.review = g.nextID(), review.id
			p.dismissals = append(p.dismissals, why)
		}
	}
}

// baseMoved dismisses the approvals of the pull requests whose merge base changed when a branch left the commit before.
func (g *FakeGitHub) baseMoved(repo *hubRepo, branch, before string) {
	if before == "" || !g.quirks.DismissStale && !repo.rules[branch].DismissStale {
		return
	}
	for _, p := range repo.pulls {
		if p.open && p.base == branch && repo.git.mergeBase(before, p.head) != repo.git.mergeBase(repo.branches[branch], p.head) {
			g.dismissStale(p, hubDismissal{actor: "owner", message: "The merge-base changed after approval."})
		}
	}
}

// listEvents lists the events of a pull request, of which the fake knows only these.
func (g *FakeGitHub) listEvents(c *hubCall) (any, error) {
	return hubPage(c, c.pull.dismissals, func(d hubDismissal) *github.IssueEvent {
		return &github.IssueEvent{
			ID: new(d.id), Event: new("review_dismissed"), Actor: g.showUser(d.actor), CreatedAt: hubTime(c.pull.updated),
			DismissedReview: &github.DismissedReview{
				State: new(cmp.Or(d.was, "approved")), ReviewID: new(d.review), DismissalMessage: orNull(d.message), DismissalCommitID: orNull(d.commit),
			},
		}
	}), nil
}
