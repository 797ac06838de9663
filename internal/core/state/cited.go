package state

import (
	"cmp"
	"slices"
)

// Logs returns the digest of every log that the records cite, by log id.
func (s *State) Logs() map[string]string {
	logs := CheckLogs(s)
	for _, run := range s.Runs {
		if run.LogDigest != "" {
			logs[run.ID] = run.LogDigest
		}
	}
	return logs
}

// CheckLogs is the part of [State.Logs] that checks printed, on the work and on the baseline.
func CheckLogs(s *State) map[string]string {
	logs := map[string]string{}
	for _, e := range s.Evidence {
		logs[e.Log] = e.LogDigest
	}
	for _, r := range s.BaselineResults {
		logs[r.Log] = r.LogDigest
	}
	return logs
}

// Cited lists, once each, the prompts, directions, configurations and merged texts, and the sources, that the records cite.
func Cited(s *State) (digests []string, sources []SourceRef) {
	for _, run := range s.Runs {
		digests = append(digests, run.PromptDigest, run.RolePromptDigest, run.ConfigDigest, run.ReminderDigest)
		if run.Plan != nil {
			digests = append(digests, run.Plan.Spec)
		}
	}
	for _, direction := range s.directions {
		digests = append(digests, direction.Digest)
	}
	if p := cmp.Or(s.Promotion, s.Landing); p != nil {
		for _, l := range p.Repos {
			for _, file := range l.Merged {
				digests = append(digests, file.Baseline, file.Reviewed, file.Tip)
			}
		}
	}
	slices.Sort(digests)
	seen := map[SourceRef]bool{}
	for _, ref := range s.sources {
		if ref.Object != "" && !seen[ref] {
			seen[ref], sources = true, append(sources, ref)
		}
	}
	return slices.DeleteFunc(slices.Compact(digests), func(d string) bool { return d == "" }), sources
}

// First is the hash of the contract's first record.
func (s *State) First() string { return s.first }

// NextLog names the log of the contract's next check. The caller holds the scratch checkout.
func (s *State) NextLog() string { return Serial(s.ID, "c", len(s.Evidence)+1) }
