package agent

import (
	"cmp"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/gateway"
	"github.com/runagent/runagent/internal/lazy"
)

// openCodeLongestSleep is how long OpenCode may sleep between two tries. Its log does not say for how long it will.
// Its own pauses double from two seconds, so one this long ends about a minute of trouble.
const openCodeLongestSleep = patience / 2

var openCodeLogField = lazy.Regexp(`([\w.]+)=("(?:[^"\\]|\\.)*"|\S+)`)

// openCodeSleep is a model call that has failed, and has not been tried again.
type openCodeSleep struct {
	since   time.Time
	trouble gateway.Trouble
	problem string
}

// openCodeSleeps has them by session, as each subagent has its own.
type openCodeSleeps map[string]openCodeSleep

// openCodeJournal stops a run that sleeps through a Retry-After. OpenCode prints nothing of that, but it logs
// each try and each failure. After one that it does not try again, it ends.
func openCodeJournal(s Spec) *journal {
	sleeps := openCodeSleeps{}
	return &journal{dir: filepath.Join(openCodeData(s), "log"), suffix: ".log", line: sleeps.line, look: sleeps.look}
}

func (sleeps openCodeSleeps) line(_ *tally, line []byte) {
	fields := map[string]string{}
	for _, field := range openCodeLogField().FindAllStringSubmatch(string(line), -1) {
		text, _ := strconv.Unquote(field[2]) // A single word has no quotes.
		fields[field[1]] = cmp.Or(text, field[2])
	}
	session, main := fields["session.id"], fields["agent"] == openCodeAgent
	switch message := fields["message"]; {
	case fields["small"] == "true": // Such as for a title.
	case message == "stream" && main: // Its subagents have ended.
		clear(sleeps)
	case message == "stream":
		delete(sleeps, session)
	case message == "stream error":
		problem := strings.TrimPrefix(cmp.Or(fields["error.error"], fields["error.error.message"], message), "AI_APICallError: ")
		// A subagent may have ended with its error, while other tools run on.
		if trouble := gateway.Classify(0, problem); trouble != "" || main {
			sleeps[session] = openCodeSleep{time.Now(), cmp.Or(trouble, gateway.Unavailable), problem}
		}
	}
}

func (sleeps openCodeSleeps) look(t *tally) {
	for _, sleep := range sleeps {
		if time.Since(sleep.since) <= openCodeLongestSleep || t.RetryAt != nil { // The gateway knows how long it will be.
			continue
		}
		t.troubled(sleep.trouble, nil)
		t.giveUp(sleep.problem)
	}
}
