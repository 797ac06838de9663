package call

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/shortcut"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// Serve returns the function by which a launcher answers its run.
func Serve(c *campaign.Campaign) func(context.Context, campaign.RunStart, []byte) []byte {
	return func(ctx context.Context, run campaign.RunStart, data []byte) []byte {
		var req Request
		reply := &Reply{}
		if err := json.Unmarshal(data, &req); err != nil {
			reply.Set(schema.Refuse(schema.Because(schema.InvalidInput, "runagent --help", "the request is malformed: %v", err)))
		} else if err := confine(&req, run); err != nil {
			reply.Set(err)
		} else {
			req.Redact(c.Config, run.Role)
			reply = Session{Campaign: c, By: run.Caller(), mode: state.ModeOf(run)}.Do(ctx, req)
		}
		out, _ := json.Marshal(reply) // A reply holds nothing that JSON cannot.
		return out
	}
}

// confine makes a run's request about the run's own contract and source, whatever it names.
// Only work on contracts themselves, and a run that has no contract, may name another.
func confine(req *Request, run campaign.RunStart) error {
	mode := state.ModeOf(run)
	if mode == state.Judging && (req.Op != Verdict && req.Op != Checkpoint || len(req.Artifacts) > 0) {
		return schema.Refuse(schema.Because(schema.NotAuthorized, "runagent verdict --help", "run %s judges a proposed change, and can only give a verdict: the diff is in its prompt", run.ID))
	}
	own := campaign.ContractOf(run.ID)
	named := req.Contract
	switch req.Op {
	case Validate, Submit, Amend, Accept, Cancel, Budget:
		return nil
	case Diff:
		if req.Run != "" {
			named = cmp.Or(campaign.ContractOf(req.Run), req.Run)
		}
	case Resolve:
		named = campaign.ContractOf(req.Surprise)
	}
	if mode == state.NoContract && req.Op != Checkpoint && req.Op != Verdict {
		return nil
	}
	if named != "" && named != own || req.Integrated && !run.Integrated {
		return schema.Refuse(schema.Because(schema.NotAuthorized, "runagent status",
			"run %s acts only on the contract and the source that it was launched for", run.ID))
	}
	req.Contract, req.Integrated = own, run.Integrated
	return nil
}

// Send makes a request from inside a run.
func Send(ctx context.Context, req Request) (*Reply, error) {
	data, err := json.Marshal(req)
	if err != nil {
		return nil, err
	}
	if data, err = shortcut.Call(ctx, data); err != nil {
		return nil, schema.Refuse(schema.Because(schema.NotAuthorized, "runagent --help", "this run's launcher does not answer it: %v", err))
	}
	var reply Reply
	if err := json.Unmarshal(data, &reply); err != nil {
		return nil, fmt.Errorf("read the launcher's reply: %w", err)
	}
	return &reply, nil
}
