package main

import (
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/testscript"
)

// Commands for the transcripts about evidence and promotion:
//
//	worked                submit and accept fix.yaml, run its worker, and set $ENGINE and $RESEARCH
//	proved [ARG...]       check fix and run its reviewer
//	obey CODE             run the next command of the last refusal's first reason with this code
//	put FILE TEXT         write one line to a file, and make its folders
//	advance REPO FILE TEXT  commit one line in a canonical checkout
//	crash PATTERN LINE    once, when git's folder and arguments match, run LINE and kill git's caller
func init() {
	scriptCommands["worked"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		mustExit(ts, 0, "runagent", "contract", "submit", ts.Getenv("WORK")+"/fix.yaml")
		mustExit(ts, 0, "runagent", "contract", "accept", "fix")
		mustExit(ts, 0, "runagent", "launch", "--role", "worker", "--contract", "fix")
		scriptCommands["worktrees"](ts, false, []string{"fix"})
	}
	scriptCommands["proved"] = func(ts *testscript.TestScript, _ bool, args []string) {
		mustExit(ts, 0, "runagent", append([]string{"check", "fix"}, args...)...)
		mustExit(ts, 0, "runagent", append([]string{"launch", "--role", "reviewer", "--contract", "fix"}, args...)...)
	}
	scriptCommands["obey"] = func(ts *testscript.TestScript, _ bool, args []string) {
		capture(ts, "NEXT", `reasons.#(code=="`+args[0]+`").next`)
		mustExit(ts, 0, "sh", "-c", ts.Getenv("NEXT"))
	}
	scriptCommands["put"] = func(ts *testscript.TestScript, _ bool, args []string) { putLine(ts, args[0], args[1], 0o644) }
	scriptCommands["advance"] = func(ts *testscript.TestScript, _ bool, args []string) {
		repo := filepath.Join(ts.Getenv("WORK"), args[0])
		putLine(ts, filepath.Join(repo, args[1]), args[2], 0o644)
		mustExit(ts, 0, "git", "-C", repo, "add", "-f", args[1])
		mustExit(ts, 0, "git", "-C", repo, "commit", "-qm", "Advance", args[1])
	}
	scriptCommands["crash"] = crashCommand
}

func putLine(ts *testscript.TestScript, file, text string, mode os.FileMode) {
	ts.Check(os.MkdirAll(filepath.Dir(ts.MkAbs(file)), 0o755))
	ts.Check(os.WriteFile(ts.MkAbs(file), []byte(text+"\n"), mode))
}

// crashCommand puts a git on PATH that removes itself when it strikes.
func crashCommand(ts *testscript.TestScript, _ bool, args []string) {
	dir := filepath.Join(ts.Getenv("WORK"), "crash")
	if _, err := os.Stat(dir); err != nil {
		ts.Setenv("PATH", dir+":"+ts.Getenv("PATH"))
	}
	// cp writes the program, because a fork in a parallel test could hold our own descriptor open.
	putLine(ts, dir+"/script", `#!/bin/sh
PATH=${PATH#*crash:}
case "$(pwd -P) $*" in `+args[0]+`) rm "$0"; `+args[1]+`; kill -9 $PPID; exit 1;; esac
exec git "$@"`, 0o755)
	mustExit(ts, 0, "cp", dir+"/script", dir+"/git")
}
