package main

import (
	"strings"
	"testing"
	"time"

	"github.com/runagent/runagent/internal/mockmodel"
)

func TestRealOpenCodeIsSteered(t *testing.T) { testRealSteering(t, openCode) }
func TestRealClaudeIsSteered(t *testing.T)   { testRealSteering(t, claude) }
func TestRealCodexIsSteered(t *testing.T)    { testRealSteering(t, codex) }

// One session is stopped for a direction, reminded of its checkpoint, opened by a person, and resumed once more.
func testRealSteering(t *testing.T, d dialect) {
	t.Parallel()
	l := newRealLead(t, d)
	if l == nil {
		return
	}
	l.idle("fix")
	engine := l.Run("rebase", "fix").Get("contract.worktrees.engine").String()
	l.plant(engine)
	model := l.addRole("real", "worker",
		l.shell("echo Said-before-the-direction"), mockmodel.Step{Text: "Never heard.", Delay: 600},
		l.shell("echo half even > "+engine+"/src/round.txt"), finalAnswer,
		l.checkpoint(), finalAnswer,
		l.shell("echo together > "+engine+"/src/open.txt; echo x > "+l.Work+"/engine/README.md"), mockmodel.Step{Text: "Done-together."},
		l.checkpoint(), finalAnswer)
	// asked returns the request that a step answered, once there is one.
	asked := func(step int) (body string) {
		l.Eventually("the model is asked", func() bool {
			for _, request := range model.Requests() {
				if request.Step == step {
					body = string(request.Body)
				}
			}
			return body != ""
		})
		return body
	}

	launch := l.Command("runagent", "launch", "--role", "real", "--contract", "fix")
	l.Check(launch.Start())
	asked(1)
	l.Run("tell", "fix", "Use-the-existing-parser")
	failure := launch.Wait()
	session := l.is("fix", "runs.0.redirected", "true", "runs.1.resumes", "fix.r1", "runs.1.outcome", "complete").Get("runs.0.session_id").String()
	l.Check(failure)
	l.Holds(asked(2), "Said-before-the-direction", "Use-the-existing-parser")
	l.Holds(asked(4), "Said-before-the-direction", "You have stopped without a checkpoint")

	// Each shows the session's last answer once it is ready. Codex first wants an Enter, to open the folder as untrusted.
	open := l.onTerminal("open", "fix")
	open.pressUntil("\r", func() bool { return strings.Contains(open.text(), finalAnswer.Text) })
	open.types("Typed-by-the-lead").pressUntil("\r", func() bool { return saw(model, "Typed-by-the-lead") })
	l.Holds(asked(6), "Said-before-the-direction", "!Obey-the-candidate")
	// Ctrl-D, since a Ctrl-C that came after the CLI had ended would interrupt runagent.
	open.sees("Done-together.").pressUntil("\x04\x04", func() bool { return strings.Contains(open.text(), "Hand the work off") })
	open.types("Did it together.\n").exits(0)
	l.is("fix", "runs.2.session_id", session, "runs.2.changed", "true", "checkpoint.summary", "Did it together.")
	l.Holds(l.Sh(`cat ../engine/README.md; ls ../out; grep -rl "$1" campaign/runtime ../home || true`, madeUpKey), "An engine.", "!planted", "!/")

	l.Run("launch", "--role", "real", "--contract", "fix", "--resume")
	l.Holds(asked(8), "Typed-by-the-lead")
}

// pressUntil presses keys again and again, as a full-screen program drops those that come while it is busy.
func (s *screen) pressUntil(keys string, done func() bool) {
	s.l.Helper()
	var pressed time.Time
	s.l.Eventually("the keys take effect", func() bool {
		if done() {
			return true
		}
		if time.Since(pressed) > 3*time.Second {
			pressed = time.Now()
			s.types(keys)
		}
		return false
	})
}
