package forge

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
)

// Hint is what a delivery that is no [Event] gives cause to read again. It is zero for most.
type Hint struct {
	// Reviewed is a pull request of which a review was submitted or dismissed.
	Reviewed Ref
	// Pushed is a branch that has moved.
	Pushed Branch
}

// Branch is one of a repository's. Repo is in lower case.
type Branch struct{ Repo, Name string }

// ParseHint reads a delivery of either forge. What is malformed gives no hint.
func ParseHint(header http.Header, body []byte) (hint Hint) {
	var about struct {
		pullDelivery[struct {
			Number int `json:"number"`
		}]
		Ref string `json:"ref"`
	}
	payload, err := payloadOf(body)
	if err != nil || json.Unmarshal(payload, &about) != nil || !ValidRepo(about.Repository.FullName) {
		return hint
	}
	repo := strings.ToLower(about.Repository.FullName)
	switch cmp.Or(header.Get("X-Gitea-Event"), header.Get("X-GitHub-Event")) {
	case "pull_request_review", "pull_request_approved", "pull_request_rejected":
		if number := about.Pull.Number; number >= 1 && number <= 999_999_999 {
			hint.Reviewed = Ref{Repo: repo, Number: number}
		}
	case "push":
		if name, isBranch := strings.CutPrefix(about.Ref, "refs/heads/"); isBranch {
			hint.Pushed = Branch{repo, name}
		}
	}
	return hint
}
