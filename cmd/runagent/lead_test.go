package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// lead works on the fixture campaign from Go, where a transcript is not enough.
type lead struct {
	testing.TB
	// work holds the repositories; commands start in dir.
	work, dir string
	env       []string
}

func newLead(t testing.TB) *lead {
	t.Helper()
	work, err := filepath.EvalSymlinks(t.TempDir())
	l := &lead{TB: t, work: work, dir: filepath.Join(work, "research"), env: cleanEnv(work)}
	l.check(err)
	l.check(writeHome(work))
	l.check(unpackCampaign(work))
	return l
}

func (l *lead) check(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l *lead) command(program string, args ...string) *exec.Cmd {
	if program == "runagent" {
		program = filepath.Join(binDir, program)
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = l.dir, l.env
	return cmd
}

// try runs runagent with --json, and returns its answer, yes or no.
func (l *lead) try(args ...string) gjson.Result {
	l.Helper()
	cmd := l.command("runagent", append(args, "--json")...)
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

// run is try for a command that must say yes.
func (l *lead) run(args ...string) gjson.Result {
	l.Helper()
	answer := l.try(args...)
	if !answer.Get("ok").Bool() {
		l.Fatalf("runagent %v: %s", args, answer.Get("reasons"))
	}
	return answer
}

// sh runs a script that must succeed, and returns its output.
func (l *lead) sh(script string, args ...string) string {
	l.Helper()
	out, err := l.command("/bin/sh", append([]string{"-ec", script, "sh"}, args...)...).CombinedOutput()
	if err != nil {
		l.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// write puts a file beneath work.
func (l *lead) write(name, content string) {
	l.Helper()
	path := filepath.Join(l.work, name)
	l.check(os.MkdirAll(filepath.Dir(path), 0o755))
	l.check(os.WriteFile(path, []byte(content), 0o644))
}

// accept submits a contract's text and accepts it.
func (l *lead) accept(contract string) {
	l.Helper()
	l.write("contract.yaml", contract)
	id := l.run("contract", "submit", filepath.Join(l.work, "contract.yaml")).Get("contract.id").String()
	l.run("contract", "accept", id)
}
