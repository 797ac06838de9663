package board

import (
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/agent"
)

// A log is shown by its end: so many bytes are read, and so many lines kept.
const (
	logBytes = 256 << 10
	logLines = 200
)

type logLine struct{ Kind, Text string }

type log struct {
	Lines []logLine
	// Cut says that there is more.
	Cut bool
}

// readLog gives a run's lines by their meaning, as `runagent logs` does, in about room bytes.
func readLog(c *campaign.Campaign, a activity, room int) (l log) {
	tail := c.LogTail(a.ID, logBytes)
	if l.Cut = len(tail) >= logBytes; l.Cut {
		if _, whole, _ := strings.Cut(tail, "\n"); whole != "" {
			tail = whole
		}
	}
	var all []logLine
	if a.Run == nil || agent.Replay(a.Run.Runner, strings.NewReader(tail), func(e agent.Event) {
		if e.Text != "" {
			all = append(all, logLine{e.Kind, e.Text})
		}
	}) != nil {
		for line := range strings.Lines(tail) {
			all = append(all, logLine{Text: strings.TrimRight(line, "\r\n")})
		}
	}
	for _, line := range slices.Backward(all) {
		if room <= 0 || len(l.Lines) == logLines {
			l.Cut = true
			break
		}
		l.Cut = l.Cut || len(line.Text) > lineBytes
		line.Text = clip(lineBytes, line.Text)
		l.Lines, room = append(l.Lines, line), room-len(line.Text)-lineMarkup
	}
	slices.Reverse(l.Lines)
	return l
}
