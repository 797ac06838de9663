package forgetest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/getkin/kin-openapi/routers"
	"github.com/google/go-github/v88/github"
)

// hubCall is a valid request by someone who may see what its path names.
type hubCall struct {
	*http.Request
	body   []byte
	login  string
	repo   *hubRepo
	pull   *hubPull
	status int
	answer http.Header
}

func (c *hubCall) id(name string) int64 {
	id, _ := strconv.ParseInt(c.PathValue(name), 10, 64)
	return id
}

// hubHandler runs under the lock, and returns a value that shares nothing with the state.
type hubHandler func(*hubCall) (any, error)

type hubRefusal struct {
	status  int
	message string
}

func (r hubRefusal) Error() string { return r.message }

func unprocessable(message string) error { return hubRefusal{http.StatusUnprocessableEntity, message} }

// hubInvalid is a 422 that names a field, and has no words.
type hubInvalid string

func (f hubInvalid) Error() string { return string(f) + " is invalid" }

var (
	errHubNotFound    = hubRefusal{http.StatusNotFound, "Not Found"}
	errHubIntegration = hubRefusal{http.StatusForbidden, "Resource not accessible by integration"}
)

func (g *FakeGitHub) handler() http.Handler {
	const repo = "/repos/{owner}/{repo}"
	const pull, issue = repo + "/pulls/{pull_number}", repo + "/issues/{issue_number}"
	mux := http.NewServeMux()
	add := func(method, path string, handle hubHandler) {
		item := g.spec.Paths.Value(path)
		route := &routers.Route{Spec: g.spec, Path: path, PathItem: item, Method: method, Operation: item.GetOperation(method)}
		mux.HandleFunc(method+" /api/v3"+path, func(w http.ResponseWriter, r *http.Request) {
			if err := g.serveAPI(route, handle, w, r); err != nil && r.Context().Err() == nil {
				g.t.Errorf("fake GitHub: %s %s: %v", r.Method, r.URL, err)
				http.Error(w, err.Error(), http.StatusBadRequest)
			}
		})
	}
	add("GET", "/user", g.getUser)
	add("GET", "/app", g.getApp)
	add("GET", "/app/installations", g.listInstallations)
	add("POST", "/app/installations/{installation_id}/access_tokens", g.createToken)
	add("GET", "/installation/repositories", g.listInstalled)
	add("GET", repo, g.getRepo)
	add("GET", repo+"/installation", g.getInstallation)
	add("GET", repo+"/collaborators/{username}/permission", g.getPermission)
	add("GET", repo+"/branches/{branch}/protection", g.getProtection)
	add("GET", repo+"/branches/{branch}", g.getBranch)
	add("GET", repo+"/commits/{ref}/statuses", g.listStatuses)
	add("POST", repo+"/statuses/{sha}", g.createStatus)
	add("GET", repo+"/commits/{ref}/check-runs", g.listCheckRuns)
	add("GET", repo+"/actions/jobs/{job_id}/logs", g.getJobLog)
	add("GET", pull+"/comments", g.listLineComments)
	add("GET", issue+"/events", g.listEvents)
	add("GET", repo+"/rules/branches/{branch}", g.listRules)
	add("GET", repo+"/pulls", g.listPulls)
	add("POST", repo+"/pulls", g.createPull)
	add("GET", pull, g.getPull)
	add("PATCH", pull, g.editPull)
	add("POST", pull+"/requested_reviewers", g.requestReviewers)
	add("GET", pull+"/reviews", g.listReviews)
	add("POST", pull+"/reviews", g.createReview)
	add("PUT", pull+"/reviews/{review_id}/dismissals", g.dismissReview)
	add("GET", repo+"/issues", g.listIssues)
	add("GET", issue, g.getIssue)
	add("GET", issue+"/timeline", g.listTimeline)
	add("GET", issue+"/comments", g.listComments)
	add("POST", issue+"/comments", g.createComment)
	add("PATCH", repo+"/issues/comments/{comment_id}", g.editComment)
	add("DELETE", issue+"/labels/{name}", g.removeLabel)
	add("GET", issue+"/reactions", g.listReactions)
	mux.HandleFunc("POST /api/graphql", g.serveThreads)
	mux.HandleFunc("/api/", func(w http.ResponseWriter, r *http.Request) {
		g.t.Errorf("fake GitHub: %s %s is not an operation that it knows", r.Method, r.URL)
		http.NotFound(w, r)
	})
	mux.HandleFunc("/", g.serveGit)
	return mux
}

