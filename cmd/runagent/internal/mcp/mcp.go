// Package mcp offers the operations of package call as tools of the Model Context Protocol.
package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// ServeRun serves the run that this process is in, which may name no role but its own.
func ServeRun(ctx context.Context, version, role string) error {
	if role != "" && role != os.Getenv("RUNAGENT_ROLE") {
		return schema.Refuse(schema.Because(schema.NotAuthorized, "runagent mcp", "a run keeps its own role"))
	}
	// The kind only chooses the tools to list: the launcher decides each call.
	return serve(ctx, version, tools(roles.Kind(os.Getenv("RUNAGENT_KIND"))), call.Send)
}

// ServePerson serves a person's own agent, with the authority of a role, or for "" of a pilot.
func ServePerson(ctx context.Context, version string, c *campaign.Campaign, by campaign.Caller, role string) error {
	if by.Kind = roles.Pilot; role != "" {
		chosen, err := c.Role(role)
		if err != nil {
			return err
		}
		by.Role, by.Kind = role, chosen.Kind
	}
	return serve(ctx, version, append(tools(by.Kind), leadsTools(by.Kind)...), func(ctx context.Context, req call.Request) (*call.Reply, error) {
		now, err := campaign.Open(c.Home) // The server outlives edits to the configuration.
		if err != nil {
			return nil, err
		}
		return call.Session{Campaign: now, By: by}.Do(ctx, req), nil
	})
}

// serve answers on stdin and stdout until the client hangs up.
func serve(ctx context.Context, version string, offered []tool, send call.Sender) error {
	server := sdk.NewServer(&sdk.Implementation{Name: "runagent", Version: version}, &sdk.ServerOptions{
		Instructions: "Each tool answers with the JSON of the runagent command of the same name. " +
			"When ok is false, every entry of reasons says what is wrong, and in which files.",
	})
	for _, t := range offered {
		server.AddTool(&sdk.Tool{Name: t.name, Description: t.description, InputSchema: t.schema()}, t.handler(send))
	}
	if err := server.Run(ctx, &sdk.StdioTransport{}); err != nil && !errors.Is(err, io.EOF) && ctx.Err() == nil {
		return err
	}
	return nil
}

// handler reports every mistake as a result that the model can read, not as a protocol error.
func (t tool) handler(send call.Sender) sdk.ToolHandler {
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
