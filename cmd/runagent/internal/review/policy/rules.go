package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/mirror"
)

// Rule is the finding of one test, with its reason whether it passed or not.
type Rule struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	// Waits marks one that did not pass yet, and may by itself.
	Waits  bool     `json:"waits,omitempty"`
	Reason string   `json:"reason"`
	Paths  []string `json:"paths,omitempty"`
}

// maxPaths bounds the files that one rule lists.
const maxPaths = 100

func pass(name, format string, args ...any) Rule {
	return Rule{Name: name, Passed: true, Reason: fmt.Sprintf(format, args...)}
}

func fail(name string, paths []string, format string, args ...any) Rule {
	return Rule{Name: name, Reason: fmt.Sprintf(format, args...), Paths: paths[:min(len(paths), maxPaths)]}
}

// Facts are all that the rules look at.
type Facts struct {
	Pull      forge.Pull
	Diff      *mirror.Diff
	Reviews   []forge.Review
	Reactions []forge.Reaction
	// Instructing has the paths that agents' instructions import or link to. A change there would instruct later judges.
	Instructing map[string]bool
	// Checks is nil unless a check has failed, or some could not be read.
	Checks *Rule
	// Bots adds to the policy's.
	Bots []string
	// Contract is set for a campaign's own pull request, which may be a bot's and a draft.
	// Proved says that its head has the contract's provenance.
	Contract string
	Proved   bool
	Now      time.Time
}

// Rules runs every rule, whatever the others find.
func (p *Policy) Rules(f Facts) []Rule {
	draft := pass("draft", "it is not a draft")
	if f.Pull.Draft {
		draft = fail("draft", nil, "it is a draft: mark it ready")
	}
	if f.Contract != "" {
		draft = pass("draft", "the campaign's own may be a draft")
	}
	denied := p.paths(f)
	rules := []Rule{
		p.author(f), draft, conflict(f), ChangesRequested(f.Reviews),
		denied, readable(f.Diff), p.size(f.Diff), p.tier(f.Diff, denied), p.reviewingBots(f),
	}
	if f.Checks != nil { // Last, so that it decides only where a check that turns green would change the result.
		rules = append(rules, *f.Checks)
	}
	return rules
}

// Objection runs the rules that a change to the policy can tighten, and returns the first that fails, or nil.
func (p *Policy) Objection(f Facts) *Rule {
	denied := p.paths(f)
	for _, rule := range []Rule{p.author(f), denied, p.size(f.Diff), p.tier(f.Diff, denied)} {
		if !rule.Passed {
			return &rule
		}
	}
	return nil
}

func (p *Policy) author(f Facts) Rule {
	if f.Contract == "" {
		return Author(f.Pull.Author, slices.Concat(f.Bots, p.Bots, p.ReviewingBots))
	}
	rule := pass("author", "the builder opened it for the contract %s", f.Contract)
	if !f.Proved {
		rule.Reason += ", but the contract's evidence is not about this head"
	}
	return rule
}

// ChecksRule is the name of the rule that [Checks] gives.
const ChecksRule = "checks"

// Checks fails if the base requires one of the checks that failed. If its protection is not known, it may require any.
func Checks(failed []forge.Check, protection forge.Protection) Rule {
	var names []string
	for _, check := range failed {
		if !protection.Known || protection.Requires(check.Name) {
			names = append(names, fmt.Sprintf("%.100q", check.Name))
		}
	}
	if len(names) == 0 {
		return pass(ChecksRule, "the checks that failed are not required")
	}
	list := strings.Join(names[:min(len(names), 10)], ", ")
	if !protection.Known {
		return fail(ChecksRule, nil, "a check has failed, and the token may not read which are required: mend or run again %s", list)
	}
	return fail(ChecksRule, nil, "a required check has failed: mend or run again %s", list)
}

func among(logins []string, login string) bool {
	bare := func(s string) string { return strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(s), "@"), "[bot]") }
	return slices.ContainsFunc(logins, func(other string) bool { return bare(other) == bare(login) })
}

// Author passes a person.
func Author(who forge.User, bots []string) Rule {
	switch {
	case who.Login == "":
		return fail("author", nil, "the author's account is gone, so a person must review this")
	case who.Bot || strings.HasSuffix(who.Login, "[bot]") || among(bots, who.Login):
		return fail("author", nil, "the author %s is a bot, so a person must review this", who.Login)
	}
	return pass("author", "%s is no bot", who.Login)
}

func conflict(f Facts) Rule {
	switch m := f.Pull.Mergeable; {
	case m == forge.Conflicted || m == forge.ConflictedOrChecking && f.Diff.Overlaps:
		return fail("conflict", nil, "it conflicts with %s: merge or rebase", f.Pull.Base)
	case m == forge.Checking && f.Diff.Overlaps:
		return Rule{Name: "conflict", Waits: true, Reason: "the forge has not yet said whether it conflicts"}
	}
	return pass("conflict", "it does not conflict with %s", f.Pull.Base)
}

