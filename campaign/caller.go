package campaign

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/internal/sandbox"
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

// Person returns the caller outside a run: the git identity of the home repository.
func (c *Campaign) Person(ctx context.Context) (Caller, error) {
	// An agent that unsets its variables must not become the lead.
	if slices.Contains(sandbox.Enclosing(), c.Home) {
		return Caller{}, schema.Refuse(schema.Because(schema.NotAuthorized, "runagent status",
			"this process belongs to a run or a check of the campaign, so it cannot act as a person"))
	}
	person, err := git.Repo{Dir: c.Home}.Person(ctx)
	if errors.Is(err, git.ErrNoIdentity) {
		err = schema.Refuse(schema.Because(schema.InvalidInput,
			`git config --global user.name "Your Name" && git config --global user.email you@example.com`,
			"records name the person who acts, and git does not know who you are"))
	}
	return Caller{Person: person}, err
}

// May refuses unless the authority table allows the action.
func (by Caller) May(action roles.Action) error {
	if by.Kind.May(action) || by.Kind == "" && by.Person != "" {
		return nil
	}
	return schema.Refuse(schema.Because(schema.NotAuthorized, "runagent status",
		"a %s has no authority to %s: leave that to a role that has, or to a person", by.Kind, action))
}

// leads reports whether the caller is a person with a lead's authority, or more.
func (by Caller) leads() bool { return by.Run == "" && (by.Kind == "" || by.Kind == roles.Lead) }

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

// Command joins words into a line that a shell reads back as the same words.
func Command(words ...string) string { return shellquote.Join(words...) }

// maxText bounds a summary, a decision or a verdict's reason.
const maxText = 64 << 10

func checkText(flag, text, help string) error {
	if strings.TrimSpace(text) == "" || len(text) > maxText {
		return schema.Refuse(schema.Because(schema.InvalidInput, "runagent "+help+" --help",
			"%s needs some text, of at most 64 KiB; put anything longer in an artifact", flag))
	}
	return nil
}

// allReasons joins refusals into one, so that none hides another.
func allReasons(errs ...error) error {
	var found schema.Findings
	for _, err := range errs {
		found.Take(err)
	}
	return found.Err()
}
