package forge

import (
	"fmt"
	"strings"

	"github.com/runagent/runagent/internal/forge/forgename"
)

// The kinds of forge.
const (
	GitHub = forgename.GitHub
	Gitea  = forgename.Gitea
)

// Ref names a pull request.
type Ref = forgename.Ref

// ParseRef is [forgename.ParseRef].
func ParseRef(text string) (Ref, bool) { return forgename.ParseRef(text) }

// ValidRepo is [forgename.ValidRepo].
func ValidRepo(repo string) bool { return forgename.ValidRepo(repo) }

func splitRepo(repo string) (owner, name string, err error) {
	if !ValidRepo(repo) {
		return "", "", fmt.Errorf("%q is not a repository: write it as OWNER/NAME", repo)
	}
	owner, name, _ = strings.Cut(repo, "/")
	return owner, name, nil
}
