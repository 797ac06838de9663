package forgetest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/runagent/runagent/internal/forge"
)

// NewRepo implements World.
func (g *FakeGitHub) NewRepo(files map[string]string) string {
	defer g.lock()()
	repo := &hubRepo{id: g.nextID(), name: fmt.Sprintf("acme/repo%d", len(g.repos)+1), rights: map[string]string{}, branches: map[string]string{}}
	repo.rules = map[string]Rule{}
	var err error
	repo.git, err = newHubGit(g.git, g.root, repo.name)
	g.must(err)
	g.repos[repo.name] = repo
	first, err := repo.git.commit("", "owner", g.nextID(), files)
	g.must(err)
	g.must(g.moveBranch(repo, "main", first))
	return repo.name
}

// Commit implements World. With from and a branch that exists, it is a forced push.
func (g *FakeGitHub) Commit(repo, branch, from string, files map[string]string) string {
	defer g.lock()()
	r := g.repo(repo)
	parent := cmp.Or(r.branches[from], from)
	if from == "" {
		parent = g.tip(r, branch)
	}
	commit, err := r.git.commit(parent, "dev", g.nextID(), files)
	g.must(err)
	g.must(g.moveBranch(r, branch, commit))
	return commit
}

// Push adds a commit to a pull request, also to one from a fork, and returns its id.
func (g *FakeGitHub) Push(ref forge.Ref, files map[string]string) string {
	defer g.lock()()
	p := g.pull(ref)
	commit, err := p.repo.git.commit(cmp.Or(p.forkTip, p.head), p.author, g.nextID(), files)
	g.must(err)
	g.pushTo(p, commit)
	return commit
}

// pushTo moves the branch that a pull request comes from.
func (g *FakeGitHub) pushTo(p *hubPull, commit string) {
	if p.fork == "" {
		g.must(g.moveBranch(p.repo, p.branch, commit))
	} else if p.forkTip = commit; p.open {
		g.must(g.moveHead(p, commit))
		g.changed(p, "synchronize")
	}
}

// UpdateBranch implements World.
func (g *FakeGitHub) UpdateBranch(ref forge.Ref) {
	defer g.lock()()
	p := g.pull(ref)
	tip := g.tip(p.repo, p.base)
	if !p.open || p.repo.git.contains(p.head, tip) {
		g.t.Fatalf("%s is closed or up to date", ref)
	}
	commit, err := p.repo.git.merge(p.head, tip, fmt.Sprintf("Merge branch '%s' into %s\n", p.base, p.branch), false)
	g.must(err)
	g.pushTo(p, commit)
}

// Rewind implements World.
func (g *FakeGitHub) Rewind(repo, branch, commit string) {
	defer g.lock()()
	r := g.repo(repo)
	if !r.git.contains(commit, commit) {
		g.t.Fatalf("%s has no commit %s", repo, commit)
	}
	g.must(g.moveBranch(r, branch, commit))
}

// Head implements World.
func (g *FakeGitHub) Head(ref forge.Ref) string {
	defer g.lock()()
	return g.pull(ref).head
}

func (g *FakeGitHub) moveBranch(repo *hubRepo, branch, commit string) error {
	if err := repo.git.setRef("refs/heads/"+branch, commit); err != nil {
		return err
	}
	before := repo.branches[branch]
	repo.branches[branch] = commit
	g.baseMoved(repo, branch, before)
	for _, p := range repo.pulls {
		if p.open && p.fork == "" && p.branch == branch && p.head != commit {
			if err := g.moveHead(p, commit); err != nil {
				return err
			}
			g.changed(p, "synchronize")
		}
	}
	return nil
}

func (g *FakeGitHub) moveHead(p *hubPull, commit string) error {
	p.addToTimeline("head_ref_force_pushed", 0) // A plain push is "committed", which takes git to tell.
	p.before, p.head = p.head, commit
	g.dismissStale(p, hubDismissal{actor: "dev", commit: commit})
	for _, review := range p.reviews {
		if review.state == "APPROVED" && g.quirks.MovingCommit {
			review.commit = commit
		}
	}
	return p.repo.git.setRef(fmt.Sprintf("refs/pull/%d/head", p.number), commit)
}

// Open implements World.
func (g *FakeGitHub) Open(repo, author, branch, base, title, body string) forge.Ref {
	defer g.lock()()
	r := g.repo(repo)
	return g.mustOpen(&hubPull{repo: r, author: author, branch: branch, base: base, title: title, body: body}, g.tip(r, branch))
}

// OpenFork implements World.
func (g *FakeGitHub) OpenFork(repo string, files map[string]string) forge.Ref {
	return g.OpenForkFrom(repo, "outsider", "patch", files)
}

