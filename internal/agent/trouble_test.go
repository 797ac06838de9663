package agent

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runagent/runagent/internal/gateway"
)

// troubleOf names each trouble that a result has.
func troubleOf(r Result) (names string) {
	for i, holds := range []bool{r.RateLimited, r.Unavailable, r.Exhausted, r.RetryAt != nil} {
		if holds {
			names += []string{"limited", "unavailable", "exhausted", " until"}[i]
		}
	}
	return names
}

func TestTroubleInStreams(t *testing.T) {
	for _, runner := range []string{"claude", "codex", "opencode"} {
		for capture, want := range map[string]string{
			"http-429": "limited", "http-500": "unavailable", "http-401": "", "late-400": "", "cut-then-ok": "", "content-filter": "", "success": "",
		} {
			stream := read(t, "testdata/"+runner+"/"+capture+".jsonl")
			equal(t, runner+" "+capture, troubleOf(tallyOf(t, runner, strings.NewReader(stream))), want)
			stream += read(t, "testdata/"+runner+"/success.jsonl")
			equal(t, runner+" "+capture+", then success", troubleOf(tallyOf(t, runner, strings.NewReader(stream))), "")
		}
	}
	const retry = `{"type":"system","subtype":"api_retry","error_status":%d,"retry_delay_ms":%d}` + "\n"
	for _, c := range [][3]string{
		{"claude", `{"type":"result","is_error":true,"api_error_status":529,"result":"Overloaded"}`, "unavailable"},
		{"claude", fmt.Sprintf(retry, 429, 1) + `{"type":"result","is_error":true,"api_error_status":400,"result":"Credit balance is too low"}`, "exhausted"},
		{"claude", `{"type":"result","is_error":true,"terminal_reason":"max_turns","result":"API Error: 529 overloaded"}`, ""},
		{"claude", fmt.Sprintf(retry, 429, 1) + fmt.Sprintf(retry, 529, 1), "unavailable"},
		{"claude", fmt.Sprintf(retry, 429, 7200_000) + `{"type":"result","is_error":true}`, "limited until"},
		{"codex", `{"type":"turn.failed","error":{"message":"Selected model is at capacity."}}`, "unavailable"},
		{"codex", `{"type":"error","message":"Quota exceeded. Check your plan and billing details."}`, "exhausted"},
		{"codex", `{"type":"item.completed","item":{"type":"agent_message","text":"status 529: at capacity"}}`, ""},
		{"opencode", `{"type":"error","error":{"data":{"statusCode":429,"responseBody":"insufficient_quota"}}}`, "exhausted"},
		{"opencode", `{"type":"error","error":{"data":{"statusCode":503,"responseHeaders":{"retry-after-ms":"9"}}}}`, "unavailable until"},
		{"opencode", `{"type":"error","error":{"name":"UnknownError","data":{"message":"Invalid input for tool: overloaded"}}}`, ""},
		{"command", `{"type":"error","retry_at":"2030-01-02T03:04:05Z"}` + "\n" + `{"type":"error","exhausted":true,"unavailable":true}`, "exhausted"},
	} {
		equal(t, c[1], troubleOf(tallyOf(t, c[0], strings.NewReader(c[1]))), c[2])
	}
}

// metered returns a meter and its tally, for a run that has started.
func metered(s Spec) (*meter, *tally) {
	sum := new(tally)
	m := &meter{spec: s, out: &output{tally: sum}, busy: func() bool { return false }}
	sum.stop, sum.on = func() { sum.stopped = true }, m.event
	return m, sum
}

func TestWaitingForAProvider(t *testing.T) {
	// Each word is a status, perhaps with a Retry-After, or a time that passes.
	for script, want := range map[string]string{
		"429/2h 3s":                   "limited until, stopped",
		"429/2h 1s 200 1h":            "",
		"429/5s 5s 200 1h 529 1s 200": "",
		"429/50s 50s 429/50s 3s":      "limited until, stopped",
		"529 30s 529 31s 500 3s":      "unavailable, stopped",
		"529 50s 200 529 50s 529 3s":  "unavailable",
		"402 3s":                      "exhausted, stopped",
		"busy 429/2h 3s":              "limited until",
		"busy 429/2h 3s 429/2h":       "limited until, stopped",
		"429 400 1h":                  "",
	} {
		synctest.Test(t, func(t *testing.T) {
			m, sum := metered(Spec{})
			m.busy = func() bool { return strings.HasPrefix(script, "busy") }
			for word := range strings.FieldsSeq(strings.TrimPrefix(script, "busy")) {
				if passes, err := time.ParseDuration(word); err == nil {
					time.Sleep(passes)
					continue
				}
				var a gateway.Answer
				var after string
				if n, _ := fmt.Sscanf(word, "%d/%s", &a.Status, &after); n == 2 {
					wait, _ := time.ParseDuration(after)
					a.RetryAt = new(time.Now().Add(wait))
				}
				a.Trouble = gateway.Classify(a.Status, "")
				m.answered(a)
			}
			m.end()
			equal(t, script, troubleOf(sum.Result)+map[bool]string{true: ", stopped"}[sum.stopped], want)
		})
	}
}