func (g *FakeGitHub) serveAPI(route *routers.Route, handle hubHandler, w http.ResponseWriter, r *http.Request) error {
	body, err := checkRequest(route, r)
	if err != nil {
		return fmt.Errorf("the request does not fit GitHub's description: %w", err)
	}
	c := &hubCall{Request: r, body: body, status: http.StatusOK, answer: w.Header()}
	if g.limited(w.Header()) {
		w.WriteHeader(http.StatusForbidden)
		_, _ = w.Write([]byte(`{"message":"API rate limit exceeded"}`))
		return nil
	}
	value, err := g.call(route.Path, handle, c)
	if refusal, ok := errors.AsType[hubRefusal](err); ok {
		c.status, value = refusal.status, refusal.show(route.Path)
	} else if field, ok := errors.AsType[hubInvalid](err); ok {
		c.status = http.StatusUnprocessableEntity
		value = json.RawMessage(fmt.Sprintf(`{"message":"Validation Failed","errors":[{"field":%q,"code":"invalid"}]}`, string(field)))
	} else if err != nil {
		return err
	}
	if c.status == http.StatusFound && route.Operation.Responses.Status(c.status) != nil {
		w.WriteHeader(c.status)
		return nil
	}
	schema, err := answerSchema(route, c.status)
	if err == nil {
		body, err = render(schema, value)
	}
	if err != nil {
		return fmt.Errorf("the answer does not fit GitHub's description: %w", err)
	}
	g.send(w, c, body)
	return nil
}

// show puts the reason for a 422 into a list: of strings for reviews, and of objects elsewhere.
func (r hubRefusal) show(path string) any {
	var shown struct {
		Message string `json:"message"`
		Errors  any    `json:"errors,omitempty"`
	}
	switch {
	case r.status != http.StatusUnprocessableEntity:
		shown.Message = r.message
	case strings.Contains(path, "/reviews"):
		shown.Message, shown.Errors = "Unprocessable Entity", []string{r.message}
	default:
		shown.Message, shown.Errors = "Validation Failed", []github.Error{{Code: "custom", Message: r.message}}
	}
	return shown
}

// call finds who calls and what the path names.
func (g *FakeGitHub) call(path string, handle hubHandler, c *hubCall) (any, error) {
	defer g.lock()()
	_, secret, _ := strings.Cut(c.Header.Get("Authorization"), " ")
	if strings.HasPrefix(path, "/app") || strings.HasSuffix(path, "/installation") {
		if err := checkJWT(secret); err != nil {
			return nil, err
		}
		c.login = hubAppLogin
	} else if c.login = g.bearer(secret); c.login == "" {
		return nil, hubRefusal{http.StatusUnauthorized, "Bad credentials"}
	}
	if scopes, classic := g.scopes(c.login); classic {
		c.answer.Set("X-Oauth-Scopes", scopes)
	}
	if owner := c.PathValue("owner"); owner != "" {
		c.repo = g.repos[strings.ToLower(owner+"/"+c.PathValue("repo"))]
		if c.repo == nil || g.right(c.repo, c.login) == "none" {
			return nil, errHubNotFound
		}
		if c.Method != http.MethodGet && isBot(c.login) && !g.canWrite(c.repo, c.login) {
			return nil, errHubIntegration
		}
		if err := g.checkPermission(path, c); err != nil {
			return nil, err
		}
	}
	if strings.Contains(path, "_number}") {
		number := c.id("pull_number") + c.id("issue_number")
		if number < 1 || number > int64(len(c.repo.pulls)) {
			return nil, errHubNotFound
		}
		if c.pull = c.repo.pulls[number-1]; c.pull.issue != nil && c.id("pull_number") != 0 {
			return nil, errHubNotFound
		}
	}
	return handle(c)
}

