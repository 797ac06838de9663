package main

import "testing"

func TestInitOffersTheProjectsServers(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := demoLead(t)
	l.Write("research/.mcp.json", `{"mcpServers": {"notes": {"command": "cat", "env": {"API_TOKEN": "written-out-secret"}}}}`)
	l.Holds(l.Sh("git rm -qr campaign; git add -A; git commit -qm Servers; runagent init --runner command"), "MCP servers of .mcp.json")
	l.Holds(l.Sh("cat campaign/campaign.yaml"), "    # mcp_servers:", "${API_TOKEN}", "!written-out-secret")
	l.Sh(`sed -i.old -e 's/# mcp_servers/mcp_servers/' -e 's/#   "notes/  "notes/' -e 's/\[agent\]/[cat]/' campaign/campaign.yaml`)
	l.Holds(l.Try("doctor").Raw, "API_TOKEN")
	l.Sh("API_TOKEN=made-up runagent doctor")
}
