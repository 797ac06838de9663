package forge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/runagent/runagent/internal/git"
)

// Right is something that a token may be allowed in a repository, besides approving and dismissing.
type Right int

// The rights.
const (
	Push Right = iota + 1
	// PushWorkflows is for commits that change a file in WorkflowFolder. Only GitHub sets it apart.
	PushWorkflows
	ReadChecks
	ReadReactions
	WriteStatuses
	WriteComments
)

// WorkflowFolder holds the workflows of GitHub Actions.
const WorkflowFolder = ".github/workflows/"

// Permission is a forge's answer about a right. With both fields "", we have it.
type Permission struct {
	// Lacks says that we do not have it, and how to mend that.
	Lacks string
	// Unproved says that the forge does not tell, and what the right takes.
	Unproved string
}

// admitsPush makes the first request of a push, which only lists refs. Both forges check the token's
// right to write there. refusal is the forge's own words.
func admitsPush(ctx context.Context, client *http.Client, to git.Remote) (admitted bool, refusal string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, to.URL+"/info/refs?service=git-receive-pack", nil)
	if err != nil {
		return false, "", err
	}
	request.SetBasicAuth(to.User, to.Password)
	request.Header.Set("User-Agent", "runagent")
	answer, err := client.Do(request)
	if errors.Is(err, errTooLarge) { // No refusal is that long.
		return true, "", nil
	} else if err != nil {
		return false, "", plain(err)
	}
	defer func() { _ = answer.Body.Close() }()
	switch answer.StatusCode {
	case http.StatusOK:
		if answer.Header.Get("Content-Type") != "application/x-git-receive-pack-advertisement" {
			return false, "", fmt.Errorf("%s does not answer as a git server does", to.URL)
		}
		return true, "", nil
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound:
		words, _ := io.ReadAll(answer.Body) // It is in memory.
		return false, (&statusError{answer.StatusCode, string(words)}).Error(), nil
	}
	return false, "", &statusError{status: answer.StatusCode}
}
