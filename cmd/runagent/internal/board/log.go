package board

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/agent"
	"github.com/runagent/runagent/internal/terminal"
)

// A log is shown by its end: so many bytes are read, more of one that is live, and so many entries kept.
const (
	logBytes     = 256 << 10
	liveLogBytes = 2 << 20
	logEntries   = 200
)

// entry is a line of a check's log, or with a Kind something that an agent said or did.
type entry struct {
	Kind, Text string
	// Key stays the same as the log grows.
	Key string
}

// Headline stands for a tool call while it is folded.
func (e entry) Headline() string {
	first, _, _ := strings.Cut(e.Text, "\n")
	return clip(100, first)
}

type log struct {
	Entries []entry
	// Conversation says that the entries have kinds, and Cut that there is more.
	Conversation, Cut bool
	// wants is about the bytes that all its entries would take on a page.
	wants int
}

// spoken are the kinds of event that make a conversation. The page has a run's session and cost elsewhere.
var spoken = []string{agent.KindText, agent.KindTool, agent.KindDenied, agent.KindError, agent.KindTrouble, agent.KindLog}

// readLog gives a run's lines by their meaning, as `runagent logs` does. Colours and cursor movements are left out.
func readLog(c *campaign.Campaign, k *contract, a activity) (l log) {
	limit := logBytes
	if a.Run != nil && a.Live() {
		limit = liveLogBytes
	}
	tail := c.LogTail(a.ID, int64(limit))
	if l.Cut = len(tail) >= limit; l.Cut {
		if _, whole, _ := strings.Cut(tail, "\n"); whole != "" {
			tail = whole
		}
	}
	var places []string
	for repo, dir := range k.State.Worktrees() {
		places = append(places, dir, repo)
	}
	shorten := strings.NewReplacer(places...) // A worktree's path would fill a tool call's headline.
	l.Conversation = a.Run != nil && !a.Run.Interactive && agent.Replay(a.Run.Runner, strings.NewReader(tail), func(e agent.Event) {
		if e.Text != "" && slices.Contains(spoken, e.Kind) {
			l.Entries = append(l.Entries, entry{Kind: e.Kind, Text: shorten.Replace(e.Text)})
		}
	}) == nil
	if !l.Conversation {
		for text := range strings.Lines(tail) {
			text = strings.TrimRight(text, "\r\n")
			text = text[strings.LastIndex(text, "\r")+1:] // A progress bar draws over itself.
			l.Cut = l.Cut || len(text) > lineBytes
			l.Entries = append(l.Entries, entry{Text: clip(lineBytes, text)})
		}
	}
	l.keepLast(logEntries)
	seen := map[uint32]int{}
	for i, e := range l.Entries {
		sum := crc32.ChecksumIEEE([]byte(e.Text))
		seen[sum]++
		l.Entries[i].Key = fmt.Sprintf("%x-%d", sum, seen[sum])
		l.Entries[i].Text = string(terminal.Plain([]byte(e.Text)))
		l.wants += len(l.Entries[i].Text) + lineMarkup
	}
	return l
}

func (l *log) keepLast(n int) {
	if n < len(l.Entries) {
		l.Entries = slices.Clone(l.Entries[len(l.Entries)-n:])
		l.Cut = true
	}
}

// fit keeps the last entries that room has a place for.
func (l *log) fit(room int) {
	n := 0
	for _, e := range slices.Backward(l.Entries) {
		if room -= len(e.Text) + lineMarkup; room < 0 {
			break
		}
		n++
	}
	l.keepLast(n)
}
