package roles

// Briefing is what one run is told about its authority and its contract.
type Briefing struct {
	Role       string // its name in the campaign
	Kind       Kind
	Scope      Scope
	Integrated bool // the run looks at the canonical checkouts, merged by hand

	ContractID string
	Contract   []byte // indented JSON; empty without a contract
	Repos      []Repo
	Inputs     []string // absolute paths
	Pull       *Pull    // for a review contract
	Issue      *Issue   // that the contract comes from, or that a pilot is to propose one for

	Plan *Plan // for a pilot that works towards one
	// Interactive says that a person is at the run's terminal.
	Interactive bool
	// Directions are what the lead has told the worker, oldest first. All are shown whole.
	Directions []Note

	// Pointers open the briefing of a run that may judge. Their titles are runagent's own, and their texts are shown whole.
	Pointers []Note

	Checkpoint *Note // the last one
	// Each list of notes is oldest first; of a long one, the latest are shown.
	// Surprises are the open ones, with their ids as titles.
	Surprises, Decisions, FailedChecks, Rejections []Note

	// Findings are what reviewers said of single lines, each with the code as it is now. All are shown.
	Findings []Note

	// Feedback is what the work's pull request asks for. All of it is shown.
	Feedback []Note

	// Merged tells of merges that brought the work into its baseline without proving it.
	Merged []Note

	// Approved tells a reviewer what was approved before, and what differs from that now.
	Approved []Note

	// Restore, Allowed and Conflicts name files as "repo/path".
	Restore, Allowed, Conflicts []string

	Request string // what whoever launched the run asked for
}

// Repo is one repository as a run sees it.
type Repo struct {
	Name, Dir, Baseline string
	Write, Architecture []string // globs
	Protected           []string // globs that no run may change
	Instructions        string   // the baseline's AGENTS.md, CLAUDE.md and the like
}

// Pull is the pull request of a review contract. From is the commit at which it left Base.
type Pull struct {
	Name, Repo, Title, Base, From string
	Fork                          bool
}

// Issue is an issue on the forge. Title and Text are Author's words.
type Issue struct{ Name, Author, Title, Text string }

// Plan is what a pilot plans for. Proposals are the contracts of the round before, as JSON, which
// the briefing's Request answers.
type Plan struct {
	Spec      string
	Proposals []string
}

// Note is a record's text, with a title that says which record it is.
type Note struct{ Title, Text string }

// A view is a briefing with the authority table's answers for it.
type view struct {
	Briefing
	OnContract, Writes bool
}

// Render returns the run's own part of its prompt, as Markdown. Equal briefings
// give equal text. What others wrote is fenced, and long lists and notes are cut
// with a count of what is left out.
func (b Briefing) Render() string {
	scope, _ := b.Kind.Scope(false)
	v := view{Briefing: b, OnContract: b.ContractID != ""}
	v.Writes = v.OnContract && !b.Integrated && b.Scope == Write && scope == Write
	return render("briefing.tmpl", v)
}