// OpenForkFrom implements World. The fork has only a name: its commits are fetched from the repository.
// Maintainers may push to it, as is GitHub's default.
func (g *FakeGitHub) OpenForkFrom(repo, author, branch string, files map[string]string) forge.Ref {
	defer g.lock()()
	r := g.repo(repo)
	head, err := r.git.commit(g.tip(r, "main"), author, g.nextID(), files)
	g.must(err)
	fork := author + strings.TrimPrefix(r.name, "acme")
	return g.mustOpen(&hubPull{repo: r, author: author, fork: fork, branch: branch, base: "main", title: "A change from a fork"}, head)
}

// PushFork implements World.
func (g *FakeGitHub) PushFork(ref forge.Ref, files map[string]string) string {
	return g.Push(ref, files)
}

func (g *FakeGitHub) mustOpen(p *hubPull, head string) forge.Ref {
	g.tip(p.repo, p.base)
	g.must(g.open(p, head))
	return forge.Ref{Repo: p.repo.name, Number: p.number}
}

func (g *FakeGitHub) open(p *hubPull, head string) error {
	p.repo.pulls = append(p.repo.pulls, p)
	p.id, p.number, p.open = g.nextID(), len(p.repo.pulls), true
	err := g.moveHead(p, head)
	g.changed(p, "opened")
	return err
}

// Merge implements World.
func (g *FakeGitHub) Merge(ref forge.Ref, squash bool) {
	defer g.lock()()
	p := g.pull(ref)
	if !p.open || p.draft {
		g.t.Fatalf("%s is closed or a draft", ref)
	}
	g.merge(p, squash)
}

// merge also gives its base to the pull requests against the deleted branch, as GitHub does.
func (g *FakeGitHub) merge(p *hubPull, squash bool) {
	commit, err := p.repo.git.merge(g.tip(p.repo, p.base), p.head, fmt.Sprintf("%s (#%d)\n", p.title, p.number), squash)
	g.must(err)
	g.must(g.closeIssues(p))
	p.open, p.merged, p.mergeCommit = false, true, commit
	g.must(g.moveBranch(p.repo, p.base, commit))
	g.changed(p, "closed")
	if p.fork != "" {
		return
	}
	g.must(p.repo.git.store.RemoveReference(plumbing.NewBranchReferenceName(p.branch)))
	delete(p.repo.branches, p.branch)
	for _, other := range p.repo.pulls {
		if other.open && other.base == p.branch {
			other.lastBase, other.base = other.base, p.base
			g.changed(other, "edited")
		} else if other.open && other.fork == "" && other.branch == p.branch {
			other.open = false
			g.changed(other, "closed")
		}
	}
}

// RequestReview implements World. A review by that user ends the request.
func (g *FakeGitHub) RequestReview(ref forge.Ref, login string, on bool) {
	defer g.lock()()
	p := g.pull(ref)
	g.must(g.checkReviewer(p, login))
	g.setReviewer(p, login, on)
}

func (g *FakeGitHub) setReviewer(p *hubPull, login string, on bool) {
	i := slices.Index(p.reviewers, login)
	if on == (i >= 0) {
		return
	}
	if p.lastReviewer = login; on {
		p.reviewers = append(p.reviewers, login)
		g.changed(p, "review_requested")
	} else {
		p.reviewers = slices.Delete(p.reviewers, i, i+1)
		g.changed(p, "review_request_removed")
	}
}

// DeleteFork implements World. That closes the pull request.
func (g *FakeGitHub) DeleteFork(ref forge.Ref) {
	defer g.lock()()
	p := g.pull(ref)
	if p.fork == "" {
		g.t.Fatalf("%s is not from a fork", ref)
	}
	p.forkDeleted, p.open = true, false
	g.changed(p, "closed")
}

// Retarget implements World.
func (g *FakeGitHub) Retarget(ref forge.Ref, base string) {
	defer g.lock()()
	p := g.pull(ref)
	g.tip(p.repo, base)
	p.lastBase, p.base = p.base, base
	p.addToTimeline("base_ref_changed", 0)
	g.changed(p, "edited")
}

// SetDraft implements World.
func (g *FakeGitHub) SetDraft(ref forge.Ref, draft bool) {
	defer g.lock()()
	if p := g.pull(ref); p.draft != draft {
		p.draft = draft
		g.changed(p, map[bool]string{true: "converted_to_draft", false: "ready_for_review"}[draft])
	}
}

