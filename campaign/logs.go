package campaign

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/runagent/runagent/internal/agent"
	"github.com/runagent/runagent/internal/core/state"
)

// salvage recovers the session of an abandoned run from its log, so that it can be resumed and
// cannot review its own work. Its cost is the one that it had reported.
func (c *Campaign) salvage(run *Run) (result RunResult) {
	f, err := os.Open(c.LogFile(run.ID))
	if err != nil {
		return result
	}
	defer func() { _ = f.Close() }()
	_ = agent.Replay(run.Runner, f, func(e agent.Event) {
		if e.Kind == "session" && result.SessionID == nil {
			result.SessionID = &e.Text
		}
	})
	return result
}

// OpenLog opens the log of a run, which it returns too, or of a check.
func (c *Campaign) OpenLog(id string) (*Run, io.ReadCloser, error) {
	s, err := c.State(state.ContractOf(id))
	if err != nil {
		return nil, nil, err
	}
	run := s.Run(id)
	if run == nil && s.Logs()[id] == "" {
		return nil, nil, c.unknownRun(id)
	}
	f, err := os.Open(c.LogFile(id))
	if errors.Is(err, fs.ErrNotExist) && s.Logs()[id] == "" {
		return run, io.NopCloser(strings.NewReader("")), nil // It died before it printed anything.
	}
	return run, f, err
}
