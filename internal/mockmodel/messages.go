package mockmodel

import (
	"encoding/json"
	"fmt"
)

type message struct {
	ID      string  `json:"id"`
	Type    string  `json:"type"`
	Role    string  `json:"role"`
	Model   string  `json:"model"`
	Content []block `json:"content"`
	stop
	Usage usage `json:"usage"`
}

type stop struct {
	Reason   *string `json:"stop_reason"`
	Sequence *string `json:"stop_sequence"`
}

// block is a piece of content, or a delta to one.
type block struct {
	Type    string          `json:"type"`
	Text    *string         `json:"text,omitempty"`
	ID      string          `json:"id,omitempty"`
	Name    string          `json:"name,omitempty"`
	Input   json.RawMessage `json:"input,omitempty"`
	Partial string          `json:"partial_json,omitempty"`
}

type messageEvent struct {
	Type    string   `json:"type"`
	Message *message `json:"message,omitempty"`
	Index   *int     `json:"index,omitempty"`
	Block   *block   `json:"content_block,omitempty"`
	Delta   any      `json:"delta,omitempty"` // a block or a stop
	Usage   usage    `json:"usage,omitzero"`
}

// messages speaks Anthropic's Messages.
func messages(step Step, model string, n int) answer {
	base := message{ID: fmt.Sprint("msg_", n), Type: "message", Role: "assistant", Model: model, Content: []block{}, Usage: usage{Input: TokensIn, Output: 1}}
	whole, reason := base, "end_turn"
	events := []any{messageEvent{Type: "message_start", Message: &base}}
	add := func(full, blank, delta block) {
		i := len(whole.Content)
		whole.Content = append(whole.Content, full)
		events = append(events,
			messageEvent{Type: "content_block_start", Index: &i, Block: &blank},
			messageEvent{Type: "content_block_delta", Index: &i, Delta: delta},
			messageEvent{Type: "content_block_stop", Index: &i})
	}
	if step.Text != "" {
		add(block{Type: "text", Text: &step.Text}, block{Type: "text", Text: new("")}, block{Type: "text_delta", Text: &step.Text})
	}
	if step.Tool != "" {
		blank := block{Type: "tool_use", ID: fmt.Sprint("toolu_", n), Name: step.Tool, Input: json.RawMessage("{}")}
		full := blank
		full.Input, reason = step.arguments(), "tool_use"
		add(full, blank, block{Type: "input_json_delta", Partial: string(full.Input)})
	}
	if step.Finish != "" {
		reason = map[Finish]string{Length: "max_tokens", ContentFilter: "refusal", Refusal: "refusal"}[step.Finish]
	}
	whole.Reason, whole.Usage.Output = &reason, TokensOut
	open := max(1, len(events)-1) // A fault leaves the last block open.
	events = append(events,
		messageEvent{Type: "message_delta", Delta: whole.stop, Usage: usage{Output: TokensOut}},
		messageEvent{Type: "message_stop"})
	return answer{
		head: events[:open], tail: events[open:], whole: whole,
		failure: errorBody{"error", problem{Type: "api_error", Message: streamFailure}},
	}
}
