package offer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/review/post"
)

// maxLines keeps a description within what a forge takes.
const maxLines = 40

// body is for people. The approver takes nothing from it.
func (p *publisher) body(s *campaign.State, pull campaign.OfferedPull) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\n\n**runagent verified this about `%s`.** It holds for no other commit.\n\n", post.Block(p.builder.Scrub(s.Contract.Goal)), pull.Head)
	lines := s.Provenance()
	for _, line := range lines[:min(len(lines), maxLines)] {
		fmt.Fprintf(&text, "- %s\n", post.Span(p.builder.Scrub(line)))
	}
	if more := len(lines) - maxLines; more > 0 {
		fmt.Fprintf(&text, "- and %d more\n", more)
	}
	for _, other := range s.Offer.Pulls {
		if other.Repo != pull.Repo && other.Name != "" {
			fmt.Fprintf(&text, "\nIt was checked together with %s: merge both.\n", other.Name)
		}
	}
	if issue := p.closes(s, pull); issue != "" {
		fmt.Fprintf(&text, "\nCloses %s\n", issue)
	}
	fmt.Fprintf(&text, "\nFor the whole evidence, run `runagent export %s --output FILE` in the campaign.\n", s.ID)
	return text.String()
}

// closes names the issue that the ledger ties a contract to, if this pull request is the one to close it: that
// in the issue's own repository, or else the first. All other text in a description is made inert.
func (p *publisher) closes(s *campaign.State, pull campaign.OfferedPull) string {
	if s.Issue == nil {
		return ""
	}
	repo, number, _ := strings.Cut(s.Issue.Name, "#")
	inIssuesRepo := func(offered campaign.OfferedPull) bool { return p.c.Config.ForgeRepo(offered.Repo) == repo }
	switch {
	case inIssuesRepo(pull):
		return "#" + number
	case !slices.ContainsFunc(s.Offer.Pulls, inIssuesRepo) && pull.Repo == s.Offer.Pulls[0].Repo:
		return s.Issue.Name
	}
	return ""
}
