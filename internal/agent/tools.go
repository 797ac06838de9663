package agent

import "encoding/json"

// Tools are what a run gets of its user's own. None of it comes from the candidate.
type Tools struct {
	Servers []Server
}

// Server is an MCP server: a program that the agent starts inside its sandbox, or else an address.
type Server struct {
	Name    string
	Command []string
	// Env is NAME=value for the program, with the values of its secrets filled in.
	Env []string
	URL string
}

// describeTools checks a spec's tools, and returns their part of its description, or nil for none.
func describeTools(Spec) (json.RawMessage, error) { return nil, nil }
