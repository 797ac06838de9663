// Package mcp offers the operations of package call as tools of the Model Context Protocol.
package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Send carries out a request for the server's caller.
type Send func(context.Context, call.Request) (*call.Reply, error)

// Serve answers on stdin and stdout until the client hangs up. It lists only what kind may use.
func Serve(ctx context.Context, version string, kind roles.Kind, send Send) error {
	server := sdk.NewServer(&sdk.Implementation{Name: "runagent", Version: version}, &sdk.ServerOptions{
		Instructions: "Each tool answers with the JSON of the runagent command of the same name. " +
			"When ok is false, every entry of reasons says what is wrong, and in which files.",
	})
	for _, t := range tools(kind) {
		server.AddTool(&sdk.Tool{Name: t.name, Description: t.description, InputSchema: t.schema()}, t.handler(send))
	}
	if err := server.Run(ctx, &sdk.StdioTransport{}); err != nil && !errors.Is(err, io.EOF) && ctx.Err() == nil {
		return err
	}
	return nil
}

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
	// Contract is a contract's id, except for the contract tool, where it is the contract itself.
	Contract   json.RawMessage `json:"contract"`
	Integrated bool            `json:"integrated"`
}

// handler reports every mistake as a result that the model can read, not as a protocol error.
func (t tool) handler(send Send) sdk.ToolHandler {
	return func(ctx context.Context, in *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		var reply *call.Reply
		req, err := t.request(in.Params.Arguments)
		if err == nil {
			reply, err = send(ctx, req)
		}
		if err != nil {
			reply = &call.Reply{}
			reply.Set(err)
		}
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(reply)
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text.String()}}, IsError: !reply.OK}, err
	}
}

func (t tool) request(raw json.RawMessage) (req call.Request, err error) {
	var args arguments
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&args); err != nil && !errors.Is(err, io.EOF) {
		return req, t.mistake(err.Error())
	}
	req = call.Request{
		Op: call.Op(t.name), Contract: args.ID, Integrated: args.Integrated, Text: args.Summary + args.Decision + args.Reason,
		Next: args.Next, Artifacts: args.Artifacts, Surprise: args.Surprise, Verdict: campaign.Judgement(args.Verdict),
	}
	req.Dir, _ = os.Getwd() // Without one, artifacts are still found from the home repository.
	if t.actions != nil {
		if req.Op = cmp.Or(args.Action, t.actions[0]); !slices.Contains(t.actions, req.Op) {
			return req, t.mistake(fmt.Sprintf("action must be one of %s: any other is for a lead or a person", t.actions))
		}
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
