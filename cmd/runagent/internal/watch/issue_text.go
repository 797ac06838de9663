package watch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/review/post"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/forge/forgename"
	"github.com/runagent/runagent/internal/lazy"
)

// The most that is kept of an issue's text, in bytes, and of the issues that it depends on.
const (
	maxIssueText    = 64 << 10
	maxDependencies = 20
)

// snapshot is what the ledger keeps of an issue. scrub masks the secrets in a text.
func snapshot(found forge.Issue, scrub func(string) string) campaign.Issue {
	text := strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(found.Body, "\ufeff"), "\r\n", "\n"))
	// What is scrubbed goes past the limit, as a secret that is cut in two is not found.
	kept := scrub(text[:min(len(text), 2*maxIssueText)])
	if len(text) > maxIssueText {
		kept = kept[:min(len(kept), maxIssueText)] + fmt.Sprintf("\n(The text has %d bytes, and is cut here.)", len(text))
	}
	return campaign.Issue{
		Name: found.String(), URL: found.URL, Author: found.Author.Login,
		Title: cmp.Or(post.Line(scrub(found.Title)), "Untitled"), Text: strings.ToValidUTF8(kept, ""),
		DependsOn: dependencies(found.Ref, kept),
	}
}

const issueReference = `(?:(?:[\w.-]+/[\w.-]+)?#\d+|https?://[\w.:/-]+/issues/\d+)\b`

var (
	reference = lazy.Regexp(issueReference)
	// dependsOn also takes several references: in a sentence, or as a list on the lines that follow.
	dependsOn = lazy.Regexp(`(?i)\b(?:depends on|blocked by)(?:(?:[\s:*,&-]|\[[ x]\]|and|issues?)+` + issueReference + `)+`)
)

// dependencies names the other issues of which a text says "Depends on #N" or "Blocked by #N".
func dependencies(of forge.Ref, text string) (names []string) {
	for _, phrase := range dependsOn().FindAllString(text, -1) {
		for _, name := range reference().FindAllString(phrase, -1) {
			if strings.HasPrefix(name, "#") {
				name = of.Repo + name
			}
			ref, ok := forgename.ParseIssue(name)
			if ok && ref != of && !slices.Contains(names, ref.String()) && len(names) < maxDependencies {
				names = append(names, ref.String())
			}
		}
	}
	return names
}
