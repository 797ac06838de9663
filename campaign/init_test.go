package campaign

import (
	"strings"
	"testing"
)

func TestInitNamesEveryRunnerThatItTakes(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	_, err := Init(t.Context(), t.TempDir(), InitOptions{Runner: "qwne"})
	for _, want := range []string{`--runner cannot be "qwne"`, "claude", "gemini, qwen, copilot"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v lacks %q", err, want)
		}
	}
}