func TestChatIsNoTroubleOfAProviderThatAnswered(t *testing.T) {
	for _, c := range []struct {
		chat   string
		status int // of the gateway's last answer, if it saw one
		want   string
	}{
		{"Error: HTTP 503", 200, ""}, {"Error: 402 insufficient funds", 200, ""}, {"Error: 401", 200, ""},
		{"Error: HTTP 503", 0, "unavailable"}, {"Error: HTTP 503", 429, "limited"}, {"Error: 401", 401, "unauthorized"},
		{"Error: 404 from the page on rate limits", 0, ""}, {"Stream disconnected: the pool is overloaded", 0, ""},
	} {
		m, sum := metered(Spec{Runner: "acp"})
		m.answered(gateway.Answer{Status: c.status, Trouble: gateway.Classify(c.status, "")})
		client := newACPClient(m.spec, &acpAgent{}, "", m.out)
		client.gather(acpSays, c.chat)
		client.turnEnded(acpReply{StopReason: "end_turn"})
		m.end()
		equal(t, fmt.Sprint(c), troubleOf(sum.Result)+map[bool]string{true: "unauthorized"}[sum.Unauthorized], c.want)
		equal(t, "it failed", len(sum.Errors) == 1 && !sum.Succeeded, true)
	}
}

func TestEndOfTurnIsJudgedByTheLastCall(t *testing.T) {
	// A status is a call of the agent's conversation, or with "~" an aside.
	for script, want := range map[string]string{
		"200 tool handin 200 end":        "complete",
		"200 tool handin 400 end":        "failed",
		"200 tool handin end 404":        "complete",
		"200 tool handin cut end":        "failed",
		"200 tool handin hangup end":     "failed",
		"200 tool handin 200 end hangup": "complete",
		"200 tool handin 529 ~200 end":   "failed unavailable",
		"200 tool handin 200 ~429 end":   "complete",
		"200 tool handin ~400 end":       "failed",
		"200 tool 529 handin end":        "complete",
		"200 tool 529 200 end":           "complete",
		"~200 tool handin ~403 end":      "failed",
		"refused refused end":            "failed unavailable unreachable",
		"200 tool handin refused end":    "failed unavailable",
	} {
		synctest.Test(t, func(t *testing.T) {
			var handedIn time.Time
			m, sum := metered(Spec{Runner: "acp", HandedIn: func() time.Time { return handedIn }})
			client := newACPClient(m.spec, &acpAgent{}, "", m.out)
			sum.session("s")
			for word := range strings.FieldsSeq(script) {
				time.Sleep(time.Millisecond)
				switch word {
				case "tool":
					client.progressed(acpCall{Status: "completed"})
				case "handin":
					handedIn = time.Now()
				case "end":
					client.gather(acpSays, "The service is overloaded, and I handled rate limits.")
					client.turnEnded(acpReply{StopReason: "end_turn"})
				case "cut", "hangup":
					m.answered(gateway.Answer{Status: 200, Cut: true, Left: word == "hangup"})
				case "refused":
					m.answered(gateway.Answer{Status: 502, Trouble: gateway.Unavailable, Unreachable: true})
				default:
					number, aside := strings.CutPrefix(word, "~")
					status, _ := strconv.Atoi(number)
					m.answered(gateway.Answer{Began: time.Now(), Status: status, Trouble: gateway.Classify(status, ""), Aside: aside})
				}
			}
			m.end()
			got := outcome(sum.Result) + " " + troubleOf(sum.Result) + map[bool]string{true: " unreachable"}[sum.Unreachable]
			equal(t, script, strings.TrimSpace(got), want)
		})
	}
}

func TestOpenCodeSleepsAreReadFromItsLog(t *testing.T) {
	const (
		try, subTry = "message=stream session.id=a agent=runagent\n", "message=stream session.id=b agent=helper\n"
		limit       = `message="stream error" session.id=a agent=runagent error.error="AI_APICallError: \"Rate limit\" hit"` + "\n"
		subLimit    = `message="stream error" session.id=b agent=helper error.error="Too many requests"` + "\n"
	)
	for log, want := range map[string]string{
		try + limit: "limited", try + limit + try: "", subLimit: "limited", subLimit + subTry: "", subLimit + try: "",
		strings.Replace(limit, "Rate limit", "Snag", 1):          "unavailable",
		strings.Replace(limit, "agent=", "small=true agent=", 1): "",
	} {
		synctest.Test(t, func(t *testing.T) {
			_, sum := metered(Spec{})
			j := openCodeJournal(Spec{})
			for line := range strings.Lines(log) {
				j.line(sum, []byte(line))
			}
			j.look(sum)
			equal(t, "stopped at once", sum.stopped, false)
			time.Sleep(patience)
			j.look(sum)
			equal(t, log, fmt.Sprint(troubleOf(sum.Result), sum.stopped), fmt.Sprint(want, want != ""))
		})
	}
}