// SetOpen implements World. A closed pull request does not follow its branch until it is reopened.
func (g *FakeGitHub) SetOpen(ref forge.Ref, open bool) {
	defer g.lock()()
	p := g.pull(ref)
	if p.open == open {
		return
	}
	if p.merged {
		g.t.Fatalf("%s is merged", ref)
	}
	tip := cmp.Or(p.forkTip, p.head)
	if p.fork == "" && open {
		tip = g.tip(p.repo, p.branch)
	}
	if p.open = open; open && p.head != tip {
		g.must(g.moveHead(p, tip))
	}
	g.changed(p, map[bool]string{true: "reopened", false: "closed"}[open])
}

// SetLabel implements World.
func (g *FakeGitHub) SetLabel(ref forge.Ref, label string, on bool) {
	defer g.lock()()
	g.setLabel(g.pull(ref), label, on)
}

func (g *FakeGitHub) setLabel(p *hubPull, label string, on bool) (changed bool) {
	i := slices.IndexFunc(p.labels, func(l string) bool { return strings.EqualFold(l, label) })
	if on == (i >= 0) {
		return false
	}
	if p.lastLabel = label; on {
		p.labels = append(p.labels, label)
		g.changed(p, "labeled")
	} else {
		p.labels = slices.Delete(p.labels, i, i+1)
		g.changed(p, "unlabeled")
	}
	return true
}

// SetPermission implements World. It also takes "none", which hides the repository, and the App's login.
func (g *FakeGitHub) SetPermission(repo, login, permission string) {
	defer g.lock()()
	if !slices.Contains([]string{"admin", "write", "read", "none"}, permission) {
		g.t.Fatalf("fake GitHub has no permission %q", permission)
	}
	g.repo(repo).rights[login] = permission
}

// RestrictDismissal lets only admins and these logins dismiss reviews of pull requests against main,
// by a ruleset or else by the branch's protection.
func (g *FakeGitHub) RestrictDismissal(repo string, byRuleset bool, logins ...string) {
	defer g.lock()()
	r := g.repo(repo)
	r.dismissers, r.byRuleset = append([]string{}, logins...), byRuleset
}

// DeleteUser makes a user null in reviews, comments and reactions, and "ghost" in pull requests.
func (g *FakeGitHub) DeleteUser(login string) {
	defer g.lock()()
	delete(g.users, login)
}

// Review implements World.
func (g *FakeGitHub) Review(ref forge.Ref, login string, state forge.State, body string) int64 {
	defer g.lock()()
	if hubStates[state] == "" {
		g.t.Fatalf("a review cannot be submitted as %q", state)
	}
	review, err := g.review(g.pull(ref), login, hubStates[state], body, "")
	g.must(err)
	return review.id
}

// Dismiss implements World.
func (g *FakeGitHub) Dismiss(ref forge.Ref, id int64) {
	defer g.lock()()
	p := g.pull(ref)
	review := findNote(p.reviews, id)
	if review == nil {
		g.t.Fatalf("%s has no review %d", ref, id)
	}
	g.must(g.dismiss(p, review, "owner", "Dismissed by the owner."))
}

// React implements World.
func (g *FakeGitHub) React(ref forge.Ref, login, content string) {
	defer g.lock()()
	p := g.pull(ref)
	if !slices.ContainsFunc(p.emojis, func(n *hubNote) bool { return n.author == login && n.body == content }) {
		p.emojis = append(p.emojis, g.note(login, content))
	}
}

func (g *FakeGitHub) note(author, body string) *hubNote {
	return &hubNote{id: g.nextID(), author: author, body: body, created: time.Now()}
}

func findNote(notes []*hubNote, id int64) *hubNote {
	if i := slices.IndexFunc(notes, func(n *hubNote) bool { return n.id == id }); i >= 0 {
		return notes[i]
	}
	return nil
}

// Approvals implements World. A newer review does not dismiss an older one here, as it does on Gitea.
func (g *FakeGitHub) Approvals(ref forge.Ref, login string) (approvals []forge.Review) {
	defer g.lock()()
	for _, n := range g.pull(ref).reviews {
		if n.author == login && n.state == "APPROVED" {
			approvals = append(approvals, forge.Review{ID: n.id, Author: forge.User{Login: login, Bot: isBot(login)}, State: forge.Approved, Body: n.body, Commit: n.commit})
		}
	}
	return approvals
}

// Comments implements World.
func (g *FakeGitHub) Comments(ref forge.Ref, login string) (bodies []string) {
	defer g.lock()()
	for _, n := range g.pull(ref).comments {
		if n.author == login {
			bodies = append(bodies, n.body)
		}
	}
	return bodies
}

// Body implements World.
func (g *FakeGitHub) Body(ref forge.Ref) string {
	defer g.lock()()
	return g.pull(ref).body
}

// Labels implements World.
func (g *FakeGitHub) Labels(ref forge.Ref) []string {
	defer g.lock()()
	return append([]string(nil), g.pull(ref).labels...)
}
