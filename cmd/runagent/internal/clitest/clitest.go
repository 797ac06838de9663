// Package clitest builds the real runagent, and uses it from a test as a person would.
package clitest

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// Build puts the binary in a new temporary folder, which the caller removes.
// With RUNAGENT_TEST_RACE set, it has the race detector.
func Build() (bin string, err error) {
	if bin, err = os.MkdirTemp("", "runagent-bin-"); err != nil {
		return "", err
	}
	cmd := exec.Command("go", "build", "-ldflags=-w", "-o", bin, "github.com/runagent/runagent/cmd/runagent")
	if cmd.Env = append(os.Environ(), "CGO_ENABLED=0"); os.Getenv("RUNAGENT_TEST_RACE") != "" {
		cmd.Args, cmd.Env = slices.Insert(cmd.Args, 2, "-race"), nil
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return bin, fmt.Errorf("%w\n%s", err, out)
	}
	return bin, nil
}

// CleanEnv is a whole environment, with the binary in bin and nothing of the user's own.
func CleanEnv(bin, home string) []string {
	git, _ := exec.LookPath("git")
	return []string{"PATH=" + bin + ":" + filepath.Dir(git) + ":/usr/bin:/bin", "HOME=" + home, "GIT_CONFIG_NOSYSTEM=1"}
}

// GitConfig is the lead's .gitconfig.
const GitConfig = "[user]\nname = Lead\nemail = lead@example.invalid\n[init]\ndefaultBranch = main\n"

// Lead is a person at a shell.
type Lead struct {
	testing.TB
	// Bin holds the binary and Work the test's files. Commands start in Dir.
	Bin, Work, Dir string
	Env            []string
}

// Check ends the test on an error.
func (l *Lead) Check(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

// Write puts a file beneath Work.
func (l *Lead) Write(name, content string) {
	l.Helper()
	path := filepath.Join(l.Work, name)
	l.Check(os.MkdirAll(filepath.Dir(path), 0o755))
	l.Check(os.WriteFile(path, []byte(content), 0o644))
}

// Command prepares a program. "runagent" is the one in Bin.
func (l *Lead) Command(program string, args ...string) *exec.Cmd {
	if program == "runagent" {
		program = filepath.Join(l.Bin, program)
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = l.Dir, slices.Clone(l.Env)
	return cmd
}

// Sh runs a script that must succeed, and returns its output.
func (l *Lead) Sh(script string, args ...string) string {
	l.Helper()
	out, err := l.Command("/bin/sh", append([]string{"-ec", script, "sh"}, args...)...).CombinedOutput()
	if err != nil {
		l.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Try runs runagent with --json, and returns its answer, yes or no.
func (l *Lead) Try(args ...string) gjson.Result {
	l.Helper()
	cmd := l.Command("runagent", append(args, "--json")...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if !gjson.ValidBytes(out) {
		l.Fatalf("runagent %v: %v\n%s%s", args, err, out, &stderr)
	}
	if _, verbose := l.TB.(*testing.T); verbose && stderr.Len() > 0 {
		l.Logf("runagent %v\n%s", args, &stderr)
	}
	return gjson.ParseBytes(out)
}

// Run is Try for a command that must say yes.
func (l *Lead) Run(args ...string) gjson.Result {
	l.Helper()
	answer := l.Try(args...)
	if !answer.Get("ok").Bool() {
		l.Fatalf("runagent %v: %s", args, answer.Get("reasons"))
	}
	return answer
}

// Holds wants each text, and none that begins with "!".
func (l *Lead) Holds(whole string, texts ...string) {
	l.Helper()
	for _, text := range texts {
		if unwanted, not := strings.CutPrefix(text, "!"); strings.Contains(whole, unwanted) == not {
			l.Errorf("want %q in:\n%s", text, whole)
		}
	}
}

// Eventually waits until something is so. Its limit only ends a test that hangs.
func (l *Lead) Eventually(what string, done func() bool) {
	l.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			l.Fatalf("never: %s", what)
		}
	}
}

// Get returns the status and the body of an answer, as in "200 {...}", or "" if there is none.
func Get(url string) string {
	answer, err := http.Get(url)
	if err != nil {
		return ""
	}
	defer func() { _ = answer.Body.Close() }()
	body, _ := io.ReadAll(answer.Body) // One that is cut off lacks what the test wants.
	return fmt.Sprint(answer.StatusCode, " ", string(body))
}

// Answers waits until what [Get] returns holds each text.
func (l *Lead) Answers(url string, texts ...string) {
	l.Helper()
	l.Eventually(fmt.Sprintf("%s answers %q", url, texts), func() bool {
		got := Get(url)
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(got, text) })
	})
}
