package offer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/review/post"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/forge"
)

// reply tells each pull request, in one comment, what became of its feedback. A marker in the comment
// keeps a second try from posting it again.
func (p *publisher) reply(ctx context.Context, s *campaign.State) error {
	repaired := state.ToReply(s)
	if len(repaired) == 0 {
		return nil
	}
	for _, pull := range s.Offer.Pulls {
		own := slices.DeleteFunc(slices.Clone(repaired), func(heard state.Heard) bool { return heard.Pull != pull.Name })
		if len(own) == 0 || pull.Ending != "" {
			continue
		}
		ref, _ := forge.ParseRef(pull.Name)
		comments, err := p.builder.Comments(ctx, ref)
		if err != nil {
			return err
		}
		marker := fmt.Sprintf("<!-- runagent-reply v1 %.16s -->", evidence.Digest([]byte(own[0].Key)))
		var id int64
		for _, comment := range comments {
			if strings.EqualFold(comment.Author.Login, p.c.Config.Forge.Builder.Login) && strings.HasSuffix(strings.TrimSpace(comment.Body), marker) {
				id = comment.ID
			}
		}
		if _, err := p.builder.Comment(ctx, ref, id, p.replyText(s, pull, own)+marker); err != nil {
			return err
		}
	}
	var record state.RepliedRecord
	for _, heard := range repaired {
		record.Keys = append(record.Keys, heard.Key)
	}
	return site.Of(p.c).Update(ctx, s.ID, func(now *campaign.State) (state.Record, error) {
		if now.Closed() {
			return nil, site.ErrUnchanged
		}
		return record, nil
	})
}

func (p *publisher) replyText(s *campaign.State, pull campaign.OfferedPull, repaired []state.Heard) string {
	var text strings.Builder
	if slices.ContainsFunc(repaired, func(heard state.Heard) bool { return state.ChangedFor(s, heard) }) {
		fmt.Fprintf(&text, "**Repaired in `%s`**, which passed the contract's checks and its review. It answers this:\n\n", pull.Head)
	} else {
		fmt.Fprintf(&text, "**No file was changed** for this, and the head is `%s`:\n\n", pull.Head)
	}
	for _, heard := range repaired[:min(len(repaired), maxLines)] {
		fmt.Fprintf(&text, "- %s\n", post.Span(heard.Title()))
	}
	if more := len(repaired) - maxLines; more > 0 {
		fmt.Fprintf(&text, "- and %d more\n", more)
	}
	var summaries []string
	for _, heard := range repaired {
		summaries = append(summaries, heard.Handoff.Summary)
	}
	if last := s.Handoff(s.Recorded()); last != nil {
		summaries = append(summaries, last.Summary)
	}
	fmt.Fprintf(&text, "\nIn its author's words:\n\n%s\n\n", post.Block(p.builder.Scrub(strings.Join(slices.Compact(summaries), "\n\n"))))
	return text.String()
}
