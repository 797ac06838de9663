package forgetest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"code.gitea.io/sdk/gitea"

	"github.com/runagent/runagent/internal/forge"
)

func (w *giteaWorld) SetStatus(repo, commit, login, name string, state forge.CheckState, description string) {
	w.t.Helper()
	owner, project := giteaNames(repo)
	status := gitea.CreateStatusOption{Context: name, State: gitea.StatusState(statusWord(w.t, state)), Description: description}
	_, _, err := w.as(login).CreateStatus(owner, project, commit, status)
	w.must(err)
}

func (w *giteaWorld) Status(repo, commit, name string) (forge.CheckState, string) {
	w.t.Helper()
	owner, project := giteaNames(repo)
	combined, _, err := w.as(giteaAdmin).GetCombinedStatus(owner, project, commit)
	w.must(err)
	for _, s := range combined.Statuses {
		if s.Context == name {
			return checkState(string(s.State)), s.Description
		}
	}
	return "", ""
}

// Protect lets writers push, so that Commit and Rewind still work on the branch.
func (w *giteaWorld) Protect(repo, branch string, rule Rule) {
	w.t.Helper()
	owner, name := giteaNames(repo)
	_, _ = w.as(giteaAdmin).DeleteBranchProtection(owner, name, branch) // There may be none.
	in := struct {
		gitea.CreateBranchProtectionOption
		ForcePush bool `json:"enable_force_push"`
	}{gitea.CreateBranchProtectionOption{
		RuleName: branch, EnablePush: true, RequiredApprovals: int64(rule.Approvals), BlockOnRejectedReviews: rule.Approvals > 0,
		EnableStatusCheck: rule.Checks != nil, StatusCheckContexts: rule.Checks,
		DismissStaleApprovals: rule.DismissStale, BlockOnOutdatedBranch: rule.UpToDate, RequireSignedCommits: rule.SignedCommits,
	}, true}
	if status, answer := w.post(giteaAdmin, "/repos/"+repo+"/branch_protections", in); status != http.StatusCreated {
		w.t.Fatalf("gitea does not protect %s: %d %s", branch, status, answer)
	}
}

func (w *giteaWorld) CommentOnLine(ref forge.Ref, login, path string, line int, body string) {
	w.t.Helper()
	owner, name, number := giteaPlace(ref)
	_, _, err := w.as(login).CreatePullReview(owner, name, number, gitea.CreatePullReviewOptions{
		State: gitea.ReviewStateComment, CommitID: w.Head(ref),
		Comments: []gitea.CreatePullReviewComment{{Path: path, NewLineNum: int64(line), Body: body}},
	})
	w.must(err)
}

func (w *giteaWorld) Head(ref forge.Ref) string {
	w.t.Helper()
	return w.pull(ref).Head.Sha
}

func (w *giteaWorld) UpdateBranch(ref forge.Ref) {
	w.t.Helper()
	if status, answer := w.post("owner", fmt.Sprintf("/repos/%s/pulls/%d/update", ref.Repo, ref.Number), nil); status != http.StatusOK {
		w.t.Fatalf("gitea does not update %s: %d %s", ref, status, answer)
	}
	head := w.pull(ref).Head
	w.awaitHead(ref.Repo, head.Repository.FullName, head.Name, head.Sha)
}

func (w *giteaWorld) Rewind(repo, branch, commit string) {
	w.t.Helper()
	w.fetch(repo, repo, commit)
	w.push(repo, "dev", commit, branch, repo)
	w.awaitHead(repo, repo, branch, commit)
}

func (w *giteaWorld) TryMerge(ref forge.Ref, squash bool) (merged bool) {
	w.t.Helper()
	pull := w.pull(ref)
	if pull.State != gitea.StateOpen || pull.Draft {
		return false
	}
	// Gitea gives one answer while it looks for conflicts and when it has found some, so git is asked.
	base, head := w.fetch(ref.Repo, ref.Repo, "refs/heads/"+pull.Base.Ref), w.fetch(ref.Repo, ref.Repo, pull.Head.Sha)
	if strings.HasPrefix(w.git(ref.Repo, []byte(base+" "+head+"\n"), "merge-tree", "--stdin"), "0") {
		return false
	}
	w.await("whether it merges "+ref.String(), func() bool {
		status, answer := w.post("rabbit", fmt.Sprintf("/repos/%s/pulls/%d/merge", ref.Repo, ref.Number), giteaMerge(pull, squash))
		if merged = status == http.StatusOK; !merged && status != http.StatusMethodNotAllowed && status != http.StatusConflict {
			w.t.Fatalf("gitea does not merge %s: %d %s", ref, status, answer)
		}
		w.pull(ref) // As in Merge, that renews a lost search for conflicts.
		return !strings.Contains(answer, "try again later")
	})
	if merged {
		w.await(ref.String()+" as merged", func() bool { return w.pull(ref).HasMerged })
	}
	return merged
}

// post is for what the SDK lacks, or where it drops the words of a refusal.
func (w *giteaWorld) post(login, path string, in any) (status int, answer string) {
	w.t.Helper()
	return w.send("/api/v1"+path, http.Header{"Authorization": {"Bearer " + w.Token(login)}}, in)
}

func (w *giteaWorld) send(path string, header http.Header, in any) (status int, answer string) {
	w.t.Helper()
	body, err := json.Marshal(in)
	w.must(err)
	request, err := http.NewRequest(http.MethodPost, w.server.url+path, bytes.NewReader(body))
	w.must(err)
	request.Header = header
	request.Header.Set("Content-Type", "application/json")
	resp, err := (&http.Client{Timeout: giteaPatience}).Do(request)
	w.must(err)
	defer func() { _ = resp.Body.Close() }()
	body, err = io.ReadAll(resp.Body)
	w.must(err)
	return resp.StatusCode, string(body)
}
