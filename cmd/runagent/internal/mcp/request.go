package mcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/schema"
)

// arguments holds those of every tool.
type arguments struct {
	Action    call.Op  `json:"action"`
	ID        string   `json:"id"`
	Summary   string   `json:"summary"`
	Next      string   `json:"next"`
	Artifacts []string `json:"artifacts"`
	Surprise  string   `json:"surprise"`
	Decision  string   `json:"decision"`
	Verdict   string   `json:"verdict"`
	Reason    string   `json:"reason"`
	Findings  []string `json:"findings"`
	Pointers  bool     `json:"pointers"`
	Text      string   `json:"text"`
	Answer    string   `json:"answer"`
	Since     string   `json:"since"`
	// Contract is a contract's id, except for the contract tool, where it is the contract itself.
	Contract   json.RawMessage `json:"contract"`
	Integrated bool            `json:"integrated"`
}

func (t tool) request(raw json.RawMessage) (req call.Request, err error) {
	var args arguments
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&args); err != nil && !errors.Is(err, io.EOF) {
		return req, t.mistake(err.Error())
	}
	req = call.Request{
		Op: call.Op(t.name), Contract: args.ID, Integrated: args.Integrated,
		Next: args.Next, Artifacts: args.Artifacts, Surprise: args.Surprise, Verdict: campaign.Judgement(args.Verdict),
		Findings: args.Findings, Pointers: args.Pointers, Answer: args.Answer, Since: args.Since,
	}
	req.Dir, _ = os.Getwd() // Without one, artifacts are still found from the home repository.
	if t.actions != nil {
		if req.Op = cmp.Or(args.Action, t.actions[0]); !slices.Contains(t.actions, req.Op) {
			return req, t.mistake(fmt.Sprintf("action must be one of %s: any other is for a lead or a person", t.actions))
		}
	}
	// A model may fill in every argument of a tool, also those of its other actions.
	switch req.Op {
	case call.Resolve:
		req.Text = args.Decision
	case call.Verdict:
		req.Text = args.Reason
	case call.Tell, call.Plan:
		req.Text = args.Text
	default:
		req.Text = args.Summary
	}
	var text string
	isText := json.Unmarshal(args.Contract, &text) == nil
	switch {
	case req.Op != call.Validate && req.Op != call.Submit && req.Op != call.Amend:
		req.Contract = cmp.Or(req.Contract, text)
	case isText:
		req.File, req.Body = "contract", []byte(text)
	default:
		var lines bytes.Buffer // One key to a line, so that a problem's line number means something.
		if err := json.Indent(&lines, args.Contract, "", " "); err != nil {
			return req, t.mistake("contract is missing")
		}
		req.File, req.Body = "contract", lines.Bytes()
	}
	return req, nil
}

func (t tool) mistake(problem string) error {
	return schema.Refuse(schema.Because(schema.InvalidInput, "runagent "+t.name+" --help",
		"%s; the tool %s takes %s", problem, t.name, strings.Join(slices.Sorted(maps.Keys(t.schema().Properties)), ", ")))
}
