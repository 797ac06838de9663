package mockmodel

import "fmt"

type chatChunk struct {
	ID      string       `json:"id"`
	Object  string       `json:"object"`
	Created int          `json:"created"`
	Model   string       `json:"model"`
	Choices []chatChoice `json:"choices"`
	Usage   *chatUsage   `json:"usage,omitempty"`
}

type chatChoice struct {
	Index   int          `json:"index"`
	Delta   *chatMessage `json:"delta,omitempty"`
	Message *chatMessage `json:"message,omitempty"`
	Finish  *string      `json:"finish_reason"`
}

type chatMessage struct {
	Role    string     `json:"role,omitempty"`
	Content string     `json:"content,omitempty"`
	Refusal string     `json:"refusal,omitempty"`
	Calls   []chatCall `json:"tool_calls,omitempty"`
}

type chatCall struct {
	Index    int          `json:"index"`
	ID       string       `json:"id"`
	Type     string       `json:"type"`
	Function chatFunction `json:"function"`
}

type chatFunction struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

type chatUsage struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
	Total      int `json:"total_tokens"`
}

// chat speaks OpenAI's Chat Completions.
func chat(step Step, model string, n int) answer {
	message, finish := chatMessage{Role: "assistant", Content: step.Text}, "stop"
	if step.Tool != "" {
		finish = "tool_calls"
		message.Calls = []chatCall{{ID: fmt.Sprint("call_", n), Type: "function", Function: chatFunction{step.Tool, string(step.arguments())}}}
	}
	if step.Finish == Refusal {
		message.Content, message.Refusal, finish = "", step.Text, "stop"
	} else if step.Finish != "" {
		finish = string(step.Finish)
	}
	chunk := func(object string, choice chatChoice, used *chatUsage) chatChunk {
		return chatChunk{fmt.Sprint("chatcmpl-", n), object, 1, model, []chatChoice{choice}, used}
	}
	const part = "chat.completion.chunk"
	used := &chatUsage{TokensIn, TokensOut, TokensIn + TokensOut}
	return answer{
		head:    []any{chunk(part, chatChoice{Delta: &message}, nil)},
		tail:    []any{chunk(part, chatChoice{Delta: &chatMessage{}, Finish: &finish}, used), "[DONE]"},
		failure: errorBody{Error: problem{Type: "server_error", Message: streamFailure}},
		whole:   chunk("chat.completion", chatChoice{Message: &message, Finish: &finish}, used),
	}
}
