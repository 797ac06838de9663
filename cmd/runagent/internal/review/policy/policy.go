// Package policy decides, from facts alone, whether a change may be approved without a person.
package policy

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/runagent/runagent/internal/glob"
	"github.com/runagent/runagent/schema"
)

// Files are where a repository may keep its policy; the first that exists counts.
var Files = []string{
	".runagent/review.yaml", ".runagent/review.yml", ".runagent/review.json",
	".runagent/review.YAML", ".runagent/review.YML", ".runagent/review.JSON",
}

// Tier is a kind of change.
type Tier string

// The tiers.
const (
	docsOrTests Tier = "docs-or-tests"
	ordinary    Tier = "ordinary"
	never       Tier = "never"
)

// Policy is the policy file over the defaults. `runagent schema review` describes each key.
type Policy struct {
	MaxLines      int      `json:"max_lines"`
	MaxFiles      int      `json:"max_files"`
	Tiers         []Tier   `json:"tiers"`
	Deny          []string `json:"deny"`
	Allow         []string `json:"allow"`
	Prose         []string `json:"prose"`
	Tests         []string `json:"tests"`
	Bots          []string `json:"bots"`
	ReviewingBots []string `json:"reviewing_bots"`
	Guidance      string   `json:"guidance"`
	DigestChannel string   `json:"digest_channel"`
}

// Read parses a policy file. With the name "" it gives the defaults.
func Read(name string, content []byte) (*Policy, error) {
	p := &Policy{MaxLines: 800, MaxFiles: 30, Tiers: []Tier{docsOrTests, ordinary}}
	if name == "" {
		return p, nil
	}
	doc, err := schema.ReadOptional("review", name, bytes.NewReader(content), p)
	if err != nil {
		return nil, err
	}
	var reasons []schema.Reason
	check := func(key string, globs []string) {
		for i, written := range globs {
			fromTop := strings.TrimPrefix(strings.TrimPrefix(written, "./"), "/")
			if err := glob.Check(fromTop); err != nil {
				reasons = append(reasons, doc.Invalid([]string{key, strconv.Itoa(i)}, "%v", err))
			}
			switch globs[i] = strings.TrimSuffix(fromTop, "/"); {
			case globs[i] == ".":
				globs[i] = "**"
			case key == "deny" && !strings.Contains(strings.TrimSuffix(written, "/"), "/"):
				globs[i] = "**/" + globs[i] // As in .gitignore: denying too little is the worse mistake.
			}
		}
	}
	check("deny", p.Deny)
	check("allow", p.Allow)
	check("prose", p.Prose)
	check("tests", p.Tests)
	return p, schema.Refuse(reasons...)
}
