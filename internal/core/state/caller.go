package state

import (
	"strings"

	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Caller is who asks for an operation: a run, or a person. A person has full authority unless
// Kind narrows it. The zero Caller may do nothing.
type Caller struct {
	Person string     `json:"person,omitempty"`
	Run    string     `json:"run,omitempty"`
	Role   string     `json:"role,omitempty"`
	Kind   roles.Kind `json:"kind,omitempty"`
	// Automatic says that a program decided on the operation, in Person's name.
	Automatic bool `json:"automatic,omitempty"`
}

// May refuses unless the authority table allows the action.
func (by Caller) May(action roles.Action) error {
	if by.Kind.May(action) || by.Kind == "" && by.Person != "" {
		return nil
	}
	return schema.Refuse(schema.Because(schema.NotAuthorized, "runagent status",
		"a %s has no authority to %s: leave that to a role that has, or to a person", by.Kind, action))
}

// Leads reports whether the caller is a person with a lead's authority, or more.
func Leads(by Caller) bool { return by.Run == "" && (by.Kind == "" || by.Kind == roles.Lead) }

// isPerson is false of a run, of a program that acts in a person's name, and of a person's own agent,
// which calls through MCP and always has a Kind.
func isPerson(by Caller) bool { return by.Person != "" && by == Caller{Person: by.Person} }

func (by Caller) String() string {
	if by.Run != "" {
		return by.Role + " (" + by.Run + ")"
	}
	return by.Person
}

// samePerson compares addresses, so that another spelling of the name is no disguise.
func samePerson(a, b string) bool {
	address := func(s string) string { return s[strings.LastIndex(s, "<")+1:] }
	return strings.EqualFold(address(a), address(b))
}
