package board

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/internal/core/state"
)

// panel renders one contract for a live page. Its query may have:
//
//	have=DIGEST        what the page shows; without it, or with `again`, the files are read anew
//	since=REVISION     the diff that the person saw last, or "" for none; without it, that of their last verdict
//	whole=KEY          a file to show all of
//	more=KEY:FROM-TO   unchanged lines to show
func (s *server) panel(now *snapshot, k *contract, query url.Values) ([]part, error) {
	again := query.Get("have") == "" || query.Has("again")
	own := s.examiner.examine(now.c, k, again)
	examined := func(other *contract) *examination {
		if other == k {
			return own.examination
		}
		return s.examiner.examine(now.c, other, again).examination
	}
	terms := diffTerms{room: contractRoom, live: true, whole: query["whole"], more: map[string][]lineRange{}}
	for _, asked := range query["more"] {
		var lines lineRange
		key, numbers, _ := strings.Cut(asked, ":")
		if _, err := fmt.Sscanf(numbers, "%d-%d", &lines.From, &lines.To); err == nil {
			terms.more[key] = append(terms.more[key], lines)
		}
	}
	d := detailOf(now, k, examined, terms, contractRoom)
	if age := time.Since(own.ReadAt).Truncate(time.Second); age > 2*time.Second && !again {
		d.Age = age
	}
	var by campaign.Caller
	if s.actions != nil {
		by = s.actions.by
		d.Choices = s.actions.choicesOn(now.c, d)
	}
	d.Shown = call.ShownTo(by, k.State)
	d.Shown.Revision = own.revision
	seen := query.Get("since")
	if d.isBeingWritten() {
		seen = ""
	} else if !query.Has("since") {
		seen = lastJudged(k.State, by)
	}
	if d.Since = s.examiner.compare(now.c, k, own, seen); d.Since != nil {
		d.SinceDiff = d.diffOf(d.Since.files, terms)
	}
	shown, err := render("detail", d)
	return []part{shown}, err
}

// lastJudged returns the revision of a person's last verdict, or "".
func lastJudged(s *campaign.State, by campaign.Caller) string {
	for _, verdict := range slices.Backward(s.Verdicts) {
		if verdict.By == by {
			return state.RevisionJudged(verdict)
		}
	}
	return ""
}
