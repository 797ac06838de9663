package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/ledger"
)

func runtimeDir(ts *testscript.TestScript) string {
	return filepath.Join(ts.Getenv("WORK"), "research", "campaign", "runtime")
}

// changedBy lists the script's files that fn makes, changes or removes.
func changedBy(ts *testscript.TestScript, fn func()) (paths []string) {
	list := func() map[string]string {
		files := map[string]string{}
		ts.Check(filepath.WalkDir(ts.Getenv("WORK"), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			info, err := entry.Info()
			if err == nil {
				files[path] = fmt.Sprint(info.Size(), info.ModTime())
			}
			return err
		}))
		return files
	}
	before := list()
	fn()
	after := list()
	all := maps.Clone(before)
	maps.Copy(all, after)
	for path := range all {
		if before[path] != after[path] {
			paths = append(paths, path)
		}
	}
	return paths
}

func invalidCommand(ts *testscript.TestScript, _ bool, args []string) {
	changed := changedBy(ts, func() { mustExit(ts, 2, "runagent", append(args[1:], "--json")...) })
	mustHaveCodes(ts, "invalid-input")
	if message := lastJSON(ts).Get("reasons.0.message").String(); !regexp.MustCompile(args[0]).MatchString(message) {
		ts.Fatalf("the message is %q", message)
	}
	if changed != nil {
		ts.Fatalf("bad input wrote %v", changed)
	}
}

func writtenCommand(ts *testscript.TestScript, negated bool, args []string) {
	if changed := changedBy(ts, func() { mustExit(ts, 0, "runagent", args...) }); (changed != nil) == negated {
		ts.Fatalf("it wrote %v", changed)
	}
}

// heldLocks maps a script to the lock that it holds.
var heldLocks sync.Map

func lockedCommand(ts *testscript.TestScript, negated bool, _ []string) {
	if negated {
		lock, _ := heldLocks.LoadAndDelete(ts)
		lock.(*disk.Lock).Release()
		return
	}
	lock, err := disk.Try(filepath.Join(runtimeDir(ts), "lock"))
	ts.Check(err)
	ts.Defer(lock.Release)
	heldLocks.Store(ts, lock)
}

func goneCommand(ts *testscript.TestScript, _ bool, args []string) {
	pid, err := strconv.Atoi(strings.TrimSpace(ts.ReadFile(args[0])))
	ts.Check(err)
	if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
		ts.Fatalf("process %d is still there", pid)
	}
}

// redateCommand leaves the first record as it is, because the index cites its hash.
func redateCommand(ts *testscript.TestScript, _ bool, args []string) {
	age, err := time.ParseDuration(args[1])
	ts.Check(err)
	store, stream := ledger.Store{Dir: runtimeDir(ts)}, "contracts/"+args[0]
	records, err := store.Read(stream)
	ts.Check(err)
	ts.Check(errors.Join(os.Remove(store.File(stream)), os.Remove(filepath.Join(store.Dir, "heads", stream+".json"))))
	for i, r := range records {
		if i > 0 {
			r.Time = r.Time.Add(-age)
		}
		_, err := store.Append(stream, r.Time, r.Type, r.Data)
		ts.Check(err)
	}
}

func rechainCommand(ts *testscript.TestScript, _ bool, args []string) {
	store := ledger.Store{Dir: ts.MkAbs(args[0])}
	for line := range strings.Lines(strings.ReplaceAll(ts.ReadFile(args[2]), "@WORK@", ts.Getenv("WORK"))) {
		var r ledger.Record
		ts.Check(json.Unmarshal([]byte(line), &r))
		_, err := store.Append("contracts/"+args[1], r.Time, r.Type, r.Data)
		ts.Check(err)
	}
}
