package campaign

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/schema"
)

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

// maxText bounds a summary, a decision or a verdict's reason.
const maxText = 64 << 10

func checkText(flag, text, help string) error {
	if strings.TrimSpace(text) == "" || len(text) > maxText {
		return schema.Refuse(schema.Because(schema.InvalidInput, "runagent "+help+" --help",
			"%s needs some text, of at most 64 KiB; put anything longer in an artifact", flag))
	}
	return nil
}
