package promotion

import (
	"strings"
	"testing"
)

func TestWhichProgramACommandMissed(t *testing.T) {
	for _, c := range []struct{ command, log, want string }{
		{"cd x && ruff .", "/bin/sh: 1: ruff: not found\n", "ruff"},
		{"bash t.sh", "t.sh: line 3: g++: command not found\r\n", "g++"},
		{"./t.py", "/usr/bin/env: 'python3.12': No such file or directory\n", "python3.12"},
		{"./t.js", "/usr/bin/env: ‘node’: No such file or directory\n", "node"},
		{"make test", "make: cargo: No such file or directory\nmake: *** [Makefile:2: test] Error 127\n", "cargo"},
		{"/opt/sdk/cc a.c", "/bin/sh: line 1: /opt/sdk/cc: No such file or directory\n", "/opt/sdk/cc"},
		{"a; b", "sh: 1: a: not found\nsh: 1: b: not found\n", "b a"},
		{"ruff . 2> /dev/null", "", "ruff"},
		{"./run.sh", "/bin/sh: 1: ./run.sh: not found\n", ""},
		{"scripts/test", "/bin/sh: line 1: scripts/test: No such file or directory\n", ""},
		{"(cat data; exit 127)", "cat: data: No such file or directory\n", ""},
	} {
		if got := strings.Join(missingPrograms(c.command, c.log), " "); got != c.want {
			t.Errorf("%q missed %q, and not %q", c.command, got, c.want)
		}
	}
}
