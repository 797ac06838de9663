package agent

import (
	"bytes"
	"cmp"
	"math"
)

// claudeJournal reads the cost so far from a session's transcripts. Claude Code prints it only at its
// end, but with --max-budget-usd it notes it there before each request.
//
// The run can write those files. So a note counts for no more than budget, which the run could really
// spend, and never against the CLI's own result.
func claudeJournal(dir string, budget float64) *journal {
	before := math.Inf(1) // What it notes before its first request is not this run's.
	return &journal{dir: dir, suffix: ".jsonl", line: func(t *tally, line []byte) {
		var entry struct {
			Attachment struct {
				Type string
				Used float64
			}
		}
		if !bytes.Contains(line, []byte(`"budget_usd"`)) || !decodeEvent(line, &entry) || entry.Attachment.Type != "budget_usd" {
			return
		}
		if entry.Attachment.Used < 0 || t.costStated {
			return
		}
		before = min(before, entry.Attachment.Used)
		// The gateway's estimate is fresher.
		const noise = 1e-9
		if used := min(entry.Attachment.Used-before, budget); !t.CostEstimated && used > *cmp.Or(t.CostUSD, new(0.0))+noise {
			t.cost(used)
			t.say(KindLog, "") // A request follows the note, so this cost is not the run's last word.
		}
	}}
}
