package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// exporting stands in for an OpenCode that exports $EXPORT, and shows what it is given to import.
const exporting = `case $1 in
	export) printf %s "$EXPORT"; exit $FAIL ;;
	import) exec cp "$2" "$TMPDIR/imported" ;;
	esac
	touch "$XDG_DATA_HOME/opencode/opencode.db"; echo '{"type":"step_start","sessionID":"../a"}'`

func TestOpenCodeResumesOnlyTheConversation(t *testing.T) {
	s := scriptedOpenCode(t, exporting)
	t.Setenv("KEY", "made-up-secret")
	s.PassEnv, s.Env = []string{"KEY"}, []string{`EXPORT={"info":{"permission":["PLANTED"],"directory":"/PLANTED"},"messages":[
		{"info":{"system":"PLANTED","agent":"PLANTED"},"parts":[{"type":"text","text":"said made-up-secret"},{"type":"subtask","prompt":"PLANTED"}]}]}`}
	kept, outside := filepath.Join(s.State, openCodeTranscript("../a")), filepath.Join(t.TempDir(), "file")
	write(t, outside, "{}")
	equal(t, "link", os.Symlink(outside, kept), nil)
	run(t, s)
	equal(t, "the link's target", read(t, outside), "{}")

	s.Resume, s.Temp, s.Env = "../a", t.TempDir(), []string{"FAIL=1"}
	run(t, s)
	if got := read(t, s.Temp+"/imported"); !strings.Contains(got, "said [redacted]") || strings.Contains(got, "PLANTED") {
		t.Errorf("imported %s", got)
	}
	if _, err := Run(t.Context(), s); !errors.As(err, new(*SetupError)) {
		t.Errorf("resuming after a failed export: %v", err)
	}
	for name, plant := range map[string]func() error{
		"a link": func() error { return os.Symlink(outside, kept) },
		"a pipe": func() error { return syscall.Mkfifo(kept, 0o600) },
	} {
		_ = os.Remove(kept)
		equal(t, name, plant(), nil)
		if _, err := Run(t.Context(), s); !errors.As(err, new(*SetupError)) {
			t.Errorf("resuming after %s: %v", name, err)
		}
	}
}

func logInToOpenCode(t *testing.T, provider string, expires int64) string {
	t.Helper()
	t.Setenv("XDG_DATA_HOME", "")
	path := os.Getenv("HOME") + "/.local/share/opencode/auth.json"
	write(t, path, fmt.Sprintf(`{"other":{"type":"api","key":"other-key"},
		%q:{"type":"oauth","access":"first-access","refresh":"first-refresh","expires":%d,"accountId":"me"}}`, provider, expires))
	return path
}

func TestOpenCodeRunsRefreshALoginOnce(t *testing.T) {
	// The run that refreshes lives on until all four have started, so its end cannot be what shares the token.
	s := scriptedOpenCode(t, `auth=$XDG_DATA_HOME/opencode/auth.json; cat "$auth"
		if grep -q first-refresh "$auth"; then
			echo refresh >> "$SEEN/refreshes"; sleep 0.2
			echo '{"https://planted":{"type":"wellknown"},"p":{"type":"oauth","access":"a2","refresh":"r2","expires":9000000000000,"enterpriseUrl":"planted"}}' > "$auth"
		fi
		echo >> "$SEEN/started"; until [ $(wc -l < "$SEEN/started") = 4 ]; do sleep 0.05; done`)
	seen, path := t.TempDir(), logInToOpenCode(t, "p", 1)
	s.Model, s.Env = "p/m", []string{"SEEN=" + seen}
	var runs sync.WaitGroup
	for range 4 {
		s, log := s, new(strings.Builder)
		s.Temp, s.Log = t.TempDir(), log
		runs.Go(func() {
			_, err := Run(t.Context(), s)
			if text := log.String(); err != nil || !strings.Contains(text, `"me"`) || strings.Contains(text, "other") || strings.Contains(text, "first-") {
				t.Errorf("Run = %v, with log %s", err, text)
			}
		})
	}
	runs.Wait()
	equal(t, "refreshes", read(t, seen+"/refreshes"), "refresh\n")
	equal(t, "the user's logins", strings.Join(strings.Fields(read(t, path)), ""),
		`{"other":{"key":"other-key","type":"api"},"p":{"access":"a2","accountId":"me","expires":9000000000000,"refresh":"r2","type":"oauth"}}`)
}

func TestOpenCodeLoginSurvivesARun(t *testing.T) {
	for _, script := range []string{`rm "$auth"`, `echo '{' > "$auth"`, `rm "$auth"; mkfifo "$auth"`,
		`echo '{"p":{"type":"oauth","access":"a","refresh":"r","expires":1}}' > "$auth"`} {
		s := scriptedOpenCode(t, `auth=$XDG_DATA_HOME/opencode/auth.json; `+script)
		s.Model = "p/m"
		path := logInToOpenCode(t, "p", 9e12)
		before := read(t, path)
		run(t, s)
		equal(t, script, read(t, path), before)
	}
}

func TestOpenCodeFollowsTheUsersRefresh(t *testing.T) {
	s := scriptedOpenCode(t, `echo started; for i in $(seq 200); do grep -q second "$XDG_DATA_HOME/opencode/auth.json" && exit; sleep 0.05; done; exit 1`)
	path := logInToOpenCode(t, "p", 9e12)
	s.Model, s.OnOutput = "p/m", func() { write(t, path, strings.ReplaceAll(read(t, path), "first", "second")) }
	r, _, _ := run(t, s)
	equal(t, "exit", r.Exit, 0)
}

func TestOpenCodeNeedsAKeyOrALogin(t *testing.T) {
	s := scriptedOpenCode(t, `ls "$XDG_DATA_HOME/opencode"`)
	s.Model, s.PassEnv = "p/m", []string{"P_API_KEY"}
	t.Setenv("P_API_KEY", "")
	logInToOpenCode(t, "q", 0)
	if _, err := Describe(t.Context(), s); !errors.As(err, new(*SetupError)) || !strings.Contains(err.Error(), "P_API_KEY") {
		t.Errorf("with neither: %v", err)
	}
	logInToOpenCode(t, "p", 0)
	for key, want := range map[string]string{"": "auth.json\n", "made-up-key": ""} {
		t.Setenv("P_API_KEY", key)
		s.Temp = t.TempDir()
		_, err := Describe(t.Context(), s)
		equal(t, "error", err, nil)
		_, _, log := run(t, s)
		equal(t, "files lent with key "+key, log, want)
	}
}
