package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"
	"github.com/tidwall/gjson"
)

// scriptCommands are what transcripts may use beside testscript's own:
//
//	campaign                 unpack testdata/campaign.txtar around the script's own files, commit
//	                         research and engine, and change into research
//	exits N PROGRAM ARG...   run a program that must exit with N
//	refused CODES ARG...     runagent ARG... --json must exit 1 with exactly these codes (a,b), each with a next command
//	field PATH VALUE         the last stdout is JSON, and has VALUE at this gjson path
//	capture NAME PATH        set $NAME from the last stdout
//	agent ROLE LINE...       set what the role's scripted agent does, one shell line each
//	worktrees ID             set $ENGINE and $RESEARCH to the contract's worktrees
//	await GLOB               wait until a background process has made the file
//	codes CODES              the last stdout is a refusal with exactly these codes
//	invalid REGEXP ARG...    runagent ARG... --json must exit 2 with such a message, and write nothing
//	[!] written ARG...       runagent ARG... must succeed, and change some file or none
//	[!] locked               take or release the campaign's lock
//	gone FILE                the process whose id is in the file has ended
//	redate ID DURATION       move a contract's records into the past, and chain them again
//	rechain DIR ID FILE      store the records in FILE as the contract's, with @WORK@ replaced, in a runtime folder
//
// As a line of an agent, $PAUSE makes out/paused and waits for the script to make out/go.
var scriptCommands = map[string]func(*testscript.TestScript, bool, []string){
	"campaign": campaignCommand,
	"exits": func(ts *testscript.TestScript, _ bool, args []string) {
		want, err := strconv.Atoi(args[0])
		ts.Check(err)
		mustExit(ts, want, args[1], args[2:]...)
	},
	"refused": func(ts *testscript.TestScript, _ bool, args []string) {
		mustExit(ts, 1, "runagent", append(args[1:], "--json")...)
		mustHaveCodes(ts, args[0])
	},
	"codes":   func(ts *testscript.TestScript, _ bool, args []string) { mustHaveCodes(ts, args[0]) },
	"invalid": invalidCommand,
	"written": writtenCommand,
	"locked":  lockedCommand,
	"gone":    goneCommand,
	"redate":  redateCommand,
	"rechain": rechainCommand,
	"field": func(ts *testscript.TestScript, negated bool, args []string) {
		value := lastJSON(ts).Get(args[0])
		if equal := value.Raw == args[1] || value.String() == args[1]; !value.Exists() || equal == negated {
			ts.Fatalf("%s is %s", args[0], value.Raw)
		}
	},
	"capture": func(ts *testscript.TestScript, _ bool, args []string) { capture(ts, args[0], args[1]) },
	"agent": func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(os.WriteFile(filepath.Join(ts.Getenv("WORK"), "agents", args[0]+".sh"), []byte(strings.Join(args[1:], "\n")+"\n"), 0o644))
	},
	"worktrees": func(ts *testscript.TestScript, _ bool, args []string) {
		mustExit(ts, 0, "runagent", "status", args[0], "--json")
		capture(ts, "ENGINE", "contract.worktrees.engine")
		capture(ts, "RESEARCH", "contract.worktrees.research")
	},
	"await": func(ts *testscript.TestScript, _ bool, args []string) {
		for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
			if found, _ := filepath.Glob(ts.MkAbs(args[0])); found != nil {
				return
			}
		}
		ts.Fatalf("%s never appeared", args[0])
	},
}

func mustHaveCodes(ts *testscript.TestScript, codes string) {
	var got []string
	for _, reason := range lastJSON(ts).Get("reasons").Array() {
		if got = append(got, reason.Get("code").String()); reason.Get("next").String() == "" || !reason.Get("paths").IsArray() {
			ts.Fatalf("a reason lacks its next command or its paths: %s", reason)
		}
	}
	slices.Sort(got)
	if want := slices.Sorted(strings.SplitSeq(codes, ",")); !slices.Equal(slices.Compact(got), want) || lastJSON(ts).Get("ok").Bool() {
		ts.Fatalf("refused with %v, want %v", got, want)
	}
}

func mustExit(ts *testscript.TestScript, want int, program string, args ...string) {
	got, err := 0, ts.Exec(program, args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = exit.ExitCode(), nil
	}
	if ts.Check(err); got != want {
		ts.Fatalf("exit code %d, want %d", got, want)
	}
}

func lastJSON(ts *testscript.TestScript) gjson.Result {
	out := ts.ReadFile("stdout")
	if !gjson.Valid(out) {
		ts.Fatalf("stdout is not one JSON value")
	}
	return gjson.Parse(out)
}

func capture(ts *testscript.TestScript, name, path string) {
	value := lastJSON(ts).Get(path)
	if !value.Exists() {
		ts.Fatalf("there is no %s", path)
	}
	ts.Setenv(name, value.String())
}

func campaignCommand(ts *testscript.TestScript, _ bool, _ []string) {
	work := ts.Getenv("WORK")
	ts.Check(unpackCampaign(work))
	ts.Setenv("PAUSE", `: > "$OUT/paused"; until [ -e "$OUT/go" ]; do sleep 0.02; done; rm "$OUT/paused" "$OUT/go"`)
	ts.Check(ts.Chdir(filepath.Join(work, "research")))
}

// unpackCampaign keeps files that are already in work. @WORK@ in any of the fixture's stands for it.
func unpackCampaign(work string) error {
	fixture, err := txtar.ParseFile("testdata/campaign.txtar")
	if err != nil {
		return err
	}
	for _, file := range fixture.Files {
		path := filepath.Join(work, file.Name)
		if own, err := os.ReadFile(path); err == nil {
			file.Data = own
		}
		data := strings.ReplaceAll(string(file.Data), "@WORK@", work)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(data), 0o644)); err != nil {
			return err
		}
	}
	cmd := exec.Command("/bin/sh", "-ec", "for r in research engine; do git -C $r init -q; git -C $r add -A; git -C $r commit -qm start; done")
	cmd.Dir, cmd.Env = work, cleanEnv(work)
	return cmd.Run()
}