func TestPrices(t *testing.T) {
	prices := map[string]Price{"a": {Input: 1, Output: 10}, "p/a": {Input: 2, Output: 10}, "p/b": {Input: 4, CachedInput: new(1.0), Output: 10}}
	for models, want := range map[[2]string]*float64{ // The role's, and the one that answered.
		{"a", ""}: new(12.0), {"q/a", ""}: new(12.0), {"p/a", "a"}: new(14.0), {"a", "a-2030"}: new(12.0), {"a", "b"}: new(15.0), {"c", "d"}: nil,
	} {
		m, sum := metered(Spec{Model: models[0], Prices: prices})
		m.answered(gateway.Answer{Model: models[1], Input: 2e6, Cached: 1e6, Output: 1e6})
		equal(t, fmt.Sprint(models), sum.CostUSD, want)
		equal(t, "estimated", sum.CostEstimated, want != nil)
		sum.cost(0.5)
		m.answered(gateway.Answer{Model: models[1], Input: 1})
		m.end()
		equal(t, "a stated cost", fmt.Sprint(*sum.CostUSD, sum.CostEstimated), "0.5 false")
	}
	var live *float64
	_, sum := metered(Spec{Model: "a", Prices: prices, OnEvent: func(e Event) { live = e.CostUSD }})
	openCode{}.decoder(sum).stdout([]byte(`{"type":"step_finish","part":{"tokens":{"input":1000000}}}`))
	equal(t, "without a gateway", live, new(1.0))
}

func TestWhichUnsealedRunsAreWatched(t *testing.T) {
	const key, own = "made-up-key-7f3a9c", `{"env":{"ANTHROPIC_BASE_URL":"http://p.invalid"}}`
	t.Setenv("HOME", t.TempDir())
	for _, name := range append(proxyVariables, tlsVariables...) {
		t.Setenv(name, "")
	}
	t.Setenv("ANTHROPIC_API_KEY", key)
	for _, c := range []struct {
		runner, model, settings, env string
		want                         bool
	}{
		{"claude", "m", own, "A=b", true},
		{"claude", "m", "", "A=b", false},
		{"claude", "priced", "", "A=b", true},
		{"claude", "priced", "", "NODE_EXTRA_CA_CERTS=/ca", false},
		{"claude", "m", own, "HTTPS_PROXY=http://proxy.invalid", false},
		{"claude", "m", own, "CLAUDE_CODE_USE_BEDROCK=1", false},
		{"codex", "priced", "", "A=b", false},
		{"command", "priced", "", "A=b", false},
		{"opencode", "google/m", "", "A=b", false},
		{"opencode", "anthropic/m", `{"permission":{"bash":{"z*":"allow","a*":"deny"}}}`, "A=b", true},
	} {
		s := Spec{Runner: c.runner, Model: c.model, Settings: []byte(c.settings), Env: []string{c.env}}
		s.PassEnv, s.Prices = []string{"ANTHROPIC_API_KEY"}, map[string]Price{"priced": {}}
		w, err := sealed(runners[c.runner], s)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, fmt.Sprint(c), w.direct != nil, c.want)
		equal(t, "the agent's key", w.getenv("ANTHROPIC_API_KEY"), key)
		equal(t, "the order of permissions", strings.Contains(string(w.Settings), `"allow","a*"`), strings.Contains(c.settings, "a*"))
	}
}

func TestClaudeTranscriptCannotPassTheBudgetOrTheResult(t *testing.T) {
	// Each word is a figure that the transcript notes, or the CLI's result with a cost of 0.5.
	for script, want := range map[string]float64{"1 1.25": 0.25, "0 1e12": 2, "0 -5 0.25": 0.25, "0 1e12 result": 0.5, "0 result 1.5": 0.5} {
		_, sum := metered(Spec{})
		j, stream := claudeJournal("", 2), runners["claude"].decoder(sum)
		for word := range strings.FieldsSeq(script) {
			if word == "result" {
				stream.stdout([]byte(`{"type":"result","is_error":false,"total_cost_usd":0.5}`))
			} else {
				j.line(sum, []byte(`{"attachment":{"type":"budget_usd","used":`+word+`}}`))
			}
		}
		equal(t, script, sum.CostUSD, &want)
	}
}

func TestErrorsAreShownInWords(t *testing.T) {
	for message, want := range map[string]string{
		`Internal error {"details":"402 No credit"}`:       "402 No credit",
		`{"type":"error","error":{"message":"No credit"}}`: "No credit",
		`got 400: {"error":{"message":"Too long"}}`:        "got 400: Too long",
		`Internal error {"code":7}`:                        `Internal error {"code":7}`,
		"a { b":                                            "a { b",
	} {
		equal(t, message, inWords(message), want)
	}
}

func TestClaudesRetryIsTroubleOnlyIfItsProviderFails(t *testing.T) {
	for status, want := range map[int]string{529: KindTrouble, 400: KindLog} {
		var kinds []string
		line := fmt.Sprintf(`{"type":"system","subtype":"api_retry","error_status":%d,"error":"snag"}`, status)
		if err := Replay("claude", strings.NewReader(line), func(e Event) { kinds = append(kinds, e.Kind) }); err != nil {
			t.Fatal(err)
		}
		equal(t, line, strings.Join(kinds, " "), want)
	}
}
