package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/gateway"
	"github.com/runagent/runagent/internal/lazy"
)

// claudeMaxKept bounds each thing that the decoder remembers.
const claudeMaxKept = 256

type claudeEvent struct {
	Type      string `json:"type"`
	Subtype   string `json:"subtype"`
	SessionID string `json:"session_id"`
	Message   struct {
		ID, Model string
		Content   []claudeBlock
	} `json:"message"`

	Servers     []struct{ Name, Status string } `json:"mcp_servers"`
	ErrorStatus int                             `json:"error_status"`
	Error       string                          `json:"error"`
	RetryDelay  int64                           `json:"retry_delay_ms"`
	Limit       struct {
		Status   string
		ResetsAt int64
	} `json:"rate_limit_info"`
	claudeDenial
	claudeResult
}

type claudeBlock struct {
	Type, Text, ID, Name string
	Input                arguments[claudeInput]
	Answers              string          `json:"tool_use_id"`
	IsError              bool            `json:"is_error"`
	Content              json.RawMessage `json:"content"`
}

type claudeInput struct {
	Command, Pattern, URL string
	Path                  string `json:"file_path"`
}

func (in claudeInput) call(tool string) string {
	return strings.TrimSpace(tool + " " + cmp.Or(in.Command, in.Path, in.Pattern, in.URL))
}

type claudeDenial struct {
	Tool  string      `json:"tool_name"`
	ID    string      `json:"tool_use_id"`
	Input claudeInput `json:"tool_input"`
}

type claudeResult struct {
	IsError  *bool          `json:"is_error"`
	Reason   string         `json:"terminal_reason"`
	Text     string         `json:"result"`
	Problems []string       `json:"errors"`
	Status   int            `json:"api_error_status"`
	Denials  []claudeDenial `json:"permission_denials"`

	SessionCost float64      `json:"total_cost_usd"`
	Session     claudeModels `json:"modelUsage"`
	Run         claudeModels `json:"model_usage_since_last_result"`
	// Usage is this run's, but lacks side requests, and the answer that spent the budget.
	Usage struct {
		Input      int64 `json:"input_tokens"`
		CacheRead  int64 `json:"cache_read_input_tokens"`
		CacheWrite int64 `json:"cache_creation_input_tokens"`
		Output     int64 `json:"output_tokens"`
	} `json:"usage"`
}

type claudeModels map[string]struct {
	InputTokens, CacheReadInputTokens, CacheCreationInputTokens, OutputTokens int64
	CostUSD                                                                   float64
}

func (models claudeModels) sum() (t Tokens, cost float64) {
	for _, m := range models {
		t.Input += m.InputTokens + m.CacheReadInputTokens + m.CacheCreationInputTokens
		t.Output += m.OutputTokens
		cost += m.CostUSD
	}
	return t, cost
}

func (claudeCode) decoder(t *tally) decoder {
	return &claudeDecoder{tally: t, calls: map[string]string{}, refused: map[string]bool{}}
}

// claudeDecoder reads `claude --print --output-format stream-json`.
type claudeDecoder struct {
	*tally
	printed   bool              // an event
	answered  bool              // the model gave text or called a tool
	finished  bool              // a result says that the run completed, and no answer follows it
	answer    string            // the id of the last answer, which comes as one event for each block
	calls     map[string]string // the tool calls that await their result, by id
	refused   map[string]bool   // the ids of those reported as denied
	resets    *time.Time        // when a subscription's spent allowance returns
	stated    float64           // the cost as of the last result
	complaint string            // the last line of stderr
}

func (d *claudeDecoder) stdout(line []byte) bool {
	d.hideTokens(line)
	var e claudeEvent
	if !decodeEvent(line, &e) {
		return false
	}
	switch e.Type {
	case "system":
		d.session(e.SessionID)
		if !d.system(e) {
			return true
		}
	case "assistant":
		d.assistant(e)
	case "user":
		d.toolResults(e.Message.Content)
	case "rate_limit_event":
		if d.resets = nil; e.Limit.Status == "rejected" && e.Limit.ResetsAt > 0 && e.Limit.ResetsAt < 1<<35 {
			d.resets = new(time.Unix(e.Limit.ResetsAt, 0).UTC())
		}
	case "result":
		d.result(e)
	default:
		return true
	}
	d.printed = true
	return true
}

var claudeToken = lazy.Regexp(`sk-ant-o[ar]t\d\d-[\w-]{6,200}`)

// hideTokens knows a login's tokens by their form, because they change during a run.
func (d *claudeDecoder) hideTokens(line []byte) {
	for _, token := range claudeToken().FindAll(line, claudeMaxKept) {
		if len(d.secrets) < claudeMaxKept && !slices.ContainsFunc(d.secrets, func(known []byte) bool { return bytes.Equal(known, token) }) {
			d.secrets = append(d.secrets, bytes.Clone(token))
			slices.SortStableFunc(d.secrets, func(a, b []byte) int { return len(b) - len(a) })
		}
	}
}

func (d *claudeDecoder) system(e claudeEvent) bool {
	switch e.Subtype {
	case "init":
		for _, server := range e.Servers {
			// The CLI would go on, and spend on work that it cannot checkpoint.
			if server.Name == mcpServer && server.Status != "connected" && server.Status != "pending" {
				d.fail("Claude Code could not start the MCP server " + mcpServer + ": " + server.Status)
				d.stop()
			}
		}
	case "api_retry":
		d.retrying(e)
	case "permission_denied":
		d.denial(e.ID, cmp.Or(d.calls[e.ID], e.Tool))
	default:
		return false
	}
	return true
}

