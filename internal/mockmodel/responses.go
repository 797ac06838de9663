package mockmodel

import (
	"cmp"
	"fmt"
)

type response struct {
	ID         string         `json:"id"`
	Object     string         `json:"object"`
	Created    int            `json:"created_at"`
	Model      string         `json:"model"`
	Status     string         `json:"status,omitempty"`
	Output     []responseItem `json:"output,omitzero"`
	Usage      usage          `json:"usage,omitzero"`
	Error      problem        `json:"error,omitzero"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details,omitzero"`
}

type responseItem struct {
	Type      string         `json:"type"`
	ID        string         `json:"id"`
	Role      string         `json:"role,omitempty"`
	Content   []responsePart `json:"content,omitzero"`
	CallID    string         `json:"call_id,omitempty"`
	Name      string         `json:"name,omitempty"`
	Namespace string         `json:"namespace,omitempty"`
	Status    string         `json:"status,omitempty"`
	Input     string         `json:"input,omitempty"`
	Arguments string         `json:"arguments,omitempty"`
}

type responsePart struct {
	Type        string   `json:"type"`
	Text        string   `json:"text,omitempty"`
	Refusal     string   `json:"refusal,omitempty"`
	Annotations []string `json:"annotations,omitzero"`
}

type responseEvent struct {
	Type         string        `json:"type"`
	Response     *response     `json:"response,omitempty"`
	Item         *responseItem `json:"item,omitempty"`
	ItemID       string        `json:"item_id,omitempty"`
	OutputIndex  *int          `json:"output_index,omitempty"`
	ContentIndex *int          `json:"content_index,omitempty"`
	Delta        string        `json:"delta,omitempty"`
}

// responses speaks OpenAI's Responses.
func responses(step Step, model string, n int) answer {
	base := response{ID: fmt.Sprint("resp_", n), Object: "response", Created: 1, Model: model}
	end, failed := base, base
	end.Status, end.Output, end.Usage = "completed", responseItems(step, n), usage{TokensIn, TokensOut, TokensIn + TokensOut}
	if reason := map[Finish]string{Length: "max_output_tokens", ContentFilter: "content_filter"}[step.Finish]; reason != "" {
		end.Status, end.Incomplete.Reason = "incomplete", reason
	}
	failed.Status, failed.Error = "failed", problem{Code: cmp.Or(step.Code, "server_error"), Message: streamFailure}

	head := []any{responseEvent{Type: "response.created", Response: &base}}
	for i, item := range end.Output {
		added := item
		added.Content = item.Content[:0]
		head = append(head, responseEvent{Type: "response.output_item.added", OutputIndex: &i, Item: &added})
		for j, part := range item.Content {
			head = append(head, responseEvent{Type: "response." + part.Type + ".delta", ItemID: item.ID, OutputIndex: &i, ContentIndex: &j, Delta: step.Text})
		}
		head = append(head, responseEvent{Type: "response.output_item.done", OutputIndex: &i, Item: &item})
	}
	return answer{
		head:    head,
		tail:    []any{responseEvent{Type: "response." + end.Status, Response: &end}},
		failure: responseEvent{Type: "response.failed", Response: &failed},
		whole:   end,
	}
}

func responseItems(step Step, n int) []responseItem {
	items := []responseItem{}
	if step.Text != "" {
		part := responsePart{Type: "output_text", Text: step.Text, Annotations: []string{}}
		if step.Finish == Refusal {
			part = responsePart{Type: "refusal", Refusal: step.Text}
		}
		items = append(items, responseItem{Type: "message", ID: fmt.Sprint("msg_", n), Role: "assistant", Content: []responsePart{part}})
	}
	if step.Tool != "" {
		call := responseItem{ID: fmt.Sprint("fc_", n), CallID: fmt.Sprint("call_", n), Name: step.Tool, Namespace: step.Namespace, Status: "completed"}
		if input, ok := step.Args.(string); ok {
			call.Type, call.Input = "custom_tool_call", input
		} else {
			call.Type, call.Arguments = "function_call", string(step.arguments())
		}
		items = append(items, call)
	}
	return items
}
