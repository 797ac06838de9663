package campaign

import (
	"bytes"
	"encoding/json"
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
	state, err := site.StateDir()
	if err != nil {
		return nil, err
	}
	home := filepath.Join(state, "standalone-"+evidence.Digest([]byte(f.Kind + " " + f.URL + " " + f.Login))[:8])
	if err := os.MkdirAll(home, 0o700); err != nil {
		return nil, err
	}
	judge.Kind = roles.Reviewer
	text, err := json.Marshal(struct {
		Version int               `json:"version"`
		Repos   map[string]string `json:"repos"`
		Roles   map[string]Role   `json:"roles"`
		Forge   Forge             `json:"forge,omitzero"`
	}{1, map[string]string{"none": "."}, map[string]Role{"reviewer": config.WithLimits(judge)}, f})
	if err != nil {
		return nil, err
	}
	c := campaignAt(site.New(home))
	err = c.site.ParseConfig("", bytes.NewReader(text))
	c.site.Standalone, c.Config.Repos = true, nil
	return c, err
}