// hubPage shows the page that is asked for: 30 items, or up to 100.
func hubPage[From, To any](c *hubCall, all []From, show func(From) To) []To {
	query := c.URL.Query()
	size, _ := strconv.Atoi(query.Get("per_page"))
	page, _ := strconv.Atoi(query.Get("page"))
	size, page = min(cmp.Or(max(size, 0), 30), 100), max(page, 1)
	if page*size < len(all) {
		link := func(page int, rel string) string {
			query.Set("page", strconv.Itoa(page))
			return fmt.Sprintf(`<http://%s%s?%s>; rel=%q`, c.Host, c.URL.Path, query.Encode(), rel)
		}
		c.answer.Set("Link", link(page+1, "next")+", "+link((len(all)+size-1)/size, "last"))
	}
	shown := []To{}
	for _, item := range all[min((page-1)*size, len(all)):min(page*size, len(all))] {
		shown = append(shown, show(item))
	}
	return shown
}

func (g *FakeGitHub) getRepo(c *hubCall) (any, error) {
	repo, user := g.showRepo(c.repo), !isBot(c.login)
	repo.Permissions = &github.RepositoryPermissions{
		Admin: new(user && g.right(c.repo, c.login) == "admin"), Push: new(user && g.canWrite(c.repo, c.login)), Pull: &user,
	}
	return repo, nil
}

func (g *FakeGitHub) listPulls(c *hubCall) (any, error) {
	state := cmp.Or(c.URL.Query().Get("state"), "open")
	pulls := slices.DeleteFunc(slices.Clone(c.repo.pulls), func(p *hubPull) bool {
		return p.issue != nil || state != "all" && p.open != (state == "open")
	})
	if c.URL.Query().Get("direction") != "asc" {
		slices.Reverse(pulls)
	}
	return hubPage(c, pulls, g.showListed), nil
}

func (g *FakeGitHub) getPull(c *hubCall) (any, error) {
	p, shown := c.pull, g.showPull(c.pull)
	shown.MergeableState = new("unknown")
	if !p.open {
		return shown, nil
	}
	if now := [2]string{p.repo.branches[p.base], p.head}; p.checked != now {
		var err error
		if p.mergeable, err = p.repo.git.merges(now[0], now[1]); err != nil {
			return nil, err
		}
		if p.checked = now; g.quirks.MergeableLater {
			return shown, nil
		}
	}
	shown.Mergeable, shown.MergeableState = new(p.mergeable), new(map[bool]string{true: "clean", false: "dirty"}[p.mergeable])
	return shown, nil
}

// createPull knows only the repository's own branches.
func (g *FakeGitHub) createPull(c *hubCall) (any, error) {
	var in github.NewPullRequest
	if err := json.Unmarshal(c.body, &in); err != nil {
		return nil, err
	}
	head, base := c.repo.branches[in.GetHead()], c.repo.branches[in.GetBase()]
	switch {
	case head == "":
		return nil, hubInvalid("head")
	case base == "":
		return nil, hubInvalid("base")
	case strings.TrimSpace(in.GetTitle()) == "":
		return nil, hubInvalid("title")
	case slices.ContainsFunc(c.repo.pulls, func(p *hubPull) bool {
		return p.open && p.fork == "" && p.branch == in.GetHead() && p.base == in.GetBase()
	}):
		return nil, unprocessable("A pull request already exists for acme:" + in.GetHead() + ".")
	case c.repo.git.contains(base, head):
		return nil, unprocessable("No commits between " + in.GetBase() + " and " + in.GetHead())
	}
	if err := checkText(in.GetBody(), false); err != nil {
		return nil, err
	}
	p := &hubPull{repo: c.repo, author: c.login, branch: in.GetHead(), base: in.GetBase(), title: in.GetTitle(), body: in.GetBody(), draft: in.GetDraft()}
	err := g.open(p, head)
	c.status = http.StatusCreated
	return g.showPull(p), err
}

