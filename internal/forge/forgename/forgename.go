// Package forgename reads the names of forges, repositories and pull requests. It needs no forge's SDK.
package forgename

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// The kinds of forge.
const (
	GitHub = "github"
	Gitea  = "gitea"
)

// Ref names a pull request or an issue. Its Repo is in lower case, as both forges ignore case.
type Ref struct {
	Repo   string
	Number int
}

func (r Ref) String() string { return fmt.Sprintf("%s#%d", r.Repo, r.Number) }

var refForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:https?://[^?#]*/)?([\w.-]+/[\w.-]+)(?:#|/pulls?/)([1-9]\d{0,8})(?:[/?#].*)?$`)
})

var repoForm = regexp.MustCompile(`^\w[\w.-]*/\.?[\w-][\w.-]*$`)

// ParseRef reads OWNER/REPO#N, or the address of a pull request's page.
func ParseRef(text string) (ref Ref, ok bool) {
	m := refForm().FindStringSubmatch(strings.TrimSpace(text))
	if m == nil || !ValidRepo(m[1]) {
		return ref, false
	}
	number, _ := strconv.Atoi(m[2])
	return Ref{strings.ToLower(m[1]), number}, true
}

// ParseIssue is [ParseRef], and also reads the address of an issue's page.
func ParseIssue(text string) (Ref, bool) {
	if at := strings.LastIndex(text, "/issues/"); at >= 0 {
		if ref, ok := ParseRef(text[:at] + "#" + text[at+len("/issues/"):]); ok {
			return ref, true
		}
	}
	return ParseRef(text)
}

// ValidRepo reports whether "owner/name" is safe in an address and in a path.
func ValidRepo(repo string) bool {
	owner, name, _ := strings.Cut(repo, "/")
	return max(len(owner), len(name)) <= 100 && repoForm.MatchString(repo)
}
