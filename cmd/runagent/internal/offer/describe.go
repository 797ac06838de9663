package offer

import (
	"fmt"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/review/post"
)

// maxLines keeps a description within what a forge takes.
const maxLines = 40

// body is for people. The gate takes nothing from it.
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
	fmt.Fprintf(&text, "\nFor the whole evidence, run `runagent export %s --output FILE` in the campaign.\n", s.ID)
	return text.String()
}
