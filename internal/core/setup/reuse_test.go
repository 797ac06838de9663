package setup

import (
	"strings"
	"testing"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/confine"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
)

func TestObstaclesToReuse(t *testing.T) {
	rebased := state.State{Baselines: map[string]state.Baseline{"app": {SetupDue: true}}}
	for _, c := range []struct {
		state                         state.State
		sandbox, script, caches, want string
	}{
		{script: "npm ci"},
		{state: state.State{Pull: &state.Pull{}}},
		{state: state.State{Pull: &state.Pull{Fork: true}}, want: "fork"},
		{sandbox: confine.NoSandbox, want: "no sandbox"},
		{state: rebased, caches: confine.RunCaches, want: "set up before"},
		{state: rebased, caches: confine.CheckCaches},
		{script: "npm ci && docker run -d postgres", want: "service"},
		{script: "npm ci && echo $RUNAGENT_PORT > port", want: "service"},
	} {
		j := job{
			site: &site.Site{Config: &config.Config{Sandbox: c.sandbox}}, state: &c.state,
			dirs: map[string]string{"app": t.TempDir()}, repo: "app", script: c.script, caches: c.caches,
		}
		if got := j.obstacle(); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%+v: the obstacle is %q", c, got)
		}
	}
}
