package mockmodel

import (
	"cmp"
	"encoding/json"
)

type geminiAnswer struct {
	Candidates []geminiCandidate `json:"candidates"`
	Usage      *geminiUsage      `json:"usageMetadata,omitempty"`
	Model      string            `json:"modelVersion"`
}

type geminiCandidate struct {
	Content geminiContent `json:"content"`
	Finish  string        `json:"finishReason,omitempty"`
}

type geminiContent struct {
	Role  string       `json:"role"`
	Parts []geminiPart `json:"parts"`
}

type geminiPart struct {
	Text string      `json:"text,omitempty"`
	Call *geminiCall `json:"functionCall,omitempty"`
}

type geminiCall struct {
	Name string          `json:"name"`
	Args json.RawMessage `json:"args"`
}

type geminiUsage struct {
	Prompt     int `json:"promptTokenCount"`
	Candidates int `json:"candidatesTokenCount"`
	Total      int `json:"totalTokenCount"`
}

// gemini speaks Google's generateContent.
func gemini(step Step, model string, _ int) answer {
	content := geminiContent{Role: "model"}
	if step.Text != "" {
		content.Parts = append(content.Parts, geminiPart{Text: step.Text})
	}
	if step.Tool != "" {
		content.Parts = append(content.Parts, geminiPart{Call: &geminiCall{step.Tool, step.arguments()}})
	}
	finish := cmp.Or(map[Finish]string{Length: "MAX_TOKENS", ContentFilter: "SAFETY", Refusal: "SAFETY"}[step.Finish], "STOP")
	used := &geminiUsage{TokensIn, TokensOut, TokensIn + TokensOut}
	return answer{
		head:    []any{geminiAnswer{[]geminiCandidate{{Content: content}}, nil, model}},
		tail:    []any{geminiAnswer{[]geminiCandidate{{geminiContent{"model", []geminiPart{}}, finish}}, used, model}},
		failure: errorBody{Error: problem{Message: streamFailure}},
		whole:   geminiAnswer{[]geminiCandidate{{content, finish}}, used, model},
	}
}
