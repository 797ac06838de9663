package clitest

import (
	"bufio"
	"os"
	"os/exec"

	"github.com/tidwall/gjson"
)

// Board serves the campaign until the test ends.
func (l *Lead) Board(address string, flags ...string) (url string, cmd *exec.Cmd) {
	l.Helper()
	cmd = l.Command("runagent", append([]string{"board", "--listen", address, "--json"}, flags...)...)
	cmd.Stderr = l.Output()
	out, err := cmd.StdoutPipe()
	l.Check(err)
	l.Check(cmd.Start())
	l.Cleanup(func() { _, _ = cmd.Process.Signal(os.Interrupt), cmd.Wait() })
	var answer string
	for lines := bufio.NewScanner(out); !gjson.Valid(answer) && lines.Scan(); {
		answer += lines.Text()
	}
	if url = gjson.Get(answer, "url").String(); url == "" {
		l.Fatalf("board said %s", answer)
	}
	return url, cmd
}