// retrying does not let the CLI sleep through a long Retry-After.
func (d *claudeDecoder) retrying(e claudeEvent) {
	trouble := gateway.Classify(e.ErrorStatus, e.Error)
	if trouble == "" {
		d.say(KindLog, "retrying a request that failed: "+e.Error)
	} else {
		d.say(KindTrouble, e.Error)
	}
	if trouble == "" || e.RetryDelay <= patience.Milliseconds() {
		d.troubled(trouble, d.resets)
		return
	}
	d.troubled(trouble, new(time.UnixMilli(time.Now().UnixMilli()+e.RetryDelay).UTC()))
	d.giveUp(e.Error)
}

func (d *claudeDecoder) assistant(e claudeEvent) {
	m := e.Message
	if m.Model == "<synthetic>" { // The CLI's own words, which the result repeats.
		return
	}
	d.model(m.Model)
	d.finished = false
	d.recovered()
	if m.ID == "" || m.ID != d.answer {
		d.answer = m.ID
		d.say(KindStep, "")
	}
	for _, b := range m.Content {
		switch {
		case b.Type == "text" && strings.TrimSpace(b.Text) != "":
			d.answered = true
			d.say(KindText, b.Text)
		case b.Type == "tool_use":
			d.answered = true
			call := b.Input.known.call(b.Name)
			if len(d.calls) < claudeMaxKept {
				d.calls[b.ID] = d.secrets.clean(call)
			}
			if strings.HasPrefix(b.Name, "mcp__") {
				call = d.mcpCall(b.Name, b.Input.raw)
			}
			d.say(KindTool, call)
		}
	}
}

// claudeRefusal matches the denials that have no event: a removed tool, and a denied path.
var claudeRefusal = lazy.Regexp(`^"<tool_use_error>(Error: No such tool available|File is [^"]* your permission settings)`)

func (d *claudeDecoder) toolResults(blocks []claudeBlock) {
	for _, b := range blocks {
		switch call := d.calls[b.Answers]; {
		case !b.IsError || d.refused[b.Answers]:
		case claudeRefusal().Match(b.Content):
			d.denial(b.Answers, cmp.Or(call, "a tool"))
		case strings.HasPrefix(call, "mcp__"):
			d.mcpFailed(call, contentText(b.Content))
		case call != "" && kernelDenial().Match(b.Content):
			d.denial(b.Answers, call)
		}
		delete(d.calls, b.Answers)
	}
}

// denial reports a call once, though the result lists it again.
func (d *claudeDecoder) denial(id, call string) {
	if d.refused[id] {
		return
	}
	if len(d.refused) < claudeMaxKept {
		d.refused[id] = true
	}
	d.deny(call)
}

// result goes by is_error: the subtype says "success" after a provider's error too.
func (d *claudeDecoder) result(e claudeEvent) {
	for _, denial := range e.Denials {
		d.denial(denial.ID, denial.Input.call(denial.Tool))
	}
	d.used(e.claudeResult)
	d.finished = e.IsError != nil && !*e.IsError && e.Reason == "completed"
	switch {
	case e.Status == http.StatusTooManyRequests && d.resets != nil: // An allowance that returns by itself, whatever it is called.
		d.limit(d.resets)
	case e.Status != 0 || e.Reason == "api_error": // Any other text may be the model's.
		d.troubled(gateway.Classify(e.Status, e.Text), nil)
	case !strings.HasPrefix(e.Reason, "aborted"):
		d.recovered()
	}
	switch {
	case e.Subtype == "error_max_budget_usd":
		d.OverBudget = true
	case e.IsError != nil && *e.IsError && e.Status == http.StatusUnauthorized:
		d.rejected(e.Text)
	case e.IsError != nil && *e.IsError:
		d.fail(cmp.Or(e.Text, strings.Join(e.Problems, "; "), e.Reason))
	}
}

// used notes this run's own share. The totals of a resumed session include the earlier runs.
func (d *claudeDecoder) used(r claudeResult) {
	tokens, cost := r.Run.sum()
	if r.Run == nil {
		tokens = Tokens{r.Usage.Input + r.Usage.CacheRead + r.Usage.CacheWrite, r.Usage.Output}
		if session, _ := r.Session.sum(); d.earlier.CostUSD != nil {
			cost = r.SessionCost - *d.earlier.CostUSD
		} else if session.Output <= tokens.Output {
			cost = r.SessionCost
		}
	} else {
		cost += d.stated
	}
	d.addTokens(tokens.Input, tokens.Output)
	d.cached += r.Usage.CacheRead
	if cost > 0 {
		d.stated, d.costStated = cost, true
		d.cost(cost)
	}
}

func (d *claudeDecoder) stderr(line []byte) {
	d.hideTokens(line)
	d.complaint = string(bytes.TrimSpace(line))
}

func (d *claudeDecoder) end() {
	d.Succeeded = d.finished && d.answered
	if d.Succeeded {
		d.recovered()
	} else if d.RateLimited {
		d.RetryAt = cmp.Or(d.RetryAt, d.resets)
	}
	if !d.printed && !d.stopped {
		d.fail(strings.TrimSuffix("Claude Code printed no event: "+d.complaint, ": "))
	}
}
