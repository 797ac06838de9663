package main

import (
	"strings"
	"testing"

	"github.com/runagent/runagent/internal/forge/forgetest"
)

// TestOfferNeedsRights mends one obstacle after another, each as its refusal says.
func TestOfferNeedsRights(t *testing.T) {
	needPrograms(t, "ssh-keygen")
	onEachForgeWithClone(t, nil, func(g *gate) {
		g.Write("out/worker.sh", `mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml
			echo 'half even' > src/round.txt; runagent checkpoint --summary Even.`)
		g.accept(strings.Replace(rounding, `["src/**"], site: ["**"]`, `["src/**", ".github/**"]`, 1))
		g.refuses("drive", "ready to land")

		g.w.Protect(g.repo, "main", forgetest.Rule{SignedCommits: true})
		g.refuses("doctor", "signing-failed", "demands signed commits")
		next := g.refuses("promote fix --pr", "signing-failed", "main of "+g.repo+" demands signed commits")
		g.is("fix", "offer", "")
		g.Holds(next, "engine config commit.gpgSign true")
		g.Sh("cd ../engine; git config commit.gpgSign true; git config gpg.format ssh; git config user.signingKey ~/made-up")
		g.Sh("ssh-keygen -q -t ed25519 -N '' -f ~/made-up")

		if hub, ok := g.w.(*forgetest.FakeGitHub); ok && sized(false, true) {
			offerWithNarrowTokens(g, hub)
		}
		g.Holds(g.Run("doctor").Get("findings").Raw, "builder may push", "!it may not")
		if p := g.offer(); g.w.Head(p.Ref) != p.head {
			g.Fatalf("%s does not have the offered head", p.Ref)
		}
	})
}

func offerWithNarrowTokens(g *gate, hub *forgetest.FakeGitHub) {
	hub.SetQuirks(forgetest.Quirks{Scopes: "repo"})
	g.Holds(g.refuses("promote fix --pr", "not-authorized", ".github/workflows/ci.yml", `scope \"workflow\"`, "BUILDER_TOKEN"), "promote fix --pr")
	g.is("fix", "offer", "")
	hub.SetQuirks(forgetest.Quirks{})

	hub.SetTokenPermission("builder", "contents", "read")
	g.refuses("doctor", "may not write", "Contents: Read and write")
	hub.SetTokenPermission("builder", "contents", "write")

	// Of a fine-grained token, only the push tells.
	hub.SetTokenPermission("builder", "workflows", "none")
	hub.SetTokenPermission("gate", "issues", "none")
	hub.SetTokenPermission("gate", "statuses", "read")
	g.open(nil) // Reactions are tried on a pull request.
	g.Holds(g.Run("doctor").Get("findings").Raw, "not checked: whether it may push a change to .github/workflows/", "Issues: Read", "may not set the status")
	g.refuses("promote fix --pr", "not-authorized", ".github/workflows/ci.yml", "Workflows: Read and write")
	hub.SetTokenPermission("builder", "workflows", "write")
	hub.SetTokenPermission("gate", "issues", "read")
	hub.SetTokenPermission("gate", "statuses", "write")
}
