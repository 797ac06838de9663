package roles

import (
	_ "embed" // for the template
	"fmt"
	"strings"
	"text/template"
)

// PullBriefing is what the judge of a pull request, or of a local branch, is told.
type PullBriefing struct {
	// Dir holds the files of Head.
	Dir, Head, Base     string
	Author, Title, Body string
	Patch               string
	// Guidance and Instructions come from the default branch: the policy's words, and its AGENTS.md or CLAUDE.md.
	Guidance, Instructions string
	// Contract is set for a campaign's own pull request, and Provenance only if Head is what runagent pushed.
	Contract   string
	Provenance []string
	// Gates and Owners have one line for each entry.
	Gates, Owners []string
	// Reviews and Comments are oldest first; of a long list, the latest are shown.
	Reviews, Comments []Note
}

//go:embed pull.tmpl
var pullText string

var pullTemplate = template.Must(template.New("pull").Funcs(template.FuncMap{
	"inline": inline, "fence": fence, "shorten": shorten, "notes": notes, "paths": paths,
}).Parse(pullText))

// Render returns the run's own part of its prompt. Whatever comes from the pull request is fenced,
// and the diff is never cut.
func (b PullBriefing) Render() string {
	var out strings.Builder
	if err := pullTemplate.Execute(&out, b); err != nil {
		panic(fmt.Sprintf("roles: the built-in template is broken: %v", err))
	}
	return out.String()
}