// editPull knows only the description.
func (g *FakeGitHub) editPull(c *hubCall) (any, error) {
	if c.login != c.pull.author && !g.canWrite(c.repo, c.login) {
		return nil, errHubNotFound
	}
	var in map[string]string
	if err := json.Unmarshal(c.body, &in); err != nil {
		return nil, err
	}
	body, ok := in["body"]
	if !ok || len(in) > 1 {
		return nil, errors.New("it can change nothing but the body")
	}
	if err := checkText(body, false); err != nil {
		return nil, err
	}
	if c.pull.body != body {
		c.pull.body, c.pull.lastBase = body, ""
		g.changed(c.pull, "edited")
	}
	return g.showPull(c.pull), nil
}

func (g *FakeGitHub) requestReviewers(c *hubCall) (any, error) {
	if !g.canWrite(c.repo, c.login) {
		return nil, errHubNotFound
	}
	var in github.ReviewersRequest
	if err := json.Unmarshal(c.body, &in); err != nil {
		return nil, err
	}
	for _, login := range in.Reviewers {
		if err := g.checkReviewer(c.pull, strings.ToLower(login)); err != nil {
			return nil, err
		}
	}
	for _, login := range in.Reviewers {
		g.setReviewer(c.pull, strings.ToLower(login), true)
	}
	c.status = http.StatusCreated
	return g.showListed(c.pull), nil
}

func (g *FakeGitHub) checkReviewer(p *hubPull, login string) error {
	switch {
	case login == p.author:
		return unprocessable("Review cannot be requested from pull request author.")
	case g.users[login] == 0 || g.right(p.repo, login) == "none":
		return unprocessable("Reviews may only be requested from collaborators.")
	}
	return nil
}

func (g *FakeGitHub) listReviews(c *hubCall) (any, error) {
	visible := slices.DeleteFunc(slices.Clone(c.pull.reviews), func(n *hubNote) bool { return n.state == "PENDING" && n.author != c.login })
	return hubPage(c, visible, g.showReview), nil
}

func (g *FakeGitHub) createReview(c *hubCall) (any, error) {
	var in github.PullRequestReviewRequest
	if err := json.Unmarshal(c.body, &in); err != nil {
		return nil, err
	}
	state := map[string]string{"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED", "": "PENDING"}[in.GetEvent()]
	review, err := g.review(c.pull, c.login, state, in.GetBody(), in.GetCommitID())
	if err != nil {
		return nil, err
	}
	return g.showReview(review), nil
}

func checkText(body string, required bool) error {
	if required && strings.TrimSpace(body) == "" {
		return unprocessable("Body can't be blank")
	}
	if utf8.RuneCountInString(body) > 65536 {
		return unprocessable("Body is too long (maximum is 65536 characters)")
	}
	return nil
}

func (g *FakeGitHub) review(p *hubPull, login, state, body, commit string) (*hubNote, error) {
	commit = cmp.Or(commit, p.head)
	switch {
	case login == p.author && state == "APPROVED":
		return nil, unprocessable("Can not approve your own pull request")
	case login == p.author && state == "CHANGES_REQUESTED":
		return nil, unprocessable("Can not request changes on your own pull request")
	case login == JobLogin && state == "APPROVED" && g.quirks.JobMayNotApprove:
		return nil, unprocessable("GitHub Actions is not permitted to approve pull requests.")
	case commit != p.head && (!p.repo.git.contains(p.head, commit) || p.repo.git.contains(p.repo.branches[p.base], commit)):
		return nil, unprocessable("The commitOID is not part of the pull request")
	}
	if err := checkText(body, state == "CHANGES_REQUESTED" || state == "COMMENTED"); err != nil {
		return nil, err
	}
	review := g.note(login, body)
	review.state, review.commit = state, commit
	g.addReview(p, review)
	return review, nil
}

