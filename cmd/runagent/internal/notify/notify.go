// Package notify tells a person that a contract needs them.
package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/schema"
)

// notice is what the notify command reads on stdin.
type notice struct {
	Version int `json:"version"`
	// Campaign is the home repository.
	Campaign string          `json:"campaign"`
	Contract string          `json:"contract"`
	Action   campaign.Action `json:"action"`
	Reason   schema.Reason   `json:"reason"`
}

const timeout = 30 * time.Second

// Send runs the campaign's notify command, if it has one, unconfined and in the home repository.
// No agent's text is in its arguments.
func Send(ctx context.Context, c *campaign.Campaign, contract string, action campaign.Action, reason schema.Reason) error {
	if len(c.Config.Notify) == 0 {
		return nil
	}
	input, err := json.Marshal(notice{Version: 1, Campaign: c.Home, Contract: contract, Action: action, Reason: reason})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	program := c.Config.Notify[0]
	if strings.Contains(program, "/") {
		program = c.Path(program)
	}
	cmd := exec.CommandContext(ctx, program, c.Config.Notify[1:]...)
	cmd.Dir, cmd.Stdin, cmd.WaitDelay = c.Home, bytes.NewReader(append(input, '\n')), time.Second
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("the notify command in campaign/campaign.yaml failed: %w\n%.300s", err, out)
	}
	return nil
}
