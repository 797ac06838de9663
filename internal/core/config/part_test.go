package config

import (
	"strings"
	"testing"

	"github.com/runagent/runagent/roles"
)

func TestPartNeedsNeitherRepositoryNorRoleAndIsStillChecked(t *testing.T) {
	judge := func(runner string) map[string]Role {
		return map[string]Role{"judge": WithLimits(Role{Kind: roles.Reviewer, Runner: runner})}
	}
	for _, test := range []struct {
		part    Part
		problem string
	}{
		{part: Part{Roles: judge("claude")}},
		{part: Part{Repos: map[string]PartRepo{"app": {Path: "."}}}},
		{Part{Roles: judge("clod")}, "clod"},
		{Part{Roles: judge("command")}, "command"},
		{Part{Env: []string{"TMPDIR"}}, "TMPDIR"},
	} {
		test.part.Version = 1
		cfg, _, err := ParsePart(t.TempDir(), test.part)
		switch {
		case test.problem != "":
			if err == nil || !strings.Contains(err.Error(), test.problem) {
				t.Errorf("got %v, want a refusal about %s", err, test.problem)
			}
		case err != nil || len(cfg.Repos) != len(test.part.Repos) || len(cfg.Roles) != len(test.part.Roles):
			t.Errorf("%+v gives %+v, %v", test.part, cfg, err)
		}
	}
}
