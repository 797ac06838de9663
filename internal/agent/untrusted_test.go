package agent

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestSecretsAreScrubbedFromState(t *testing.T) {
	s := newSpec(t, "true")
	const secret = `made-up"secret`
	t.Setenv("KEY", secret)
	s.PassEnv = []string{"KEY"}
	outside, long := t.TempDir()+"/file", strings.Repeat(secret+"\x00", 100_000)
	write(t, outside, secret)
	write(t, s.State+"/a/\xff/long", long)
	write(t, s.State+"/nested.jsonl", `"made-up\"secret" "made-up\\\"secret"`)
	equal(t, "chmod", os.Chmod(s.State+"/nested.jsonl", 0o400), nil)
	equal(t, "link", os.Symlink(outside, s.State+"/link"), nil)
	equal(t, "pipe", syscall.Mkfifo(s.State+"/pipe", 0o600), nil)
	run(t, s)
	equal(t, "long file", read(t, s.State+"/a/\xff/long"), strings.ReplaceAll(long, secret, "**************"))
	equal(t, "JSON", read(t, s.State+"/nested.jsonl"), `"***************" "*****************"`)
	equal(t, "the link's target", read(t, outside), secret)
	equal(t, "Redact", Redact(s.PassEnv, "use "+secret+"!"), "use [redacted]!")
}

func TestTokensThatClaudePrintsDisplaceNoSecret(t *testing.T) {
	s := newSpec(t, `echo "$KEY sk-ant-oat01-made-up-token" | tee "$KEPT"`)
	t.Setenv("KEY", "made-up-key")
	s.Runner, s.Model = "claude", "sonnet"
	s.PassEnv, s.Env = []string{"KEY"}, []string{"KEPT=" + s.State + "/kept"}
	_, _, log := run(t, s)
	equal(t, "log", log, "[redacted] [redacted]\n")
	equal(t, "state", read(t, s.State+"/kept"), "*********** **************************\n")
}
