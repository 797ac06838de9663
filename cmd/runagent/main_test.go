package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/runagent/runagent/cmd/runagent/internal/clitest"
	"github.com/runagent/runagent/internal/forge/forgetest"
)

// binDir holds the real binary, built once for all tests.
var binDir string

// builtVariable hands the binary to a test process that runs itself again.
const builtVariable = "RUNAGENT_TEST_BIN"

func TestMain(m *testing.M) {
	if binDir = os.Getenv(builtVariable); binDir != "" {
		os.Exit(runTests(m))
	}
	var err error
	if binDir, err = clitest.Build(); err == nil {
		err = os.Setenv(builtVariable, binDir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := runTests(m)
	_ = os.RemoveAll(binDir)
	os.Exit(code)
}

func runTests(m *testing.M) int {
	defer forgetest.Stop()
	// Many tests wait on a server's clock, so one for each core leaves cores idle. -parallel still wins.
	_ = flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0)))
	return m.Run()
}

// sized keeps a plain `go test` quick: a sweep runs in full only where CI is set.
func sized[T any](sample, full T) T {
	if os.Getenv("CI") == "" {
		return sample
	}
	return full
}

// onlyInCI leaves out of a plain `go test` a scenario that it has no time for.
func onlyInCI(t *testing.T) {
	t.Helper()
	if sized(true, false) {
		t.Skip("it runs with the variable CI set")
	}
}

// cleanEnv is the whole environment of a test whose files are in work.
func cleanEnv(work string) []string { return clitest.CleanEnv(binDir, filepath.Join(work, "home")) }

// TestScripts runs the transcripts in testdata/script. script_test.go describes their commands.
func TestScripts(t *testing.T) {
	t.Parallel()
	runScripts(t, "testdata/script")
}

// TestLongScripts runs the transcripts that a plain `go test` has no time for.
func TestLongScripts(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	runScripts(t, "testdata/long")
}

func runScripts(t *testing.T, dir string) {
	t.Helper()
	testscript.Run(t, testscript.Params{
		Dir: dir, Cmds: scriptCommands, RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, cleanEnv(env.WorkDir)...)
			return writeHome(env.WorkDir)
		},
	})
}

func writeHome(work string) error {
	home := filepath.Join(work, "home")
	if err := os.MkdirAll(home, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(clitest.GitConfig), 0o644)
}
