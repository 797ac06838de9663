package review

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/schema"
)

// enabledRef names the stream of what people have enabled by a command.
var enabledRef = forge.Ref{Repo: "enabled"}

// enabled turns a repository or a guessed channel on or off.
type enabled struct {
	By      string `json:"by"`
	On      bool   `json:"on"`
	Repo    string `json:"repo,omitempty"`
	Label   string `json:"label,omitempty"`
	Channel string `json:"channel,omitempty"`
}

func (e enabled) apply(s *state, _ time.Time) {
	s.enabled = slices.DeleteFunc(s.enabled, func(old enabled) bool { return old.Repo == e.Repo && old.Channel == e.Channel })
	if e.On {
		s.enabled = append(s.enabled, e)
	}
}

// repos are the enabled repositories by their names in lower case: those of the configuration, and
// those that a command enabled. While that stream is damaged it enables nothing, and `status` says so.
func (e *Engine) repos() map[string]campaign.ForgeRepo {
	repos := map[string]campaign.ForgeRepo{}
	for _, on := range e.enabled() {
		if on.Label != "" {
			repos[on.Repo] = campaign.ForgeRepo{Mode: "label", Label: on.Label}
		} else if on.Repo != "" {
			repos[on.Repo] = campaign.ForgeRepo{}
		}
	}
	for name, repo := range e.settings.Repos {
		repos[strings.ToLower(name)] = repo
	}
	return repos
}

func (e *Engine) repoNames() []string { return slices.Sorted(maps.Keys(e.repos())) }

func (f files) enabled() []enabled {
	if s, err := f.read(enabledRef); err == nil {
		return s.enabled
	}
	return nil
}

// EnableRepo turns the approver on for a repository, once our access to it is verified, or off.
// With a label, only pull requests that have it are reviewed.
func (e *Engine) EnableRepo(ctx context.Context, repo, label string, on bool) error {
	if !forge.ValidRepo(repo) {
		return schema.Refuse(schema.Because(schema.InvalidInput, "runagent doctor", "%q is not a repository's name: write OWNER/NAME", repo))
	}
	for name := range e.settings.Repos {
		if strings.EqualFold(name, repo) {
			return schema.Refuse(e.assessor.Campaign.Invalid([]string{"forge", "repos", name}, "%s is enabled by this entry: change or remove that", name))
		}
	}
	if on {
		if _, err := e.verify(ctx, strings.ToLower(repo)); err != nil {
			return e.Failed(err)
		}
	}
	return e.enable(ctx, enabled{On: on, Repo: strings.ToLower(repo), Label: label})
}

// EnableChannel lets the digest post to a channel whose name was only guessed, or stops that.
func (e *Engine) EnableChannel(ctx context.Context, channel string, on bool) error {
	if !validChannel(channel) {
		return schema.Refuse(schema.Because(schema.InvalidInput, "runagent digest", "%q is not a channel's name: give one that the digest has guessed", channel))
	}
	return e.enable(ctx, enabled{On: on, Channel: channelName(channel)})
}

func (e *Engine) enable(ctx context.Context, record enabled) error {
	record.By = e.assessor.By.Person
	_, err := e.journal.update(ctx, enabledRef, func(*state) entry { return record })
	return err
}

// disabled lists the repositories that an App is installed on, and that nobody has enabled.
func (e *Engine) disabled(ctx context.Context) ([]string, error) {
	installed, err := e.forge.Installed(ctx)
	return slices.DeleteFunc(installed, func(repo string) bool {
		_, enabled := e.repo(repo)
		return enabled
	}), err
}
