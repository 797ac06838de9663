package board

import (
	"slices"
	"time"

	"github.com/runagent/runagent/internal/core/state"
)

// shownLanes bounds the timeline to the contracts that ran last.
const shownLanes = 40

// bar is a run, placed in percent of the timeline's width.
type bar struct {
	run
	From, Width float64
}

type lane struct {
	*contract
	Bars []bar
	Dots []dot
}

// dot stands at the end of a run for the remarks on the checks that followed it.
type dot struct {
	At    float64
	Text  string
	Warns bool
}

// dots needs the bars in their places. Only a criterion's last result after each run is told.
func (l lane) dots() (dots []dot) {
	results := state.CheckResults(l.State, l.State.Evidence)
	for _, b := range slices.Backward(l.Bars) {
		d := dot{At: b.From + b.Width}
		told := map[string]bool{}
		for len(results) > 0 && results[len(results)-1].Time.After(b.Started) {
			result := results[len(results)-1]
			results = results[:len(results)-1]
			if told[result.Criterion] {
				continue
			}
			told[result.Criterion] = true
			for _, remark := range result.Remarks {
				d.Text += result.Criterion + " (" + result.Log + "): " + remark.Text + "\n"
				d.Warns = d.Warns || remark.Warns
			}
		}
		if d.Text != "" {
			dots = append(dots, d)
		}
	}
	return dots
}

type tick struct {
	At    float64
	Label string
}

type timeline struct {
	Lanes []lane
	Ticks []tick
	// Breaks are where idle time was cut out.
	Breaks []float64
	More   int
}

func timelineOf(s *snapshot) any {
	var view timeline
	for _, k := range s.everything() {
		l := lane{contract: k}
		for _, r := range k.runs(s.Now) {
			l.Bars = append(l.Bars, bar{run: r})
		}
		if l.Bars != nil {
			view.Lanes = append(view.Lanes, l)
		}
	}
	if view.Lanes == nil {
		return view
	}
	slices.SortStableFunc(view.Lanes, func(a, b lane) int { return b.Bars[len(b.Bars)-1].Until.Compare(a.Bars[len(a.Bars)-1].Until) })
	view.More = max(len(view.Lanes)-shownLanes, 0)
	view.Lanes = view.Lanes[:len(view.Lanes)-view.More]
	slices.SortStableFunc(view.Lanes, func(a, b lane) int { return a.Bars[0].Started.Compare(b.Bars[0].Started) })

	axis := axisOf(view.Lanes)
	for n, l := range view.Lanes {
		for i, b := range l.Bars {
			from := axis.place(b.Started)
			l.Bars[i].From, l.Bars[i].Width = min(from, 99.6), max(axis.place(b.Until)-from, 0.4)
		}
		view.Lanes[n].Dots = l.dots()
	}
	for _, p := range axis.periods[1:] {
		view.Breaks = append(view.Breaks, axis.place(p.from))
	}
	layout := time.TimeOnly
	if axis.at(0).Local().Format(time.DateOnly) != s.Now.Format(time.DateOnly) {
		layout = "Jan 2 15:04"
		if axis.length < 4*time.Minute {
			layout += ":05"
		}
	}
	if axis.length < 4*time.Second { // Or neighbouring ticks would read the same.
		layout += ".0"
	}
	for at := 0.0; at <= 100; at += 25 {
		view.Ticks = append(view.Ticks, tick{at, axis.at(at).Local().Format(layout)})
	}
	return view
}

// period is a stretch with no long pause, and offset the length of all before it.
type period struct {
	from, to time.Time
	offset   time.Duration
}

// axis leaves out long pauses, so that last night's runs do not shrink to nothing beside today's.
type axis struct {
	periods []period
	length  time.Duration
}

func axisOf(lanes []lane) (a axis) {
	const longPause = 10 * time.Minute
	var runs []period
	for _, l := range lanes {
		for _, b := range l.Bars {
			runs = append(runs, period{from: b.Started, to: b.Until})
		}
	}
	slices.SortFunc(runs, func(a, b period) int { return a.from.Compare(b.from) })
	for _, r := range runs {
		if n := len(a.periods); n == 0 || r.from.Sub(a.periods[n-1].to) > longPause {
			a.periods = append(a.periods, period{r.from, r.from, a.length})
		}
		if last := &a.periods[len(a.periods)-1]; r.to.After(last.to) {
			last.to, a.length = r.to, a.length+r.to.Sub(last.to)
		}
	}
	return a
}

// place turns a time within a run into percent, and at does the reverse.
func (a axis) place(t time.Time) float64 {
	p := a.periods[slices.IndexFunc(a.periods, func(p period) bool { return !t.After(p.to) })]
	return percent(float64(p.offset+t.Sub(p.from)), float64(a.length))
}

func (a axis) at(place float64) (t time.Time) {
	offset := time.Duration(place / 100 * float64(a.length))
	for _, p := range a.periods {
		if p.offset <= offset {
			t = p.from.Add(offset - p.offset)
		}
	}
	return t
}