func (g *FakeGitHub) addReview(p *hubPull, review *hubNote) {
	p.reviews = append(p.reviews, review)
	if review.state != "PENDING" {
		p.reviewers = slices.DeleteFunc(p.reviewers, func(asked string) bool { return asked == review.author })
		p.addToTimeline("reviewed", review.id)
		g.reviewed(p, "submitted", review)
	}
}

func (g *FakeGitHub) dismissReview(c *hubCall) (any, error) {
	review := findNote(c.pull.reviews, c.id("review_id"))
	restricted := c.repo.dismissers != nil && c.pull.base == "main" && (isBot(c.login) || g.right(c.repo, c.login) != "admin")
	switch {
	case review == nil || !g.canWrite(c.repo, c.login):
		return nil, errHubNotFound
	case restricted && !slices.Contains(c.repo.dismissers, c.login):
		return nil, unprocessable("Branch protections do not permit dismissing this review")
	case !g.quirks.DismissIgnored:
		var in github.PullRequestReviewDismissalRequest
		if err := json.Unmarshal(c.body, &in); err != nil {
			return nil, err
		}
		if err := g.dismiss(c.pull, review, c.login, in.GetMessage()); err != nil {
			return nil, err
		}
	}
	return g.showReview(review), nil
}

func (g *FakeGitHub) dismiss(p *hubPull, review *hubNote, login, message string) error {
	if review.state != "APPROVED" && review.state != "CHANGES_REQUESTED" {
		return unprocessable("Can not dismiss a " + strings.ToLower(review.state) + " pull request review")
	}
	p.dismissals = append(p.dismissals, hubDismissal{id: g.nextID(), review: review.id, actor: login, message: message, was: strings.ToLower(review.state)})
	review.state = "DISMISSED"
	g.reviewed(p, "dismissed", review)
	return nil
}

func (g *FakeGitHub) listComments(c *hubCall) (any, error) {
	return hubPage(c, c.pull.comments, g.showComment), nil
}

func commentText(c *hubCall) (string, error) {
	var in github.IssueComment
	if err := json.Unmarshal(c.body, &in); err != nil {
		return "", err
	}
	return in.GetBody(), checkText(in.GetBody(), true)
}

func (g *FakeGitHub) createComment(c *hubCall) (any, error) {
	body, err := commentText(c)
	if err != nil {
		return nil, err
	}
	comment := g.note(c.login, body)
	c.pull.comments, c.pull.updated, c.status = append(c.pull.comments, comment), time.Now(), http.StatusCreated
	return g.showComment(comment), nil
}

func (g *FakeGitHub) editComment(c *hubCall) (any, error) {
	body, err := commentText(c)
	if err != nil {
		return nil, err
	}
	for _, p := range c.repo.pulls {
		if comment := findNote(p.comments, c.id("comment_id")); comment != nil && (comment.author == c.login || g.canWrite(c.repo, c.login)) {
			comment.body = body
			return g.showComment(comment), nil
		}
	}
	return nil, errHubNotFound
}

func (g *FakeGitHub) removeLabel(c *hubCall) (any, error) {
	if !g.canWrite(c.repo, c.login) {
		return nil, errHubNotFound
	}
	if !g.setLabel(c.pull, c.PathValue("name"), false) {
		return nil, hubRefusal{http.StatusNotFound, "Label does not exist"}
	}
	return showLabels(c.pull.labels), nil
}

func (g *FakeGitHub) listReactions(c *hubCall) (any, error) {
	return hubPage(c, c.pull.emojis, func(n *hubNote) *github.Reaction {
		return &github.Reaction{ID: new(n.id), User: g.showUser(n.author), Content: new(n.body), CreatedAt: hubTime(n.created)}
	}), nil
}
