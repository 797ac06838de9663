package agent

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/coder/acp-go-sdk"
)

// acpPatience is how long an agent may take over an answer that needs no model.
const acpPatience = 2 * time.Minute

// errTalkOver ends lead once the tally knows why.
var errTalkOver = errors.New("the talk is over")

func (c *acpClient) locked(f func()) {
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	f()
}

func (c *acpClient) lead(ctx context.Context, stdin io.Writer) error {
	defer func() { _ = c.fromAgent.Close() }()
	conn := acp.NewConnection(c.serve, stdin, c.fromAgent)
	conn.SetLogger(slog.New(slog.DiscardHandler))
	session, err := c.open(ctx, conn)
	switch {
	case errors.Is(err, errTalkOver):
		return nil
	case err != nil || c.spec.handshake:
		c.locked(func() { c.over = true })
		return err
	}
	c.prompt(ctx, conn, session)
	return nil
}

func resumes(method string) bool {
	return method == acp.AgentMethodSessionLoad || method == acp.AgentMethodSessionResume
}

// ask makes a call that needs no model. Its error is errTalkOver, unless a session is lost.
func (c *acpClient) ask(ctx context.Context, conn *acp.Connection, method string, params, reply any) error {
	c.locked(func() { c.asked = method })
	defer time.AfterFunc(acpPatience, func() {
		c.locked(func() { c.abandon("the agent did not answer %s within %s", method, acpPatience) })
	}).Stop()
	raw, err := acp.SendRequest[json.RawMessage](conn, ctx, method, params)
	switch {
	case err != nil && resumes(method) && ctx.Err() == nil:
		return cannotResume("the agent cannot resume session %s (%s)", c.spec.Resume, c.secrets.clean(err.Error()))
	case err != nil:
		return errTalkOver
	case reply != nil && json.Unmarshal(raw, reply) != nil:
		c.locked(func() { c.abandon("the agent sent a malformed answer to %s", method) })
		return errTalkOver
	}
	return nil
}

// acpSession is what we read of a session that was opened.
type acpSession struct {
	SessionID     acp.SessionId
	ConfigOptions []struct{ ID, Category string }
}

// open starts or resumes a session, with the role's model.
func (c *acpClient) open(ctx context.Context, conn *acp.Connection) (acp.SessionId, error) {
	var hello acp.InitializeResponse
	if err := c.ask(ctx, conn, acp.AgentMethodInitialize, acp.InitializeRequest{ProtocolVersion: 1}, &hello); err != nil {
		return "", err
	}
	if hello.ProtocolVersion != 1 {
		return "", misconfigured("the agent speaks version %d of the Agent Client Protocol, and runagent version 1", hello.ProtocolVersion)
	}
	can := hello.AgentCapabilities
	servers, err := c.servers(can.McpCapabilities)
	if err != nil {
		return "", err
	}
	session := acpSession{SessionID: acp.SessionId(c.spec.Resume)}
	again := acp.LoadSessionRequest{SessionId: session.SessionID, Cwd: c.start, McpServers: servers}
	switch {
	case c.spec.Resume == "":
		err = c.ask(ctx, conn, acp.AgentMethodSessionNew, acp.NewSessionRequest{Cwd: c.start, McpServers: servers}, &session)
	case can.SessionCapabilities.Resume != nil:
		err = c.ask(ctx, conn, acp.AgentMethodSessionResume, again, &session)
	case can.LoadSession:
		err = c.ask(ctx, conn, acp.AgentMethodSessionLoad, again, &session)
	default:
		err = cannotResume("the agent cannot resume a session")
	}
	if err != nil {
		return "", err
	}
	if session.SessionID == "" {
		c.locked(func() { c.abandon("the agent named no session in its answer to session/new") })
		return "", errTalkOver
	}
	c.locked(func() { c.session(string(session.SessionID)) })
	return session.SessionID, c.chooseModel(ctx, conn, session)
}

// chooseModel sets the model of an agent whose flags we do not know.
func (c *acpClient) chooseModel(ctx context.Context, conn *acp.Connection, session acpSession) error {
	if c.spec.Model == "" || c.agent.known() {
		return nil
	}
	for _, option := range session.ConfigOptions {
		if option.Category == "model" {
			return c.ask(ctx, conn, acp.AgentMethodSessionSetConfigOption, struct {
				SessionID acp.SessionId `json:"sessionId"`
				ConfigID  string        `json:"configId"`
				Value     string        `json:"value"`
			}{session.SessionID, option.ID, c.spec.Model}, nil)
		}
	}
	return misconfigured("the agent offers no choice of model: remove the role's model, and name it in the command or a variable")
}

// prompt has the agent take its turn. When ctx ends, the agent is asked to stop, and so can save its session.
func (c *acpClient) prompt(ctx context.Context, conn *acp.Connection, session acp.SessionId) {
	text := c.spec.Prompt
	if c.spec.Resume == "" { // The protocol has no place for standing instructions but the first message.
		text = c.spec.FullPrompt()
	}
	text += "\n\nYour working folder is empty and is not the project: use absolute paths, and cd in each command. " +
		"The folder to start from is " + c.spec.Dir + ".\n" + c.agent.advice
	waiting, stopWaiting := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWaiting()
	defer context.AfterFunc(ctx, func() {
		c.locked(func() { c.cancelled = true })
		time.AfterFunc(farewell/3, stopWaiting)
		if conn.SendNotification(waiting, acp.AgentMethodSessionCancel, acp.CancelNotification{SessionId: session}) != nil {
			stopWaiting()
		}
	})()
	c.locked(func() { c.asked = acp.AgentMethodSessionPrompt })
	// The answer, or the lack of one, is judged where it is heard.
	_ = conn.SendRequestNoResult(waiting, acp.AgentMethodSessionPrompt,
		acp.PromptRequest{SessionId: session, Prompt: []acp.ContentBlock{acp.TextBlock(text)}})
}
