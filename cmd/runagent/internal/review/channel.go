package review

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/runagent/runagent/cmd/runagent/internal/review/policy"
	"github.com/runagent/runagent/internal/lazy"
)

// channel is where a repository's merges go. Its name is "" if it neither declares nor suggests one.
type channel struct {
	name    string
	enabled bool
}

var (
	channelForm = lazy.Regexp(`^#?[\w.-]+$`)
	channelID   = lazy.Regexp(`^[CG][A-Z0-9]+$`)
)

func validChannel(text string) bool {
	return len(strings.TrimPrefix(text, "#")) <= 80 && channelForm().MatchString(text)
}

func channelName(text string) string {
	if len(text) >= 9 && channelID().MatchString(text) {
		return text
	}
	return "#" + strings.ToLower(strings.TrimPrefix(text, "#"))
}

// channelOf reads the default branch alone.
func (e *Engine) channelOf(ctx context.Context, repo string) (channel, error) {
	m, err := e.trusted(ctx, repo)
	if err = errors.Join(err, m.malformed); err != nil {
		return channel{}, err
	} else if declared := m.policy.DigestChannel; declared != "" {
		return channel{channelName(declared), true}, nil
	}
	team := policy.FirstTeam(m.codeowners)
	if !validChannel(team) {
		return channel{}, nil
	}
	name := channelName(team)
	return channel{name, slices.ContainsFunc(e.enabled(), func(on enabled) bool { return on.Channel == name })}, nil
}
