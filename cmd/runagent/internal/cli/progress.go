package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/launch"
)

// follow shows a run's events on stderr, each with the elapsed time and the cost so far.
func (a *app) follow() func(launch.Event) {
	var began time.Time
	spent, about := "", ""
	return func(e launch.Event) {
		switch e.Kind {
		case "estimate":
			about = "about "
		case "cost", "start":
			about = ""
		}
		if e.CostUSD != nil {
			spent = " " + about + cost(e.CostUSD)
		}
		if e.Kind == "start" {
			began = time.Now()
			spent = ""
			a.err.line("run %s started with scope %s", bold.of("%s", e.Run), e.Text)
			return
		}
		if e.Kind == "cost" || e.Kind == "estimate" {
			return // Every later line carries it.
		}
		elapsed := int(time.Since(began).Seconds())
		printEvent(a.err, fmt.Sprintf("%d:%02d%s ", elapsed/60, elapsed%60, spent), e.Kind, e.Text)
	}
}

func printEvent(p *printer, stamp, kind, text string) {
	if text == "" {
		return
	}
	look := cmp.Or(map[string]style{"error": red, "denied": yellow, "trouble": yellow}[kind], dim)
	p.line("  %s%s %s", dim.of("%s", stamp), look.of("%-7s", kind), text)
}

func (a *app) warn(note string) { a.err.line("%s %s", yellow.of("note:"), note) }

func (a *app) announceCheck(criterion campaign.Criterion) {
	a.err.line("%s", dim.of("checking %s: %s", criterion.ID, criterion.Run))
}

func (a *app) announceCompare(criterion campaign.Criterion, where string) {
	a.err.line("%s", dim.of("running %s %s", criterion.ID, where))
}

// hashingProgress draws a bar on a terminal while a large file is hashed.
func (a *app) hashingProgress() func(path string, done, total int64) {
	if !a.err.terminal {
		return nil
	}
	var drawn time.Time
	return func(path string, done, total int64) {
		const width, large = 24, 256 << 20
		switch {
		case total < large:
		case done >= total:
			a.err.write("\r\x1b[K")
		case time.Since(drawn) > 100*time.Millisecond:
			drawn = time.Now()
			a.err.write(fmt.Sprintf("\r\x1b[Khashing %q [%-*s] %s of %s", path, width, strings.Repeat("#", int(done*width/total)),
				humanize.IBytes(uint64(done)), humanize.IBytes(uint64(total))))
		}
	}
}
