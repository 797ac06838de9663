package call

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/runagent/runagent/internal/agent"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/schema"
)

// maxText bounds a request, a direction and an answer to a plan.
const maxText = 64 << 10

// CheckText refuses words of a person's that are blank, or more than a prompt should carry. what names them, and command takes them.
func CheckText(text, what, command string) error {
	problem := ""
	switch {
	case strings.TrimSpace(text) == "":
		problem = "is empty: say in words what you want"
	case len(text) > maxText:
		problem = "is longer than the limit of 64 KiB: put the details in a file of the repository, and name that"
	case !utf8.ValidString(text) || strings.Contains(text, "\x00"):
		problem = "is not text in UTF-8"
	default:
		return nil
	}
	return schema.Refuse(schema.Because(schema.InvalidInput, "runagent "+command+" --help", "%s %s", what, problem))
}

// tell records a direction. The launcher of a live worker notices that by itself.
func (s Session) tell(ctx context.Context, id, text string) error {
	if err := CheckText(text, "the direction", "tell"); err != nil {
		return err
	}
	c := s.Campaign
	now, err := c.Settle(ctx, id)
	if err != nil {
		return err
	}
	secrets := slices.Concat(c.Config.Roles[now.Worker(c.Config)].Env, sandbox.PassedNames(c.Config.Env))
	direction := state.Direction{By: s.By, Text: agent.Redact(secrets, strings.TrimSpace(text))}
	return site.Of(c).Update(ctx, id, func(now *state.State) (state.Record, error) {
		if err := schema.Refuse(state.AdmitDirection(now, c.Config, s.By)...); err != nil {
			return nil, err
		}
		direction.Digest, err = c.Put([]byte(direction.Text))
		return direction, err
	})
}
