package roles

// PullBriefing is what the judge of a pull request, or of a local branch, is told.
type PullBriefing struct {
	// Dir holds the files of Head.
	Dir, Head, Base     string
	Author, Title, Body string
	Patch               string
	// Fork says where Head is, unless that is a branch of the repository itself.
	Fork string
	// Guidance and Instructions come from the default branch: the policy's words, and its AGENTS.md and the like.
	Guidance, Instructions string
	// Contract is set for a campaign's own pull request, and Provenance only if Head is what runagent pushed.
	Contract   string
	Provenance []string
	// Gates, which are the policy's rules, and Owners have one line for each entry.
	Gates, Owners []string
	// Reviews and Comments are oldest first; of a long list, the latest are shown.
	Reviews, Comments []Note
	// LineComments are those on lines of the diff, in the same order.
	LineComments []Note
}

// Render returns the run's own part of its prompt. Whatever comes from the pull request is fenced,
// and the diff is never cut.
func (b PullBriefing) Render() string {
	return render("pull.tmpl", b)
}