// ChangesRule is the name of the rule that [ChangesRequested] gives.
const ChangesRule = "changes-requested"

// ChangesRequested fails while someone's last word, comments aside, asks for changes.
// A dismissed review clears nothing before it, unless it is known to have been an approval.
func ChangesRequested(reviews []forge.Review) Rule {
	asking := map[string]bool{}
	for _, r := range reviews {
		switch login := cmp.Or(strings.ToLower(r.Author.Login), fmt.Sprint("a deleted account, in review ", r.ID)); {
		case r.State == forge.ChangesRequested:
			asking[login] = true
		case r.State == forge.Approved || r.WasApproval:
			delete(asking, login)
		}
	}
	if len(asking) > 0 {
		return fail(ChangesRule, nil, "a request for changes stands, by %s: it must be approved or dismissed first", strings.Join(slices.Sorted(maps.Keys(asking)), ", "))
	}
	return pass(ChangesRule, "no request for changes stands")
}

func (p *Policy) paths(f Facts) Rule {
	var files, kinds []string
	for _, c := range f.Diff.Changes {
		for _, file := range c.Paths {
			if kind := p.denied(file); kind != "" {
				files, kinds = append(files, file), append(kinds, kind)
			} else if f.Instructing[file] && !matches(p.Allow, file) {
				files, kinds = append(files, file), append(kinds, "files that agent instructions import or link to")
			}
		}
	}
	if files == nil {
		return pass("paths", "no changed path is denied")
	}
	slices.Sort(kinds)
	return fail("paths", files, "only a person may approve changes to: %s", strings.Join(slices.Compact(kinds), "; "))
}

// maxPatch is the most that a judge is given. It must see the whole diff, or none.
const maxPatch = 400 << 10

func readable(d *mirror.Diff) Rule {
	var files, kinds []string
	for _, c := range d.Changes {
		if c.Opaque != "" {
			files, kinds = append(files, c.Paths...), append(kinds, c.Opaque)
		}
	}
	slices.Sort(kinds)
	switch {
	case len(d.Changes) == 0:
		return fail("readable", nil, "it changes nothing")
	case files != nil:
		return fail("readable", files, "a judge cannot read a file that is %s, so a person must review this", strings.Join(slices.Compact(kinds), " or "))
	case len(d.Patch) > maxPatch:
		return fail("readable", nil, "the diff has more than the %d KiB that a judge is given: split the change", maxPatch>>10)
	}
	return pass("readable", "the whole diff is text")
}

// heavy lists the paths that are neither prose nor tests, and the lines changed in them.
func (p *Policy) heavy(d *mirror.Diff) (files []string, lines int) {
	for _, c := range d.Changes {
		if counted := slices.DeleteFunc(slices.Clone(c.Paths), p.light); len(counted) > 0 {
			files, lines = append(files, counted...), lines+c.Lines
		}
	}
	return files, lines
}

func (p *Policy) size(d *mirror.Diff) Rule {
	files, lines := p.heavy(d)
	text := fmt.Sprintf("%d of at most %d lines, in %d of at most %d files, not counting prose, tests and snapshots", lines, p.MaxLines, len(files), p.MaxFiles)
	if d.Cut {
		text = "at least " + text
	}
	if lines > p.MaxLines || len(files) > p.MaxFiles {
		return fail("size", nil, "%s: split the change", text)
	}
	return pass("size", "%s", text)
}

func (p *Policy) tier(d *mirror.Diff, denied Rule) Rule {
	tier := docsOrTests
	files, _ := p.heavy(d)
	if !denied.Passed {
		return fail("tier", nil, "the tier is %s, because of its paths", never)
	} else if len(files) > 0 {
		tier = ordinary
	}
	if !slices.Contains(p.Tiers, tier) {
		return fail("tier", files, "the tier is %s, which the policy leaves to a person", tier)
	}
	return pass("tier", "the tier is %s", tier)
}

// patience is how long another bot's "eyes" mean that its review is on the way.
const patience = 45 * time.Minute

func (p *Policy) reviewingBots(f Facts) Rule {
	for _, r := range f.Reactions {
		if r.Content == "eyes" && among(p.ReviewingBots, r.Author.Login) && f.Now.Sub(r.Created) < patience {
			return Rule{Name: "reviewing-bots", Waits: true, Reason: fmt.Sprintf("%s is still reviewing; it is waited for until %s",
				r.Author.Login, r.Created.Add(patience).UTC().Format("15:04 MST"))}
		}
	}
	return pass("reviewing-bots", "no other bot is reviewing")
}
