package campaign

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/roles"
)

// Standalone returns a campaign with no repository and one role, named reviewer, for judging pull
// requests where there is no campaign. Its records are kept beneath [StateDir], by forge and login.
func Standalone(f Forge, judge Role) (*Campaign, error) {
	root, err := site.StateDir()
	if err != nil {
		return nil, fmt.Errorf("find a folder for the judge's records: %w", err)
	}
	home := filepath.Join(root, "standalone-"+evidence.Digest([]byte(f.Kind + " " + f.URL + " " + f.Login))[:8])
	judge.Kind = roles.Reviewer
	return standalone(home, config.Part{Version: 1, Roles: map[string]Role{"reviewer": config.WithLimits(judge)}, Forge: f})
}

// standalone makes the home folder of a campaign whose configuration is in no file.
func standalone(home string, part config.Part) (_ *Campaign, err error) {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return nil, fmt.Errorf("make a home for the campaign: %w", err)
	}
	at := site.New(home)
	at.Standalone = true
	*at.Config, at.Document, err = config.ParsePart(home, part)
	return campaignAt(at), err
}
